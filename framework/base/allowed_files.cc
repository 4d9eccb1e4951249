#include "framework/base/allowed_files.h"

#include <algorithm>
#include <mutex>

#include "framework/base/error.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

std::mutex mutex;
std::vector<Path> allowed;

// Unlike weakly_canonical, it lets no link through: neither one that leads nowhere, nor one behind
// a missing folder and "..".
Path WithLinksFollowed(const Path& path) {
  Path reached;
  for (const Path& part : fs::absolute(path)) {
    if (part.empty() || part == ".") continue;
    reached = part == ".." ? reached.parent_path() : reached / part;
    std::error_code error;
    if (!fs::is_symlink(reached, error)) continue;
    reached = fs::canonical(reached, error);
    Require(!error, Quoted(path.string()), " passes through the broken link ",
            Quoted(part.string()));
  }
  return reached;
}

bool IsHidden(const Path& part) { return part.string().starts_with('.'); }

}  // namespace

void AllowFiles(const std::vector<Path>& folders) {
  std::vector<Path> resolved(folders.size());
  std::ranges::transform(folders, resolved.begin(), WithLinksFollowed);
  const std::scoped_lock lock(mutex);
  allowed = std::move(resolved);
}

Path AllowedFile(const std::string& path) {
  Require(Path(path).has_filename() && path.find('\0') == std::string::npos, Quoted(path),
          " is not the name of a file");
  Path file = WithLinksFollowed(path);
  const std::scoped_lock lock(mutex);
  bool inside = false;
  for (const Path& folder : allowed) {
    const Path below = file.lexically_relative(folder);
    inside |= *below.begin() != "..";
    if (std::ranges::any_of(below, IsHidden)) continue;
    Require(!fs::exists(file) || fs::is_regular_file(file), Quoted(path), " is not a regular file");
    return file;
  }
  Require(!inside, Quoted(path), " is hidden, or lies in a hidden folder");
  Fail("the program names the file ", Quoted(file.string()), ", which is in no allowed folder; ",
       "name one with --allow_files, or oarlock.allow_files in Python");
}

}  // namespace oarlock
