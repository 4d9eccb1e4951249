#include "executor/runtime/nan_replay.h"

#include <cmath>

#include "framework/base/communicator.h"
#include "kernels/check/finite.h"

namespace oarlock {
namespace {

constexpr size_t kNamedRows = 5;

struct PassedGate {};

bool IsFinite(const Use& use, Frame& frame, bool squared = false) {
  if (use.spec->shape_only || !frame.variable(*use.slot).has_tensor()) return true;
  const Tensor* tensor = &frame.tensor(*use.slot);
  frame.worker().device.BeginStep(Library::kCuda);
  return AllFinite(frame.worker().host, frame.worker().device, {&tensor, 1}, squared ? 1 : 0);
}

}  // namespace

std::string NanReplay::Finding::OfAllRanks() const {
  if (Ranks() == nullptr) return message;
  int64_t first = message.empty() ? INT64_MAX : step * RankCount() + ThisRank();
  Ranks()->AllReduce(&first, 1, Reduction::kMin);
  return std::string(GatherFromRanks(message).part(static_cast<int>(first % RankCount())));
}

std::optional<std::string> NanReplay::FindCause(Stepper& stepper, const StepError& error,
                                                uint64_t runs) {
  // Some ops refuse a NaN before the gate sees it. Other ranks cannot know of that.
  if (!error.not_finite && Ranks() != nullptr) return std::nullopt;
  if (!executor_) {
    RunOptions options = original_.options();
    options.passes = options.check_nan_inf = false;
    options.observer = this;
    plan_ = Compile(program_, {}, options, Purpose::kTrain);
    executor_.emplace(original_.scope(), options);
  }
  batch_ = &stepper.reader().batch();
  running_.clear();
  steps_ = 0;
  not_finite_ = too_large_ = {};
  bool explained = error.not_finite;
  std::string refusal;  // the gate's
  try {
    executor_->Prepare(plan_);
    executor_->set_runs(runs);
    stepper.Repeat();
    executor_->Run(plan_);
  } catch (const PassedGate&) {  // NOLINT(bugprone-empty-catch): nothing may be committed
  } catch (const Error&) {
    if (running_.empty()) throw;
    const auto& [step, frame] = running_.back();
    for (const Use& use : step->op->inputs()) {
      explained |= !IsFinite(use, *frame);
      if (step->op->type() == "gate" && refusal.empty() && !IsFinite(use, *frame, true))
        refusal = Cat("\n  an optimizer would have squared ", Quoted(use.variable));
    }
  }
  if (Ranks() != nullptr) Ranks()->Wait(Communicator::kLatest);
  if (!explained) return std::nullopt;
  if (std::string cause = not_finite_.OfAllRanks(); !cause.empty()) return cause;
  if (!OnAnyRank(!refusal.empty())) return std::nullopt;
  return too_large_.OfAllRanks() + refusal;
}

void NanReplay::Before(const Step& step, Frame& frame) {
  if (step.after_gate || step.op->type() == "write_back") throw PassedGate();
  running_.emplace_back(&step, &frame);
}

void NanReplay::After(const Step& step, Frame& frame) {
  running_.pop_back();
  for (const Use& use : step.op->outputs()) {
    if (step.members.empty()) break;  // it only moved values
    if (not_finite_.message.empty() && !IsFinite(use, frame))
      not_finite_ = {steps_, Blame(step, use, frame, false)};
    if (too_large_.message.empty() && !IsFinite(use, frame, true))
      too_large_ = {steps_, Blame(step, use, frame, true)};
  }
  if (running_.empty()) ++steps_;
}

// The largest magnitude that each row of the batch has in a variable, with NaN as infinity. Empty
// if the variable is not made of the batch's rows.
std::vector<float> NanReplay::LargestOfEachRow(const Use& use, const Frame& frame) const {
  const VarDesc* declared =
      program_.FindVar(0, use.variable.substr(0, use.variable.find(kGradSuffix)));
  const Variable& variable = frame.variable(*use.slot);
  if (use.spec->shape_only || !variable.Is<Tensor>() || !variable.has_value() ||
      (declared != nullptr && declared->persistable))
    return {};
  const Tensor tensor = variable.tensor().OnHost();
  const int64_t rows = !tensor.lod().empty() ? tensor.lod().Sequences(0)
                       : tensor.rank() > 0   ? tensor.dims()[0]
                                             : 0;
  if (!IsFloat(tensor.dtype()) || rows != batch_->rows()) return {};
  std::vector<float> largest(rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (const float value : tensor.Sequences(row, row + 1).ToVector<float>())
      largest[row] = std::max(largest[row], std::isnan(value) ? INFINITY : std::abs(value));
  }
  return largest;
}

std::string NanReplay::Blame(const Step& step, const Use& output, Frame& frame,
                             bool squared) const {
  const auto describe = [&](const Use& use) {
    return Cat(use, ' ',
               DescribeNotFinite(frame.variable(*use.slot), squared).value_or("is not finite"));
  };
  std::string message = ExplainFailure(step, &frame, describe(output));
  if (step.op->type() == "read") message.erase(message.find('\n'));  // the list of all slots
  if (batch_->rows() == 0) return message;
  for (const Use& input : step.op->inputs()) {
    if (!IsFinite(input, frame, squared))
      return Cat(message, "\n  before the step, ", describe(input));
  }
  Names places;
  const std::vector<float> results = LargestOfEachRow(output, frame);
  for (int64_t row = 0; row < std::ssize(results); ++row) {
    if (results[row] >= (squared ? kLeastOverflowingSquare : INFINITY))
      places.push_back(batch_->PlaceOf(row));
  }
  const size_t count = places.size();
  if (count == 1) return Cat(message, "\n  the row at fault is ", places[0]);
  if (count > 1 && count < results.size()) {
    places.resize(std::min(count, kNamedRows));
    return Cat(message, "\n  ", count, " rows are at fault: ", Join(places),
               count > kNamedRows ? ", ..." : "");
  }
  // The op mixes rows, so the best guess is the one that brought it the most.
  std::string guess;
  float most = 0;
  for (const Use& input : step.op->inputs()) {
    const std::vector<float> values = LargestOfEachRow(input, frame);
    const auto top = std::ranges::max_element(values);
    if (top == values.end() || *top <= most) continue;
    most = *top;
    guess = Cat("\n  the largest value that it was given, ", most, ", is from row ",
                batch_->PlaceOf(top - values.begin()));
  }
  return Cat(message, guess, "\n  ", DescribeBatch(*batch_));
}

}  // namespace oarlock
