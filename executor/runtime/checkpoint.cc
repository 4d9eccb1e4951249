#include "executor/runtime/checkpoint.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <glog/logging.h>
#include <sys/file.h>

#include "executor/runtime/checkpoint_format.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "checkpoint-";
constexpr char kLeaving[] = ".leaving";

Path TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "oarlock-best-XXXXXX";
  if (ThisRank() == 0 && mkdtemp(name.data()) == nullptr)
    Within(name, [] { FailWithErrno("make it"); });
  return GatherFromRanks(name).part(0);
}

}  // namespace

Checkpoints::Checkpoints(Path folder, int64_t keep, Trainer& trainer)
    : folder_(std::move(folder)), keep_(keep), trainer_(trainer) {
  if (ThisRank() != 0) return;
  Within(folder_.string(), [&] {
    std::error_code error;
    fs::create_directories(folder_, error);
    Require(!error, "cannot make a folder for checkpoints: ", error.message());
    lock_ = FileHandle(open((folder_ / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (lock_.get() < 0) FailWithErrno("write checkpoints there");
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) return;
    Require(errno != EWOULDBLOCK, "another trainer is using this folder of checkpoints");
    FailWithErrno("lock it");
  });
  // What a killed trainer was writing or removing.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(Cat('.', kPrefix)) || name == kLeaving) fs::remove_all(entry.path());
  }
}

Checkpoints::Checkpoints(Trainer& trainer) : Checkpoints(TemporaryFolder(), 1, trainer) {
  temporary_ = true;
}

Checkpoints::~Checkpoints() {
  std::error_code ignored;
  if (temporary_ && ThisRank() == 0) fs::remove_all(folder_, ignored);
}

Path Checkpoints::PathOf(int64_t number) const {
  return folder_ / absl::StrFormat("%s%08d", kPrefix, number);
}

std::set<int64_t> Checkpoints::Numbers() const {
  std::set<int64_t> numbers;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    int32_t number = 0;
    if (name.starts_with(kPrefix) && absl::SimpleAtoi(name.substr(kPrefix.size()), &number) &&
        PathOf(number).filename() == name)
      numbers.insert(number);
  }
  return numbers;
}

std::string Checkpoints::FindNewest() {
  const std::set<int64_t> numbers = Numbers();
  if (numbers.empty()) return {};
  next_ = *numbers.rbegin() + 1;
  for (auto number = numbers.rbegin(); number != numbers.rend(); ++number) {
    try {
      std::string manifest = ReadSoundManifest(PathOf(*number));
      for (const int64_t older : numbers) {
        if (older <= *number) kept_[older] = 0;
      }
      const CheckpointManifest parsed = ParseManifest(manifest);
      Require(parsed.number == *number, PathOf(*number).string(), " was written as ",
              PathOf(parsed.number).filename().string(), "; give it that name again");
      kept_[*number] = parsed.state.best.checkpoint;
      return manifest;
    } catch (const Damaged& damage) {
      LOG(WARNING) << PathOf(*number).string()
                   << " is damaged, and is passed over: " << damage.what();
    }
  }
  Fail("every checkpoint in ", folder_.string(), " is damaged; move them away to start again");
}

std::optional<TrainingState> Checkpoints::RestoreNewest() {
  const std::string manifest(GatherFromRanks(ThisRank() == 0 ? FindNewest() : "").part(0));
  if (manifest.empty()) return std::nullopt;
  return Load(manifest);
}

void Checkpoints::Restore(int64_t number) {
  const auto read = [&] { return ReadSoundManifest(PathOf(number)); };
  const std::string mine =
      ThisRank() == 0 ? Within(Cat(PathOf(number).string(), ", of the best epoch"), read) : "";
  Load(std::string(GatherFromRanks(mine).part(0)));
}

TrainingState Checkpoints::Load(const std::string& manifest_of_rank_0) {
  CheckpointManifest manifest = ParseManifest(manifest_of_rank_0);
  const Path path = PathOf(manifest.number);
  Require(manifest.state.program == trainer_.fingerprint() &&
              std::ssize(manifest.state.steps) == trainer_.phases(),
          path.string(),
          " was written for another program, or with other hashed tables; use another folder");
  Within(path.string(), [&] {
    trainer_.tables().ReadState(path);
    ReadVariables(path, manifest.variables, trainer_.scope());
  });
  return std::move(manifest.state);
}

void Checkpoints::Write(const TrainingState& state) {
  Within(Cat("no checkpoint was written after step ", state.step()), [&] {
    if (ThisRank() != 0) return trainer_.tables().WriteState(PathOf(next_));
    try {
      WriteFolderAtomically(PathOf(next_), [&](const Path& draft) { Publish(draft, state); });
    } catch (const fs::filesystem_error& error) {
      Fail(error.what());
    }
    kept_[next_] = state.best.checkpoint;
    Prune();
  });
  ++next_;
}

void Checkpoints::Publish(const Path& draft, const TrainingState& state) {
  std::set<std::string> changing;
  for (int phase = 0; phase < trainer_.phases(); ++phase) {
    for (const OpDesc& op : trainer_.program(static_cast<Phase>(phase)).blocks[0].ops) {
      for (std::string& name : op.AllOutputs()) changing.insert(std::move(name));
    }
  }
  Names names;
  for (const auto& [name, declared] : trainer_.program().StoredVars()) {
    const Variable* variable = trainer_.scope().Find(name);
    if (variable != nullptr && variable->has_tensor() && variable->has_value())
      names.push_back(name);
  }
  CheckpointManifest manifest{.number = next_, .state = state};
  manifest.variables = WriteVariables(draft, names, changing, trainer_.scope());
  trainer_.tables().WriteState(draft);
  WriteManifest(draft, std::move(manifest));
}

void Checkpoints::Prune() {
  while (std::ssize(kept_) > keep_) kept_.erase(kept_.begin());
  for (const int64_t number : Numbers()) {
    const auto needs = [&](const auto& kept) { return kept.second == number; };
    if (number >= kept_.begin()->first || std::ranges::any_of(kept_, needs)) continue;
    fs::rename(PathOf(number), folder_ / kLeaving);
    fs::remove_all(folder_ / kLeaving);
  }
}

}  // namespace oarlock
