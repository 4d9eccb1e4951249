#include "operators/reader/device_packer.h"

#include "tests/framework/data/passes.h"

namespace oarlock {
namespace {

TEST(DevicePacker, OffsetsArriveInTheBatchsOneCopy) {
  const TempFolder folder;
  Dataset data(Slots("uf", "", 2),
               {folder.Write("rows", "2 7 8 1 0.5\n1 9 3 1 2 3\n3 4 5 6 1 1\n")},
               {.device = "sim"});
  const std::shared_ptr<Device> device = LeaseDevice(DeviceName::Parse("sim"));
  Context context(device.get());
  const auto reader = PackedFor("sim", data.Read());
  Tensor ids, floats;
  const auto mirrored = [&](const LoD& lod) {
    Offsets offsets(lod[0].size());
    context.DownloadBytes(offsets.data(), context.Mirror(lod[0], lod.owner()),
                          8 * std::ssize(offsets));
    return offsets;
  };
  const auto take = [&] {
    ASSERT_TRUE(reader->Advance());
    dynamic_cast<const DeviceBatch&>(reader->batch()).Unpack(context, std::array{&ids, &floats});
  };
  take();
  for (const Tensor* tensor : {&ids, &floats}) {
    const auto* copy =
        reinterpret_cast<const std::byte*>(context.Mirror(tensor->lod()[0], tensor->lod().owner()));
    EXPECT_LT(static_cast<size_t>(copy - ids.buffer()->data()), ids.buffer()->capacity());
  }
  const LoD first = ids.lod();
  EXPECT_EQ(mirrored(first), (Offsets{0, 2, 3}));
  EXPECT_EQ(mirrored(floats.lod()), (Offsets{0, 1, 4}));
  take();
  EXPECT_EQ(mirrored(ids.lod()), (Offsets{0, 3}));
  EXPECT_EQ(mirrored(first), (Offsets{0, 2, 3}));
}

}  // namespace
}  // namespace oarlock
