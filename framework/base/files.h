// Reading files, and writing them so that a failure never leaves one that looks complete.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/function_ref.h"

namespace oarlock {

using Path = std::filesystem::path;

// Whether writing waits for the disk. Results that a second run gives again need not.
enum class Sync : uint8_t { kNo, kYes };

// An open file whose errors name it.
class File {
 public:
  File(const Path& path, const char* mode);

  // Fewer than `size` bytes only at the end of the file.
  size_t Read(void* data, size_t size);
  void Write(const void* data, size_t size);
  void Write(std::string_view text) { Write(text.data(), text.size()); }
  void Close(Sync sync = Sync::kYes);
  std::FILE* handle() { return handle_.get(); }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };
  [[noreturn]] void FailTo(const char* verb) const;

  Path path_;
  std::unique_ptr<std::FILE, Closer> handle_;
};

// Refuses files above 2 GiB, which is protobuf's limit.
std::string ReadFile(const Path& path);

// Text as editors save it: without its byte-order mark. UTF-16 is refused by name.
std::string_view WithoutByteOrderMark(std::string_view text);

// `write` fills a temporary file, which then takes the place of `path`.
void WriteFileAtomically(const Path& path, FunctionRef<void(File&)> write, Sync sync = Sync::kYes);

// `write` fills a temporary folder, which then takes the place of `path` in one step.
void WriteFolderAtomically(const Path& path, FunctionRef<void(const Path&)> write);

// Fails now if the folder that would hold `path` is missing or read-only.
void RequireWritable(const Path& path);

// Files, folders and globs, in the order given; each folder or glob sorted by name. Folders leave
// out names that begin with "." or "_", such as _SUCCESS.
std::vector<std::string> ExpandFiles(const std::vector<std::string>& patterns);

}  // namespace oarlock
