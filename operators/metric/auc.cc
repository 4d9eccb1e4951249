#include "kernels/metric/auc.h"

#include "framework/op/registry.h"
#include "operators/loss/checked_probabilities.h"

namespace oarlock {
namespace {

struct Auc final : OperatorWithKernel {
  In predict, label, positives_in, negatives_in, tag_weight;
  Out auc, positives, negatives;
  int64_t thresholds, steps;

  void Describe(Schema& s) override {
    s.Doc("Adds a batch to the histograms of scores, and gives the area under their ROC curve.");
    s.Attr("num_thresholds", thresholds, 4095, "there is one bucket more").Within(0, INT32_MAX);
    s.Attr("slide_steps", steps, 1, "the latest batches that count; 0 for all")
        .Within(0, INT32_MAX);
    s.Only("curve", "ROC");
    s.Input("Predict", predict, "[rows, 1 or 2]; the last column is the score");
    s.Input("Label", label, "above 0 for a positive row; rows below 0 are left out")
        .As(DataType::kInt64);
    s.Input("StatPos", positives_in).As(DataType::kInt64);
    s.Input("StatNeg", negatives_in).As(DataType::kInt64);
    s.Input("InsTagWeight", tag_weight, "the batch is left out if this starts with 0")
        .Optional()
        .Host();
    s.Output("AUC", auc, "a float64 scalar").Optional().AnyType();
    s.Output("StatPosOut", positives).InPlace(positives_in).As(DataType::kInt64);
    s.Output("StatNegOut", negatives).InPlace(negatives_in).As(DataType::kInt64);
  }

  int64_t buckets() const { return thresholds + 1; }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(predict, 2);
    c.Require(predict, c.dims(predict)[1] != 0 && c.dims(predict)[1] <= 2,
              "must have 1 or 2 columns");
    c.RequireNumel(label, c.dims(predict)[0]);
    // Paddle's layers differ on whether the state has room for a sum and a count of batches.
    if (c.numel(positives_in) != (steps + 1) * buckets() + 1) {
      c.RequireNumel(positives_in, std::max<int64_t>(steps, 1) * buckets());
    }
    c.RequireNumel(negatives_in, c.numel(positives_in));
    c.Set(auc, DataType::kFloat64, {});
    DropSpareCount(c);
  }

  // As in Paddle, state without a window loses the room for a count.
  void DropSpareCount(ShapeContext& c) const {
    if (steps > 0 || c.numel(positives) <= buckets()) return;
    for (const Slot state : {positives, negatives}) c.Set(state, DataType::kInt64, {1, buckets()});
  }

  // Returns the histogram of the window.
  const int64_t* Slide(Frame& f, Slot slot, int64_t* batch) const {
    auto* state = f.Write<int64_t>(slot);
    if (f.numel(slot) == steps * buckets()) {
      f.ForEach(buckets(), SlideQueue{buckets(), steps, batch, state}, steps);
      return batch;
    }
    f.ForEach(buckets(), SlideRing{buckets(), steps, batch, state});
    f.ForEach(1, CountBatch{state + (steps + 1) * buckets()});
    return state + steps * buckets();
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t width = f.dims(predict)[1];
    const bool filler = tag_weight && f.numel(tag_weight) > 0 && f.Fetch<float>(tag_weight)[0] == 0;
    if (!filler) RequireProbabilities<T>(f, predict, width);
    const auto count = [&](int64_t* to_positives, int64_t* to_negatives) {
      f.ForEach(filler ? 0 : f.numel(label),
                CountScores<T>{width, thresholds, f.Read<T>(predict), f.Read<int64_t>(label),
                               to_positives, to_negatives},
                1);
    };
    const auto finish = [&](const int64_t* all_positives, const int64_t* all_negatives) {
      if (auc) AreaUnderCurve(f, all_positives, all_negatives, buckets(), f.Write<double>(auc));
    };
    if (steps == 0) {
      DropSpareCount(f);
      count(f.Write<int64_t>(positives), f.Write<int64_t>(negatives));
      return finish(f.Read<int64_t>(positives), f.Read<int64_t>(negatives));
    }
    auto* batch = f.Scratch<int64_t>(2 * buckets());
    f.context().Zero(batch, 2 * buckets());
    count(batch, batch + buckets());
    finish(Slide(f, positives, batch), Slide(f, negatives, batch + buckets()));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Auc, float, double>("auc"); }

}  // namespace oarlock
