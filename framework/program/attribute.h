// An op's attribute as a file holds it. Real files are untidy, so reading one converts between
// types wherever nothing is lost: INT or BOOLEAN, INTS or LONGS, one value or a list of one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/base/dims.h"
#include "framework/base/dtype.h"

namespace oarlock {

struct Attribute {
  // Numbered as in Paddle's files.
  enum Type : uint8_t {
    kInt,
    kFloat,
    kString,
    kInts,
    kFloats,
    kStrings,
    kBoolean,
    kBooleans,
    kBlock,
    kLong,
    kBlocks,
    kLongs,
    kFloat64s,
    kVar,
    kVars,
    kFloat64,
    kScalar,
    kScalars
  };

  Type type = kInts;
  // At most one of these holds anything.
  std::vector<int64_t> ints;
  std::vector<double> reals;
  std::vector<std::string> texts;

  Attribute() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Attribute(bool value) : type(kBoolean), ints{value ? 1 : 0} {}
  Attribute(int value) : type(kInt), ints{value} {}
  Attribute(int64_t value) : type(kLong), ints{value} {}
  Attribute(DataType value) : Attribute(static_cast<int>(value)) {}
  Attribute(float value) : type(kFloat), reals{value} {}
  Attribute(double value) : type(kFloat64), reals{value} {}
  Attribute(const char* value) : type(kString), texts{value} {}
  Attribute(std::string value) : type(kString), texts{std::move(value)} {}
  Attribute(const Dims& values) : ints(values.begin(), values.end()) {}
  Attribute(const std::vector<int>& values) : ints(values.begin(), values.end()) {}
  Attribute(std::vector<int64_t> values) : type(kLongs), ints(std::move(values)) {}
  Attribute(const std::vector<float>& values)
      : type(kFloats), reals(values.begin(), values.end()) {}
  Attribute(std::vector<double> values) : type(kFloat64s), reals(std::move(values)) {}
  Attribute(std::vector<std::string> values) : type(kStrings), texts(std::move(values)) {}
  // NOLINTEND(google-explicit-constructor)
  static Attribute BlockIndex(int index);

  bool is_list() const;
  // Zero, false or empty.
  bool is_off() const;
  bool SameValue(const Attribute& other) const;

  // T is any type that a constructor takes, but for `const char*`.
  template <class T>
  T As() const;
};

std::string ToString(const Attribute& attribute);

}  // namespace oarlock
