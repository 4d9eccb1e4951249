#include "executor/cli/command.h"

#include <absl/strings/str_split.h>

#include "executor/runtime/trainer.h"

DEFINE_string(data, "", "files, folders or globs of MultiSlot text, separated by commas");
DEFINE_string(feed, "", "an .npz file with a value for each input");
DEFINE_string(fetch, "", "variables to report, separated by commas");
DEFINE_string(output, "", "the file to write");
DEFINE_string(params, "", "a folder with a file for each variable, or one combined file");
DEFINE_string(feed_desc, "",
              "a DataFeedDesc; by default data_feed.prototxt beside the program, or its feed ops");
DEFINE_int32(batch_size, 0, "rows in a batch; by default the descriptor's");
DEFINE_string(use_slots, "", "the slots to use, or all; by default the descriptor's");
DEFINE_int64(max_bad_rows, 0, "rows that a pass may reject");

namespace oarlock::cli {
namespace {

Path DescriptorPath(const Path& model) {
  if (!FLAGS_feed_desc.empty() || model.empty()) return FLAGS_feed_desc;
  const Path beside =
      Job::DescriptorIn(std::filesystem::is_directory(model) ? model : model.parent_path());
  return std::filesystem::exists(beside) ? beside : Path();
}

}  // namespace

Names Items(const std::string& list) { return absl::StrSplit(list, ',', absl::SkipEmpty()); }

std::vector<std::string> DataFiles(const std::string& list) { return ExpandFiles(Items(list)); }

bool HasDescriptor(const Path& model) { return !DescriptorPath(model).empty(); }

FeedDesc DescriptorFor(const Path& model, const Program* program) {
  RequireUsage(HasDescriptor(model) || program != nullptr, "--feed_desc is needed");
  RequireUsage(FLAGS_batch_size > 0 || gflags::GetCommandLineFlagInfoOrDie("batch_size").is_default,
               "--batch_size must be positive");
  RequireUsage(FLAGS_max_bad_rows >= 0, "--max_bad_rows cannot be negative");
  FeedDesc desc =
      HasDescriptor(model) ? LoadFeedDesc(DescriptorPath(model)) : DeriveFeedDesc(*program);
  if (FLAGS_batch_size > 0) desc.batch_size = FLAGS_batch_size;
  if (!FLAGS_use_slots.empty()) desc.UseSlots(Items(FLAGS_use_slots));
  return desc;
}

Names FetchNames(const Program& program) {
  return FLAGS_fetch.empty() ? program.FetchNames() : Items(FLAGS_fetch);
}

Report ToReport(const RowAccount& rows) {
  return {{"read", rows.read},
          {"used", rows.used},
          {"rejected", rows.rejected},
          {"sampled_out", rows.sampled_out}};
}

void Print(std::string_view text) {
  Require(
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0,
      "cannot write to standard output");
}

}  // namespace oarlock::cli
