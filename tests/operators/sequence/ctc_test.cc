#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Ctc) {
  using std::log;
  // With two even classes, 3 of the 4 paths of two steps read "1", and 1 of the 8 of three reads
  // "11".
  Row("warpctc")
      .In("Logits", F32({5, 2}, {0}).Lod({0, 0, 2, 2, 5, 5}))
      .In("Label", I32({3, 1}, {1}).Lod({0, 0, 1, 1, 3, 3}))
      .Batch({"Logits", "Label"})
      .Out("Loss", F32({5, 1}, {0, -log(0.75), 0, log(8), 0}))
      .Out("WarpCTCGrad");
  const auto padded = [](const Value& label) -> OpRow& {
    return Row("warpctc")
        .In("Logits", F32({2, 3, 2}, {0}))
        .In("LogitsLength", I64({3}, {2, 1, 2}))
        .In("Label", label)
        .In("LabelLength", I64({3}, {1, 0, 2}))
        .Attr("blank", 1)
        .Batch({})
        .Out("WarpCTCGrad");
  };
  padded(I32({3, 2}, {0, -1, -1, -1, 0, 0})).Out("Loss", F32({3, 1}, {-log(0.75), log(2), 0}));
  padded(I32({3, 2}, {2})).Out("Loss").Fails("holds 2 at position 0");
  Row("warpctc")
      .In("Logits", F32({2, 2}, {0}).Lod({0, 2}))
      .In("Label", I32({0, 1}, {}).Lod({0, 0}))
      .Attr("norm_by_times", true)
      .Batch({"Logits", "Label"})
      .Out("Loss", F32({1, 1}, {log(4)}))
      .Out("WarpCTCGrad")
      .Grad("Logits", F32({2, 2}, {-0.25, 0.25, -0.25, 0.25}).Lod({0, 2}));

  const Value path = I32({6, 1}, {1, 1, 0, 1, 1, 2}).Lod({0, 0, 4, 4, 6, 6});
  Row("ctc_align")
      .In("Input", path)
      .Out("Output", I32({4, 1}, {1, 1, 1, 2}).Lod({0, 0, 2, 2, 4, 4}));
  Row("ctc_align")
      .In("Input", I64({2, 3}, {3, 3, 0, 0, 4, 4}))
      .In("InputLength", I64({2, 1}, {3, 2}))
      .Attr("merge_repeated", false)
      .Attr("padding_value", 9)
      .Out("Output", I64({2, 3}, {3, 3, 9, 4, 9, 9}))
      .Out("OutputLength", I64({2, 1}, {2, 1}));
  Row("ctc_align").In("Input", I64({2, 3}, {0})).Out("Output").Fails("must have LoD");
}

}  // namespace oarlock::harness
