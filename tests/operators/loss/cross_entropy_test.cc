#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(CrossEntropy) {
  using std::log;
  const Value x = F32({2, 2}, {0.25, 0.75, 0.5, 0.5});
  for (const std::string type : {"cross_entropy", "cross_entropy2"}) {
    const auto row = [&](const Value& input, const Value& label) -> OpRow& {
      OpRow& added = Row(type).In("X", input).In("Label", label);
      return type == "cross_entropy" ? added : added.Out("MatchX").Out("XShape");
    };
    row(x.Lod({0, 0, 2}), I64({2, 1}, {0, 1}))
        .Out("Y", F32({2, 1}, {log(4), log(2)}).Lod({0, 0, 2}));
    row(x, I32({2}, {0, 7})).Attr("ignore_index", 7).Out("Y", F32({2}, {log(4), 0}));
    row(x, I64({2, 1}, {0, 2})).Out("Y").Fails("holds 2 at position 1");
  }
  Row("cross_entropy")
      .In("X", x)
      .In("Label", F32({2, 2}, {1, 0, 0.25, 0.75}))
      .Attr("soft_label", true)
      .Out("Y", F32({2, 1}, {log(4), log(2)}));
}

}  // namespace oarlock::harness
