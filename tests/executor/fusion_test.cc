#include <random>

#include "tests/executor/sketch.h"

namespace oarlock::harness {
namespace {

using testing::Contains;
using testing::ElementsAre;

// Two tables, three slots with empty sequences, a dense input and a layer.
Sketch ClickNet() {
  Sketch s;
  s.In("table", Noise({6, 3}));
  s.In("other", Noise({4, 20}));
  s.In("a", I64({4, 1}, {5, 0, 5, 2}).Lod({0, 0, 3, 4}));
  s.In("b", I64({3, 1}, {2, 1, 3}).Lod({0, 2, 3, 3}));
  s.In("dense", Noise({3, 2}));
  s.In("w", Noise({28, 5}));
  s.In("bias", Noise({5}));
  const auto slot = [&](const char* table, const char* ids, const char* pooling) {
    const std::string rows =
        s.Op("lookup_table", {{"W", {table}}, {"Ids", {ids}}}, {{"is_sparse", true}});
    return s.Op("sequence_pool", {{"X", {rows}}}, {{"pooltype", pooling}, {"pad_value", 0.25F}});
  };
  s.Op("concat",
       {{"X",
         {slot("table", "a", "SUM"), "dense", slot("other", "b", "SQRT"),
          slot("table", "b", "AVERAGE")}}},
       {{"axis", 1}}, "joined");
  s.fetch = {s.Unary(
      "tanh", s.Binary("elementwise_add", s.Binary("matmul_v2", "joined", "w", "product"), "bias"),
      "y")};
  return s;
}

TEST(Fusion, AClickNetBecomesAFewStepsWithTheSameResults) {
  Sketch s = ClickNet();
  EXPECT_THAT(s.Steps(), ElementsAre("fused_table_pool", "fused_dense"));
  const Names inputs = {"table", "other", "dense", "w", "bias"};
  const NamedVariables results = CheckProgram(s, "y", inputs);
  const Sketch backward{GradientTrial(s, "y", results.at("y"), inputs, false)};
  EXPECT_THAT(backward.Steps(), testing::UnorderedElementsAre(
                                    "fused_table_pool", "fused_dense", "fused_dense_grad", "slice",
                                    "fused_table_gradient", "fused_table_gradient"));
}

TEST(Fusion, LeavesWhatIsFetchedForcedOrSwitchedOff) {
  Sketch s = ClickNet();
  RunOptions options;
  options.disabled_fusions = {"tables"};
  options.forced_kernels["tanh"] = Library::kCpu;
  EXPECT_THAT(s.Steps(options), testing::IsSupersetOf({"concat", "fused_dense", "tanh"}));
  s.fetch.emplace_back("product");
  EXPECT_THAT(s.Steps(), Contains("matmul_v2"));
  CheckProgram(s);
}

TEST(Fusion, AnErrorNamesTheUsersOpAndVariable) {
  Sketch s = ClickNet();
  s.In("b", I64({3, 1}, {2, 1, 4}).Lod({0, 2, 3, 3}));
  EXPECT_ERROR(s.Run({}), "lookup_table (op ");
  EXPECT_ERROR(s.Run({}), "\"b\" holds 4 at position 2, which is outside [0, 4)");
}

// Words through two layers, as before a bidirectional recurrent one.
Sketch WordNet(bool sparse) {
  Sketch s;
  s.tolerance = 1e-4;
  s.In("table", Noise({5, 32}, -0.3, 0.3));
  s.In("ids", I64({6, 1}, {4, 0, 4, 1, 4, 0}).Lod({0, 2, 2, 6}));
  s.In("w", Noise({32, 3}));
  s.In("v", Noise({32, 3}, -0.5, 0.7));
  s.In("bias", Noise({3}));
  s.Op("lookup_table", {{"W", {"table"}}, {"Ids", {"ids"}}},
       {{"is_sparse", sparse}, {"padding_idx", sparse ? -1 : 1}}, "rows");
  s.fetch = {
      s.Binary("elementwise_mul",
               s.Unary("tanh", s.Binary("elementwise_add", s.Binary("mul", "rows", "w"), "bias")),
               s.Binary("matmul_v2", "rows", "v"), "y")};
  return s;
}

TEST(Fusion, ALookUpAndAProductRunOnceForEachDistinctId) {
  for (const bool sparse : {true, false}) {
    const Sketch s = WordNet(sparse);
    EXPECT_THAT(s.Steps(),
                ElementsAre("fused_table_dense", "fused_table_dense", "elementwise_mul"));
    const Names inputs = {"table", "w", "v", "bias"};
    const NamedVariables results = CheckProgram(s, "y", inputs);
    const Sketch backward{GradientTrial(s, "y", results.at("y"), inputs, false)};
    EXPECT_THAT(backward.Steps(), Contains("fused_distinct_ids"));
    EXPECT_THAT(backward.Steps(), Contains("lookup_table_grad").Times(sparse ? 2 : 3));
  }
}

TEST(Fusion, SoDoALookUpAndASequenceConvolution) {
  for (const auto& [length, start] : {std::pair{3, -1}, {2, 1}, {1, 0}}) {
    Sketch s = WordNet(true);
    s.In("filter", Noise({32L * length, 5}));
    s.fetch = {s.Op("sequence_conv", {{"X", {"rows"}}, {"Filter", {"filter"}}},
                    {{"contextLength", length}, {"contextStart", start}}, "z")};
    EXPECT_THAT(s.Steps(), ElementsAre("fused_table_dense"));
    CheckProgram(s, "z", {"table", "filter"});
  }
}

TEST(Fusion, RecurrentLayersReadTheDistinctRows) {
  for (const std::string type : {"lstm", "gru"}) {
    const int64_t width = type == "lstm" ? 8 : 6;
    Sketch s = WordNet(true);
    s.In("input_weight", Noise({32, width}));
    s.In("weight", Noise({2, width}));
    s.In("gate_bias", Noise({1, type == "lstm" ? 14 : width}));
    Arguments outputs{{"Hidden", {"hidden"}}, {"BatchGate", {"gates"}}};
    outputs[type == "lstm" ? "Cell" : "BatchResetHiddenPrev"] = {"inner"};
    s.Add({type,
           {{"Input", {s.Binary("mul", "rows", "input_weight")}},
            {"Weight", {"weight"}},
            {"Bias", {"gate_bias"}}},
           outputs,
           {{"is_reverse", true}}});
    s.fetch = {"hidden"};
    EXPECT_THAT(s.Steps(), ElementsAre("fused_table_dense", "fused_indexed_" + type));
    const Names inputs = {"table", "input_weight", "weight"};
    const NamedVariables results = CheckProgram(s, "hidden", inputs);
    EXPECT_THAT(Sketch{GradientTrial(s, "hidden", results.at("hidden"), inputs, false)}.Steps(),
                Contains("fused_indexed_" + type));
  }
}

TEST(Fusion, KeptProductsFollowTheWeights) {
  Sketch s = WordNet(true);
  Scope scope;
  for (const char* name : {"table", "w", "v", "bias"}) {
    s.program.blocks[0].vars[name].persistable = true;
    scope.Local(name) = s.feeds.extract(name).mapped();
  }
  const auto plan =
      Compile(s.program, RequestFor(s.program, {&s.feeds, 1}, s.fetch), {}, Purpose::kEvaluate);
  Executor executor(scope, {});
  for (const char* changed : {"", "", "table", "w", "bias"}) {
    if (*changed != 0)
      std::fill_n(scope.Local(changed).mutable_tensor().mutable_data<float>(), 3, 0.5F);
    executor.Run(plan, s.feeds);
    const NamedVariables plain = Executor(scope, PlainCpu()).RunOnce(s.program, s.feeds, s.fetch);
    EXPECT_EQ(Difference(executor.Result(0), plain.at("y"), 1e-5), "") << changed;
    s.feeds["ids"].mutable_tensor().mutable_data<int64_t>()[1] = 3;
  }
}

TEST(Fusion, AFeedThatServesAsWeightsIsReadAnewEachTime) {
  Sketch s;
  s.In("x", F32({1, 1}, {2}));
  s.In("w", F32({1, 1}, {3}));
  s.fetch = {s.Binary("mul", "x", "w")};
  auto* weight = s.feeds["w"].mutable_tensor().mutable_data<float>();
  const auto plan =
      Compile(s.program, RequestFor(s.program, {&s.feeds, 1}, s.fetch), {}, Purpose::kPredict);
  Scope scope;
  Executor executor(scope, {});
  for (const float value : {3.0F, 5.0F}) {
    *weight = value;
    executor.Run(plan, s.feeds);
    EXPECT_THAT(ValuesOf(executor.Result(0)), ElementsAre(2 * value));
  }
}

TEST(Fusion, AConvolutionTakesItsBiasNormResidualAndActivation) {
  for (const Dims& other : {Dims{2, 4, 5, 9}, Dims{2, 4, 1, 1}}) {
    Sketch s;
    s.In("x", Noise({2, 3, 5, 9}));
    s.In("filter", Noise({4, 3, 3, 3}));
    s.In("other", Noise(other));
    s.In("bias", Noise({4}));
    s.In("positive", Noise({4}, 0.5, 2));
    s.Add({"conv2d",
           {{"Input", {"x"}}, {"Filter", {"filter"}}},
           {{"Output", {"sums"}}},
           {{"paddings", Dims{1, 1}}}});
    s.Add({"batch_norm",
           {{"X", {s.Op("elementwise_add", {{"X", {"sums"}}, {"Y", {"bias"}}}, {{"axis", 1}})}},
            {"Scale", {"bias"}},
            {"Bias", {"positive"}},
            {"Mean", {"positive"}},
            {"Variance", {"positive"}}},
           {{"Y", {"normal"}}},
           {{"is_test", true}}});
    s.fetch = {s.Unary("hard_swish", s.Binary("elementwise_add", "other", "normal"), "y")};
    EXPECT_THAT(s.Steps(On("sim")), Contains("fused_conv2d"));
    EXPECT_THAT(
        s.Steps(),
        testing::Not(Contains(testing::AnyOf("batch_norm", "elementwise_add", "hard_swish"))));
    Scope scope;
    EXPECT_EQ(
        Difference(
            Executor(scope, {}).RunOnce(s.program, s.feeds, s.fetch, Purpose::kPredict).at("y"),
            CheckProgram(s).at("y"), 1e-5),
        "");
  }
}

TEST(Fusion, ElementwiseOpsRunTileByTile) {
  for (const Dims& dims : {Dims{3, 5, 40, 41}, Dims{2, 3, 1, 9000}}) {
    Sketch s;
    s.In("x", Noise(dims));
    s.In("gates", Noise({dims[0], dims[1], 1, 1}));
    s.In("shift", Noise({dims[1]}));
    s.In("filter", Noise({dims[1], dims[1], 1, 1}));
    s.Add({"conv2d", {{"Input", {"x"}}, {"Filter", {"filter"}}}, {{"Output", {"mixed"}}}});
    for (const char* from : {"x", "mixed"}) {
      const std::string gated =
          s.Binary("elementwise_sub", from, s.Binary("elementwise_mul", from, "gates"));
      s.fetch.push_back(s.Op("elementwise_add", {{"X", {s.Unary("tanh", gated)}}, {"Y", {"shift"}}},
                             {{"axis", 1}}));
    }
    EXPECT_THAT(s.Steps(), Contains("fused_elementwise").Times(2));
    CheckProgram(s);
  }
}

// Every value is [4, 6]. Names are overwritten, values fan out, and any may be fetched.
class RandomProgram {
 public:
  explicit RandomProgram(int seed) : random_(seed) {
    s.tolerance = 1e-4;
    s.In("x", Noise({4, 6}));
    s.In("w", Noise({6, 6}, -0.5, 0.6));
    s.In("bias", Noise({6}));
    s.In("table", Noise({5, 3}));
    s.In("ids", I64({5, 1}, {4, 0, 4, 1, 2}).Lod({0, 2, 2, 5, 5}));
    values_ = {s.Unary("assign", "x")};
    for (int i = 0; i < 8; ++i) values_.push_back(Next(true));
    s.fetch = {s.Op("sum", {{"X", {values_.back(), Any(), Any()}}}, {}, "y"), Any()};
  }

  Sketch s;

 private:
  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  std::string Any() { return values_[random_() % values_.size()]; }

  std::string Slot() {
    const std::string rows =
        s.Op("lookup_table", {{"W", {"table"}}, {"Ids", {"ids"}}}, {{"is_sparse", true}});
    return s.Op("sequence_pool", {{"X", {rows}}},
                {{"pooltype", Pick({"SUM", "AVERAGE", "SQRT", "LAST"})}});
  }

  std::string Next(bool may_nest) {
    std::string x = Any();
    const std::string y = Any();
    switch (random_() % (may_nest ? 9 : 7)) {
      case 0:
        return s.Unary(Pick({"tanh", "sigmoid", "softmax", "sin"}), x,
                       may_nest ? Pick<std::string>({"", y}) : "");
      case 1:
        return s.Binary(Pick({"elementwise_add", "elementwise_mul", "elementwise_sub"}), x, y);
      case 2: return s.Binary(Pick({"mul", "matmul"}), x, "w");
      case 3:
        return s.Unary(Pick({"tanh", "gelu", "assign"}),
                       s.Binary("elementwise_add", s.Binary("matmul_v2", x, "w"), "bias"));
      case 4: return s.Op("concat", {{"X", {Slot(), Slot()}}}, {{"axis", 1}});
      case 5:
        return s.Op("reshape2", {{"X", {s.Op("transpose2", {{"X", {x}}}, {{"axis", Dims{1, 0}}})}}},
                    {{"shape", Dims{4, 6}}});
      case 6: return s.Binary("elementwise_add", values_.back(), "bias");
      case 7:
        s.Repeat(s.Counter(Pick({0, 2})),
                 [&](const std::string&) { s.Unary("tanh", Next(false), x); });
        return x;
      default:
        s.If(s.Less(s.Counter(0), s.Counter(Pick({0, 1}))),
             [&] { s.Unary("assign", Next(false), x); });
        return x;
    }
  }

  std::mt19937 random_;
  Names values_;
};

TEST(Fusion, RandomProgramsAgreeWithAndWithoutPassesAndOnTheSimulatedDevice) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    const Sketch s = RandomProgram(seed).s;
    const Variable y = CheckProgram(s).at("y");
    const Names inputs = {"x", "w", "bias", "table"};
    const Trial backward = GradientTrial(s, "y", y, inputs, false);
    const NamedVariables gradients = CheckProgram(backward);
    ExpectDerivatives(s, backward, "y", gradients);
    for (const std::string& input : inputs) {
      if (gradients.contains(GradName(input))) continue;
      Sketch moved = s;
      moved.In(input, Noise(s.feeds.at(input).tensor().dims(), 2, 3));
      EXPECT_EQ(Difference(moved.Run(PlainCpu()).at("y"), y, 0), "") << input << " has no gradient";
    }
  }
}

}  // namespace
}  // namespace oarlock::harness
