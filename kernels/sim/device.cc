// A device that takes the CUDA path on the CPU, and is as unforgiving as a GPU may be: the host
// cannot read its memory, which starts poisoned, and nothing runs until it is waited for.
#include "framework/device/device.h"

#include <cxxabi.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstring>
#include <exception>
#include <functional>
#include <new>
#include <utility>

#include "framework/base/error.h"
#include "framework/device/context.h"
#include "kernels/math/gemm.h"
#include "kernels/sim/memory.h"

namespace oarlock::sim {
namespace {

std::string NameOf(const char* mangled) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : mangled;
}

// Heaps and stacks lie above 2^46, where no size or index reaches. A seed or a hash may, but not in
// a page that is mapped.
bool IsHostAddress(void* word) {
  if (!kSeesHostPointers) return false;
  const auto bits = reinterpret_cast<uintptr_t>(word);
  if (bits >> 46 == 0 || bits >> 48 != 0 || Memory::Get().Contains(word)) return false;
  unsigned char resident = 0;
  return mincore(static_cast<char*>(word) - bits % sysconf(_SC_PAGESIZE), 1, &resident) == 0;
}

Block BlockHolding(const void* data, size_t bytes, const char* user) {
  const std::optional<Block> block = Memory::Get().Find(data);
  Require(block.has_value(), user, " was given memory that is freed, or is not the device's");
  Require(static_cast<const std::byte*>(data) + bytes <= block->data + block->bytes, user, " of ",
          bytes, " bytes passes the end of a block of ", block->bytes);
  return *block;
}

// Mends the bands, so that a fault is reported once.
bool FindOverrun(const Block& block) {
  if (block.GuardsIntact()) return false;
  block.DrawGuards();
  return true;
}

// The last items run first, which shows up a body that counts on their order.
void RunBackwards(const BodyType& type, const void* body, int64_t count, int64_t cost) {
  ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
    const int64_t piece = (end - begin) / 64 + 1;
    for (; end > begin; end -= piece) type.run_on_host(body, std::max(begin, end - piece), end);
  });
}

class PinnedAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    return memset(operator new(bytes, kAlignment), 0xFF, bytes);
  }
  void Free(void* data, size_t) noexcept override { operator delete(data, kAlignment); }

 private:
  static constexpr std::align_val_t kAlignment{64};
};

class SimDevice final : public Device {
 public:
  explicit SimDevice(std::string name) : name_(std::move(name)) {}

  std::string name() const override { return name_; }
  int ordinal() const override { return 0; }
  Allocator& pinned() override { return pinned_; }

  void* Allocate(size_t bytes) override {
    const Block block = Memory::Get().Take(bytes);
    Queue([block] { block.Poison(); });
    return block.data;
  }

  void Free(void* data, size_t bytes) noexcept override {
    const Block block{static_cast<std::byte*>(data), bytes};
    Memory::Get().Retire(block);
    Queue(
        [block] {
          const bool overrun = FindOverrun(block);
          block.Poison();
          Memory::Get().Recycle(block);
          Require(!overrun, "a kernel wrote outside a block of ", block.bytes, " bytes");
        },
        bytes);
  }

  void Upload(void* to, const void* host, size_t bytes) override {
    if (bytes == 0) return;
    BlockHolding(to, bytes, "an upload");
    Require(!Memory::Get().Contains(host), "an upload must come from the host");
    Queue([to, copy = std::string(static_cast<const char*>(host),
                                  bytes)] { memcpy(to, copy.data(), copy.size()); },
          bytes);
    LimitBacklog();
  }

  void UploadPinned(void* to, const void* host, size_t bytes) override {
    if (bytes == 0) return;
    BlockHolding(to, bytes, "an upload");
    Require(!Memory::Get().Contains(host), "an upload must come from the host");
    Queue([=] { memcpy(to, host, bytes); });
  }

  void Download(void* host, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    BlockHolding(from, bytes, "a download");
    Require(!Memory::Get().Contains(host), "a download must go to the host");
    Queue([=] { memcpy(host, from, bytes); });
  }

  void Copy(void* to, const void* from, size_t bytes) override {
    if (bytes == 0 || to == from) return;
    BlockHolding(to, bytes, "a copy");
    BlockHolding(from, bytes, "a copy");
    Require(std::cmp_greater_equal(
                std::abs(static_cast<char*>(to) - static_cast<const char*>(from)), bytes),
            "the two sides of a copy overlap");
    Queue([=] { memcpy(to, from, bytes); });
  }

  void Zero(void* to, size_t bytes) override {
    if (bytes == 0) return;
    BlockHolding(to, bytes, "a fill");
    Queue([=] { memset(to, 0, bytes); });
  }

  // Runs all the work, even after a fault, and then reports the first.
  void Wait() override {
    const std::scoped_lock draining(drain_mutex_);
    std::vector<Work> due;
    {
      const std::scoped_lock lock(queue_mutex_);
      due.swap(queue_);
      backlog_ = 0;
    }
    if (due.empty()) return;
    std::exception_ptr fault;
    Memory::Get().WhileOpen([&] {
      for (const Work& work : due) {
        try {
          work();
        } catch (const Error&) {
          if (!fault) fault = std::current_exception();
        }
      }
    });
    if (fault) std::rethrow_exception(fault);
  }

  void Launch(const BodyType& type, const void* body, int64_t count, int64_t length) override {
    std::vector<void*> words((type.size + sizeof(void*) - 1) / sizeof(void*));
    memcpy(static_cast<void*>(words.data()), body, type.size);
    std::vector<Block> blocks;
    for (void* const& word : words) {
      if (IsHostAddress(word)) {
        Fail(NameOf(type.name), " holds a pointer to host memory at byte ",
             (&word - words.data()) * sizeof(void*), ", which a device cannot follow");
      }
      if (!Memory::Get().Contains(word)) continue;
      if (const auto block = Memory::Get().Find(word)) blocks.push_back(*block);
    }
    Queue([&type, count, length, words = std::move(words), blocks = std::move(blocks)] {
      RunBackwards(type, static_cast<const void*>(words.data()), count, length);
      for (const Block& block : blocks) {
        if (FindOverrun(block))
          Fail(NameOf(type.name), " wrote outside a block of ", block.bytes, " bytes");
      }
    });
    LimitBacklog();
  }

  void ExclusiveScan(int64_t* values, int64_t count) override {
    BlockHolding(values, count * sizeof(int64_t), "a scan");
    Queue([=] { Context().ExclusiveScan(values, count); });
  }

  void SortPairs(int64_t* keys, int64_t* values, int64_t count) override {
    BlockHolding(keys, count * sizeof(int64_t), "a sort");
    BlockHolding(values, count * sizeof(int64_t), "a sort");
    Queue([=] { Context().SortPairs(keys, values, count); });
  }

  void Gemm(const GemmArgs& args) override {
    Require(args.m > 0 && args.n > 0 && args.k > 0 && args.batch > 0,
            "a matrix product has a size of 0");
    const auto check = [&](const MatrixRef& matrix, int64_t rows, int64_t columns) {
      if (matrix.transposed) std::swap(rows, columns);
      const int64_t span =
          (args.batch - 1) * matrix.batch_stride + (rows - 1) * matrix.stride + columns;
      BlockHolding(matrix.data, span * SizeOf(args.dtype), "a matrix product");
    };
    check(args.a, args.m, args.k);
    check(args.b, args.k, args.n);
    check({args.c, args.c_stride, false, args.c_batch_stride}, args.m, args.n);
    GemmArgs later = args;
    later.a.owner = later.b.owner = nullptr;  // they may be gone by then
    Queue([later] {
      Context host;
      oarlock::Gemm(host, later);
    });
  }

 private:
  using Work = std::function<void()>;

  // `held` is the memory that stays in use until the work has run. Any thread may free a block.
  void Queue(Work work, size_t held = 0) {
    constexpr size_t kPerEntry = 1024;
    const std::scoped_lock lock(queue_mutex_);
    queue_.push_back(std::move(work));
    backlog_ += held + kPerEntry;
  }

  // A job that never waits must not fill the machine.
  void LimitBacklog() {
    constexpr size_t kMost = size_t{256} << 20;
    if (backlog_ > kMost) Wait();
  }

  std::string name_;
  PinnedAllocator pinned_;
  std::mutex drain_mutex_;
  std::mutex queue_mutex_;
  std::vector<Work> queue_;
  std::atomic<size_t> backlog_ = 0;
};

class SimBackend final : public Backend {
 public:
  bool has_dnn() const override { return false; }

  std::string Declines(const std::string& op_type, const std::string&,
                       const std::string& seed) const override {
    if (seed.empty() || XXH64(op_type.data(), op_type.size(), std::stoull(seed)) % 2 == 0)
      return {};
    return Cat("sim:", seed, " hides it");
  }

  std::unique_ptr<Device> Open(const std::string& seed) const override {
    return std::make_unique<SimDevice>(seed.empty() ? "sim" : "sim:" + seed);
  }
};

[[maybe_unused]] const bool kRegistered =
    (RegisterBackend("sim", std::make_unique<SimBackend>()), true);

}  // namespace
}  // namespace oarlock::sim
