#include "framework/op/operator.h"

#include <algorithm>

#include "framework/op/registry.h"

namespace oarlock {
namespace {

Slot* SlotAt(const SlotSpec& spec, size_t position) {
  Port& port = spec.list != nullptr ? (*spec.list)[position] : *spec.port;
  return spec.is_grad ? &port.grad : &port;
}

std::vector<Slot> SlotsNamed(const Schema& schema, std::string_view name, bool is_output) {
  std::vector<Slot> slots;
  for (const SlotSpec& spec : schema.slots) {
    if (spec.name != name || spec.is_output != is_output) continue;
    const size_t count = spec.list != nullptr ? spec.list->size() : 1;
    for (size_t i = 0; i < count; ++i) slots.push_back(*SlotAt(spec, i));
  }
  return slots;
}

Slot First(const std::vector<Slot>& slots) { return slots.empty() ? Slot() : slots[0]; }

// Holds the outputs of a forward shape function that runs on behalf of a gradient op.
struct Replay : ShapeContext {
  std::deque<Variable> outputs;
  void set_running(bool running) { running_ = running; }
};

}  // namespace

std::string ToString(const Use& use) {
  return Cat(use.spec->is_output ? "output " : "input ", use.spec->name, ' ', Quoted(use.variable));
}

void OperatorBase::Bind(const OpInfo& info, const OpDesc* desc, OpSite site) {
  info_ = &info;
  is_gradient_ = info.forward != nullptr;
  if (desc != nullptr) desc_ = *desc;
  schema_.emplace((is_gradient_ ? *info.forward : info).type, desc != nullptr ? &desc_ : nullptr,
                  site);
  Describe(*schema_);
  if (is_gradient_) schema_->DeriveGradient();
  if (desc == nullptr) return;
  schema_->RefuseUndeclared();
  // X and X@GRAD share a list, which must have its full length before addresses are taken.
  for (SlotSpec& spec : schema_->slots) {
    if (!spec.implicit)
      spec.names = spec.is_output ? desc_.Output(spec.name) : desc_.Input(spec.name);
    if (spec.list != nullptr) spec.list->resize(std::max(spec.list->size(), spec.names.size()));
  }
  for (SlotSpec& spec : schema_->slots) BindSlot(spec);
  if (is_gradient_) BindForward(site);
}

void OperatorBase::BindSlot(SlotSpec& spec) {
  const char* side = spec.is_output ? "output " : "input ";
  Require(spec.list != nullptr || spec.names.size() <= 1, side, spec.name,
          " takes one variable, but has ", spec.names.size());
  const size_t count = spec.list != nullptr ? spec.list->size() : 1;
  Require(count > 0 || spec.optional || spec.implicit, side, spec.name, " is missing");
  for (size_t i = 0; i < count; ++i) {
    const bool named = i < spec.names.size() && spec.names[i] != kEmptyName;
    if (!named && spec.optional) continue;
    Require(named || spec.is_output, side, spec.name, " is missing");
    Slot* slot = SlotAt(spec, i);
    slot->index = static_cast<int>(inputs_.size() + outputs_.size());
    (spec.is_output ? outputs_ : inputs_).push_back({slot, &spec, named ? spec.names[i] : ""});
    if (spec.in_place != nullptr) in_place_.emplace_back(slot, spec.in_place);
  }
}

void OperatorBase::BindForward(OpSite site) {
  OpDesc desc{info_->forward->type, {}, {}, desc_.attrs};
  for (const SlotSpec& spec : info_->forward->schema().slots) {
    if (spec.is_output) {
      const Names& saved = desc_.Input(spec.name);
      desc.outputs[spec.name] = saved.empty() ? desc_.Input(GradName(spec.name)) : saved;
    } else {
      desc.inputs[spec.name] = desc_.Input(spec.name);
      if (desc.inputs[spec.name].empty() && !spec.optional) return;
    }
  }
  forward_ = CreateOperator(desc, site);
  forward_slots_.resize(forward_->inputs_.size() + forward_->outputs_.size());
  for (const SlotSpec& theirs : forward_->schema_->slots) {
    for (const SlotSpec& ours : schema_->slots) {
      if (ours.is_output || ours.name != (ours.is_grad ? GradName(theirs.name) : theirs.name))
        continue;
      const size_t count =
          theirs.list != nullptr ? std::min(theirs.list->size(), ours.list->size()) : 1;
      for (size_t i = 0; i < count; ++i) {
        const Slot slot = *SlotAt(theirs, i);
        if (!slot) continue;
        auto& [value, grad] = forward_slots_[slot.index];
        (ours.is_grad ? grad : value) = SlotAt(ours, i);
      }
    }
  }
}

void OperatorBase::CheckAgainstForward(ShapeContext& c) const {
  thread_local Replay replay;
  replay.set_running(c.running());
  replay.Enter(*forward_);
  for (const Use& use : forward_->inputs_) {
    const Slot* ours = forward_slots_[use.slot->index].first;
    if (ours == nullptr || !*ours) return;
    replay.Bind(use.slot->index, &c.mutable_variable(*ours));
  }
  if (replay.outputs.size() < forward_->outputs_.size())
    replay.outputs.resize(forward_->outputs_.size());
  auto scratch = replay.outputs.begin();
  for (const Use& use : forward_->outputs_) replay.Bind(use.slot->index, &*scratch++);
  forward_->InferShapes(replay);
  if (!replay.TakeUnknown().empty()) return;
  for (const Use& use : forward_->outputs_) {
    if (!replay.variable(*use.slot).Is<Tensor>()) continue;
    const Dims& wanted = replay.dims(*use.slot);
    const auto& [value, grad] = forward_slots_[use.slot->index];
    for (const Slot* ours : {value, grad}) {
      if (ours == nullptr || !*ours) continue;
      // Paddle versions disagree on whether a scalar has dims [] or [1].
      if (wanted.numel() != 1 || c.numel(*ours) != 1) c.RequireDims(*ours, wanted);
    }
  }
}

void OperatorBase::SetGradsLikeInputs(ShapeContext& c) const {
  const auto incoming =
      std::ranges::find_if(inputs_, [](const Use& use) { return use.spec->is_grad; });
  for (const SlotSpec& spec : schema_->slots) {
    if (!spec.is_output) continue;
    const std::span ports = spec.list != nullptr ? std::span(*spec.list) : std::span(spec.port, 1);
    for (const Port& port : ports) {
      // Without X, the op is taken to keep shapes, as an activation does.
      if (port || incoming != inputs_.end())
        c.SetLike(port.grad, port ? Slot(port) : *incoming->slot);
    }
  }
}

void OperatorBase::InferGradShape(ShapeContext& c) const {
  if (forward_) CheckAgainstForward(c);
  SetGradsLikeInputs(c);
}

void OperatorBase::FillInPlaceOutputs(Frame& f) const {
  for (const auto& [output, input] : in_place_) {
    if (*output && *input) f.Assign(f.mutable_variable(*output), f.variable(*input));
  }
}

void OperatorBase::DropUses(FunctionRef<bool(const Use&)> drop) {
  for (auto* uses : {&inputs_, &outputs_}) {
    std::erase_if(*uses, [&](const Use& use) {
      if (!drop(use)) return false;
      *use.slot = {};
      return true;
    });
  }
}

std::vector<Slot> OperatorBase::Inputs(std::string_view slot) const {
  return SlotsNamed(*schema_, slot, false);
}
std::vector<Slot> OperatorBase::Outputs(std::string_view slot) const {
  return SlotsNamed(*schema_, slot, true);
}
Slot OperatorBase::Input(std::string_view slot) const { return First(Inputs(slot)); }
Slot OperatorBase::Output(std::string_view slot) const { return First(Outputs(slot)); }

const Attribute& OperatorBase::Attr(std::string_view name) const {
  const auto found = std::ranges::find(schema_->attrs, name, &AttrSpec::name);
  Require(found != schema_->attrs.end(), type(), " has no attribute ", name);
  return found->value;
}

std::string OperatorBase::DescribeVariables(const ShapeContext& values) const {
  constexpr size_t kShown = 12;
  std::string text;
  for (const Use& use : std::span(inputs_).first(std::min(inputs_.size(), kShown))) {
    const Variable& variable = values.variable(*use.slot);
    text += Cat("\n  ", use, ": ",
                values.running() && !variable.has_value() ? "no value" : Cat(variable));
  }
  if (inputs_.size() > kShown) text += Cat("\n  and ", inputs_.size() - kShown, " more inputs");
  for (const Use& use : std::span(outputs_).first(std::min(outputs_.size(), kShown))) {
    if (!use.variable.empty()) text += Cat("\n  ", use);
  }
  return text;
}

std::string OperatorBase::DebugString(const ShapeContext* values) const {
  return Cat(desc_, values != nullptr ? DescribeVariables(*values) : "");
}

void OperatorWithKernel::Run(Frame& f) const {
  InferShapes(f);
  for (const Use& use : outputs()) f.Allocate(*use.slot);
  FillInPlaceOutputs(f);
  kernel_->run(*this, f);
}

DataType OperatorWithKernel::KernelType(const ShapeContext& c) const {
  for (const Use& use : inputs()) {
    if (!use.spec->any_type && use.spec->dtype == DataType::kNone) return c.dtype(*use.slot);
  }
  for (const Use& use : outputs()) {
    if (c.variable(*use.slot).has_tensor()) return c.dtype(*use.slot);
  }
  return DataType::kFloat32;
}

void ViewOperator::DescribeView(Schema& s, bool with_shape) {
  s.Input("X", x).Grad().AnyType();
  s.Output("Out", out, "the values of X").Grad().AnyType();
  if (with_shape) s.Output("XShape", x_shape, "[0, dims of X...]").Optional().SavedShape();
}

void ViewOperator::SetView(ShapeContext& c, const Dims& dims) const {
  c.RequireNumel(x, dims.numel());
  c.SetKeepingRows(out, c.dtype(x), dims, x);
  SetXShape(c, x_shape, x);
}

void ViewOperator::InferGradShape(ShapeContext& c) const {
  SetGradFromXShape(c, x, x_shape, c.dtype(out.grad));
  if (x.grad) c.RequireNumel(out.grad, c.numel(x.grad));
}

void ViewOperator::Run(Frame& f) const {
  InferShapes(f);
  if (view()) f.mutable_tensor(view()).ShareMemory(f.tensor(source()));
}

void SetXShape(ShapeContext& c, Slot x_shape, Slot x) {
  if (!x_shape) return;
  // Its LoD is that of X, and so does not describe its own rows.
  Tensor& target = c.mutable_variable(x_shape).Become<Tensor>();
  target.ResizeLike(c.tensor(x));
  target.Resize(c.dtype(x), Dims{0}.Concat(c.dims(x)));
}

void SetGradFromXShape(ShapeContext& c, const Port& x, Slot x_shape, DataType dtype) {
  if (x) return c.Set(x.grad, dtype, c.dims(x), c.lod(x));
  Require(static_cast<bool>(x_shape), "input XShape is missing");
  c.RequireRankAtLeast(x_shape, 1);
  c.Set(x.grad, dtype, c.dims(x_shape).Slice(1, c.rank(x_shape)), c.lod(x_shape));
}

}  // namespace oarlock
