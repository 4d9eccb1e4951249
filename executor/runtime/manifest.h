// The file that makes a folder one of our formats: it gives the version, and each file's checksum.
#pragma once

#include <map>
#include <set>

#include "framework/base/files.h"

namespace oarlock {

class Manifest {
 public:
  using Settings = std::map<std::string, std::string>;

  constexpr Manifest(const char* kind, int version) : kind_(kind), version_(version) {}

  // "oarlock_KIND.json"
  std::string name() const;
  bool IsIn(const Path& folder) const { return std::filesystem::exists(folder / name()); }

  void Write(const Path& folder, const std::set<std::string>& files,
             const Settings& settings = {}) const;
  // Fails unless the version is this one, and each file is as it was.
  Settings Read(const Path& folder) const;

 private:
  const char* kind_;
  int version_;
};

}  // namespace oarlock
