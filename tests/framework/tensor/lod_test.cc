#include "framework/tensor/lod.h"

#include <random>

#include "framework/tensor/tensor.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

using Levels = std::vector<Offsets>;

// Three groups, of two, no and two sequences.
LoD Nested() { return LoD({{0, 2, 2, 4}, {0, 1, 1, 4, 6}}); }

TEST(LoD, RefusesBadOffsets) {
  for (const Levels& levels :
       {Levels{{1, 2}}, Levels{{0, 2, 1}}, Levels{{}}, Levels{{0, 3}, {0, 1, 2}}}) {
    EXPECT_THROW(LoD{levels}, Error);
  }
  EXPECT_ERROR(Tensor(DataType::kFloat32, {5, 1}).set_lod(Nested()), "covers 6 rows");
}

TEST(LoD, CountsAndRanges) {
  EXPECT_EQ(Nested().Sequences(0), 3);
  EXPECT_EQ(Nested().rows(), 6);
  EXPECT_EQ(Nested().Absolute(), (Levels{{0, 1, 1, 6}, {0, 1, 1, 4, 6}}));
  EXPECT_EQ(Nested().RowRange(0, 2), (LoD::Range{1, 6}));
  EXPECT_EQ(Nested().RowRange(0, 1).size(), 0);
  EXPECT_EQ(LoD::FromLengths({{2, 0, 2}, {1, 0, 3, 2}}), Nested());
  EXPECT_EQ(ToString(Nested()), "[[0, 2, 2, 4], [0, 1, 1, 4, 6]]");
  EXPECT_EQ(LoD::OneLevel({0}).Sequences(0), 0);
}

TEST(LoD, SlicesAndGrows) {
  EXPECT_EQ(Nested().SliceLevels(1, 2).ToVectors(), (Levels{{0, 1, 1, 4, 6}}));
  const auto [part, rows] = Nested().SubRange(0, 1, 3);
  EXPECT_EQ(part.ToVectors(), (Levels{{0, 0, 2}, {0, 3, 5}}));
  EXPECT_EQ(rows, (LoD::Range{1, 6}));
  EXPECT_EQ(Nested().Shrink(1).ToVectors(), (Levels{{0, 2}, {0, 1, 1}}));
  EXPECT_EQ(Nested().SliceLevels(0, 1).AppendLevel({0, 1, 1, 4, 6}), Nested());
  const auto [expanded, taken] = LoD::OneLevel({0, 2, 3, 4}).Expand(std::vector<int64_t>{2, 0, 1});
  EXPECT_EQ(expanded.ToVectors(), (Levels{{0, 2, 4, 5}}));
  EXPECT_THAT(taken, testing::ElementsAre(0, 1, 0, 1, 3));
  EXPECT_THROW(Nested().SubRange(0, 2, 4), Error);
}

TEST(LoD, MergingUndoesSplittingAtAnyDepth) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::vector<int64_t>> lengths(1 + random() % 4);
    size_t count = random() % 5;
    for (auto& level : lengths) {
      level.resize(std::exchange(count, 0));
      for (int64_t& length : level) count += length = random() % 3;
    }
    std::vector<float> values(count);
    for (float& value : values) value = random() % 1000;
    Tensor whole = Tensor::FromVector(values);
    whole.set_lod(LoD::FromLengths(lengths));
    const Tensor merged = MergeTensors(SplitTensor(whole, 1 + random() % 6));
    ASSERT_EQ(merged.lod(), whole.lod());
    ASSERT_EQ(merged.ToVector<float>(), values);
  }
}

}  // namespace
}  // namespace oarlock
