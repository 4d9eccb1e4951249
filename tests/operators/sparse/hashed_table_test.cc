#include "operators/sparse/hashed_table.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "framework/base/parallel.h"

namespace oarlock {
namespace {

using Sightings = std::map<uint64_t, int64_t>;

// Adds its sightings to each id's weight. Returns the weights that the step saw.
std::vector<float> Train(HashedTable& table, const Sightings& batch, bool keep = true) {
  TableStep step;
  for (const auto& [id, count] : batch) {
    step.ids.push_back(static_cast<int64_t>(id));
    step.sightings.push_back(count);
  }
  std::vector<float> seen(batch.size());
  const ColumnCopy<float> out{0, 1, seen.data()};
  table.Pull(step, {&out, 1}, true);
  std::vector<float> updated = seen;
  for (size_t i = 0; i < updated.size(); ++i) updated[i] += static_cast<float>(step.sightings[i]);
  const ColumnCopy<const float> in{0, 1, updated.data()};
  if (keep) table.Push(step, {&in, 1});
  return seen;
}

// The rules of docs/tables.md, with no thought for speed.
struct SimpleTable {
  struct Entry {
    float score = 0;
    float value = 0;
    bool operator==(const Entry&) const = default;
  };
  using Entries = std::map<uint64_t, Entry>;

  static void Evict(Entries& entries, int64_t most) {
    if (std::ssize(entries) <= most) return;
    std::vector<std::pair<float, uint64_t>> order;
    for (const auto& [id, entry] : entries) order.emplace_back(entry.score, id);
    std::ranges::sort(order);
    for (auto next = order.begin(); std::ssize(entries) > most - most / 16; ++next)
      entries.erase(next->second);
  }

  std::vector<float> Train(const Sightings& batch, float first) {
    std::vector<float> seen;
    for (const auto& [id, count] : batch) {
      const auto sightings = static_cast<float>(count);
      if (!rows.contains(id) && waiting[id].value + sightings >= admit_after)
        rows[id] = {waiting.extract(id).mapped().score, first};
      Entry& entry = rows.contains(id) ? rows[id] : waiting[id];
      seen.push_back(rows.contains(id) ? entry.value : 0);
      entry.value += sightings;
      entry.score += static_cast<float>(std::exp2(age)) * sightings;
    }
    Evict(rows, most_rows);
    Evict(waiting, most_waiting);
    age += 1 / half_life;
    if (age < 64) return seen;
    age -= 64;
    const FlushSubnormals flush;
    for (Entries* entries : {&rows, &waiting}) {
      for (auto& [id, entry] : *entries) entry.score *= 0x1p-64F;
    }
    return seen;
  }

  float admit_after;
  double half_life;
  int64_t most_rows, most_waiting;
  double age = 0;
  Entries rows, waiting;
};

SimpleTable::Entries EntriesOf(const RowStore& store) {
  SimpleTable::Entries entries;
  for (int64_t row = 0; row < store.rows(); ++row)
    EXPECT_TRUE(entries.try_emplace(store.id(row), store.score(row), *store.values(row)).second);
  return entries;
}

TEST(HashedTable, AdmitsAndEvictsAsASimpleModelDoes) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const bool large = seed % 6 == 5;
    const TableLimits limits{
        static_cast<int64_t>(1 + seed % 3),
        seed == 0 ? 0 : (large ? 200000 : 400 + static_cast<int64_t>(random() % 5000)),
        static_cast<int64_t>(1 + random() % 4)};
    HashedTable table("t");
    table.set_limits(limits);
    table.AddColumn({"t", 1, {FirstValues::kConstant, 0.5F}});
    SimpleTable model{static_cast<float>(limits.admit_after), static_cast<double>(limits.half_life),
                      table.MostRows(), table.MostCandidates()};
    for (int step = 0; step < (large ? 25 : 150); ++step) {
      Sightings batch;
      for (uint64_t i = random() % (large ? 4000 : 60); i > 0; --i)
        ++batch[random() % (1 + random() % (large ? 20000 : 900)) * 0x9e3779b97f4a7c15];
      if (step % 7 == 3) {
        Train(table, batch, false);
        continue;
      }
      ASSERT_EQ(Train(table, batch), model.Train(batch, 0.5F)) << "step " << step;
    }
    EXPECT_TRUE(EntriesOf(table.rows()) == model.rows);
    EXPECT_TRUE(EntriesOf(table.candidates()) == model.waiting);
  }
}

TEST(HashedTable, KeepsEveryIdApartWithin24BytesARow) {
  constexpr uint64_t kBatch = 10000;
  constexpr uint64_t kBatches = 20;
  HashedTable table("t");
  table.AddColumn({"t", 1});
  const auto batch = [&](uint64_t number) {
    Sightings ids;
    for (uint64_t i = number * kBatch; i < (number + 1) * kBatch; ++i)
      ids[number % 2 == 0 ? i << 40 : ~i] = static_cast<int64_t>(i + 1);
    return ids;
  };
  for (uint64_t number = 0; number < kBatches; ++number) {
    ASSERT_EQ(Train(table, batch(number)), std::vector<float>(kBatch));
    if (number > 1) {
      EXPECT_LE(table.rows().bytes(), table.rows().rows() * (24 + sizeof(float)));
    }
  }
  for (uint64_t number = 0; number < kBatches; ++number) {
    std::vector<float> expected;
    for (const auto& [id, count] : batch(number)) expected.push_back(static_cast<float>(count));
    ASSERT_EQ(Train(table, batch(number), false), expected);
  }
}

TEST(HashedTable, AFirstValueDependsOnlyOnTheSeedAndTheId) {
  for (const auto kind :
       {FirstValues::kUniform, FirstValues::kNormal, FirstValues::kTruncatedNormal}) {
    const auto first = [&](uint64_t seed, const Sightings& batch) {
      HashedTable table("t");
      table.AddColumn({"t", 1, {kind, 1, 3, seed}});
      return Train(table, batch);
    };
    Sightings many;
    for (uint64_t id = 0; id < 4000; ++id) many[id] = 1;
    const std::vector<float> values = first(1, many);
    EXPECT_EQ(first(1, {{77, 5}})[0], values[77]);
    EXPECT_NE(first(2, {{77, 5}})[0], values[77]);
    double sum = 0;
    for (const float value : values) sum += value;
    EXPECT_NEAR(sum / 4000, kind == FirstValues::kUniform ? 2 : 1, 0.15);
    const float top = std::ranges::max(values);
    EXPECT_EQ(top > 3, kind != FirstValues::kUniform);
    EXPECT_EQ(top > 7, kind == FirstValues::kNormal);
  }
}

}  // namespace
}  // namespace oarlock
