// What the `distinct` fusion makes of a look-up that feeds a product.
#include <absl/container/flat_hash_map.h>

#include <atomic>

#include "framework/op/registry.h"
#include "kernels/math/packed.h"
#include "kernels/sequence/move_rows.h"
#include "operators/math/activation.h"
#include "operators/sparse/table_access.h"

namespace oarlock {
namespace {

struct IdsOp : OperatorWithKernel {
  In table, ids;
  int64_t padding;

  SlotSpec& DescribeIds(Schema& s) {
    SlotSpec& spec = s.Input("Table", table, "[height, width]");
    s.Input("Ids", ids).As(DataType::kInt64);
    s.Attr("padding_idx", padding, -1, "the id that reads as zeros, or -1").AtLeast(-1);
    return spec;
  }
  DataType KernelType(const ShapeContext& c) const override { return c.dtype(table); }
};

struct DistinctIds final : IdsOp {
  Out distinct, index;

  void Describe(Schema& s) override {
    s.Doc("Checks ids against a table, and lists each of them once.");
    DescribeIds(s).ShapeOnly();
    s.Output("Distinct", distinct, "[count, 1], in order of first appearance");
    s.Output("Index", index, "each id's row in Distinct, with the dims and LoD of Ids");
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(table, 2);
    c.Set(distinct, DataType::kInt64, {kUnknown, 1});
    c.Set(index, DataType::kInt64, c.dims(ids), c.lod(ids));
  }

  void Compute(Frame& f) const {
    const int64_t count = f.numel(ids);
    const int64_t* all = ReadTableIds(f, ids, table, padding);
    auto* found = f.Scratch<int64_t>(count);
    const int64_t size = NumberIdsOnHost(f, all, count, found, f.Write<int64_t>(index));
    f.Allocate(distinct, {size, 1});
    std::copy_n(found, size, f.Write<int64_t>(distinct));
  }
};

// A number that changes whenever the tensor's memory has been written.
uint64_t StampOf(const Tensor& tensor) {
  static std::atomic<uint64_t> stamps = 0;
  if (!tensor.buffer()) return 0;
  const auto mark = tensor.buffer()->Derived("stamp", [](Buffer& copy) {
    copy.Reserve(sizeof(uint64_t));
    *reinterpret_cast<uint64_t*>(copy.mutable_data()) = ++stamps;
  });
  return *reinterpret_cast<const uint64_t*>(mark->data());
}

// The results for the ids that one worker has met.
struct KnownRows final : Resource {
  static constexpr int64_t kBudget = int64_t{16} << 20;  // bytes, unless one batch needs more

  std::array<uint64_t, 3> stamps{};  // of the weights that they were made from
  absl::flat_hash_map<int64_t, int64_t> places;
  std::shared_ptr<Buffer> rows = std::make_shared<Buffer>();
};

struct TableDense final : IdsOp {
  In w, bias;
  Out out, results, index, known;
  bool drops_last_axis, transposed;
  int64_t length, start;  // of a window of tokens
  Activation activation;

  void Describe(Schema& s) override {
    s.Doc(
        "activation(the table's row * W + Bias) for each id. In prediction, results are kept for "
        "ids that come again.");
    DescribeIds(s);
    s.Input("W", w, "[contextLength * width, outputs]");
    s.Input("Bias", bias).Optional();
    s.Output("Out", out, "[dims of Ids..., outputs], with their LoD").Optional();
    s.Output("Results", results, "in place of Out: a row for each id that is known").Optional();
    s.Output("Index", index, "each id's row in Results, with the dims and LoD of Ids").Optional();
    s.Output("Known", known, "what is kept").Optional().AnyKind();
    s.Attr("drops_last_axis", drops_last_axis, false, "Ids ends in a dim of 1, which Out lacks");
    s.Attr("transpose_w", transposed, false);
    s.Attr("contextLength", length, 1, "with this and the next, the product is sequence_conv's")
        .Within(1, INT32_MAX);
    s.Attr("contextStart", start, 0).Within(-INT32_MAX, INT32_MAX);
    DescribeActivation(s, activation);
  }

  int64_t Outputs(const ShapeContext& c) const { return c.dims(w)[transposed ? 0 : 1]; }

  bool windowed() const { return length != 1 || start != 0; }

  void InferShape(ShapeContext& c) const override {
    if (windowed()) {
      Require(!bias && !transposed && activation.kind == Activation::kIdentity,
              "a window takes no bias, transpose or activation");
      c.Require(ids, !c.lod(ids).empty() && Agree(c.dims(ids).width(), 1),
                "must have LoD, and one id in each row");
    }
    c.RequireRank(table, 2);
    c.RequireRank(w, 2);
    c.Require(
        w,
        c.numel(w) != 0 && Agree(c.dims(w)[transposed ? 1 : 0], DimMul(length, c.dims(table)[1])),
        "must have a column, and a row for each column of the table");
    c.RequireNumel(bias, Outputs(c));
    if (drops_last_axis)
      c.Require(ids, c.rank(ids) > 0 && Agree(c.dims(ids).back(), 1), "must end in a dim of 1");
    const Dims lead = c.dims(ids).Slice(0, c.rank(ids) - (drops_last_axis ? 1 : 0));
    c.SetKeepingRows(out, c.dtype(table), lead.Concat({Outputs(c)}), ids);
    c.Set(results, c.dtype(table), {kUnknown, DimMul(length, Outputs(c))});
    c.Set(index, DataType::kInt64, c.dims(ids), c.lod(ids));
    if (known) c.mutable_variable(known).Become<ResourceHandle>();
  }

  // Appends the results for `fresh` ids.
  void Learn(Frame& f, std::span<const int64_t> fresh, float* rows) const {
    const int64_t width = f.dims(table)[1];
    const TablePart<float> part{{fresh.data()}, f.Read<float>(table), f.dims(table)[0], width, 0,
                                padding};
    auto* x = f.Scratch<float>(std::ssize(fresh) * width);
    PoolTables<float>(f, {&part, 1}, std::ssize(fresh), x);
    const int64_t n = Outputs(f);
    for (int64_t i = 0; i < length; ++i) {
      // A buffer keeps few copies, and the results are kept anyway.
      const Buffer* owner = windowed() ? nullptr : f.tensor(w).buffer().get();
      const PackedWeights weights(
          f, {f.Read<float>(w) + i * width * n, f.dims(w)[1], transposed, 0, owner}, width, n);
      Multiply({std::ssize(fresh),
                x,
                width,
                weights.matrix(),
                rows + i * n,
                length * n,
                {.bias = f.Read<float>(bias), .activation = activation}});
    }
  }

  // `terms` has a row for each known id and each place in a window.
  void AddWindows(Frame& f, const int64_t* places, const float* terms, int64_t height) const {
    const Offsets& sequences = f.lod(ids).finest();
    auto* offsets = f.Scratch<int64_t>(sequences.back() + 1);
    auto* picked = f.Scratch<int64_t>(DimMul(sequences.back(), length));
    int64_t count = offsets[0] = 0;
    for (size_t i = 1; i < sequences.size(); ++i) {
      for (int64_t row = sequences[i - 1]; row < sequences[i]; offsets[++row] = count) {
        const int64_t end = std::min(row + start + length, sequences[i]);
        for (int64_t at = std::max(row + start, sequences[i - 1]); at < end; ++at)
          picked[count++] = places[at] * length + at - row - start;
      }
    }
    const TablePart<float> part{{picked, offsets}, terms, height, Outputs(f)};
    PoolTables<float>(f, {&part, 1}, sequences.back(), f.Write<float>(out));
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.numel(ids);
    const int64_t* all = ReadTableIds(f, ids, table, padding);
    ResourceHandle once;
    ResourceHandle& handle = known ? f.mutable_variable(known).Become<ResourceHandle>() : once;
    if (!handle) handle = std::make_shared<KnownRows>();
    auto& kept = static_cast<KnownRows&>(*handle);

    const int64_t row_bytes = length * Outputs(f) * int64_t{sizeof(float)};
    const int64_t most_ids = f.dims(table)[0] + 1;  // with the padding
    const std::array stamps{StampOf(f.tensor(table)), StampOf(f.tensor(w)),
                            bias ? StampOf(f.tensor(bias)) : 0};
    const int64_t most_bytes =
        DimMul(std::min(std::ssize(kept.places) + count, most_ids), row_bytes);
    if (std::exchange(kept.stamps, {}) != stamps || !f.context().predicts() ||
        most_bytes > kept.rows->capacity()) {
      kept.places.clear();
      kept.rows->Reserve(std::min(std::max(count, KnownRows::kBudget / row_bytes), most_ids) *
                         row_bytes);
    }
    const int64_t before = std::ssize(kept.places);
    auto* places = index ? f.Write<int64_t>(index) : f.Scratch<int64_t>(count);
    auto* fresh = f.Scratch<int64_t>(count);
    size_t added = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto [entry, is_new] = kept.places.try_emplace(all[i], before + added);
      if (is_new) fresh[added++] = all[i];
      places[i] = entry->second;
    }
    if (added > 0)
      Learn(f, {fresh, added},
            reinterpret_cast<float*>(kept.rows->mutable_data() + before * row_bytes));
    kept.stamps = stamps;
    if (results) {
      f.Set(results, DataType::kFloat32, {std::ssize(kept.places), length * Outputs(f)});
      f.mutable_tensor(results).UseBuffer(kept.rows);
    }
    if (!out) return;
    if (windowed())
      return AddWindows(f, places, reinterpret_cast<const float*>(kept.rows->data()),
                        std::ssize(kept.places) * length);
    MoveRows(f, {count, places}, row_bytes, kept.rows->data(), f.WriteBytes(out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<DistinctIds>("fused_distinct_ids").HostOnly();
  r.Add<TableDense, float>("fused_table_dense").HostOnly();
}

}  // namespace oarlock
