// Paddle's StaticRNN: a block that runs once for each slice along the first axis of its inputs.
// Inside the block, a slice has the name of the whole.
#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "operators/control/turns.h"

namespace oarlock {
namespace {

Tensor SliceOf(const Tensor& whole, int64_t step) {
  Tensor slice = whole.Rows(step, step + 1);
  slice.Resize(whole.dtype(), whole.dims().Slice(1, whole.rank()));
  return slice;
}

Variable SlicePrototype(const Tensor& whole) {
  Tensor slice;
  slice.Resize(whole.dtype(), whole.rank() > 0 ? whole.dims().Slice(1, whole.rank()) : Dims());
  slice.set_place(whole.place());
  return slice;
}

// The first slice that is stored gives the whole its dims.
void StoreSlice(Frame& f, Slot whole, int64_t step, int64_t steps, bool first,
                const Tensor& slice) {
  const Dims dims = Dims{steps}.Concat(slice.dims());
  Require(slice.has_value(), "the block gave ", f.NameOf(whole), " no value");
  if (first) f.Allocate(whole, dims);
  f.RequireDims(whole, dims);
  f.context().CopyBytes(SliceOf(f.tensor(whole), step).mutable_raw(), slice.raw(), slice.bytes());
}

struct RecurrentBase : BlockOperator {
  InList inputs, initial_states, parameters;
  Names old_states, states;
  bool reverse;

  void DescribeInputs(Schema& s) {
    s.Input("inputs", inputs, "[steps, ...]").Grad();
    s.Input("initial_states", initial_states).Optional().Grad();
    s.Input("parameters", parameters, "whatever else the block reads").Optional().AnyKind().Grad();
    s.Attr("ex_states", old_states, {}, "the states as a step reads them");
    s.Attr("states", states, {}, "the states as a step leaves them");
    s.Attr("reverse", reverse, false, "whether it starts from the last slice");
    s.Ignore({"has_states", "is_train"});
  }

  void RequireStates() const {
    const bool bound =
        std::ranges::all_of(initial_states, [](Slot slot) { return static_cast<bool>(slot); });
    Require(bound && states.size() == initial_states.size() && old_states.size() == states.size(),
            "initial_states, ex_states and states must be as many");
  }

  int64_t Steps(const Frame& f) const {
    for (const Slot input : inputs) {
      f.Require(
          input,
          f.rank(input) > 0 && f.dims(input)[0] == f.dims(inputs[0])[0] && f.dims(input)[0] > 0,
          "must have at least one step, and as many as the first input");
    }
    return f.dims(inputs[0])[0];
  }
  int64_t StepOf(int64_t turn, int64_t steps) const { return reverse ? steps - 1 - turn : turn; }
};

class Recurrent final : public RecurrentBase {
 public:
  void Describe(Schema& s) override {
    s.Doc(
        "Runs its sub-block on each slice of the inputs, passing states on, and stacks the "
        "outputs.");
    names_ = BlockNames(s);
    DescribeInputs(s);
    s.Output("outputs", outputs_, "[steps, ...]").Optional().Grad();
    s.Output("step_scopes", scopes_, "for the gradient op").AnyKind();
    s.GradientOps([this](const OpDesc& forward, GradientBuilder& builder) {
      MakeGradient(forward, builder);
    });
  }

  void Compile(ShapeContext& c, Place device, BlockCompiler compile) override {
    RequireStates();
    keep_all_ = names_.GradientIndex() >= 0;
    BlockRequest request;
    for (size_t i = 0; i < inputs.size(); ++i)
      request.inputs.push_back({desc().Input("inputs")[i], SlicePrototype(c.tensor(inputs[i]))});
    for (size_t i = 0; i < states.size(); ++i) {
      request.inputs.push_back({old_states[i], Varying(c.variable(initial_states[i]))});
      request.results.push_back({states[i], device});
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i])
        request.inputs.push_back({desc().Input("parameters")[i], c.variable(parameters[i])});
    }
    for (const std::string& name : desc().Output("outputs"))
      request.results.push_back({name, device});
    body_ = CompileForward(names_, request, compile);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!outputs_[i]) continue;
      const Tensor& slice = block().Prototype(block().results()[states.size() + i]).tensor();
      c.Set(outputs_[i], slice.dtype(), Dims{kUnknown}.Concat(slice.dims()));
      c.mutable_tensor(outputs_[i]).set_place(device);
    }
    c.mutable_variable(scopes_).Become<ResourceHandle>() = std::make_shared<Turns>(body_);
  }

  void Run(Frame& f) const override {
    Turns& turns = Turns::Start(f, scopes_, body_, keep_all_);
    const int64_t steps = Steps(f);
    for (int64_t turn = 0; turn < steps; ++turn) {
      Frame& frame = turns.Next(f);
      auto slot = block().inputs().begin();
      for (size_t i = 0; i < inputs.size(); ++i) {
        frame.Bind(slot++->index,
                   &(turns.Held(turn, i) = SliceOf(f.tensor(inputs[i]), StepOf(turn, steps))));
      }
      for (size_t i = 0; i < states.size(); ++i) {
        frame.Bind(slot++->index, turn == 0
                                      ? &f.mutable_variable(initial_states[i])
                                      : &turns.At(turn - 1).mutable_variable(block().results()[i]));
      }
      for (const Slot parameter : parameters) {
        if (parameter) frame.Bind(slot++->index, &f.mutable_variable(parameter));
      }
      block().Run(frame);
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if (outputs_[i])
          StoreSlice(f, outputs_[i], StepOf(turn, steps), steps, turn == 0,
                     frame.tensor(block().results()[states.size() + i]));
      }
    }
  }

  const Block& block() const override { return *body_->block; }
  bool KeepsInputs() const override { return keep_all_; }

 private:
  void MakeGradient(const OpDesc& forward, GradientBuilder& builder) const {
    OpDesc op{"recurrent_grad", forward.inputs, {}, forward.attrs};
    Names sources = old_states;
    Names seeds = states;
    for (const auto& [slot, names] : forward.inputs) {
      for (const std::string& name : names) {
        op.outputs[GradName(slot)].push_back(GradName(name));
        if (slot != "initial_states" && builder.Wants(name)) sources.push_back(name);
      }
    }
    for (const std::string& name : op.inputs["outputs"] = forward.Output("outputs")) {
      op.inputs["outputs@GRAD"].push_back(builder.Has(name) ? GradName(name) : kEmptyName);
      if (builder.Has(name)) seeds.push_back(name);
    }
    op.inputs["step_scopes"] = forward.Output("step_scopes");
    op.attrs["sub_block"] =
        Attribute::BlockIndex(builder.DifferentiateBlock(forward.sub_block(), sources, seeds));
    builder.Emit(std::move(op));
  }

  OutList outputs_;
  Out scopes_;
  BlockNames names_;
  bool keep_all_ = false;
  std::shared_ptr<const NamedBlock> body_;
};

class RecurrentGradient final : public RecurrentBase {
 public:
  void Describe(Schema& s) override {
    s.Doc("The gradient of recurrent.");
    gradient_ = GradientBlock(s);
    DescribeInputs(s);
    s.Input("outputs@GRAD", incoming_).Optional().MayBeUnset();
    s.Input("step_scopes", scopes_).AnyKind();
    s.Output("inputs@GRAD", input_grads_).Optional();
    s.Output("initial_states@GRAD", state_grads_).Optional();
    s.Output("parameters@GRAD", parameter_grads_).Optional().AnyKind();
    s.Ignore({"outputs", "step_scopes@GRAD"});
  }

  void Compile(ShapeContext& c, Place device, BlockCompiler compile) override {
    RequireStates();
    const Turns& turns = Turns::Of(c, scopes_);
    Require(input_grads_.size() <= inputs.size() && state_grads_.size() <= states.size() &&
                parameter_grads_.size() <= parameters.size() &&
                incoming_.size() <= desc().Input("outputs").size(),
            "it has more gradients than variables");
    BlockRequest request;
    Names seeded;
    for (const auto& [name, slot] : turns.forward->results) {
      const bool leaves =
          std::ranges::count(states, name) + std::ranges::count(desc().Input("outputs"), name) > 0;
      if (!leaves || !gradient_.backward.Reads(GradName(name))) continue;
      request.inputs.push_back(
          {GradName(name), Placed(Varying(turns.forward->block->Prototype(slot)), device)});
      seeded.push_back(name);
    }
    for (const Names& names : {desc().Input("inputs"), old_states, desc().Input("parameters")}) {
      for (const std::string& name : names) {
        if (gradient_.backward.Writes(GradName(name)))
          request.results.push_back({GradName(name), device});
      }
    }
    gradient_.Compile(turns, request, compile);
    for (const std::string& name : seeded) {
      const size_t output =
          std::ranges::find(desc().Input("outputs"), name) - desc().Input("outputs").begin();
      seeds_.push_back({gradient_.compiled().AtStart(GradName(name)), turns.forward->AtEnd(name),
                        output < incoming_.size() ? incoming_[output] : Slot(),
                        static_cast<size_t>(std::ranges::find(states, name) - states.begin())});
    }
    const auto bind = [&](const Names& names, const InList& values, const OutList& grads,
                          std::vector<Slot>& parts, bool sliced) {
      for (const std::string& name : names)
        parts.push_back(gradient_.compiled().AtEnd(GradName(name)));
      for (size_t i = 0; i < grads.size(); ++i) {
        if (grads[i])
          c.mutable_variable(grads[i]) = Placed(
              parts[i] && !sliced ? block().Prototype(parts[i]) : c.variable(values[i]), device);
      }
    };
    bind(desc().Input("inputs"), inputs, input_grads_, input_parts_, true);
    bind(old_states, initial_states, state_grads_, state_parts_, false);
    bind(desc().Input("parameters"), parameters, parameter_grads_, parameter_parts_, false);
  }

  void Run(Frame& f) const override {
    Turns& turns = Turns::Of(f, scopes_);
    const int64_t steps = Steps(f);
    Require(steps == turns.count(), "its inputs are not those of the forward op");
    for (const Use& use : outputs()) f.mutable_variable(*use.slot).Clear();
    const Variable none = Placed({}, f.context().place());
    std::vector<Variable> carried(states.size(), none);
    std::vector<Variable> given(seeds_.size(), none);
    for (int64_t turn = steps - 1; turn >= 0; --turn) {
      const int64_t step = StepOf(turn, steps);
      Frame& frame = gradient_.Begin(turns, turn, f);
      for (size_t i = 0; i < seeds_.size(); ++i) {
        const Seed& seed = seeds_[i];
        SetZerosLike(f, given[i], turns.At(turn).variable(seed.value));
        if (seed.incoming) Accumulate(f, given[i], SliceOf(f.tensor(seed.incoming), step));
        if (seed.state < states.size()) Accumulate(f, given[i], carried[seed.state]);
        frame.Bind(seed.grad.index, &given[i]);
      }
      block().Run(frame);
      for (size_t i = 0; i < states.size(); ++i) {
        if (state_parts_[i]) f.Assign(carried[i], frame.variable(state_parts_[i]));
      }
      for (size_t i = 0; i < input_grads_.size(); ++i) {
        if (input_grads_[i] && input_parts_[i])
          StoreSlice(f, input_grads_[i], step, steps, turn == steps - 1,
                     frame.tensor(input_parts_[i]));
      }
      for (size_t i = 0; i < parameter_grads_.size(); ++i) {
        if (parameter_grads_[i] && parameter_parts_[i])
          Accumulate(f, f.mutable_variable(parameter_grads_[i]),
                     frame.variable(parameter_parts_[i]));
      }
    }
    for (size_t i = 0; i < state_grads_.size(); ++i) {
      if (state_grads_[i]) f.Assign(f.mutable_variable(state_grads_[i]), carried[i]);
    }
    ZeroTheRest(f, inputs, input_grads_);
    ZeroTheRest(f, initial_states, state_grads_);
    ZeroTheRest(f, parameters, parameter_grads_);
  }

  const Block& block() const override { return *gradient_.compiled().block; }

 private:
  // The gradient of an output or a state, as a step receives it.
  struct Seed {
    Slot grad;      // in the gradient block
    Slot value;     // in the forward frame
    Slot incoming;  // in this op's frame
    size_t state;
  };

  static void ZeroTheRest(Frame& f, const InList& values, const OutList& grads) {
    for (size_t i = 0; i < grads.size(); ++i) {
      if (grads[i] && !f.variable(grads[i]).has_value())
        SetZerosLike(f, f.mutable_variable(grads[i]), f.variable(values[i]));
    }
  }

  InList incoming_;
  In scopes_;
  OutList input_grads_, state_grads_, parameter_grads_;
  GradientBlock gradient_;
  std::vector<Seed> seeds_;
  std::vector<Slot> input_parts_, state_parts_, parameter_parts_;
};

struct MemoryHelper final : ViewOperator {
  void Describe(Schema& s) override {
    s.Doc("Gives X another name, for a state or an output of recurrent.");
    DescribeView(s, false);
    s.Ignore({"dtype"});
  }
  void InferShape(ShapeContext& c) const override { SetView(c, c.dims(x)); }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Recurrent>("recurrent");
  r.Add<RecurrentGradient>("recurrent_grad");
  r.Add<MemoryHelper>("rnn_memory_helper");
}

}  // namespace oarlock
