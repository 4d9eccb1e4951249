#include "kernels/simd/loss.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/loss.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

#include "kernels/loss/pointwise.inc"

void MapPointLosses(const PointLosses<float>& shared, int64_t begin, int64_t end) {
  const PointLosses<float> body = shared;  // a copy, which stores cannot alias
  for (const Chunk at : Chunks{end - begin}) {
    ApplyPointLoss<Lanes>(body, Chunk{begin + at.index, at.count});
  }
}

void RankRows(const PairwiseRankingLoss<float>& body, int64_t begin, int64_t end) {
  const int64_t classes = body.classes;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t hit = row * classes + body.labels[row];
    const Lanes chosen = body.x[hit];
    const float share = body.Share(row);
    Lanes sum = 0;
    for (const auto& [first, last] :
         {std::pair(row * classes, hit), std::pair(hit + 1, (row + 1) * classes)}) {
      for (const Chunk at : Chunks{last - first}) {
        const Lanes lead = at.Load(body.x + first) - chosen;
        const Lanes term = share * (body.dloss != nullptr ? Sigmoid(lead) : Softplus(lead));
        if (body.dloss != nullptr) at.Store(body.out + first, term);
        sum += Select({hn::FirstN(Floats(), at.count)}, term, 0);
      }
    }
    body.Finish(row, SumOf(sum));
  }
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(MapPointLosses);
HWY_EXPORT(RankRows);

void simd::ApplyLosses(const PointLosses<float>& body, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(MapPointLosses)(body, begin, end);
}

void simd::ApplyLosses(const PairwiseRankingLoss<float>& body, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(RankRows)(body, begin, end);
}

}  // namespace oarlock
#endif
