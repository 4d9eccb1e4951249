#include "framework/data/feed_desc.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <set>

#include "framework/base/message.h"
#include "proto/data_feed.pb.h"

namespace oarlock {
namespace {

FeedSlot Decode(const proto::Slot& from) {
  Require(from.type() == "uint64" || from.type() == "float", "its type is ", Quoted(from.type()),
          ", but must be \"uint64\" or \"float\"");
  FeedSlot slot{from.name(), from.type() == "float", from.is_dense(), from.is_used()};
  if (!slot.dense) return slot;
  for (int size : from.shape()) {
    Require(size > 0 || size == -1, "its shape cannot hold ", size);
    slot.shape.push_back(size);
  }
  Require(std::ranges::count(slot.shape, -1) <= 1, "its shape ", slot.shape, " has more than one -1");
  return slot;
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
  const DataType dtype = is_float ? DataType::kFloat32 : DataType::kInt64;
  if (!dense) return {dtype, {kUnknown, 1}, 1};
  return {dtype, shape.empty() ? Dims{kUnknown, kUnknown} : shape.With(0, kUnknown)};
}

std::vector<FeedSlot> FeedDesc::UsedSlots() const {
  std::vector<FeedSlot> used;
  std::ranges::copy_if(slots, std::back_inserter(used), &FeedSlot::used);
  return used;
}

void FeedDesc::UseSlots(const Names& names) {
  const bool all = names == Names{"all"};
  for (FeedSlot& slot : slots) slot.used = all;
  if (all) return;
  for (const std::string& wanted : names) {
    const auto slot = std::ranges::find(slots, wanted, &FeedSlot::name);
    Require(slot != slots.end(), "the descriptor has no slot ", Quoted(wanted));
    slot->used = true;
  }
}

FeedDesc ParseFeedDesc(std::string_view bytes) {
  proto::DataFeedDesc from;
  ParseMessage(bytes, "a DataFeedDesc", from);
  Require(from.name().empty() || from.name() == "MultiSlotDataFeed", "the feed class ",
          Quoted(from.name()), " is not implemented; MultiSlotDataFeed is");
  const std::string_view command = absl::StripAsciiWhitespace(from.pipe_command());
  Require(command.empty() || command == "cat", "pipe_command ", Quoted(command),
          " is not implemented; run it first, and pass its output as the data");
  Require(from.so_parser_name().empty(), "so_parser_name is not implemented");
  Require(from.rank_offset().empty(), "rank_offset is not implemented");
  Require(from.input_type() == 0, "input_type ", from.input_type(), " is not implemented");
  Require(from.graph_config().meta_path().empty(), "graph_config is not implemented");
  Require(from.batch_size() > 0, "batch_size must be positive, but is ", from.batch_size());
  FeedDesc desc{from.name(), from.batch_size()};
  std::set<std::string> names;
  for (const proto::Slot& slot : from.multi_slot_desc().slots()) {
    Require(names.insert(slot.name()).second, "slot ", Quoted(slot.name()), " is listed twice");
    desc.slots.push_back(Within(Cat("slot ", Quoted(slot.name())), [&] { return Decode(slot); }));
  }
  Require(!desc.slots.empty(), "the descriptor lists no slots");
  return desc;
}

FeedDesc LoadFeedDesc(const Path& path) {
  const std::string bytes = ReadFile(path);
  return Within(path.string(), [&] { return ParseFeedDesc(bytes); });
}

std::string ToString(const FeedDesc& desc) {
  proto::DataFeedDesc to;
  if (!desc.name.empty()) to.set_name(desc.name);
  to.set_batch_size(static_cast<int>(desc.batch_size));
  for (const FeedSlot& from : desc.slots) {
    proto::Slot* slot = to.mutable_multi_slot_desc()->add_slots();
    slot->set_name(from.name);
    slot->set_type(from.is_float ? "float" : "uint64");
    if (from.dense) slot->set_is_dense(true);
    slot->set_is_used(from.used);
    for (int64_t size : from.shape) slot->add_shape(static_cast<int>(size));
  }
  std::string text;
  Require(google::protobuf::TextFormat::PrintToString(to, &text), "cannot print the descriptor");
  return text;
}

}  // namespace oarlock
