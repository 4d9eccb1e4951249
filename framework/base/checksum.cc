#include "framework/base/checksum.h"

#include <xxhash.h>

namespace oarlock {

uint64_t ChecksumOfFile(const Path& path) {
  File file(path, "rb");
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       &XXH3_freeState);
  XXH3_64bits_reset(state.get());
  std::vector<char> block(size_t{1} << 18);
  while (const size_t got = file.Read(block.data(), block.size()))
    XXH3_64bits_update(state.get(), block.data(), got);
  return XXH3_64bits_digest(state.get());
}

}  // namespace oarlock
