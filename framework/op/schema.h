// One declaration of an op: its slots, attributes, documentation and gradient. An op fills a Schema
// in Describe, pointing it at its own members. The same call documents the op, and binds it: by
// the time Attr returns, the member holds the value from the program.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "framework/program/program.h"

namespace oarlock {

// An index into the frame. False if the program gave no variable, or nothing uses that output.
struct Slot {
  int32_t index = -1;
  explicit operator bool() const { return index >= 0; }
};

// A slot of an op. In the op's gradient, `grad` is the slot NAME@GRAD.
struct Port : Slot {
  Slot grad;
};
using In = Port;
using Out = Port;
using InList = std::vector<Port>;
using OutList = std::vector<Port>;

struct SlotSpec {
  // May be missing. An output is also left out when nothing uses it.
  SlotSpec& Optional() { return Set(optional); }
  // The op's gradient writes this input's gradient, or reads this output's.
  SlotSpec& Grad() { return Set(has_grad); }
  // The op's gradient reads its values.
  SlotSpec& Saved() { return Set(saved); }
  // The op's gradient reads this output's dims and LoD. It sees those of every input, if the
  // program passes them.
  SlotSpec& SavedShape() { return Set(saved_shape); }
  // Only its type, dims and LoD are read.
  SlotSpec& ShapeOnly() { return Set(shape_only).AnyType(); }
  // It lives on the host, whatever the kernel's place: shapes, axes and counters.
  SlotSpec& Host() { return Set(host).AnyType(); }
  // It is not cast to the kernel's element type.
  SlotSpec& AnyType() { return Set(any_type); }
  // It is cast to `type` rather than to the kernel's: int32 ids become int64 ids.
  SlotSpec& As(DataType type) {
    dtype = type;
    return *this;
  }
  // It may be a SelectedRows.
  SlotSpec& Sparse() { return Set(sparse); }
  // It may be a variable of any kind, in any place, and may hold no value.
  SlotSpec& AnyKind() { return Set(any_kind).AnyType(); }
  // It is [N, C, H, W], and has the layout of the kernel.
  SlotSpec& Image(bool is_nchw = true) {
    image = is_nchw;
    return *this;
  }
  // This output holds the value of `input` when the kernel starts: the same memory where the
  // program names one parameter for both, else a copy. The shape function need not set it.
  SlotSpec& InPlace(const Port& input) {
    in_place = &input;
    return *this;
  }
  // This output may hold no value after the op has run.
  SlotSpec& MayBeUnset() { return Set(may_be_unset); }
  // These variables, whatever the program lists. For what a sub-block reads and writes.
  SlotSpec& Implicit(Names variables) {
    names = std::move(variables);
    return Set(implicit);
  }

  std::string name;
  std::string_view doc;
  bool is_output = false;
  Port* port = nullptr;
  std::vector<Port>* list = nullptr;
  bool is_grad = false;  // it binds Port::grad
  Names names;
  const Port* in_place = nullptr;
  DataType dtype = DataType::kNone;
  bool optional = false;
  bool has_grad = false;
  bool saved = false;
  bool saved_shape = false;
  bool shape_only = false;
  bool host = false;
  bool any_type = false;
  bool sparse = false;
  bool any_kind = false;
  bool image = false;
  bool may_be_unset = false;
  bool implicit = false;

 private:
  SlotSpec& Set(bool& flag) {
    flag = true;
    return *this;
  }
};

struct AttrSpec {
  // Every number in the value must be in [low, high].
  AttrSpec& Within(double low, double high);
  AttrSpec& AtLeast(double low);
  // The program must give it.
  AttrSpec& Required();

  std::string name;
  std::string_view doc;
  Attribute value;  // from the program, or else the default
  Names choices;
  bool bound = false;
  bool given = false;
  bool required = false;
};

class GradientBuilder;

// Where an op stands. Only ops with a sub-block need the program.
struct OpSite {
  const Program* program = nullptr;
  int block = 0;
};

class Schema {
 public:
  using GradientMaker = std::function<void(const OpDesc& forward, GradientBuilder& builder)>;

  // `desc` is null when the op is only being documented. `type` is that of the forward op.
  Schema(std::string type, const OpDesc* desc, OpSite site)
      : type_(std::move(type)), desc_(desc), site_(site) {}

  // Lets one class serve several op types.
  const std::string& type() const { return type_; }
  const OpDesc* desc() const { return desc_; }
  const OpSite& site() const { return site_; }

  // Texts are kept by reference: pass literals.
  void Doc(std::string_view text) { doc = text; }

  SlotSpec& Input(std::string name, Port& port, std::string_view text = {});
  SlotSpec& Input(std::string name, std::vector<Port>& list, std::string_view text = {});
  SlotSpec& Output(std::string name, Port& port, std::string_view text = {});
  SlotSpec& Output(std::string name, std::vector<Port>& list, std::string_view text = {});

  template <class T>
  AttrSpec& Attr(std::string name, T& member, const std::type_identity_t<T>& fallback,
                 std::string_view text = {}) {
    AttrSpec& spec = AddAttr(std::move(name), fallback, text);
    member = fallback;
    if (spec.given)
      member = oarlock::Within(Cat("attribute ", spec.name), [&] { return spec.value.As<T>(); });
    return spec;
  }

  // A string attribute, as the enum whose values are numbered like `choices`.
  template <class Enum>
  AttrSpec& Choice(std::string name, Enum& member, const Names& choices, const char* fallback,
                   std::string_view text = {}) {
    member = static_cast<Enum>(Choose(AddAttr(std::move(name), fallback, text), choices));
    return attrs.back();
  }

  // Attributes and slots that do not change the result. Any other that is not declared is refused,
  // unless it is zero, false or empty.
  void Ignore(std::initializer_list<std::string_view> names);
  // An attribute of which only this value is implemented.
  void Only(std::string_view name, const Attribute& value);

  // The op runs even if nothing uses its outputs.
  void SideEffect() { side_effect = true; }
  // The op applies the gradient in slot Grad to the parameter in slot Param. It waits for the gate.
  void Optimizer() { optimizer = true; }
  // Its outputs differ from run to run.
  void Random() { random = true; }
  // For a gradient that is made of other ops (backward.h). Otherwise a Backward member defines it.
  void GradientOps(GradientMaker maker) { gradient_maker = std::move(maker); }

  // Turns the slots into those of the op's gradient.
  void DeriveGradient();
  // Fails on any slot or attribute of the program that would be ignored and might matter.
  void RefuseUndeclared() const;

  std::string_view doc;
  std::deque<SlotSpec> slots;
  std::deque<AttrSpec> attrs;
  GradientMaker gradient_maker;
  bool side_effect = false;
  bool optimizer = false;
  bool random = false;

 private:
  SlotSpec& AddSlot(std::string name, bool is_output, std::string_view text);
  AttrSpec& AddAttr(std::string name, Attribute fallback, std::string_view text);
  static int Choose(AttrSpec& spec, const Names& choices);

  std::string type_;
  const OpDesc* desc_;
  OpSite site_;
  Names ignored_;
};

}  // namespace oarlock
