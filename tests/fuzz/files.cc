// The targets whose readers take files. These are written to the current folder.
#include <absl/strings/str_split.h>
#include <miniz/miniz.h>

#include "executor/runtime/checkpoint_format.h"
#include "framework/data/binary_dataset.h"
#include "framework/data/dataset.h"
#include "framework/tensor/npz.h"
#include "framework/tensor/print.h"
#include "framework/tensor/stream.h"
#include "operators/sparse/table_file.h"
#include "tests/fuzz/targets.h"

namespace oarlock::fuzz {
namespace {

// One input holds several files.
std::vector<std::string_view> Parts(std::string_view input, size_t count) {
  std::vector<std::string_view> parts = absl::StrSplit(input, "\n--next--\n");
  parts.resize(count, "");
  return parts;
}

std::string Store(const std::string& name, std::string_view bytes) {
  File file(name, "wb");
  file.Write(bytes);
  file.Close(Sync::kNo);
  return name;
}

void Show(const Variable& variable) {
  static_cast<void>(Cat(variable, FormatValues(variable.tensor(), {.threshold = 24})));
}

// The length of the input chooses among the ways to read.
void ReadAll(const FeedDesc& desc, std::string_view bytes) {
  const size_t way = bytes.size() % 8;
  Dataset data(desc, {Store("user2item.txt", bytes)},
               {.max_bad_rows = way == 0 ? 0 : 100,
                .shuffle_buffer = way == 1 ? 3 : 0,
                .shuffle = way == 2,
                .merge_pages = way == 3 && desc.parse_logkey,
                .merge_by_id = way == 4 && desc.parse_ins_id});
  const std::unique_ptr<BatchReader> reader = data.Read();
  for (int batches = 0; reader->Advance(); ++batches) {
    Require(batches < 50, "enough batches");
    const Batch& batch = reader->batch();
    for (const Tensor& tensor : batch.Tensors(reader->slots().size())) Show(tensor);
    static_cast<void>(Cat(batch.PlaceOf(0), batch.IdOf(batch.rows() - 1), batch.ContentOf(0)));
  }
  const RowAccount rows = reader->account();
  if (rows.read != rows.used + rows.rejected + rows.sampled_out)
    throw std::logic_error(Cat("rows were lost: ", rows));
}

}  // namespace

void ReadParameters(std::string_view input) {
  Require(!input.empty(), "the first byte says what to read");
  StreamReader reader(Store("parameters", input.substr(1)), input[0] % 8 >= 4);
  while (reader.remaining() > 0) {
    switch (input[0] % 4) {
      case 1: Show(reader.ReadSelectedRows()); break;
      case 2: Show(reader.ReadPart(input[0] / 8, {2, 2})); break;
      default: Show(reader.ReadTensor());
    }
  }
}

void ReadArrays(std::string_view input) {
  Store("arrays.npz", input);
  if (!input.starts_with("PK")) {
    std::filesystem::remove("arrays.npz");
    const char* const names[] = {"x.npy", "x.lod0.npy", "x.lod1.npy", "x.rows.npy", "x.height.npy"};
    const std::vector<std::string_view> members = Parts(input, std::size(names));
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i].empty()) continue;
      mz_zip_add_mem_to_archive_file_in_place("arrays.npz", names[i], members[i].data(),
                                              members[i].size(), nullptr, 0, 0);
    }
  }
  for (const auto& [name, variable] : ReadNpz("arrays.npz")) Show(variable);
}

void ReadRows(std::string_view input) {
  const std::vector<std::string_view> parts = Parts(input, 2);
  const FeedDesc desc = ParseFeedDesc(parts[0]);
  static_cast<void>(ToString(desc));
  ReadAll(desc, parts[1]);
}

void ReadDataset(std::string_view input) {
  const std::optional<FeedDesc> desc = StoredFeedDesc(Store("dataset", input));
  if (desc) ReadAll(*desc, input);
}

void ReadCheckpoint(std::string_view input) {
  const std::vector<std::string_view> parts = Parts(input, 3);
  Store("manifest", parts[0]);
  Store("variables", parts[1]);
  const TableFile file(Store("table.hashed", parts[2]));
  HashedTable table("table");
  for (const TableColumn& column : file.columns()) table.AddColumn(column);
  file.RequireFits(table, true);
  file.Fill(table);
  TableStep step{.ids = {7, 8}, .sightings = {1, 1}};
  file.Mapped("table")->Pull(step, {}, false);
  table.Pull(step, {}, true);
  table.Push(step, {});
  Scope scope;
  const CheckpointManifest manifest = ParseManifest(ReadSoundManifest("."));
  ReadVariables(".", manifest.variables, scope);
  for (const StoredVariable& variable : manifest.variables) Show(scope.Get(variable.name));
}

}  // namespace oarlock::fuzz
