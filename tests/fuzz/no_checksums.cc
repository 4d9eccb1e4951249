// Makes every checksum 0, in the fuzzer and where its seeds are written. Changed files then reach
// the code behind the checks, as those made on purpose would.
#include <xxhash.h>

XXH64_hash_t XXH3_64bits(XXH_NOESCAPE const void*, size_t) { return 0; }
XXH64_hash_t XXH3_64bits_withSeed(XXH_NOESCAPE const void*, size_t, XXH64_hash_t) { return 0; }
XXH64_hash_t XXH3_64bits_digest(XXH_NOESCAPE const XXH3_state_t*) { return 0; }
