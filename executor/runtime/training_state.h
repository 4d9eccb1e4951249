// Where training stands: all that a checkpoint holds besides the variables and tables.
#pragma once

#include <map>
#include <numeric>
#include <optional>

#include "framework/data/dataset.h"

namespace oarlock {

// Tells whether a data file is still the same.
struct FileStamp {
  static constexpr int64_t kRemote = -1;  // only its name is known
  static constexpr int64_t kStream = -2;  // it is never the same again

  std::string name;
  int64_t size = kRemote;
  int64_t modified = 0;  // counts only if it was not hashed
  uint64_t hash = 0;
};

// Files are hashed until a gigabyte has been read.
std::vector<FileStamp> StampFiles(const DataSpec& spec, const Names& files);

struct RunningMean {
  void Add(double mean, double weight) {
    sum += mean * weight;
    weights += weight;
  }
  double value() const { return sum / weights; }

  double sum = 0;
  double weights = 0;
};

// The counts are of the phase so far, over all ranks, and include what was skipped.
struct OpenPass {
  int phase = 0;
  std::vector<int64_t> taken;  // batches, of each shard
  int64_t batches = 0;
  int64_t rows = 0;
  int64_t skipped = 0;
  int64_t skipped_rows = 0;
};

struct BestEpoch {
  int64_t epoch = 0;  // from 1; 0 if there is none
  std::string monitor;
  double score = 0;
  int64_t checkpoint = 0;
};

struct TrainingState {
  int64_t step() const { return std::reduce(steps.begin(), steps.end()); }
  void BeginPass(const DataSpec& spec, const Path& its_folder, std::vector<FileStamp> its_files);
  void EndPass();
  void EndEpoch();
  void BeginNextEpoch();

  uint64_t program = 0;        // Trainer::fingerprint
  std::vector<int64_t> steps;  // of each phase. With the seed, they are the state of random ops
  int64_t skipped_in_a_row = 0;
  BestEpoch best;

  int64_t epoch = 0;  // from 0
  bool epoch_ended = false;
  RowAccount rows;  // of the epoch's finished phases
  std::map<std::string, RunningMean> means;

  int64_t pass = 0;  // the one that is open, or else the next
  std::optional<OpenPass> open;
  // Of the pass that was begun last.
  std::string folder;
  std::vector<FileStamp> files;
  std::map<std::string, std::string> settings;  // those that decide the order of its rows
};

// Moves a checkpoint's state to its place among these passes, or to their start if it ended a pass
// over other files. Fails if it is in the middle of a pass that is not among them.
void FindPlace(TrainingState& state, const DataSpec& spec, const std::vector<PassFiles>& passes);

}  // namespace oarlock
