#include "framework/program/feed_fetch.h"

namespace oarlock {

void AddFeedAndFetchOps(Program& program, const Names& feeds, const Names& fetches) {
  BlockDesc& block = program.blocks[0];
  const auto add_holder = [&](std::string name, VarKind kind) {
    while (block.vars.contains(name) && block.vars[name].kind != kind) name += '_';
    block.vars[name] = {.kind = kind, .persistable = true};
    return name;
  };
  const std::string feed = add_holder("feed", VarKind::kFeedHolder);
  const std::string fetch = add_holder("fetch", VarKind::kFetchHolder);
  std::vector<OpDesc> leading;
  for (int column = static_cast<int>(feeds.size()) - 1; column >= 0; --column) {
    leading.push_back({"feed", {{"X", {feed}}}, {{"Out", {feeds[column]}}}, {{"col", column}}});
  }
  block.ops.insert(block.ops.begin(), leading.begin(), leading.end());
  for (int column = 0; column < std::ssize(fetches); ++column) {
    block.ops.push_back(
        {"fetch", {{"X", {fetches[column]}}}, {{"Out", {fetch}}}, {{"col", column}}});
  }
}

}  // namespace oarlock
