#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(BeamSearch) {
  // The second source has a beam that has ended and one that goes on; the fourth has only one that
  // has ended.
  const Offsets sources{0, 0, 2, 2, 3, 3};
  const auto search = [&](const Value& scores) -> OpRow& {
    return Row("beam_search")
        .In("scores", scores)
        .In("pre_ids", I64({3, 1}, {5, 0, 0}))
        .In("pre_scores", F32({3, 1}, {1, 0.5, 9}))
        .Attr("beam_size", 2)
        .Attr("end_id", 0);
  };
  const Value scores = F32({3, 2}, {0.25, 0.75, 8, 8, 8, 8});
  const Value ragged = scores.Lod(sources).Lod({0, 1, 2, 3});
  const auto kept = [&](const Value& value) { return value.Lod(sources).Lod({0, 1, 2, 2}); };
  search(ragged)
      .In("ids", I64({3, 2}, {3, 4, 5, 6, 7, 8}))
      .Out("selected_ids", kept(I64({2, 1}, {4, 0})))
      .Out("selected_scores", kept(F32({2, 1}, {0.75, 0.5})))
      .Out("parent_idx", I32({2}, {0, 1}));
  search(ragged)
      .Attr("is_accumulated", false)
      .Out("selected_ids", kept(I64({2, 1}, {1, 0})))
      .Out("selected_scores", kept(F32({2, 1}, {1 + std::log(0.75), 0.5})));
  search(scores).Out("selected_ids").Out("selected_scores").Fails("must have LoD level 0");

  Row("beam_search_decode")
      .In("Ids", I64({1}, {0}))
      .In("Scores", F32({1}, {0}))
      .Attr("beam_size", 2)
      .Attr("end_id", 0)
      .Out("SentenceIds")
      .Out("SentenceScores")
      .Fails("must be a tensor array");
}

}  // namespace oarlock::harness
