// Connectionist temporal classification: its loss, and the collapse of a path to its labels.
#include "kernels/loss/ctc.h"

#include <algorithm>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/nn/softmax.h"
#include "operators/sequence/spans.h"

namespace oarlock {
namespace {

struct WarpCtc final : OperatorWithKernel {
  In logits, label, logits_length, label_length;
  Out loss, slopes;
  int64_t blank;
  bool by_steps;

  void Describe(Schema& s) override {
    s.Doc("The CTC loss of each sequence. It is 0 where the labels do not fit in the steps.");
    s.Attr("blank", blank, 0).AtLeast(0);
    s.Attr("norm_by_times", by_steps, false, "divide the gradient by the number of steps");
    s.Input("Logits", logits, "[rows, classes] with LoD, or [steps, sequences, classes]").Grad();
    s.Input("Label", label, "[labels, 1] with LoD, or [sequences, labels]").As(DataType::kInt64);
    s.Input("LogitsLength", logits_length, "for padded Logits").Optional().Host();
    s.Input("LabelLength", label_length, "for a padded Label").Optional().Host();
    s.Output("Loss", loss, "[sequences, 1]").Grad();
    s.Output("WarpCTCGrad", slopes, "the gradient of each loss, like Logits").Optional().Saved();
  }
  int64_t CheckLogits(const ShapeContext& c) const {
    c.RequireRank(logits, logits_length ? 3 : 2);
    c.Require(logits, c.dims(logits).back() < 0 || blank < c.dims(logits).back(),
              "must have more than ", blank, " classes");
    return RequireSequences(c, logits, logits_length, true);
  }
  void InferShape(ShapeContext& c) const override {
    const int64_t count = CheckLogits(c);
    c.Require(label, Agree(RequireTokenSequences(c, label, label_length), count), "must have ",
              count, " sequences");
    c.Set(loss, c.dtype(logits), {count, 1});
    c.Set(slopes, c.dtype(logits), c.dims(logits));
  }
  void InferGradShape(ShapeContext& c) const override {
    c.RequireNumel(loss.grad, CheckLogits(c));
    c.Require(slopes, Agree(c.dims(slopes), c.dims(logits)), "must have dims ", c.dims(logits));
    c.SetLike(logits.grad, logits);
  }
  int64_t Stride(const Frame& f) const { return f.dims(logits).width(); }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t classes = f.dims(logits).back();
    const std::vector<Span> labelled = SpansOf(f, label, label_length);
    const int64_t* labels = ReadTags(f, label, labelled, classes);
    T* logs = f.Scratch<T>(f.numel(logits));
    LogSoftmax(f, Around(f.dims(logits), -1), f.Read<T>(logits), logs);
    T* losses = f.Write<T>(loss);
    T* grad = f.Write<T>(slopes);
    T* chances = f.Scratch<T>(f.numel(logits));
    Activate(f, Activation{Activation::kExp}, logs, chances, f.numel(logits));
    if (slopes) f.context().Zero(grad, f.numel(slopes));
    ForEachSpan(
        SpansOf(f, logits, logits_length, true), 20 * classes + 1000, [&](int64_t i, Span span) {
          const int64_t first = span.length > 0 ? span.begin * classes : 0;
          losses[i] =
              CtcLoss<T>({{labels + labelled[i].begin, static_cast<size_t>(labelled[i].length)},
                          blank,
                          span.length,
                          Stride(f),
                          classes,
                          logs + first,
                          chances + first,
                          slopes ? grad + first : nullptr});
        });
  }

  template <class T>
  void Backward(Frame& f) const {
    if (!logits.grad) return;
    const int64_t classes = f.dims(logits).back();
    const T* from = f.Read<T>(slopes);
    T* to = f.Write<T>(logits.grad);
    if (logits_length) f.context().Zero(to, f.numel(logits));
    ForEachSpan(SpansOf(f, logits, logits_length, true), classes, [&](int64_t i, Span span) {
      for (int64_t step = 0; step < span.length; ++step) {
        const T scale = f.Read<T>(loss.grad)[i] / static_cast<T>(by_steps ? span.length : 1);
        const int64_t first = span.begin * classes + step * Stride(f);
        for (int64_t j = first; j < first + classes; ++j) to[j] = from[j] * scale;
      }
    });
  }
};

struct CtcAlign final : OperatorWithKernel {
  In x, length;
  Out out, out_length;
  int64_t blank, pad;
  bool merges;

  void Describe(Schema& s) override {
    s.Doc("Drops the blanks of each sequence, after merging repeated tokens.");
    s.Attr("blank", blank, 0);
    s.Attr("merge_repeated", merges, true);
    s.Attr("padding_value", pad, 0);
    s.Input("Input", x, "[rows, 1] with LoD, or [sequences, steps]");
    s.Input("InputLength", length, "for a padded Input").Optional().Host();
    s.Output("Output", out, "ragged or padded, as Input is");
    s.Output("OutputLength", out_length, "[sequences, 1]").Optional();
  }
  void InferShape(ShapeContext& c) const override {
    c.Set(out_length, c.dtype(x), {RequireTokenSequences(c, x, length), 1});
    if (length) return c.Set(out, c.dtype(x), c.dims(x));
    c.Set(out, c.dtype(x), {kUnknown, 1}, c.running() ? LoD() : LoD::Unknown(1));
  }
  template <class T>
  void Compute(Frame& f) const {
    const T* tokens = f.Read<T>(x);
    T* kept = length ? f.Write<T>(out) : f.Scratch<T>(f.numel(x));
    std::fill_n(kept, f.numel(x), static_cast<T>(pad));
    Offsets offsets{0};
    for (const auto& [begin, steps] : SpansOf(f, x, length)) {
      T* to = kept + (length ? begin : offsets.back());
      int64_t count = 0;
      for (int64_t i = begin; i < begin + steps; ++i) {
        if (tokens[i] != blank && !(merges && i > begin && tokens[i] == tokens[i - 1]))
          to[count++] = tokens[i];
      }
      if (out_length) f.Write<T>(out_length)[offsets.size() - 1] = static_cast<T>(count);
      offsets.push_back(offsets.back() + count);
    }
    if (length) return;
    f.Allocate(out, {offsets.back(), 1}, LoD::OneLevel(offsets));
    f.context().Copy(f.Write<T>(out), kept, offsets.back());
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<WarpCtc, float, double>("warpctc").HostOnly();
  r.Add<CtcAlign, int32_t, int64_t>("ctc_align").HostOnly();
}

}  // namespace oarlock
