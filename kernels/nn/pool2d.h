// The maximum or the average of each window of an image, on any tier and in either layout.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernels/math/activation.h"
#include "kernels/math/fold.h"
#include "kernels/nn/find_dnn.h"
#include "kernels/nn/window.h"

namespace oarlock {

// The windows along one axis.
struct PoolAxis {
  struct Span {
    int64_t begin, end;
    int64_t padded;  // its length with the padding
  };

  Slide slide;
  int64_t size;
  int64_t windows;
  bool adaptive;

  OARLOCK_HD Span Window(int64_t window) const {
    if (adaptive)
      return {window * size / windows, ((window + 1) * size + windows - 1) / windows, 0};
    // Paddle takes the padding at the far end to be as wide as that at the near end.
    const int64_t begin = Under(slide, window, 0);
    const int64_t end = std::min(begin + slide.size, size + slide.before);
    return {std::max<int64_t>(begin, 0),
            std::max<int64_t>(std::min(end, size), std::max<int64_t>(begin, 0)), end - begin};
  }
  // The windows that hold position `at`.
  OARLOCK_HD Span Over(int64_t at) const {
    if (adaptive) return {at * windows / size, ((at + 1) * windows + size - 1) / size, 0};
    at += slide.before;
    return {at < slide.size ? 0 : (at - slide.size) / slide.stride + 1,
            std::min(at / slide.stride + 1, windows), 0};
  }
};

struct PoolWindows : PoolShape {
  OARLOCK_HD PoolAxis down() const { return {y, in.h, out.h, adaptive}; }
  OARLOCK_HD PoolAxis across() const { return {x, in.w, out.w, adaptive}; }
  // What the sum of a window is divided by.
  OARLOCK_HD int64_t Count(const PoolAxis::Span& rows, const PoolAxis::Span& columns) const {
    const int64_t count = exclusive || adaptive
                              ? (rows.end - rows.begin) * (columns.end - columns.begin)
                              : rows.padded * columns.padded;
    return count > 0 ? count : 1;
  }
};

// A window that lies wholly in the padding gives 0.
template <class T>
struct PoolImages {
  PoolWindows s;
  const T* x;
  T* y;             // may be null
  int64_t* picked;  // the index of each first maximum; may be null

  OARLOCK_HD void operator()(int64_t i) const {
    const Images::Position at = s.out.At(i);
    const PoolAxis::Span rows = s.down().Window(at.y);
    const PoolAxis::Span columns = s.across().Window(at.x);
    T value = 0;
    int64_t best = -1;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t index = s.in.Index(at.n, at.c, row, column);
        if (!s.max) {
          value += x[index];
        } else if (best < 0 || x[index] > value || x[index] != x[index]) {
          value = x[index];
          best = index;
        }
      }
    }
    if (y != nullptr) y[i] = s.max ? value : value / static_cast<T>(s.Count(rows, columns));
    if (picked != nullptr) picked[i] = best;
  }
};

template <class T>
struct PoolImagesGrad {
  PoolWindows s;
  const int64_t* picked;  // for a maximum
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t i) const {
    const Images::Position at = s.in.At(i);
    const PoolAxis::Span rows = s.down().Over(at.y);
    const PoolAxis::Span columns = s.across().Over(at.x);
    T total = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const int64_t index = s.out.Index(at.n, at.c, row, column);
        if (!s.max) {
          // The share is a float32 even for float64, as in Paddle.
          total +=
              dy[index] *
              (1 / static_cast<float>(s.Count(s.down().Window(row), s.across().Window(column))));
        } else if (picked[index] == i) {
          total += dy[index];
        }
      }
    }
    dx[i] = total;
  }
};

// Why oneDNN or cuDNN cannot do this; empty if it can. If that shows only at run time, the plain
// kernel of the same place steps in.
inline std::string_view WhyNot(Library library, const PoolShape& shape) {
  if (shape.adaptive) return "its windows differ in size";
  for (const PoolAxis& axis : {PoolWindows{shape}.down(), PoolWindows{shape}.across()}) {
    const int64_t overhang = Overhang(axis.slide, axis.size, axis.windows);
    if (std::max(overhang, axis.slide.before) >= axis.slide.size)
      return "a window lies wholly in the padding";
    if (!shape.max && !shape.exclusive && overhang > axis.slide.before)
      return "a window passes the padding that it counts";
    if (library == Library::kCudnn && !PadsEvenly(axis.slide, axis.size, axis.windows))
      return "cuDNN pads both sides alike";
  }
  return {};
}

inline Dnn* DnnFor(Context& context, const PoolShape& s) {
  return FitsDnn(s.in) && FitsDnn(s.out) && WhyNot(context.library(), s).empty() ? FindDnn(context)
                                                                                 : nullptr;
}

inline int64_t PoolCost(const PoolShape& s) {
  return 20 + (s.adaptive ? s.in.numel() / (s.out.numel() + 1) : s.y.size * s.x.size);
}

template <class T>
void Pool2d(Context& context, const PoolShape& s, const T* x, T* y) {
  const int64_t area = s.in.h * s.in.w;
  if (context.on_host() && !s.max && s.out.h * s.out.w == 1 && s.y.size == s.in.h &&
      s.x.size == s.in.w && s.y.before + s.x.before == 0) {
    FoldAxis(
        context, Fold::kSum, x,
        s.in.channels_last ? AxisView{s.in.n, area, s.in.c} : AxisView{s.in.n * s.in.c, area, 1},
        y);
    return Activate(context, Activation::Scale(1.0 / static_cast<double>(area)), y, y,
                    s.out.numel());
  }
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, s)) return dnn->Pool(s, x, y);
  }
  context.ForEach(s.out.numel(), PoolImages<T>{{s}, x, y, nullptr}, PoolCost(s));
}

template <class T>
void Pool2dGrad(Context& context, const PoolShape& s, const T* x, [[maybe_unused]] const T* y,
                const T* dy, T* dx) {
  if constexpr (std::is_same_v<T, float>) {
    if (Dnn* dnn = DnnFor(context, s)) return dnn->PoolGrad(s, x, y, dy, dx);
  }
  int64_t* picked = s.max ? context.Scratch<int64_t>(s.out.numel()) : nullptr;
  if (s.max) context.ForEach(s.out.numel(), PoolImages<T>{{s}, x, nullptr, picked}, PoolCost(s));
  context.ForEach(s.in.numel(), PoolImagesGrad<T>{{s}, picked, dy, dx}, 30);
}

}  // namespace oarlock
