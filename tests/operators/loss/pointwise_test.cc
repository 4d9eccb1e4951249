#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(PointwiseLoss) {
  using std::log;
  const Value p = F32({2, 1}, {0.25, 0.5}).Lod({0, 0, 2});
  const Value y = F32({2, 1}, {1, 0});
  Row("log_loss")
      .In("Predicted", p)
      .In("Labels", y)
      .Attr("epsilon", 0.25F)
      .Out("Loss", F32({2, 1}, {log(2), -log(0.75)}).Lod({0, 0, 2}));
  Row("log_loss")
      .In("Predicted", p)
      .In("Labels", F32({3, 1}, {1}))
      .Out("Loss")
      .Fails("must have dims [2, 1]");
  Row("bce_loss")
      .In("X", p)
      .In("Label", y)
      .Out("Out", F32({2, 1}, {log(4), log(2)}).Lod({0, 0, 2}));
  Row("bce_loss")
      .In("X", F32({2, 1}, {0.5, 1.5}))
      .In("Label", y)
      .Out("Out")
      .Fails("holds 1.5 at position 1");
  Row("hinge_loss")
      .In("Logits", F32({3, 1}, {0.5, 0.5, 2}))
      .In("Labels", F32({3, 1}, {1, 0, 1}))
      .Out("Loss", F32({3, 1}, {0.5, 1.5, 0}));
  Row("hinge_loss")
      .In("Logits", p)
      .In("Labels", F32({3}, {1}))
      .Out("Loss")
      .Fails("must have 2 elements");

  // The sigmoid of log(3) is 3/4.
  const Value logits = F32({4}, {log(3), log(3), -log(3), log(3)});
  const auto with_logits = [&]() -> OpRow& {
    return Row("sigmoid_cross_entropy_with_logits").In("X", logits);
  };
  with_logits()
      .In("Label", F32({4}, {1, 0, 1, -100}))
      .Out("Out", F32({4}, {-log(0.75), log(4), log(4), 0}));
  with_logits()
      .In("Label", F32({4}, {0, 5, 5, 0}))
      .Attr("ignore_index", 5)
      .Attr("normalize", true)
      .Out("Out", F32({4}, {log(2), 0, 0, log(2)}));
  with_logits()
      .In("Label", F32({4}, {1, 1, 0, 1}))
      .In("pos_weight", F32({4}, {2}))
      .Out("Out", F32({4}, {-2 * log(0.75)}));
  with_logits().In("Label", y).Out("Out").Fails("must have 4 elements");
  Row("sigmoid_cross_entropy_with_logits")
      .In("X", F32({2, 1}, {-200, 200}))
      .In("Label", y)
      .Out("Out", F32({2, 1}, {200}))
      .Grad("X", F32({2, 1}, {-1, 1}));

  Row("teacher_student_sigmoid_loss")
      .In("X", F32({4, 1}, {log(3)}))
      .In("Label", F32({4, 1}, {-2, -1, 0.5, 1.5}))
      .Out("Y",
           F32({4, 1}, {log(4), -log(0.75), 2 * log(4) - 0.5 * log(3), 2 * log(4) - 1.5 * log(3)}));
  Row("teacher_student_sigmoid_loss")
      .In("X", logits)
      .In("Label", y)
      .Out("Y")
      .Fails("must have 4 elements");

  const auto divergence = [](const char* reduction) -> OpRow& {
    return Row("kldiv_loss")
        .In("X", F32({2, 2}, {-1, -2, -3, -4}))
        .In("Target", F32({2, 2}, {1, 0, 0, 1}))
        .Attr("reduction", reduction);
  };
  divergence("none").Out("Loss", F32({2, 2}, {1, 0, 0, 4}));
  divergence("sum").Out("Loss", F32({}, {5}));
  divergence("mean").Out("Loss", F32({}, {1.25}));
  divergence("batchmean").Out("Loss", F32({}, {2.5}));
  divergence("median").Out("Loss").Fails("must be one of");
}

}  // namespace oarlock::harness
