#include "framework/data/feed_reader.h"

#include <cstdlib>
#include <random>

#include "framework/base/parallel.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

using testing::ElementsAre;

// A slot for each letter: u for ids, f for floats, d for two dense floats; x and y are unused.
FeedDesc Slots(std::string_view kinds, int64_t batch_size = 100) {
  FeedDesc desc{"", batch_size};
  for (const char kind : kinds) {
    desc.slots.push_back({Cat(kind, desc.slots.size()), kind != 'u' && kind != 'x', kind == 'd',
                          kind < 'x', kind == 'd' ? Dims{-1, 2} : Dims()});
  }
  return desc;
}

struct Pass {
  Pass(const FeedDesc& desc, const Names& texts, int64_t max_bad_rows = 0) {
    const TempFolder folder;
    StreamOptions options{{}, max_bad_rows};
    for (const std::string& text : texts)
      options.files.push_back(folder.Write(Cat("part", options.files.size()), text));
    FeedReader reader(desc, options);
    std::vector<std::vector<Tensor>> batches(reader.slots().size());
    while (reader.Advance()) {
      std::vector<Tensor*> tensors;
      tensors.reserve(batches.size());
      for (auto& slot : batches) tensors.push_back(&slot.emplace_back());
      reader.Fill(tensors);
      sizes.push_back(reader.batch_rows());
    }
    for (const auto& slot : batches) slots.push_back(slot.empty() ? Tensor() : MergeTensors(slot));
    account = ToString(reader.account());
  }

  std::vector<Tensor> slots;
  std::vector<int64_t> sizes;
  std::string account;
};

TEST(FeedReader, StepsOverUnusedSlots) {
  const Pass pass(Slots("uxyud"), {"1 11 2 21 22 1 0.5 1 31 2 0 1\n"});
  EXPECT_THAT(pass.slots[1].ToVector<int>(), ElementsAre(31));
  EXPECT_EQ(ToString(pass.slots[2]), "float32[1, 2]");
}

TEST(FeedReader, KeepsEmptySlotsLargeIdsAndOddFloats) {
  const Pass pass(Slots("uuf"), {"0 1 9223372036854775808 2 1e-50 +0.5"});
  EXPECT_EQ(ToString(pass.slots[0]), "int64[0, 1] with LoD [[0, 0]]");
  EXPECT_EQ(pass.slots[1].ToScalar<int64_t>(), INT64_MIN);
  EXPECT_THAT(pass.slots[2].ToVector<float>(), ElementsAre(0, 0.5));
}

TEST(FeedReader, NamesTheFileLineAndSlotOfABadRow) {
  EXPECT_ERROR(Pass(Slots("uu"), {"0 0\n", "\n1 5 3 7\n"}),
               "part1:2: slot \"u1\" (2 of 2) announces 3 values, but the line ends after 1");
  for (const char* row :
       {"2 abc 7", "1 1.5", "1 5 1 6", "1 -1", "1 18446744073709551616", "4294967297 7"}) {
    EXPECT_ERROR(Pass(Slots("u"), {row}), "part0:1: slot \"u0\"") << row;
  }
  EXPECT_ERROR(Pass(Slots("d"), {"3 1 2 3\n1 4\n"}), "part0:1");
  EXPECT_ERROR(Pass(Slots("f"), {"2 nan inf"}), "not a finite float");
}

TEST(FeedReader, UntidyTextReadsLikeCleanText) {
  const Pass pass(Slots("uf"), {"\xef\xbb\xbf"
                                "1\t5  1 0.5\t\r\n\r\n 1 6 0\r1 7 0"});
  EXPECT_THAT(pass.slots[0].ToVector<int>(), ElementsAre(5, 6, 7));
}

TEST(FeedReader, AccountsForRejectedRowsUpToTheBudget) {
  const Names texts = {"1 1\nx\n1 2\n", "", "1 3\n1\n"};
  const Pass pass(Slots("u", 2), texts, 2);
  EXPECT_THAT(pass.sizes, ElementsAre(2, 1));
  EXPECT_EQ(pass.account, "5 rows read = 3 used + 2 rejected + 0 sampled out");
  EXPECT_ERROR(Pass(Slots("u"), texts, 1), "part2:2");
}

TEST(FeedReader, ParsesOneLongFileInOrderAndAsTheCLibraryDoes) {
  std::mt19937_64 random(1);
  std::string text;
  std::vector<int64_t> ids;
  std::vector<float> floats;
  for (int row = 0; row < 60000; ++row) {
    const uint64_t id = random() >> random() % 64;
    const std::string number =
        Cat(row % 2 == 0 ? "-" : "", random() % 1000, '.', random() >> (30 + random() % 34));
    ids.push_back(static_cast<int64_t>(id));
    floats.push_back(std::strtof(number.c_str(), nullptr));
    text += Cat("1 ", id, " 1 ", number, '\n');
  }
  const ThreadBudget budget(3);
  const Pass pass(Slots("uf", 777), {text});
  EXPECT_EQ(pass.slots[0].ToVector<int64_t>(), ids);
  EXPECT_EQ(pass.slots[1].ToVector<float>(), floats);
  EXPECT_ERROR(Pass(Slots("uf"), {text + "1 1\n"}), "part0:60001");
}

}  // namespace
}  // namespace oarlock
