#include "framework/program/attribute.h"

#include <cmath>
#include <utility>

namespace oarlock {
namespace {

std::vector<int64_t> Integers(const Attribute& attribute) {
  Require(attribute.texts.empty(), "must be a number, but is ", attribute);
  std::vector<int64_t> values = attribute.ints;
  for (double real : attribute.reals) {
    Require(real == std::trunc(real) && std::abs(real) < 0x1p63, "must be whole, but is ",
            attribute);
    values.push_back(static_cast<int64_t>(real));
  }
  return values;
}

template <class T>
std::vector<T> Values(const Attribute& attribute) {
  Require(attribute.type != Attribute::kVar && attribute.type != Attribute::kVars,
          "is given by the variable ", attribute, ", which is not implemented");
  if constexpr (std::is_same_v<T, std::string>) {
    Require(attribute.ints.empty() && attribute.reals.empty(), "must be text, but is ", attribute);
    return attribute.texts;
  } else if constexpr (std::is_floating_point_v<T>) {
    Require(attribute.texts.empty(), "must be a number, but is ", attribute);
    std::vector<T> values(attribute.reals.begin(), attribute.reals.end());
    values.insert(values.end(), attribute.ints.begin(), attribute.ints.end());
    return values;
  } else {
    std::vector<T> values;
    for (int64_t value : Integers(attribute)) {
      values.push_back(static_cast<T>(value));
      Require(static_cast<int64_t>(values.back()) == value, "is out of range: ", attribute);
    }
    return values;
  }
}

}  // namespace

Attribute Attribute::BlockIndex(int index) {
  Attribute attribute(index);
  attribute.type = kBlock;
  return attribute;
}

bool Attribute::is_list() const {
  return type == kInts || type == kFloats || type == kStrings || type == kBooleans ||
         type == kBlocks || type == kLongs || type == kFloat64s || type == kVars ||
         type == kScalars;
}

bool Attribute::is_off() const {
  if (is_list()) return ints.empty() && reals.empty() && texts.empty();
  return SameValue(0) || SameValue("");
}

bool Attribute::SameValue(const Attribute& other) const {
  if (!texts.empty() || !other.texts.empty()) return texts == other.texts;
  if (reals.empty() && other.reals.empty()) return ints == other.ints;
  return Values<float>(*this) == Values<float>(other);
}

template <class T>
T Attribute::As() const {
  if constexpr (std::is_same_v<T, Dims>) {
    return Dims(Values<int64_t>(*this));
  } else if constexpr (std::is_same_v<T, DataType>) {
    return DataTypeFromCode(As<int64_t>());
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    const std::vector<T> values = Values<T>(*this);
    Require(values.size() == 1, "must be one value, but is ", *this);
    return values[0];
  } else {
    return Values<typename T::value_type>(*this);
  }
}

template bool Attribute::As() const;
template int Attribute::As() const;
template int64_t Attribute::As() const;
template float Attribute::As() const;
template double Attribute::As() const;
template std::string Attribute::As() const;
template Dims Attribute::As() const;
template DataType Attribute::As() const;
template std::vector<int> Attribute::As() const;
template std::vector<int64_t> Attribute::As() const;
template std::vector<float> Attribute::As() const;
template std::vector<double> Attribute::As() const;
template std::vector<std::string> Attribute::As() const;

std::string ToString(const Attribute& attribute) {
  constexpr size_t kShown = 12;
  const bool boolean =
      attribute.type == Attribute::kBoolean || attribute.type == Attribute::kBooleans;
  const bool narrow = attribute.type == Attribute::kFloat || attribute.type == Attribute::kFloats;
  std::vector<std::string> items;
  items.reserve(attribute.ints.size() + attribute.reals.size() + attribute.texts.size());
  for (int64_t value : attribute.ints) items.push_back(boolean ? Cat(value != 0) : Cat(value));
  for (double value : attribute.reals) {
    items.push_back(narrow ? Cat(static_cast<float>(value)) : Cat(value));
  }
  for (const std::string& text : attribute.texts) items.push_back(Quoted(text));
  if (items.size() > kShown) {
    items.resize(kShown);
    items.emplace_back("...");
  }
  return attribute.is_list() ? Cat(items) : Join(items);
}

}  // namespace oarlock
