#include "executor/runtime/training_state.h"

#include <glog/logging.h>
#include <xxhash.h>

#include "framework/base/checksum.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kHashedBytes = int64_t{1} << 30;

std::map<std::string, std::string> SettingsOf(const DataSpec& spec) {
  const DataOptions& options = spec.options;
  FeedDesc layout = spec.desc;
  layout.batch_size = layout.pv_batch_size = 1;
  layout.parser_library = Path(layout.parser_library).filename();
  const std::string text = ToString(layout);
  return {{"batch_size", Cat(spec.desc.batch_size)},
          {"pv_batch_size", Cat(spec.desc.pv_batch_size)},
          {"the descriptor's checksum", Cat(XXH3_64bits(text.data(), text.size()))},
          {"seed", Cat(options.seed)},
          {"sample_rate", Cat(options.sample_rate)},
          {"shuffle", Cat(options.shuffle)},
          {"shuffle_buffer", Cat(options.shuffle_buffer)},
          {"shuffle_slots", Cat(options.shuffled_slots)},
          {"global_shuffle", Cat(static_cast<int>(options.global_shuffle))},
          {"merge_pages", Cat(options.merge_pages)},
          {"pages_by_search_id", Cat(options.pages_by_search_id)},
          {"merge_by_id", Cat(options.merge_by_id)},
          {"merge_size", Cat(options.merge_size)},
          {"files_per_pass", Cat(options.files_per_pass)},
          {"pass_per_folder", Cat(options.pass_per_folder)}};
}

FileStamp Stamp(const DataSpec& spec, const std::string& file, int64_t most_hashed) {
  FileStamp stamp{file};
  if (spec.options.given) {
    stamp.size = 0;
    for (const SharedChunk& chunk : spec.options.given->chunks) {
      stamp.hash = XXH3_64bits_withSeed(chunk->bytes.data(), chunk->bytes.size(), stamp.hash);
      for (const PackedColumn& column : chunk->columns)
        stamp.hash = SeedFor(stamp.hash, column.base);
    }
    return stamp;
  }
  if (file == "-" || fs::is_other(file)) stamp.size = FileStamp::kStream;
  if (file == "-" || !fs::is_regular_file(file)) return stamp;
  stamp.size = static_cast<int64_t>(fs::file_size(file));
  stamp.modified = fs::last_write_time(file).time_since_epoch().count();
  if (stamp.size <= most_hashed) stamp.hash = ChecksumOfFile(file);
  return stamp;
}

// Empty if they are the files that were stamped. They may have moved to another folder.
std::string Difference(const DataSpec& spec, const std::vector<FileStamp>& stamps,
                       const Names& files) {
  for (size_t i = 0; i < std::max(stamps.size(), files.size()); ++i) {
    if (i == files.size()) return Cat(stamps[i].name, " is no longer among its files");
    if (i == stamps.size()) return Cat(files[i], " was not among its files");
    const FileStamp& old = stamps[i];
    if (Path(files[i]).filename() != Path(old.name).filename())
      return Cat(files[i], " stands where ", old.name, " stood");
    const FileStamp now = Stamp(spec, files[i], old.hash != 0 ? old.size : -1);
    const bool same = now.size == old.size && now.size != FileStamp::kStream &&
                      (old.hash != 0 ? now.hash == old.hash : now.modified == old.modified);
    if (!same) return Cat(files[i], " has changed");
  }
  return {};
}

// The number that the pass begun last has now, or -1.
int64_t FindPass(const TrainingState& state, const DataSpec& spec,
                 const std::vector<PassFiles>& passes) {
  const auto unchanged = [&](int64_t index) {
    return Difference(spec, state.files, passes[index].files).empty();
  };
  if (state.folder.empty()) {
    const int64_t index = state.open ? state.pass : state.pass - 1;
    return index < std::ssize(passes) && (state.open || unchanged(index)) ? index : -1;
  }
  const auto same = std::ranges::find(passes, Path(state.folder), &PassFiles::folder);
  if (same != passes.end()) return same - passes.begin();
  for (int64_t index = 0; index < std::ssize(passes); ++index) {
    if (passes[index].folder.filename() == Path(state.folder).filename() && unchanged(index))
      return index;
  }
  return -1;
}

void RequireSamePass(const TrainingState& state, const DataSpec& spec, const PassFiles* pass) {
  const char* const lead = "its checkpoint is in the middle of a pass, but ";
  const char* const advice = "; finish that pass as it was begun, or use another folder";
  for (const auto& [name, value] : SettingsOf(spec)) {
    const auto old = state.settings.find(name);
    if (old != state.settings.end() && old->second != value)
      Fail(lead, name, " was ", old->second, " and is now ", value, advice);
  }
  const std::string difference =
      Difference(spec, state.files, pass != nullptr ? pass->files : Names());
  Require(difference.empty(), lead, difference, advice);
}

}  // namespace

std::vector<FileStamp> StampFiles(const DataSpec& spec, const Names& files) {
  std::vector<FileStamp> stamps;
  int64_t left = kHashedBytes;
  for (const std::string& file : files) {
    const FileStamp& stamp = stamps.emplace_back(Stamp(spec, file, left));
    if (stamp.hash != 0) left -= stamp.size;
  }
  return stamps;
}

void TrainingState::BeginPass(const DataSpec& spec, const Path& its_folder,
                              std::vector<FileStamp> its_files) {
  open = {.taken = std::vector<int64_t>(RankCount())};
  folder = its_folder;
  files = std::move(its_files);
  settings = SettingsOf(spec);
}

void TrainingState::EndPass() {
  open.reset();
  ++pass;
}

void TrainingState::EndEpoch() {
  epoch_ended = true;
  rows = {};
  means.clear();
}

void TrainingState::BeginNextEpoch() {
  ++epoch;
  epoch_ended = false;
  pass = 0;
}

void FindPlace(TrainingState& state, const DataSpec& spec, const std::vector<PassFiles>& passes) {
  const bool streamed = std::ranges::count(state.files, FileStamp::kStream, &FileStamp::size) > 0;
  if (streamed) state.open.reset();
  const int64_t index = streamed ? -1 : FindPass(state, spec, passes);
  if (state.open) {
    RequireSamePass(state, spec, index >= 0 ? &passes[index] : nullptr);
    state.pass = index;
  } else if (index >= 0) {
    state.pass = index + 1;
    if (state.epoch_ended && state.pass == std::ssize(passes)) state.BeginNextEpoch();
    state.epoch_ended = false;
  } else {
    LOG(INFO)
        << "the checkpoint was written over other rows; training goes on with these, from epoch 1";
    state = {.program = state.program, .steps = state.steps};
  }
}

}  // namespace oarlock
