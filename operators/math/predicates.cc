#include "kernels/math/predicates.h"

#include <algorithm>

#include "framework/op/registry.h"
#include "kernels/math/fold.h"
#include "kernels/tensor/walk_body.h"
#include "operators/math/broadcast.h"

namespace oarlock {
namespace {

struct PredicateSpec {
  std::string_view type;
  const char* doc;
  int64_t bits;
};

constexpr PredicateSpec kComparisons[] = {
    {"equal", "X == Y, with broadcasting. Floats may differ by less than 1e-8.", kEqual},
    {"not_equal", "The opposite of equal.", kLess | kGreater | kUnordered},
    {"less_than", "X < Y, with broadcasting.", kLess},
    {"less_equal", "X <= Y, with broadcasting.", kLess | kEqual},
    {"greater_than", "X > Y, with broadcasting.", kGreater},
    {"greater_equal", "X >= Y, with broadcasting.", kGreater | kEqual}};

constexpr PredicateSpec kLogic[] = {
    {"logical_and", "X and Y, with broadcasting.", 0b100},
    {"logical_or", "X or Y, with broadcasting.", 0b110},
    {"logical_xor", "X or Y but not both, with broadcasting.", 0b010},
    {"logical_not", "Whether X is false.", 0b001},
    {"bitwise_and", "logical_and, for bools only.", 0b100},
    {"bitwise_or", "logical_or, for bools only.", 0b110},
    {"bitwise_xor", "logical_xor, for bools only.", 0b010},
    {"bitwise_not", "logical_not, for bools only.", 0b001}};

constexpr PredicateSpec kClasses[] = {{"isfinite", "Whether all of X is finite.", 0},
                                      {"isinf", "Whether any of X is infinite.", 1},
                                      {"isnan", "Whether any of X is NaN.", 2},
                                      {"isfinite_v2", "Whether each value is finite.", 0},
                                      {"isinf_v2", "Whether each value is infinite.", 1},
                                      {"isnan_v2", "Whether each value is NaN.", 2}};

int64_t Declare(Schema& s, std::span<const PredicateSpec> specs) {
  const PredicateSpec& spec = *std::ranges::find(specs, s.type(), &PredicateSpec::type);
  s.Doc(spec.doc);
  return spec.bits;
}

struct Compare final : BroadcastOperator {
  int64_t outcomes;

  void Describe(Schema& s) override {
    outcomes = Declare(s, kComparisons);
    DescribeAxis(s);
    s.Input("X", x);
    s.Input("Y", y);
    s.Output("Out", out, "bool").AnyType();
  }
  DataType KernelType(const ShapeContext& c) const override {
    const auto breadth = [](DataType dtype) { return std::pair(IsFloat(dtype), SizeOf(dtype)); };
    return breadth(c.dtype(y)) > breadth(c.dtype(x)) ? c.dtype(y) : c.dtype(x);
  }
  void InferShape(ShapeContext& c) const override { SetBroadcast(c, DataType::kBool); }

  template <class T>
  void Compute(Frame& f) const {
    ForEachIn(f, OperandsInMemory(f).walk(),
              CompareItem<T>{outcomes, f.Read<T>(x), f.Read<T>(y), f.Write<bool>(out)});
  }
};

struct Logic final : BroadcastOperator {
  int64_t table;
  bool casts;

  void Describe(Schema& s) override {
    table = Declare(s, kLogic);
    axis = -1;
    casts = s.type().starts_with("logical");
    const auto declare = [&](SlotSpec& spec) { casts ? spec.As(DataType::kBool) : spec.AnyType(); };
    declare(s.Input("X", x));
    if (!s.type().ends_with("_not")) declare(s.Input("Y", y));
    s.Output("Out", out, "bool").AnyType();
  }
  bool KeepsLayout(const ShapeContext&) const override { return false; }
  void InferShape(ShapeContext& c) const override {
    for (const Slot slot : {x, y}) {
      if (slot && !casts) c.Require(slot, c.dtype(slot) == DataType::kBool, "must be bool");
    }
    y ? SetBroadcast(c, DataType::kBool) : c.SetLike(out, x);
  }

  void Compute(Frame& f) const {
    ForEachIn(f, y ? Operands(f).walk() : Walk({f.numel(x)}, {1}, {1}),
              LogicItem{table, f.Read<bool>(x), f.Read<bool>(y ? y : x), f.Write<bool>(out)});
  }
};

struct Classify final : OperatorWithKernel {
  In x;
  Out out;
  NumberClass wanted;
  bool each;

  void Describe(Schema& s) override {
    wanted = static_cast<NumberClass>(Declare(s, kClasses));
    each = s.type().ends_with("_v2");
    s.Input("X", x).sparse = !each;
    s.Output("Out", out, "bool").AnyType();
  }
  DataType KernelType(const ShapeContext& c) const override {
    return c.dtype(x) == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
  }
  void InferShape(ShapeContext& c) const override {
    each ? c.Set(out, DataType::kBool, c.dims(x), c.lod(x)) : c.Set(out, DataType::kBool, {1});
  }

  template <class T>
  void Compute(Frame& f) const {
    const int64_t count = f.numel(x);
    bool* found = each ? f.Write<bool>(out) : f.Scratch<bool>(count);
    f.ForEach(count, ClassifyNumbers<T>{wanted, f.Read<T>(x), found});
    if (!each)
      FoldAll(f, wanted == NumberClass::kFinite ? Fold::kMin : Fold::kMax, found, count,
              f.Write<bool>(out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const PredicateSpec& spec : kComparisons)
    r.Add<Compare, float, double, int32_t, int64_t>(std::string(spec.type));
  for (const PredicateSpec& spec : kLogic) r.Add<Logic>(std::string(spec.type));
  for (const PredicateSpec& spec : kClasses) r.Add<Classify, float, double>(std::string(spec.type));
}

}  // namespace oarlock
