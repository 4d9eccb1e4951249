// Element types. The numbers are those of Paddle's files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "framework/base/half.h"

namespace oarlock {

enum class DataType : int8_t {
  kNone = -1,  // "not set" in attributes, and "any" in kernel keys
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUInt8 = 20,
  kInt8 = 21,
  kBFloat16 = 22,
};

inline constexpr DataType kDataTypes[] = {
    DataType::kBool,    DataType::kInt8,   DataType::kUInt8,   DataType::kInt16,
    DataType::kInt32,   DataType::kInt64,  DataType::kFloat16, DataType::kBFloat16,
    DataType::kFloat32, DataType::kFloat64};

// Calls visit(T{}) with the C++ type of `dtype`, which must not be kNone.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
OARLOCK_HD constexpr decltype(auto) VisitType(DataType dtype, const Visitor& visit) {
  switch (dtype) {
    case DataType::kBool: return visit(bool{});
    case DataType::kInt8: return visit(int8_t{});
    case DataType::kUInt8: return visit(uint8_t{});
    case DataType::kInt16: return visit(int16_t{});
    case DataType::kInt32: return visit(int32_t{});
    case DataType::kInt64: return visit(int64_t{});
    case DataType::kFloat16: return visit(Float16{});
    case DataType::kBFloat16: return visit(BFloat16{});
    case DataType::kFloat64: return visit(double{});
    default: return visit(float{});
  }
}

template <class T>
inline constexpr DataType kTypeOf = [] {
  for (DataType dtype : kDataTypes) {
    if (VisitType(dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; })) return dtype;
  }
  return DataType::kNone;
}();

constexpr int64_t SizeOf(DataType dtype) {
  return VisitType(dtype, [](auto zero) { return static_cast<int64_t>(sizeof(zero)); });
}

constexpr bool IsFloat(DataType dtype) {
  return dtype == DataType::kFloat32 || dtype == DataType::kFloat64 ||
         dtype == DataType::kFloat16 || dtype == DataType::kBFloat16;
}

std::string ToString(DataType dtype);

// Fails, naming the type, for those that Paddle has and Oarlock lacks. -1 gives kNone.
DataType DataTypeFromCode(int64_t code);

}  // namespace oarlock
