// The ops that stand between a hashed table and a program's own look-ups and optimizer. Those see
// a small plain table of the batch's distinct ids, whose row 0 is zeros and stands for padding.
#include "framework/op/registry.h"
#include "kernels/sparse/group_ids.h"
#include "kernels/sparse/id_range.h"
#include "operators/sparse/table_shards.h"

namespace oarlock {
namespace {

// What a pull leaves for the rest of its step. A frame keeps it, and its memory, from run to run.
struct Pulled final : Resource {
  HashedTable* table = nullptr;
  TableStep wanted;
  TableStep owned;  // only if sharded
  ShardExchange exchange;
  bool sharded = false;

  TableStep& held() { return sharded ? owned : wanted; }
};

Pulled& PulledIn(Frame& f, Slot slot) {
  auto* pulled = dynamic_cast<Pulled*>(f.variable(slot).Get<ResourceHandle>().get());
  Require(pulled != nullptr, f.NameOf(slot), " does not come from a hashed_pull");
  return *pulled;
}

// Their resources are no tensors.
struct HashedOp : OperatorWithKernel {
  DataType KernelType(const ShapeContext&) const override { return DataType::kFloat32; }
};

struct Pull final : HashedOp {
  In table;
  InList ids;
  OutList rows, state;
  Out weights, owned, step;
  Names columns;
  std::vector<int64_t> paddings;
  int64_t width;
  bool reads_only, sharded;

  void Describe(Schema& s) override {
    s.Doc("Copies the rows of a batch's distinct ids out of a hashed table, and numbers them.");
    s.Input("Table", table).AnyKind();
    s.Input("Ids", ids, "any 64-bit ids").As(DataType::kInt64).Optional().MayBeUnset();
    s.Output("Rows", rows, "for each of Ids, indices into Weights").AnyType().Optional();
    s.Output("Weights", weights, "[1 + distinct ids, width]");
    s.Output("Owned", owned, "if sharded, the weights that any rank asked of this one").Optional();
    s.Output("State", state, "the optimizer's, for the rows of Owned or else Weights").Optional();
    s.Output("Step", step).AnyKind();
    s.Attr("columns", columns, {}, "the table's names for Weights and for each of State");
    s.Attr("width", width, 1).AtLeast(1);
    s.Attr("padding_idx", paddings, {}, "for each of Ids, the id that reads as zeros, or -1");
    s.Attr("is_test", reads_only, false, "ids without a row read as zeros, and get none");
    s.Attr("sharded", sharded, false, "each rank holds the rows of the ids that it owns");
  }

  void InferShape(ShapeContext& c) const override {
    Require(rows.size() == ids.size() && paddings.size() == ids.size() &&
                columns.size() == state.size() + 1,
            "its lists differ in length");
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!rows[i]) continue;
      Require(static_cast<bool>(ids[i]), "no value was fed for the ids ",
              Quoted(desc().Input("Ids")[i]));
      c.Set(rows[i], DataType::kInt64, c.dims(ids[i]), c.lod(ids[i]));
    }
    for (const Slot out : {weights, owned}) c.Set(out, DataType::kFloat32, {kUnknown, width});
    for (const Slot out : state) c.Set(out, DataType::kFloat32, {kUnknown, width});
    c.mutable_variable(step).Become<ResourceHandle>();
  }

  std::span<const int64_t> IdsOf(const Frame& f, size_t slot) const {
    if (!rows[slot]) return {};
    return {f.Read<int64_t>(ids[slot]), static_cast<size_t>(f.numel(ids[slot]))};
  }

  void NumberIds(Frame& f, TableStep& wanted) const {
    int64_t count = 0;
    for (size_t i = 0; i < ids.size(); ++i) count += std::ssize(IdsOf(f, i));
    auto* all = f.Scratch<int64_t>(count + 1);
    int64_t* end = all;
    for (size_t i = 0; i < ids.size(); ++i) {
      end = paddings[i] < 0 ? std::ranges::copy(IdsOf(f, i), end).out
                            : std::ranges::remove_copy(IdsOf(f, i), end, paddings[i]).out;
    }
    auto* distinct = f.Scratch<int64_t>(count);
    auto* places = f.Scratch<int64_t>(count);
    wanted.ids.assign(distinct, distinct + NumberIdsOnHost(f, all, end - all, distinct, places));
    wanted.sightings.assign(wanted.ids.size(), 0);
    for (const int64_t place : std::span(places, end - all)) ++wanted.sightings[place];
    for (size_t i = 0; i < ids.size(); ++i) {
      auto* to = f.Write<int64_t>(rows[i]);
      const int64_t padding = paddings[i];
      for (const int64_t id : IdsOf(f, i))
        *to++ = padding >= 0 && id == padding ? 0 : *places++ + 1;
    }
  }

  // Returns the rows after the one for padding.
  float* NewRows(Frame& f, Slot out, const TableStep& of) const {
    if (!out) return f.Scratch<float>(std::ssize(of.ids) * width);
    f.Allocate(out, {std::ssize(of.ids) + 1, width});
    return std::fill_n(f.Write<float>(out), width, 0);
  }

  void Compute(Frame& f) const {
    auto& handle = f.mutable_variable(step).Become<ResourceHandle>();
    if (!handle) handle = std::make_shared<Pulled>();
    Pulled& pulled = PulledIn(f, step);
    pulled.table = dynamic_cast<HashedTable*>(f.variable(table).Get<ResourceHandle>().get());
    Require(pulled.table != nullptr, f.NameOf(table), " is not a hashed table");
    pulled.sharded = sharded && RankCount() > 1;
    NumberIds(f, pulled.wanted);
    if (pulled.sharded) pulled.exchange.SendIds(f, pulled.wanted, pulled.owned);
    auto* copies = f.Scratch<ColumnCopy<float>>(std::ssize(columns));
    size_t count = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Slot out = i > 0 ? state[i - 1] : pulled.sharded ? owned : weights;
      if (i > 0 && !out) continue;
      copies[count++] = {pulled.table->OffsetOf(columns[i], width), width,
                         NewRows(f, out, pulled.held())};
    }
    pulled.table->Pull(pulled.held(), {copies, count}, !reads_only);
    if (pulled.sharded)
      pulled.exchange.SendWeights(width, copies[0].values, NewRows(f, weights, pulled.wanted));
  }
};

struct Collect final : HashedOp {
  In step, grad, param;
  Out grad_out, param_out;
  int64_t counts;

  void Describe(Schema& s) override {
    s.Doc("Takes the gradients of pulled rows to the ranks that own them, and adds up counts.");
    s.Input("Step", step).AnyKind();
    s.Input("Grad", grad, "of the Weights of hashed_pull").Sparse();
    s.Input("Param", param, "its Owned if sharded, or else its Weights");
    s.Output("GradOut", grad_out, "dims of Param");
    s.Output("ParamOut", param_out).InPlace(param).Optional();
    s.Attr("counts", counts, 0,
           "the leading columns of Grad that are shows and clicks: they move to ParamOut")
        .AtLeast(0);
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(param, 2);
    c.RequireDims(grad, {kUnknown, c.dims(param)[1]});
    c.Require(param, counts == 0 || (param_out && counts <= c.dims(param)[1]),
              "must have room for ", counts, " counts");
    c.SetLike(grad_out, param);
  }

  void AddGradient(Frame& f, int64_t height, float* sums) const {
    const int64_t width = f.dims(param)[1];
    if (!f.is_sparse(grad)) {
      f.RequireDims(grad, {height, width});
      return f.context().Copy(sums, f.Read<float>(grad), height * width);
    }
    Require(!FirstIdOutside(f, f.ReadRows(grad), f.dims(grad)[0], {0, height}), f.NameOf(grad),
            " holds a row that was not pulled");
    f.context().Zero(sums, height * width);
    ScatterAddRows(f, f.ReadRows(grad), f.dims(grad)[0], width, f.Read<float>(grad), sums);
  }

  void Compute(Frame& f) const {
    Pulled& pulled = PulledIn(f, step);
    const int64_t width = f.dims(param)[1];
    const int64_t height = std::ssize(pulled.wanted.ids) + 1;
    f.RequireDims(param, {std::ssize(pulled.held().ids) + 1, width});
    auto* out = f.Write<float>(grad_out);
    float* sums = pulled.sharded ? f.Scratch<float>(height * width) : out;
    AddGradient(f, height, sums);
    if (pulled.sharded) {
      f.context().Zero(out, f.numel(param));
      pulled.exchange.SendGradients(width, sums + width, out + width);
    }
    auto* values = f.Write<float>(param_out);
    for (int64_t at = 0; counts > 0 && at < f.numel(param); at += width) {
      // A count that is not finite stays in the gradient, where the gate finds it.
      for (int64_t i = at; i < at + counts; ++i) values[i] += std::exchange(out[i], out[i] * 0);
    }
  }
};

struct Push final : HashedOp {
  In step;
  InList values;
  Names columns;

  void Describe(Schema& s) override {
    s.Doc("Stores the updated rows of a hashed_pull in its table, and admits and evicts rows.");
    s.Input("Step", step).AnyKind();
    s.Input("X", values, "the weights and the optimizer's state");
    s.Attr("columns", columns, {}, "the table's name for each of X");
    s.SideEffect();
  }

  void InferShape(ShapeContext& c) const override {
    Require(columns.size() == values.size(), "it needs a column for each X");
    for (const Slot slot : values) c.RequireRank(slot, 2);
  }

  void Compute(Frame& f) const {
    Pulled& pulled = PulledIn(f, step);
    const std::span copies(f.Scratch<ColumnCopy<const float>>(std::ssize(values)), values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t width = f.dims(values[i])[1];
      f.RequireDims(values[i], {std::ssize(pulled.held().ids) + 1, width});
      copies[i] = {pulled.table->OffsetOf(columns[i], width), width,
                   f.Read<float>(values[i]) + width};
    }
    pulled.table->Push(pulled.held(), copies);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Pull>("hashed_pull").HostOnly();
  r.Add<Collect>("hashed_collect").HostOnly();
  r.Add<Push>("hashed_push").HostOnly();
}

}  // namespace oarlock
