// Every op type, and its kernels. A source file adds its own:
//
//   OARLOCK_REGISTER(r) {
//     r.Add<SequenceDecay, float, double>("sequence_decay");
//   }
//
// Loading a plug-in changes the registry, so do that before other threads use it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "framework/base/version.h"
#include "framework/op/operator.h"

namespace oarlock {

// The place follows from the library: cuDNN and CUDA kernels run on the device.
struct KernelKey {
  Library library = Library::kCpu;
  DataType dtype = DataType::kNone;  // kNone takes any
  Layout layout = Layout::kPlain;    // of the op's Image slots
};

struct Kernel {
  KernelKey key;
  void (*run)(const OperatorWithKernel& op, Frame& f) = nullptr;
  // Why it cannot serve this op; empty if it can. May be null.
  std::string (*declines)(const OperatorWithKernel& op, const ShapeContext& c) = nullptr;
  std::string plugin;   // empty if built in
  std::string backend;  // "cuda" for a hand-written kernel, which no other device can run
};

struct OpInfo {
  std::string type;
  std::unique_ptr<OperatorBase> (*create)() = nullptr;
  std::deque<Kernel> kernels;
  const OpInfo* forward = nullptr;   // set for a gradient op
  const OpInfo* gradient = nullptr;  // set if the op has a Backward member
  std::string plugin;

  // The declaration, with default attributes.
  const Schema& schema() const;
  // Whether a plug-in added a kernel to this op.
  bool overridden() const;

 private:
  mutable std::shared_ptr<OperatorBase> unbound_;
};

// Adds to an op that was just registered, and to its gradient op.
class OpOptions {
 public:
  OpOptions(OpInfo* forward, OpInfo* gradient) : infos_{forward, gradient} {}

  // Offers the float32 kernel as that library's too. The kernel acts on Context::library, as Gemm
  // and FindDnn do.
  OpOptions& With(Library library, Layout layout = Layout::kPlain);
  // For ops that are serial by nature. Their kernels may use host memory freely.
  OpOptions& HostOnly();

 private:
  OpInfo* infos_[2];
};

class Registry {
 public:
  // Runs any registrations that are waiting.
  static Registry& Get();

  const OpInfo* Find(const std::string& type) const;
  const std::map<std::string, OpInfo>& ops() const { return ops_; }

  // Registers Op, with a CPU and a CUDA kernel for each element type T, or for any type if there is
  // no T. If Op has a Backward member, its gradient op is TYPE_grad, or else `gradient_type`.
  template <class Op, class... T>
  OpOptions Add(const std::string& type, const std::string& gradient_type = "") {
    constexpr bool kTyped = sizeof...(T) > 0;
    constexpr bool kTypedGrad =
        requires(const Op& op, Frame& f) { op.template Backward<float>(f); };
    constexpr bool kPlainGrad = requires(const Op& op, Frame& f) { op.Backward(f); };
    const auto create = []() -> std::unique_ptr<OperatorBase> { return std::make_unique<Op>(); };
    OpInfo* forward = &Declare(type, create, nullptr);
    OpInfo* gradient = nullptr;
    if constexpr (kTypedGrad || kPlainGrad || std::is_base_of_v<ViewOperator, Op>) {
      gradient = &Declare(gradient_type.empty() ? type + "_grad" : gradient_type, create, forward);
    }
    if constexpr (kTyped) {
      (AddPortable(*forward, kTypeOf<T>, &Call<Op, &Op::template Compute<T>>), ...);
    } else if constexpr (std::is_base_of_v<OperatorWithKernel, Op>) {
      AddPortable(*forward, DataType::kNone, &Call<Op, &Op::Compute>);
    }
    if constexpr (kPlainGrad) {
      AddPortable(*gradient, DataType::kNone, &Call<Op, &Op::Backward>);
    } else if constexpr (kTypedGrad && kTyped) {
      (AddBackward<Op, T>(*gradient), ...);
    } else if constexpr (kTypedGrad) {
      AddBackward<Op, float>(*gradient);
      AddBackward<Op, double>(*gradient);
    }
    return {forward, gradient};
  }

  // One more kernel for an op that exists. It comes before the op's own kernels of the same place,
  // and built-in fusions leave the op alone.
  void AddKernel(const std::string& type, Kernel kernel);

  // The rest is for OARLOCK_REGISTER and the plug-in loader.
  struct Pending {
    void (*run)(Registry&);
    const char* version;
  };
  static std::vector<Pending>& pending();
  // If one of them fails, none has any effect.
  void RunPending();

 private:
  template <class Op, auto kMember>
  static void Call(const OperatorWithKernel& op, Frame& f) {
    (static_cast<const Op&>(op).*kMember)(f);
  }
  template <class Op, class T>
  static void AddBackward(OpInfo& gradient) {
    if constexpr (std::is_floating_point_v<T>) {
      AddPortable(gradient, kTypeOf<T>, &Call<Op, &Op::template Backward<T>>);
    }
  }
  OpInfo& Declare(const std::string& type, std::unique_ptr<OperatorBase> (*create)(),
                  OpInfo* forward);
  static void AddPortable(OpInfo& info, DataType dtype,
                          void (*run)(const OperatorWithKernel&, Frame&));

  std::map<std::string, OpInfo> ops_;
};

// An op bound to the attributes and variable names of `desc`.
std::unique_ptr<OperatorBase> CreateOperator(const OpDesc& desc, OpSite site = {});

}  // namespace oarlock

// Once in a source file, followed by the body of a function whose parameter is the Registry.
#define OARLOCK_REGISTER(registry)                                                               \
  static void OarlockRegister(::oarlock::Registry&);                                             \
  [[maybe_unused]] static const bool kOarlockRegistered =                                        \
      (::oarlock::Registry::pending().push_back({&OarlockRegister, ::oarlock::kVersion}), true); \
  static void OarlockRegister([[maybe_unused]] ::oarlock::Registry&(registry))
