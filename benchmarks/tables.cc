// A hashed table as it grows to millions of random ids, in steps the size of a Criteo batch.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <fstream>

#include "kernels/math/random.h"
#include "operators/sparse/hashed_table.h"

namespace oarlock {
namespace {

constexpr int64_t kStepIds = 13312;
constexpr int64_t kWidth = 9;
constexpr int64_t kColumns = 3;  // weights, and Adam's moments

double ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return static_cast<double>(pages * sysconf(_SC_PAGESIZE));
}

class Steps {
 public:
  Steps() {
    table.AddColumn({"weights", kWidth, {FirstValues::kUniform, -0.05F, 0.05F}});
    for (const char* name : {"moment1", "moment2"}) table.AddColumn({name, kWidth});
    for (int64_t i = 0; i < kColumns; ++i) {
      float* column = &values_[i * kStepIds * kWidth];
      pulled_[i] = {i * kWidth, kWidth, column};
      pushed_[i] = {i * kWidth, kWidth, column};
    }
  }

  // The stream never repeats a number.
  void Pull(int64_t first, bool training) {
    for (int64_t i = 0; i < kStepIds; ++i)
      step_.ids[i] = static_cast<int64_t>(RandomStream(1, 2).Bits(first + i));
    table.Pull(step_, pulled_, training);
  }
  // Each row gets the bits of its own id.
  void Push() {
    for (int64_t i = 0; i < kStepIds; ++i) std::memcpy(&values_[i * kWidth], &step_.ids[i], 8);
    table.Push(step_, pushed_);
  }
  int64_t WrongRows() const {
    int64_t wrong = 0;
    for (int64_t i = 0; i < kStepIds; ++i)
      wrong += RowStore::IdIn(reinterpret_cast<const char*>(&values_[i * kWidth])) != step_.ids[i]
                   ? 1
                   : 0;
    return wrong;
  }

  HashedTable table{"weights"};

 private:
  TableStep step_{std::vector<int64_t>(kStepIds), std::vector<int64_t>(kStepIds, 1)};
  std::vector<float> values_ = std::vector<float>(kColumns * kStepIds * kWidth);
  std::array<ColumnCopy<float>, kColumns> pulled_{};
  std::array<ColumnCopy<const float>, kColumns> pushed_{};
};

void HashedTableGrowth(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  Steps steps;
  const double before = ResidentBytes();
  Clock::duration longest{};
  for ([[maybe_unused]] auto once : state) {
    for (int64_t first = 0; first < state.range(0); first += kStepIds) {
      const Clock::time_point start = Clock::now();
      steps.Pull(first, true);
      steps.Push();
      longest = std::max(longest, Clock::now() - start);
    }
  }
  const auto rows = static_cast<double>(steps.table.rows().rows());
  state.counters["overhead_bytes"] =
      (ResidentBytes() - before) / rows - kColumns * kWidth * sizeof(float);
  int64_t wrong = 0;
  for (int64_t first = 0; first < state.range(0); first += kStepIds) {
    steps.Pull(first, false);
    wrong += steps.WrongRows();
  }
  state.counters["rows"] = rows;
  state.counters["wrong_rows"] = static_cast<double>(wrong);
  state.counters["longest_step_ms"] = std::chrono::duration<double, std::milli>(longest).count();
}
BENCHMARK(HashedTableGrowth)->Arg(20'000'000)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace oarlock
