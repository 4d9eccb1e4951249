#include "operators/sparse/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <system_error>

#include "framework/base/error.h"

namespace oarlock {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

char* Checked(void* address, const std::string& what) {
  Require(address != MAP_FAILED, "cannot map ", what, ": ", std::generic_category().message(errno));
  return static_cast<char*>(address);
}

// Addresses that begin at a huge page, so that a move keeps huge pages whole.
char* AlignedBlock(size_t bytes) {
  char* start = Checked(mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                        Cat(bytes, " bytes"));
  const size_t lead = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  if (lead > 0) munmap(start, lead);
  munmap(start + lead + bytes, kHugePage - lead);
  return start + lead;
}

}  // namespace

Pages::Pages(const Path& file) {
  File opened(file, "rb");
  Require(std::filesystem::is_regular_file(file), file.string(), " is not a regular file");
  const size_t size = std::filesystem::file_size(file);
  if (size == 0) return;
  data_ = Checked(mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(opened.handle()), 0),
                  file.string());
  size_ = size;
}

Pages::~Pages() {
  if (size_ > 0) munmap(data_, size_);
}

void Pages::Reserve(size_t bytes) {
  if (bytes <= size_) return;
  bytes = std::bit_ceil(std::max(bytes, kHugePage));
  char* block = AlignedBlock(bytes);
  if (size_ > 0) {
    Checked(mremap(data_, size_, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, block),
            Cat(bytes, " bytes"));
  }
  madvise(block, bytes, MADV_HUGEPAGE);
  data_ = block;
  size_ = bytes;
}

}  // namespace oarlock
