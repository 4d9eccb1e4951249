#include <format>
#include <fstream>

#include "framework/data/statistics.h"
#include "tests/framework/data/passes.h"

namespace oarlock {
namespace {

using testing::ElementsAre;

// Row i holds i in both slots.
std::string Counting(int rows) {
  std::string text;
  for (int i = 0; i < rows; ++i) text += Cat("1 ", i, " 1 ", i, '\n');
  return text;
}

std::vector<int> Values(const Pass& pass, size_t slot = 0) {
  return pass.Joined(slot).ToVector<int>();
}

std::vector<int> Sorted(std::vector<int> values) {
  std::ranges::sort(values);
  return values;
}

int64_t ResidentMegabytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

TEST(Shuffle, IsAPermutationThatTheSeedAndThePassChoose) {
  const TempFolder folder;
  const Names files = {folder.Write("a", Counting(500))};
  const std::vector<int> plain = Values(Pass(Dataset(Slots("uu"), files).Read()));
  for (DataOptions options : {DataOptions{.shuffle = true}, DataOptions{.shuffle_buffer = 50}}) {
    Dataset data(Slots("uu"), files, options);
    const Pass pass(data.Read(0));
    EXPECT_NE(Values(pass), plain);
    EXPECT_EQ(Sorted(Values(pass)), plain);
    EXPECT_EQ(Values(pass, 1), Values(pass));
    EXPECT_NE(Values(Pass(data.Read(1))), Values(pass));
    EXPECT_EQ(Values(Pass(data.Read(0))), Values(pass));
    options.seed = 1;
    EXPECT_NE(Values(Pass(Dataset(Slots("uu"), files, options).Read())), Values(pass));
  }
  const std::vector<int> bounded =
      Values(Pass(Slots("uu"), {Counting(500)}, {.shuffle_buffer = 50}));
  for (int i = 0; i < 500; ++i) EXPECT_EQ(bounded[i] / 50, i / 50);
}

TEST(Sampling, IsSeededAndCounted) {
  const Pass pass(Slots("uu"), {Counting(2000)}, {.sample_rate = 0.25});
  EXPECT_NEAR(pass.account.used, 500, 80);
  EXPECT_EQ(pass.account.used + pass.account.sampled_out, 2000);
  EXPECT_EQ(std::ssize(Values(pass)), pass.account.used);
  EXPECT_NE(Values(Pass(Slots("uu"), {Counting(2000)}, {.seed = 1, .sample_rate = 0.25})),
            Values(pass));
}

TEST(SlotShuffle, MovesOnlyTheChosenSlotsAndIsUndone) {
  const TempFolder folder;
  Dataset data(Slots("uu"), {folder.Write("a", Counting(300))});
  const Pass before(data.Read());
  data.ShuffleSlots({"u1"});
  const Pass shuffled(data.Read());
  EXPECT_EQ(Values(shuffled), Values(before));
  EXPECT_NE(Values(shuffled, 1), Values(before));
  EXPECT_EQ(Sorted(Values(shuffled, 1)), Values(before));
  data.ShuffleSlots({});
  EXPECT_EQ(Pass(data.Read()).Bytes(), before.Bytes());
  EXPECT_ERROR(data.ShuffleSlots({"z"}), "no used slot \"z\"");
}

TEST(PageViews, GroupRowsAndGiveRankOffsets) {
  // cmatch, rank and search id.
  const int keys[][3] = {{222, 2, 9}, {222, 1, 4}, {223, 1, 9}, {100, 3, 9},
                         {222, 4, 4}, {222, 2, 9}, {222, 3, 7}};
  std::string text;
  for (const auto& key : keys)
    text += std::format("1 {:014x}{:02x}{:016x} 1 {}\n", key[0], key[1], key[2], &key - keys);
  FeedDesc desc = Slots("u", "", 4);
  desc.parse_logkey = true;
  desc.rank_offset = "ranks";
  desc.pv_batch_size = 2;
  const TempFolder folder;
  Dataset data(desc, {folder.Write("a", text)}, {.merge_pages = true});
  const Pass join(data.Read());
  EXPECT_THAT(join.sizes, ElementsAre(6, 1));
  EXPECT_EQ(join[0], "0|2|3|5|1|4|6");
  EXPECT_EQ(join.Joined(1).dtype(), DataType::kInt32);
  EXPECT_EQ(join[1],
            "2 1 1 2 3 -1 -1|1 1 1 2 3 -1 -1|-1 -1 -1 -1 -1 -1 -1|2 1 1 2 3 -1 -1|"
            "1 1 4 -1 -1 -1 -1|-1 -1 -1 -1 -1 -1 -1|3 -1 -1 -1 -1 3 0");
  const Pass update(data.Read(0, Phase::kUpdate));
  EXPECT_THAT(update.sizes, ElementsAre(4, 3));
  EXPECT_EQ(update[0], "0|1|2|3|4|5|6");
  EXPECT_THAT(Pass(desc, {text}, {.merge_pages = true, .pages_by_search_id = false}).sizes,
              ElementsAre(2, 2, 2, 1));
  std::set<std::string> orders;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const std::string order =
        Pass(desc, {text}, {.seed = seed, .shuffle = true, .merge_pages = true})[0];
    EXPECT_THAT(order, testing::AllOf(testing::HasSubstr("0|2|3|5"), testing::HasSubstr("1|4")));
    orders.insert(order);
  }
  EXPECT_GT(orders.size(), 3);
  desc.max_rank = 1;
  desc.cmatches = {223};
  EXPECT_THAT(Pass(desc, {text}, {.merge_pages = true})[1], testing::StartsWith("-1 -1 -1|1 1 1|"));
}

TEST(MergeById, JoinsGroupsAndRejectsTheRest) {
  FeedDesc desc = Slots("uud", "MultiSlotInMemoryDataFeed");
  desc.parse_ins_id = true;
  const Names texts = {"1 a 1 1 1 0 2 1 2\n1 b 1 1 0 2 0 0\n1 lone 1 1 0 2 0 0\n1 c 0 0 2 1 1\n",
                       "1 b 1 2 0 2 0 0\n1 a 1 0 2 5 6 2 0 0\n1 c 0 0 2 0 3\n"};
  const Pass pass(desc, texts, {.merge_by_id = true});
  EXPECT_EQ(Cat(pass.ids, pass[0], ';', pass[1], ';', pass[2]), "[a, c]1|;5 6|;1 2|0 3");
  EXPECT_THAT(ToString(pass.account), testing::StartsWith("7 rows read = 4 used + 3 rejected"));
  EXPECT_THAT(Pass(desc, texts, {.merge_by_id = true, .merge_size = 0}).ids,
              ElementsAre("a", "lone", "c"));
}

TEST(Passes, ArePreloadedInTurnAndShareTheBudget) {
  const TempFolder folder;
  const Names files = {folder.Write("a", "1 1\nx\n"), folder.Write("b", "1 2\n"),
                       folder.Write("c", "1 3\nx\n")};
  const auto read = [&](int64_t budget) {
    Names passes;
    Dataset(Slots("u"), files, {.max_bad_rows = budget, .files_per_pass = 2})
        .ForEachPass([&](Dataset& pass) { passes.push_back(Pass(pass.Read())[0]); });
    return passes;
  };
  EXPECT_THAT(read(2), ElementsAre("1|2", "3"));
  EXPECT_ERROR(read(1), "c:2");
}

TEST(Scanner, GivesStatisticsAndDistinctIdsByShard) {
  const TempFolder folder;
  Dataset data(Slots("uuf", "", 2), {folder.Write("a", "3 4 4 9 1 4 1 -2\n0 1 6 1 3\n1 7 0 0\n")});
  DataScanner scanner(data.spec().outputs, true);
  scanner.Scan(*data.Read(), [] {});
  const std::vector<SlotStatistics> slots = scanner.Statistics();
  const LengthSummary& lengths = slots[0].lengths;
  EXPECT_EQ(Cat(slots[0].values, lengths.filled, lengths.shortest, lengths.longest), "4203");
  EXPECT_EQ(Cat(slots[0].ids.first, slots[0].ids.second, slots[0].distinct.value()), "493");
  EXPECT_EQ(slots[2].floats, std::pair(-2.0F, 3.0F));
  EXPECT_EQ(Cat(scanner.DistinctIds(2)), "[[4, 6], [7, 9]]");
}

// The same file of 10 MB, 50 times.
Names HalfAGigabyte(const TempFolder& folder) {
  std::string text;
  for (uint64_t id = 1; text.size() < 10'000'000;) {
    text += "50";
    for (int i = 0; i < 50; ++i) text += Cat(' ', (id = id * 6364136223846793005 + 1) >> 41);
    text += '\n';
  }
  Names files(50, folder.Write("a", text));
  return files;
}

TEST(Memory, ReturnsToItsStartAfterEachRelease) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizer keeps freed memory";
#endif
  const TempFolder folder;
  const ThreadBudget budget(2);
  Dataset data(Slots("u"), HalfAGigabyte(folder));
  data.Release();
  const int64_t start = ResidentMegabytes();
  for (int round = 0; round < 10; ++round) {
    if (round % 2 == 1) data.Preload();
    data.Load();
    EXPECT_GT(ResidentMegabytes(), start + 150);
    EXPECT_LT(data.held_bytes(), data.held_ids() * 31 / 10);
    data.Release();
    EXPECT_LT(ResidentMegabytes(), start + 10);
  }
}

TEST(Memory, OfAStreamStaysFlatBehindASlowConsumer) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizer keeps freed memory";
#endif
  const TempFolder folder;
  const ThreadBudget budget(2);
  // For a device, the parser runs ahead on threads of its own.
  Dataset data(Slots("u", "", 1000), HalfAGigabyte(folder), {.device = "sim"});
  const int64_t start = ResidentMegabytes();
  int64_t most = 0;
  for (const auto reader = data.Read(); reader->Advance(); usleep(1000))
    most = std::max(most, ResidentMegabytes());
  EXPECT_LT(most, start + 30);
}

}  // namespace
}  // namespace oarlock
