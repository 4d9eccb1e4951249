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

  const Value logits = F32({2, 2}, {1, 1 + log(3), 5, 5});
  const auto with_softmax = [](const Value& input, const Value& label) -> OpRow& {
    return Row("softmax_with_cross_entropy").In("Logits", input).In("Label", label);
  };
  with_softmax(logits.Lod({0, 0, 2}), I64({2, 1}, {0, 1}))
      .Out("Softmax", x.Lod({0, 0, 2}))
      .Out("Loss", F32({2, 1}, {log(4), log(2)}).Lod({0, 0, 2}));
  with_softmax(logits, I32({2, 1}, {0, 1}))
      .Attr("ignore_index", 1)
      .Out("Softmax", x)
      .Out("Loss", F32({2, 1}, {log(4), 0}));
  with_softmax(logits, F32({2, 2}, {1, 0, 1, 2}))
      .Attr("soft_label", true)
      .Out("Softmax", x)
      .Out("Loss", F32({2, 1}, {log(4), log(8)}));
  with_softmax(x, I64({2, 1}, {0, 1}))
      .Attr("use_softmax", false)
      .Out("Softmax", x)
      .Out("Loss", F32({2, 1}, {log(4), log(2)}));
  with_softmax(F32({1, 2, 2}, {0, 0, log(3), 0}), I64({1, 1, 2}, {0, 1}))
      .Attr("axis", 1)
      .Out("Softmax")
      .Out("Loss", F32({1, 1, 2}, {log(4), log(2)}));
  with_softmax(logits, I64({2, 1}, {0, -1}))
      .Out("Softmax")
      .Out("Loss")
      .Fails("holds -1 at position 1");

  const auto likelihood = [](const char* reduction, const Value& label) -> OpRow& {
    return Row("nll_loss")
        .In("X", F32({1, 2, 3}, {-1, -2, -3, -4, -5, -6}))
        .In("Label", label)
        .In("Weight", F32({2}, {1, 3}))
        .Attr("reduction", reduction);
  };
  const Value picks = I64({1, 3}, {1, -100, 0});
  likelihood("none", picks).Out("Out", F32({1, 3}, {12, 0, 3})).Out("Total_weight");
  likelihood("sum", picks).Out("Out", F32({}, {15})).Out("Total_weight", F32({}, {4}));
  likelihood("mean", picks).Out("Out", F32({}, {3.75})).Out("Total_weight");
  likelihood("mean", I64({1, 3}, {2})).Out("Out").Fails("holds 2 at position 0");

  Row("bpr_loss")
      .In("X", F32({1, 3}, {log(3), 0, 0}))
      .In("Label", I64({1, 1}, {1}))
      .Out("Y", F32({1, 1}, {log(8) / 2}));
  Row("bpr_loss").In("X", x).In("Label", I64({2, 1}, {2})).Out("Y").Fails("holds 2 at position 0");

  const Value hot = F32({2, 2}, {1, 0, 0, 1});
  Row("label_smooth")
      .In("X", hot)
      .Attr("epsilon", 0.5F)
      .Out("Out", F32({2, 2}, {0.75, 0.25, 0.25, 0.75}));
  Row("label_smooth")
      .In("X", hot)
      .In("PriorDist", F32({1, 2}, {1, 0}))
      .Attr("epsilon", 0.5F)
      .Out("Out", F32({2, 2}, {1, 0, 0.5, 0.5}));
  Row("label_smooth").In("X", hot).In("PriorDist", hot).Out("Out").Fails("must have 2 elements");
}

}  // namespace oarlock::harness
