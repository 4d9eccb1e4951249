// Float products on the host with a matrix that is used again and again, as weights are. It is
// rearranged once into panels that the kernel reads from start to end.
#pragma once

#include <span>

#include "framework/device/context.h"
#include "kernels/math/activation.h"

namespace oarlock {

struct PackedMatrix {
  const float* data = nullptr;
  int64_t k = 0;
  int64_t n = 0;
};

// In floats: rows are padded to whole vectors.
inline int64_t PackedSize(int64_t k, int64_t n) { return k * ((n + 15) / 16 * 16); }

// Whether a rearranged copy of these weights is kept from run to run.
inline bool KeepsCopy(const Context& context, const Buffer* owner) {
  return context.predicts() && owner != nullptr;
}

// `count` floats that `fill` makes from the contents of `owner`, and that `key` tells from any
// others made from them. They are kept with it if KeepsCopy, and else lie in scratch memory.
std::shared_ptr<const float> Rearranged(Context& context, const Buffer* owner,
                                        std::initializer_list<int64_t> key, int64_t count,
                                        FunctionRef<void(float*)> fill);

// Keeps a packed copy of B [k, n] alive.
class PackedWeights {
 public:
  PackedWeights(Context& context, const MatrixRef& b, int64_t k, int64_t n);
  PackedMatrix matrix() const { return {data_.get(), k_, n_}; }

 private:
  std::shared_ptr<const float> data_;
  int64_t k_, n_;
};

// What turns a sum into a result: activation(sum * scale + bias + addend). Any pointer may be null.
template <class T>
struct Epilogue {
  const T* scale = nullptr;   // for each column
  const T* bias = nullptr;    // likewise
  const T* addend = nullptr;  // laid out as the result is, and perhaps the result itself
  Activation activation;

  // For the results from element `at` on, which starts a row.
  Epilogue From(int64_t at) const {
    return {scale, bias, addend != nullptr ? addend + at : nullptr, activation};
  }
};

// C[rows, n] = epilogue(A[rows, k] * B). A row's result does not depend on the other rows.
struct PackedProduct {
  int64_t rows;
  const float* a;
  int64_t a_stride;
  PackedMatrix b;
  float* c;
  int64_t c_stride;
  Epilogue<float> epilogue;
  // A row of A may lie in several runs of equal length, as a convolution's window does. These are
  // their offsets from its start.
  std::span<const int64_t> runs;
  // For a single row, whose time goes into reading B: leave out what only zeros multiply; and read
  // B from its end, which is still in cache if the last product read it from its start.
  bool skips_zeros = false;
  bool backwards = false;

  PackedProduct Rows(int64_t begin, int64_t end) const;
};

// On as many threads as pay. No size may be 0, but for the rows.
void Multiply(const PackedProduct& product);

// The kernels under those two, on the calling thread. Columns are cut at multiples of the grain.
inline constexpr int64_t kPackedGrain = 64;
void PackColumns(const MatrixRef& b, int64_t k, int64_t begin, int64_t end, float* packed);
void MultiplyColumns(const PackedProduct& product, int64_t begin, int64_t end);

}  // namespace oarlock
