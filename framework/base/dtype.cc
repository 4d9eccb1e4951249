#include "framework/base/dtype.h"

#include "framework/base/error.h"

namespace oarlock {

std::string ToString(DataType dtype) {
  switch (dtype) {
    case DataType::kBool: return "bool";
    case DataType::kInt8: return "int8";
    case DataType::kUInt8: return "uint8";
    case DataType::kInt16: return "int16";
    case DataType::kInt32: return "int32";
    case DataType::kInt64: return "int64";
    case DataType::kFloat16: return "float16";
    case DataType::kBFloat16: return "bfloat16";
    case DataType::kFloat32: return "float32";
    case DataType::kFloat64: return "float64";
    case DataType::kNone: break;
  }
  return "any";
}

DataType DataTypeFromCode(int64_t code) {
  if (code == -1) return DataType::kNone;
  for (DataType dtype : kDataTypes) {
    if (code == static_cast<int64_t>(dtype)) return dtype;
  }
  const std::string name = code == 19                 ? "size_t"
                           : code == 23 || code == 24 ? "complex"
                           : code == 25 || code == 29 ? "string"
                           : code == 32 || code == 33 ? "float8"
                                                      : Cat("number ", code);
  Fail("element type ", name, " is not supported");
}

}  // namespace oarlock
