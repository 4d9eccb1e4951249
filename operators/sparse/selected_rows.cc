// Ops that add up and unwrap SelectedRows. `sum` is here because gradients of any kind meet in it.
#include <algorithm>

#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/sparse/merge_rows.h"
#include "operators/sparse/checked_rows.h"

namespace oarlock {
namespace {

// Fills `out` with one row for each distinct id.
template <class T>
void WriteMerged(Frame& f, Slot out, const Dims& dims, const int64_t* ids, const T* values,
                 bool sorted) {
  const IdGroups groups = GroupIds(f, ids, dims[0]);
  f.Allocate(out, dims.With(0, groups.count));
  f.context().Copy(f.WriteRows(out), groups.ids, groups.count);
  int64_t* order = nullptr;
  if (sorted) {
    order = f.Scratch<int64_t>(groups.count);
    f.ForEach(groups.count, NumberGroups{order});
    f.context().SortPairs(f.WriteRows(out), order, groups.count);
  }
  MergeRows(f, groups, dims.width(), values, f.Write<T>(out), order);
  f.mutable_variable(out).Become<SelectedRows>().merged = true;
}

struct Sum final : OperatorWithKernel {
  InList xs;
  Out out;
  bool of_arrays = false;

  void Describe(Schema& s) override {
    s.Doc("Adds up tensors, SelectedRows or tensor arrays. The sum is sparse if every term is.");
    if (s.desc() != nullptr && s.site().program != nullptr && !s.desc()->Input("X").empty()) {
      const VarDesc* first = s.site().program->FindVar(s.site().block, s.desc()->Input("X")[0]);
      of_arrays = first != nullptr && first->kind == VarKind::kTensorArray;
    }
    for (SlotSpec* spec : {&s.Input("X", xs).Grad(), &s.Output("Out", out).Grad()}) {
      of_arrays ? spec->AnyKind() : spec->Sparse();
    }
    s.GradientOps([](const OpDesc& op, GradientBuilder& builder) {
      for (const std::string& x : op.Input("X")) {
        if (builder.Wants(x))
          builder.Emit(
              {"assign", {{"X", {GradName(op.OnlyOutput("Out"))}}}, {{"Out", {GradName(x)}}}});
      }
    });
  }

  // Paddle's placeholder for a term that was never computed.
  static bool IsAbsent(const ShapeContext& c, Slot x) {
    return !c.is_sparse(x) && c.dims(x) == Dims{0};
  }

  void InferShape(ShapeContext& c) const override {
    if (of_arrays) {
      if (!c.running()) c.mutable_variable(out) = c.variable(xs[0]);
      c.mutable_variable(out).Become<TensorArray>();
      return;
    }
    const auto rank_as_model = [&](Slot x) {
      return IsAbsent(c, x) ? 3 : c.is_sparse(x) ? 2 : c.lod(x).empty() ? 1 : 0;
    };
    const Slot model = *std::ranges::min_element(xs, {}, rank_as_model);
    const auto whole = [&](Slot x) {
      return c.is_sparse(x) ? c.dims(x).With(0, c.sparse(x).height) : c.dims(x);
    };
    for (const Slot x : xs) {
      const bool scalars = !c.is_sparse(x) && Agree(c.numel(x), 1) && Agree(c.numel(model), 1) &&
                           c.rank(x) + c.rank(model) == 1;
      c.Require(x, IsAbsent(c, x) || scalars || Agree(whole(x), whole(model)), "must have dims ",
                whole(model));
    }
    if (!c.is_sparse(model)) return c.SetLike(out, model);
    c.SetSparse(out, c.dtype(model), c.dims(model).With(0, kUnknown), c.sparse(model).height);
  }

  template <class T>
  void AddSparse(Frame& f) const {
    const int64_t width = f.dims(out).width();
    int64_t rows = 0;
    for (const Slot x : xs) rows += f.dims(x)[0];
    auto* ids = f.Scratch<int64_t>(rows);
    T* values = f.Scratch<T>(rows * width);
    int64_t row = 0;
    for (const Slot x : xs) {
      if (IsAbsent(f, x)) continue;
      f.context().Copy(ids + row, f.ReadRows(x), f.dims(x)[0]);
      f.context().Copy(values + row * width, f.Read<T>(x), f.numel(x));
      row += f.dims(x)[0];
    }
    WriteMerged(f, out, f.dims(out).With(0, rows), ids, values, false);
  }

  static Tensor AddElements(Context& context, const Tensor& a, const Tensor& b) {
    Require(a.dtype() == b.dtype() && a.dims() == b.dims(), "cannot add the array elements ", a,
            " and ", b);
    const auto here = [&](const Tensor& t) {
      return t.place().on_host() == context.on_host() ? t : t.CopyTo(context.place());
    };
    const Tensor left = here(a);
    const Tensor right = here(b);
    Tensor sum(a.dtype(), a.dims(), context.place());
    sum.set_lod(a.lod());
    const auto add = [&]<class T>(T) {
      context.ForEach(sum.numel(),
                      AddTensorPair<T>{left.data<T>(), right.data<T>(), sum.mutable_data<T>()}, 1);
    };
    a.dtype() == DataType::kFloat64 ? add(double{})
    : a.dtype() == DataType::kInt64 ? add(int64_t{})
    : a.dtype() == DataType::kInt32 ? add(int32_t{})
                                    : add(float{});
    return sum;
  }

  void AddArrays(Frame& f) const {
    TensorArray sums;
    for (const Slot x : xs) {
      if (!f.variable(x).has_value()) continue;
      const auto& terms = f.variable(x).Get<TensorArray>();
      sums.resize(std::max(sums.size(), terms.size()));
      for (size_t i = 0; i < terms.size(); ++i) {
        if (!terms[i].has_value()) continue;
        if (sums[i].numel() <= 0) {
          sums[i] = terms[i];
        } else if (terms[i].numel() > 0) {
          sums[i] = AddElements(f, sums[i], terms[i]);
        }
      }
    }
    f.mutable_variable(out) = std::move(sums);
  }

  template <class T>
  void Compute(Frame& f) const {
    if (of_arrays) return AddArrays(f);
    if (f.is_sparse(out)) return AddSparse<T>(f);
    T* sum = f.Write<T>(out);
    const T* so_far = nullptr;
    for (const Slot x : xs) {
      if (f.is_sparse(x) || f.numel(x) == 0) continue;
      if (so_far != nullptr)
        f.ForEach(f.numel(out), AddTensorPair<T>{so_far, f.Read<T>(x), sum}, 1);
      so_far = so_far != nullptr ? sum : f.Read<T>(x);
    }
    if (so_far != nullptr && so_far != sum) f.context().Copy(sum, so_far, f.numel(out));
    for (const Slot x : xs) {
      if (f.is_sparse(x))
        ScatterAddRows(f, ReadRowsWithin(f, x, out), f.dims(x)[0], f.dims(x).width(), f.Read<T>(x),
                       sum);
    }
  }
};

struct MergeSelectedRows final : OperatorWithKernel {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("Adds up the rows of a SelectedRows that have the same id, and sorts them by id.");
    s.Input("X", x).Sparse();
    s.Output("Out", out).Sparse();
  }
  void InferShape(ShapeContext& c) const override {
    c.Require(x, c.is_sparse(x), "must be a SelectedRows");
    c.SetSparse(out, c.dtype(x), c.dims(x).With(0, kUnknown), c.sparse(x).height);
  }
  template <class T>
  void Compute(Frame& f) const {
    WriteMerged(f, out, f.dims(x), f.ReadRows(x), f.Read<T>(x), true);
  }
};

struct GetTensorFromSelectedRows final : OperatorWithKernel {
  In x;
  Out out;

  void Describe(Schema& s) override {
    s.Doc("The values of a SelectedRows, without their ids.");
    s.Input("X", x).Sparse();
    s.Output("Out", out);
  }
  void InferShape(ShapeContext& c) const override {
    c.Require(x, c.is_sparse(x), "must be a SelectedRows");
    c.Set(out, c.dtype(x), c.dims(x));
  }
  void Compute(Frame& f) const {
    f.context().CopyBytes(f.WriteBytes(out), f.ReadBytes(x), f.tensor(x).bytes());
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<Sum, float, double, int32_t, int64_t>("sum");
  r.Add<MergeSelectedRows, float, double>("merge_selected_rows");
  r.Add<GetTensorFromSelectedRows>("get_tensor_from_selected_rows");
}

}  // namespace oarlock
