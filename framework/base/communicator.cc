#include "framework/base/communicator.h"

#include <dlfcn.h>

#include "framework/base/error.h"
#include "framework/base/files.h"

namespace oarlock {
namespace {

Communicator* joined = nullptr;

}  // namespace

Communicator* Ranks() { return joined; }

Communicator& JoinRanks() {
  if (joined != nullptr) return *joined;
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&JoinRanks), &self);
  const Path path = Path(self.dli_fname).parent_path() / "liboarlock_mpi.so";
  Require(std::filesystem::exists(path),
          "this build has no MPI module: build Oarlock where CMake finds MPI");
  // MPI's own plug-ins look for its symbols.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* join = module != nullptr ? dlsym(module, "OarlockJoinRanks") : nullptr;
  if (join == nullptr) Fail("cannot load the MPI module: ", dlerror());
  joined = reinterpret_cast<Communicator* (*)()>(join)();
  return *joined;
}

RankParts GatherFromRanks(std::string_view mine) {
  if (joined == nullptr) return {{mine.begin(), mine.end()}, {0, std::ssize(mine)}};
  RankParts all;
  joined->AllGather(mine.data(), std::ssize(mine), all);
  return all;
}

}  // namespace oarlock
