// The hashed tables of a job: embeddings that take any 64-bit id, and grow (docs/tables.md).
//
// Their rows are no stored variable of the rewritten programs, so whoever loads or saves a job's
// state does it through this class. With several ranks, every rank makes each call.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

class HashedTable;

struct TableOptions {
  Names hashed;               // those that Paddle's pull ops read need not be named
  int64_t admit_after = 1;    // sightings before an id gets a row
  int64_t max_bytes = 0;      // for each table on each rank; 0 for no limit
  int64_t half_life = 10000;  // in steps, of the counts that choose the rows to evict
  // For Paddle's push ops, whose update rule is on the server and not in the program.
  std::string optimizer = "adagrad";
  float learning_rate = 0.05F;
};

struct TableSize {
  int64_t rows = 0;
  int64_t candidates = 0;  // ids that wait for admission
  int64_t bytes = 0;
};

class HashedTables {
 public:
  HashedTables(Scope& scope, TableOptions options, uint64_t seed);

  // Rewrites a job's programs, before they are planned or run, and puts its tables in the scope.
  // `test` may be null. A second job shares the tables of the first. A plain table that the
  // scope holds moves into the hashed one. Without hashed tables it changes nothing.
  void Adopt(Program& main, Program& startup, Program* test);

  // As those in model_files.h, for a rewritten program and its tables. A plain table in `params`
  // becomes the rows of the ids below its height. Only rank 0 touches the folder that is saved.
  Names LoadParameters(const Program& program, const Path& params);
  void RequireSaveFolder(const Program& program, const Path& folder) const;
  void SaveParameters(const Program& program, const Path& folder) const;

  // For checkpoints: each table's whole state, as a file with a checksum of its own in a folder
  // that exists. Only rank 0 touches the folder, and any number of ranks can read it back. Reading
  // changes nothing unless every file is sound.
  void WriteState(const Path& folder) const;
  void ReadState(const Path& folder);

  bool empty() const { return tables_.empty(); }
  // On this rank.
  std::map<std::string, TableSize> Sizes() const;

 private:
  HashedTable& TableNamed(const std::string& name);
  std::set<std::string> FileNames() const;

  Scope& scope_;
  TableOptions options_;
  uint64_t seed_;
  bool has_job_ = false;
  std::map<std::string, std::shared_ptr<HashedTable>> tables_;
  std::map<std::string, VarDesc> plain_;  // the variables that the tables stand for
};

}  // namespace oarlock
