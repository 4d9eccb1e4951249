#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Softmax) {
  const double three = std::log(3.0);
  const Value x = F32({2, 2}, {0, three, three, three});
  Row("softmax").In("X", x.Lod({0, 2})).Out("Out", F32({2, 2}, {0.25, 0.75, 0.5, 0.5}).Lod({0, 2}));
  Row("softmax").In("X", x).Attr("axis", 0).Out("Out", F32({2, 2}, {0.25, 0.5, 0.75, 0.5}));
  Row("softmax").In("X", F32({1, 3}, {100, 100, -100})).Out("Out", F32({1, 3}, {0.5, 0.5, 0}));
  Row("log_softmax")
      .In("X", x)
      .Out("Out", F32({2, 2}, {std::log(0.25), std::log(0.75), std::log(0.5), std::log(0.5)}));
  Row("log_softmax")
      .In("X", F32({1, 2}, {0, 100}))
      .Out("Out", F32({1, 2}, {-64, 0}))
      .Grad("X", F32({1, 2}, {1, -1}));
  // Each way in which lines lie in vectors, and an axis long enough for the libraries.
  for (const Dims& dims : {Dims{19, 2}, Dims{3, 37}, Dims{2, 3, 21}, Dims{1, 257}}) {
    for (const char* type : {"softmax", "log_softmax"})
      Row(type).In("X", Noise(dims, -3, 3)).Attr("axis", 1).Out("Out", Shape(dims));
  }
  Row("softmax").In("X", x).Attr("axis", 2).Out("Out").Fails("axis 2 is out of range");
}

}  // namespace oarlock::harness
