// What the parts of the native module share. python_tools/oarlock/_core.pyi lists what it offers.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <mutex>
#include <shared_mutex>

#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock::python {

namespace nb = nanobind;

// Returns call(), which runs Python code or waits for the GIL. Once Python is exiting, it ends a
// daemon thread there by unwinding its stack, and destructors would then run without the GIL. Such
// a thread sleeps instead.
template <class Call>
auto InPython(const Call& call) {
  try {
    return call();
  } catch (abi::__forced_unwind&) {
    while (true) pause();
  }
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil() {
    InPython([&] { PyEval_RestoreThread(state_); });
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

// A scope that Python's threads share. No one waits for its locks while holding the GIL.
struct Store {
  // For whoever changes a variable.
  std::unique_lock<std::shared_mutex> Write() {
    std::unique_lock lock(values);
    ++version;
    return lock;
  }

  Scope scope;
  std::shared_mutex values;
  uint64_t version = 0;
  std::mutex frames;  // over making them, which may move parameters to a device
};

// `value` is a row-major array, (array, LoD) or (array, rows, height). The result shares its
// memory, so it must outlive the result.
Variable Borrow(nb::handle value);
// Borrows an array or a ragged Tensor that has this type and shape already, and keeps its array in
// `kept`.
std::optional<Tensor> BorrowAsItIs(nb::handle value, const TensorType& type,
                                   std::vector<nb::object>& kept);
// An array, a Tensor, a SelectedRows or a list of those, which keeps the memory alive.
nb::object ToPython(const Variable& variable);
// For a message, which may quote bytes of a file that are not UTF-8.
inline nb::object ToText(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}
Attributes ToAttributes(const nb::dict& attrs);

// Runs `work` without the GIL. Ctrl-C stops any reader, and then raises KeyboardInterrupt.
void Interruptibly(FunctionRef<void()> work);

void BindValues(nb::module_& m);
void BindPrograms(nb::module_& m);
void BindRunning(nb::module_& m);
void BindData(nb::module_& m);
void BindTraining(nb::module_& m);
void BindRegression(nb::module_& m);
void BindHarness(nb::module_& m);

}  // namespace oarlock::python
