#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceAttention) {
  const Offsets lod{0, 0, 2, 2, 3, 3};
  Row("sequence_softmax")
      .In("X", F32({3, 1}, {0, std::log(3), 100}).Lod(lod))
      .Out("Out", F32({3, 1}, {0.25, 0.75, 1}).Lod(lod));
  Row("sequence_softmax").In("X", Noise({3, 2}).Lod(lod)).Out("Out").Fails("one value in a row");

  // A 2 x 2 and a 1 x 1 matrix, in two channels.
  const auto top = [&](int channels) -> OpRow& {
    return Row("sequence_topk_avg_pooling")
        .In("X", F32({10}, {1, 2, 4, 3, 5, 7, 8, 6, 9, 10}).Lod({0, 0, 8, 8, 10, 10}))
        .In("ROW", Noise({3, 1}).Lod(lod))
        .In("COLUMN", Noise({3, 1}).Lod(lod))
        .Batch({"X", "ROW", "COLUMN"})
        .Attr("topks", std::vector{1, 2})
        .Attr("channel_num", channels);
  };
  top(2)
      .Out("Out", F32({3, 4}, {2, 1.5, 7, 6, 4, 3.5, 8, 7, 9, 4.5, 10, 5}).Lod(lod))
      .Out("pos", I32({12}, {1, 0, 1, 0, 0, 1, 0, 1, 0, -1, 0, -1}));
  top(1).Out("Out").Out("pos").Fails("must have 4 values in sequence 1");
}

}  // namespace oarlock::harness
