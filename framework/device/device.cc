#include "framework/device/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/files.h"

namespace oarlock {
namespace {

struct Pool {
  std::recursive_mutex mutex;  // a module registers itself while it is being loaded
  std::map<std::string, std::unique_ptr<Backend>> backends;
  std::map<std::string, std::vector<Device*>> idle;
};

Pool& ThePool() {
  static auto* const pool = new Pool;
  return *pool;
}

void LoadModule(const std::string& backend) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&RegisterBackend), &self);
  const Path module = Path(self.dli_fname).parent_path() / Cat("liboarlock_", backend, ".so");
  if (!std::filesystem::exists(module)) {
    Require(backend != "cuda",
            "this build has no CUDA module: build Oarlock with nvcc on the PATH");
    Fail("there is no device ", Quoted(backend), "; use cpu, cuda[:N] or sim[:SEED]");
  }
  if (dlopen(module.c_str(), RTLD_NOW) == nullptr) {
    Fail("cannot load the ", backend, " module: ", dlerror());
  }
}

}  // namespace

void RegisterBackend(const std::string& name, std::unique_ptr<Backend> backend) {
  const std::scoped_lock lock(ThePool().mutex);
  ThePool().backends.try_emplace(name, std::move(backend));
}

DeviceName DeviceName::Parse(const std::string& text) {
  const size_t colon = text.find(':');
  DeviceName name{text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
  const auto all = [](const std::string& word, int (*test)(int)) {
    return std::ranges::all_of(word, [&](unsigned char c) { return test(c) != 0; });
  };
  Require(!name.backend.empty() && all(name.backend, isalnum) && all(name.variant, isdigit) &&
              name.variant.size() <= 9,
          Quoted(text), " is not a device; use cpu, cuda[:N] or sim[:SEED]");
  return name;
}

const Backend& FindBackend(const std::string& name) {
  Pool& pool = ThePool();
  const std::scoped_lock lock(pool.mutex);
  if (!pool.backends.contains(name)) LoadModule(name);
  Require(pool.backends.contains(name), "the ", name, " module registered no device");
  return *pool.backends[name];
}

std::shared_ptr<Device> LeaseDevice(const DeviceName& name) {
  if (name.is_cpu()) return nullptr;
  const std::scoped_lock lock(ThePool().mutex);
  std::vector<Device*>& idle = ThePool().idle[Cat(name.backend, ':', name.variant)];
  if (idle.empty()) idle.push_back(FindBackend(name.backend).Open(name.variant).release());
  Device* device = idle.back();
  idle.pop_back();
  return {device, [&idle](Device* returned) {
            const std::scoped_lock held(ThePool().mutex);
            idle.push_back(returned);
          }};
}

}  // namespace oarlock
