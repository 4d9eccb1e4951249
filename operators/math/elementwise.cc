#include <algorithm>

#include "framework/op/registry.h"
#include "kernels/math/activation.h"
#include "kernels/math/fold.h"
#include "kernels/tensor/cast.h"
#include "operators/math/broadcast.h"
#include "operators/math/sparse_input.h"

namespace oarlock {
namespace {

struct BinarySpec {
  std::string_view type;
  const char* doc;
  Binary op{};
  // Partial derivatives, where the gradient needs both operands.
  Binary by_x = op;
  Binary by_y = op;
};

constexpr BinarySpec kSpecs[] = {
    {"elementwise_add", "X + Y, with broadcasting.", Binary::kAdd},
    {"elementwise_sub", "X - Y, with broadcasting.", Binary::kSub},
    {"elementwise_mul", "X * Y, with broadcasting.", Binary::kMul},
    {"elementwise_div", "X / Y, with broadcasting. Integer quotients round towards zero.",
     Binary::kDiv},
    {"elementwise_max", "The larger of X and Y, with broadcasting.", Binary::kMax, Binary::kAbove,
     Binary::kNotAbove},
    {"elementwise_min", "The smaller of X and Y, with broadcasting.", Binary::kMin, Binary::kBelow,
     Binary::kNotBelow},
    {"elementwise_pow", "X to the power of Y, with broadcasting.", Binary::kPow, Binary::kPowByBase,
     Binary::kPowByExponent},
    {"elementwise_mod", "The remainder of X / Y that has the sign of Y, with broadcasting.",
     Binary::kMod},
    {"elementwise_floordiv", "X / Y rounded down, with broadcasting.", Binary::kFloorDiv}};

struct Elementwise : BroadcastOperator {
  BinarySpec spec;

  void Describe(Schema& s) override {
    spec = *std::ranges::find(kSpecs, s.type(), &BinarySpec::type);
    s.Doc(spec.doc);
    DescribeAxis(s);
    s.Ignore({"x_data_format", "y_data_format"});
    const bool adds = spec.op == Binary::kAdd || spec.op == Binary::kSub;
    const bool divides = spec.op == Binary::kDiv;
    SlotSpec& left = s.Input("X", x).Grad();
    left.saved = !adds && !divides;
    left.sparse = divides || spec.op == Binary::kMul;
    s.Input("Y", y).Grad().saved = !adds;
    s.Output("Out", out, "with the LoD of X").Grad().saved = divides;
  }

  void InferShape(ShapeContext& c) const override {
    if (c.is_sparse(x)) [[unlikely]] {
      c.Require(y, Agree(c.numel(y), 1), "must hold one value when X is a SelectedRows");
    } else if (c.dims(x) != c.dims(y)) {
      return SetBroadcast(c, c.dtype(x));
    }
    c.SetLike(out, x);
  }

  void RequireNoZeroDivisor(Frame& f) const {
    if (spec.op != Binary::kDiv && spec.op < Binary::kMod) return;
    const int64_t count = f.numel(y);
    bool* nonzero = f.Scratch<bool>(count + 1);
    Cast(f, f.dtype(y), f.ReadBytes(y), DataType::kBool, nonzero, count);
    FoldAll(f, Fold::kMin, nonzero, count, nonzero + count);
    if (f.context().Download(nonzero + count)) return;
    const std::vector<int64_t> values = f.Fetch<int64_t>(y);
    Fail(f.NameOf(y), " holds 0 at position ", std::ranges::find(values, 0) - values.begin(),
         ", and integers cannot be divided by zero");
  }

  template <class T>
  void Compute(Frame& f) const {
    if constexpr (std::is_integral_v<T>) RequireNoZeroDivisor(f);
    const Tensor& left = f.tensor(x);
    const Tensor& right = f.tensor(y);
    if (f.is_sparse(x)) [[unlikely]] {
      const InputValues<T> values = ReadMerged<T>(f, x, out, true);
      ApplyBinary(f, spec.op, Walk({values.count}, {1}, {0}), values.data, right.data<T>(),
                  f.Write<T>(out));
    } else if (left.dims() == right.dims()) {
      ApplyBinary(f, spec.op, left.data<T>(), right.data<T>(), f.Write<T>(out), left.numel());
    } else {
      ApplyBinary(f, spec.op, OperandsInMemory(f).walk(), left.data<T>(), right.data<T>(),
                  f.Write<T>(out));
    }
  }
};

struct Differentiable final : Elementwise {
  void InferGradShape(ShapeContext& c) const override {
    if (x) c.Require(x, !c.is_sparse(x), "must be dense");
    const Dims dims = Operands(c).out;
    for (Slot result : {Slot(out), out.grad}) {
      if (result && (dims.numel() != 1 || c.numel(result) != 1)) c.RequireDims(result, dims);
    }
    for (const Port& port : {x, y}) {
      c.Set(port.grad, c.dtype(out.grad), c.dims(OrResult(port)), c.lod(OrResult(port)));
    }
  }

  template <class T>
  void Backward(Frame& f) const {
    const Aligned dims = OperandsInMemory(f);
    if (x.grad) GradientOf<T>(f, dims, false);
    if (y.grad) GradientOf<T>(f, dims, true);
  }

  // One term for each element of Out, added up over the axes along which the operand repeats.
  template <class T>
  void GradientOf(Frame& f, const Aligned& dims, bool of_y) const {
    const Binary op = spec.op;
    const Dims& own = of_y ? dims.y : dims.x;
    const int64_t count = dims.out.numel();
    const T* incoming = f.Read<T>(out.grad);
    T* grad = f.Write<T>(of_y ? y.grad : x.grad);
    if (op == Binary::kAdd || op == Binary::kSub) {
      FoldTo(f, Fold::kSum, incoming, dims.out, own, grad);
    } else {
      T* terms = own == dims.out ? grad : f.Scratch<T>(count);
      if (op == Binary::kDiv && of_y) {
        ApplyBinary(f, Binary::kMul, incoming, f.Read<T>(out), terms, count);
      } else if (op == Binary::kMul || op == Binary::kDiv) {
        ApplyBroadcast(f, op, incoming, dims.out, f.Read<T>(of_y ? x : y), of_y ? dims.x : dims.y,
                       terms, dims.out);
      } else {
        ApplyBinary(f, of_y ? spec.by_y : spec.by_x, dims.walk(), f.Read<T>(x), f.Read<T>(y),
                    terms);
        ApplyBinary(f, Binary::kMul, incoming, terms, terms, count);
      }
      FoldTo(f, Fold::kSum, terms, dims.out, own, grad);
    }
    if (of_y && op == Binary::kDiv) ApplyBinary(f, op, grad, f.Read<T>(y), grad, own.numel());
    if (of_y && (op == Binary::kDiv || op == Binary::kSub))
      Activate(f, Activation::Scale(-1), grad, grad, own.numel());
  }
};

}  // namespace

std::optional<Binary> BinaryOf(const OperatorBase& op) {
  const auto* elementwise = dynamic_cast<const Elementwise*>(&op);
  return elementwise != nullptr ? std::optional(elementwise->spec.op) : std::nullopt;
}

OARLOCK_REGISTER(r) {
  for (const BinarySpec& spec : kSpecs) {
    if (spec.op < Binary::kMod) {
      r.Add<Differentiable, float, double, int32_t, int64_t>(std::string(spec.type));
    } else {
      r.Add<Elementwise, float, double, int32_t, int64_t>(std::string(spec.type));
    }
  }
}

}  // namespace oarlock
