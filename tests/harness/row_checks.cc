#include "tests/harness/row_checks.h"

#include <gtest/gtest.h>

#include "framework/op/registry.h"
#include "tests/harness/guarded_memory.h"
#include "tests/harness/wrong_inputs.h"

namespace oarlock::harness {
namespace {

// "X", "X.1", "X.2"; outputs end in "@out", since a slot may be both.
Names NamesOf(const std::vector<OpRow::Argument>& arguments, const char* suffix = "") {
  std::map<std::string, int> seen;
  Names names;
  for (const auto& argument : arguments) {
    const int before = seen[argument.slot]++;
    names.push_back(Cat(argument.slot, before > 0 ? Cat('.', before) : "", suffix));
  }
  return names;
}

Names BatchSlots(const OpRow& row) {
  if (row.batch) return *row.batch;
  if (row.inputs.empty()) return {};
  const Tensor first = row.inputs[0].value.value().ToVariable().tensor();
  Names slots;
  for (const auto& [slot, value] : row.inputs) {
    if (first.rank() == 0 || value.value().dims.empty()) continue;
    const int64_t rows = value.value().dims[0];
    if (rows == first.dims()[0] || (!first.lod().empty() && rows == first.lod().Sequences(0)))
      slots.push_back(slot);
  }
  return slots;
}

Value WithoutRows(Value value) {
  value.dims = value.dims.With(0, 0);
  value.numbers = Numbers();
  value.lod.assign(value.lod.size(), {0});
  if (value.rows) value.rows->clear();
  return value;
}

bool HoldsPoison(const Tensor& tensor) {
  const auto* bytes = static_cast<const unsigned char*>(tensor.raw());
  const int64_t size = SizeOf(tensor.dtype());
  for (int64_t i = 0; IsFloat(tensor.dtype()) && i < tensor.numel(); ++i) {
    if (std::count(bytes + i * size, bytes + (i + 1) * size, 0xff) == size) return true;
  }
  return false;
}

class RowCheck {
 public:
  RowCheck(const OpRow& row, const Names& emptied)
      : row_(row), trace_(row.where.file_name(), static_cast<int>(row.where.line()), row.type) {
    OpDesc desc{row.type, {}, {}, row.attrs};
    trial_.tolerance = row.tolerance;
    trial_.fetch = NamesOf(row.outputs, "@out");
    const Names inputs = NamesOf(row.inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [slot, value] = row.inputs[i];
      const bool empty = std::ranges::count(emptied, slot) > 0 && !value.value().dims.empty();
      trial_.Feed(inputs[i], (empty ? WithoutRows(value.value()) : value.value()).ToVariable());
      desc.inputs[slot].push_back(inputs[i]);
    }
    for (size_t i = 0; i < row.outputs.size(); ++i) {
      const Value expected = row.outputs[i].value.value_or(Value());
      trial_.program.blocks[0].vars[trial_.fetch[i]].type = {expected.dtype, expected.dims};
      desc.outputs[row.outputs[i].slot].push_back(trial_.fetch[i]);
    }
    // The gradient may need outputs that the row leaves out.
    const auto op = CreateOperator(desc, {&trial_.program, 0});
    for (const SlotSpec& spec : op->schema().slots) {
      if (!spec.is_output || spec.list != nullptr || !(spec.saved || spec.saved_shape) ||
          desc.outputs.contains(spec.name))
        continue;
      trial_.program.blocks[0].vars[desc.outputs[spec.name].emplace_back(spec.name + "@out")];
    }
    if (op->info().gradient != nullptr || op->schema().gradient_maker) FindDifferentiable(*op);
    trial_.program.blocks[0].ops = {desc};
  }

  // Returns the plain CPU kernel's results.
  NamedVariables Forward(const std::vector<RunOptions>& tiers) {
    NamedVariables results = RunPlain(trial_);
    ExpectSameOn(tiers, trial_, results);
    for (const auto& [name, value] : results) {
      if (value.has_tensor())
        trial_.program.blocks[0].vars[name].type = {value.tensor().dtype(), value.tensor().dims(),
                                                    value.tensor().lod().levels()};
    }
    return results;
  }

  void ExpectOutputs(const NamedVariables& results) const {
    for (size_t i = 0; i < row_.outputs.size(); ++i) {
      if (const std::optional<Value>& wanted = row_.outputs[i].value)
        Expect(trial_.fetch[i], results.at(trial_.fetch[i]), *wanted);
    }
    const Names inputs = NamesOf(row_.inputs);
    for (size_t i = 0; i < inputs.size(); ++i)
      Expect(inputs[i] + ", after the run", trial_.feeds.at(inputs[i]),
             row_.inputs[i].value.value());
  }

  // With every dim known, and with none.
  void ExpectStaticShapes(const NamedVariables& results) const {
    BlockRequest request = RequestFor(trial_.program, {&trial_.feeds, 1}, trial_.fetch);
    for (const bool known : {true, false}) {
      const auto plan = Within("the static check", [&] {
        return Compile(trial_.program, request, PlainCpu(), Purpose::kRun);
      });
      for (size_t i = 0; i < trial_.fetch.size(); ++i) {
        const Variable& planned = plan->Prototype(plan->results()[i]);
        const Variable& got = results.at(trial_.fetch[i]);
        if (!got.has_tensor()) continue;
        const Tensor& tensor = planned.tensor();
        const bool rank_unknown =
            tensor.dims() == Dims::Filled(tensor.rank(), kUnknown) && tensor.lod().empty();
        EXPECT_TRUE(planned.kind_name() == got.kind_name() &&
                    tensor.dtype() == got.tensor().dtype() &&
                    (rank_unknown || (Agree(tensor.dims(), got.tensor().dims()) &&
                                      tensor.lod().levels() == got.tensor().lod().levels())))
            << "with " << (known ? "known" : "unknown") << " dims, the static check gives "
            << trial_.fetch[i] << " as " << Cat(planned, ", but the run as ", got);
      }
      for (auto& [name, prototype] : request.inputs) {
        prototype.mutable_tensor().Resize(prototype.tensor().dtype(),
                                          Dims::Filled(prototype.tensor().rank(), kUnknown));
      }
    }
  }

  void Backward(const std::vector<RunOptions>& tiers, const NamedVariables& results,
                bool check_values) const {
    const Names given = NamesOf(row_.grads);
    Names inputs = differentiable_inputs_;
    std::erase_if(inputs,
                  [&](const std::string& name) { return std::ranges::count(given, name) > 0; });
    bool first = true;
    for (const std::string& output : differentiable_outputs_) {
      const Variable& value = results.at(output);
      if (!value.Is<Tensor>() || SizeOf(value.tensor().dtype()) < 4 ||
          !IsFloat(value.tensor().dtype()))
        continue;
      if (!inputs.empty()) {
        const Trial backward = GradientTrial(trial_, output, value, inputs, /*ones=*/false);
        const NamedVariables gradients = RunPlain(backward);
        if (check_values) ExpectDerivatives(trial_, backward, output, gradients);
        ExpectSameOn(tiers, backward, gradients);
      }
      if (given.empty() || !std::exchange(first, false)) continue;
      const Trial backward = GradientTrial(trial_, output, value, given, /*ones=*/true);
      const NamedVariables gradients = RunPlain(backward);
      for (size_t i = 0; check_values && i < given.size(); ++i)
        Expect(GradName(given[i]), gradients.at(GradName(given[i])), row_.grads[i].value.value());
      ExpectSameOn(tiers, backward, gradients);
    }
    EXPECT_TRUE(given.empty() || !first) << "the row expects a gradient, but no output has one";
  }

  // Each gradient op alone, fed what it reads.
  std::vector<Trial> GradientOps(const NamedVariables& results) const {
    Names outputs = differentiable_outputs_;
    std::erase_if(outputs, [&](const std::string& name) {
      return !results.contains(name) || !results.at(name).Is<Tensor>() ||
             !IsFloat(results.at(name).tensor().dtype());
    });
    if (outputs.empty() || differentiable_inputs_.empty()) return {};
    Trial whole = GradientTrial(trial_, outputs[0], results.at(outputs[0]), differentiable_inputs_,
                                /*ones=*/false);
    std::vector<Trial> trials;
    for (const OpDesc& op : whole.program.blocks[0].ops) {
      if (Registry::Get().Find(op.type)->forward == nullptr) continue;
      Trial& alone = trials.emplace_back(whole.program, NamedVariables(), op.AllOutputs());
      alone.program.blocks[0].ops = {op};
      whole.fetch = op.AllInputs();
      for (const auto& [name, value] : whole.Run(PlainCpu())) alone.Feed(name, value);
    }
    return trials;
  }

  const Trial& trial() const { return trial_; }

 private:
  static NamedVariables RunPlain(const Trial& trial) {
    NamedVariables results = trial.Run(PlainCpu());
    for (const auto& [name, value] : results) {
      EXPECT_FALSE(value.has_tensor() && HoldsPoison(value.tensor()))
          << name << " holds memory that nothing wrote";
    }
    return results;
  }

  void Expect(const std::string& name, const Variable& got, const Value& wanted) const {
    const Variable expected = wanted.ToVariable();
    const bool shape_only =
        !wanted.numbers && got.has_tensor() && got.tensor().dtype() == wanted.dtype &&
        got.tensor().dims() == wanted.dims && got.tensor().lod() == expected.tensor().lod();
    const std::string difference = shape_only ? "" : Difference(got, expected, row_.tolerance);
    EXPECT_TRUE(difference.empty()) << name << ": " << difference;
  }

  void FindDifferentiable(const OperatorBase& op) {
    for (const Use& use : op.inputs()) {
      const Variable& value = trial_.feeds.at(use.variable);
      const DataType dtype = value.tensor().dtype();
      if (use.spec->has_grad && value.Is<Tensor>() && IsFloat(dtype) && SizeOf(dtype) >= 4)
        differentiable_inputs_.push_back(use.variable);
    }
    for (const Use& use : op.outputs()) {
      if (use.spec->has_grad && !use.variable.empty())
        differentiable_outputs_.push_back(use.variable);
    }
  }

  const OpRow& row_;
  testing::ScopedTrace trace_;
  Trial trial_;
  Names differentiable_inputs_;
  Names differentiable_outputs_;
};

void ExpectRefusal(const OpRow& row, const RunOptions& tier) {
  const testing::ScopedTrace trace(row.where.file_name(), static_cast<int>(row.where.line()),
                                   row.type + " on " + tier.device);
  try {
    RowCheck(row, {}).trial().Run(tier);
    ADD_FAILURE() << "it should have failed with: " << row.failure;
  } catch (const Error& error) {
    EXPECT_NE(std::string_view(error.what()).find(row.failure), std::string::npos)
        << "it failed with: " << error.what();
  }
}

void CheckOn(const OpRow& row, const std::vector<RunOptions>& tiers, bool check_values) {
  const GuardedMemory guarded;
  if (!row.failure.empty()) {
    ExpectRefusal(row, PlainCpu());
    for (const RunOptions& tier : tiers) ExpectRefusal(row, tier);
    return;
  }
  for (const bool empty : {false, true}) {
    const Names emptied = empty ? BatchSlots(row) : Names();
    if (empty && emptied.empty()) break;
    try {
      RowCheck check(row, emptied);
      SCOPED_TRACE(empty ? Cat("with no rows in ", emptied) : "with the row's inputs");
      const NamedVariables results = check.Forward(tiers);
      if (check_values && !empty) {
        check.ExpectOutputs(results);
        check.ExpectStaticShapes(results);
      }
      check.Backward(tiers, results, check_values && !empty);
    } catch (const Error& error) {
      ADD_FAILURE_AT(row.where.file_name(), row.where.line())
          << (empty ? Cat("with no rows in ", emptied, ": ") : "") << error.what();
      return;
    }
  }
}

}  // namespace

void CheckRow(const OpRow& row) { CheckOn(row, OtherTiers(), true); }

int64_t SweepRow(const OpRow& row) {
  if (!row.failure.empty()) return 0;
  RowCheck check(row, {});
  int64_t count = ExpectNoCrashOnWrongInputs(check.trial());
  for (const Trial& trial : check.GradientOps(check.Forward({})))
    count += ExpectNoCrashOnWrongInputs(trial);
  return count;
}

void CheckRowOnGpu(const OpRow& row) {
  std::vector<RunOptions> tiers(2);
  for (RunOptions& tier : tiers) tier.device = "cuda";
  tiers[1].disabled_libraries = {Library::kCudnn};
  CheckOn(row, tiers, false);
}

}  // namespace oarlock::harness
