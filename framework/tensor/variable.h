// What a name in a program can hold.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "framework/tensor/tensor.h"

namespace oarlock {

// Some rows of a tall tensor. A row may appear many times; its values then add up.
struct SelectedRows {
  Tensor rows;    // int64 [n], in the same place as the values
  Tensor values;  // [n, ...]
  int64_t height = 0;
  bool merged = false;  // no row is known to repeat
};

// For those that come from outside: one row id for each row of values, each below the height.
void RequireValid(const SelectedRows& sparse);

// Elements that were never written hold no value.
using TensorArray = std::vector<Tensor>;

// The sequences of one LoD level, longest first; equal lengths keep their order.
struct RankTable {
  struct Item {
    int64_t index;
    int64_t length;
  };
  std::vector<Item> items;
  LoD coarser;  // the levels above the ranked one
};

// State that only its own ops understand: a reader, or a loop's frames.
class Resource {
 public:
  virtual ~Resource() = default;
};
using ResourceHandle = std::shared_ptr<Resource>;

class Variable {
 public:
  Variable() = default;
  Variable(Tensor tensor) : value_(std::move(tensor)) {}     // NOLINT(google-explicit-constructor)
  Variable(SelectedRows rows) : value_(std::move(rows)) {}   // NOLINT(google-explicit-constructor)
  Variable(TensorArray array) : value_(std::move(array)) {}  // NOLINT(google-explicit-constructor)

  template <class Kind>
  bool Is() const {
    return std::holds_alternative<Kind>(value_);
  }
  template <class Kind>
  const Kind& Get() const {
    const Kind* value = std::get_if<Kind>(&value_);
    if (value == nullptr) [[unlikely]] {
      FailKind(Value(std::in_place_type<Kind>).index());
    }
    return *value;
  }
  // Changes the kind if it has to.
  template <class Kind>
  Kind& Become() {
    Kind* value = std::get_if<Kind>(&value_);
    return value != nullptr ? *value : value_.emplace<Kind>();
  }

  // Whether tensor() works.
  bool has_tensor() const { return Is<Tensor>() || Is<SelectedRows>(); }
  // A dense tensor, or the values of a SelectedRows.
  const Tensor& tensor() const {
    const auto* sparse = std::get_if<SelectedRows>(&value_);
    return sparse != nullptr ? sparse->values : Get<Tensor>();
  }
  Tensor& mutable_tensor() { return const_cast<Tensor&>(tensor()); }

  bool has_value() const { return !has_tensor() || tensor().has_value(); }
  // Holds no value, or no elements, but stays of its kind and keeps its memory.
  void Clear();
  // Where the tensors of a dense or sparse variable take their memory from.
  void set_place(Place place);
  // As Tensor::CopyFrom. The elements of an array are shared, since they never change.
  void CopyFrom(const Variable& from, Device* stream = nullptr);
  Variable CopyTo(Place place) const;

  const char* kind_name() const { return KindName(value_.index()); }

 private:
  using Value = std::variant<Tensor, SelectedRows, TensorArray, RankTable, ResourceHandle>;

  static const char* KindName(size_t index);
  [[noreturn]] void FailKind(size_t wanted) const;

  Value value_;
};

std::string ToString(const Variable& variable);

}  // namespace oarlock
