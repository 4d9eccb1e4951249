// What one op alone does not show: layouts that pass through, and the forms of old programs.
#include <gtest/gtest.h>

#include "tests/harness/op_harness.h"
#include "tests/harness/program_checks.h"

namespace oarlock::harness {
namespace {

void Append(Trial& trial, OpDesc op) {
  for (const std::string& name : op.AllOutputs()) trial.program.blocks[0].vars[name];
  trial.program.blocks[0].ops.push_back(std::move(op));
}

std::vector<float> Values(const NamedVariables& results, const std::string& name) {
  return results.at(name).tensor().ToVector<float>();
}

// oneDNN's convolution gives channels-last results, which the ops after it keep.
TEST(TensorPrograms, LayoutsChangeNoResultOrGradient) {
  Trial trial;
  trial.Feed("image", Noise({2, 2, 3, 4}).ToVariable());
  trial.Feed("filter", Noise({3, 2, 1, 1}).ToVariable());
  trial.Feed("bias", Noise({3}).ToVariable());
  trial.Feed("gate", Noise({2, 3, 1, 1}).ToVariable());
  trial.Feed("columns", Noise({4}, 1, 2).ToVariable());
  trial.Feed("plane", Noise({3, 4}).ToVariable());
  Append(trial, {"conv2d", {{"Input", {"image"}}, {"Filter", {"filter"}}}, {{"Output", {"a"}}}});
  Append(trial, {"elementwise_div", {{"X", {"a"}}, {"Y", {"columns"}}}, {{"Out", {"b"}}}});
  Append(trial,
         {"elementwise_sub", {{"X", {"bias"}}, {"Y", {"b"}}}, {{"Out", {"c"}}}, {{"axis", 1}}});
  Append(trial, {"elementwise_mul", {{"X", {"c"}}, {"Y", {"gate"}}}, {{"Out", {"d"}}}});
  Append(trial, {"tanh", {{"X", {"d"}}}, {{"Out", {"e"}}}});
  Append(trial, {"concat", {{"X", {"e", "image"}}}, {{"Out", {"f"}}}, {{"axis", 1}}});
  Append(trial, {"split", {{"X", {"f"}}}, {{"Out", {"g", "h"}}}, {{"axis", 3}, {"num", 2}}});
  Append(trial, {"concat", {{"X", {"h", "g"}}}, {{"Out", {"i"}}}, {{"axis", -1}}});
  Append(trial, {"elementwise_mul", {{"X", {"i"}}, {"Y", {"plane"}}}, {{"Out", {"j"}}}});
  Append(trial, {"conv2d", {{"Input", {"j"}}, {"Filter", {"last"}}}, {{"Output", {"out"}}}});
  trial.Feed("last", Noise({2, 5, 1, 1}).ToVariable());
  trial.fetch = {"out"};
  CheckProgram(trial, "out", {"image", "bias", "gate", "columns", "plane"});
}

TEST(TensorPrograms, AScalarKeepsTheAxisThatItsProgramDeclares) {
  Trial trial;
  trial.Feed("x", F32({2}, {1, 3}).ToVariable());
  Append(trial, {"mean", {{"X", {"x"}}}, {{"Out", {"mean"}}}});
  Append(trial, {"concat", {{"X", {"mean", "x"}}}, {{"Out", {"out"}}}});
  trial.program.blocks[0].vars["mean"].type.dims = {1};
  trial.fetch = {"out"};
  EXPECT_EQ(Values(CheckProgram(trial), "out"), (std::vector<float>{2, 1, 3}));
}

TEST(TensorPrograms, OldGradientOpsNeedNoX) {
  Trial trial;
  trial.Feed("y", F32({2}, {1, 2}).ToVariable());
  trial.Feed("out", F32({2, 2}, {-1, 2, 3, -4}).ToVariable());
  trial.Feed("dout", F32({2, 2}, {1, 2, 3, 4}).ToVariable());
  const Arguments inputs = {{"Y", {"y"}}, {"Out", {"out"}}, {"Out@GRAD", {"dout"}}};
  Append(trial, {"elementwise_add_grad", inputs, {{"X@GRAD", {"a"}}, {"Y@GRAD", {"b"}}}});
  Append(trial, {"elementwise_div_grad", inputs, {{"X@GRAD", {"c"}}, {"Y@GRAD", {"d"}}}});
  Append(trial, {"leaky_relu_grad",
                 {{"Out", {"out"}}, {"Out@GRAD", {"dout"}}},
                 {{"X@GRAD", {"e"}}},
                 {{"alpha", 0.5F}}});
  trial.fetch = {"a", "b", "c", "d", "e"};
  const NamedVariables results = CheckProgram(trial);
  EXPECT_EQ(Values(results, "a"), (std::vector<float>{1, 2, 3, 4}));
  EXPECT_EQ(Values(results, "b"), (std::vector<float>{4, 6}));
  EXPECT_EQ(Values(results, "c"), (std::vector<float>{1, 1, 3, 2}));
  EXPECT_EQ(Values(results, "d"), (std::vector<float>{-8, 6}));
  EXPECT_EQ(Values(results, "e"), (std::vector<float>{0.5, 2, 3, 2}));
}

}  // namespace
}  // namespace oarlock::harness
