// The gradient of `while` and `conditional_block`. The gradient of a variable that the block writes
// is carried from turn to turn; that of one which it only reads is added up over the turns; and
// those of arrays are changed in place.
#include <algorithm>

#include "framework/op/registry.h"
#include "operators/control/turns.h"

namespace oarlock {
namespace {

class LoopGradient final : public BlockOperator {
 public:
  void Describe(Schema& s) override {
    const bool loop = s.type() == "while_grad";
    const std::string x = loop ? "X" : "Input";
    s.Doc(loop ? "The gradient of while." : "The gradient of conditional_block.");
    gradient_ = GradientBlock(s);
    s.Input(x, xs_).Optional().MayBeUnset().ShapeOnly().AnyKind();
    s.Input("Out@GRAD", incoming_).Optional().MayBeUnset().AnyKind();
    s.Input(loop ? "StepScopes" : "Scope", scopes_).AnyKind();
    s.Output(GradName(x), grads_).Optional().MayBeUnset().AnyKind();
    s.Attr("original_output_grad", incoming_names_, {}, "the names of Out@GRAD inside the block");
    s.Ignore({"Out", "Cond", "Condition", "is_scalar_condition"});
    if (s.desc() != nullptr) FindNames(*s.desc(), x);
    s.Input("Outer", outer_).Implicit(outer_names_).Optional().MayBeUnset().AnyKind();
    s.Output("Arrays", arrays_).Implicit(array_names_).Optional().AnyKind();
  }

  void Compile(ShapeContext& c, Place device, BlockCompiler compile) override {
    const Turns& turns = Turns::Of(c, scopes_);
    const NamedBlock& forward = *turns.forward;
    const BlockNames& backward = gradient_.backward;
    BlockRequest request;
    for (size_t i = 0; i < outer_.size(); ++i) {
      if (outer_[i]) request.inputs.push_back({outer_names_[i], c.variable(outer_[i])});
    }
    for (const std::string& name : array_names_) request.results.push_back({name});
    std::vector<std::pair<std::string, Carry>> carries;
    for (const auto& [name, slot] : forward.results) {
      const Variable& value = forward.block->Prototype(slot);
      if (!value.Is<Tensor>() || gradient_.forward.IsLocal(name)) continue;
      // Paddle 1.8 counts a loop's counter back down in the gradient block.
      if (backward.Writes(name) && backward.Reads(name)) {
        request.inputs.push_back({name, value});
        request.results.push_back({name, value.tensor().place()});
        carries.emplace_back(
            name,
            Carry{.value = slot, .is_counter = true, .on_host = value.tensor().place().on_host()});
      }
      const std::string grad = GradName(name);
      const size_t incoming = std::ranges::find(incoming_names_, grad) - incoming_names_.begin();
      if (backward.Reads(grad)) request.inputs.push_back({grad, Placed(Varying(value), device)});
      if (backward.Writes(grad) && forward.AtStart(name)) request.results.push_back({grad, device});
      carries.emplace_back(
          grad,
          Carry{.value = slot, .from = incoming < incoming_.size() ? incoming_[incoming] : Slot()});
    }
    for (size_t i = 0; i < grads_.size(); ++i) {
      const std::string grad = GradName(x_names_[i]);
      if (grads_[i] && backward.Writes(grad) && !gradient_.forward.Writes(x_names_[i]))
        request.results.push_back({grad, device});
    }
    gradient_.Compile(turns, request, compile);

    const NamedBlock& compiled = gradient_.compiled();
    for (auto& [name, carry] : carries) {
      carry.at_start = compiled.AtStart(name);
      carry.at_end = compiled.AtEnd(name);
      carries_.push_back(carry);
    }
    for (const std::string& name : outer_names_) outer_slots_.push_back(compiled.AtStart(name));
    for (size_t i = 0; i < grads_.size(); ++i) {
      if (!grads_[i] || backward.IsArray(x_names_[i])) continue;
      const std::string grad = GradName(x_names_[i]);
      const size_t carry =
          std::ranges::find(carries, grad, &decltype(carries)::value_type::first) - carries.begin();
      const Slot part = compiled.AtEnd(grad);
      outputs_.push_back({grads_[i], xs_[i], forward.AtStart(x_names_[i]),
                          carry < carries.size() ? Slot() : part, carry});
      if (!part && !xs_[i]) Fail("input ", Quoted(x_names_[i]), " is missing");
      c.mutable_variable(grads_[i]) =
          Placed(part ? compiled.block->Prototype(part) : c.variable(xs_[i]), device);
    }
  }

  void Run(Frame& f) const override {
    Turns& turns = Turns::Of(f, scopes_);
    std::vector<Variable> carried(carries_.size());
    for (size_t i = 0; i < carried.size(); ++i) {
      const Carry& carry = carries_[i];
      carried[i].set_place(carry.on_host ? Place() : f.worker().device.place());
      if (carry.from) f.Assign(carried[i], f.variable(carry.from));
      if (carry.is_counter && turns.count() > 0)
        f.Assign(carried[i], turns.At(turns.count() - 1).variable(carry.value));
    }
    for (const Output& output : outputs_) f.mutable_variable(output.grad).Clear();
    for (int64_t turn = turns.count() - 1; turn >= 0; --turn) RunTurn(f, turns, turn, carried);
    for (const Output& output : outputs_) {
      Variable& grad = f.mutable_variable(output.grad);
      if (output.carry < carried.size()) f.Assign(grad, carried[output.carry]);
      if (grad.has_value()) continue;
      const bool ran = turns.count() > 0 && output.first_value;
      if (ran || output.value)
        SetZerosLike(f, grad,
                     ran ? turns.At(0).variable(output.first_value) : f.variable(output.value));
    }
  }

  const Block& block() const override { return *gradient_.compiled().block; }

 private:
  struct Carry {
    Slot value;  // in the forward frame, at the end of a turn
    Slot from;   // in this op's frame
    bool is_counter = false;
    bool on_host = false;
    Slot at_start, at_end;  // in the gradient block
  };
  struct Output {
    Slot grad, value;  // in this op's frame
    Slot first_value;  // in the forward frame
    Slot part;         // in the gradient block, if it is added up
    size_t carry;
  };

  void FindNames(const OpDesc& desc, const std::string& x) {
    x_names_ = desc.Input(x);
    Require(desc.Output(GradName(x)).size() <= x_names_.size(),
            "it has more gradients than inputs");
    if (incoming_names_.empty()) incoming_names_ = desc.Input("Out@GRAD");
    Require(incoming_names_.size() == desc.Input("Out@GRAD").size(),
            "attribute original_output_grad must name each of Out@GRAD");
    const BlockNames& backward = gradient_.backward;
    for (const std::string& name : backward.flow.reads) {
      const std::string of = name.substr(0, name.find(kGradSuffix));
      const bool array = backward.IsArray(name);
      const bool carried = !array && of != name && gradient_.forward.Writes(of);
      if (gradient_.FromForward(name) || gradient_.forward.IsLocal(of) || carried) continue;
      if (!array && backward.IsLocal(name)) continue;
      outer_names_.push_back(name);
      if (array && backward.Writes(name)) array_names_.push_back(name);
    }
    for (size_t i = 0; i < desc.Output(GradName(x)).size(); ++i) {
      const std::string& grad = desc.Output(GradName(x))[i];
      Require(!backward.IsArray(grad) || grad == GradName(x_names_[i]), "the gradient of array ",
              Quoted(x_names_[i]), " is added up from several loops, which is not implemented");
    }
  }

  void RunTurn(Frame& f, Turns& turns, int64_t turn, std::vector<Variable>& carried) const {
    Frame& frame = gradient_.Begin(turns, turn, f);
    for (size_t i = 0; i < outer_.size(); ++i) {
      if (outer_[i]) frame.Bind(outer_slots_[i].index, &f.mutable_variable(outer_[i]));
    }
    for (size_t i = 0; i < carried.size(); ++i) {
      if (!carries_[i].at_start) continue;
      if (!carried[i].has_value())
        SetZerosLike(f, carried[i], turns.At(turn).variable(carries_[i].value));
      frame.Bind(carries_[i].at_start.index, &carried[i]);
    }
    block().Run(frame);
    for (size_t i = 0; i < carried.size(); ++i) {
      carries_[i].at_end ? f.Assign(carried[i], frame.variable(carries_[i].at_end))
                         : carried[i].Clear();
    }
    for (const Output& output : outputs_) {
      if (output.part) Accumulate(f, f.mutable_variable(output.grad), frame.variable(output.part));
    }
  }

  InList xs_, incoming_, outer_;
  In scopes_;
  OutList grads_, arrays_;
  GradientBlock gradient_;
  Names x_names_, incoming_names_, outer_names_, array_names_;
  std::vector<Slot> outer_slots_;
  std::vector<Carry> carries_;
  std::vector<Output> outputs_;
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<LoopGradient>("while_grad");
  r.Add<LoopGradient>("conditional_block_grad");
}

}  // namespace oarlock
