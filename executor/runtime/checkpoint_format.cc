#include "executor/runtime/checkpoint_format.h"

#include <xxhash.h>

#include <nlohmann/json.hpp>

#include "framework/base/checksum.h"
#include "framework/base/communicator.h"
#include "framework/program/model_files.h"
#include "framework/tensor/stream.h"
#include "kernels/check/finite.h"

namespace oarlock {

// These names are part of the format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RowAccount, read, used, rejected, sampled_out, values_dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileStamp, name, size, modified, hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunningMean, sum, weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpenPass, phase, taken, batches, rows, skipped, skipped_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestEpoch, epoch, monitor, score, checkpoint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingState, program, steps, skipped_in_a_row, best, epoch,
                                   epoch_ended, rows, means, pass, folder, files, settings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredVariable, name, dtype, dims, lod, height)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckpointManifest, number, state, variables, checksums)

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "\x89OARCKP\n";
constexpr uint32_t kVersion = 1;
constexpr size_t kHeaderBytes = kMagic.size() + sizeof(kVersion);
constexpr char kManifest[] = "manifest";
constexpr char kVariables[] = "variables";

template <class T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string Seal(std::string_view bytes) {
  return BytesOf(XXH3_64bits(bytes.data(), bytes.size()));
}

void RequireSound(bool condition, const std::string& file, const char* fault) {
  if (!condition) throw Damaged(Cat("its file ", Quoted(file), fault));
}

// The parser takes stack for each level.
class DepthLimit : public nlohmann::detail::json_sax_acceptor<nlohmann::json> {
 public:
  // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
  bool start_object(size_t) { return ++depth_ <= kMostDepth; }
  bool start_array(size_t size) { return start_object(size); }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return end_object(); }
  // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

 private:
  static constexpr int kMostDepth = 16;
  int depth_ = 0;
};

// Training indexes with these, and counts on from them.
bool CountsArePossible(const TrainingState& state) {
  const OpenPass open = state.open.value_or(OpenPass{.taken = {0}});
  std::vector<int64_t> counts = {state.skipped_in_a_row,
                                 state.best.epoch,
                                 state.best.checkpoint,
                                 state.epoch,
                                 state.pass,
                                 state.rows.read,
                                 state.rows.used,
                                 state.rows.rejected,
                                 state.rows.sampled_out,
                                 state.rows.values_dropped,
                                 open.phase,
                                 open.batches,
                                 open.rows,
                                 open.skipped,
                                 open.skipped_rows};
  counts.insert(counts.end(), state.steps.begin(), state.steps.end());
  counts.insert(counts.end(), open.taken.begin(), open.taken.end());
  return !open.taken.empty() && std::ranges::all_of(counts, [](int64_t count) {
    return count >= 0 && count < int64_t{1} << 56;
  });
}

}  // namespace

std::vector<StoredVariable> WriteVariables(const Path& folder, const Names& names,
                                           const std::set<std::string>& changing, Scope& scope) {
  File file(folder / kVariables, "wb");
  Context host;
  std::vector<StoredVariable> stored;
  for (const std::string& name : names) {
    const Variable& variable = scope.Get(name);
    const Tensor values = variable.tensor().OnHost();
    const Tensor* const checked = &values;
    if (changing.contains(name) && !AllFinite(host, host, {&checked, 1}))
      Fail(Quoted(name), ' ', DescribeNotFinite(variable).value_or("is not finite"));
    StoredVariable& entry = stored.emplace_back(name, static_cast<int>(values.dtype()));
    entry.dims.assign(values.dims().begin(), values.dims().end());
    entry.lod = values.lod().ToVectors();
    if (variable.Is<SelectedRows>()) {
      const auto& sparse = variable.Get<SelectedRows>();
      entry.height = sparse.height;
      file.Write(sparse.rows.OnHost().raw(), sparse.rows.bytes());
    }
    file.Write(values.raw(), values.bytes());
  }
  file.Close();
  return stored;
}

void ReadVariables(const Path& folder, const std::vector<StoredVariable>& variables, Scope& scope) {
  std::optional<File> file;
  if (ThisRank() == 0) file.emplace(folder / kVariables, "rb");
  const auto read = [&](DataType dtype, const Dims& dims) {
    Tensor tensor(dtype, dims);
    Require(
        !file || std::cmp_equal(file->Read(tensor.mutable_raw(), tensor.bytes()), tensor.bytes()),
        "its variables are cut short");
    if (Ranks() != nullptr) Ranks()->Broadcast(tensor.mutable_raw(), tensor.bytes(), 0);
    RequireValidBools(tensor);
    return tensor;
  };
  for (const StoredVariable& entry : variables) {
    const Dims dims{std::span(entry.dims)};
    Require(dims.known() && (entry.height < 0 || dims.rank() > 0), Quoted(entry.name),
            " cannot have dims ", dims);
    const Tensor rows = entry.height >= 0 ? read(DataType::kInt64, {dims[0]}) : Tensor();
    Tensor values = read(DataTypeFromCode(entry.dtype), dims);
    values.set_lod(LoD(entry.lod));
    if (entry.height >= 0) RequireValid(SelectedRows{rows, values, entry.height});
    Variable* variable = scope.Find(entry.name);
    (variable != nullptr ? *variable : scope.Local(entry.name)) =
        entry.height >= 0 ? Variable(SelectedRows{rows, values, entry.height}) : Variable(values);
  }
}

void WriteManifest(const Path& folder, CheckpointManifest manifest) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file())
      manifest.checksums[entry.path().lexically_relative(folder)] = ChecksumOfFile(entry.path());
  }
  nlohmann::json tree = manifest;
  if (manifest.state.open) tree["state"]["open"] = *manifest.state.open;
  std::string bytes = Cat(kMagic, BytesOf(kVersion));
  nlohmann::json::to_cbor(tree, bytes);
  File file(folder / kManifest, "wb");
  file.Write(bytes + Seal(bytes));
  file.Close();
}

std::string ReadSoundManifest(const Path& folder) {
  RequireSound(fs::is_regular_file(folder / kManifest), kManifest, " is missing");
  const std::string all = ReadFile(folder / kManifest);
  RequireSound(all.size() >= kHeaderBytes + sizeof(uint64_t), kManifest, " is cut short");
  const std::string bytes = all.substr(0, all.size() - sizeof(uint64_t));
  RequireSound(all.starts_with(kMagic) && all.ends_with(Seal(bytes)), kManifest,
               " fails its checksum");
  uint32_t version = 0;
  bytes.copy(reinterpret_cast<char*>(&version), sizeof(version), kMagic.size());
  Require(version == kVersion, folder.string(), " is a checkpoint of version ", version,
          ", but this Oarlock reads version ", kVersion);
  for (const auto& [name, checksum] : ParseManifest(bytes.substr(kHeaderBytes)).checksums) {
    std::error_code unreachable;
    RequireSound(fs::is_regular_file(FileInside(folder, name), unreachable), name, " is missing");
    RequireSound(ChecksumOfFile(folder / name) == checksum, name, " fails its checksum");
  }
  return bytes.substr(kHeaderBytes);
}

CheckpointManifest ParseManifest(std::string_view bytes) try {
  DepthLimit limit;
  RequireSound(nlohmann::json::sax_parse(bytes, &limit, nlohmann::json::input_format_t::cbor),
               kManifest, " is not well formed");
  const nlohmann::json tree = nlohmann::json::from_cbor(bytes);
  CheckpointManifest manifest = tree;
  if (tree["state"].contains("open")) manifest.state.open = tree["state"]["open"].get<OpenPass>();
  RequireSound(CountsArePossible(manifest.state), kManifest, " holds an impossible count");
  return manifest;
} catch (const nlohmann::json::exception& error) {
  throw Damaged(
      Cat("its manifest lacks a field, or has one of the wrong type: ", Quoted(error.what())));
}

}  // namespace oarlock
