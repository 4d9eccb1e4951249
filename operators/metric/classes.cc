// Metrics of predicted classes and of rankings.
#include <algorithm>
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/metric/accuracy.h"
#include "kernels/sparse/group_ids.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

struct Accuracy final : OperatorWithKernel {
  In scores, indices, label;
  Out accuracy, correct, total;

  void Describe(Schema& s) override {
    s.Doc("The share of rows whose label is among their top guesses.");
    s.Input("Out", scores, "the values from top_k, which are not read").Optional().ShapeOnly();
    s.Input("Indices", indices, "[rows, k]").As(DataType::kInt64);
    s.Input("Label", label, "[rows, 1]").As(DataType::kInt64);
    s.Output("Accuracy", accuracy, "a float32 scalar").AnyType();
    s.Output("Correct", correct, "int32").Optional().AnyType();
    s.Output("Total", total, "int32").Optional().AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(indices, 2);
    c.RequireNumel(label, c.dims(indices)[0]);
    c.Set(accuracy, DataType::kFloat32, {});
    c.Set(correct, DataType::kInt32, {});
    c.Set(total, DataType::kInt32, {});
  }
  void Compute(Frame& f) const {
    const Dims& dims = f.dims(indices);
    f.Reduce(1, dims[0],
             CountCorrect{{},
                          dims[0],
                          dims[1],
                          f.Read<int64_t>(indices),
                          f.Read<int64_t>(label),
                          f.Write<float>(accuracy),
                          f.Write<int32_t>(correct),
                          f.Write<int32_t>(total)});
  }
};

struct PrecisionRecall final : OperatorWithKernel {
  enum Count : uint8_t {
    kTruePositives,
    kFalsePositives,
    kTrueNegatives,
    kFalseNegatives,
    kCounts
  };

  In scores, indices, labels, weights, states_in;
  Out batch_metrics, all_metrics, states;
  int64_t classes;

  void Describe(Schema& s) override {
    s.Doc("Precision, recall and F1: first as means over the classes, then over all rows.");
    s.Attr("class_number", classes, 1).Required().Within(1, INT32_MAX);
    s.Input("MaxProbs", scores, "gives the type of the counts");
    s.Input("Indices", indices, "the predicted class of each row").As(DataType::kInt64);
    s.Input("Labels", labels).As(DataType::kInt64);
    s.Input("Weights", weights, "one for each row").Optional();
    s.Input("StatesInfo", states_in,
            "[classes, 4]: true and false positives, true and false negatives")
        .Optional();
    s.Output("BatchMetrics", batch_metrics, "float64 [6]").AnyType();
    s.Output("AccumMetrics", all_metrics, "the same, with StatesInfo counted").AnyType();
    s.Output("AccumStatesInfo", states, "StatesInfo, with this batch counted");
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireNumel(labels, c.numel(indices));
    c.RequireNumel(weights, c.numel(indices));
    c.RequireDims(states_in, {classes, kCounts});
    c.Set(batch_metrics, DataType::kFloat64, {6});
    c.Set(all_metrics, DataType::kFloat64, {6});
    c.Set(states, c.dtype(scores), {classes, kCounts});
  }

  void WriteMetrics(const std::vector<double>& counts, double* metrics) const {
    const auto share = [](double hits, double misses) {
      return hits + misses > 0 ? hits / (hits + misses) : 1;
    };
    double totals[kCounts] = {};
    metrics[0] = metrics[1] = 0;
    for (int64_t i = 0; i < classes; ++i) {
      const double* row = &counts[i * kCounts];
      metrics[0] += share(row[kTruePositives], row[kFalsePositives]) / static_cast<double>(classes);
      metrics[1] += share(row[kTruePositives], row[kFalseNegatives]) / static_cast<double>(classes);
      std::transform(row, row + kCounts, totals, totals, std::plus());
    }
    metrics[3] = share(totals[kTruePositives], totals[kFalsePositives]);
    metrics[4] = share(totals[kTruePositives], totals[kFalseNegatives]);
    for (double* m : {metrics, metrics + 3})
      m[2] = m[0] + m[1] > 0 ? 2 * m[0] * m[1] / (m[0] + m[1]) : 0;
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t* predicted = ReadIds(f, indices, {0, classes});
    const int64_t* wanted = ReadIds(f, labels, {0, classes});
    std::vector<double> counts(classes * kCounts);
    double total = 0;
    for (int64_t row = 0; row < f.numel(indices); ++row) {
      const double weight = weights ? f.Read<T>(weights)[row] : 1;
      const bool right = predicted[row] == wanted[row];
      counts[predicted[row] * kCounts + (right ? kTruePositives : kFalsePositives)] += weight;
      if (!right) counts[wanted[row] * kCounts + kFalseNegatives] += weight;
      total += weight;
    }
    for (auto row = counts.begin(); row != counts.end(); row += kCounts)
      row[kTrueNegatives] = total - std::reduce(row, row + kCounts);
    WriteMetrics(counts, f.Write<double>(batch_metrics));
    if (states_in)
      std::transform(counts.begin(), counts.end(), f.Read<T>(states_in), counts.begin(),
                     std::plus());
    WriteMetrics(counts, f.Write<double>(all_metrics));
    std::ranges::copy(counts, f.Write<T>(states));
  }
};

struct PositiveNegativePair final : OperatorWithKernel {
  enum Order : uint8_t { kRight, kWrong, kTied, kOrders };

  In score, label, query, weight, before[kOrders];
  Out pairs[kOrders];
  int64_t column;

  void Describe(Schema& s) override {
    s.Doc(
        "Counts the pairs of rows of one query that their scores put in the order of their labels. "
        "Pairs with equal scores are neutral, and also negative.");
    s.Attr("column", column, 0, "of Score; below 0 counts from the last");
    s.Input("Score", score, "[rows, columns]");
    s.Input("Label", label);
    s.Input("QueryID", query).As(DataType::kInt64);
    s.Input("Weight", weight, "a pair counts for the mean of its two").Optional();
    for (int order = 0; const char* name : {"PositivePair", "NegativePair", "NeutralPair"}) {
      s.Input(Cat("Accumulate", name), before[order], "added to the count").Optional();
      s.Output(name, pairs[order++]);
    }
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(score, 2);
    const int64_t columns = c.dims(score)[1];
    c.Require(score, columns < 0 || (column >= -columns && column < columns), "must have column ",
              column);
    for (const Slot slot : {label, query, weight}) c.RequireNumel(slot, c.dims(score)[0]);
    for (const Slot slot : before) c.RequireNumel(slot, 1);
    for (const Slot slot : pairs) c.Set(slot, c.dtype(score), {1});
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t columns = f.dims(score)[1];
    const T* scores = f.Read<T>(score);
    const T* labels = f.Read<T>(label);
    const T* weights = f.Read<T>(weight);
    const auto score_of = [&](int64_t row) {
      return scores[row * columns + (column < 0 ? column + columns : column)];
    };
    const IdGroups groups = GroupIds(f, f.Read<int64_t>(query), f.numel(query));
    double counts[kOrders] = {};
    for (int64_t group = 0; group < groups.count; ++group) {
      for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
        for (int64_t j = groups.offsets[group]; j < i; ++j) {
          const int64_t a = groups.members[i];
          const int64_t b = groups.members[j];
          if (labels[a] == labels[b]) continue;
          const double pair = weight ? (weights[a] + weights[b]) / 2 : 1;
          if (score_of(a) == score_of(b)) counts[kTied] += pair;
          counts[(labels[a] > labels[b] ? score_of(a) > score_of(b) : score_of(a) < score_of(b))
                     ? kRight
                     : kWrong] += pair;
        }
      }
    }
    for (int order = 0; order < kOrders; ++order) {
      *f.Write<T>(pairs[order]) =
          static_cast<T>(counts[order] + (before[order] ? *f.Read<T>(before[order]) : 0));
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Accuracy>("accuracy");
  r.Add<PrecisionRecall, float, double>("precision_recall").HostOnly();
  r.Add<PositiveNegativePair, float, double>("positive_negative_pair").HostOnly();
}

}  // namespace oarlock
