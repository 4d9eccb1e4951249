#include "framework/tensor/print.h"

#include <atomic>
#include <cstdio>

#include "framework/op/backward.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

struct Print final : OperatorBase {
  enum class Phase : uint8_t { kForward, kBackward, kBoth };

  In x;
  Out out;
  std::string message;
  int64_t times, shown;
  bool with_name, with_type, with_shape, with_lod, is_forward;
  Phase phase;
  mutable std::atomic<int64_t> calls = 0;  // no result depends on it

  void Describe(Schema& s) override {
    s.Doc("Writes a tensor, or its gradient, to standard error, and passes it on.");
    s.Input("In", x).Grad().AnyType().Sparse();
    s.Output("Out", out).Optional().Grad().AnyType().Sparse();
    s.Attr("message", message, "");
    s.Attr("first_n", times, -1, "if positive, it prints only this many times");
    s.Attr("summarize", shown, 20, "the values to show; -1 shows all");
    s.Attr("print_tensor_name", with_name, true);
    s.Attr("print_tensor_type", with_type, true);
    s.Attr("print_tensor_shape", with_shape, true);
    s.Attr("print_tensor_lod", with_lod, true);
    s.Choice("print_phase", phase, {"FORWARD", "BACKWARD", "BOTH"}, "BOTH");
    s.Attr("is_forward", is_forward, true, "false in the op that prints the gradient");
    s.Ignore({"print_tensor_layout"});
    s.SideEffect();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      OpDesc op{"print",
                {{"In", {GradName(forward.OnlyOutput("Out"))}}},
                {{"Out", {GradName(forward.OnlyInput("In"))}}},
                forward.attrs};
      op.attrs.insert_or_assign("is_forward", false);
      builder.Emit(std::move(op));
    });
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }

  void Run(Frame& f) const override {
    if (out) f.Assign(f.mutable_variable(out), f.variable(x));
    if (phase == (is_forward ? Phase::kBackward : Phase::kForward)) return;
    if (times > 0 && calls++ >= times) return;
    const Tensor& tensor = f.tensor(x);
    std::string text = "print";
    if (!message.empty()) text += Cat(' ', Quoted(message));
    if (with_name) text += Cat(' ', Quoted(desc().OnlyInput("In")));
    if (with_type) text += Cat(' ', tensor.dtype());
    if (with_shape) text += Cat(' ', tensor.dims());
    if (with_lod && !tensor.lod().empty()) text += Cat(" with LoD ", tensor.lod());
    const int64_t count = shown < 0 ? tensor.numel() : std::min(shown, tensor.numel());
    const Tensor first = tensor.Reshaped({tensor.numel()}).Rows(0, count).OnHost();
    text += Cat(":\n", FormatValues(first, {.threshold = count}), '\n');
    static_cast<void>(std::fputs(text.c_str(), stderr));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<Print>("print"); }

}  // namespace oarlock
