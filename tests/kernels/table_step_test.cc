// Look-ups and gradients of many slots, against plain loops.
#include "kernels/sparse/table_step.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "tests/kernels/targets.h"

namespace oarlock {
namespace {

constexpr int64_t kHeight = 5000;

struct SlotIds {
  std::vector<int64_t> ids, offsets{0};
};

// Empty bags, and some longer than a run. Low ids are common, and so repeat between slots.
std::vector<SlotIds> Draw(std::mt19937& random, int64_t count, int64_t rows) {
  std::vector<SlotIds> slots(count);
  for (SlotIds& slot : slots) {
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t left = random() % 200 == 0 ? 1500 : random() % 5; left > 0; --left)
        slot.ids.push_back(static_cast<int64_t>(random() % (1 + random() % kHeight)));
      slot.offsets.push_back(std::ssize(slot.ids));
    }
  }
  return slots;
}

std::vector<float> Numbers(std::mt19937& random, int64_t count, float unit) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 9) * unit;
  return values;
}

struct Written {
  std::vector<int64_t> ids;
  std::vector<float> values;
  bool operator==(const Written&) const = default;
};

Written Gradient(const std::vector<SlotIds>& slots, const std::vector<float>& grad, int64_t width,
                 int threads) {
  const ThreadBudget budget(threads);
  Context context;
  std::vector<GradientPart<float>> parts;
  parts.reserve(slots.size());
  for (const SlotIds& slot : slots) {
    parts.push_back({{slot.ids.data(), slot.offsets.data()},
                     std::ssize(slot.offsets) - 1,
                     std::ssize(slot.ids),
                     grad.data() + parts.size() * width,
                     std::ssize(slots) * width});
  }
  const TableGradient<float> gradient = GroupGradients<float>(context, parts, width);
  Written written{std::vector<int64_t>(gradient.count), std::vector<float>(gradient.count * width)};
  gradient.Write(context, written.ids.data(), written.values.data());
  return written;
}

TEST(TableStep, ManySlotsMatchPlainLoopsAtAnyWidthAndThreadCount) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  OnEachTarget([&] {
    for (const int64_t width : {1, 3, 5, 8, 11, 16, 39}) {
      const int64_t count = width % 2 == 0 ? 1 : 25, rows = 100;
      const std::vector<SlotIds> slots = Draw(random, count, rows);
      const std::vector<float> table = Numbers(random, kHeight * width, 1);
      const std::vector<float> grad = Numbers(random, rows * count * width, 1);
      std::vector<float> pooled(grad.size()), got(grad.size(), -1);
      std::vector<TablePart<float>> parts;
      std::map<int64_t, int64_t> places;
      Written wanted;
      for (const SlotIds& slot : slots) {
        const int64_t column = std::ssize(parts) * width;
        parts.push_back(
            {{slot.ids.data(), slot.offsets.data()}, table.data(), kHeight, width, column});
        for (int64_t row = 0, i = 0; i < std::ssize(slot.ids); ++i) {
          while (slot.offsets[row + 1] <= i) ++row;
          const auto [place, fresh] = places.emplace(slot.ids[i], places.size());
          if (fresh) wanted.ids.push_back(slot.ids[i]);
          wanted.values.resize(places.size() * width);
          for (int64_t j = 0, at = row * count * width + column; j < width; ++j) {
            pooled[at + j] += table[slot.ids[i] * width + j];
            wanted.values[place->second * width + j] += grad[at + j];
          }
        }
      }
      const ThreadBudget budget(3);
      Context context;
      ASSERT_TRUE(PoolTables<float>(context, parts, rows, got.data()));
      ASSERT_EQ(got, pooled) << "width " << width;
      ASSERT_EQ(Gradient(slots, grad, width, 3), wanted) << "width " << width;
      const std::vector<float> inexact = Numbers(random, std::ssize(grad), 0.1F);
      ASSERT_EQ(Gradient(slots, inexact, width, 5), Gradient(slots, inexact, width, 1));
    }
  });
}

}  // namespace
}  // namespace oarlock
