// `while` and `conditional_block`: a block that runs any number of turns, or at most one.
#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/control/turns.h"

namespace oarlock {
namespace {

bool IsTrue(const Variable& condition) {
  Require(condition.has_value(), "its condition has no value");
  return Within("its condition", [&] { return condition.Get<Tensor>().ToScalar<bool>(); });
}

void MakeGradient(const OpDesc& forward, GradientBuilder& builder, const Names& shared,
                  const Names& written) {
  const bool loop = forward.type == "while";
  const auto carries = [&](const std::string& name) {
    const VarDesc* var = builder.program().FindVar(builder.block(), name);
    return var != nullptr && IsFloat(var->type.dtype) && !var->stop_gradient;
  };
  // What one turn writes, the next may read, so its gradient is needed even if no one outside wants
  // it.
  Names inner_inputs, inner_outputs, inputs, input_grads, output_grads;
  for (const std::string& name : shared) {
    const bool is_written = std::ranges::count(written, name) > 0 && carries(name);
    if (builder.Wants(name) || (loop && is_written)) inner_inputs.push_back(name);
    if (is_written) inner_outputs.push_back(name);
    if (builder.Has(name)) output_grads.push_back(GradName(name));
    if (!builder.Wants(name)) continue;
    inputs.push_back(name);
    input_grads.push_back(GradName(name));
  }
  const std::string input_slot = loop ? "X" : "Input";
  const std::string scope_slot = loop ? "StepScopes" : "Scope";
  const int block = builder.DifferentiateBlock(forward.sub_block(), inner_inputs, inner_outputs);
  for (const std::string& name : inputs) {
    const VarDesc* grad = builder.program().FindVar(block, GradName(name));
    if (grad != nullptr && grad->kind == VarKind::kSelectedRows) builder.SetSparse(name);
  }
  builder.Emit(
      {forward.type + "_grad",
       {{input_slot, inputs}, {"Out@GRAD", output_grads}, {scope_slot, forward.Output(scope_slot)}},
       {{GradName(input_slot), input_grads}},
       {{"sub_block", Attribute::BlockIndex(block)}}});
}

class Loop final : public BlockOperator {
 public:
  void Describe(Schema& s) override {
    repeats_ = s.type() == "while";
    names_ = BlockNames(s);
    for (const std::string& name : names_.flow.writes) {
      if (!names_.IsLocal(name)) written_.push_back(name);
    }
    shared_ = written_;
    for (const std::string& name : names_.flow.reads) {
      if (!names_.IsLocal(name) && !names_.Writes(name)) shared_.push_back(name);
    }
    if (repeats_) {
      s.Doc("Runs its sub-block for as long as Condition, which the block updates, is true.");
      s.Input("Condition", conditions_, "one bool").AnyKind();
    } else {
      s.Doc(
          "Runs its sub-block if Cond is true. Otherwise its outputs keep their values, if they "
          "had any.");
      s.Input("Cond", conditions_, "one bool").AnyKind();
      s.Input("Input", tested_,
              "without a scalar condition, the block runs if none of these is empty")
          .Optional()
          .ShapeOnly()
          .AnyKind()
          .MayBeUnset();
      s.Attr("is_scalar_condition", scalar_, false);
    }
    s.Input("X", before_).Implicit(shared_).Optional().MayBeUnset().AnyKind().Grad();
    s.Output("Out", after_).Implicit(written_).Optional().MayBeUnset().AnyKind().Grad();
    s.Output(repeats_ ? "StepScopes" : "Scope", scopes_, "for the gradient op").AnyKind();
    s.GradientOps([this](const OpDesc& forward, GradientBuilder& builder) {
      MakeGradient(forward, builder, shared_, written_);
    });
    if (names_.program != nullptr && HasSideEffects(*names_.program, names_.index)) s.SideEffect();
  }

  void Compile(ShapeContext& c, Place, BlockCompiler compile) override {
    Require(conditions_.size() == 1 || (!repeats_ && !scalar_), "it needs one condition");
    keep_all_ = names_.GradientIndex() >= 0;
    BlockRequest request;
    for (size_t i = 0; i < shared_.size(); ++i) {
      const bool writes = i < written_.size();
      const bool reads = before_[i] && names_.Reads(shared_[i]);
      if (reads)
        request.inputs.push_back({shared_[i], writes && repeats_ ? Varying(c.variable(before_[i]))
                                                                 : c.variable(before_[i])});
      if (!writes) continue;
      const bool placed = before_[i] && c.variable(before_[i]).has_tensor();
      request.results.push_back(
          {shared_[i], placed ? std::optional(c.tensor(before_[i]).place()) : std::nullopt});
    }
    body_ = CompileForward(names_, request, compile);
    for (size_t i = 0; i < shared_.size(); ++i) {
      const Shared& slots = slots_.emplace_back(
          body_->AtStart(shared_[i]), i < written_.size() ? body_->AtEnd(shared_[i]) : Slot());
      if (!slots.at_end) continue;
      const Variable& result = body_->block->Prototype(slots.at_end);
      if (before_[i] && result.has_tensor()) {
        c.Require(before_[i],
                  c.variable(before_[i]).Is<Tensor>() == result.Is<Tensor>() &&
                      c.dtype(before_[i]) == result.tensor().dtype(),
                  "must be of the type that the block writes, ", result);
      }
      if (after_[i]) c.mutable_variable(after_[i]) = before_[i] ? Varying(result) : result;
    }
    c.mutable_variable(scopes_).Become<ResourceHandle>() = std::make_shared<Turns>(body_);
    if (!repeats_) return;
    condition_at_end_ = body_->AtEnd(desc().OnlyInput("Condition"));
    Require(static_cast<bool>(condition_at_end_),
            "its block never updates the condition, so the loop could not end");
  }

  void Run(Frame& f) const override {
    Turns& turns = Turns::Start(f, scopes_, body_, keep_all_);
    Frame* last = nullptr;
    const auto current = [&](size_t i) -> Variable* {
      if (last != nullptr && slots_[i].at_end) {
        Variable& result = last->mutable_variable(slots_[i].at_end);
        if (result.has_value() || !before_[i]) return &result;
      }
      return before_[i] ? &f.mutable_variable(before_[i]) : nullptr;
    };
    for (bool go = Starts(f); go; go = repeats_ && IsTrue(last->variable(condition_at_end_))) {
      Frame& frame = turns.Next(f);
      for (size_t i = 0; i < slots_.size(); ++i) {
        if (slots_[i].at_start) frame.Bind(slots_[i].at_start.index, current(i));
      }
      body_->block->Run(frame);
      last = &frame;
    }
    for (size_t i = 0; i < after_.size(); ++i) {
      if (!after_[i] || current(i) == &f.variable(after_[i]))
        continue;  // an array is changed in place
      current(i) != nullptr ? f.Assign(f.mutable_variable(after_[i]), *current(i))
                            : f.mutable_variable(after_[i]).Clear();
    }
  }

  const Block& block() const override { return *body_->block; }
  bool KeepsInputs() const override { return keep_all_; }

 private:
  // Where the block has a variable of the outer one.
  struct Shared {
    Slot at_start, at_end;
  };

  static bool HasSideEffects(const Program& program, int block) {
    return std::ranges::any_of(program.blocks[block].ops, [&](const OpDesc& op) {
      const OpInfo* info = Registry::Get().Find(op.type);
      return (info != nullptr && info->schema().side_effect) ||
             (op.sub_block() > block && HasSideEffects(program, op.sub_block()));
    });
  }

  bool Starts(const Frame& f) const {
    if (repeats_ || scalar_) return IsTrue(f.variable(conditions_[0]));
    return std::ranges::all_of(tested_, [&](Slot slot) {
      return !slot || !f.variable(slot).has_tensor() || f.numel(slot) > 0;
    });
  }

  InList conditions_, tested_, before_;
  OutList after_;
  Out scopes_;
  bool repeats_ = false;
  bool scalar_ = false;
  bool keep_all_ = false;
  BlockNames names_;
  Names written_;
  Names shared_;  // those written, then those only read
  std::vector<Shared> slots_;
  Slot condition_at_end_;
  std::shared_ptr<const NamedBlock> body_;
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Loop>("while");
  r.Add<Loop>("conditional_block");
}

}  // namespace oarlock
