// Ops that prepare a click model's instances: hashing their ids, and choosing them by tag.
#include <xxhash.h>

#include <numeric>

#include "framework/op/registry.h"
#include "kernels/sequence/move_rows.h"
#include "kernels/tensor/fill.h"

namespace oarlock {
namespace {

struct Hash final : OperatorWithKernel {
  In x;
  Out out;
  int64_t hashes;
  int64_t modulus;

  void Describe(Schema& s) override {
    s.Doc("XXH64 of the bytes of each row of ids, with the seeds 0, 1, ...");
    s.Input("X", x, "[..., ids]");
    s.Output("Out", out, "[..., num_hash, 1]");
    s.Attr("num_hash", hashes, 1).AtLeast(1);
    s.Attr("mod_by", modulus, 100000, "the results are below this").AtLeast(1);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRankAtLeast(x, 2);
    c.Require(x, !IsFloat(c.dtype(x)), "must hold integers");
    c.Require(x, c.dtype(x) == DataType::kInt64 || modulus - 1 <= INT32_MAX,
              "must be int64 to hold results below ", modulus);
    c.Set(out, c.dtype(x), c.dims(x).With(c.rank(x) - 1, hashes).Concat({1}), c.lod(x));
  }
  template <class T>
  void Compute(Frame& f) const {
    const int64_t width = f.dims(x).back();
    const T* ids = f.Read<T>(x);
    T* results = f.Write<T>(out);
    if (f.numel(out) == 0) return;  // no memory then bounds num_hash
    ParallelFor(f.numel(out) / hashes, 32 * hashes, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t seed = 0; seed < hashes; ++seed) {
          results[row * hashes + seed] =
              static_cast<T>(XXH64(ids + row * width, width * sizeof(T), seed) % modulus);
        }
      }
    });
  }
};

struct FilterByTag final : OperatorWithKernel {
  In x, tags, wanted;
  Out out, weight, map;
  bool by_sequence;
  int64_t filler;

  void Describe(Schema& s) override {
    s.Doc("Keeps the instances that have a wanted tag. If none has, gives one row of weight 0.");
    s.Input("Ins", x, "[rows, width]").Grad();
    s.Input("Ins_tag", tags, "a sequence of tags for each instance").Host();
    s.Input("Filter_tag", wanted).Host();
    s.Output("Out", out, "a sequence for each instance that is kept").Grad();
    s.Output("LossWeight", weight, "[kept, 1]: ones").Saved().AnyType();
    s.Output("IndexMap", map, "[kept, 3]: first row in Out, first row in Ins, rows")
        .Saved()
        .AnyType();
    s.Attr("is_lod", by_sequence, true, "an instance is a sequence of Ins, rather than a row");
    s.Attr("out_val_if_empty", filler, 0);
  }

  static int64_t Instances(const ShapeContext& c, Slot slot, bool by_lod) {
    return by_lod && !c.lod(slot).empty() ? c.lod(slot).Sequences(0) : c.dims(slot)[0];
  }
  static LoD::Range RowsOf(const Frame& f, Slot slot, bool by_lod, int64_t i) {
    return by_lod && !f.lod(slot).empty() ? f.lod(slot).RowRange(0, i) : LoD::Range{i, i + 1};
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireRankAtLeast(tags, 1);
    const int64_t count = Instances(c, x, by_sequence);
    c.Require(tags, Agree(Instances(c, tags, true), count), "must have tags for ", count,
              " instances");
    const LoD lod = c.running() ? LoD() : LoD::Unknown(1);
    c.Set(out, c.dtype(x), c.dims(x).With(0, kUnknown), lod);
    c.Set(weight, DataType::kFloat32, {kUnknown, 1}, lod);
    c.Set(map, DataType::kInt64, {kUnknown, 3}, lod);
  }
  void InferGradShape(ShapeContext& c) const override {
    Require(static_cast<bool>(x), "input Ins is missing");
    c.RequireRank(x, 2);
    c.RequireDims(out.grad, c.dims(x).With(0, kUnknown));
    c.RequireDims(map, {kUnknown, 3});
    c.RequireNumel(weight, c.dims(map)[0]);
    c.Set(x.grad, c.dtype(out.grad), c.dims(x), c.lod(x));
  }

  void Compute(Frame& f) const {
    auto choice = f.Fetch<int64_t>(wanted);
    std::ranges::sort(choice);
    const auto is_wanted = [&](int64_t tag) { return std::ranges::binary_search(choice, tag); };
    const auto all_tags = f.Fetch<int64_t>(tags);
    const int64_t tag_width = f.dims(tags).width();
    Offsets offsets{0};
    std::vector<int64_t> rows;
    std::vector<int64_t> places;
    for (int64_t i = 0, count = Instances(f, x, by_sequence); i < count; ++i) {
      const LoD::Range own = RowsOf(f, tags, true, i);
      if (std::none_of(all_tags.begin() + own.begin * tag_width,
                       all_tags.begin() + own.end * tag_width, is_wanted)) {
        continue;
      }
      const LoD::Range range = RowsOf(f, x, by_sequence, i);
      places.insert(places.end(), {offsets.back(), range.begin, range.size()});
      for (int64_t row = range.begin; row < range.end; ++row) rows.push_back(row);
      offsets.push_back(std::ssize(rows));
    }
    const bool none = places.empty();
    if (none) {
      places = {0, 1, 1};
      offsets = {0, 1};
    }
    Offsets each(offsets.size());
    std::iota(each.begin(), each.end(), 0);
    const LoD singles = LoD::OneLevel(std::move(each));
    const int64_t width = f.dims(x)[1];
    f.Allocate(out, {offsets.back(), width}, LoD::OneLevel(offsets));
    f.Allocate(weight, {singles.rows(), 1}, singles);
    f.Allocate(map, {singles.rows(), 3}, singles);
    Fill(f, f.Write<float>(weight), singles.rows(), none ? 0 : 1);
    f.context().UploadBytes(f.WriteBytes(map), places.data(), f.tensor(map).bytes());
    if (none) return Fill(f, f.dtype(x), f.WriteBytes(out), width, static_cast<double>(filler));
    MoveRows(f, {.count = std::ssize(rows), .from_rows = f.context().Upload(rows)},
             width * SizeOf(f.dtype(x)), f.ReadBytes(x), f.WriteBytes(out));
  }

  void Backward(Frame& f) const {
    if (!x.grad) return;
    const auto places = f.Fetch<int64_t>(map);
    const auto weights = f.Fetch<float>(weight);
    std::vector<int64_t> sources(f.dims(x)[0], -1);
    for (size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] == 0) continue;
      const int64_t from = places[3 * i];
      const int64_t to = places[3 * i + 1];
      const int64_t count = places[3 * i + 2];
      if (std::min({from, to, count}) < 0 || count > f.dims(out.grad)[0] - from ||
          count > f.dims(x)[0] - to) {
        Fail(f.NameOf(map), " holds ", Dims{from, to, count}, " in row ", i,
             ", which names rows that do not exist");
      }
      std::iota(sources.begin() + to, sources.begin() + to + count, from);
    }
    MoveRows(f, {.count = std::ssize(sources), .from_rows = f.context().Upload(sources)},
             f.dims(x)[1] * SizeOf(f.dtype(out.grad)), f.ReadBytes(out.grad), f.WriteBytes(x.grad));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Hash, int32_t, int64_t>("hash").HostOnly();
  r.Add<FilterByTag>("filter_by_instag");
}

}  // namespace oarlock
