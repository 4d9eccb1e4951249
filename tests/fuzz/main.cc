// The fuzzer's entry points. `--target=NAME` chooses the reader; other flags are libFuzzer's.
#include <cstdlib>
#include <map>

#include "framework/base/parallel.h"
#include "tests/fuzz/targets.h"

namespace oarlock::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target target = nullptr;
bool mutates_programs = false;

void Choose(std::span<char*> words) {
  const std::map<std::string, Target> targets = {{"program", RunProgram},
                                                 {"pir", RunProgram},
                                                 {"parameters", ReadParameters},
                                                 {"npz", ReadArrays},
                                                 {"rows", ReadRows},
                                                 {"graph", ReadRows},
                                                 {"dataset", ReadDataset},
                                                 {"checkpoint", ReadCheckpoint}};
  for (const std::string_view word : words) {
    for (const auto& [name, run] : targets) {
      if (word == "--target=" + name) target = run;
    }
    mutates_programs |= word == "--target=program";
  }
  Require(target != nullptr, "--target must name a target");
}

}  // namespace
}  // namespace oarlock::fuzz

// The sanitizer's own ends the process when memory is refused.
void* operator new(size_t size) {
  void* const memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl37-c,
// cert-dcl51-cpp)
extern "C" {

const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64:alloc_dealloc_mismatch=0:"
         "detect_container_overflow=0:quarantine_size_mb=64:malloc_context_size=8";
}

size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

int LLVMFuzzerInitialize(const int* count, char*** words) {
  oarlock::fuzz::Choose({*words, static_cast<size_t>(*count)});
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const oarlock::ThreadBudget alone(1);
  try {
    oarlock::fuzz::target({data, size});
  } catch (const oarlock::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is right
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): past the fuzzer's 64 MB
  }
  return 0;
}

// Changed bytes seldom leave a program that parses, so most changes are made to the parsed one.
size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  if (oarlock::fuzz::mutates_programs && random() % 8 != 0) {
    try {
      oarlock::Program program = oarlock::ParseProgram({data, size});
      oarlock::fuzz::Mutate(program, random);
      const std::string bytes = SerializeProgram(program);
      if (bytes.size() <= most) return bytes.copy(data, most);
    } catch (const oarlock::Error&) {  // NOLINT(bugprone-empty-catch): its bytes are changed below
    }
  }
  return LLVMFuzzerMutate(data, size, most);
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, cert-dcl37-c,
// cert-dcl51-cpp)
