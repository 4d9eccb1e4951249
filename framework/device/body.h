// Kernel bodies: small functors that run unchanged on the CPU and on a device. A body is trivially
// copyable, lives in a named namespace, and holds only numbers and pointers into its place's
// memory.
//
// For Context::ForEach, a body has
//   void operator()(int64_t i) const;
// or, to cover a row-major matrix without a division for each element on the CPU,
//   int64_t width;   void operator()(int64_t row, int64_t column) const;
// No item may read what another writes.
// For Context::Reduce, which folds one segment for each output, it has
//   using Value = ...;
//   Value Identity() const;                 Value Combine(Value a, Value b) const;
//   int64_t Length(int64_t output) const;   Value Load(int64_t output, int64_t j) const;
//   void Store(int64_t output, Value total) const;
// Combine must be associative and commutative, up to rounding.
//
// A template cannot cross a virtual call, so a device finds its launcher by the body's type name.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "framework/base/portable.h"

namespace oarlock {

class Device;

template <class Body>
concept ReduceBody = requires { typename Body::Value; };

template <class Body>
concept MatrixBody = std::is_invocable_v<const Body&, int64_t, int64_t>;

// The base of a body that adds up values of type V.
template <class V>
struct Summing {
  using Value = V;
  OARLOCK_HD Value Identity() const { return Value{}; }
  OARLOCK_HD Value Combine(Value a, Value b) const { return a + b; }
};

// Integers only: float atomics would make results depend on timing.
OARLOCK_HD inline void AtomicAdd(int64_t* target, int64_t amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(target), amount);
#else
  __atomic_fetch_add(target, amount, __ATOMIC_RELAXED);
#endif
}

template <class Body>
OARLOCK_HD inline void RunItem(const Body& body, int64_t i) {
  if constexpr (ReduceBody<Body>) {
    typename Body::Value total = body.Identity();
    const int64_t length = body.Length(i);
    for (int64_t j = 0; j < length; ++j) total = body.Combine(total, body.Load(i, j));
    body.Store(i, total);
  } else if constexpr (MatrixBody<Body>) {
    body(i / body.width, i % body.width);
  } else {
    body(i);
  }
}

template <class Body>
void RunOnHost(const void* erased, int64_t begin, int64_t end) {
  const Body body = *static_cast<const Body*>(erased);  // a copy, which stores cannot alias
  if constexpr (MatrixBody<Body>) {
    for (int64_t row = begin / body.width; row * body.width < end; ++row) {
      const int64_t last = std::min<int64_t>(body.width, end - row * body.width);
      OARLOCK_INDEPENDENT
      for (int64_t i = std::max<int64_t>(0, begin - row * body.width); i < last; ++i) body(row, i);
    }
  } else {
    OARLOCK_INDEPENDENT
    for (int64_t i = begin; i < end; ++i) RunItem(body, i);
  }
}

struct BodyType {
  const char* name;
  size_t size;
  void (*run_on_host)(const void* body, int64_t begin, int64_t end);
  std::string library;  // the plug-in that launches it; empty for Oarlock itself
};

// Every body that loaded code can launch is recorded, so that a missing launcher is known before
// anything runs.
const BodyType* RecordBodyType(BodyType type);

template <class Body>
inline const BodyType* const kBodyType =
    RecordBodyType({typeid(Body).name(), sizeof(Body), &RunOnHost<Body>, {}});

// `length` is the typical segment length of a Reduce body.
using Launcher = void (*)(Device& device, const void* body, int64_t count, int64_t length);

void RegisterLauncher(const std::string& backend, const char* body_name, Launcher launcher);
Launcher FindLauncher(const std::string& backend, const BodyType& type);

// Readable names of the bodies of `library` that `backend` cannot launch.
std::vector<std::string> MissingLaunchers(const std::string& backend, const std::string& library);

// The plug-in whose static initialisers are running; empty otherwise.
std::string& LoadingLibrary();

}  // namespace oarlock
