#include "framework/device/body.h"

#include <cxxabi.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

namespace oarlock {
namespace {

struct Bodies {
  std::mutex mutex;
  std::deque<BodyType> types;
  std::map<std::pair<std::string, std::string>, Launcher> launchers;
};

Bodies& TheBodies() {
  static auto* const bodies = new Bodies;
  return *bodies;
}

std::string Readable(const char* mangled) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : mangled;
}

}  // namespace

std::string& LoadingLibrary() {
  static auto* const name = new std::string;
  return *name;
}

const BodyType* RecordBodyType(BodyType type) {
  type.library = LoadingLibrary();
  const std::scoped_lock lock(TheBodies().mutex);
  return &TheBodies().types.emplace_back(std::move(type));
}

void RegisterLauncher(const std::string& backend, const char* body_name, Launcher launcher) {
  const std::scoped_lock lock(TheBodies().mutex);
  TheBodies().launchers.try_emplace({backend, body_name}, launcher);
}

Launcher FindLauncher(const std::string& backend, const BodyType& type) {
  const std::scoped_lock lock(TheBodies().mutex);
  const auto found = TheBodies().launchers.find({backend, type.name});
  return found == TheBodies().launchers.end() ? nullptr : found->second;
}

std::vector<std::string> MissingLaunchers(const std::string& backend, const std::string& library) {
  Bodies& bodies = TheBodies();
  const std::scoped_lock lock(bodies.mutex);
  std::vector<std::string> missing;
  for (const BodyType& type : bodies.types) {
    if (type.library == library && !bodies.launchers.contains({backend, type.name})) {
      missing.push_back(Readable(type.name));
    }
  }
  return missing;
}

}  // namespace oarlock
