#include "executor/runtime/export.h"

#include <absl/strings/str_format.h>
#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "executor/runtime/data_pass.h"
#include "executor/runtime/hashed_program.h"
#include "executor/runtime/inference_model.h"
#include "framework/base/communicator.h"
#include "framework/program/model_files.h"
#include "operators/sparse/table_file.h"

namespace oarlock {
namespace {

constexpr char kManifest[] = "export.json";
constexpr int kExportVersion = 1;

// A table ends with a checksum of its own, which is checked when it is mapped.
std::string ChecksumOf(const Path& path) {
  const Pages file(path);
  const size_t skipped =
      path.extension() == kTableExtension ? file.size() - std::min<size_t>(file.size(), 8) : 0;
  return absl::StrFormat("%016x", XXH3_64bits(file.data() + skipped, file.size() - skipped));
}

// Leaves in use only the slots that `fetch` needs, each under its variable's name. Returns those.
Names KeepNeededSlots(const Program& program, const Names& fetch, FeedDesc& desc) {
  Program bound = program;
  BindReader(bound, desc);
  Names variables = bound.blocks[0].ops[0].Output("Out");
  for (std::string& name : variables) name = name.substr(0, name.find("@READ"));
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

  MoreFiles more{{kManifest}};
  for (const auto& [name, text] : texts) more.names.insert(name);
  std::vector<const HashedTable*> tables;
  for (const std::string& name : Embeddings(model)) {
    const Variable* table = scope.Find(TableVariable(name));
    if (table == nullptr) continue;
    tables.push_back(static_cast<const HashedTable*>(table->Get<ResourceHandle>().get()));
    more.names.insert(name + kTableExtension);
    HashTable(model, name, {});
  }
  std::set<std::string> listed = more.names;
  listed.erase(kManifest);
  for (const auto& [name, var] : model.StoredVars()) {
    Require(scope.Find(name) != nullptr && scope.Find(name)->has_value(), "the parameter ",
            Quoted(name), " has no value");
    listed.insert(name);
  }
  more.write = [&](const Path& draft) {
    for (const HashedTable* table : tables)
      WriteTable(*table, TableParts::kWeights, TableFileIn(draft, table->name()));
    if (ThisRank() != 0) return;
    const auto write = [&](const std::string& name, const std::string& text) {
      File file(draft / name, "wb");
      file.Write(text);
      file.Close();
    };
    for (const auto& [name, text] : texts) write(name, text);
    nlohmann::json manifest = {{"format", "oarlock export"}, {"version", kExportVersion}};
    for (const std::string& name : listed) manifest["files"][name] = ChecksumOf(draft / name);
    write(kManifest, manifest.dump(1) + '\n');
  };
  ThisRank() == 0 ? SaveParameters(model, scope, folder, more) : more.write(folder);
}

void VerifyExport(const Path& folder) {
  const Path path = folder / kManifest;
  if (!std::filesystem::exists(path)) return;
  try {
    const auto manifest = nlohmann::json::parse(ReadFile(path));
    Require(manifest.at("format") == "oarlock export", path.string(), " is not Oarlock's");
    Require(manifest.at("version") == kExportVersion, path.string(), " has format version ",
            manifest["version"].dump(), ", and this Oarlock reads version ", kExportVersion);
    for (const auto& [name, checksum] : manifest.at("files").items()) {
      Require(ChecksumOf(FileInside(folder, name)) == checksum.get<std::string>(),
              (folder / name).string(), " has changed since it was exported");
    }
  } catch (const nlohmann::json::exception& error) {
    Fail(path.string(), " is damaged: ", error.what());
  }
}

}  // namespace oarlock
