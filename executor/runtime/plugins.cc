#include "executor/runtime/plugins.h"

#include <absl/cleanup/cleanup.h>
#include <dlfcn.h>

#include "executor/passes/fusion.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

size_t CountRegistered(const Registry& registry) {
  size_t count = Fusions().size();
  for (const auto& [type, info] : registry.ops()) count += 1 + info.kernels.size();
  return count;
}

}  // namespace

void LoadOpLibrary(const Path& path) {
  static std::set<std::string> loaded;
  Within(Cat("op library ", path.string()), [&] {
    Require(std::filesystem::is_regular_file(path), "there is no such file");
    const std::string name = std::filesystem::canonical(path);
    if (loaded.contains(name)) return;
    Registry& registry = Registry::Get();
    const size_t before = CountRegistered(registry);
    LoadingLibrary() = name;
    const absl::Cleanup done = [&] {
      LoadingLibrary().clear();
      if (!loaded.contains(name))
        std::erase_if(Fusions(), [&](const Fusion& fusion) { return fusion.plugin == name; });
    };
    // Functions are bound lazily, so that a library for another version gets as far as saying so.
    if (dlopen(name.c_str(), RTLD_LAZY) == nullptr) {
      Fail("it cannot be loaded (", dlerror(), "); was it built for Oarlock ", kVersion, '?');
    }
    registry.RunPending();
    Require(CountRegistered(registry) > before,
            "it registers no op, kernel or fusion; does it use OARLOCK_REGISTER?");
    loaded.insert(name);
  });
}

}  // namespace oarlock
