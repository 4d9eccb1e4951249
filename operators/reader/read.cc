#include "framework/base/allowed_files.h"
#include "framework/data/dataset.h"
#include "framework/data/narrowing.h"
#include "framework/op/registry.h"
#include "operators/reader/device_packer.h"

namespace oarlock {
namespace {

struct CreateDataFeedReader final : OperatorBase {
  Out out;
  FeedDesc feed;
  Names files;
  DataOptions options;

  void Describe(Schema& s) override {
    s.Doc("Makes a reader for one pass over some files.");
    std::string text;
    if (s.Attr("feed_desc", text, "", "a DataFeedDesc, as text").Required().given)
      feed = ParseFeedDesc(text);
    s.Attr("files", files, {}, "read in this order, from folders that --allow_files names");
    s.Attr("max_bad_rows", options.max_bad_rows, 0, "rows that may be rejected").AtLeast(0);
    s.Output("Out", out).AnyKind();
  }
  void InferShape(ShapeContext& c) const override {
    c.mutable_variable(out).Become<ResourceHandle>();
  }
  void Run(Frame& f) const override {
    DataOptions here = options;
    here.seed = f.worker().seed;
    if (const Device* device = f.worker().device.device()) here.device = device->name();
    Names paths;
    for (const std::string& file : files) paths.push_back(AllowedFile(file));
    f.mutable_variable(out).Become<ResourceHandle>() =
        PackedFor(here.device, Dataset(feed, paths, here).Read());
  }
};

struct Read final : OperatorBase {
  In reader;
  OutList outs;
  std::vector<FeedSlot> slots;
  std::vector<int64_t> cast_to;

  void Describe(Schema& s) override {
    s.Doc("Takes the next batch from a reader. The pass ends when there is none.");
    std::string text;
    s.Attr("feed_desc", text, "",
           "the reader's DataFeedDesc, as text; set when the op is bound to a feed");
    if (!text.empty()) slots = ParseFeedDesc(text).Outputs();
    s.Attr("cast_to", cast_to, {}, "for each slot, the element type that its ids must fit, or -1");
    s.Input("Reader", reader).AnyKind();
    s.Output("Out", outs, "a variable for each used slot").Optional();
    s.Ignore({"infer_out", "throw_eof_exp", "drop_last"});
    s.SideEffect();
  }
  void InferShape(ShapeContext& c) const override {
    Require(!slots.empty() && slots.size() == outs.size(),
            "it is not bound to a data feed; pass --data, or feed its outputs");
    for (size_t i = 0; i < slots.size(); ++i) {
      const TensorType type = slots[i].type();
      c.Set(outs[i], type.dtype, type.dims, LoD::Unknown(type.lod_levels));
    }
  }
  void Run(Frame& f) const override {
    auto* feed = dynamic_cast<BatchReader*>(f.variable(reader).Get<ResourceHandle>().get());
    Require(feed != nullptr && feed->slots().size() == outs.size(),
            "the read op has no open reader with its slots");
    if (!feed->Advance()) throw EndOfData();
    for (size_t i = 0; i < std::min(cast_to.size(), outs.size()); ++i) {
      if (cast_to[i] >= 0)
        RequireIdsFit(feed->batch(), feed->slots(), i, DataTypeFromCode(cast_to[i]));
    }
    const std::span tensors(f.worker().host.Scratch<Tensor*>(std::ssize(outs)), outs.size());
    for (size_t i = 0; i < outs.size(); ++i)
      tensors[i] = outs[i] ? &f.mutable_tensor(outs[i]) : nullptr;
    if (f.context().on_host()) return feed->batch().Fill(tensors);
    const auto* packed = dynamic_cast<const DeviceBatch*>(&feed->batch());
    Require(packed != nullptr, "the reader does not pack its batches for the device");
    packed->Unpack(f.context(), tensors);
  }
};

// The planner binds feeds and fetches itself; these say what the ops mean.
struct FeedOrFetch final : OperatorBase {
  In x;
  Out out;
  int column;

  void Describe(Schema& s) override {
    s.Doc(s.type() == "feed" ? "Marks Out as an input of the model."
                             : "Marks X as an output of the model.");
    s.Input("X", x).AnyKind();
    s.Output("Out", out).AnyKind();
    s.Attr("col", column, 0, "its position among them");
  }
  void InferShape(ShapeContext&) const override { Fail("it can only stand in block 0"); }
  void Run(Frame& f) const override { InferShape(f); }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<CreateDataFeedReader>("create_data_feed_reader");
  r.Add<Read>("read");
  r.Add<FeedOrFetch>("feed");
  r.Add<FeedOrFetch>("fetch");
}

}  // namespace oarlock
