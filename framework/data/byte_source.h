// Bytes from a file, a decompressor or a command. None of them waits long, so that whoever reads
// can notice a fault or an interrupt while the input is silent.
#pragma once

#include <unistd.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace oarlock {

inline constexpr int kPatienceMilliseconds = 50;

class FileHandle {
 public:
  explicit FileHandle(int handle = -1) : handle_(handle) {}
  FileHandle(FileHandle&& other) noexcept : handle_(std::exchange(other.handle_, -1)) {}
  FileHandle& operator=(FileHandle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~FileHandle() {
    if (handle_ >= 0) close(handle_);
  }

  // "-" is standard input.
  static FileHandle Open(const std::string& name);
  int get() const { return handle_; }

 private:
  int handle_;
};

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  // The number of bytes, which is 0 only at the end; or nothing, if none came in time.
  virtual std::optional<size_t> Read(char* to, size_t size) = 0;
};

// Fails with what errno says.
[[noreturn]] void FailWithErrno(const char* action);

// The handle must outlive the source.
std::unique_ptr<ByteSource> ReadHandle(int handle);

// Unpacks gzip and zstd, which it knows by their first bytes, and passes anything else on.
std::unique_ptr<ByteSource> Unpacked(std::unique_ptr<ByteSource> source);

// The output of a shell command, which gets `file` in the variable OARLOCK_FILE. Its standard input
// is `unpacked` if that is given, else `handle` if that is open, else empty. Reading fails if the
// command does. The command and its children end with the source.
std::unique_ptr<ByteSource> ReadCommand(const std::string& command, const std::string& file,
                                        int handle, std::unique_ptr<ByteSource> unpacked);

}  // namespace oarlock
