#include "operators/sparse/table_shards.h"

#include <numeric>

#include "kernels/math/random.h"
#include "kernels/sparse/group_ids.h"

namespace oarlock {
namespace {

// An id, then its sightings.
constexpr int64_t kRequestBytes = sizeof(int64_t) + sizeof(uint32_t);

void PackRows(const std::vector<int64_t>& rows, int64_t width, const float* values,
              std::vector<char>& packed) {
  const size_t bytes = width * sizeof(float);
  packed.resize(rows.size() * bytes);
  for (size_t i = 0; i < rows.size(); ++i)
    std::memcpy(&packed[i * bytes], values + rows[i] * width, bytes);
}

}  // namespace

int OwnerOf(int64_t id, int ranks) { return static_cast<int>(RandomStream(0, 0).Below(id, ranks)); }

void ShardExchange::Send(const std::vector<int64_t>& starts, int64_t bytes) {
  offsets_ = starts;
  for (int64_t& offset : offsets_) offset *= bytes;
  Ranks()->AllToAll(sent_.data(), offsets_, received_);
}

void ShardExchange::SendIds(Context& context, const TableStep& wanted, TableStep& owned) {
  const int ranks = RankCount();
  asked_starts_.assign(ranks + 1, 0);
  for (const int64_t id : wanted.ids) ++asked_starts_[OwnerOf(id, ranks) + 1];
  std::partial_sum(asked_starts_.begin(), asked_starts_.end(), asked_starts_.begin());
  offsets_ = asked_starts_;
  asked_.resize(wanted.ids.size());
  sent_.resize(wanted.ids.size() * kRequestBytes);
  for (int64_t i = 0; i < std::ssize(wanted.ids); ++i) {
    const int64_t at = offsets_[OwnerOf(wanted.ids[i], ranks)]++;
    const auto sightings = static_cast<uint32_t>(wanted.sightings[i]);
    asked_[at] = i;
    std::memcpy(&sent_[at * kRequestBytes], &wanted.ids[i], sizeof(int64_t));
    std::memcpy(&sent_[at * kRequestBytes + sizeof(int64_t)], &sightings, sizeof(sightings));
  }
  Send(asked_starts_, kRequestBytes);

  served_starts_ = received_.offsets;
  for (int64_t& start : served_starts_) start /= kRequestBytes;
  const int64_t count = served_starts_.back();
  auto* ids = context.Scratch<int64_t>(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = RowStore::IdIn(&received_.bytes[i * kRequestBytes]);
  const IdGroups groups = GroupIds(context, ids, count);
  owned.ids.assign(groups.ids, groups.ids + groups.count);
  owned.sightings.assign(groups.count, 0);
  served_.resize(count);
  for (int64_t group = 0; group < groups.count; ++group) {
    for (int64_t i = groups.offsets[group]; i < groups.offsets[group + 1]; ++i) {
      const int64_t request = groups.members[i];
      uint32_t sightings = 0;
      std::memcpy(&sightings, &received_.bytes[request * kRequestBytes + sizeof(int64_t)],
                  sizeof(sightings));
      owned.sightings[group] += sightings;
      served_[request] = group;
    }
  }
}

void ShardExchange::SendWeights(int64_t width, const float* owned, float* wanted) {
  const int64_t bytes = width * int64_t{sizeof(float)};
  PackRows(served_, width, owned, sent_);
  Send(served_starts_, bytes);
  for (size_t i = 0; i < asked_.size(); ++i)
    std::memcpy(wanted + asked_[i] * width, &received_.bytes[i * bytes], bytes);
}

void ShardExchange::SendGradients(int64_t width, const float* wanted, float* owned) {
  PackRows(asked_, width, wanted, sent_);
  Send(asked_starts_, width * int64_t{sizeof(float)});
  Context host;
  ScatterAddRows(host, served_.data(), std::ssize(served_), width,
                 reinterpret_cast<const float*>(received_.bytes.data()), owned);
}

}  // namespace oarlock
