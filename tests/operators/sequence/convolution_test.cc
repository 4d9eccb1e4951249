#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceConvolution) {
  const Offsets lod{0, 0, 3, 3, 4, 4};
  const Value x = F32({4, 1}, {1, 2, 3, 4}).Lod(lod);
  const auto digits = [&](int start) -> OpRow& {
    return Row("sequence_conv")
        .In("X", x)
        .In("Filter", F32({3, 1}, {100, 10, 1}))
        .Attr("contextLength", 3)
        .Attr("contextStart", start);
  };
  digits(-1).Out("Out", F32({4, 1}, {12, 123, 230, 40}).Lod(lod));
  digits(1).Out("Out", F32({4, 1}, {230, 300, 0, 0}).Lod(lod));
  digits(-1)
      .Attr("paddingTrainable", true)
      .In("PaddingData", F32({2, 1}, {8, 9}))
      .Out("Out", F32({4, 1}, {812, 123, 239, 849}).Lod(lod));
  digits(-2)
      .Attr("paddingTrainable", true)
      .In("PaddingData", F32({2, 1}, {8, 9}))
      .Out("Out", F32({4, 1}, {891, 912, 123, 894}).Lod(lod));
  digits(0).Attr("contextStride", 2).Out("Out").Fails("only 1 is implemented");
  Row("sequence_conv")
      .In("X", Noise({4, 3}).Lod(lod))
      .In("Filter", Noise({6, 2}))
      .Attr("contextLength", 2)
      .Out("Out", Shape({4, 2}).Lod(lod));

  const Value filter = F32({2, 1}, {10, 1});
  Row("row_conv")
      .In("X", x)
      .In("Filter", filter)
      .Out("Out", F32({4, 1}, {12, 23, 30, 40}).Lod(lod));
  Row("row_conv")
      .In("X", F32({2, 2, 1}, {1, 2, 3, 4}))
      .In("Filter", filter)
      .Out("Out", F32({2, 2, 1}, {12, 20, 34, 40}))
      .Batch({"X"});
  Row("row_conv")
      .In("X", Noise({4, 3}).Lod(lod))
      .In("Filter", Noise({2, 3}))
      .Out("Out", Shape({4, 3}).Lod(lod));
  Row("row_conv").In("X", x).In("Filter", Noise({2, 3})).Out("Out").Fails("must have dims");
}

}  // namespace oarlock::harness
