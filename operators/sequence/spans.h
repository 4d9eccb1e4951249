// Sequences that come either with LoD, or padded to [sequences, steps, ...] with a Host input of
// their lengths.
#pragma once

#include <vector>

#include "framework/op/frame.h"

namespace oarlock {

// For shape functions. Returns the number of sequences.
inline int64_t RequireSequences(const ShapeContext& c, Slot x, Slot lengths,
                                bool steps_first = false) {
  if (!lengths) {
    c.RequireLoD(x);
    return c.lod(x).Sequences(-1);
  }
  c.RequireRankAtLeast(x, 2);
  const int64_t count = c.dims(x)[steps_first ? 1 : 0];
  c.RequireNumel(lengths, count);
  return count;
}

// The same, where each step has one value.
inline int64_t RequireTokenSequences(const ShapeContext& c, Slot x, Slot lengths) {
  const int64_t count = RequireSequences(c, x, lengths);
  c.Require(x, Agree(c.dims(x).Product(lengths ? 2 : 1, c.rank(x)), 1),
            "must have one value for each step");
  return count;
}

// A sequence's steps are the rows from `begin` on: next to each other or, if the steps come first,
// as far apart as there are sequences.
struct Span {
  int64_t begin;
  int64_t length;
};

inline std::vector<Span> SpansOf(const Frame& f, Slot x, Slot lengths, bool steps_first = false) {
  std::vector<Span> spans;
  if (!lengths) {
    const Offsets& offsets = f.lod(x).finest();
    for (size_t i = 1; i < offsets.size(); ++i)
      spans.push_back({offsets[i - 1], offsets[i] - offsets[i - 1]});
    return spans;
  }
  const int64_t steps = f.dims(x)[steps_first ? 0 : 1];
  for (const int64_t length : f.Fetch<int64_t>(lengths)) {
    const int64_t i = std::ssize(spans);
    if (length < 0 || length > steps)
      Fail(f.NameOf(lengths), " holds ", length, " at position ", i, ", which is outside [0, ",
           steps, ']');
    spans.push_back({steps_first ? i : i * steps, length});
  }
  return spans;
}

// The values of an int64 input on the host. Those that are not padding must be in [0, limit).
inline const int64_t* ReadTags(const Frame& f, Slot slot, const std::vector<Span>& spans,
                               int64_t limit) {
  const auto* tags = f.Read<int64_t>(slot);
  for (const auto& [begin, length] : spans) {
    for (int64_t i = begin; i < begin + length; ++i) {
      if (tags[i] < 0 || tags[i] >= limit)
        Fail(f.NameOf(slot), " holds ", tags[i], " at position ", i, ", which is outside [0, ",
             limit, ')');
    }
  }
  return tags;
}

// Calls visit(i, spans[i]) on all threads. `cost` is the work in one step.
inline void ForEachSpan(const std::vector<Span>& spans, int64_t cost,
                        FunctionRef<void(int64_t, Span)> visit) {
  int64_t steps = 0;
  for (const Span& span : spans) steps += span.length;
  ParallelFor(std::ssize(spans), cost * steps / (std::ssize(spans) + 1),
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) visit(i, spans[i]);
              });
}

}  // namespace oarlock
