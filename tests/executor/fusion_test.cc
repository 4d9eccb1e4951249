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
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Sketch s = RandomProgram(seed).s;
    const Trial backward =
        GradientTrial(s, "y", CheckProgram(s).at("y"), {"x", "w", "bias", "table"}, false);
    ExpectDerivatives(s, backward, "y", CheckProgram(backward));
  }
}

}  // namespace
}  // namespace oarlock::harness
