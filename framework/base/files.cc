#include "framework/base/files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "framework/base/causes.h"
#include "framework/base/error.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

std::string LastError() { return std::generic_category().message(errno); }

// Links are followed, so that writing through one replaces its target.
Path Resolved(const Path& path) {
  const Path full = fs::weakly_canonical(fs::absolute(path));
  return full.has_filename() ? full : full.parent_path();
}

void Discard(const Path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

// A hidden name beside `target` that nothing has. A killed process may have had this one's id, as
// is usual in containers, so what it left is removed.
Path Beside(const Path& target, const char* role) {
  constexpr size_t kKeptBytes = 200;  // a name may have 255
  static std::atomic<int64_t> count = 0;
  Path path = target.parent_path() / Cat('.', target.filename().string().substr(0, kKeptBytes), '.',
                                         role, '-', getpid(), '-', count++);
  Discard(path);
  return path;
}

// Runs `write`, and has its errors name the user's `path` in place of the draft.
void FillDraft(const Path& draft, const Path& path, FunctionRef<void()> write) try {
  write();
} catch (const std::exception& error) {
  const std::string cause = CauseOf(error);
  if (!absl::StrContains(cause, draft.string())) throw;
  Fail(absl::StrReplaceAll(cause, {{draft.string(), path.string()}}));
}

void SyncFolder(const Path& folder) {
  const int handle = open(folder.c_str(), O_RDONLY | O_DIRECTORY);
  if (handle < 0) return;
  fsync(handle);
  close(handle);
}

bool IsStream(const Path& path) { return fs::is_other(fs::status(path)); }

void AppendFolder(const Path& folder, std::vector<std::string>& files) {
  std::vector<std::string> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name.starts_with('_')) continue;
    Require(!entry.is_directory(), folder.string(), " holds the folder ", Quoted(name),
            "; name the folders or files to read, or use a glob");
    found.push_back(entry.path());
  }
  Require(!found.empty(), folder.string(), " holds no data files");
  std::ranges::sort(found);
  files.insert(files.end(), found.begin(), found.end());
}

std::vector<std::string> Matches(const std::string& pattern) {
  if (fs::exists(pattern)) return {pattern};
  glob_t found{};
  const absl::Cleanup release = [&] { globfree(&found); };
  Require(glob(pattern.c_str(), GLOB_NOSORT | GLOB_TILDE, nullptr, &found) == 0, pattern,
          ": no such file, folder or match");
  std::vector<std::string> matches(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(matches);
  return matches;
}

}  // namespace

File::File(const Path& path, const char* mode) : path_(path), handle_(fopen(path.c_str(), mode)) {
  if (!handle_) FailTo("open");
}

void File::FailTo(const char* verb) const {
  Fail("cannot ", verb, ' ', path_.string(), ": ", LastError());
}

size_t File::Read(void* data, size_t size) {
  const size_t got = size == 0 ? 0 : fread(data, 1, size, handle());
  if (got < size && ferror(handle()) != 0) FailTo("read");
  return got;
}

void File::Write(const void* data, size_t size) {
  if (size != 0 && fwrite(data, 1, size, handle()) != size) FailTo("write");
}

void File::Close(Sync sync) {
  // Pipes and terminals cannot be synced, and say so with EINVAL.
  if (fflush(handle()) != 0 ||
      (sync == Sync::kYes && fsync(fileno(handle())) != 0 && errno != EINVAL))
    FailTo("write");
  if (fclose(handle_.release()) != 0) FailTo("write");
}

std::string ReadFile(const Path& path) try {
  constexpr size_t kLimit = size_t{1} << 31;
  constexpr size_t kStep = size_t{1} << 16;
  File file(path, "rb");
  const size_t size = fs::is_regular_file(path) ? fs::file_size(path) : 0;
  std::string bytes;
  if (size < kLimit) bytes.reserve(size + kStep);
  for (size_t got = kStep; got == kStep;) {
    Require(std::max(size, bytes.size()) < kLimit, path.string(),
            " is larger than the limit of 2 GiB");
    bytes.resize(bytes.size() + kStep);
    got = file.Read(bytes.data() + bytes.size() - kStep, kStep);
    bytes.resize(bytes.size() - kStep + got);
  }
  return bytes;
} catch (const std::bad_alloc& error) {
  Fail("cannot read ", path.string(), ": ", CauseOf(error));
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  Require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
          "the text is UTF-16; save it as UTF-8");
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

void RequireWritable(const Path& path) {
  if (IsStream(path)) return;
  Require(!fs::is_directory(path), "cannot write ", path.string(), ": it is a folder");
  Require(access(Resolved(path).parent_path().c_str(), W_OK) == 0, "cannot write ", path.string(),
          ": ", LastError());
}

void WriteFileAtomically(const Path& path, FunctionRef<void(File&)> write, Sync sync) {
  const auto fill = [&](const Path& name) {
    File file(name, "wb");
    write(file);
    file.Close(sync);
  };
  if (IsStream(path)) return fill(path);
  RequireWritable(path);
  const Path target = Resolved(path);
  const Path draft = Beside(target, "partial");
  const absl::Cleanup discard = [&] { Discard(draft); };
  FillDraft(draft, path, [&] { fill(draft); });
  Require(rename(draft.c_str(), target.c_str()) == 0, "cannot write ", path.string(), ": ",
          LastError());
  if (sync == Sync::kYes) SyncFolder(target.parent_path());
}

void WriteFolderAtomically(const Path& path, FunctionRef<void(const Path&)> write) {
  const Path target = Resolved(path);
  const Path draft = Beside(target, "partial");
  const absl::Cleanup discard = [&] { Discard(draft); };
  FillDraft(draft, path, [&] {
    fs::create_directories(draft);
    write(draft);
  });
  SyncFolder(draft);
  if (!fs::exists(target)) {
    fs::rename(draft, target);
  } else if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) != 0) {
    // Network file systems cannot exchange; there the old folder stays whole until the new one is
    // in.
    Require(errno == EINVAL, "cannot replace ", path.string(), ": ", LastError());
    const Path old = Beside(target, "previous");
    fs::rename(target, old);
    fs::rename(draft, target);
    Discard(old);
  }
  SyncFolder(target.parent_path());
}

std::vector<std::string> ExpandFiles(const std::vector<std::string>& patterns) {
  std::vector<std::string> files;
  for (const std::string& pattern : patterns) {
    for (const std::string& match : Matches(pattern)) {
      if (fs::is_directory(match)) {
        AppendFolder(match, files);
      } else {
        files.push_back(match);
      }
    }
  }
  return files;
}

}  // namespace oarlock
