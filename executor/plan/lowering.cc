#include "executor/plan/lowering.h"

#include <algorithm>
#include <tuple>

#include "executor/plan/transform.h"

namespace oarlock {
namespace {

// A counter, a flag or a shape.
bool IsControl(const Variable& meta) {
  constexpr int64_t kMostElements = 16;
  return meta.Is<Tensor>() && !IsFloat(meta.tensor().dtype()) && meta.has_value() &&
         meta.tensor().numel() <= kMostElements;
}

bool IsImage(const Variable& meta) { return meta.Is<Tensor>() && meta.tensor().rank() == 4; }

// Where and how a value is held.
struct Form {
  bool on_host = true;
  Layout layout = Layout::kPlain;
  DataType dtype = DataType::kNone;

  auto operator<=>(const Form&) const = default;
};

class Lowering {
 public:
  Lowering(Graph& graph, const Target& target, BlockCompiler compile)
      : graph_(graph), target_(target), compile_(compile) {}

  std::vector<Step> Run(const BlockRequest& request) {
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      Value& value = graph_.values[id];
      if (value.source == Value::kStored) value.meta.set_place(PlaceOf(HomeOnHost(id)));
    }
    for (Node& node : graph_.nodes) Add(std::move(node));
    graph_.nodes.clear();
    for (size_t i = 0; i < graph_.results.size(); ++i) {
      ValueId& id = graph_.results[i];
      if (!Meta(id).has_tensor()) continue;
      const std::optional<Place>& place = request.results[i].place;
      id = Convert(
          id, {place ? place->on_host() : FormOf(id).on_host, Layout::kPlain, FormOf(id).dtype});
      // The next turn of a loop overwrites what this one was given.
      if (graph_.site.block != 0 && !OwnsMemory(id)) id = Change(id, FormOf(id));
    }
    AddWriteBack();
    return std::move(steps_);
  }

 private:
  Variable& Meta(ValueId id) { return graph_.shapes.mutable_variable({id}); }
  Place PlaceOf(bool on_host) const { return on_host ? Place() : target_.device; }
  Form FormOf(ValueId id) {
    const Tensor& tensor = Meta(id).tensor();
    return {tensor.place().on_host(), tensor.layout(), tensor.dtype()};
  }
  void SetForm(ValueId id, bool on_host, Layout layout) {
    if (!Meta(id).has_tensor()) return;
    Meta(id).set_place(PlaceOf(on_host));
    Meta(id).mutable_tensor().set_layout(layout);
  }
  // The rule is the same for every plan, since they share the variables.
  bool HomeOnHost(ValueId id) const {
    return target_.device.on_host() || IsControl(graph_.Declaration(id)->Prototype());
  }
  bool OwnsMemory(ValueId id) const {
    return graph_.values[id].source == Value::kComputed && !borrowed_.contains(id);
  }

  // One transform, after the step being planned if `from` is its output.
  ValueId Change(ValueId from, Form form, ValueId to = -1) {
    const Form old = FormOf(from);
    if (to < 0) {
      to = graph_.AddValue(graph_.values[from].name);
      graph_.values[to].guessed = graph_.values[from].guessed;
      graph_.values[to].may_be_unset = graph_.values[from].may_be_unset;
    }
    Meta(to) = Meta(from);
    Meta(to).mutable_tensor().Resize(form.dtype, Meta(from).tensor().dims());
    SetForm(to, form.on_host, form.layout);
    const std::string title = form.on_host != old.on_host
                                  ? (form.on_host ? "copy to the host" : "copy to the device")
                              : form.layout != old.layout ? Cat("reorder to ", form.layout)
                              : form.dtype != old.dtype   ? Cat("cast to ", form.dtype)
                                                          : "copy";
    const NewOp spec{
        "transform",
        {{"X", {from}}},
        {{"Out", {to}}},
        {{"title", title}, {"cast_to", form.dtype != old.dtype ? form.dtype : DataType::kNone}}};
    steps_.push_back({graph_.MakeNode(spec, PrivateOp<Transform>("transform")),
                      form.on_host ? Library::kCpu : Library::kCuda});
    return to;
  }

  // The value in another form, which later readers share.
  ValueId Convert(ValueId id, Form wanted) {
    wanted.on_host |= target_.device.on_host();
    for (Form form = FormOf(id); form != wanted; form = FormOf(id)) {
      if (form.on_host != wanted.on_host) {
        form.on_host = wanted.on_host;
      } else if (form.layout != wanted.layout) {
        form.layout = wanted.layout;
      } else {
        form.dtype = wanted.dtype;
      }
      if (!converted_.contains({id, form})) converted_[{id, form}] = Change(id, form);
      id = converted_[{id, form}];
    }
    return id;
  }

  void Add(Node node) {
    Step step{std::move(node)};
    try {
      if (auto* op = dynamic_cast<OperatorWithKernel*>(step.op.get()))
        return AddKernelStep(*op, step);
      AddSelfRunning(step);
    } catch (const Error& error) {
      Fail(ExplainFailure(step, &graph_.shapes, error.what()));
    }
  }

  void Finish(Step& step) {
    for (const Use& use : step.op->inputs()) {
      if (!use.spec->any_kind && !use.spec->may_be_unset &&
          graph_.values[use.slot->index].may_be_unset)
        step.must_be_set.push_back(use);
    }
    steps_.push_back(std::move(step));
  }

  // Views, readers and control flow.
  void AddSelfRunning(Step& step) {
    auto* view = dynamic_cast<ViewOperator*>(step.op.get());
    auto* block = dynamic_cast<BlockOperator*>(step.op.get());
    for (const Use& use : step.op->inputs()) {
      const ValueId id = use.slot->index;
      if (use.spec->shape_only || !Meta(id).has_tensor()) continue;
      const bool stays = use.spec->any_kind || view != nullptr;
      const DataType dtype = use.spec->dtype != DataType::kNone
                                 ? InputType(use, FormOf(id).dtype, use.spec->dtype)
                                 : FormOf(id).dtype;
      use.slot->index =
          Convert(id, {use.spec->host || (stays && FormOf(id).on_host), Layout::kPlain, dtype});
    }
    step.library = target_.device.on_host() ? Library::kCpu : Library::kCuda;
    if (block != nullptr) {
      graph_.Guess(step);
      graph_.shapes.Enter(*block);
      block->Compile(graph_.shapes, target_.device, compile_);
      return Finish(step);
    }
    graph_.Infer(step);
    const bool on_host =
        view != nullptr ? FormOf(view->source().index).on_host : WorksOnControlValues(*step.op);
    for (const Use& use : step.op->outputs()) {
      const bool stays = on_host && (view != nullptr || use.spec->any_kind);
      SetForm(use.slot->index, use.spec->host || stays, Layout::kPlain);
      if (!use.spec->any_kind) borrowed_.insert(use.slot->index);
    }
    Finish(step);
  }

  bool WorksOnControlValues(const OperatorBase& op) {
    const auto on_host = [&](const Use& use) {
      return use.spec->shape_only ||
             (IsControl(Meta(use.slot->index)) && FormOf(use.slot->index).on_host);
    };
    const auto small = [&](const Use& use) { return IsControl(Meta(use.slot->index)); };
    return std::ranges::all_of(op.inputs(), on_host) && std::ranges::all_of(op.outputs(), small);
  }

  // The slots that are channels-last for this kernel.
  std::set<const Slot*> ChannelsLastSlots(const OperatorWithKernel& op, const Kernel& kernel) {
    const bool follows =
        std::ranges::any_of(op.inputs(),
                            [&](const Use& use) {
                              return IsImage(Meta(use.slot->index)) && !use.spec->shape_only &&
                                     FormOf(use.slot->index).layout != Layout::kPlain;
                            }) &&
        kernel.plugin == op.info().plugin && op.KeepsLayout(graph_.shapes);
    std::set<const Slot*> slots;
    if (!follows && kernel.key.layout == Layout::kPlain) return slots;
    for (const auto* uses : {&op.inputs(), &op.outputs()}) {
      for (const Use& use : *uses) {
        if (use.spec->host || use.spec->shape_only) continue;
        const bool image = IsImage(Meta(use.slot->index));
        if (!follows && use.spec->image && !image) return {};
        if (follows ? image : use.spec->image) slots.insert(use.slot);
      }
    }
    return slots;
  }

  void AddKernelStep(OperatorWithKernel& op, Step& step) {
    graph_.Infer(step);
    const KernelChoice choice =
        ChooseKernel(op, graph_.shapes, target_.policy, WorksOnControlValues(op));
    const bool widened = choice.dtype != op.KernelType(graph_.shapes);
    op.set_kernel(choice.kernel);
    step.library = choice.kernel->key.library;
    step.refusals = choice.refusals;
    const std::set<const Slot*> channels_last = ChannelsLastSlots(op, *choice.kernel);
    const auto form_for = [&](const Use& use, DataType dtype) {
      return Form{use.spec->host || !OnDevice(step.library),
                  channels_last.contains(use.slot) ? Layout::kChannelsLast : Layout::kPlain, dtype};
    };
    std::map<ValueId, DataType> own_types;
    for (const Use& use : op.outputs()) {
      if (widened && Meta(use.slot->index).has_tensor())
        own_types[use.slot->index] = FormOf(use.slot->index).dtype;
    }
    for (const Use& use : op.inputs()) {
      const ValueId id = use.slot->index;
      if (use.spec->shape_only || !Meta(id).has_tensor()) continue;
      use.slot->index = Convert(id, form_for(use, InputType(use, FormOf(id).dtype, choice.dtype)));
    }
    graph_.Infer(step);
    std::vector<std::tuple<ValueId, Form, ValueId>> narrowings;
    for (const Use& use : op.outputs()) {
      const ValueId id = use.slot->index;
      const Form form = form_for(use, own_types.contains(id) ? own_types[id] : DataType::kNone);
      SetForm(id, form.on_host, form.layout);
      if (form.dtype == DataType::kNone || form.dtype == FormOf(id).dtype) continue;
      use.slot->index = graph_.AddValue(graph_.values[id].name);
      Meta(use.slot->index) = Meta(id);
      narrowings.emplace_back(use.slot->index, form, id);
    }
    Finish(step);
    for (const auto& [wide, form, narrow] : narrowings) Change(wide, form, narrow);
  }

  void AddWriteBack() {
    std::vector<ValueId> values;
    for (ValueId& store : graph_.stores) {
      ValueId id = store;
      if (Meta(id).has_tensor()) {
        id = Convert(id, {HomeOnHost(id), Layout::kPlain, FormOf(id).dtype});
        if (!OwnsMemory(id) || std::ranges::count(graph_.results, id) > 0)
          id = Change(id, FormOf(id));
      }
      values.push_back(id);
      store = graph_.AddValue(graph_.values[id].name, Value::kStored);
      Meta(store) = Meta(id);
    }
    if (values.empty()) return;
    steps_.push_back({graph_.MakeNode({"write_back", {{"X", values}}, {{"Out", graph_.stores}}},
                                      PrivateOp<WriteBack>("write_back"))});
  }

  Graph& graph_;
  const Target& target_;
  BlockCompiler compile_;
  std::vector<Step> steps_;
  std::map<std::pair<ValueId, Form>, ValueId> converted_;
  std::set<ValueId> borrowed_;  // their memory may be another value's
};

}  // namespace

std::vector<Step> Lower(Graph& graph, const BlockRequest& request, const Target& target,
                        BlockCompiler compile) {
  return Lowering(graph, target, compile).Run(request);
}

}  // namespace oarlock
