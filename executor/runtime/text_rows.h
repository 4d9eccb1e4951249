// Turns rows of text in memory into a program's inputs, by the rules of its data feed.
#pragma once

#include <mutex>

#include "framework/data/feed_desc.h"
#include "framework/tensor/npz.h"

namespace oarlock {

struct DataSpec;

// The variable that each of desc.Outputs() feeds, or kEmptyName. It completes `desc` as BindReader
// does.
Names FedVariables(const Program& program, FeedDesc& desc);

class TextRows {
 public:
  TextRows(const Program& program, FeedDesc desc);
  ~TextRows();

  // One batch of all the lines, which are as in a data file: a header too, if files have one. A bad
  // row fails the batch. Any number of threads may call it.
  NamedVariables Parse(std::string_view text) const;

 private:
  struct Parser;

  std::shared_ptr<const DataSpec> spec_;
  Names variables_;
  std::vector<DataType> types_;  // as the program declares them
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Parser>> idle_;
};

}  // namespace oarlock
