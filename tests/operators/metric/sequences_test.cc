#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(SequenceMetrics) {
  const Offsets lod{0, 0, 4, 4, 6, 6};
  const auto chunks = [&](const char* scheme, int types, double inferred, double labelled,
                          double correct) -> OpRow& {
    return Row("chunk_eval")
        .In("Inference", I64({6, 1}, {0, 1, 4, 2, 3, 2}).Lod(lod))
        .In("Label", I64({6, 1}, {0, 1, 4, 2, 3, 3}).Lod(lod))
        .Attr("chunk_scheme", scheme)
        .Attr("num_chunk_types", types)
        .Out("Precision", F32({1}, {correct / inferred}))
        .Out("Recall", F32({1}, {correct / labelled}))
        .Out("F1-Score", F32({1}, {2 * correct / (inferred + labelled)}))
        .Out("NumInferChunks", I64({1}, {inferred}))
        .Out("NumLabelChunks", I64({1}, {labelled}))
        .Out("NumCorrectChunks", I64({1}, {correct}));
  };
  chunks("IOB", 2, 4, 3, 2);
  chunks("IOB", 2, 3, 2, 1).Attr("excluded_chunk_types", std::vector{0});
  chunks("IOE", 2, 4, 4, 4);
  chunks("IOBES", 1, 4, 4, 4);
  chunks("plain", 4, 5, 4, 3);
  chunks("IOB", 1, 1, 1, 1).Fails("holds 4 at position 2");

  const auto distance = [&]() -> OpRow& {
    return Row("edit_distance")
        .In("Hyps", I64({6, 1}, {1, 2, 3, 4, 5, 6}).Lod(lod))
        .Batch({"Hyps", "Refs"});
  };
  const Value references = I64({6, 1}, {7, 7, 2, 9, 4, 8}).Lod({0, 2, 6, 6, 6, 6});
  distance()
      .In("Refs", references)
      .Out("Out", F32({5, 1}, {2, 3, 0, 2, 0}))
      .Out("SequenceNum", I64({1}, {5}));
  distance()
      .In("Refs", references)
      .Attr("normalized", true)
      .Out("Out", F32({5, 1}, {1, 0.75, 0, 2, 0}));
  distance().In("Refs", I64({1, 1}, {1}).Lod({0, 1})).Out("Out").Fails("must have 5 sequences");
  Row("edit_distance")
      .In("Hyps", I64({1, 3}, {1, 2, 3}))
      .In("HypsLength", I64({1}, {2}))
      .In("Refs", I64({1, 2}, {2, 3}))
      .In("RefsLength", I64({1}, {1}))
      .Out("Out", F32({1, 1}, {1}));
}

}  // namespace oarlock::harness
