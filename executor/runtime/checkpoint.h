// A folder of numbered checkpoints; docs/formats.md has the format. With several ranks, every rank
// makes each call, and only rank 0 touches the folder, except that all read hashed tables back.
#pragma once

#include <set>

#include "executor/runtime/trainer.h"
#include "executor/runtime/training_state.h"
#include "framework/data/byte_source.h"

namespace oarlock {

class Checkpoints {
 public:
  // Makes the folder if need be, and holds it against other trainers.
  Checkpoints(Path folder, int64_t keep, Trainer& trainer);
  // In a temporary folder, which goes with this object.
  explicit Checkpoints(Trainer& trainer);
  ~Checkpoints();
  Checkpoints(const Checkpoints&) = delete;
  Checkpoints& operator=(const Checkpoints&) = delete;

  // Gives the trainer the variables and tables of the newest sound one, and warns of damaged ones.
  // Nothing if there never was one. Fails if it is another program's, or if all are damaged.
  std::optional<TrainingState> RestoreNewest();
  void Restore(int64_t number);

  // The number that Write will use.
  int64_t next() const { return next_; }
  // It appears whole or not at all. Then old ones go, but for those of best epochs.
  void Write(const TrainingState& state);

 private:
  Path PathOf(int64_t number) const;
  std::set<int64_t> Numbers() const;
  std::string FindNewest();
  TrainingState Load(const std::string& manifest_of_rank_0);
  void Publish(const Path& draft, const TrainingState& state);
  void Prune();

  Path folder_;
  int64_t keep_;
  Trainer& trainer_;
  bool temporary_ = false;
  FileHandle lock_;
  int64_t next_ = 1;
  std::map<int64_t, int64_t>
      kept_;  // those not known to be damaged, each with that of its best epoch
};

}  // namespace oarlock
