#include "kernels/math/packed.h"

#include "kernels/math/gemm_parts.h"

namespace oarlock {

std::shared_ptr<const float> Rearranged(Context& context, const Buffer* owner,
                                        std::initializer_list<int64_t> key, int64_t count,
                                        FunctionRef<void(float*)> fill) {
  if (!KeepsCopy(context, owner)) {
    auto* copy = context.Scratch<float>(count);
    fill(copy);
    return {std::shared_ptr<void>(), copy};
  }
  const auto make = [&](Buffer& copy) {
    copy.Reserve(count * sizeof(float));
    fill(reinterpret_cast<float*>(copy.mutable_data()));
  };
  const std::shared_ptr<const Buffer> copy = owner->Derived(
      {reinterpret_cast<const char*>(key.begin()), key.size() * sizeof(int64_t)}, make);
  return {copy, reinterpret_cast<const float*>(copy->data())};
}

PackedWeights::PackedWeights(Context& context, const MatrixRef& b, int64_t k, int64_t n)
    : k_(k), n_(n) {
  const auto fill = [&](float* packed) {
    ShareGrains(n, kPackedGrain, kPackedGrain * k,
                [&](int64_t begin, int64_t end) { PackColumns(b, k, begin, end, packed); });
  };
  data_ = Rearranged(context, b.owner,
                     {reinterpret_cast<intptr_t>(b.data), b.stride, b.transposed, k, n},
                     PackedSize(k, n), fill);
}

PackedProduct PackedProduct::Rows(int64_t begin, int64_t end) const {
  PackedProduct part = *this;
  part.rows = end - begin;
  part.a += begin * a_stride;
  part.c += begin * c_stride;
  part.epilogue = epilogue.From(begin * c_stride);
  return part;
}

void Multiply(const PackedProduct& product) {
  constexpr int64_t kLeastRows = 12;  // for each thread, lest the time go into reading B
  const auto [data, k, n] = product.b;
  if (product.rows >= kLeastRows * Threads() || n <= kPackedGrain) {
    return ParallelFor(product.rows, (k + 8) * n / 8, [&](int64_t begin, int64_t end) {
      MultiplyColumns(product.Rows(begin, end), 0, n);
    });
  }
  ShareGrains(n, kPackedGrain, kPackedGrain * (std::max<int64_t>(product.rows, 8) * k / 8),
              [&](int64_t begin, int64_t end) { MultiplyColumns(product, begin, end); });
}

}  // namespace oarlock
