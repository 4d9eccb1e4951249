// How the processes of one job, its ranks, exchange host memory. Every rank must make the same
// calls in the same order, from one thread. The implementation is a module that JoinRanks loads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "framework/base/dtype.h"

namespace oarlock {

enum class Reduction : uint8_t { kSum, kMax, kMin, kProduct };

// Bytes from each rank, or for each rank, one after another. Reusing one reuses its memory.
struct RankParts {
  std::string_view part(int rank) const {
    return {bytes.data() + offsets[rank], static_cast<size_t>(offsets[rank + 1] - offsets[rank])};
  }

  std::vector<char> bytes;
  std::vector<int64_t> offsets;  // one more than there are ranks, starting with 0
};

class Communicator {
 public:
  using Ticket = int64_t;
  static constexpr Ticket kLatest = INT64_MAX;

  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // In place, for float32, float64, int32, int64, int8 and uint8; every rank gets the same bits.
  // The values must be left alone until Wait. Other exchanges may happen meanwhile.
  virtual Ticket StartAllReduce(void* values, int64_t count, DataType dtype,
                                Reduction reduction) = 0;
  // Also for all that were started before it.
  virtual void Wait(Ticket ticket) = 0;
  // Moves on what has been started, without waiting.
  virtual void Progress() = 0;
  // The ranks may give different numbers of bytes.
  virtual void AllGather(const void* mine, int64_t bytes, RankParts& all) = 0;
  // Rank r gets bytes [offsets[r], offsets[r + 1]) of `sent`.
  virtual void AllToAll(const void* sent, std::span<const int64_t> offsets,
                        RankParts& received) = 0;
  virtual void Broadcast(void* data, int64_t bytes, int root) = 0;
  // What this rank has had to send to others so far, taking an all-reduce as a ring.
  virtual int64_t bytes_sent() const = 0;
  // Ends a job that went well. A rank that exits without it takes the others down.
  virtual void Leave() = 0;

  template <class T>
  void AllReduce(T* values, int64_t count, Reduction reduction = Reduction::kSum) {
    Wait(StartAllReduce(values, count, kTypeOf<T>, reduction));
  }
};

// Null unless the process has joined a job.
Communicator* Ranks();
// Loads the MPI module, the first time.
Communicator& JoinRanks();

// These also serve a process that is alone.
inline int ThisRank() { return Ranks() != nullptr ? Ranks()->rank() : 0; }
inline int RankCount() { return Ranks() != nullptr ? Ranks()->size() : 1; }
template <class T>
void SumOverRanks(T* values, int64_t count) {
  if (Ranks() != nullptr) Ranks()->AllReduce(values, count);
}
inline bool OnAnyRank(bool condition) {
  int64_t count = condition ? 1 : 0;
  SumOverRanks(&count, 1);
  return count > 0;
}
RankParts GatherFromRanks(std::string_view mine);

}  // namespace oarlock
