// Linear-chain conditional random fields. Transition has a row of start scores, a row of end
// scores, and then a row for each tag with the scores of the tags that may follow it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/gemm.h"
#include "kernels/simd/sequence.h"
#include "kernels/tensor/transpose.h"
#include "operators/sequence/spans.h"

namespace oarlock {
namespace {

struct CrfOperator : OperatorWithKernel {
  In emission, transition, label, length;

  void DescribeScores(Schema& s, bool has_grad) {
    s.Input("Emission", emission, "[rows, tags] with LoD, or [sequences, steps, tags] with Length")
        .has_grad = has_grad;
    s.Input("Transition", transition,
            "[2 + tags, tags]: start scores, end scores, then from each tag")
        .has_grad = has_grad;
    s.Input("Length", length, "[sequences]").Optional().Host();
  }
  int64_t Tags(const ShapeContext& c) const { return c.dims(emission).back(); }
  int64_t Rows(const ShapeContext& c) const {
    return c.dims(emission).Product(0, c.rank(emission) - 1);
  }
  // Returns the number of sequences.
  int64_t CheckScores(const ShapeContext& c) const {
    c.RequireRank(emission, length ? 3 : 2);
    c.Require(emission, Tags(c) != 0, "must have a tag");
    c.RequireDims(transition, {DimAdd(Tags(c), 2), Tags(c)});
    c.RequireNumel(label, Rows(c));
    return RequireSequences(c, emission, length);
  }
};

// The forward and backward sums are over exponentials, and are scaled to 1 at each step.
struct LinearChainCrf final : CrfOperator {
  Out loss, alpha, emission_exps, transition_exps;

  void Describe(Schema& s) override {
    s.Doc("The negative log likelihood of each sequence's tags under a CRF.");
    DescribeScores(s, true);
    s.Input("Label", label, "a tag for each step").As(DataType::kInt64).Saved();
    s.Output("LogLikelihood", loss, "[sequences, 1]").Grad();
    s.Output("Alpha", alpha, "the forward sums, scaled to 1").Saved();
    s.Output("EmissionExps", emission_exps, "exp(Emission - the largest in its row)").Saved();
    s.Output("TransitionExps", transition_exps).Saved();
  }
  void InferShape(ShapeContext& c) const override {
    c.Set(loss, c.dtype(emission), {CheckScores(c), 1});
    for (const Slot slot : {alpha, emission_exps}) c.Set(slot, c.dtype(emission), c.dims(emission));
    c.Set(transition_exps, c.dtype(emission), c.dims(transition));
  }

  void InferGradShape(ShapeContext& c) const override {
    Require(emission && transition, "it needs the inputs Emission and Transition");
    OperatorWithKernel::InferGradShape(c);
  }

  template <class T>
  static T Dot(const T* a, const T* b, int64_t count) {
    return std::transform_reduce(a, a + count, b, T{0});
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t tags = Tags(f);
    const std::vector<Span> spans = SpansOf(f, emission, length);
    const int64_t* path = ReadTags(f, label, spans, tags);
    const T* x = f.Read<T>(emission);
    const T* w = f.Read<T>(transition);
    T* exps = f.Write<T>(emission_exps);
    T* w_exps = f.Write<T>(transition_exps);
    T* sums = f.Write<T>(alpha);
    T* losses = f.Write<T>(loss);
    T* largest = f.Scratch<T>(Rows(f));
    if (length) f.context().Zero(sums, f.numel(alpha));
    for (int64_t row = 0; row < Rows(f); ++row) {
      const T top = largest[row] = *std::max_element(x + row * tags, x + (row + 1) * tags);
      for (int64_t i = row * tags; i < (row + 1) * tags; ++i) exps[i] = x[i] - top;
    }
    Activate<T>(f, {Activation::kExp}, exps, exps, f.numel(emission));
    Activate<T>(f, {Activation::kExp}, w, w_exps, f.numel(transition));
    ForEachSpan(spans, tags * (8 + tags / 8), [&](int64_t i, Span span) {
      double total = 0;
      for (int64_t row = span.begin; row < span.begin + span.length; ++row) {
        const bool first = row == span.begin;
        T* sum = sums + row * tags;
        if (!first)
          Gemm(f, 1, tags, tags, Matrix(sum - tags, tags), Matrix(w_exps + 2 * tags, tags), sum);
        const T* reach = first ? w_exps : sum;
        const T scale = Dot(reach, exps + row * tags, tags);
        for (int64_t j = 0; j < tags; ++j) sum[j] = reach[j] * exps[row * tags + j] / scale;
        total += std::log(scale) + (largest[row] - x[row * tags + path[row]]) -
                 w[(first ? 0 : path[row - 1] + 2) * tags + path[row]];
        if (row + 1 == span.begin + span.length)
          total += std::log(Dot<T>(sum, w_exps + tags, tags)) - w[tags + path[row]];
      }
      losses[i] = static_cast<T>(total);
    });
  }

  template <class T>
  void Backward(Frame& f) const {
    const int64_t tags = Tags(f);
    const std::vector<Span> spans = SpansOf(f, emission, length);
    const int64_t* path = ReadTags(f, label, spans, tags);
    const T* sums = f.Read<T>(alpha);
    const T* exps = f.Read<T>(emission_exps);
    const T* w_exps = f.Read<T>(transition_exps);
    const T* dloss = f.Read<T>(loss.grad);
    T* dx = emission.grad ? f.Write<T>(emission.grad) : f.Scratch<T>(f.numel(alpha));
    // The chance of going from i at a row to j at the next is Alpha[i] * exp(w[i, j]) * onward[j].
    T* onward = f.Scratch<T>(f.numel(alpha));
    T* reversed = f.Scratch<T>(tags * tags);
    T* betas = f.Scratch<T>(std::ssize(spans) * tags);
    f.context().Zero(dx, f.numel(alpha));
    f.context().Zero(onward, f.numel(alpha));
    Transpose(f, sizeof(T), {tags, tags}, {1, 0}, w_exps + 2 * tags, reversed);
    ForEachSpan(spans, tags * (8 + tags / 8), [&](int64_t i, Span span) {
      T* beta = betas + i * tags;
      std::copy_n(w_exps + tags, tags, beta);
      for (int64_t row = span.begin + span.length - 1; row >= span.begin; --row) {
        T* next = onward + row * tags;
        const T scale = 1 / Dot<T>(sums + row * tags, beta, tags);
        for (int64_t j = 0; j < tags; ++j) {
          beta[j] *= scale;
          next[j] *= scale * dloss[i];
          dx[row * tags + j] = sums[row * tags + j] * beta[j] * dloss[i];
        }
        dx[row * tags + path[row]] -= dloss[i];
        if (row == span.begin) break;
        std::transform(beta, beta + tags, exps + row * tags, next - tags, std::multiplies());
        Gemm(f, 1, tags, tags, Matrix(next - tags, tags), Matrix(reversed, tags), beta);
      }
    });
    if (!transition.grad) return;
    T* dw = f.Write<T>(transition.grad);
    std::fill_n(dw, 2 * tags, T{0});
    Gemm(f, tags, tags, Rows(f), Transposed(sums, tags), Matrix(onward, tags), dw + 2 * tags);
    for (int64_t i = 2 * tags; i < f.numel(transition); ++i) dw[i] *= w_exps[i];
    for (int64_t i = 0; i < std::ssize(spans); ++i) {
      const int64_t first = spans[i].begin;
      const int64_t last = first + spans[i].length - 1;
      for (int64_t j = 0; first <= last && j < tags; ++j) {
        dw[j] += dx[first * tags + j];
        dw[tags + j] += dx[last * tags + j];
      }
      for (int64_t row = first; row < last; ++row)
        dw[(path[row] + 2) * tags + path[row + 1]] -= dloss[i];
    }
  }
};

struct CrfDecoding final : CrfOperator {
  Out path;

  void Describe(Schema& s) override {
    s.Doc("The likeliest tags of each sequence under a CRF.");
    DescribeScores(s, false);
    s.Input("Label", label, "with it, the output is 1 where the tag is this one, and else 0")
        .Optional()
        .As(DataType::kInt64);
    s.Output("ViterbiPath", path, "int64 [rows, 1], or [sequences, steps] padded with 0").AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    CheckScores(c);
    c.Set(path, DataType::kInt64, length ? c.dims(emission).Slice(0, 2) : Dims{Rows(c), 1},
          length ? LoD() : c.lod(emission));
  }

  // Only scores are kept on the way forward; the few choices on the best path are found again.
  template <class T>
  void Compute(Frame& f) const {
    const int64_t tags = Tags(f);
    const T* x = f.Read<T>(emission);
    const T* w = f.Read<T>(transition);
    const auto* labels = f.Read<int64_t>(label);
    auto* best = f.Write<int64_t>(path);
    T* scores = f.Scratch<T>(f.numel(emission));
    if (length) f.context().Zero(best, Rows(f));
    ForEachSpan(SpansOf(f, emission, length), tags * (4 + tags / 8), [&](int64_t, Span span) {
      if (span.length == 0) return;
      const int64_t last = span.begin + span.length - 1;
      std::transform(w, w + tags, x + span.begin * tags, scores + span.begin * tags, std::plus());
      for (int64_t row = span.begin; row < last; ++row) {
        BestScoresOnLanes<T>(tags, scores + row * tags, w + 2 * tags, x + (row + 1) * tags,
                             scores + (row + 1) * tags);
      }
      for (int64_t row = last, tag = 0; row >= span.begin; --row) {
        T* score = scores + row * tags;
        for (int64_t i = 0; i < tags; ++i)
          score[i] += row == last ? w[tags + i] : w[(i + 2) * tags + tag];
        tag = std::max_element(score, score + tags) - score;
        best[row] = labels != nullptr ? int64_t{labels[row] == tag} : tag;
      }
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<LinearChainCrf, float, double>("linear_chain_crf").HostOnly();
  r.Add<CrfDecoding, float, double>("crf_decoding").HostOnly();
}

}  // namespace oarlock
