// The files of one checkpoint; docs/formats.md describes them.
#pragma once

#include <set>

#include "executor/runtime/training_state.h"
#include "framework/tensor/scope.h"

namespace oarlock {

class Damaged : public Error {
 public:
  using Error::Error;
};

// A variable whose bytes are in the file `variables`.
struct StoredVariable {
  std::string name;
  int dtype = 0;  // as in Paddle's files
  std::vector<int64_t> dims;
  std::vector<Offsets> lod;
  int64_t height = -1;  // of a SelectedRows, whose rows come before its values
};

struct CheckpointManifest {
  int64_t number = 0;
  TrainingState state;
  std::vector<StoredVariable> variables;
  std::map<std::string, uint64_t> checksums;  // of the other files
};

// Fails if one of those that are `changing` is not finite.
std::vector<StoredVariable> WriteVariables(const Path& folder, const Names& names,
                                           const std::set<std::string>& changing, Scope& scope);
// Rank 0 reads them, and all ranks get them.
void ReadVariables(const Path& folder, const std::vector<StoredVariable>& variables, Scope& scope);

// It comes last, and fills in the checksums.
void WriteManifest(const Path& folder, CheckpointManifest manifest);
// The bytes to parse. Throws Damaged unless every file is as it was written.
std::string ReadSoundManifest(const Path& folder);
CheckpointManifest ParseManifest(std::string_view bytes);

}  // namespace oarlock
