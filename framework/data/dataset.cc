#include "framework/data/dataset.h"

#include <absl/container/flat_hash_map.h>
#include <malloc.h>
#include <sys/mman.h>

#include <numeric>

#include "framework/base/communicator.h"

namespace oarlock {
namespace {

constexpr uint64_t kDonorPart = UINT64_MAX;

// malloc_trim leaves the top of each thread's heap, which may be tens of megabytes of freed chunks.
void DiscardPages(std::vector<SharedChunk> chunks) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (SharedChunk& chunk : chunks) {
    void* start = const_cast<char*>(chunk->storage.data());
    size_t size = chunk->storage.size();
    if (chunk.use_count() == 1 && std::align(page, page, start, size) != nullptr)
      madvise(start, size - size % page, MADV_DONTNEED);
    chunk.reset();
  }
}

void RequireLastingFiles(const Names& files) {
  for (const std::string& file : files) {
    Require(file != "-" && !std::filesystem::is_fifo(file), file,
            " can be read only once; pass --in_memory to use its rows again");
  }
}

// Brings the rows of each page together, keeping their order. Pages come in order of first
// appearance, or shuffled.
void GroupPages(RowOrder& order, bool by_search_id, std::optional<uint64_t> seed) {
  absl::flat_hash_map<uint64_t, size_t> numbers;
  std::vector<size_t> page_of(order.runs.size());
  for (size_t i = 0; i < page_of.size(); ++i) {
    page_of[i] =
        by_search_id ? numbers.emplace(order.runs[i].search_id(), numbers.size()).first->second : i;
  }
  const size_t pages = by_search_id ? numbers.size() : page_of.size();
  if (seed) {
    const std::vector<uint32_t> moved = Permutation(pages, *seed);
    for (size_t& page : page_of) page = moved[page];
  }
  std::vector<size_t> next(pages);
  for (const size_t page : page_of) ++next[page];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
  order.starts_page.resize(page_of.size());
  for (const size_t start : next) order.starts_page[start] = true;
  std::vector<RowRun> grouped(page_of.size());
  for (size_t i = 0; i < page_of.size(); ++i) grouped[next[page_of[i]]++] = order.runs[i];
  order.runs = std::move(grouped);
}

DataOptions Completed(DataOptions options) {
  options.shuffle |= options.global_shuffle != GlobalShuffle::kNone;
  return options;
}

// Files that follow one another in a folder are a pass.
std::vector<PassFiles> PassesByFolder(const Names& files) {
  std::vector<PassFiles> passes;
  for (const std::string& file : files) {
    const Path folder = std::filesystem::absolute(file).lexically_normal().parent_path();
    if (passes.empty() || passes.back().folder != folder) {
      Require(std::ranges::count(passes, folder, &PassFiles::folder) == 0, "the files of ",
              folder.string(), " are one pass, so they must follow one another");
      passes.push_back({.folder = folder});
    }
    passes.back().files.push_back(file);
  }
  Path shared = passes[0].folder.parent_path();
  for (const PassFiles& pass : passes) {
    while (*pass.folder.parent_path().lexically_relative(shared).begin() == "..")
      shared = shared.parent_path();
  }
  for (PassFiles& pass : passes) pass.name = pass.folder.lexically_relative(shared);
  return passes;
}

}  // namespace

Dataset::Dataset(FeedDesc desc, Names files, DataOptions options)
    : spec_(std::make_shared<DataSpec>(std::move(desc), std::move(files),
                                       Completed(std::move(options)))) {
  const FeedDesc& layout = spec_->desc;
  const DataOptions& asked = spec_->options;
  Require(layout.batch_size > 0 && layout.pv_batch_size > 0, "a batch size must be positive");
  Require(asked.sample_rate > 0 && asked.sample_rate <= 1,
          "the sample rate must be above 0 and at most 1");
  Require(std::min({asked.max_bad_rows, asked.shuffle_buffer, asked.merge_size,
                    asked.files_per_pass}) >= 0,
          "max_bad_rows, shuffle_buffer, merge_size and files_per_pass cannot be negative");
  Require(!asked.merge_pages || layout.parse_logkey, "page views need log keys: --parse_logkey");
  Require(!asked.merge_pages || !layout.line_is_batch,
          "with input_type 1 a line is a batch, so there are no page views");
  Require(!asked.merge_by_id || layout.parse_ins_id, "merging needs instance ids: --parse_ins_id");
  Require(!asked.pass_per_folder || asked.files_per_pass == 0,
          "a pass is either a folder or a number of files");
  Require(asked.global_shuffle != GlobalShuffle::kInstance || layout.parse_ins_id,
          "a shuffle by instance needs instance ids: --parse_ins_id");
  Require(asked.global_shuffle != GlobalShuffle::kSearch || layout.parse_logkey,
          "a shuffle by search id needs log keys: --parse_logkey");
  Require(asked.global_shuffle != GlobalShuffle::kUser || !layout.uid_slot.empty(),
          "a shuffle by user needs a uid_slot in the descriptor");
  ShuffleSlots(asked.shuffled_slots);
  Require(asked.shuffle_buffer == 0 || !needs_memory(),
          "a shuffle buffer is for streams; rows that are held in memory take --shuffle");
}

Dataset::~Dataset() {
  if (loading_) loading_->Cancel();
}

bool Dataset::needs_memory() const {
  const DataOptions& options = spec_->options;
  return options.in_memory || options.shuffle || options.merge_pages || options.merge_by_id ||
         options.files_per_pass > 0 || options.pass_per_folder || !shuffled_slots_.empty() ||
         (spec_->desc.preset().in_memory && options.shuffle_buffer == 0);
}

void Dataset::RequireRepeatable() const {
  if (!needs_memory() || Passes().size() > 1) RequireLastingFiles(spec_->files);
}

void Dataset::BeginReading() {
  if (std::exchange(was_read_, true)) RequireLastingFiles(spec_->files);
}

Dataset::Held Dataset::ReadAll(ChunkStream& stream) const try {
  Held held;
  while (SharedChunk chunk = stream.Next()) held.chunks.push_back(std::move(chunk));
  held.account = stream.account();
  held.account.used = held.account.read - held.account.rejected - held.account.sampled_out;
  held.files = stream.files();
  if (spec_->options.merge_by_id) held.chunks = MergeRowsById(*spec_, held.chunks, held.account);
  return held;
} catch (const std::bad_alloc&) {
  Fail("out of memory for the rows; stream them, or hold fewer with --files_per_pass");
}

void Dataset::Preload(int64_t rejected_before) {
  for (const auto& shard : shards_) shard->Preload(rejected_before);
  if (held_ || loading_ || shard_count_ > 0) return;
  BeginReading();
  loading_ = std::make_unique<ChunkStream>(spec_, false, rejected_before);
  preloaded_ = std::async(std::launch::async, [this] { return ReadAll(*loading_); });
}

void Dataset::Load() {
  if (shard_count_ > 0) return LoadShards();
  if (held_) return;
  if (loading_) {
    preloaded_.wait();
    loading_.reset();
    held_ = preloaded_.get();
    return;
  }
  BeginReading();
  ChunkStream stream(spec_, false);
  held_ = ReadAll(stream);
}

void Dataset::Release() {
  for (const auto& shard : shards_) shard->Release();
  if (dealt_) MakeShards();
  if (loading_) loading_->Cancel();
  preloaded_ = {};
  loading_.reset();
  if (held_) DiscardPages(std::move(held_->chunks));
  held_.reset();
  malloc_trim(0);
}

std::shared_ptr<const RowOrder> Dataset::Order(uint64_t pass, Phase phase) const {
  const DataOptions& options = spec_->options;
  auto order = std::make_shared<RowOrder>(chunks());
  const bool singly = options.shuffle || options.merge_pages || !shuffled_slots_.empty();
  for (const SharedChunk& chunk : order->chunks) {
    if (!singly) order->runs.push_back(AllRows(*chunk));
    for (int64_t row = 0; singly && row < chunk->rows; ++row)
      order->runs.push_back(AllRows(*chunk).Row(row));
  }
  const uint64_t seed = SeedFor(options.seed, pass);
  if (options.merge_pages && phase == Phase::kJoin) {
    GroupPages(*order, options.pages_by_search_id,
               options.shuffle ? std::optional(seed) : std::nullopt);
  } else if (options.shuffle) {
    ShuffleRuns(order->runs, seed);
  }
  if (!shuffled_slots_.empty()) {
    order->shuffled = shuffled_slots_;
    order->donors = order->runs;
    ShuffleRuns(order->donors, SeedFor(seed, kDonorPart));
  }
  return order;
}

std::unique_ptr<RecordReader> Dataset::ReadRecords(uint64_t pass, Phase phase) {
  Require(spec_->desc.graph_config.empty(),
          "a descriptor with a graph_config has no rows of slots");
  Require(shard_count_ == 0, "rows that are spread over ranks are read as shards");
  if (!held_ && !loading_ && !needs_memory()) {
    BeginReading();
    return std::make_unique<RecordReader>(spec_, pass);
  }
  Load();
  return std::make_unique<RecordReader>(spec_, Order(pass, phase), held_->account, held_->files);
}

std::unique_ptr<BatchReader> Dataset::Read(uint64_t pass, Phase phase) {
  Require(spec_->options.walk_dump.empty() || !spec_->desc.graph_config.empty(),
          "there are no walks to dump, since the descriptor has no graph_config");
  if (spec_->desc.graph_config.empty()) return ReadRecords(pass, phase);
  Require(GraphReader() != nullptr, "graph_config is not implemented");
  return GraphReader()(spec_->desc, spec_->files, spec_->options, pass);
}

void Dataset::ShuffleSlots(const Names& slots) {
  const std::vector<FeedSlot> used = spec_->desc.UsedSlots();
  std::vector<bool> chosen(slots.empty() ? 0 : used.size());
  for (const std::string& name : slots) {
    const auto slot = std::ranges::find(used, name, &FeedSlot::name);
    Require(slot != used.end(), "there is no used slot ", Quoted(name), " to shuffle");
    chosen[slot - used.begin()] = true;
  }
  shuffled_slots_ = std::move(chosen);
  for (const auto& shard : shards_) shard->shuffled_slots_ = shuffled_slots_;
}

int64_t Dataset::held_ids() const {
  int64_t ids = 0;
  for (size_t slot = 0; slot < spec_->outputs.size(); ++slot) {
    if (spec_->outputs[slot].is_float || spec_->outputs[slot].narrow) continue;
    for (const SharedChunk& chunk : chunks())
      ids += chunk->column(kRowFields + slot).Start(chunk->rows);
  }
  return ids;
}

int64_t Dataset::held_bytes() const {
  size_t bytes = 0;
  for (const SharedChunk& chunk : chunks())
    bytes += chunk->bytes.size() + chunk->columns.size() * sizeof(PackedColumn);
  return static_cast<int64_t>(bytes);
}

std::unique_ptr<Dataset> Dataset::Part(Names files, const DataOptions& options) const {
  auto part = std::make_unique<Dataset>(spec_->desc, std::move(files), options);
  part->shuffled_slots_ = shuffled_slots_;
  return part;
}

int64_t Dataset::RejectedWhileReading() const {
  int64_t rejected = 0;
  for (const auto& shard : shards_) rejected += shard->RejectedWhileReading();
  if (!held_) return rejected;
  for (const FileSummary& file : held_->files) rejected += file.rejected;
  return rejected;
}

std::vector<PassFiles> Dataset::Passes() const {
  const Names& files = spec_->files;
  if (spec_->options.given) return {{files}};
  if (spec_->options.pass_per_folder && !files.empty()) return PassesByFolder(files);
  const auto size = static_cast<size_t>(spec_->options.files_per_pass);
  if (size == 0 || size >= files.size()) return {{files}};
  std::vector<PassFiles> passes;
  for (size_t i = 0; i < files.size(); ++i) {
    if (i % size == 0) passes.emplace_back();
    passes.back().files.push_back(files[i]);
  }
  return passes;
}

void Dataset::ForEachPass(FunctionRef<void(Dataset&)> use, size_t first) {
  const std::vector<PassFiles> passes = Passes();
  if (first >= passes.size()) return;
  if (passes.size() == 1) return use(*this);
  BeginReading();
  int64_t rejected = 0;
  const auto start = [&](size_t index) -> std::unique_ptr<Dataset> {
    if (index == passes.size()) return nullptr;
    // A folder's shuffle stays the same when folders before it are left out.
    DataOptions options = spec_->options;
    if (!options.pass_per_folder)
      options.seed = SeedFor(options.seed, index * options.files_per_pass);
    std::unique_ptr<Dataset> pass = Part(passes[index].files, options);
    if (shard_count_ > 0) pass->Spread(shard_count_);
    pass->Preload(rejected);
    return pass;
  };
  for (std::unique_ptr<Dataset> next = start(first); next;) {
    const std::unique_ptr<Dataset> pass = std::move(next);
    pass->Load();
    rejected += pass->RejectedWhileReading();
    next = start(++first);
    use(*pass);
    pass->Release();
  }
}

void Dataset::Spread(int count) {
  if (count == 1 && Ranks() == nullptr) count = 0;
  if (count == shard_count_) return;
  Require(spec_->desc.graph_config.empty(), "a graph cannot be spread over ranks");
  Require(!spec_->options.given, "only rows in files can be spread over ranks");
  Release();
  shard_count_ = count;
  MakeShards();
}

DataOptions Dataset::ShardOptions(int shard) const {
  DataOptions options = spec_->options;
  if (shard_count_ > 1) options.seed = SeedFor(~options.seed, shard);
  return options;
}

void Dataset::MakeShards() {
  shards_.clear();
  dealt_ = false;
  for (int shard = ThisRank(); shard < shard_count_; shard += RankCount()) {
    Names files;
    for (size_t i = shard; i < spec_->files.size(); i += shard_count_)
      files.push_back(spec_->files[i]);
    DataOptions options = ShardOptions(shard);
    options.merge_by_id &= options.global_shuffle == GlobalShuffle::kNone;  // or after dealing
    shards_.push_back(Part(std::move(files), options));
  }
}

void Dataset::LoadShards() {
  for (const auto& shard : shards_) shard->Load();
  if (dealt_ || spec_->options.global_shuffle == GlobalShuffle::kNone) return;
  ShardRows rows;
  for (const auto& shard : shards_) rows.push_back(std::move(shard->held_->chunks));
  rows = DealRows(*spec_, std::move(rows), shard_count_);
  for (int i = 0; i < std::ssize(shards_); ++i) {
    Held held = *std::move(shards_[i]->held_);
    held.chunks = std::move(rows[i]);
    held.account.used = 0;
    for (const SharedChunk& chunk : held.chunks) held.account.used += chunk->rows;
    if (spec_->options.merge_by_id) held.chunks = MergeRowsById(*spec_, held.chunks, held.account);
    shards_[i] = Part(spec_->files, ShardOptions(ThisRank() + i * RankCount()));
    shards_[i]->held_ = std::move(held);
  }
  dealt_ = true;
}

std::unique_ptr<ShardReader> Dataset::ReadShards(uint64_t pass, Phase phase,
                                                 std::vector<int64_t> taken) {
  Spread(static_cast<int>(taken.size()));
  std::vector<std::unique_ptr<BatchReader>> readers;
  if (shard_count_ == 0) readers.push_back(Read(pass, phase));
  if (shard_count_ > 0 && needs_memory()) LoadShards();
  for (const auto& shard : shards_) readers.push_back(shard->Read(pass, phase));
  return std::make_unique<ShardReader>(spec_, std::move(readers), std::move(taken));
}

}  // namespace oarlock
