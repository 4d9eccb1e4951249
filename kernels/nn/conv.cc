// The plain tiers unfold patches and multiply them by the filter, a few images at a time.
#include "kernels/nn/conv.h"

#include <algorithm>

#include "kernels/math/binary.h"
#include "kernels/math/gemm.h"
#include "kernels/nn/conv_bodies.h"
#include "kernels/nn/direct_conv.h"
#include "kernels/nn/find_dnn.h"
#include "kernels/nn/normalize.h"
#include "kernels/tensor/transpose.h"

namespace oarlock {
namespace {

Dnn* DnnFor(Context& context, const ConvShape& s) {
  return FitsDnn(s.in) && FitsDnn(s.out) && WhyNot(context.library(), s).empty() ? FindDnn(context)
                                                                                 : nullptr;
}

bool IsDepthwise(const ConvShape& s) { return s.groups > 1 && s.groups == s.in.c; }

// `images` in planes, copied if they are channels-last.
template <class T>
const T* AsPlanes(Context& context, const Images& shape, const T* images) {
  if (!shape.channels_last) return images;
  T* planes = context.Scratch<T>(shape.numel());
  Transpose(context, sizeof(T), {shape.n, shape.h * shape.w, shape.c}, {0, 2, 1}, images, planes);
  return planes;
}

template <class T>
class Unfolding {
 public:
  Unfolding(Context& context, const ConvShape& shape)
      : windows(shape.out.h * shape.out.w),
        depth(shape.filter_width()),
        filters(shape.out.c / shape.groups),
        patch_values(DimMul(depth * shape.groups, windows)),
        context_(context),
        s_(shape) {
    const int64_t budget =
        context.on_host() ? 1 << 18 : 1 << 25;  // values: the CPU's stay in cache
    chunk_ = IsIdentity() ? s_.in.n : std::clamp<int64_t>(budget / patch_values, 1, s_.in.n);
    if (!IsIdentity()) patches_ = context.Scratch<T>(chunk_ * patch_values);
  }

  // Calls work(first image, images) over the batch.
  void ForChunks(FunctionRef<void(int64_t, int64_t)> work) const {
    for (int64_t first = 0; first < s_.in.n; first += chunk_)
      work(first, std::min(chunk_, s_.in.n - first));
  }

  const T* Unfold(const T* x, int64_t first, int64_t images) const {
    if (IsIdentity()) return x;
    context_.ForEach(images * patch_values,
                     UnfoldPatches<T>{s_.out.w, s_, {}, x + s_.in.Index(first, 0, 0, 0), patches_});
    return patches_;
  }

  // Where to put the patches that Fold then adds up into `x`.
  T* PatchesFor(T* x) const { return IsIdentity() ? x : patches_; }
  void Fold(T* x, int64_t first, int64_t images) const {
    if (IsIdentity()) return;
    context_.ForEach(s_.in.Index(images, 0, 0, 0),
                     FoldPatches<T>{s_.in.w, s_, {}, patches_, x + s_.in.Index(first, 0, 0, 0)},
                     4 * s_.y.size * s_.x.size);
  }

  // Each group's product is [filters, depth] by [depth, windows].
  const int64_t windows, depth, filters;
  const int64_t patch_values;  // of one image

 private:
  // The patches of a 1 x 1 filter are the planes themselves.
  bool IsIdentity() const { return IsPointwise(s_) && !s_.in.channels_last; }

  Context& context_;
  ConvShape s_;
  int64_t chunk_;
  T* patches_ = nullptr;
};

}  // namespace

std::string_view WhyNot(Library library, const ConvShape& s) {
  if (library == Library::kCudnn && s.in.channels_last)
    return "cuDNN wants the filter in the layout of the images";
  if (library == Library::kCudnn &&
      !(PadsEvenly(s.y, s.in.h, s.out.h) && PadsEvenly(s.x, s.in.w, s.out.w))) {
    return "cuDNN pads both sides alike";
  }
  const auto reaches = [](const Slide& slide, int64_t size, int64_t windows) {
    const int64_t overhang = Overhang(slide, size, windows);
    return overhang > -slide.stride && std::max(overhang, slide.before) < slide.extent();
  };
  if (!reaches(s.y, s.in.h, s.out.h) || !reaches(s.x, s.in.w, s.out.w))
    return "the windows and the image do not cover each other";
  return {};
}

template <class T>
void Conv(Context& context, const ConvShape& s, const T* x, const T* filter,
          [[maybe_unused]] const Buffer* owner, T* y) {
  if (s.in.numel() == 0 || s.out.numel() == 0) return context.Zero(y, s.out.numel());
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, s)) return dnn->Conv(s, x, {filter, owner}, y);
  }
  if (IsDepthwise(s))
    return context.ForEach(s.out.numel(), Depthwise<T>{s.out.w, s, x, filter, y},
                           4 * s.filter_width());
  const Unfolding<T> u(context, s);
  T* planes = s.out.channels_last ? context.Scratch<T>(s.out.numel()) : y;
  u.ForChunks([&](int64_t first, int64_t images) {
    const T* patches = u.Unfold(x, first, images);
    for (int64_t g = 0; g < s.groups; ++g) {
      Gemm(context, {.dtype = kTypeOf<T>,
                     .m = u.filters,
                     .n = u.windows,
                     .k = u.depth,
                     .a = Matrix(filter + g * u.filters * u.depth, u.depth),
                     .b = {patches + g * u.depth * u.windows, u.windows, false, u.patch_values},
                     .c = planes + (first * s.out.c + g * u.filters) * u.windows,
                     .c_stride = u.windows,
                     .c_batch_stride = s.out.c * u.windows,
                     .batch = images});
    }
  });
  if (planes != y)
    Transpose(context, sizeof(T), {s.out.n, s.out.c, u.windows}, {0, 2, 1}, planes, y);
}

template <class T>
void ConvDataGrad(Context& context, const ConvShape& s, const T* filter,
                  [[maybe_unused]] const Buffer* owner, const T* dy, T* dx) {
  if (s.in.numel() == 0 || s.out.numel() == 0) return context.Zero(dx, s.in.numel());
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, s)) return dnn->ConvDataGrad(s, {filter, owner}, dy, dx);
  }
  if (IsDepthwise(s)) {
    return context.ForEach(s.in.numel(), DepthwiseDataGrad<T>{s.in.w, s, filter, dy, dx},
                           4 * s.filter_width());
  }
  const Unfolding<T> u(context, s);
  const T* planes = AsPlanes(context, s.out, dy);
  u.ForChunks([&](int64_t first, int64_t images) {
    for (int64_t g = 0; g < s.groups; ++g) {
      Gemm(context, {.dtype = kTypeOf<T>,
                     .m = u.depth,
                     .n = u.windows,
                     .k = u.filters,
                     .a = Transposed(filter + g * u.filters * u.depth, u.depth),
                     .b = {planes + (first * s.out.c + g * u.filters) * u.windows, u.windows, false,
                           s.out.c * u.windows},
                     .c = u.PatchesFor(dx) + g * u.depth * u.windows,
                     .c_stride = u.windows,
                     .c_batch_stride = u.patch_values,
                     .batch = images});
    }
    u.Fold(dx, first, images);
  });
}

template <class T>
void ConvFilterGrad(Context& context, const ConvShape& s, const T* x, const T* dy, T* dfilter) {
  const int64_t weights = s.out.c * s.filter_width();
  if (s.in.numel() == 0 || s.out.numel() == 0) return context.Zero(dfilter, weights);
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, s)) return dnn->ConvFilterGrad(s, x, dy, dfilter);
  }
  if (IsDepthwise(s))
    return context.Reduce(weights, s.out.numel() / s.out.c,
                          DepthwiseFilterGrad<T>{{}, s, x, dy, dfilter});
  const Unfolding<T> u(context, s);
  const T* planes = AsPlanes(context, s.out, dy);
  u.ForChunks([&](int64_t first, int64_t images) {
    const T* patches = u.Unfold(x, first, images);
    for (int64_t i = 0; i < images; ++i) {
      Gemm(context, {.dtype = kTypeOf<T>,
                     .m = u.filters,
                     .n = u.depth,
                     .k = u.windows,
                     .a = {planes + (first + i) * s.out.c * u.windows, u.windows, false,
                           u.filters * u.windows},
                     .b = {patches + i * u.patch_values, u.windows, true, u.depth * u.windows},
                     .c = dfilter,
                     .c_stride = u.depth,
                     .c_batch_stride = u.filters * u.depth,
                     .batch = s.groups,
                     .accumulate = first + i > 0});
    }
  });
}

template <class T>
void ConvLayer(Context& context, const ConvShape& s, bool transposed, const T* x, const T* filter,
               const Buffer* owner, const Epilogue<T>& epilogue, T* y) {
  if constexpr (std::is_same_v<T, float>) {
    const auto direct = transposed ? DirectTransposedConv : DirectConv;
    if (context.library() == Library::kOneDnn && context.predicts() && s.in.channels_last &&
        DnnFor(context, s) != nullptr && direct(context, s, x, {filter, owner}, epilogue, y))
      return;
  }
  transposed ? ConvDataGrad(context, s, filter, owner, x, y)
             : Conv(context, s, x, filter, owner, y);
  const Images& result = transposed ? s.in : s.out;
  if (epilogue.scale != nullptr || epilogue.bias != nullptr)
    NormalizeWith<T>(context, {{result}, 0, y, epilogue.scale, epilogue.bias}, nullptr, nullptr, y);
  if (epilogue.addend != nullptr)
    ApplyBinary(context, Binary::kAdd, y, epilogue.addend, y, result.numel());
  Activate(context, epilogue.activation, y, y, result.numel());
}

template void ConvLayer(Context&, const ConvShape&, bool, const float*, const float*, const Buffer*,
                        const Epilogue<float>&, float*);
template void ConvLayer(Context&, const ConvShape&, bool, const double*, const double*,
                        const Buffer*, const Epilogue<double>&, double*);
template void Conv(Context&, const ConvShape&, const float*, const float*, const Buffer*, float*);
template void Conv(Context&, const ConvShape&, const double*, const double*, const Buffer*,
                   double*);
template void ConvDataGrad(Context&, const ConvShape&, const float*, const Buffer*, const float*,
                           float*);
template void ConvDataGrad(Context&, const ConvShape&, const double*, const Buffer*, const double*,
                           double*);
template void ConvFilterGrad(Context&, const ConvShape&, const float*, const float*, float*);
template void ConvFilterGrad(Context&, const ConvShape&, const double*, const double*, double*);

}  // namespace oarlock
