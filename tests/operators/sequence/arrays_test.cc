// Ops on tensor arrays, which a table row cannot hold.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "framework/op/registry.h"
#include "framework/tensor/npz.h"

namespace oarlock {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor Ragged(Tensor tensor, std::vector<Offsets> lod) {
  tensor.set_lod(LoD(std::move(lod)));
  return tensor;
}

// Runs `op` on arrays named "a" and "b", and returns all its variables.
NamedVariables RunOnArrays(const OpDesc& desc, const TensorArray& a, const TensorArray& b) {
  Program program;
  program.blocks[0].vars["a"].kind = VarKind::kTensorArray;
  const std::unique_ptr<OperatorBase> op = CreateOperator(desc, {&program});
  dynamic_cast<OperatorWithKernel&>(*op).set_kernel(&op->info().kernels.front());
  NamedVariables variables{{"a", a}, {"b", b}};
  Worker worker(nullptr);
  Frame frame(worker);
  for (const auto* uses : {&op->inputs(), &op->outputs()}) {
    for (const Use& use : *uses) frame.Bind(use.slot->index, &variables[use.variable]);
  }
  frame.BeginStep(*op, Library::kCpu);
  op->Run(frame);
  return variables;
}

TEST(Arrays, SumAddsTheElementsThatBothHave) {
  const auto one = [](float value) { return Tensor::FromVector<float>({value}); };
  const NamedVariables results = RunOnArrays({"sum", {{"X", {"a", "b"}}}, {{"Out", {"sums"}}}},
                                             {one(1), Tensor(), one(3)}, {one(10), one(20)});
  std::vector<float> sums;
  for (const Tensor& element : results.at("sums").Get<TensorArray>())
    sums.push_back(element.ToScalar<float>());
  EXPECT_THAT(sums, ElementsAre(11, 20, 3));
}

TEST(Arrays, BeamSearchDecodeTracesEachSource) {
  // The first source ends after one word, and the second has none. The third's beams change places.
  const std::vector<std::vector<Offsets>> lods{
      {{0, 1, 1, 2}, {0, 1, 2}}, {{0, 1, 1, 2}, {0, 1, 3}}, {{0, 1, 1, 3}, {0, 0, 1, 2}}};
  const std::vector<std::vector<int64_t>> words{{1, 2}, {0, 5, 6}, {7, 8}};
  const std::vector<std::vector<float>> values{{0, 0}, {-1, -2, -3}, {-5, -4}};
  TensorArray ids;
  TensorArray scores;
  for (size_t i = 0; i < lods.size(); ++i) {
    ids.push_back(Ragged(Tensor::FromVector(words[i]), lods[i]));
    scores.push_back(Ragged(Tensor::FromVector(values[i]), lods[i]));
  }
  const OpDesc op{"beam_search_decode",
                  {{"Ids", {"a"}}, {"Scores", {"b"}}},
                  {{"SentenceIds", {"ids"}}, {"SentenceScores", {"scores"}}},
                  {{"beam_size", 2}, {"end_id", 0}}};
  const NamedVariables results = RunOnArrays(op, ids, scores);
  const Tensor& sentences = results.at("ids").tensor();
  EXPECT_THAT(sentences.ToVector<int64_t>(), ElementsAre(1, 0, 2, 6, 8, 2, 5, 7));
  EXPECT_THAT(sentences.lod().ToVectors(),
              ElementsAre(Offsets{0, 2, 4, 6}, Offsets{0, 2, 2, 2, 2, 5, 8}));
  EXPECT_THAT(results.at("scores").tensor().ToVector<float>(),
              ElementsAre(0, -1, 0, -3, -4, 0, -2, -5));

  std::swap(ids[1], ids[2]);
  EXPECT_THAT([&] { RunOnArrays(op, ids, scores); },
              ThrowsMessage<Error>(HasSubstr("step 1 of input Ids")));
}

}  // namespace
}  // namespace oarlock
