#include <random>

#include "framework/op/registry.h"
#include "framework/program/pir_rules.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

std::string Result(int id, const std::string& dims = "[-1,4]", const std::string& element = "f32") {
  return Cat(R"({"%":)", id, R"(,"TT":{"#":"0.t_dtensor","D":[{"#":"0.t_)", element, R"("},)", dims,
             R"(,"NCHW",[],0]}})");
}

std::string Attr(const std::string& name, const std::string& kind, const std::string& payload) {
  return Cat(R"({"N":")", name, R"(","AT":{"#":")", kind, R"(","D":)", payload, "}}");
}

std::string Op(const std::string& name, const std::vector<int>& operands, const Names& results,
               const Names& attrs = {}, const std::string& more = "") {
  Names inputs;
  for (const int id : operands) inputs.push_back(Cat(R"({"%":)", id, '}'));
  return Cat(R"({"#":")", name, R"(","I":)", inputs, R"(,"O":)", results, R"(,"A":)", attrs, more,
             '}');
}

std::string Region(const Names& ops) { return Cat(R"({"blocks":[{"args":[],"ops":)", ops, "}]}"); }

std::string Json(Names ops, int version = 4) {
  ops.insert(ops.begin(), Op("1.data", {}, {Result(1)}, {Attr("name", "0.a_str", R"("x")")}));
  return Cat(R"({"base_code":{"magic":"pir","version":)", version, R"(},"program":{"regions":[)",
             Region(ops), "]}}");
}

std::string Full(int id, const std::string& value) {
  return Op("1.full", {}, {Result(id, "[1]")},
            {Attr("shape", "1.a_intarray", "[1]"), Attr("value", "0.a_f64", value),
             Attr("dtype", "1.a_dtype", R"("float32")")});
}

std::string Fetch(int id) {
  return Op("1.fetch", {id}, {Result(99)},
            {Attr("name", "0.a_str", R"("y")"), Attr("col", "0.a_i32", "0")});
}

std::string Branch(int id, const Names& ops) {
  return Op("1.if", {1}, {}, {},
            Cat(R"(,"regions":)", Names{Region(ops), Region({Full(id, "1")})}));
}

Names Types(const Program& program) {
  Names types;
  for (const OpDesc& op : program.blocks[0].ops) types.push_back(op.type);
  return types;
}

TEST(Pir, EveryRowNamesSlotsAndAttributesThatItsOpDeclares) {
  for (const auto& [name, rule] : pir::Rules()) {
    const OpInfo* info = Registry::Get().Find(rule.type);
    ASSERT_NE(info, nullptr) << name;
    const Schema& schema = info->schema();
    const auto has_slot = [&](const std::string& slot, bool output) {
      return std::ranges::any_of(schema.slots, [&](const SlotSpec& spec) {
        return spec.name == slot && spec.is_output == output;
      });
    };
    const auto has_attr = [&](const std::string& attr) {
      // sequence_conv takes one value of contextStride, and keeps no attribute for it.
      return attr.empty() || attr == "contextStride" ||
             std::ranges::count(schema.attrs, attr, &AttrSpec::name) > 0;
    };
    for (const pir::OperandRule& operand : rule.operands) {
      EXPECT_TRUE(operand.slot.empty() || has_slot(operand.slot, false)) << name << operand.slot;
      EXPECT_TRUE(has_attr(operand.attribute)) << name << ' ' << operand.attribute;
    }
    for (const std::string& result : rule.results) {
      EXPECT_TRUE(result == "_" || has_slot(result.substr(0, result.find('=')), true))
          << name << ' ' << result;
    }
    for (const auto& [from, to] : rule.renamed) EXPECT_TRUE(has_attr(to)) << name << ' ' << to;
  }
}

TEST(Pir, ConstantOperandsBecomeAttributesInEveryVersion) {
  for (int version = 1; version <= 4; ++version) {
    const Program program =
        ParseProgram(Json({Full(2, "2.5"), Op("1.scale", {1, 2}, {Result(3)}), Fetch(3)}, version));
    ASSERT_EQ(Types(program), (Names{"feed", "scale", "fetch"}));
    EXPECT_EQ(program.blocks[0].ops[1].Attr("scale", 0.0F), 2.5F);
    EXPECT_EQ(program.FeedNames(), Names{"x"});
    EXPECT_EQ(program.FetchNames(), Names{"y"});
  }
}

TEST(Pir, AConstantThatIsWrittenInPlaceStaysATensor) {
  const Program program =
      ParseProgram(Json({Full(2, "1"), Op("1.increment_", {2}, {Result(3, "[1]")}),
                         Op("1.scale", {1, 2}, {Result(4)}), Fetch(4)}));
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  ASSERT_EQ(Types(program), (Names{"feed", "fill_constant", "increment", "scale", "fetch"}));
  EXPECT_EQ(ops[3].Input("ScaleTensor"), ops[2].Output("Out"));
}

TEST(Pir, NamesAllOpsWithNoTranslationAtOnce) {
  EXPECT_ERROR(ParseProgram(Json({Op("1.svd", {1}, {Result(2)}), Op("1.sum", {2, 1}, {Result(3)}),
                                  Branch(5, {Op("3.mine", {3}, {Result(4)})})})),
               R"(no translation: "custom_op.mine", "svd", sum with a computed dim)");
}

TEST(Pir, RefusesWhatIsNotAProgram) {
  EXPECT_ERROR(ParseProgram(R"({"vocabulary": []})"), "not a Paddle program");
  EXPECT_ERROR(ParseProgram(Json({}).substr(0, 70)), "not valid JSON");
  EXPECT_ERROR(ParseProgram(Json({}, 5)), "the format version is 5");
  EXPECT_ERROR(ParseProgram(Json({Op("1.relu", {7}, {Result(2)})})), "value 7, which no op");
  EXPECT_ERROR(ParseProgram(Json({Op("1.relu", {1}, {Result(1)})})), "the number 1");
  EXPECT_ERROR(ParseProgram("{\"a\":" + std::string(1 << 20, '[')), "nests deeper than the limit");
  Names nested;
  for (int depth = 0; depth <= kMaxBlockDepth; ++depth) nested = {Branch(depth + 2, nested)};
  EXPECT_ERROR(ParseProgram(Json(nested)), "blocks nest deeper");
}

TEST(Pir, ReadsJsonAsEditorsSaveIt) {
  const std::string json = Json({Op("1.relu", {1}, {Result(2)}), Fetch(2)});
  EXPECT_EQ(SerializeProgram(ParseProgram("\xEF\xBB\xBF\r\n {\r\n\t" + json.substr(1) + "\r\n")),
            SerializeProgram(ParseProgram(json)));
}

// Its first two bytes are a line feed and the length of its block, which here reads as "{".
TEST(Pir, ABinaryProgramIsNeverTakenForJson) {
  for (size_t length = 1; length < 200; ++length) {
    Program program;
    program.blocks[0].vars[std::string(length, 'v')];
    EXPECT_EQ(ParseProgram(SerializeProgram(program)).blocks[0].vars.size(), 1);
  }
}

TEST(Pir, DamagedFilesLoadOrFailWithAnError) {
  const std::string json = Json({Full(2, "2"), Op("1.scale", {1, 2}, {Result(3)}),
                                 Branch(5, {Op("1.relu_", {3}, {Result(4)})}), Fetch(3)});
  const std::string_view letters = "0123456789-[]{},\"_xIOAD%#";
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = json;
    damaged[random() % damaged.size()] = letters[random() % letters.size()];
    try {
      ParseProgram(damaged);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace oarlock
