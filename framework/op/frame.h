// One run's values, as a kernel sees them. Plans and ops are immutable and shared; everything that
// changes during a run is here.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "framework/device/context.h"
#include "framework/op/shape_context.h"

namespace oarlock {

class Frame;
struct Step;

// Sees each step, in sub-blocks too.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  virtual void Before(const Step& step, Frame& frame) = 0;
  virtual void After(const Step& step, Frame& frame) = 0;
};

// What all the frames of one worker share.
struct Worker {
  explicit Worker(Device* stream) : device(stream) {}

  Context host;
  Context device;  // a second CPU context if there is no device
  uint64_t seed = 0;
  uint64_t run = 0;  // runs so far
  std::vector<StepObserver*> observers;
};

// Names a sequence of random numbers (kernels/math/random.h).
struct RandomKey {
  uint64_t seed;
  uint64_t stream;
};

class Frame : public ShapeContext {
 public:
  explicit Frame(Worker& worker) : worker_(&worker), context_(&worker.host) { running_ = true; }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // Pointers into the step's place, or the host for a Host slot. Null if the slot is not bound.
  template <class T>
  const T* Read(Slot slot) const {
    return slot ? tensor(slot).data<T>() : nullptr;
  }
  template <class T>
  T* Write(Slot slot) {
    return slot ? mutable_tensor(slot).mutable_data<T>() : nullptr;
  }
  // For kernels that only move data.
  const void* ReadBytes(Slot slot) const { return slot ? tensor(slot).raw() : nullptr; }
  void* WriteBytes(Slot slot) { return slot ? mutable_tensor(slot).mutable_raw() : nullptr; }
  const int64_t* ReadRows(Slot slot) const { return sparse(slot).rows.data<int64_t>(); }
  int64_t* WriteRows(Slot slot) {
    return mutable_variable(slot).Become<SelectedRows>().rows.mutable_data<int64_t>();
  }
  // One level of a slot's LoD, where kernels can read it. A negative level counts from the finest.
  const int64_t* ReadOffsets(Slot slot, int level = -1) {
    return context_->Mirror(lod(slot)[level], lod(slot).owner());
  }
  // The values of any input, on the host. On a device this waits.
  template <class T>
  std::vector<T> Fetch(Slot slot) const {
    return tensor(slot).ToVector<T>();
  }

  // For outputs whose size depends on values: the kernel counts, then allocates.
  void Allocate(Slot out, const Dims& dims, const LoD& lod = {});
  // Gives memory to an output whose dims are set.
  void Allocate(Slot out) {
    Variable& target = mutable_variable(out);
    if (!target.has_tensor() || !target.tensor().has_value()) return;
    target.mutable_tensor().Allocate();
    if (target.Is<SelectedRows>()) target.Become<SelectedRows>().rows.Allocate();
  }
  // Copies a value into an output's own place, in the order of the stream. The host can read the
  // result at once.
  void Assign(Variable& to, const Variable& from);

  Context& context() { return *context_; }
  // NOLINTNEXTLINE(google-explicit-constructor): a frame is passed wherever kernels take a context.
  operator Context&() { return *context_; }
  template <class Body>
  void ForEach(int64_t count, const Body& body, int64_t cost = 4) {
    context_->ForEach(count, body, cost);
  }
  template <class Body>
  void Reduce(int64_t outputs, int64_t length, const Body& body) {
    context_->Reduce(outputs, length, body);
  }
  template <class T>
  T* Scratch(int64_t count) {
    return context_->Scratch<T>(count);
  }

  // With `fixed_seed` 0, the key differs for each --seed, op, run and loop iteration. Otherwise it
  // depends on that seed alone.
  RandomKey Random(int64_t fixed_seed) const;

  // The rest is for the executor and for control flow.
  Worker& worker() { return *worker_; }
  void BeginStep(const OperatorBase& op, Library library) {
    Enter(op);
    context_ = OnDevice(library) ? &worker_->device : &worker_->host;
    context_->BeginStep(library);
  }
  // Marks this frame as turn `iteration` of a block inside `outer`.
  void Nest(const Frame& outer, int64_t iteration);
  // A variable that lives as long as the frame.
  Variable& NewVariable() { return owned_.emplace_back(); }

 private:
  Worker* worker_;
  Context* context_;
  uint64_t path_ = 0;
  std::deque<Variable> owned_;
};

}  // namespace oarlock
