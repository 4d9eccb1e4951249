// The engine's own symbol scope would hide a host program's allocator, such as tcmalloc, while the
// C library would go on handing out memory from it. These come first in that scope, and pass each
// call to the allocator that the program uses.
#include <dlfcn.h>

#include <cstddef>

#define OARLOCK_FORWARD(Result, name, parameters, ...)                                 \
  extern "C" Result name parameters noexcept {                                         \
    static const auto kHost =                                                          \
        reinterpret_cast<decltype(&(name))>(dlsym(dlopen(nullptr, RTLD_LAZY), #name)); \
    return kHost(__VA_ARGS__);                                                         \
  }

// NOLINTBEGIN(readability-identifier-naming)
OARLOCK_FORWARD(void*, malloc, (size_t bytes), bytes)
OARLOCK_FORWARD(void*, calloc, (size_t count, size_t bytes), count, bytes)
OARLOCK_FORWARD(void*, realloc, (void* block, size_t bytes), block, bytes)
OARLOCK_FORWARD(void*, memalign, (size_t alignment, size_t bytes), alignment, bytes)
OARLOCK_FORWARD(void*, aligned_alloc, (size_t alignment, size_t bytes), alignment, bytes)
OARLOCK_FORWARD(int, posix_memalign, (void** block, size_t alignment, size_t bytes), block,
                alignment, bytes)
OARLOCK_FORWARD(void, free, (void* block), block)
// NOLINTEND(readability-identifier-naming)
