// The two kinds of op. Once an op is bound, its slots are indices into a frame and its attributes
// are members; it holds no run state, so many threads can run it at once.
//
// The class of a forward op is also that of its gradient op. The gradient's slots derive from the
// flags on the forward ones (schema.h), and the same members are bound to them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/op/frame.h"
#include "framework/op/schema.h"

namespace oarlock {

struct Kernel;
struct OpInfo;

// One variable in one slot.
struct Use {
  Slot* slot;
  const SlotSpec* spec;
  std::string variable;  // empty for an output that the program does not name
};

// 'input X "emb_3"'
std::string ToString(const Use& use);

// An op that runs itself: control flow, readers, save and load.
class OperatorBase {
 public:
  OperatorBase() = default;
  OperatorBase(const OperatorBase&) = delete;
  OperatorBase& operator=(const OperatorBase&) = delete;
  virtual ~OperatorBase() = default;

  virtual void Describe(Schema& s) = 0;
  // Sets the outputs from the inputs. For an op that runs itself, it serves only the static check.
  virtual void InferShape(ShapeContext& c) const = 0;
  // The same for the gradient op. By default it runs InferShape on the forward inputs, checks the
  // saved values and each Out@GRAD against the result, and gives each X@GRAD the shape of X.
  virtual void InferGradShape(ShapeContext& c) const;
  virtual void Run(Frame& f) const = 0;

  // Whichever of the two shape functions applies, after the InPlace outputs.
  void InferShapes(ShapeContext& c) const {
    for (const auto& [output, input] : in_place_) {
      if (*output && *input && &c.variable(*output) != &c.variable(*input))
        c.SetLike(*output, *input);
    }
    is_gradient_ ? InferGradShape(c) : InferShape(c);
  }

  const OpInfo& info() const { return *info_; }
  const OpDesc& desc() const { return desc_; }
  const std::string& type() const { return desc_.type; }
  const Schema& schema() const { return *schema_; }
  bool is_gradient() const { return is_gradient_; }
  const std::vector<Use>& inputs() const { return inputs_; }
  const std::vector<Use>& outputs() const { return outputs_; }

  // By name, for passes and for kernels that a plug-in adds to a built-in op.
  Slot Input(std::string_view slot) const;
  Slot Output(std::string_view slot) const;
  std::vector<Slot> Inputs(std::string_view slot) const;
  std::vector<Slot> Outputs(std::string_view slot) const;
  const Attribute& Attr(std::string_view name) const;

  // The op and its attributes; with `values`, also each variable's type, dims and LoD.
  std::string DebugString(const ShapeContext* values = nullptr) const;
  // A line for each variable.
  std::string DescribeVariables(const ShapeContext& values) const;

  // The rest is for the registry and the planner. A null `desc` only fills the schema.
  void Bind(const OpInfo& info, const OpDesc* desc, OpSite site);
  // Unbinds the slots for which `drop` holds.
  void DropUses(FunctionRef<bool(const Use&)> drop);

 protected:
  void FillInPlaceOutputs(Frame& f) const;
  // Gives each X@GRAD the shape of X.
  void SetGradsLikeInputs(ShapeContext& c) const;

 private:
  void BindSlot(SlotSpec& spec);
  void BindForward(OpSite site);
  void CheckAgainstForward(ShapeContext& c) const;

  const OpInfo* info_ = nullptr;
  bool is_gradient_ = false;
  std::vector<std::pair<Slot*, const Port*>> in_place_;
  std::vector<Use> inputs_;
  std::vector<Use> outputs_;
  OpDesc desc_;
  std::optional<Schema> schema_;
  // For a gradient op: the forward op over the same slots, with scratch variables as outputs.
  std::unique_ptr<OperatorBase> forward_;
  // For each variable of forward_, the slots here that stand for it: its value and its gradient.
  std::vector<std::pair<const Slot*, const Slot*>> forward_slots_;
};

// An op with a shape function and kernels. Each run infers the shapes, gives the outputs memory and
// calls the kernel that the planner chose. A subclass defines
//   template <class T> void Compute(Frame& f) const;
//   template <class T> void Backward(Frame& f) const;   // if it has a gradient op
// or the same without T, if they only move data. Outputs start with any contents, and never share
// memory with an input unless they are InPlace.
class OperatorWithKernel : public OperatorBase {
 public:
  void Run(Frame& f) const final;

  // The element type to choose a kernel for. By default that of the first input that takes the
  // kernel's type, or else of the first output. SlotSpec::As and AnyType override it for one input.
  virtual DataType KernelType(const ShapeContext& c) const;
  // Why the kernel of `library` cannot serve this op; empty if it can.
  virtual std::string Declines(Library, const ShapeContext&) const { return {}; }
  // Whether its kernels work on inputs of rank 4 in any one layout, and keep it in their outputs.
  virtual bool KeepsLayout(const ShapeContext&) const { return false; }

  const Kernel* kernel() const { return kernel_; }
  void set_kernel(const Kernel* kernel) { kernel_ = kernel; }

 private:
  const Kernel* kernel_ = nullptr;
};

// An op whose output is its input under other dims. It needs no kernel: the two share memory. Its
// gradient is a view too.
class ViewOperator : public OperatorBase {
 public:
  void Run(Frame& f) const final;
  void InferGradShape(ShapeContext& c) const override;

  Slot source() const { return is_gradient() ? out.grad : x; }
  Slot view() const { return is_gradient() ? x.grad : out; }

 protected:
  // Declares X, Out and, as Paddle's "2" ops have it, XShape: [0, dims of X...].
  void DescribeView(Schema& s, bool with_shape);
  // Sets Out and XShape.
  void SetView(ShapeContext& c, const Dims& dims) const;

  In x;
  Out out;
  Out x_shape;
};

// XShape outputs let a gradient op know the dims and LoD of X without keeping X.
void SetXShape(ShapeContext& c, Slot x_shape, Slot x);
// Shapes x.grad from X if the gradient op has it, else from XShape.
void SetGradFromXShape(ShapeContext& c, const Port& x, Slot x_shape, DataType dtype);

}  // namespace oarlock
