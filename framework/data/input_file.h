// One data file, unpacked and passed through the pipe command, to be read once from start to end.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "framework/data/batch_reader.h"
#include "framework/data/byte_source.h"

namespace oarlock {

// What ExpandFiles takes, and also "-" for standard input, "@LIST" for the names on the lines of a
// file, and remote names such as hdfs://host/part-0, which are left for a pipe command.
Names ExpandDataFiles(const Names& patterns);

// Bytes that stay valid while `owner` lives.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

class InputFile {
 public:
  // A binary dataset never passes through the command. Waiting fails once `cancelled` is set.
  InputFile(const std::string& name, const std::string& command, bool allow_exec,
            const std::atomic<bool>& cancelled);

  // For text. As ByteSource::Read.
  std::optional<size_t> Read(char* to, size_t size);
  // For binary files: the next `size` bytes or more, or all that are left. A plain file is mapped.
  SharedBytes Peek(size_t size);
  void Skip(size_t size);
  // Without waiting for more than it takes to tell.
  bool StartsWith(std::string_view magic);

  // How much of the file was read, from 0 to 1; 0 if its size is not known.
  double progress() const;

 private:
  std::optional<size_t> ReadSource(char* to, size_t size);
  void Map(size_t size);
  void Buffer(size_t size);

  const std::atomic<bool>& cancelled_;
  FileHandle handle_;
  std::unique_ptr<ByteSource> source_;
  uint64_t size_ = 0;  // of a regular file
  bool mappable_ = false;
  uint64_t position_ = 0;  // in a mapped file
  SharedBytes ahead_;
};

}  // namespace oarlock
