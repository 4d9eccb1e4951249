#include "executor/cli/data_flags.h"

#include <glog/logging.h>

#include <mutex>
#include <unordered_set>

#include "executor/runtime/field_dump.h"
#include "executor/runtime/trainer.h"
#include "framework/data/binary_dataset.h"

DEFINE_string(data, "",
              "files, folders, globs, @LIST or - for standard input, separated by commas");
DEFINE_string(feed_desc, "", "a DataFeedDesc, or its job; by default the one beside the program");
DEFINE_int32(batch_size, 0, "rows in a batch; by default the descriptor's");
DEFINE_string(use_slots, "", "the slots to use, or all; by default the descriptor's");
DEFINE_int64(max_bad_rows, 0, "rows that a pass may reject");
DEFINE_string(rejected, "", "write each rejected row's place, reason and text to this file");
DEFINE_bool(allow_exec, false, "let the descriptor start its pipe command or load its parser");
DEFINE_bool(parse_ins_id, false, "each line begins with an instance id");
DEFINE_bool(parse_content, false, "then comes a word of content");
DEFINE_bool(parse_logkey, false, "then comes a log key");
DEFINE_bool(in_memory, false, "load all rows first, and keep them from epoch to epoch");
DEFINE_int32(files_per_pass, 0, "hold this many files at a time, and load the next meanwhile");
DEFINE_bool(shuffle, false, "hold the rows in memory, and shuffle them for each epoch");
DEFINE_int64(shuffle_buffer, 0, "stream the rows, and shuffle this many at a time");
DEFINE_double(sample_rate, 1, "the share of rows to keep");
DEFINE_string(shuffle_slots, "", "slots that take their values from other rows");
DEFINE_bool(merge_by_id, false, "make one row of the rows that share an instance id");
DEFINE_int32(merge_size, 2, "the rows that must share an id; 0 for any number");
DEFINE_bool(merge_pages, false, "batch page views: the rows that share a search id");
DEFINE_bool(pages_by_search_id, true, "if false, each row is a page");
DEFINE_int32(pv_batch_size, 0, "pages in a batch; by default the descriptor's");
DEFINE_string(dump_walks, "", "with a graph_config, write the first epoch's walks to this file");

namespace oarlock::cli {
namespace {

Path DescriptorPath(const Path& model) {
  if (std::filesystem::is_directory(FLAGS_feed_desc)) return Job::DescriptorIn(FLAGS_feed_desc);
  if (!FLAGS_feed_desc.empty() || model.empty()) return FLAGS_feed_desc;
  const Path beside =
      Job::DescriptorIn(std::filesystem::is_directory(model) ? model : model.parent_path());
  return std::filesystem::exists(beside) ? beside : Path();
}

FeedDesc FindDescriptor(const Path& model, const Program* program) {
  if (HasDescriptor(model)) return LoadFeedDesc(DescriptorPath(model));
  const Names files = DataFiles(FLAGS_data);
  if (std::optional<FeedDesc> stored = files.empty() ? std::nullopt : StoredFeedDesc(files[0]))
    return *std::move(stored);
  RequireUsage(
      program != nullptr,
      "--feed_desc is needed: a DataFeedDesc that says what a row holds, or a job's folder");
  FeedDesc derived = DeriveFeedDesc(*program);
  LOG(INFO) << "without --feed_desc, a line is a count and that many values for each input, in the "
               "order that `oarlock check` lists them";
  return derived;
}

void Override(int64_t& size, const char* flag, int value) {
  if (gflags::GetCommandLineFlagInfoOrDie(flag).is_default) return;
  RequireUsage(value > 0, "--", flag, " must be positive");
  size = value;
}

}  // namespace

Names DataFiles(const std::string& list) { return ExpandDataFiles(Items(list)); }

bool HasDescriptor(const Path& model) { return !DescriptorPath(model).empty(); }

FeedDesc DescriptorFor(const Path& model, const Program* program) {
  FeedDesc desc = FindDescriptor(model, program);
  Override(desc.batch_size, "batch_size", FLAGS_batch_size);
  Override(desc.pv_batch_size, "pv_batch_size", FLAGS_pv_batch_size);
  if (!FLAGS_use_slots.empty()) desc.UseSlots(Items(FLAGS_use_slots));
  desc.parse_ins_id |= FLAGS_parse_ins_id;
  desc.parse_content |= FLAGS_parse_content;
  desc.parse_logkey |= FLAGS_parse_logkey;
  RequireUsage(!FLAGS_merge_pages || desc.parse_logkey, "--merge_pages needs --parse_logkey");
  RequireUsage(!FLAGS_merge_by_id || desc.parse_ins_id, "--merge_by_id needs --parse_ins_id");
  return desc;
}

FeedDesc StandaloneDescriptor() {
  FeedDesc desc = DescriptorFor({}, nullptr);
  if (desc.UsedSlots().empty()) desc.UseSlots({"all"});
  return desc;
}

DataOptions DataOptionsFor(const RunOptions& options, DataUse use) {
  RequireUsage(FLAGS_max_bad_rows >= 0, "--max_bad_rows cannot be negative");
  RequireUsage(FLAGS_shuffle_buffer >= 0 && FLAGS_merge_size >= 0 && FLAGS_files_per_pass >= 0,
               "--shuffle_buffer, --merge_size and --files_per_pass cannot be negative");
  RequireUsage(FLAGS_sample_rate > 0 && FLAGS_sample_rate <= 1,
               "--sample_rate must be above 0 and at most 1");
  DataOptions data{.max_bad_rows = FLAGS_max_bad_rows,
                   .allow_exec = FLAGS_allow_exec,
                   .seed = options.seed,
                   .in_memory = FLAGS_in_memory,
                   .merge_pages = FLAGS_merge_pages,
                   .merge_by_id = FLAGS_merge_by_id,
                   .files_per_pass = FLAGS_files_per_pass,
                   .pages_by_search_id = FLAGS_pages_by_search_id,
                   .merge_size = FLAGS_merge_size,
                   .device = options.device};
  if (use == DataUse::kEvaluation) return data;
  data.sample_rate = FLAGS_sample_rate;
  data.shuffle = FLAGS_shuffle;
  data.walk_dump = FLAGS_dump_walks;
  data.shuffle_buffer = FLAGS_shuffle_buffer;
  data.shuffled_slots = Items(FLAGS_shuffle_slots);
  return data;
}

std::string OfThisRank(const std::string& file) {
  return RankCount() > 1 ? Cat(file, '.', ThisRank()) : file;
}

void WithRejectedRows(DataOptions options, FunctionRef<void(const DataOptions&)> work) {
  if (FLAGS_rejected.empty()) return work(options);
  WriteFileAtomically(OfThisRank(FLAGS_rejected), [&](File& file) {
    std::mutex mutex;
    std::unordered_set<std::string> written;  // each epoch of a stream finds the same rows
    options.on_reject = [&, also = options.on_reject](const RejectedRow& row) {
      const std::scoped_lock lock(mutex);
      if (also) also(row);
      if (!written.insert(row.place).second) return;
      file.Write(Cat(AsCell(row.place), '\t', AsCell(row.reason), '\t', AsCell(row.text), '\n'));
    };
    work(options);
  });
}

void ReportRows(Report& report, const RowAccount& rows, double seconds) {
  report.update(
      {{"rows", ToReport(rows)}, {"values_dropped", rows.values_dropped}, {"seconds", seconds}});
}

}  // namespace oarlock::cli
