#include <cstdlib>
#include <random>

#include "tests/framework/data/passes.h"

namespace oarlock {
namespace {

using testing::ElementsAre;

FeedDesc Described(const std::string& settings, const Names& slots) {
  std::string text = settings + " multi_slot_desc {";
  for (const std::string& slot : slots) text += Cat(" slots { is_used: true ", slot, " }");
  return ParseFeedDesc(ToString(ParseFeedDesc(text + " }")));
}

class EveryFeed : public testing::TestWithParam<const char*> {
 protected:
  static Pass Read(std::string_view kinds, const std::string& text) {
    return {Slots(kinds, GetParam()), {text}};
  }
};

INSTANTIATE_TEST_SUITE_P(Text, EveryFeed,
                         testing::Values("", "MultiSlotDataFeed", "MultiSlotInMemoryDataFeed",
                                         "PaddleBoxDataFeed", "SlotRecordInMemoryDataFeed"));

TEST_P(EveryFeed, StepsOverUnusedSlots) {
  const Pass pass = Read("uxu", "1 11 2 21 22 1 31\n");
  EXPECT_EQ(Cat(pass[0], ' ', pass[1]), "11 31");
  EXPECT_EQ(ToString(Read("yu", "1 0.5 1 7").Joined(0)), "int64[1, 1] with LoD [[0, 1]]");
  const Pass dense = Read("xd", "1 5 2 0 1");
  EXPECT_EQ(Cat(dense.Joined(0), dense[0]), "float32[1, 2]0 1");
}

TEST_P(EveryFeed, KeepsEmptySlotsLargeIdsAndRowsOfFloats) {
  const Pass pass = Read("uuu", "0 1 7 2 9223372036854775808 18446744073709551615");
  EXPECT_EQ(ToString(pass.Joined(0)), "int64[0, 1] with LoD [[0, 0]]");
  EXPECT_EQ(pass[1], "7");
  EXPECT_EQ(pass[2], Cat(INT64_MIN, " -1"));
  EXPECT_EQ(Read("f", "1 0.5")[0], "0.5");
  EXPECT_EQ(Read("f", "9 .5 5. 7 1234567 12345678 1234.56 12345.67 .1234567 -1.5")[0],
            "0.5 5 7 1234567 12345678 1234.56 12345.67 0.1234567 -1.5");
  EXPECT_EQ(Read("d", "2 1e-50 +0.5")[0], "0 0.5");
}

TEST_P(EveryFeed, NamesTheFileLineAndSlotOfABadRow) {
  EXPECT_ERROR(Pass(Slots("uu", GetParam()), {"0 0\n", "\n1 5 3 7\n"}),
               "part1:2: slot \"u1\" (2 of 2) announces 3 values, but the line ends after 1");
  for (const char* row :
       {"2 abc 7", "1 1.5", "1 5 1 6", "1 -1", "1 18446744073709551616", "4294967297 7", "1 \1005",
        "1 \0015", "1 x12345678", "1 x1234567812345678", "1 100000000000000000000000000000001",
        "18446744073709551615 1"}) {
    EXPECT_ERROR(Read("u", row), "part0:1: slot \"u0\"") << row;
  }
  EXPECT_ERROR(Read("d", "3 1 2 3\n1 4\n"), "part0:1: slot \"d0\" (1 of 1) is dense");
  EXPECT_ERROR(Read("du", "1 1 2 1 7"), "part0:1: slot \"d0\" (1 of 2) is dense");
  for (const char* row : {"2 nan inf", "1 .", "1 1.2.3", "1 1..2", "1 x1.5", "1 1,5", "1 x.123456"})
    EXPECT_ERROR(Read("f", row), "not a finite float") << row;
}

TEST_P(EveryFeed, UntidyTextReadsLikeCleanText) {
  const std::string mark = "\xef\xbb\xbf";
  EXPECT_EQ(Read("uf", mark + "1\t5  1 0.5\t\r\n\r\n 1 +6 0\r1 007 0").Bytes(),
            Read("uf", "1 5 1 0.5\n1 6 0\n1 7 0\n").Bytes());
}

TEST(Feeds, EachHasItsRuleForZeros) {
  const auto read = [](const char* feed) {
    const Pass pass(Slots("ufd", feed), {"2 0 5 2 1e-7 2 2 0 1e-7\n1 0 1 0 2 0 0\n0 0 2 1 1\n"});
    return Cat(pass[0], ';', pass[1], ';', pass[2], ';', pass.account.values_dropped);
  };
  for (const char* feed : {"", "MultiSlotDataFeed"})
    EXPECT_EQ(read(feed), "0 5|0|;1e-07 2|0|;0 1e-07|0 0|1 1;0");
  for (const char* feed : {"MultiSlotInMemoryDataFeed", "PaddleBoxDataFeed"})
    EXPECT_EQ(read(feed), "5|0|;2|0|;0 1e-07|0 0|1 1;4");
  EXPECT_EQ(read("SlotRecordInMemoryDataFeed"), "0 5|0|;2||;0 1e-07|0 0|1 1;2");
  EXPECT_ERROR(read("Other"), "there is no feed class \"Other\"");
}

TEST(Feeds, WithInputTypeOneALineIsABatch) {
  FeedDesc desc = Slots("ud", "MultiSlotInMemoryDataFeed");
  desc.line_is_batch = true;
  const Pass pass(desc, {"2 4 5 4 1 2 3 4\n1 6 2 5 6\n"});
  ASSERT_EQ(pass.batches.size(), 2);
  EXPECT_EQ(Cat(pass[0], ';', pass[1]), "4|5|6;1 2|3 4|5 6");
}

TEST(Feeds, DenseSlotsInferADimAndExpandPositionsOnlyWhereDeclared) {
  FeedDesc desc = Slots("d");
  desc.slots[0].shape = {2, -1, 2};
  EXPECT_EQ(ToString(Pass(desc, {"4 1 2 3 4\n"}).Joined(0)), "float32[1, 2, 2]");
  EXPECT_ERROR(Pass(desc, {"3 1 2 3\n"}), "do not fill its shape");
  EXPECT_ERROR(Pass(desc, {"4 1 2 3 4\n", "2 1 2\n"}), "part1:1");
  EXPECT_EQ(Pass(desc, {"2 1 2\n4 1 2 3 4\n2 5 6"}, {.max_bad_rows = 1})[0], "1 2|5 6");
  desc.slots[0].shape = {-1, 3};
  EXPECT_ERROR(Pass(desc, {"1 2\n"}), "must have 3 values");
  desc.slots[0].one_hot = true;
  EXPECT_EQ(Pass(desc, {"1 2\n0\n3 4 5 6\n"})[0], "0 0 1|0 0 0|4 5 6");
  EXPECT_ERROR(Pass(desc, {"1 3\n"}), "not from 0 to 2");
}

TEST(Prefixes, AreSeparateFieldsAndChecked) {
  FeedDesc desc = Slots("xu");
  desc.uid_slot = "x0";
  desc.parse_ins_id = true;
  EXPECT_ERROR(Pass(desc, {"1 abc\n1 5 1 6\n"}), "part0:1: slot \"x0\" (1 of 2) is missing");
  EXPECT_ERROR(Pass(desc, {"1\n"}), "instance id is missing");
  desc.parse_content = desc.parse_logkey = true;
  for (const std::string& key : {std::string("abc"), std::string(32, 'z')})
    EXPECT_ERROR(Pass(desc, {"1 a 1 b 1 " + key + " 1 5 1 6"}), "is not 32 hex digits");
  const TempFolder folder;
  Dataset data(desc, {folder.Write("a", "1 né 1 42 1 000000000000de02000000000000002a 1 5 1 6")});
  const Pass pass(data.Read());
  EXPECT_EQ(Cat(pass.ids, pass.contents, pass[0]), "[né][42]6");
  const auto batch = data.ReadRecords()->NextRecords();
  const RowRun row = batch->runs()[0];
  EXPECT_EQ(Cat(row.cmatch(), ' ', row.rank(), ' ', row.search_id(), ' ', row.user()),
            "222 2 42 5");
}

TEST(BadRows, TheFirstFailsTheJobUnlessThereIsABudget) {
  std::string eleven = "1 1\n";
  for (int i = 0; i < 11; ++i) eleven += "x\n";
  EXPECT_ERROR(Pass(Slots("u"), {eleven}), "part0:2");
  EXPECT_ERROR(Pass(Slots("u"), {eleven}, {.max_bad_rows = 10}), "part0:12");
  Names texts;
  const Pass pass(Slots("u", "", 2), {"1 1\nx\n1 2\n", "", "1 3\n1\n"},
                  {2, [&](const RejectedRow& row) { texts.push_back(row.text); }});
  EXPECT_THAT(pass.sizes, ElementsAre(2, 1));
  EXPECT_THAT(texts, ElementsAre("x", "1"));
  EXPECT_EQ(ToString(pass.account),
            "5 rows read = 3 used + 2 rejected + 0 sampled out; 0 values dropped");
}

TEST(MultiSlot, ParsesOneLongFileInOrderAndAsTheCLibraryDoes) {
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
    text += Cat("1 ", id, " 1 ", number, "\r\n");
  }
  const ThreadBudget budget(3);
  const Pass pass(Slots("uf", "", 777), {text});
  EXPECT_EQ(pass.Joined(0).ToVector<int64_t>(), ids);
  EXPECT_EQ(pass.Joined(1).ToVector<float>(), floats);
  EXPECT_ERROR(Pass(Slots("uf"), {text + "1 1\n"}), "part0:60001");
}

TEST(MultiSlot, ReadsALineLongerThanAPiece) {
  std::string line = "200000";
  for (int i = 0; i < 200000; ++i) line += " 12";
  EXPECT_EQ(Pass(Slots("u"), {"1 1\n" + line + "\n1 2"}).Joined(0).numel(), 200002);
}

TEST(Pairs, ComeInAnyOrderAndMayBeMissing) {
  const Names slots = {R"(name: "a" type: "uint64")", R"(name: "b" source: "7" type: "uint64")",
                       R"(name: "d" type: "float" is_dense: true shape: [-1, 2] missing: "-1")"};
  const FeedDesc desc = Described(R"(format: "slot:value")", slots);
  const Pass pass(desc, {"a:1 7:2 a:3 d:0.5 d:1\n\n7:4\n"});
  EXPECT_EQ(Cat(pass[0], ';', pass[1], ';', pass[2]), "1 3|;2|4;0.5 1|-1 -1");
  EXPECT_EQ(Pass(Described(R"(format: "value:slot" skip_unknown: true)", slots),
                 {"1:a 2:7 9:z 3:a 0.5:d 1:d\n4:7"})
                .Bytes(),
            pass.Bytes());
  EXPECT_ERROR(Pass(desc, {"z:1"}), "skip_unknown");
  EXPECT_ERROR(Pass(desc, {"a:1 5"}), "not of the form slot:value");
  EXPECT_ERROR(Pass(desc, {"a:x"}), "slot \"a\" (1 of 3) has the value \"x\"");
  EXPECT_ERROR(Pass(desc, {"d:1"}), "must have 2 values");
}

TEST(Tables, HaveMissingValuesListsLogsAndHashes) {
  const Names slots = {
      R"(name: "d" type: "float" is_dense: true shape: [-1, 2] source: ["p", "q"] missing: "0" log: true)",
      R"(name: "user" type: "uint64" hash: true)", R"(name: "item" type: "uint64" hash: true)",
      R"(name: "tags" type: "uint64" list_separator: ",")",
      R"(name: "c" type: "uint64" hash_buckets: 10)"};
  const Pass pass(Described(R"(format: "table")", slots),
                  {"1\t-1\t7\t7\t1, 2\tred\n\t0\t7\t\t\tred\n"});
  const float log2 = std::log(2.0F);
  EXPECT_THAT(pass.Joined(0).ToVector<float>(),
              testing::Pointwise(testing::FloatEq(), {log2, -log2, 0.0F, 0.0F}));
  const std::vector<int64_t> users = pass.Joined(1).ToVector<int64_t>();
  EXPECT_EQ(users[0], users[1]);
  EXPECT_NE(users[0], pass.Joined(2).ToScalar<int64_t>());
  EXPECT_EQ(pass[3], "1 2|");
  EXPECT_THAT(pass.Joined(4).ToVector<uint64_t>(), testing::Each(testing::Lt(10)));
  const FeedDesc headed = Described(R"(format: "table" header: true delimiter: ",")", slots);
  EXPECT_EQ(Pass(headed, {"\nc,q,p,other,user,item,tags\nred,-1,1,z,7,\"7\",\"1,2\"\n",
                          "p,q,user,item,tags,c\n,0,7,,,red"})
                .Bytes(),
            pass.Bytes());
  EXPECT_ERROR(Pass(headed, {"p,q\n1,2\n"}), "part0:1: the header: it has no column \"user\"");
  EXPECT_ERROR(Pass(headed, {"p,q,user,item,tags,c\n1,2\n"}), "part0:2: the line has 2 cells");
  const FeedDesc tabs = Described(R"(format: "table")", slots);
  EXPECT_EQ(Pass(tabs, {"1\t2\t7"}).Bytes(), Pass(tabs, {"1\t2\t7\t\t\t"}).Bytes());
  EXPECT_ERROR(Pass(tabs, {"1,2,7"}), "the line has 1 cells");
  EXPECT_ERROR(Described("", slots), "need the format table");
}

template <class... Numbers>
std::string Binary(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
  return bytes;
}

TEST(InstantRecords, BringTheirSizesAndAreBoundsChecked) {
  FeedDesc desc = Slots("uyd", "MultiSlotFileInstantDataFeed");
  desc.slots[2].shape = {-1, -1};
  const auto record = [](uint64_t id, uint64_t width, float value) {
    return Binary(uint16_t{2}, id, uint64_t{0}, uint16_t{1}, 9.0F, uint16_t{4}, uint64_t{2}, width,
                  value, 2.0F);
  };
  const std::string file = record(5, 2, 1) + record(6, 2, 3);
  const Pass pass(desc, {file, file});
  EXPECT_THAT(pass.sizes, ElementsAre(2, 2));
  EXPECT_EQ(Cat(pass[0], ';', pass[1]), "5 0|6 0|5 0|6 0;1 2|3 2|1 2|3 2");
  const std::string converted = Converted(desc, file, DataForm::kBinary);
  EXPECT_EQ(Pass(desc, {converted, converted}).Bytes(), pass.Bytes());
  EXPECT_ERROR(Pass(desc, {file.substr(0, file.size() - 1)}), "ends inside record 2");
  EXPECT_ERROR(Pass(desc, {record(5, 3, 1)}), "part0:1");
  EXPECT_ERROR(Pass(desc, {record(5, 2, 1) + record(5, 1, 1)}), "part0:2");
  EXPECT_ERROR(Pass(desc, {record(5, 2, NAN)}), "not a finite float");
}

}  // namespace
}  // namespace oarlock
