// What a shape function sees: the types, dims and LoD of an op's variables.
//
// One shape function serves the static check and every run. In the check, dims may be kUnknown, LoD
// offsets are unknown, and no values can be read; it must fail only on a known contradiction.
// Setting an output that is not bound does nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "framework/op/schema.h"
#include "framework/tensor/variable.h"

namespace oarlock {

class OperatorBase;

class ShapeContext {
 public:
  // False in the static check.
  bool running() const { return running_; }

  const Variable& variable(Slot slot) const { return *At(slot); }
  Variable& mutable_variable(Slot slot) { return *At(slot); }
  // A dense tensor, or the values of a SelectedRows.
  const Tensor& tensor(Slot slot) const { return At(slot)->tensor(); }
  Tensor& mutable_tensor(Slot slot) { return At(slot)->mutable_tensor(); }
  const Dims& dims(Slot slot) const { return tensor(slot).dims(); }
  int rank(Slot slot) const { return tensor(slot).rank(); }
  int64_t numel(Slot slot) const { return tensor(slot).numel(); }
  DataType dtype(Slot slot) const { return tensor(slot).dtype(); }
  const LoD& lod(Slot slot) const { return tensor(slot).lod(); }
  bool is_sparse(Slot slot) const { return At(slot)->Is<SelectedRows>(); }
  const SelectedRows& sparse(Slot slot) const { return At(slot)->Get<SelectedRows>(); }

  // The values of a Host input, converted. Nothing in the static check.
  template <class T>
  std::optional<std::vector<T>> Values(Slot slot) const {
    if (!running_) return std::nullopt;
    return tensor(slot).ToVector<T>();
  }
  // The one value of a Host input, or `attribute` if it is not bound.
  template <class T>
  std::optional<T> ValueOr(Slot slot, T attribute) const {
    if (!slot) return attribute;
    Require(slot, Agree(numel(slot), 1), "must hold one value");
    if (!running_) return std::nullopt;
    return tensor(slot).ToScalar<T>();
  }
  // A short list that Paddle gives in one Host tensor, or else in a list of Host scalars, or else
  // in an attribute.
  std::optional<Dims> IntsOr(Slot whole, const InList& parts, const Dims& attribute) const;

  // An output with unknown dims at run time is left for the kernel to allocate.
  void Set(Slot out, DataType dtype, const Dims& dims, const LoD& lod = {}) {
    if (!out) return;
    auto& target = At(out)->Become<Tensor>();
    target.Resize(dtype, dims);
    target.set_lod(lod);
  }
  // The kind, type, dims and LoD of `model`.
  void SetLike(Slot out, Slot model) {
    if (!out) return;
    if (is_sparse(model)) [[unlikely]] {
      return SetSparse(out, dtype(model), dims(model), sparse(model).height);
    }
    At(out)->Become<Tensor>().ResizeLike(tensor(model));
  }
  // With the LoD of `model`, if it has as many rows.
  void SetKeepingRows(Slot out, DataType dtype, const Dims& dims, Slot model);
  // A SelectedRows whose values have `dims`.
  void SetSparse(Slot out, DataType dtype, const Dims& dims, int64_t height);
  // For the static check, when not even the rank is known.
  void SetUnknown(Slot out, DataType dtype);

  // 'input X "emb_3" must have LoD, but is float32[512, 9]'
  template <class... Parts>
  void Require(Slot slot, bool condition, const Parts&... rule) const {
    if (!condition) [[unlikely]] {
      Fail(NameOf(slot), ' ', rule..., ", but is ", variable(slot));
    }
  }
  void RequireRank(Slot slot, int wanted) const {
    Require(slot, rank(slot) == wanted, "must have rank ", wanted);
  }
  void RequireRankAtLeast(Slot slot, int least) const {
    Require(slot, rank(slot) >= least, "must have rank ", least, " or more");
  }
  // These two accept a slot that is not bound. kUnknown in `wanted` matches any size.
  void RequireDims(Slot slot, const Dims& wanted) const {
    if (slot) Require(slot, Agree(dims(slot), wanted), "must have dims ", wanted);
  }
  void RequireNumel(Slot slot, int64_t wanted) const {
    if (slot) Require(slot, Agree(numel(slot), wanted), "must have ", wanted, " elements");
  }
  void RequireLoD(Slot slot) const { Require(slot, !lod(slot).empty(), "must have LoD"); }

  // 'input X "emb_3"'
  std::string NameOf(Slot slot) const;

  // The rest is for the executor.
  void Bind(int index, Variable* variable);
  void Enter(const OperatorBase& op) { op_ = &op; }
  // The outputs given to SetUnknown since the last call.
  std::vector<int> TakeUnknown() { return std::move(unknown_); }

 protected:
  bool running_ = false;
  const OperatorBase* op_ = nullptr;

 private:
  Variable* At(Slot slot) const {
    oarlock::Require(static_cast<size_t>(slot.index) < variables_.size(),
                     "a slot that it needs has no variable");
    return variables_[slot.index];
  }

  std::vector<Variable*> variables_;
  std::vector<int> unknown_;
};

}  // namespace oarlock
