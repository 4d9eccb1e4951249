#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Crf) {
  using std::exp;
  using std::log;
  const Offsets lod{0, 0, 2, 2, 3, 3};
  const Value transition = F32({4, 2}, {1, 0, 0, 2, 0, -3, 1, 0});
  const Value ragged = F32({3, 2}, {0, 0.5, 1, 0, 2, 0}).Lod(lod);
  const Value padded = F32({3, 2, 2}, {0, 0.5, 1, 0, 7, 7, 7, 7, 2, 0, 7, 7});
  const Value lengths = I64({3}, {2, 0, 1});
  // The paths 00, 01, 10 and 11 of the longer sequence score 2, 0, 2.5 and 2.5; those of the
  // shorter score 3 and 2.
  const double longer = log(exp(2) + exp(0) + 2 * exp(2.5));
  const double shorter = log(exp(3) + exp(2)) - 2;
  const auto crf = [&](const Value& emission, const Value& label) -> OpRow& {
    return Row("linear_chain_crf")
        .In("Emission", emission)
        .In("Transition", transition)
        .In("Label", label)
        .Out("Alpha")
        .Out("EmissionExps")
        .Out("TransitionExps");
  };
  crf(ragged, I64({3, 1}, {0, 1, 1}).Lod(lod))
      .Out("LogLikelihood", F32({5, 1}, {0, longer, 0, shorter, 0}));
  crf(padded, I64({3, 2}, {0, 1, -1, -1, 1, -1}))
      .In("Length", lengths)
      .Out("LogLikelihood", F32({3, 1}, {longer, 0, shorter}));
  crf(ragged, I64({3, 1}, {0, 2, 1})).Out("LogLikelihood").Fails("holds 2 at position 1");

  // Of the two best paths, the one that ends in the lower tag wins.
  const auto decode = [&](const Value& emission) -> OpRow& {
    return Row("crf_decoding").In("Emission", emission).In("Transition", transition);
  };
  decode(ragged).Out("ViterbiPath", I64({3, 1}, {1, 0, 0}).Lod(lod));
  decode(ragged)
      .In("Label", I64({3, 1}, {1, 1, 0}))
      .Out("ViterbiPath", I64({3, 1}, {1, 0, 1}).Lod(lod));
  decode(padded).In("Length", lengths).Out("ViterbiPath", I64({3, 2}, {1, 0, 0, 0, 0, 0}));
  decode(padded).In("Length", I64({3}, {3})).Out("ViterbiPath").Fails("holds 3 at position 0");

  // Only the steps from tag i to i + 9 are rewarded, and only the start at 2.
  constexpr int64_t kTags = 21;
  Numbers steps((kTags + 2) * kTags);
  steps[2] = 1;
  for (int64_t i = 0; i < kTags; ++i) steps[(i + 2) * kTags + (i + 9) % kTags] = 1;
  Row("crf_decoding")
      .In("Emission", Noise({4, kTags}, 0, 0.1).Lod({0, 4}))
      .In("Transition", F32({kTags + 2, kTags}, steps))
      .Out("ViterbiPath", I64({4, 1}, {2, 11, 20, 8}).Lod({0, 4}));
}

}  // namespace oarlock::harness
