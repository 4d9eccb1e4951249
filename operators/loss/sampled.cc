// Stand-ins for a softmax over very many classes. The host picks the rows of the weight to be
// scored.
#include "kernels/loss/sampled.h"

#include <bit>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/math/random.h"
#include "kernels/sparse/group_ids.h"
#include "operators/sparse/checked_ids.h"

namespace oarlock {
namespace {

struct SampledLoss : OperatorWithKernel {
  In x, weight, bias, label;
  Out loss, scores, samples;
  bool sparse;

  void DescribeLayer(Schema& s, const char* x_name, const char* weight_name) {
    s.Attr("is_sparse", sparse, false, "the gradient of the weight is a SelectedRows");
    s.Ignore({"remote_prefetch", "trainer_id", "height_sections", "epmap", "table_names"});
    s.Input(x_name, x, "[rows, width]").Grad().Saved();
    s.Input(weight_name, weight, "a row for each class or node").Grad().Saved().Sparse();
    s.Input("Bias", bias, "a value for each row of the weight").Optional().Grad();
    if (!sparse) return;
    s.GradientOps([weight_name](const OpDesc& op, GradientBuilder& builder) {
      builder.SetSparse(op.OnlyInput(weight_name));
      builder.EmitDefault();
    });
  }

  // Checks the inputs that are the op's own, and returns the picks of each row.
  virtual int64_t CheckPicks(const ShapeContext& c) const = 0;

  Dims ScoreDims(const ShapeContext& c) const {
    c.RequireRank(x, 2);
    c.Require(weight, !c.is_sparse(weight), "must be dense");
    c.RequireDims(weight, {kUnknown, c.dims(x)[1]});
    c.Require(weight, c.dims(weight)[0] != 0, "must have a row");
    c.RequireNumel(bias, c.dims(weight)[0]);
    return {c.dims(x)[0], CheckPicks(c)};
  }

  void InferShape(ShapeContext& c) const override {
    const Dims dims = ScoreDims(c);
    c.Set(loss, c.dtype(x), dims.With(1, 1), c.lod(x));
    c.Set(scores, c.dtype(x), dims);
    c.Set(samples, DataType::kInt64, dims);
  }

  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(scores), "it needs the saved outputs of the forward op");
    const Dims dims = ScoreDims(c);
    c.RequireNumel(loss.grad, dims[0]);
    c.RequireDims(scores, dims);
    c.RequireDims(samples, dims);
    c.SetLike(x.grad, x);
    c.SetLike(bias.grad, bias);
    if (!sparse) return c.SetLike(weight.grad, weight);
    c.SetSparse(weight.grad, c.dtype(x), {dims.numel(), c.dims(x)[1]}, c.dims(weight)[0]);
  }

  template <class T>
  T* Logits(Frame& f, const int64_t* ids, int64_t picks) const {
    const int64_t count = f.dims(x)[0] * picks;
    const int64_t width = f.dims(x)[1];
    T* logits = scores ? f.Write<T>(scores) : f.Scratch<T>(count);
    f.Reduce(count, width,
             PickedLogits<T>{
                 {}, picks, width, ids, f.Read<T>(x), f.Read<T>(weight), f.Read<T>(bias), logits});
    return logits;
  }

  template <class T>
  void LogitsBackward(Frame& f, const int64_t* ids, const T* dlogits) const {
    const int64_t count = f.numel(scores);
    const int64_t picks = f.dims(scores)[1];
    const int64_t width = f.dims(x)[1];
    const auto add_up = [&](Slot grad, int64_t columns, const T* rows) {
      f.context().Zero(f.Write<T>(grad), f.numel(grad));
      ScatterAddRows(f, ids, count, columns, rows, f.Write<T>(grad));
    };
    if (x.grad)
      ForEachRun(
          f, f.numel(x),
          PickedInputGrad<T>{width, picks, ids, f.Read<T>(weight), dlogits, f.Write<T>(x.grad)},
          2 * picks);
    if (bias.grad) add_up(bias.grad, 1, dlogits);
    if (!weight.grad) return;
    T* rows = sparse ? f.Write<T>(weight.grad) : f.Scratch<T>(count * width);
    ForEachRun(f, count * width, PickedWeightGrad<T>{width, picks, f.Read<T>(x), dlogits, rows});
    sparse ? f.context().Copy(f.WriteRows(weight.grad), ids, count)
           : add_up(weight.grad, width, rows);
  }
};

struct Nce final : SampledLoss {
  enum Sampler : uint8_t { kUniform, kLogUniform, kCustom };

  In row_weights, chances, aliases, alias_chances;
  int64_t classes, negatives, seed;
  int sampler;
  std::vector<int64_t> fixed;

  void Describe(Schema& s) override {
    s.Doc("Noise-contrastive estimation: tells each row's labels from classes drawn at random.");
    DescribeLayer(s, "Input", "Weight");
    s.Attr("num_total_classes", classes, 1).Required().AtLeast(1);
    s.Attr("num_neg_samples", negatives, 10).Within(1, INT32_MAX);
    s.Attr("sampler", sampler, kUniform, "0 uniform, 1 log-uniform, 2 by CustomDistProbs")
        .Within(kUniform, kCustom);
    s.Attr("seed", seed, 0);
    s.Attr("custom_neg_classes", fixed, {}, "used in place of drawn ones")
        .Within(0, static_cast<double>(classes - 1));
    s.Input("Label", label, "[rows, labels]").As(DataType::kInt64);
    s.Input("SampleWeight", row_weights, "one for each row").Optional().Saved();
    s.Input("CustomDistProbs", chances, "one for each class").Optional().Host();
    s.Input("CustomDistAlias", aliases, "the table of Walker's alias method").Optional().Host();
    s.Input("CustomDistAliasProbs", alias_chances, "the chance of keeping a class over its alias")
        .Optional()
        .Host();
    s.Output("Cost", loss, "[rows, 1]").Grad();
    s.Output("SampleLogits", scores, "the sigmoid of each score").Optional().Saved();
    s.Output("SampleLabels", samples, "each row's labels, then its drawn classes")
        .Optional()
        .Saved()
        .AnyType();
    if (fixed.empty()) s.Random();
    Require(fixed.empty() || std::ssize(fixed) == negatives,
            "attribute custom_neg_classes must have ", negatives, " values");
  }
  int64_t Truths(const ShapeContext& c) const { return c.dims(label).width(); }
  int64_t Picks(const ShapeContext& c) const { return DimAdd(Truths(c), negatives); }
  int64_t CheckPicks(const ShapeContext& c) const override {
    c.RequireRankAtLeast(label, 1);
    c.RequireDims(label, c.dims(label).With(0, c.dims(x)[0]));
    c.RequireDims(weight, {classes, kUnknown});
    c.RequireNumel(row_weights, c.dims(x)[0]);
    Require(sampler != kCustom || (chances && aliases && alias_chances),
            "sampler 2 needs the three CustomDist inputs");
    for (const Slot table : {chances, aliases, alias_chances}) c.RequireNumel(table, classes);
    return Picks(c);
  }

  static double Entry(const Frame& f, Slot table, int64_t i) {
    return VisitType(f.dtype(table), [&]<class Stored>(Stored) {
      return static_cast<double>(f.Read<Stored>(table)[i]);
    });
  }
  // As in Paddle, the log-uniform sampler never draws the last class.
  int64_t Draw(const Frame& f, const RandomStream& random, int64_t i) const {
    const auto share = random.Uniform<double>(2 * i);
    if (sampler == kLogUniform)
      return std::clamp<int64_t>(static_cast<int64_t>(std::pow(classes, share)) - 1, 0,
                                 classes - 1);
    const auto drawn = static_cast<int64_t>(random.Below(2 * i + 1, classes));
    if (sampler == kUniform || share <= Entry(f, alias_chances, drawn)) return drawn;
    const double alias = Entry(f, aliases, drawn);
    if (alias >= 0 && alias < static_cast<double>(classes)) return static_cast<int64_t>(alias);
    if (alias != -1)
      Fail(f.NameOf(aliases), " holds ", alias, " at position ", drawn, ", which is outside [-1, ",
           classes, ')');
    return drawn;
  }
  double Chance(const Frame& f, int64_t id) const {
    if (sampler == kCustom) return Entry(f, chances, id);
    return sampler == kUniform ? 1 / static_cast<double>(classes)
                               : std::log1p(1 / static_cast<double>(id + 1)) / std::log(classes);
  }
  template <class T>
  NoiseContrast<T> Contrast(Frame& f, const std::vector<int64_t>& ids) const {
    std::vector<T> noise(ids.size());
    std::ranges::transform(ids, noise.begin(), [&](int64_t id) {
      return static_cast<T>(Chance(f, id) * static_cast<double>(negatives));
    });
    return {Picks(f), Truths(f), f.context().Upload(noise), f.Read<T>(row_weights)};
  }

  template <class T>
  void Compute(Frame& f) const {
    ReadIds(f, label, {0, classes});
    const std::vector<int64_t> labels = f.Fetch<int64_t>(label);
    const RandomKey key = f.Random(seed);
    const RandomStream random(key.seed, key.stream);
    const int64_t truths = Truths(f);
    std::vector<int64_t> ids;
    for (int64_t row = 0; row < f.dims(x)[0]; ++row) {
      ids.insert(ids.end(), labels.begin() + row * truths, labels.begin() + (row + 1) * truths);
      for (int64_t j = 0; j < negatives; ++j)
        ids.push_back(fixed.empty() ? Draw(f, random, row * negatives + j) : fixed[j]);
    }
    const int64_t* here = f.context().Upload(ids);
    if (samples) f.context().Copy(f.Write<int64_t>(samples), here, std::ssize(ids));
    f.ForEach(
        f.numel(loss),
        NoiseContrastLoss<T>{Contrast<T>(f, ids), Logits<T>(f, here, Picks(f)), f.Write<T>(loss)},
        40 * Picks(f));
  }
  template <class T>
  void Backward(Frame& f) const {
    const int64_t* ids = ReadIds(f, samples, {0, classes});
    T* dlogits = f.Scratch<T>(f.numel(scores));
    f.ForEach(f.numel(scores),
              NoiseContrastGrad<T>{Picks(f), Contrast<T>(f, f.Fetch<int64_t>(samples)),
                                   f.Read<T>(scores), f.Read<T>(loss.grad), dlogits});
    LogitsBackward(f, ids, dlogits);
  }
};

struct HierarchicalSigmoid final : SampledLoss {
  In path_nodes, path_turns;
  int64_t classes;

  struct Paths {
    const int64_t* nodes;
    const int8_t* turns;
  };

  void Describe(Schema& s) override {
    s.Doc(
        "The sigmoid losses along each label's path in a binary tree, plus log(2) for each step by "
        "which that path is shorter than the longest.");
    DescribeLayer(s, "X", "W");
    s.Attr("num_classes", classes, 2, "the leaves of the default tree").Within(1, 1e18);
    s.Ignore({"W_Out"});
    s.Input("Label", label, "[rows, 1]").As(DataType::kInt64).Saved();
    s.Input("PathTable", path_nodes, "[rows, depth]: each path's rows of W, ended by -1")
        .Optional()
        .As(DataType::kInt64)
        .Saved();
    s.Input("PathCode", path_turns, "0 or 1 at each of those nodes")
        .Optional()
        .As(DataType::kInt64)
        .Saved();
    s.Output("Out", loss, "[rows, 1]").Grad();
    s.Output("PreOut", scores, "the softplus of each score").Optional().Saved();
  }
  int64_t Depth(const ShapeContext& c) const {
    return path_nodes ? c.dims(path_nodes)[1] : std::bit_width<uint64_t>(classes - 1);
  }
  int64_t CheckPicks(const ShapeContext& c) const override {
    Require(!path_nodes == !path_turns, "inputs PathTable and PathCode go together");
    if (path_nodes) c.RequireRank(path_nodes, 2);
    c.RequireNumel(label, c.dims(x)[0]);
    for (const Slot table : {path_nodes, path_turns})
      c.RequireDims(table, {c.dims(x)[0], Depth(c)});
    c.Require(weight, path_nodes || c.dims(weight)[0] < 0 || c.dims(weight)[0] >= classes - 1,
              "must have ", classes - 1, " rows");
    return Depth(c);
  }

  // Past its end a path repeats its first node, so that a sparse gradient gains no row.
  Paths FindPaths(Frame& f) const {
    const int64_t depth = Depth(f);
    path_nodes ? ReadIds(f, path_nodes, {-1, f.dims(weight)[0]}) : ReadIds(f, label, {0, classes});
    const std::vector<int64_t> codes = f.Fetch<int64_t>(path_nodes ? path_turns : label);
    std::vector<int64_t> nodes =
        path_nodes ? f.Fetch<int64_t>(path_nodes) : std::vector<int64_t>(f.dims(x)[0] * depth);
    std::vector<int8_t> turns(nodes.size());
    for (int64_t row = 0; row < f.dims(x)[0]; ++row) {
      bool ended = false;
      for (int64_t j = 0, i = row * depth; j < depth; ++j, ++i) {
        // The default tree is a heap, whose leaves start at `classes`.
        if (!path_nodes) nodes[i] = ((codes[row] + classes) >> (j + 1)) - 1;
        ended |= nodes[i] < 0;
        const bool right = path_nodes ? codes[i] != 0 : ((codes[row] + classes) >> j) % 2 != 0;
        turns[i] = ended ? int8_t{-1} : int8_t{right};
        if (ended) nodes[i] = j > 0 ? nodes[row * depth] : 0;
      }
    }
    return {f.context().Upload(nodes), f.context().Upload(turns)};
  }

  template <class T>
  void Compute(Frame& f) const {
    const Paths paths = FindPaths(f);
    f.ForEach(f.numel(loss),
              TreePathLoss<T>{Depth(f), paths.turns, Logits<T>(f, paths.nodes, Depth(f)),
                              f.Write<T>(loss)},
              40 * Depth(f));
  }
  template <class T>
  void Backward(Frame& f) const {
    const Paths paths = FindPaths(f);
    T* dlogits = f.Scratch<T>(f.numel(scores));
    f.ForEach(
        f.numel(scores),
        TreePathGrad<T>{Depth(f), paths.turns, f.Read<T>(scores), f.Read<T>(loss.grad), dlogits},
        20);
    LogitsBackward(f, paths.nodes, dlogits);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Nce, float, double>("nce");
  r.Add<HierarchicalSigmoid, float, double>("hierarchical_sigmoid");
}

}  // namespace oarlock
