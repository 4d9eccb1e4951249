// liboarlock_mpi.so: the communicator on MPI. MPI's own handler ends the job on any error in it.
#include <mpi.h>

#include <algorithm>
#include <numeric>

#include "framework/base/communicator.h"
#include "framework/base/error.h"

namespace oarlock {
namespace {

int Count(int64_t count) {
  Require(count <= INT32_MAX, "ranks cannot exchange more than 2^31 items at once, but have ",
          count);
  return static_cast<int>(count);
}

MPI_Datatype TypeOf(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32: return MPI_FLOAT;
    case DataType::kFloat64: return MPI_DOUBLE;
    case DataType::kInt32: return MPI_INT32_T;
    case DataType::kInt64: return MPI_INT64_T;
    case DataType::kInt8: return MPI_INT8_T;
    case DataType::kUInt8: return MPI_UINT8_T;
    default: Fail("ranks cannot reduce values of type ", dtype);
  }
}

class Mpi final : public Communicator {
 public:
  Mpi() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int64_t bytes_sent() const override { return bytes_sent_; }

  Ticket StartAllReduce(void* values, int64_t count, DataType dtype, Reduction reduction) override {
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX, MPI_MIN, MPI_PROD};
    MPI_Iallreduce(MPI_IN_PLACE, values, Count(count), TypeOf(dtype),
                   ops[static_cast<int>(reduction)], MPI_COMM_WORLD, &started_.emplace_back());
    bytes_sent_ += 2 * count * SizeOf(dtype) * (size_ - 1) / size_;
    return finished_ + std::ssize(started_);
  }

  void Wait(Ticket ticket) override {
    const int64_t count = std::clamp<int64_t>(ticket - finished_, 0, std::ssize(started_));
    MPI_Waitall(Count(count), started_.data(), MPI_STATUSES_IGNORE);
    started_.erase(started_.begin(), started_.begin() + count);
    finished_ += count;
  }

  void Progress() override {
    int done = 0;
    if (!started_.empty())
      MPI_Testall(Count(std::ssize(started_)), started_.data(), &done, MPI_STATUSES_IGNORE);
  }

  void AllGather(const void* mine, int64_t bytes, RankParts& all) override {
    const int count = Count(bytes);
    std::vector<int> counts(size_);
    MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
    const std::vector<int> starts = MakeRoom(counts, all);
    MPI_Allgatherv(mine, count, MPI_BYTE, all.bytes.data(), counts.data(), starts.data(), MPI_BYTE,
                   MPI_COMM_WORLD);
    bytes_sent_ += bytes * (size_ - 1);
  }

  void AllToAll(const void* sent, std::span<const int64_t> offsets, RankParts& received) override {
    std::vector<int> sent_counts(size_);
    std::vector<int> sent_starts(size_);
    for (int rank = 0; rank < size_; ++rank) {
      sent_starts[rank] = Count(offsets[rank]);
      sent_counts[rank] = Count(offsets[rank + 1] - offsets[rank]);
      if (rank != rank_) bytes_sent_ += sent_counts[rank];
    }
    std::vector<int> counts(size_);
    MPI_Alltoall(sent_counts.data(), 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
    const std::vector<int> starts = MakeRoom(counts, received);
    MPI_Alltoallv(sent, sent_counts.data(), sent_starts.data(), MPI_BYTE, received.bytes.data(),
                  counts.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD);
  }

  void Broadcast(void* data, int64_t bytes, int root) override {
    constexpr int64_t kPiece = int64_t{1} << 30;
    for (int64_t done = 0; done < bytes; done += kPiece)
      MPI_Bcast(static_cast<char*>(data) + done, Count(std::min(kPiece, bytes - done)), MPI_BYTE,
                root, MPI_COMM_WORLD);
    if (rank_ == root) bytes_sent_ += bytes * (size_ - 1);
  }

  void Leave() override { MPI_Finalize(); }

 private:
  // Returns where each part starts.
  static std::vector<int> MakeRoom(const std::vector<int>& counts, RankParts& parts) {
    std::vector<int> starts;
    parts.offsets = {0};
    for (const int count : counts) {
      starts.push_back(Count(parts.offsets.back()));
      parts.offsets.push_back(parts.offsets.back() + count);
    }
    parts.bytes.resize(parts.offsets.back());
    return starts;
  }

  int rank_ = 0;
  int size_ = 1;
  Ticket finished_ = 0;
  std::vector<MPI_Request> started_;
  int64_t bytes_sent_ = 0;
};

}  // namespace
}  // namespace oarlock

extern "C" oarlock::Communicator* OarlockJoinRanks() { return new oarlock::Mpi; }
