#include "framework/data/feed_desc.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <set>

#include "framework/base/causes.h"
#include "framework/base/message.h"
#include "proto/data_feed.pb.h"

namespace oarlock {
namespace {

constexpr int kLargestRank = 255;                       // two hex digits of a log key
constexpr int64_t kMostDenseValues = int64_t{1} << 24;  // of a row, over all its slots
constexpr std::string_view kFormats[] = {"multislot", "slot:value", "value:slot", "table"};

constexpr FeedPreset kInMemory{true, true, true, true};
constexpr std::pair<std::string_view, FeedPreset> kPresets[] = {
    {"", {}},
    {"MultiSlotDataFeed", {}},
    {"MultiSlotInMemoryDataFeed", kInMemory},
    {"PaddleBoxDataFeed", kInMemory},
    {"SlotRecordInMemoryDataFeed", {.drops_tiny_floats = true, .in_memory = true}},
    {"MultiSlotFileInstantDataFeed", {.instant = true}}};

WordRule DecodeWords(const proto::Slot& from) {
  WordRule rule{{from.source().begin(), from.source().end()},
                from.has_missing() ? std::optional<std::string>(from.missing()) : std::nullopt,
                from.list_separator(),
                from.log(),
                from.hash() || from.hash_buckets() > 0,
                from.hash_buckets()};
  Require(!rule.log || from.type() == "float", "only a float slot can have log");
  Require(!rule.hash || from.type() == "uint64", "only a uint64 slot can be hashed");
  Require(rule.list_separator.size() <= 1, "its list_separator must be one character");
  return rule;
}

FeedSlot Decode(const proto::Slot& from, const FeedDesc& desc) {
  Require(from.type() == "uint64" || from.type() == "float", "its type is ", Quoted(from.type()),
          R"(, but must be "uint64" or "float")");
  FeedSlot slot{from.name(), from.type() == "float", from.is_dense(), from.is_used()};
  slot.words = DecodeWords(from);
  Require(desc.format != TextFormat::kMultiSlot || slot.words == WordRule(),
          "source, missing, list_separator, log and hash need the format table, slot:value or "
          "value:slot");
  for (int size : from.shape()) {
    if (!slot.dense) break;
    Require(size > 0 || size == -1, "its shape cannot hold ", size);
    slot.shape.push_back(size);
  }
  Require(desc.preset().instant || std::ranges::count(slot.shape, -1) <= 1, "its shape ",
          slot.shape, " has more than one -1");
  slot.one_hot = from.one_hot();
  Require(!slot.one_hot || (slot.dense && slot.width() > 1),
          "one_hot needs a dense slot whose shape gives a row several values");
  return slot;
}

void Encode(const FeedSlot& from, proto::Slot& to) {
  to.set_name(from.name);
  to.set_type(from.is_float ? "float" : "uint64");
  if (from.dense) to.set_is_dense(true);
  to.set_is_used(from.used);
  for (int64_t size : from.shape) to.add_shape(static_cast<int>(size));
  if (from.one_hot) to.set_one_hot(true);
  const WordRule& rule = from.words;
  to.mutable_source()->Assign(rule.sources.begin(), rule.sources.end());
  if (rule.missing) to.set_missing(*rule.missing);
  if (!rule.list_separator.empty()) to.set_list_separator(rule.list_separator);
  if (rule.log) to.set_log(true);
  if (rule.hash) to.set_hash(true);
  if (rule.hash_buckets > 0) to.set_hash_buckets(rule.hash_buckets);
}

void RequireNarrowRows(const FeedDesc& desc) {
  int64_t room = kMostDenseValues;
  for (const FeedSlot& slot : desc.slots) {
    if (slot.width() > room) {
      Fail("slot ", Quoted(slot.name), " of shape ", slot.shape, " takes a row past the limit of ",
           kMostDenseValues, " dense values");
    }
    room -= std::max<int64_t>(slot.width(), 0);
  }
}

void DecodeText(const proto::DataFeedDesc& from, FeedDesc& desc) {
  const auto* format = std::ranges::find(kFormats, from.format());
  Require(format != std::end(kFormats), "the format is ", Quoted(from.format()),
          ", but must be one of ", Join(kFormats));
  desc.format = static_cast<TextFormat>(format - kFormats);
  Require(desc.format == TextFormat::kTable || (!from.header() && !from.has_delimiter()),
          "header and delimiter need the format table");
  Require(desc.format == TextFormat::kMultiSlot || !desc.preset().instant, desc.name,
          " reads binary records, not ", from.format());
  Require(from.delimiter().size() == 1, "the delimiter must be one character");
  desc.header = from.header();
  desc.delimiter = from.delimiter()[0];
  desc.skip_unknown = from.skip_unknown();
  desc.parse_ins_id = from.parse_ins_id();
  desc.parse_content = from.parse_content();
  desc.parse_logkey = from.parse_logkey();
  const std::string_view command = absl::StripAsciiWhitespace(from.pipe_command());
  if (command != "cat") desc.pipe_command = command;
  desc.parser_library = from.so_parser_name();
}

void DecodePages(const proto::DataFeedDesc& from, FeedDesc& desc) {
  Require(from.pv_batch_size() > 0, "pv_batch_size must be positive, but is ",
          from.pv_batch_size());
  Require(from.max_rank() > 0 && from.max_rank() <= kLargestRank, "max_rank must be from 1 to ",
          kLargestRank);
  desc.rank_offset = from.rank_offset();
  desc.pv_batch_size = from.pv_batch_size();
  desc.max_rank = from.max_rank();
  if (!from.cmatch().empty()) desc.cmatches.assign(from.cmatch().begin(), from.cmatch().end());
}

}  // namespace

FeedSlot FeedSlot::For(const std::string& name, const TensorType& type) {
  const bool dense = type.lod_levels == 0;
  Require(type.lod_levels <= 1, Quoted(name), " has ", type.lod_levels,
          " LoD levels, but a slot of text has at most one");
  Require(dense || Agree(type.dims.width(), 1), Quoted(name), " has LoD and dims ", type.dims,
          ", but a ragged slot has one value a step");
  return {name, IsFloat(type.dtype), dense, true,
          dense && !type.dims.empty() ? type.dims.With(0, kUnknown) : Dims()};
}

int64_t FeedSlot::width() const { return shape.empty() ? kUnknown : shape.width(); }

TensorType FeedSlot::type() const {
  const DataType dtype = is_float ? DataType::kFloat32
                         : narrow ? DataType::kInt32
                                  : DataType::kInt64;
  if (!dense) return {dtype, {kUnknown, 1}, 1};
  return {dtype, shape.empty() ? Dims{kUnknown, kUnknown} : shape.With(0, kUnknown)};
}

FeedPreset FeedDesc::preset() const {
  for (const auto& [known, preset] : kPresets) {
    if (known == name) return preset;
  }
  Names known;
  for (const auto& entry : std::span(kPresets).subspan(1)) known.emplace_back(entry.first);
  Fail("there is no feed class ", Quoted(name), "; there are ", Join(known));
}

std::vector<FeedSlot> FeedDesc::UsedSlots() const {
  std::vector<FeedSlot> used;
  std::ranges::copy_if(slots, std::back_inserter(used), &FeedSlot::used);
  return used;
}

std::vector<FeedSlot> FeedDesc::Outputs() const {
  std::vector<FeedSlot> outputs = UsedSlots();
  if (!rank_offset.empty() && parse_logkey) {
    outputs.push_back({.name = rank_offset,
                       .dense = true,
                       .shape = {kUnknown, 2 * max_rank + 1},
                       .narrow = true});
  }
  return outputs;
}

void FeedDesc::UseSlots(const Names& names) {
  const bool all = names == Names{"all"};
  std::set<std::string> wanted(names.begin(), names.end());
  for (FeedSlot& slot : slots) slot.used = all || wanted.erase(slot.name) > 0;
  if (!all && !wanted.empty()) Fail("the descriptor has no slot ", Quoted(*wanted.begin()));
}

FeedDesc ParseFeedDesc(std::string_view bytes) {
  proto::DataFeedDesc from;
  ParseMessage(bytes, "a DataFeedDesc", from);
  Require(from.batch_size() > 0, "batch_size must be positive, but is ", from.batch_size());
  Require(from.input_type() == 0 || from.input_type() == 1, "input_type must be 0 or 1, but is ",
          from.input_type());
  FeedDesc desc{from.name(), from.batch_size()};
  desc.line_is_batch = from.input_type() == 1;
  DecodeText(from, desc);
  DecodePages(from, desc);
  if (!from.graph_config().meta_path().empty()) {
    proto::GraphConfig& graph = *from.mutable_graph_config();
    if (graph.has_batch_size()) desc.batch_size = graph.batch_size();
    Require(desc.batch_size > 0, "batch_size must be positive, but is ", desc.batch_size);
    graph.clear_batch_size();
    desc.graph_config = graph.SerializeAsString();
  }
  std::set<std::string> names;
  for (const proto::Slot& slot : from.multi_slot_desc().slots()) {
    Require(names.insert(slot.name()).second, "slot ", Quoted(slot.name()), " is listed twice");
    desc.slots.push_back(
        Within(Cat("slot ", Quoted(slot.name())), [&] { return Decode(slot, desc); }));
  }
  Require(!desc.slots.empty() || !desc.graph_config.empty(), "the descriptor lists no slots");
  Require(desc.rank_offset.empty() || !names.contains(desc.rank_offset), "rank_offset ",
          Quoted(desc.rank_offset), " is also a slot");
  RequireNarrowRows(desc);
  desc.uid_slot = from.multi_slot_desc().uid_slot();
  const auto user = std::ranges::find(desc.slots, desc.uid_slot, &FeedSlot::name);
  Require(desc.uid_slot.empty() || (user != desc.slots.end() && !user->is_float), "uid_slot ",
          Quoted(desc.uid_slot), " is not one of the uint64 slots");
  return desc;
}

FeedDesc LoadFeedDesc(const Path& path) {
  const std::string bytes = ReadFile(path);
  FeedDesc desc = WhileReading(path.string(), [&] { return ParseFeedDesc(bytes); });
  const Path beside = std::filesystem::absolute(path).parent_path() / desc.parser_library;
  if (std::error_code absent; std::filesystem::is_regular_file(beside, absent))
    desc.parser_library = beside;
  return desc;
}

std::string ToString(const FeedDesc& desc) {
  RequireNarrowRows(desc);
  const FeedDesc plain;
  proto::DataFeedDesc to;
  if (!desc.name.empty()) to.set_name(desc.name);
  to.set_batch_size(static_cast<int>(desc.batch_size));
  for (const FeedSlot& slot : desc.slots) Encode(slot, *to.mutable_multi_slot_desc()->add_slots());
  if (!desc.uid_slot.empty()) to.mutable_multi_slot_desc()->set_uid_slot(desc.uid_slot);
  if (desc.line_is_batch) to.set_input_type(1);
  if (desc.format != plain.format) to.set_format(kFormats[static_cast<int>(desc.format)]);
  if (desc.header) to.set_header(true);
  if (desc.delimiter != plain.delimiter) to.set_delimiter(std::string(1, desc.delimiter));
  if (desc.skip_unknown) to.set_skip_unknown(true);
  if (desc.parse_ins_id) to.set_parse_ins_id(true);
  if (desc.parse_content) to.set_parse_content(true);
  if (desc.parse_logkey) to.set_parse_logkey(true);
  if (!desc.pipe_command.empty()) to.set_pipe_command(desc.pipe_command);
  if (!desc.parser_library.empty()) to.set_so_parser_name(desc.parser_library);
  if (!desc.rank_offset.empty()) to.set_rank_offset(desc.rank_offset);
  if (desc.pv_batch_size != plain.pv_batch_size)
    to.set_pv_batch_size(static_cast<int>(desc.pv_batch_size));
  if (desc.max_rank != plain.max_rank) to.set_max_rank(static_cast<int>(desc.max_rank));
  if (desc.cmatches != plain.cmatches) {
    for (int64_t cmatch : desc.cmatches) to.add_cmatch(static_cast<int>(cmatch));
  }
  Require(
      desc.graph_config.empty() || to.mutable_graph_config()->ParseFromString(desc.graph_config),
      "graph_config is not a GraphConfig");
  std::string text;
  Require(google::protobuf::TextFormat::PrintToString(to, &text), "cannot print the descriptor");
  return text;
}

}  // namespace oarlock
