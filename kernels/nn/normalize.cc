#include "kernels/nn/normalize.h"

#include "kernels/nn/find_dnn.h"
#include "kernels/nn/normalize_bodies.h"
#include "kernels/nn/window.h"

namespace oarlock {
namespace {

Dnn* DnnFor(Context& context, const Normalization<float>& norm) {
  // cuDNN's kernels give each image a row of their grid.
  if (!context.on_host() && norm.groups.images.n > 65535) return nullptr;
  const bool suits = norm.groups.channels == 0 && norm.scale != nullptr && norm.bias != nullptr &&
                     FitsDnn(norm.groups.images);
  return suits ? FindDnn(context) : nullptr;
}

NormArgs<float> ForDnn(const Normalization<float>& norm) {
  return {norm.groups.images, norm.epsilon, norm.x, norm.scale, norm.bias};
}

bool SuitsSimd(const Context& context, const NormGroups& groups) {
  return context.on_host() && groups.channels > 0 && groups.images.numel() > 0 &&
         (!groups.images.channels_last || groups.area() == 1);
}

template <class T>
T* OrScratch(Context& context, T* wanted, int64_t count) {
  return wanted != nullptr ? wanted : context.Scratch<T>(count);
}

template <class T>
void Apply(Context& context, const Standardized<T>& norm, T* y) {
  context.ForEach(norm.groups.images.numel(),
                  ApplyNorm<T>{ChannelMatrix::Of(norm.groups.images), norm, y}, 8);
}

template <class T>
void ApplyGrad(Context& context, const Standardized<T>& norm, const T* dy, const T* through,
               NormGrads<T> grads) {
  const Images& images = norm.groups.images;
  if (grads.scale != nullptr || grads.bias != nullptr) {
    context.Reduce(images.c, images.n * norm.groups.area(),
                   NormParameterGrads<T>{{}, norm, dy, grads});
  }
  if (grads.x == nullptr) return;
  context.ForEach(images.numel(),
                  ApplyNormGrad<T>{ChannelMatrix::Of(images), norm, dy, through, grads.x}, 12);
}

}  // namespace

template <class T>
void Normalize(Context& context, const Normalization<T>& norm, Moments<T> moments, T* y) {
  const int64_t count = norm.groups.count();
  moments.inverse_deviation = OrScratch(context, moments.inverse_deviation, count);
  if constexpr (std::is_same_v<T, float>) {
    if (SuitsSimd(context, norm.groups)) return NormalizeSimd(norm, moments, y);
    if (Dnn* dnn = DnnFor(context, norm)) {
      dnn->NormalizeBatch(ForDnn(norm), moments.mean, moments.inverse_deviation, y);
      if (moments.variance == nullptr) return;
      return context.ForEach(
          count, VarianceFromInverse{norm.epsilon, moments.inverse_deviation, moments.variance});
    }
  }
  context.Reduce(count, norm.groups.length(), GroupMoments<T>{{}, norm, moments});
  Apply<T>(context, {norm, {moments.mean, nullptr, moments.inverse_deviation}}, y);
}

template <class T>
void NormalizeGrad(Context& context, const Normalization<T>& norm, Moments<const T> moments,
                   const T* dy, NormGrads<T> grads) {
  const Standardized<T> known{norm, moments};
  const int64_t count = norm.groups.count();
  if constexpr (std::is_same_v<T, float>) {
    if (SuitsSimd(context, norm.groups)) return NormalizeGradSimd(known, dy, grads);
    if (Dnn* dnn = DnnFor(context, norm); dnn != nullptr && moments.inverse_deviation != nullptr) {
      return dnn->NormalizeBatchGrad(ForDnn(norm), moments.mean, moments.inverse_deviation, dy,
                                     OrScratch(context, grads.x, norm.groups.images.numel()),
                                     OrScratch(context, grads.scale, count),
                                     OrScratch(context, grads.bias, count));
    }
  }
  T* through = context.Scratch<T>(2 * count);
  if (grads.x != nullptr)
    context.Reduce(count, norm.groups.length(), NormMomentGrads<T>{{}, known, dy, through});
  ApplyGrad<T>(context, known, dy, through, grads);
}

template <class T>
void NormalizeWith(Context& context, const Normalization<T>& norm, const T* mean, const T* variance,
                   T* y) {
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, norm); dnn != nullptr && mean != nullptr)
      return dnn->Normalize(ForDnn(norm), mean, variance, y);
  }
  Apply<T>(context, {norm, {mean, variance, nullptr}}, y);
}

template <class T>
void NormalizeWithGrad(Context& context, const Normalization<T>& norm, const T* mean,
                       const T* variance, const T* dy, NormGrads<T> grads) {
  ApplyGrad<T>(context, {norm, {mean, variance, nullptr}}, dy, nullptr, grads);
}

template void Normalize(Context&, const Normalization<float>&, Moments<float>, float*);
template void Normalize(Context&, const Normalization<double>&, Moments<double>, double*);
template void NormalizeGrad(Context&, const Normalization<float>&, Moments<const float>,
                            const float*, NormGrads<float>);
template void NormalizeGrad(Context&, const Normalization<double>&, Moments<const double>,
                            const double*, NormGrads<double>);
template void NormalizeWith(Context&, const Normalization<float>&, const float*, const float*,
                            float*);
template void NormalizeWith(Context&, const Normalization<double>&, const double*, const double*,
                            double*);
template void NormalizeWithGrad(Context&, const Normalization<float>&, const float*, const float*,
                                const float*, NormGrads<float>);
template void NormalizeWithGrad(Context&, const Normalization<double>&, const double*,
                                const double*, const double*, NormGrads<double>);

}  // namespace oarlock
