#include "executor/runtime/evaluation.h"

#include <algorithm>
#include <numeric>

#include "framework/base/communicator.h"

namespace oarlock {
namespace {

bool Writes(const Program& program, const std::string& name) {
  return std::ranges::any_of(program.blocks[0].ops, [&](const OpDesc& op) {
    return std::ranges::count(op.AllOutputs(), name) > 0;
  });
}

const OpDesc* LastOp(const Program& program, std::string_view type) {
  const std::vector<OpDesc>& ops = program.blocks[0].ops;
  const auto found = std::ranges::find(ops.rbegin(), ops.rend(), type, &OpDesc::type);
  return found != ops.rend() ? &*found : nullptr;
}

}  // namespace

double MeanOf(const Variable& variable) {
  const std::vector<double> values = variable.tensor().ToVector<double>();
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

Scorer::Scorer(const Program& test, const Program& main, const std::string& loss,
               const Names& means, bool has_users)
    : has_users_(has_users) {
  const OpDesc* auc = LastOp(test, "auc") != nullptr ? LastOp(test, "auc") : LastOp(main, "auc");
  if (auc != nullptr && Writes(test, auc->OnlyInput("Predict")) &&
      Writes(test, auc->OnlyInput("Label"))) {
    fetch_ = {auc->OnlyInput("Predict"), auc->OnlyInput("Label")};
    clicks_.emplace();
  }
  if (Writes(test, loss)) ratios_.push_back({"loss", Fetch(loss)});
  if (const OpDesc* op = LastOp(test, "accuracy")) {
    const bool counts = !op->Output("Correct").empty() && !op->Output("Total").empty();
    ratios_.push_back({"accuracy", Fetch(op->OnlyOutput(counts ? "Correct" : "Accuracy"))});
    if (counts) ratios_.back().below = {Fetch(op->OnlyOutput("Total"))};
  }
  if (const OpDesc* op = LastOp(test, "chunk_eval")) {
    const size_t correct = Fetch(op->OnlyOutput("NumCorrectChunks"));
    const size_t inferred = Fetch(op->OnlyOutput("NumInferChunks"));
    const size_t labelled = Fetch(op->OnlyOutput("NumLabelChunks"));
    ratios_.insert(ratios_.end(), {{"precision", correct, {inferred}},
                                   {"recall", correct, {labelled}},
                                   {"f1", correct, {inferred, labelled}}});
  }
  for (const std::string& name : means) ratios_.push_back({name, Fetch(name)});
  Require(!fetch_.empty(), "it has no auc op and no loss, so there is nothing to score");
}

size_t Scorer::Fetch(const std::string& variable) {
  const size_t index = std::ranges::find(fetch_, variable) - fetch_.begin();
  if (index == fetch_.size()) fetch_.push_back(variable);
  return index;
}

Names Scorer::names() const {
  Names names = clicks_ ? ClickScores::NamesFor(has_users_) : Names();
  for (const Ratio& ratio : ratios_) names.push_back(ratio.name);
  return names;
}

void Scorer::Add(const Executor& executor, const Batch& batch) {
  if (batch.rows() == 0) return;
  if (clicks_) {
    std::vector<uint64_t> users(has_users_ ? batch.rows() : 0);
    for (int64_t row = 0; row < std::ssize(users); ++row) users[row] = batch.UserOf(row);
    Within(Cat("the batch at ", batch.PlaceOf(0)),
           [&] { clicks_->Add(executor.Result(0).tensor(), executor.Result(1).tensor(), users); });
  }
  for (Ratio& ratio : ratios_) {
    const double weight = ratio.below.empty() ? static_cast<double>(batch.rows()) : 1;
    ratio.sums[0] += weight * MeanOf(executor.Result(ratio.above));
    if (ratio.below.empty()) ratio.sums[1] += weight;
    for (const size_t index : ratio.below)
      ratio.sums[1] += MeanOf(executor.Result(index)) / static_cast<double>(ratio.below.size());
  }
}

Scores Scorer::Finish() {
  Scores scores = clicks_ ? clicks_->Finish(has_users_) : Scores();
  for (Ratio& ratio : ratios_) {
    SumOverRanks(ratio.sums, 2);
    const bool none_found = !ratio.below.empty() && ratio.sums[1] == 0;
    scores[ratio.name] = none_found ? 0 : ratio.sums[0] / ratio.sums[1];
  }
  return scores;
}

}  // namespace oarlock
