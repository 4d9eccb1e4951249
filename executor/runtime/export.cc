#include "executor/runtime/export.h"

#include <algorithm>

#include "executor/runtime/hashed_program.h"
#include "executor/runtime/inference_model.h"
#include "executor/runtime/manifest.h"
#include "executor/runtime/text_rows.h"
#include "framework/base/communicator.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {
namespace {

constexpr Manifest kExport("export", 1);

// Leaves in use only the slots that `fetch` needs, each under its variable's name. Returns those.
Names KeepNeededSlots(const Program& program, const Names& fetch, FeedDesc& desc) {
  Names variables = FedVariables(program, desc);
  Names feeds = variables;
  std::erase(feeds, kEmptyName);
  const Program pruned = PruneForInference(program, feeds, fetch);
  std::set<std::string> needed;
  for (const OpDesc& op : pruned.blocks[0].ops) {
    for (const std::string& name : op.AllInputs()) needed.insert(name);
  }
  auto variable = variables.begin();
  for (FeedSlot& slot : desc.slots) {
    if (!slot.used) continue;
    const std::string& name = *variable++;
    slot.used = needed.contains(name);
    if (!slot.used || name == slot.name) continue;
    if (slot.words.sources.empty() && desc.format != TextFormat::kMultiSlot)
      slot.words.sources = {slot.name};
    if (desc.uid_slot == slot.name) desc.uid_slot = name;
    slot.name = name;
  }
  std::erase_if(feeds, [&](const std::string& name) { return !needed.contains(name); });
  return feeds;
}

}  // namespace

Names ServedOutputs(const Program& program) {
  Names fetch = program.FetchNames();
  if (!fetch.empty()) return fetch;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.type == "auc") fetch = op.Input("Predict");
  }
  return fetch;
}

void Export(const Program& program, Scope& scope, const FeedDesc* desc, const Names& fetch,
            const Path& folder) {
  Program plain = program;
  UnhashTables(plain);
  const Names outputs = fetch.empty() ? ServedOutputs(plain) : fetch;
  std::map<std::string, std::string> texts;
  Names feeds;
  if (desc != nullptr) {
    FeedDesc served = *desc;
    feeds = KeepNeededSlots(plain, outputs, served);
    texts["data_feed.prototxt"] = ToString(served);
  }
  Program model = PruneForInference(plain, feeds, outputs);
  texts["__model__"] = SerializeProgram(model);

  MoreFiles more;
  for (const auto& [name, text] : texts) more.names.insert(name);
  std::vector<const HashedTable*> tables;
  for (const std::string& name : Embeddings(model)) {
    const HashedTable* table = FindTable(scope, name);
    if (table == nullptr) continue;
    tables.push_back(table);
    more.names.insert(name + kTableExtension);
    HashTable(model, name, {});
  }
  std::set<std::string> listed = more.names;
  more.names.insert(kExport.name());
  for (const auto& [name, var] : model.StoredVars()) {
    Require(scope.Find(name) != nullptr && scope.Find(name)->has_value(), "the parameter ",
            Quoted(name), " has no value");
    listed.insert(name);
  }
  more.write = [&](const Path& draft) {
    for (const HashedTable* table : tables)
      WriteTable(*table, TableParts::kWeights, TableFileIn(draft, table->name()));
    if (ThisRank() != 0) return;
    for (const auto& [name, text] : texts)
      WriteFileAtomically(draft / name, [&](File& file) { file.Write(text); });
    kExport.Write(draft, listed);
  };
  ThisRank() == 0 ? SaveParameters(model, scope, folder, more, /*aligned=*/true)
                  : more.write(folder);
}

bool IsExport(const Path& folder) { return kExport.IsIn(folder); }

void VerifyExport(const Path& folder) {
  if (IsExport(folder)) kExport.Read(folder);
}

}  // namespace oarlock
