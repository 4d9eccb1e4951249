#include "framework/data/input_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "framework/data/binary_dataset.h"

namespace oarlock {
namespace {

// Files are mapped a window at a time, so that a stream's memory does not grow with the file.
constexpr size_t kWindowBytes = size_t{8} << 20;

bool IsRemote(const std::string& name) {
  const size_t colon = name.find(":/");
  return colon != std::string::npos && colon > 1 &&
         std::ranges::all_of(name.substr(0, colon), absl::ascii_isalnum) &&
         !std::filesystem::exists(name);
}

void AppendFiles(const std::string& pattern, Names& files) {
  const bool as_given = pattern == "-" || IsRemote(pattern);
  for (std::string& file : as_given ? Names{pattern} : ExpandFiles({pattern}))
    files.push_back(std::move(file));
}

}  // namespace

Names ExpandDataFiles(const Names& patterns) {
  Names files;
  for (const std::string& pattern : patterns) {
    if (!pattern.starts_with('@') || std::filesystem::exists(pattern)) {
      AppendFiles(pattern, files);
      continue;
    }
    const std::string list = ReadFile(pattern.substr(1));
    Within(pattern, [&] {
      const size_t before = files.size();
      for (const std::string_view line : absl::StrSplit(
               WithoutByteOrderMark(list), absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
        AppendFiles(std::string(absl::StripAsciiWhitespace(line)), files);
      }
      Require(files.size() > before, "the list names no files");
    });
  }
  return files;
}

InputFile::InputFile(const std::string& name, const std::string& command, bool allow_exec,
                     const std::atomic<bool>& cancelled)
    : cancelled_(cancelled) {
  const bool remote = IsRemote(name);
  Require(!remote || !command.empty(),
          "a remote file needs a pipe_command that fetches \"$OARLOCK_FILE\"");
  if (!remote) handle_ = FileHandle::Open(name);
  struct stat status{};
  std::string start(kDatasetMagic.size(), '\0');
  if (!remote && name != "-" && fstat(handle_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = status.st_size;
    if (pread(handle_.get(), start.data(), start.size(), 0) < 0) FailWithErrno("read it");
  }
  const bool packed = name.ends_with(".gz") || name.ends_with(".zst");
  if (command.empty() || start == kDatasetMagic) {
    mappable_ = size_ > 0 && !packed && !start.starts_with("\x1f\x8b\x08") &&
                !start.starts_with("\x28\xb5\x2f\xfd");
    source_ = Unpacked(ReadHandle(handle_.get()));
    return;
  }
  Require(allow_exec, "the descriptor's pipe_command ", Quoted(command),
          " runs code; pass --allow_exec to allow that");
  const bool relayed = !remote && (packed || size_ == 0);
  source_ = Unpacked(ReadCommand(command, name, handle_.get(),
                                 !relayed ? nullptr
                                 : packed ? Unpacked(ReadHandle(handle_.get()))
                                          : ReadHandle(handle_.get())));
}

std::optional<size_t> InputFile::ReadSource(char* to, size_t size) {
  RequireNotInterrupted();
  Require(!cancelled_, "reading was cancelled");
  return source_->Read(to, size);
}

std::optional<size_t> InputFile::Read(char* to, size_t size) {
  if (mappable_ || ahead_.bytes.empty()) return ReadSource(to, size);
  const size_t count = ahead_.bytes.copy(to, size);
  Skip(count);
  return count;
}

void InputFile::Map(size_t size) {
  const uint64_t start = position_ - position_ % sysconf(_SC_PAGESIZE);
  const size_t length =
      position_ - start + std::min<uint64_t>(std::max(size, kWindowBytes), size_ - position_);
  void* data =
      mmap(nullptr, length, PROT_READ, MAP_SHARED, handle_.get(), static_cast<off_t>(start));
  if (data == MAP_FAILED) FailWithErrno("map it");
  ahead_ = {std::string_view(static_cast<const char*>(data), length).substr(position_ - start),
            std::shared_ptr<void>(data, [length](void* mapped) { munmap(mapped, length); })};
}

void InputFile::Buffer(size_t size) {
  auto buffer = std::make_shared<std::string>(ahead_.bytes);
  size_t filled = buffer->size();
  while (filled < size) {
    // A damaged file may announce any size, so the buffer grows only as bytes come.
    if (filled == buffer->size()) buffer->resize(std::min(size, 2 * filled + kWindowBytes));
    const std::optional<size_t> got = ReadSource(buffer->data() + filled, buffer->size() - filled);
    if (got == 0) break;
    filled += got.value_or(0);
  }
  ahead_ = {{buffer->data(), filled}, buffer};
}

SharedBytes InputFile::Peek(size_t size) {
  RequireNotInterrupted();
  if (ahead_.bytes.size() >= size) return ahead_;
  if (!mappable_) Buffer(size);
  if (mappable_ && position_ + ahead_.bytes.size() < size_) Map(size);
  return ahead_;
}

void InputFile::Skip(size_t size) {
  ahead_.bytes.remove_prefix(size);
  position_ += size;
}

bool InputFile::StartsWith(std::string_view magic) {
  for (size_t size = 1; size <= magic.size(); ++size) {
    if (!Peek(size).bytes.starts_with(magic.substr(0, size))) return false;
  }
  return true;
}

double InputFile::progress() const {
  if (size_ == 0) return 0;
  const auto read = static_cast<uint64_t>(lseek(handle_.get(), 0, SEEK_CUR));
  return static_cast<double>(std::min(size_, mappable_ ? std::max(read, position_) : read)) /
         static_cast<double>(size_);
}

}  // namespace oarlock
