#include "executor/runtime/manifest.h"

#include <absl/strings/str_format.h>
#include <xxhash.h>

#include "framework/base/causes.h"
#include "framework/base/json.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {
namespace {

std::string Checksum(std::string_view bytes) {
  return absl::StrFormat("%016x", XXH3_64bits(bytes.begin(), bytes.size()));
}

// A table ends with a checksum of its own, which is checked when it is mapped.
std::string FileChecksum(const Path& path) {
  Require(!std::filesystem::is_other(path), path.string(), " is not a regular file");
  const Pages file(path);
  const std::string_view bytes(file.data(), file.size());
  const bool is_table = path.extension() == kTableExtension && bytes.size() > sizeof(uint64_t);
  return Checksum(bytes.substr(is_table ? bytes.size() - sizeof(uint64_t) : 0));
}

}  // namespace

std::string Manifest::name() const { return Cat("oarlock_", kind_, ".json"); }

void Manifest::Write(const Path& folder, const std::set<std::string>& files,
                     const Settings& settings) const {
  nlohmann::json manifest = {{"version", version_}, {"settings", settings}};
  for (const std::string& file : files) {
    Require(Printable(file) == file, "the variable ", Quoted(file),
            " needs a name in printable UTF-8");
    manifest["files"][file] = FileChecksum(folder / file);
  }
  manifest["checksum"] = Checksum(manifest.dump());
  WriteFileAtomically(folder / name(), [&](File& file) { file.Write(manifest.dump(1) + '\n'); });
}

Manifest::Settings Manifest::Read(const Path& folder) const {
  const Path path = folder / name();
  Require(!std::filesystem::is_other(path), path.string(), " is not a regular file");
  try {
    const std::string text = ReadFile(path);
    JsonTree tree = WhileReading(path.string() + " is damaged", [&] { return JsonTree(text); });
    nlohmann::json& manifest = tree.root();
    Require(manifest.at("version") == version_, path.string(), " has format version ",
            manifest["version"].dump().substr(0, 20), ", and this Oarlock reads version ",
            version_);
    const auto own = manifest.at("checksum").get<std::string>();
    manifest.erase("checksum");
    Require(Checksum(manifest.dump()) == own, path.string(), " has changed since it was written");
    for (const auto& [file, checksum] : manifest.at("files").items()) {
      Require(FileChecksum(FileInside(folder, file)) == checksum.get<std::string>(),
              (folder / file).string(), " has changed since the ", kind_, " was written");
    }
    return manifest.at("settings").get<Settings>();
  } catch (const nlohmann::json::exception& error) {
    Fail(path.string(), " is damaged: ", JsonCause(error));
  }
}

}  // namespace oarlock
