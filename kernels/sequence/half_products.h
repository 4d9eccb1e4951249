// Two threads that go through the same products of one row in step. Each reads half of the weights,
// which is where the time goes, and then takes the other's half of the result.
#pragma once

#include <atomic>

#include "kernels/math/packed.h"

namespace oarlock {

class HalfProducts {
 public:
  class alignas(128) Side {
   public:
    // It has no epilogue. If either thread is held up, the first goes on alone.
    void Multiply(const PackedProduct& product);

   private:
    friend class HalfProducts;

    std::atomic<int64_t> done_ = 0;  // products
    alignas(128) const Side* other_ = nullptr;
    std::atomic<bool>* parted_ = nullptr;
    bool second_ = false;
    int64_t count_ = 0;
    const float* inboxes_[2] = {};
    float* outboxes_[2] = {};  // used in turn
  };

  HalfProducts(Context& context, int64_t most_columns);

  // Calls work(0, side) and work(1, side) at once or, if no second thread comes, work(0, nullptr).
  // The bits are the same either way. `work` must not throw.
  void Run(FunctionRef<void(int, Side*)> work);

 private:
  Side sides_[2];
  std::atomic<bool> parted_ = false;
};

}  // namespace oarlock
