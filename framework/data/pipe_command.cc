#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <vector>

#include "framework/base/error.h"
#include "framework/data/byte_source.h"

namespace oarlock {
namespace {

constexpr size_t kKeptErrorBytes = 4096;
constexpr int kPipeBytes = 1 << 20;

// Our end, then the command's. Writing to a socket, unlike a pipe, can fail without a signal.
std::pair<FileHandle, FileHandle> Channel(bool for_input) {
  int ends[2];
  if (for_input ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0
                : pipe2(ends, O_CLOEXEC) != 0) {
    FailWithErrno("make a pipe");
  }
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {FileHandle(ends[0]), FileHandle(ends[1])};
}

// In a process group of its own, so that all that it starts can be ended.
pid_t Spawn(std::string command, const std::string& file, const std::array<int, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup release = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  constexpr std::string_view kVariable = "OARLOCK_FILE=";
  std::string variable = Cat(kVariable, file);
  std::vector<char*> environment = {variable.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(kVariable)) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  // With pipefail, `client get | zcat` fails when the client does.
  std::string words[] = {"bash", "-o", "pipefail", "-c"};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data(),
                       words[3].data(), command.data(),  nullptr};
  pid_t child = 0;
  errno = posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environment.data());
  if (errno != 0) FailWithErrno("start bash for the pipe command");
  return child;
}

class CommandSource final : public ByteSource {
 public:
  CommandSource(std::string command, const std::string& file, int handle,
                std::unique_ptr<ByteSource> unpacked)
      : command_(std::move(command)), unpacked_(std::move(unpacked)) {
    std::array<FileHandle, 3> theirs;
    if (unpacked_) std::tie(input_, theirs[0]) = Channel(true);
    if (handle < 0) theirs[0] = FileHandle::Open("/dev/null");
    std::tie(output_, theirs[1]) = Channel(false);
    std::tie(errors_, theirs[2]) = Channel(false);
    fcntl(output_.get(), F_SETPIPE_SZ, kPipeBytes);
    child_ =
        Spawn(command_, file,
              {theirs[0].get() >= 0 ? theirs[0].get() : handle, theirs[1].get(), theirs[2].get()});
  }
  ~CommandSource() override {
    if (child_ != 0) Reap();
  }

  std::optional<size_t> Read(char* to, size_t size) override {
    if (child_ == 0) return 0;
    const bool ended = Ended();
    pollfd waiting[] = {{output_.get(), POLLIN}, {errors_.get(), POLLIN}, {input_.get(), POLLOUT}};
    // With its output closed, the command is about to end.
    poll(waiting, 3, ended ? 0 : output_.get() < 0 ? 1 : kPatienceMilliseconds);
    if (waiting[1].revents != 0) KeepErrors();
    if (waiting[2].revents != 0) Feed();
    if (waiting[0].revents != 0) {
      const ssize_t got = read(output_.get(), to, size);
      if (got > 0) return got;
      if (got == 0) output_ = FileHandle();
    }
    // A child of a command that succeeded may still be writing.
    if (!ended || (output_.get() >= 0 && ending_.si_code == CLD_EXITED && ending_.si_status == 0))
      return ended ? Pause() : std::nullopt;
    Reap();
    while (KeepErrors()) continue;
    Require(ending_.si_code == CLD_EXITED && ending_.si_status == 0, "pipe_command `", command_,
            ending_.si_code == CLD_EXITED ? "` exited with status " : "` was ended by signal ",
            ending_.si_status, said_.empty() ? "" : "; it said:\n",
            absl::StripAsciiWhitespace(said_));
    return 0;
  }

 private:
  // It leaves the process unreaped, so that its group's number cannot pass to another.
  bool Ended() {
    if (ending_.si_pid == 0 && waitid(P_PID, child_, &ending_, WEXITED | WNOHANG | WNOWAIT) != 0)
      FailWithErrno("learn how the pipe command ended");
    return ending_.si_pid != 0;
  }

  std::optional<size_t> Pause() {
    pollfd waiting{output_.get(), POLLIN};
    poll(&waiting, 1, kPatienceMilliseconds);
    return std::nullopt;
  }

  void Reap() {
    kill(-child_, SIGKILL);
    while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) continue;
    child_ = 0;
  }

  // False if there was nothing to read.
  bool KeepErrors() {
    char text[kKeptErrorBytes];
    const ssize_t got = read(errors_.get(), text, sizeof(text));
    if (got == 0) errors_ = FileHandle();
    if (got <= 0) return false;
    said_.append(text, got);
    said_.erase(0, said_.size() - std::min(said_.size(), kKeptErrorBytes));
    return true;
  }

  void Feed() {
    if (unsent_.empty()) {
      const std::optional<size_t> got = unpacked_->Read(buffer_.data(), buffer_.size());
      if (got == 0) input_ = FileHandle();
      unsent_ = {buffer_.data(), got.value_or(0)};
      if (unsent_.empty()) return;
    }
    const ssize_t sent = send(input_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent >= 0) unsent_.remove_prefix(sent);
    // The command wants no more; its status says whether that is a fault.
    if (sent < 0 && errno != EAGAIN && errno != EINTR) input_ = FileHandle();
  }

  std::string command_;
  std::unique_ptr<ByteSource> unpacked_;
  std::vector<char> buffer_ = std::vector<char>(size_t{64} << 10);
  std::string_view unsent_;
  FileHandle input_;
  FileHandle output_;
  FileHandle errors_;
  std::string said_;
  pid_t child_ = 0;
  siginfo_t ending_{};
};

}  // namespace

std::unique_ptr<ByteSource> ReadCommand(const std::string& command, const std::string& file,
                                        int handle, std::unique_ptr<ByteSource> unpacked) {
  return std::make_unique<CommandSource>(command, file, handle, std::move(unpacked));
}

}  // namespace oarlock
