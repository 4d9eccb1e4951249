// A hashed table spread over ranks. Each id has one owner, which holds its row and updates it. A
// step asks the owners for its distinct ids, gets their weights, and sends back their gradients.
#pragma once

#include "framework/base/communicator.h"
#include "framework/device/context.h"
#include "operators/sparse/hashed_table.h"

namespace oarlock {

int OwnerOf(int64_t id, int ranks);

// One step's exchanges, which every rank makes together.
class ShardExchange {
 public:
  // Sends this rank's ids to their owners. `owned` becomes the distinct ids that any rank asked of
  // this one, with their sightings on all.
  void SendIds(Context& context, const TableStep& wanted, TableStep& owned);
  // From a row for each owned id, to a row for each wanted one.
  void SendWeights(int64_t width, const float* owned, float* wanted);
  // The other way. The rows are added to `owned`, in order of rank.
  void SendGradients(int64_t width, const float* wanted, float* owned);

 private:
  // Sends `sent_`, cut by `starts` in units of `bytes`.
  void Send(const std::vector<int64_t>& starts, int64_t bytes);

  std::vector<int64_t> asked_;         // the index of each wanted id, by owner
  std::vector<int64_t> asked_starts_;  // for each owner
  std::vector<int64_t> served_;        // the index of each owned id that was asked for, by asker
  std::vector<int64_t> served_starts_;
  std::vector<char> sent_;
  std::vector<int64_t> offsets_;
  RankParts received_;
};

}  // namespace oarlock
