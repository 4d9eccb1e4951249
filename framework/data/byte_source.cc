#include "framework/data/byte_source.h"

#include <fcntl.h>
#include <poll.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "framework/base/error.h"

namespace oarlock {
namespace {

class HandleSource final : public ByteSource {
 public:
  explicit HandleSource(int handle) : handle_(handle) {}

  std::optional<size_t> Read(char* to, size_t size) override {
    pollfd waiting{handle_, POLLIN};
    if (poll(&waiting, 1, kPatienceMilliseconds) <= 0) return std::nullopt;
    const ssize_t got = read(handle_, to, size);
    if (got >= 0) return got;
    if (errno != EINTR && errno != EAGAIN) FailWithErrno("read it");
    return std::nullopt;
  }

 private:
  int handle_;
};

class Decoder {
 public:
  virtual ~Decoder() = default;
  // Removes what it takes from `input`, and returns how much it wrote.
  virtual size_t Decode(std::string_view& input, char* to, size_t size) = 0;

  bool at_boundary = false;  // between two members or frames
};

class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() { Require(inflateInit2(&stream_, 16 + MAX_WBITS) == Z_OK, "cannot start zlib"); }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  size_t Decode(std::string_view& input, char* to, size_t size) override {
    if (at_boundary && input.empty()) return 0;
    if (at_boundary) inflateReset(&stream_);
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    stream_.avail_out = std::min<size_t>(size, UINT32_MAX);
    const int status = inflate(&stream_, Z_NO_FLUSH);
    Require(status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR,
            "the gzip data is corrupt: ", stream_.msg != nullptr ? stream_.msg : zError(status));
    at_boundary = status == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return reinterpret_cast<char*>(stream_.next_out) - to;
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  size_t Decode(std::string_view& input, char* to, size_t size) override {
    if (at_boundary && input.empty()) return 0;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{to, size, 0};
    const size_t status = ZSTD_decompressStream(stream_.get(), &out, &in);
    const ZSTD_ErrorCode fault = ZSTD_getErrorCode(status);
    if (fault == ZSTD_error_memory_allocation) throw std::bad_alloc();
    Require(fault != ZSTD_error_frameParameter_windowTooLarge,
            "the zstd data needs a window above the limit of 128 MiB; pack it without --long");
    Require(fault == ZSTD_error_no_error, "the zstd data is corrupt: ", ZSTD_getErrorName(status));
    at_boundary = status == 0;
    input.remove_prefix(in.pos);
    return out.pos;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> stream_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class UnpackingSource final : public ByteSource {
 public:
  explicit UnpackingSource(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  std::optional<size_t> Read(char* to, size_t size) override {
    if (!known_ && !Recognize()) return std::nullopt;
    if (!decoder_) {
      if (input_.empty()) return source_->Read(to, size);
      const size_t count = input_.copy(to, size);
      input_.remove_prefix(count);
      return count;
    }
    while (true) {
      if (const size_t count = decoder_->Decode(input_, to, size); count > 0) return count;
      if (!input_.empty()) continue;
      const std::optional<size_t> got = source_->Read(buffer_.data(), buffer_.size());
      Require(got != 0 || decoder_->at_boundary, "the compressed data is cut short");
      if (got.value_or(0) == 0) return got;
      input_ = {buffer_.data(), *got};
    }
  }

 private:
  static constexpr size_t kMagicBytes = 4;

  bool Recognize() {
    while (input_.size() < kMagicBytes) {
      const std::optional<size_t> got =
          source_->Read(buffer_.data() + input_.size(), kMagicBytes - input_.size());
      if (!got) return false;
      if (got == 0) break;
      input_ = {buffer_.data(), input_.size() + *got};
    }
    Require(input_ != "PK\3\4" && input_ != "\3757zX" && input_ != "BZh9",
            "it is compressed, but not with gzip or zstd; unpack it, or use a pipe_command");
    if (input_.starts_with("\x1f\x8b\x08")) decoder_ = std::make_unique<GzipDecoder>();
    // The second is a skippable frame, with which pzstd begins.
    if (input_ == "\x28\xb5\x2f\xfd" || input_ == "\x50\x2a\x4d\x18")
      decoder_ = std::make_unique<ZstdDecoder>();
    return known_ = true;
  }

  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<char> buffer_ = std::vector<char>(size_t{64} << 10);
  std::string_view input_;
  bool known_ = false;
};

}  // namespace

void FailWithErrno(const char* action) {
  Fail("cannot ", action, ": ", std::generic_category().message(errno));
}

FileHandle FileHandle::Open(const std::string& name) {
  // Without O_NONBLOCK, opening a named pipe waits for its writer.
  const int handle = name == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (handle < 0) FailWithErrno("open it");
  return FileHandle(handle);
}

std::unique_ptr<ByteSource> ReadHandle(int handle) {
  return std::make_unique<HandleSource>(handle);
}

std::unique_ptr<ByteSource> Unpacked(std::unique_ptr<ByteSource> source) {
  return std::make_unique<UnpackingSource>(std::move(source));
}

}  // namespace oarlock
