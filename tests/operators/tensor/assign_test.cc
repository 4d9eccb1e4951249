#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Assign) {
  const Value x = F32({3, 1}, {-1.75, 0, 2.5}).Lod({0, 1, 3});
  Row("assign").In("X", x).Out("Out", x);
  const Value sparse = F32({2, 1}, {1, 2}).Rows({4, 4}, 9);
  Row("assign").In("X", sparse).Out("Out", sparse);

  const auto cast = [](const Value& from, const Value& to) {
    Row("cast").In("X", from).Attr("out_dtype", to.dtype).Out("Out", to);
  };
  cast(x, I64({3, 1}, {-1, 0, 2}).Lod({0, 1, 3}));
  cast(F32({3}, {0, 0.1, NAN}), Bool({3}, {0, 1, 1}));
  cast(F32({3}, {1e20, -1e20, NAN}), I32({3}, {INT32_MAX, INT32_MIN, 0}));
  cast(I64({2}, {-3, 2049}), Of(DataType::kFloat16, {2}, {-3, 2048}));
  cast(Of(DataType::kUInt8, {2}, {0, 255}), F32({2}, {0, 255}));
  cast(F32({2}, {0.5, -2}), F64({2}, {0.5, -2}));
  Row("cast").In("X", x).Out("Out").Fails("out_dtype is missing");

  Row("shape").In("Input", x).Out("Out", I32({2}, {3, 1}));
  Row("size").In("Input", x).Out("Out", I64({}, {3}));
  Row("is_empty").In("X", x).Out("Out", Bool({}, {0}));
  Row("is_empty").In("X", F32({2, 0}, {})).Out("Out", Bool({}, {1}));
}

}  // namespace oarlock::harness
