// liboarlock_c. It loads the engine with a symbol scope of its own, so that the engine's protobuf,
// Abseil and C++ library and those of the host program never see each other.
#include <dlfcn.h>
#include <pthread.h>

#include <cstring>

#include "serving/engine.h"

namespace {

const oarlock::Engine* engine = nullptr;
char load_error[1024];

void Load() {
  Dl_info self{};
  dladdr(static_cast<void*>(&engine), &self);
  const char* slash = std::strrchr(self.dli_fname, '/');
  const int folder = slash != nullptr ? static_cast<int>(slash + 1 - self.dli_fname) : 0;
  char path[4096];
  static_cast<void>(
      std::snprintf(path, sizeof(path), "%.*sliboarlock_engine.so", folder, self.dli_fname));
  if (void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND))
    engine = static_cast<const oarlock::Engine*>(dlsym(library, "kOarlockEngine"));
  if (engine == nullptr) oarlock::PutError(dlerror(), load_error, sizeof(load_error));
}

bool Loaded(char* error, size_t error_size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, &Load);
  if (engine == nullptr) oarlock::PutError(load_error, error, error_size);
  return engine != nullptr;
}

}  // namespace

oarlock_model* oarlock_open(const char* path, int threads, char* error, size_t error_size) {
  return Loaded(error, error_size) ? engine->open(path, threads, error, error_size) : nullptr;
}

void oarlock_close(oarlock_model* model) {
  if (model != nullptr) engine->close(model);
}

const oarlock_result* oarlock_score(const oarlock_model* model, const char* text, size_t bytes,
                                    char* error, size_t error_size) {
  return Loaded(error, error_size) ? engine->score(model, text, bytes, error, error_size) : nullptr;
}

const oarlock_result* oarlock_predict(const oarlock_model* model, const oarlock_tensor* inputs,
                                      size_t count, char* error, size_t error_size) {
  return Loaded(error, error_size) ? engine->predict(model, inputs, count, error, error_size)
                                   : nullptr;
}

void oarlock_release(const oarlock_result* result) {
  if (result != nullptr) engine->release(result);
}
