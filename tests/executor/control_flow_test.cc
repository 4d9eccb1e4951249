#include "tests/executor/sketch.h"

namespace oarlock::harness {
namespace {

using testing::ElementsAre;

const VarDesc kArray{.kind = VarKind::kTensorArray, .type = {DataType::kFloat32, {kUnknown, 2}}};

TEST(ControlFlow, ALoopCarriesValuesAndGradientsForAnyNumberOfTurns) {
  for (const int turns : {0, 1, 4}) {
    Sketch s;
    s.In("x", F32({1, 2}, {1, 2}));
    s.In("w", F32({1, 2}, {2, -1}));
    const std::string state = s.Unary("assign", "x");
    s.Repeat(s.Counter(turns),
             [&](const std::string&) { s.Binary("elementwise_mul", state, "w", state); });
    s.fetch = {state};
    EXPECT_THAT(ValuesOf(CheckProgram(s, state, {"x", "w"}).at(state)),
                ElementsAre(1 << turns, turns % 2 == 0 ? 2 : -2));
  }
}

// Each block holds several gradient ops, which all name the block before as their forward one.
TEST(ControlFlow, TangledGradientBlocksAreRefusedAtOnce) {
  const auto add_gradient = [](Sketch& s, int forward) {
    const Attribute inside = s.Block([] {});
    s.program.blocks.back().forward = forward;
    s.Add({"while_grad", {{"StepScopes", {s.Scopes()}}}, {}, {{"sub_block", inside}}});
  };
  Sketch chain;
  int before = chain.Block([] {}).As<int>();
  for (int level = 0; level < 25; ++level) {
    before = chain
                 .Block([&] {
                   for (int i = 0; i < 4; ++i) add_gradient(chain, before);
                 })
                 .As<int>();
  }
  add_gradient(chain, before);
  chain.fetch = chain.program.blocks[0].ops[0].AllInputs();
  EXPECT_ERROR(chain.Steps(), "no op before writes it");

  Sketch circle;
  add_gradient(circle, circle.Block([&] { add_gradient(circle, circle.block); }).As<int>());
  EXPECT_ERROR(AnalyzeBlock(circle.program, 0), "block 1 holds its own gradient");
}

TEST(ControlFlow, LoopsAndBranchesNest) {
  Sketch s;
  s.In("x", F32({1}, {1}));
  s.In("w", F32({1}, {0.5}));
  const std::string state = s.Unary("assign", "x");
  s.Repeat(s.Counter(3), [&](const std::string& i) {
    s.Repeat(i, [&](const std::string&) { s.Binary("elementwise_add", state, "w", state); });
    s.If(s.Less(s.Counter(0), i), [&] { s.Unary("square", state, state); });
  });
  s.fetch = {state};
  EXPECT_THAT(ValuesOf(CheckProgram(s, state, {"x", "w"}).at(state)), ElementsAre(10.5625));
}

TEST(ControlFlow, ALoopAddsUpSparseGradients) {
  Sketch s;
  s.In("table", F32({3, 1}, {1, 2, 3}));
  s.In("start", F32({1, 1}, {1}));
  const std::string state = s.Unary("assign", "start");
  s.Repeat(s.Counter(3), [&](const std::string& i) {
    s.Binary("elementwise_mul", state,
             s.Op("lookup_table_v2", {{"W", {"table"}}, {"Ids", {i}}}, {{"is_sparse", true}}),
             state);
  });
  s.fetch = {state};
  EXPECT_THAT(ValuesOf(CheckProgram(s, state, {"table"}).at(state)), ElementsAre(6));
}

TEST(ControlFlow, OnlyTheBranchThatRanHasAValue) {
  for (const int taken : {0, 1}) {
    Sketch s;
    s.In("x", F32({2}, {3, -4}));
    const std::string mask = s.Counter(taken);
    const Names sides = {s.Var("no"), s.Var("yes")};
    s.If(s.Less(mask, s.Counter(1)), [&] { s.Unary("abs", "x", "no"); });
    s.If(s.Less(s.Counter(0), mask), [&] { s.Unary("square", "x", "yes"); });
    s.fetch = {s.Op("select_input", {{"X", sides}, {"Mask", {mask}}})};
    EXPECT_EQ(ValuesOf(CheckProgram(s, s.fetch[0], {"x"}).at(s.fetch[0])),
              (taken == 1 ? Numbers{9, 16} : Numbers{3, 4}));
    s.fetch = {s.Unary("relu", sides[1 - taken])};
    EXPECT_ERROR(s.Run({}), "the branch that writes it did not run");
  }
}

TEST(ControlFlow, ALoopThatCannotEndIsRefused) {
  Sketch s;
  const std::string i = s.Counter(0);
  const Attribute inside = s.Block([&] { s.Unary("increment", i, i); });
  s.Add({"while",
         {{"Condition", {s.Less(i, s.Counter(1))}}},
         {{"StepScopes", {s.Scopes()}}},
         {{"sub_block", inside}}});
  s.fetch = {i};
  EXPECT_ERROR(s.Run({}), "never updates the condition");
}

// A running sum within each sequence, as Paddle's DynamicRNN builds it.
TEST(ControlFlow, SequencesPassThroughRankTablesAndArrays) {
  Sketch s;
  s.In("x", F32({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8}).Lod({0, 0, 1, 1, 4, 4}));
  s.In("start", F32({5, 2}, {0, 0, 10, 10, 0, 0, 20, 20, 0, 0}));
  const std::string table =
      s.Unary("lod_rank_table", "x", s.Var("table", {.kind = VarKind::kRankTable}));
  const auto ranked = [&](const char* type, const std::string& x, const std::string& out = "") {
    return s.Op(type, {{"X", {x}}, {"RankTable", {table}}}, {}, out);
  };
  const std::string steps = ranked("lod_tensor_to_array", "x", s.Var("steps", kArray));
  const std::string state = ranked("reorder_lod_tensor_by_rank", "start");
  s.Var("sums", kArray);
  const std::string longest = s.Op("max_sequence_len", {{"RankTable", {table}}}, {},
                                   s.Var("longest", {.type = {DataType::kInt64, {1}}}));
  s.Repeat(longest, [&](const std::string& i) {
    const std::string running =
        s.Op("shrink_rnn_memory", {{"X", {state}}, {"I", {i}}, {"RankTable", {table}}});
    s.Binary("elementwise_add", running, s.Op("read_from_array", {{"X", {steps}}, {"I", {i}}}),
             state);
    s.Op("write_to_array", {{"X", {state}}, {"I", {i}}}, {}, "sums");
  });
  s.fetch = {ranked("array_to_lod_tensor", "sums", "y"),
             s.Unary("lod_array_length", "sums", "length"),
             s.Unary("tensor_array_to_tensor", "sums", "joined")};
  const NamedVariables results = CheckProgram(s, "y", {"x", "start"});
  EXPECT_EQ(
      Difference(results.at("y"),
                 F32({4, 2}, {11, 12, 23, 24, 28, 30, 35, 38}).Lod({0, 0, 1, 1, 4, 4}).ToVariable(),
                 0),
      "");
  EXPECT_THAT(ValuesOf(results.at("length")), ElementsAre(3));
  EXPECT_THAT(ValuesOf(CheckProgram(s, "joined", {"x"}).at("joined")),
              ElementsAre(23, 24, 11, 12, 28, 30, 35, 38));
}

TEST(ControlFlow, ReadingPastAnArrayIsAnError) {
  Sketch s;
  s.fetch = {s.Op("read_from_array", {{"X", {s.Var("array", kArray)}}, {"I", {s.Counter(2)}}})};
  EXPECT_ERROR(s.Run({}), "element 2 was never written");
}

TEST(ControlFlow, RowsSplitAndMergeByAMask) {
  Sketch s;
  s.In("x", F32({3, 1}, {2, 3, 4}).Lod({0, 1, 1, 3}));
  s.In("mask", Bool({3, 1}, {0, 1, 1}));
  s.Add({"split_lod_tensor",
         {{"X", {"x"}}, {"Mask", {"mask"}}},
         {{"OutTrue", {"yes"}}, {"OutFalse", {"no"}}}});
  s.fetch = {s.Op("merge_lod_tensor",
                  {{"X", {"x"}},
                   {"Mask", {"mask"}},
                   {"InTrue", {s.Unary("square", "yes")}},
                   {"InFalse", {"no"}}},
                  {}, "y")};
  EXPECT_EQ(Difference(CheckProgram(s, "y", {"x"}).at("y"),
                       F32({3, 1}, {2, 9, 16}).Lod({0, 1, 1, 3}).ToVariable(), 0),
            "");
}

TEST(ControlFlow, RecurrentPassesStatesInEitherDirection) {
  for (const bool reverse : {false, true}) {
    Sketch s;
    s.In("x", F32({3, 1}, {1, 2, 3}));
    s.In("start", F32({1}, {1}));
    s.In("w", F32({1}, {2}));
    s.Var("y");
    const Attribute inside = s.Block([&] {
      const std::string sum =
          s.Binary("elementwise_add", s.Binary("elementwise_mul", s.Var("old"), "w"), "x");
      s.Unary("rnn_memory_helper", sum, "new");
      s.Unary("rnn_memory_helper", sum, "y");
    });
    s.Add({"recurrent",
           {{"inputs", {"x"}}, {"initial_states", {"start"}}, {"parameters", {"w"}}},
           {{"outputs", {"y"}}, {"step_scopes", {s.Scopes()}}},
           {{"sub_block", inside},
            {"ex_states", Names{"old"}},
            {"states", Names{"new"}},
            {"reverse", reverse}}});
    s.fetch = {"y"};
    EXPECT_EQ(ValuesOf(CheckProgram(s, "y", {"x", "start", "w"}).at("y")),
              (reverse ? Numbers{25, 12, 5} : Numbers{3, 8, 19}));
  }
}

}  // namespace
}  // namespace oarlock::harness
