// Normalises the columns of a [rows, width] matrix by statistics of all the data seen so far.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "framework/base/portable.h"

namespace oarlock {

template <class T>
struct DataNormMoments {
  const T* size;
  const T* sum;
  const T* square_sum;
  T* means;
  T* scales;

  OARLOCK_HD void operator()(int64_t i) const {
    means[i] = sum[i] / size[i];
    scales[i] = std::sqrt(size[i] / square_sum[i]);
  }
};

template <class T>
struct DataNormInput {
  int64_t width;
  int64_t slot_width;  // positive if the columns form slots, each led by its shows
  const T* x;
  const T* means;
  const T* scales;
  const T* gain;  // may be null

  // A slot that was never shown takes no part.
  OARLOCK_HD bool Shown(int64_t row, int64_t column) const {
    return slot_width <= 0 ||
           !(std::abs(x[row * width + column - column % slot_width]) < static_cast<T>(1e-7));
  }
  OARLOCK_HD T Slope(int64_t column) const {
    return gain != nullptr ? scales[column] * gain[column] : scales[column];
  }
};

template <class T>
struct DataNormRows : DataNormInput<T> {
  const T* bias;  // may be null
  T* y;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * this->width + column;
    const T value = (this->x[i] - this->means[column]) * this->Slope(column);
    y[i] = !this->Shown(row, column) ? 0 : bias != nullptr ? value + bias[column] : value;
  }
};

template <class T>
struct DataNormRowsGrad : DataNormInput<T> {
  const T* dy;
  T* dx;

  OARLOCK_HD void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * this->width + column;
    const T grad = dy[i] * this->Slope(column);
    dx[i] = this->Shown(row, column) ? grad : 0;
  }
};

// What the gradient adds up over each column's shown rows.
struct DataNormSums {
  enum Term : uint8_t { kCount, kValue, kSquare, kBiasGrad, kGainGrad, kTerms };
  static constexpr int64_t kBandRows = 64;
};

// Adds into `sums`, [bands, kTerms, width], which starts as zeros. An item is `span` columns of one
// band of rows: many on the host, to fill its vectors, and one on a device.
template <class T>
struct DataNormBandSums : DataNormSums {
  DataNormInput<T> in;
  int64_t rows;
  int64_t span;
  const T* dy;  // null if there is no gain
  T* sums;

  OARLOCK_HD void operator()(int64_t item) const {
    const int64_t width = in.width;
    const int64_t spans = (width + span - 1) / span;
    const int64_t band = item / spans;
    const int64_t first = item % spans * span;
    const int64_t last = first + span < width ? first + span : width;
    T* to = sums + band * kTerms * width;
    const auto add = [&](auto plain) {
      for (int64_t row = band * kBandRows; row < rows && row < (band + 1) * kBandRows; ++row) {
        OARLOCK_INDEPENDENT
        for (int64_t column = first; column < last; ++column) {
          if (!plain && !in.Shown(row, column)) continue;
          const T value = in.x[row * width + column];
          const T centred = value - in.means[column];
          to[kCount * width + column] += 1;
          to[kValue * width + column] += value;
          to[kSquare * width + column] += centred * centred;
          if (plain || dy == nullptr) continue;
          to[kBiasGrad * width + column] += dy[row * width + column];
          to[kGainGrad * width + column] += dy[row * width + column] * centred * in.scales[column];
        }
      }
    };
    // The usual case has no branch, so that it runs on vectors.
    in.slot_width <= 0 && dy == nullptr ? add(std::true_type()) : add(std::false_type());
  }
};

// With slots, a batch counts as one row: its mean.
template <class T>
struct DataNormIncrements : DataNormSums {
  int64_t columns;
  int64_t bands;
  bool averaged;
  T epsilon;
  const T* sums;
  T* out[kTerms];  // any may be null

  OARLOCK_HD void operator()(int64_t column) const {
    T total[kTerms] = {};
    for (int64_t band = 0; band < bands; ++band) {
      for (int term = 0; term < kTerms; ++term) {
        total[term] += sums[(band * kTerms + term) * columns + column];
      }
    }
    const T count = total[kCount];
    for (int term = kCount; averaged && count > 0 && term <= kSquare; ++term) total[term] /= count;
    total[kSquare] += count * epsilon;
    for (int term = 0; term < kTerms; ++term) {
      if (out[term] != nullptr) out[term][column] = total[term];
    }
  }
};

}  // namespace oarlock
