#include "framework/op/schema.h"

#include <algorithm>
#include <limits>

namespace oarlock {
namespace {

// These say where or how fast Paddle ran an op, or where it came from.
constexpr std::string_view kBookkeeping[] = {"op_role",
                                             "op_role_var",
                                             "op_namescope",
                                             "op_callstack",
                                             "op_device",
                                             "op_dist_attr",
                                             "with_quant_attr",
                                             "use_mkldnn",
                                             "use_onednn",
                                             "use_cudnn",
                                             "mkldnn_data_type",
                                             "onednn_data_type",
                                             "is_test",
                                             "force_cpu",
                                             "place_type",
                                             "workspace_size_MB",
                                             "exhaustive_search",
                                             "use_addto",
                                             "force_fp32_output",
                                             "skip_eager_deletion_vars",
                                             "out_threshold",
                                             "name",
                                             "stop_gradient",
                                             "struct_name",
                                             "inplace",
                                             "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@",
                                             "@ENABLE_CACHE_RUNTIME_CONTEXT@"};

// The quantisation scales that oneDNN passes set, at the value that changes nothing.
bool IsNeutralScale(const std::string& name, const Attribute& value) {
  return (name.starts_with("Scale_") || name == "scale_x" || name == "scale_y" ||
          name == "scale_out") &&
         value.SameValue(1);
}

template <class List>
bool Contains(const List& list, std::string_view name) {
  return std::ranges::find(list, name) != std::end(list);
}

}  // namespace

AttrSpec& AttrSpec::Within(double low, double high) {
  for (double number : value.As<std::vector<double>>()) {
    if (!given || (number >= low && number <= high)) continue;
    Fail("attribute ", name, " must be ",
         high == std::numeric_limits<double>::infinity() ? Cat("at least ", low)
                                                         : Cat("from ", low, " to ", high),
         ", but is ", value);
  }
  return *this;
}

AttrSpec& AttrSpec::AtLeast(double low) {
  return Within(low, std::numeric_limits<double>::infinity());
}

AttrSpec& AttrSpec::Required() {
  required = true;
  Require(given || !bound, "attribute ", name, " is missing");
  return *this;
}

SlotSpec& Schema::AddSlot(std::string name, bool is_output, std::string_view text) {
  SlotSpec& spec = slots.emplace_back();
  spec.name = std::move(name);
  spec.is_output = is_output;
  spec.doc = text;
  return spec;
}

SlotSpec& Schema::Input(std::string name, Port& port, std::string_view text) {
  AddSlot(std::move(name), false, text).port = &port;
  return slots.back();
}

SlotSpec& Schema::Input(std::string name, std::vector<Port>& list, std::string_view text) {
  AddSlot(std::move(name), false, text).list = &list;
  return slots.back();
}

SlotSpec& Schema::Output(std::string name, Port& port, std::string_view text) {
  AddSlot(std::move(name), true, text).port = &port;
  return slots.back();
}

SlotSpec& Schema::Output(std::string name, std::vector<Port>& list, std::string_view text) {
  AddSlot(std::move(name), true, text).list = &list;
  return slots.back();
}

AttrSpec& Schema::AddAttr(std::string name, Attribute fallback, std::string_view text) {
  AttrSpec& spec = attrs.emplace_back();
  spec.bound = desc_ != nullptr;
  spec.given = spec.bound && desc_->attrs.contains(name);
  spec.value = std::move(fallback);
  if (spec.given) spec.value = desc_->attrs.at(name);
  spec.name = std::move(name);
  spec.doc = text;
  return spec;
}

int Schema::Choose(AttrSpec& spec, const Names& choices) {
  spec.choices = choices;
  const auto found = std::ranges::find_if(
      choices, [&](const std::string& choice) { return spec.value.SameValue(choice); });
  if (found == choices.end()) {
    Fail("attribute ", spec.name, " is ", spec.value, ", but must be one of ", Attribute(choices));
  }
  return static_cast<int>(found - choices.begin());
}

void Schema::Ignore(std::initializer_list<std::string_view> names) {
  ignored_.insert(ignored_.end(), names.begin(), names.end());
}

void Schema::Only(std::string_view name, const Attribute& value) {
  const std::string& key = ignored_.emplace_back(name);
  if (desc_ == nullptr || !desc_->attrs.contains(key)) return;
  Require(desc_->attrs.at(key).SameValue(value), "attribute ", name, " is ", desc_->attrs.at(key),
          ", but only ", value, " is implemented");
}

void Schema::DeriveGradient() {
  std::deque<SlotSpec> derived;
  for (const SlotSpec& forward : slots) {
    // Paddle passes gradient ops more than they need.
    ignored_.push_back(forward.name);
    ignored_.push_back(GradName(forward.name));
    SlotSpec spec = forward;
    spec.in_place = nullptr;
    spec.is_output = false;
    if (forward.saved) {
      derived.push_back(spec);
    } else if (forward.host && !forward.is_output) {
      derived.push_back(SlotSpec(spec).Optional());
    } else if (forward.saved_shape || !forward.is_output) {
      derived.push_back(SlotSpec(spec).ShapeOnly().Optional());
    }
    if (forward.has_grad) {
      spec.name = GradName(forward.name);
      spec.is_grad = true;
      spec.is_output = !forward.is_output;
      spec.optional |= spec.is_output;
      spec.shape_only = false;
      derived.push_back(spec);
    }
  }
  slots = std::move(derived);
  side_effect = false;
}

void Schema::RefuseUndeclared() const {
  for (const auto& [name, value] : desc_->attrs) {
    const bool known = std::ranges::find(attrs, name, &AttrSpec::name) != attrs.end() ||
                       Contains(kBookkeeping, name) || Contains(ignored_, name);
    Require(known || value.is_off() || IsNeutralScale(name, value), "attribute ", name, " = ",
            value, " is not implemented");
  }
  for (const bool is_output : {false, true}) {
    for (const auto& [name, variables] : is_output ? desc_->outputs : desc_->inputs) {
      const bool declared = std::ranges::any_of(slots, [&](const SlotSpec& spec) {
        return spec.name == name && spec.is_output == is_output;
      });
      Require(declared || Contains(ignored_, name) ||
                  std::ranges::count(variables, kEmptyName) == std::ssize(variables),
              is_output ? "output " : "input ", name, " is not implemented");
    }
  }
}

}  // namespace oarlock
