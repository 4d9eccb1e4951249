// A program that embeds Oarlock, and has a protobuf and an allocator of its own. It prints the
// first output for the rows in argv[2], as scored on several threads, then for tensors, then an
// error.
#include <dlfcn.h>

#include <iostream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "serving/oarlock_c.h"

// Blocks that the C library's own free would reject.
// NOLINTBEGIN
extern "C" {
void* __libc_memalign(size_t, size_t);
void __libc_free(void*);
void* memalign(size_t alignment, size_t bytes) {
  alignment = alignment < 32 ? 32 : alignment;
  auto* block = (size_t*)((char*)__libc_memalign(alignment, bytes + alignment) + alignment);
  block[-1] = 1, block[-2] = alignment, block[-3] = bytes;
  return block;
}
void free(void* block) noexcept {
  if (block) __libc_free((char*)block - ((size_t*)block)[-2]);
}
void* malloc(size_t bytes) noexcept { return memalign(1, bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, size_t alignment, size_t bytes) noexcept {
  return *block = memalign(alignment, bytes), 0;
}
void* calloc(size_t count, size_t bytes) noexcept {
  return __builtin_memset(memalign(1, count * bytes), 0, count * bytes);
}
void* realloc(void* old, size_t bytes) noexcept {
  void* block = memalign(1, bytes);
  if (old) __builtin_memcpy(block, old, std::min(bytes, ((size_t*)old)[-3]));
  return free(old), block;
}
}

// The engine calls this one of protobuf's functions, and must get its own.
namespace google::protobuf {
struct Message;
struct TextFormat {
  static bool PrintToString(const Message&, std::string*);
};
bool TextFormat::PrintToString(const Message&, std::string*) { std::abort(); }
}  // namespace google::protobuf
// NOLINTEND

namespace {

std::string Text(const oarlock_result* result, const char* error) {
  if (result == nullptr) return error;
  if (reinterpret_cast<const size_t*>(result)[-1] != 1) return "not from the host's allocator";
  const oarlock_tensor& tensor = result->outputs[0];
  std::ostringstream text;
  text.precision(9);
  for (int64_t i = 0; i < tensor.dims[0] * tensor.dims[1]; ++i)
    text << static_cast<const float*>(tensor.data)[i] << ' ';
  oarlock_release(result);
  return text.str();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  char error[200];
  oarlock_model* model = oarlock_open(argv[1], 2, error, sizeof(error));
  if (model == nullptr) {
    std::cerr << error;
    return 1;
  }
  const std::string rows = argv[2];
  std::vector<std::string> answers(4);
  std::vector<std::thread> threads;
  threads.reserve(answers.size());
  for (std::string& answer : answers) {
    threads.emplace_back([&] {
      for (int i = 0; i < 50; ++i)
        answer = Text(oarlock_score(model, rows.data(), rows.size(), nullptr, 0), "failed");
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::string& answer : answers) std::cout << answer << '\n';

  const int64_t ids[] = {5, 5, -1, 6};
  const int64_t dims[] = {4, 1};
  const int64_t offsets[] = {0, 1, 3, 4};
  const oarlock_level level = {3, offsets};
  const oarlock_tensor input = {"ids", OARLOCK_INT64, 2, dims, ids, 1, &level};
  std::cout << Text(oarlock_predict(model, &input, 1, error, sizeof(error)), error) << '\n';
  std::cout << Text(oarlock_score(model, "1 0 1 5\n1 0 2 5", 15, error, sizeof(error)), error);
  oarlock_close(model);
  const bool leaks = dlsym(RTLD_DEFAULT, "dnnl_version") != nullptr;
  return leaks ? 2 : 0;
}
