// Non-maximum suppression is serial by nature, so it stays on the host.
#include <algorithm>
#include <numeric>

#include "framework/op/registry.h"

namespace oarlock {
namespace {

template <class T>
struct Detection {
  int64_t label;
  int64_t index;  // of its box, among all those of the batch
  T score;
};

// Intersection over union. `pixel` is 1 if the far edges lie inside a box, else 0.
template <class T>
T Overlap(const T* a, const T* b, T pixel) {
  if (b[0] > a[2] || b[2] < a[0] || b[1] > a[3] || b[3] < a[1]) return 0;
  const auto area = [&](const T* box) -> T {
    return box[2] < box[0] || box[3] < box[1]
               ? 0
               : (box[2] - box[0] + pixel) * (box[3] - box[1] + pixel);
  };
  const T shared = (std::min(a[2], b[2]) - std::max(a[0], b[0]) + pixel) *
                   (std::min(a[3], b[3]) - std::max(a[1], b[1]) + pixel);
  return shared / (area(a) + area(b) - shared);
}

// Ties keep their order. A negative `most` keeps all.
template <class T>
void KeepBest(std::vector<Detection<T>>& detections, int64_t most) {
  std::ranges::stable_sort(detections, std::greater(), &Detection<T>::score);
  if (most >= 0 && most < std::ssize(detections)) detections.resize(most);
}

struct MulticlassNms final : OperatorWithKernel {
  In boxes, scores, counts;
  Out out, index, out_counts;
  int version;
  int64_t background, most_per_class, most_per_image;
  float least_score, most_overlap, eta;
  bool normalized;

  void Describe(Schema& s) override {
    version = s.type().ends_with('3') ? 3 : s.type().ends_with('2') ? 2 : 1;
    s.Doc("Keeps, for each image and class, the best-scoring boxes that overlap no better one.");
    s.Attr("background_label", background, 0, "a class to leave out, or -1");
    s.Attr("score_threshold", least_score, 0, "a score must exceed it");
    s.Attr("nms_top_k", most_per_class, -1, "the most boxes of a class to consider, or -1");
    s.Attr("nms_threshold", most_overlap, 0.3F, "the largest intersection over union allowed");
    s.Attr("nms_eta", eta, 1,
           "multiplies nms_threshold after each box kept, while that exceeds 0.5");
    s.Attr("keep_top_k", most_per_image, -1, "the most boxes to keep for an image, or -1");
    s.Attr("normalized", normalized, true,
           "if false, edges are pixels, and the far ones lie inside the box");
    s.Input("BBoxes", boxes, "[N, M, 4]; or [M, classes, 4], with LoD or RoisNum for the images");
    s.Input("Scores", scores, "[N, classes, M], or [M, classes]");
    if (version == 3) s.Input("RoisNum", counts, "the rows of each image").Optional().Host();
    s.Output("Out", out,
             version == 1 ? "[kept, 6]: class, score and box, with LoD; [[-1]] if none is kept"
                          : "[kept, 6]: class, score and box");
    if (version > 1)
      s.Output("Index", index, "[kept, 1], the position in BBoxes").Optional().AnyType();
    if (version == 3)
      s.Output("NmsRoisNum", out_counts, "the rows kept for each image").Optional().AnyType();
  }

  void InferShape(ShapeContext& c) const override {
    const Dims& dims = c.dims(scores);
    c.Require(scores, dims.rank() == 2 || dims.rank() == 3, "must have rank 2 or 3");
    c.RequireDims(boxes, {dims[0], dims.back(), 4});
    c.Require(boxes, dims.rank() == 3 || counts || !c.lod(boxes).empty(), "must have LoD");
    c.Require(boxes, c.numel(boxes) / 4 <= INT32_MAX, "must have fewer than 2^31 boxes");
    const LoD lod = version < 3 && !c.running() ? LoD::Unknown(1) : LoD();
    c.Set(out, c.dtype(boxes), {kUnknown, version == 1 ? kUnknown : 6}, lod);
    c.Set(index, DataType::kInt32, {kUnknown, 1}, lod);
    c.Set(out_counts, DataType::kInt32, {kUnknown});
  }

  // Where each image's rows of BBoxes start.
  Offsets ImageRows(const Frame& f) const {
    const int64_t rows = f.dims(boxes)[0];
    if (f.rank(scores) == 3) return OffsetsFromLengths(std::vector<int64_t>(rows, 1));
    if (!counts) return f.lod(boxes).finest();
    Offsets offsets =
        Within(f.NameOf(counts), [&] { return OffsetsFromLengths(f.Fetch<int64_t>(counts)); });
    f.Require(counts, offsets.back() == rows, "must add up to ", rows);
    return offsets;
  }

  template <class T>
  void Suppress(const T* all_boxes, std::vector<Detection<T>>& candidates,
                std::vector<Detection<T>>& kept) const {
    KeepBest(candidates, most_per_class);
    const int64_t first = std::ssize(kept);
    T limit = most_overlap;
    for (const Detection<T>& candidate : candidates) {
      const auto clear_of = [&](const Detection<T>& better) {
        return Overlap<T>(all_boxes + 4 * candidate.index, all_boxes + 4 * better.index,
                          normalized ? 0 : 1) <= limit;
      };
      if (!std::all_of(kept.begin() + first, kept.end(), clear_of)) continue;
      kept.push_back(candidate);
      if (eta < 1 && limit > 0.5) limit *= eta;
    }
  }

  // By class, and then by score or, if each class has its own boxes, by position.
  template <class T>
  std::vector<Detection<T>> Detect(const Frame& f, int64_t begin, int64_t end) const {
    const bool shared = f.rank(scores) == 3;
    const int64_t classes = f.dims(scores)[1];
    const int64_t count = shared ? f.dims(scores)[2] : end - begin;
    const T* all_scores = f.Read<T>(scores);
    std::vector<Detection<T>> kept;
    std::vector<Detection<T>> candidates;
    const auto by_position = [&] {
      if (!shared)
        std::ranges::sort(kept, {},
                          [](const Detection<T>& d) { return std::pair(d.label, d.index); });
    };
    for (int64_t label = 0; label < classes; ++label) {
      candidates.clear();
      for (int64_t i = 0; i < count && label != background; ++i) {
        const int64_t box = shared ? begin * count + i : (begin + i) * classes + label;
        const T score = all_scores[shared ? (begin * classes + label) * count + i : box];
        if (score > least_score) candidates.push_back({label, box, score});
      }
      Suppress(f.Read<T>(boxes), candidates, kept);
    }
    by_position();
    if (most_per_image >= 0 && most_per_image < std::ssize(kept)) {
      KeepBest(kept, most_per_image);
      std::ranges::stable_sort(kept, {}, &Detection<T>::label);
      by_position();
    }
    return kept;
  }

  template <class T>
  void Compute(Frame& f) const {
    const Offsets rows = ImageRows(f);
    std::vector<std::vector<Detection<T>>> images(rows.size() - 1);
    ParallelTasks(std::ssize(images),
                  [&](int64_t i) { images[i] = Detect<T>(f, rows[i], rows[i + 1]); });
    Offsets offsets{0};
    for (const auto& kept : images) offsets.push_back(offsets.back() + std::ssize(kept));
    if (version == 1 && offsets.back() == 0) {
      f.Allocate(out, {1, 1}, LoD::OneLevel({0, 1}));
      *f.Write<T>(out) = -1;
      return;
    }
    const LoD lod = version < 3 ? LoD::OneLevel(offsets) : LoD();
    f.Allocate(out, {offsets.back(), 6}, lod);
    f.Allocate(index, {offsets.back(), 1}, lod);
    f.Allocate(out_counts, {std::ssize(images)});
    for (size_t i = 0; i < images.size(); ++i) {
      if (out_counts) f.Write<int32_t>(out_counts)[i] = static_cast<int32_t>(images[i].size());
      for (int64_t row = offsets[i]; const Detection<T>& detection : images[i]) {
        T* values = f.Write<T>(out) + 6 * row;
        values[0] = static_cast<T>(detection.label);
        values[1] = detection.score;
        std::copy_n(f.Read<T>(boxes) + 4 * detection.index, 4, values + 2);
        if (index) f.Write<int32_t>(index)[row] = static_cast<int32_t>(detection.index);
        ++row;
      }
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"multiclass_nms", "multiclass_nms2", "multiclass_nms3"}) {
    r.Add<MulticlassNms, float, double>(type).HostOnly();
  }
}

}  // namespace oarlock
