#include "kernels/simd/update.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/update.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "kernels/simd/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::HWY_NAMESPACE {
namespace {

#include "kernels/optimizer/rules.inc"

HWY_INLINE UpdateTerms<Lanes> TermsOf(const Update<float>& update) {
  const UpdateTerms<float> k = update.Terms();
  return {k.rate,  k.beta1,   k.beta2,   k.epsilon, k.l1,   k.l2,
          k.scale, k.debias1, k.debias2, k.variant, k.roots};
}

// The loops copy their arguments, so that stores cannot change them. A null `grad` is all zeros.
template <UpdateRule kRule>
void Range(const Update<float>& update, const float* grad, int64_t begin, int64_t end) {
  const Update<float> u = update;
  const UpdateTerms<Lanes> k = TermsOf(u);
  // Adam leaves rows that never had a gradient as they are, so they need not be written.
  const bool may_rest =
      kRule == UpdateRule::kAdam && grad == nullptr && u.options.l2 == 0 && u.options.epsilon > 0;
  for (Chunk at : Chunks{end - begin}) {
    at.index += begin;
    if (may_rest && All(at.Load(u.state[0]) == 0 && at.Load(u.state[1]) == 0)) continue;
    ApplyRule(kRule, k, u, at, grad != nullptr ? at.Load(grad) : Lanes(0));
  }
}

template <UpdateRule kRule>
void Groups(const Update<float>& update, const GradientRows<float>& rows, int64_t begin,
            int64_t end) {
  const Update<float> u = update;
  const GradientRows<float> grad = rows;
  const UpdateTerms<Lanes> k = TermsOf(u);
  const int64_t ahead = std::clamp<int64_t>(1024 / (grad.width + 1), 4, 64);
  int64_t fetched = begin + 1;
  for (int64_t group = begin; group < end; ++group) {
    for (; fetched < std::min(end, group + ahead); ++fetched) {
      const int64_t start = grad.groups.ids[fetched] * grad.width;
      PrefetchRow<3>(u.param + start, grad.width);
      for (const float* state : u.state) {
        if (kRule != UpdateRule::kSgd && state != nullptr)
          PrefetchRow<3>(state + start, grad.width);
      }
    }
    const int64_t start = grad.groups.ids[group] * grad.width;
    for (const Chunk at : Chunks{grad.width}) {
      ApplyRule(kRule, k, u, RowPiece({start + at.index, at.count}),
                GroupGradient<Lanes>(grad, group, RowPiece(at)));
    }
  }
}

struct Loops {
  decltype(&Range<UpdateRule::kSgd>) range;
  decltype(&Groups<UpdateRule::kSgd>) groups;
};

template <int... kRules>
Loops LoopsAmong(UpdateRule rule, std::integer_sequence<int, kRules...>) {
  static constexpr Loops kLoops[] = {{Range<UpdateRule{kRules}>, Groups<UpdateRule{kRules}>}...};
  return kLoops[static_cast<int>(rule)];
}

Loops LoopsOf(const Update<float>& update) {
  return LoopsAmong(
      update.options.rule,
      std::make_integer_sequence<int, static_cast<int>(UpdateRule::kLambDirection) + 1>());
}

void UpdateRange(const Update<float>& update, const float* grad, int64_t begin, int64_t end) {
  LoopsOf(update).range(update, grad, begin, end);
}

void UpdateGroups(const Update<float>& update, const GradientRows<float>& grad, int64_t begin,
                  int64_t end) {
  LoopsOf(update).groups(update, grad, begin, end);
}

void UpdateAllRows(const Update<float>& update, const GradientRows<float>& grad,
                   const SortedGroups& sorted, int64_t begin, int64_t end) {
  const Loops loops = LoopsOf(update);
  for (int64_t place = sorted.Find(begin); place < sorted.count && sorted.ids[place] < end;
       ++place) {
    loops.range(update, nullptr, begin * grad.width, sorted.ids[place] * grad.width);
    loops.groups(update, grad, sorted.groups[place], sorted.groups[place] + 1);
    begin = sorted.ids[place] + 1;
  }
  loops.range(update, nullptr, begin * grad.width, end * grad.width);
}

}  // namespace
}  // namespace oarlock::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock {

HWY_EXPORT(UpdateRange);
void UpdateRangeOnLanes(const Update<float>& update, const float* grad, int64_t begin,
                        int64_t end) {
  HWY_DYNAMIC_DISPATCH(UpdateRange)(update, grad, begin, end);
}

HWY_EXPORT(UpdateGroups);
void UpdateGroupsOnLanes(const Update<float>& update, const GradientRows<float>& grad,
                         int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(UpdateGroups)(update, grad, begin, end);
}

HWY_EXPORT(UpdateAllRows);
void UpdateAllRowsOnLanes(const Update<float>& update, const GradientRows<float>& grad,
                          const SortedGroups& sorted, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(UpdateAllRows)(update, grad, sorted, begin, end);
}

}  // namespace oarlock
#endif
