// Descriptors, tables and data sets.
#include "executor/runtime/data_pass.h"
#include "executor/runtime/program_builder.h"
#include "framework/base/parallel.h"
#include "framework/data/arrow_rows.h"
#include "framework/data/binary_dataset.h"
#include "framework/data/conversion.h"
#include "framework/data/statistics.h"
#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

using namespace nb::literals;

struct Table {
  std::vector<ArrowBatch> batches;
};

void MakeSlot(FeedSlot* made, const std::string& name, const VarDesc& var, Names columns,
              std::optional<std::string> missing, std::string separator, bool log, bool hash,
              uint64_t hash_buckets) {
  FeedSlot slot = FeedSlot::For(name, var.type);
  slot.words = {std::move(columns), std::move(missing), std::move(separator), log, hash,
                hash_buckets};
  new (made) FeedSlot(std::move(slot));
}

// `data` is an array of numbers, or of the offsets into the bytes `inner`, or into the items of the
// column `inner`.
ArrowColumn ColumnOver(nb::handle parts) {
  const auto kind = nb::cast<std::string>(parts[0]);
  const Tensor data = Borrow(parts[1]).tensor();
  ArrowColumn column{.width = SizeOf(data.dtype()), .data = data.raw()};
  if (kind == "list") {
    column.kind = ArrowColumn::kList;
    column.child = {ColumnOver(parts[2])};
  } else if (kind == "text") {
    column.kind = ArrowColumn::kText;
    column.texts = {nb::cast<nb::bytes>(parts[2]).data()};
  } else {
    column.kind = IsFloat(data.dtype()) ? ArrowColumn::kFloat
                  : kind == "u"         ? ArrowColumn::kUnsigned
                                        : ArrowColumn::kSigned;
  }
  return column;
}

void BindTables(nb::module_& m) {
  nb::class_<Table>(m, "Table")
      .def_static("from_stream",
                  [](const nb::capsule& capsule) {
                    void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
                    if (stream == nullptr) throw nb::python_error();
                    const ReleasedGil release;
                    return Table{ReadArrowStream(*static_cast<ArrowArrayStream*>(stream))};
                  })
      .def_static(
          "from_arrays",
          [](int64_t rows, const nb::dict& columns) {
            ArrowBatch batch{rows};
            for (const auto& [name, parts] : columns) {
              batch.columns.push_back(ColumnOver(parts));
              batch.columns.back().name = nb::cast<std::string>(name);
            }
            return Table{{batch}};
          },
          nb::keep_alive<0, 2>());
}

void BindDescriptors(nb::module_& m) {
  nb::class_<FeedSlot>(m, "Slot")
      .def("__init__", &MakeSlot, "name"_a, "var"_a, "columns"_a, "missing"_a.none(), "separator"_a,
           "log"_a, "hash"_a, "hash_buckets"_a)
      .def_ro("name", &FeedSlot::name)
      .def_rw("used", &FeedSlot::used)
      .def_prop_ro("columns", [](const FeedSlot& slot) { return slot.words.sources; })
      .def_prop_ro("has_rules", [](const FeedSlot& slot) {
        return slot.words != WordRule{.sources = slot.words.sources};
      });
  nb::enum_<TextFormat>(m, "TextFormat")
      .value("multislot", TextFormat::kMultiSlot)
      .value("slot:value", TextFormat::kSlotValue)
      .value("value:slot", TextFormat::kValueSlot)
      .value("table", TextFormat::kTable);
  nb::class_<FeedDesc>(m, "FeedDesc")
      .def(nb::init<>())
      .def_static("load", &LoadFeedDesc)
      .def_static("stored_in", &StoredFeedDesc)
      .def("copy", [](const FeedDesc& desc) { return desc; })
      .def("check", [](const FeedDesc& desc) { ParseFeedDesc(ToString(desc)); })
      .def("completed",
           [](FeedDesc desc, const ProgramBuilder& b) {
             Program program = b.program;
             BindReader(program, desc);
             return desc;
           })
      .def("drop_rules",
           [](FeedDesc& desc) {
             for (FeedSlot& slot : desc.slots) slot.words = {};
           })
      .def("use_slots", &FeedDesc::UseSlots)
      .def("__str__", [](const FeedDesc& desc) { return ToString(desc); })
      .def_prop_rw(
          "slots", [](const FeedDesc& desc) { return desc.slots; },
          [](FeedDesc& desc, std::vector<FeedSlot> slots) { desc.slots = std::move(slots); })
      .def_rw("name", &FeedDesc::name)
      .def_rw("batch_size", &FeedDesc::batch_size)
      .def_rw("pv_batch_size", &FeedDesc::pv_batch_size)
      .def_rw("format", &FeedDesc::format)
      .def_rw("header", &FeedDesc::header)
      .def_rw("delimiter", &FeedDesc::delimiter)
      .def_rw("skip_unknown", &FeedDesc::skip_unknown)
      .def_rw("uid_slot", &FeedDesc::uid_slot)
      .def_rw("rank_offset", &FeedDesc::rank_offset)
      .def_rw("pipe_command", &FeedDesc::pipe_command)
      .def_rw("parse_ins_id", &FeedDesc::parse_ins_id)
      .def_rw("parse_content", &FeedDesc::parse_content)
      .def_rw("parse_logkey", &FeedDesc::parse_logkey);
}

void BindOptions(nb::module_& m) {
  nb::class_<RowAccount>(m, "RowAccount")
      .def_ro("read", &RowAccount::read)
      .def_ro("used", &RowAccount::used)
      .def_ro("rejected", &RowAccount::rejected)
      .def_ro("sampled_out", &RowAccount::sampled_out)
      .def_ro("values_dropped", &RowAccount::values_dropped)
      .def("__repr__", [](const RowAccount& rows) { return ToString(rows); });
  nb::class_<DataOptions>(m, "DataOptions")
      .def(nb::init<>())
      .def_rw("max_bad_rows", &DataOptions::max_bad_rows)
      .def_rw("allow_exec", &DataOptions::allow_exec)
      .def_rw("seed", &DataOptions::seed)
      .def_rw("sample_rate", &DataOptions::sample_rate)
      .def_rw("shuffle_buffer", &DataOptions::shuffle_buffer)
      .def_rw("in_memory", &DataOptions::in_memory)
      .def_rw("shuffle", &DataOptions::shuffle)
      .def_rw("merge_pages", &DataOptions::merge_pages)
      .def_rw("merge_by_id", &DataOptions::merge_by_id)
      .def_rw("files_per_pass", &DataOptions::files_per_pass)
      .def_rw("shuffle_slots", &DataOptions::shuffled_slots)
      .def_rw("pages_by_search_id", &DataOptions::pages_by_search_id)
      .def_rw("merge_size", &DataOptions::merge_size)
      .def_rw("device", &DataOptions::device);
}

// The rows that were rejected, each once.
struct Rejections {
  std::mutex mutex;
  std::vector<RejectedRow> rows;
  std::set<std::string> places;  // each pass over a stream finds the same rows
};

// `tables` yields an iterable of Tables for each file, or is None for files of text.
std::shared_ptr<Dataset> Open(const FeedDesc& desc, const Names& files, DataOptions options,
                              const std::shared_ptr<Rejections>& rejections, nb::handle tables,
                              int threads) {
  // Not the caller's pointer, whose last owner would need the GIL.
  options.on_reject = [log = rejections.get()](const RejectedRow& row) {
    const std::scoped_lock lock(log->mutex);
    if (log->places.insert(row.place).second) log->rows.push_back(row);
  };
  if (!tables.is_none()) {
    const DataSpec spec{desc, files, options};
    auto given = std::make_shared<GivenRows>();
    size_t file = 0;
    for (const nb::handle parts : tables) {
      int64_t rows = desc.header ? 1 : 0;
      for (const nb::handle table : parts) {
        const auto& batches = nb::cast<const Table&>(table).batches;
        const ReleasedGil release;
        const ThreadBudget budget(threads > 0 ? threads : AllowedCores());
        AddArrowRows(spec, file, rows, batches, *given);
        for (const ArrowBatch& batch : batches) rows += batch.rows;
      }
      ++file;
    }
    options.given = given;
    options.in_memory = options.shuffle_buffer == 0;
    options.files_per_pass = 0;
  }
  return std::make_shared<Dataset>(desc, files, options);
}

void OnAllCores(FunctionRef<void()> work) {
  Interruptibly([&] {
    const ThreadBudget budget(AllowedCores());
    work();
  });
}

nb::object NextBatch(BatchReader& reader) {
  std::vector<Tensor> tensors;
  Interruptibly([&] {
    if (reader.Advance()) tensors = reader.batch().Tensors(reader.slots().size());
  });
  if (!reader.has_batch()) return nb::none();
  nb::dict batch;
  for (size_t i = 0; i < tensors.size(); ++i)
    batch[reader.slots()[i].name.c_str()] = ToPython(tensors[i]);
  return batch;
}

nb::tuple Scan(Dataset& data, bool distinct) {
  const std::vector<FeedSlot>& slots = data.spec().outputs;
  RowAccount rows;
  std::vector<SlotStatistics> statistics;
  OnAllCores([&] {
    DataScanner scanner(slots, distinct);
    data.ForEachPass([&](Dataset& pass) {
      const std::unique_ptr<BatchReader> reader = pass.Read();
      scanner.Scan(*reader, [] {});
      rows += reader->account();
    });
    statistics = scanner.Statistics();
  });
  nb::dict described;
  for (size_t i = 0; i < slots.size(); ++i) {
    const SlotStatistics& slot = statistics[i];
    if (slots[i].narrow || slot.sequences == 0) continue;
    const auto bounds = [&](const auto& pair) {
      return slot.values > 0 ? nb::make_tuple(pair.first, pair.second)
                             : nb::make_tuple(nb::none(), nb::none());
    };
    described[slots[i].name.c_str()] = nb::make_tuple(
        slot.values, slot.lengths.filled, slot.lengths.shortest, slot.lengths.longest,
        slots[i].is_float ? bounds(slot.floats) : bounds(slot.ids), slot.distinct);
  }
  return nb::make_tuple(rows, described);
}

void BindDatasets(nb::module_& m) {
  nb::class_<Rejections>(m, "Rejections").def(nb::init<>()).def("rows", [](Rejections& log) {
    const std::scoped_lock lock(log.mutex);
    nb::list rows;
    for (const RejectedRow& row : log.rows)
      rows.append(nb::make_tuple(ToText(row.place), ToText(row.reason),
                                 nb::bytes(row.text.data(), row.text.size())));
    return rows;
  });
  nb::class_<BatchReader>(m, "Reader").def("next", &NextBatch);
  nb::class_<Dataset>(m, "Dataset")
      .def_static("open", &Open, "desc"_a, "files"_a, "options"_a, "rejections"_a,
                  "tables"_a.none(), "threads"_a, nb::keep_alive<0, 4>())
      .def("load",
           [](Dataset& data) {
             OnAllCores([&] { data.Load(); });
             return data.account();
           })
      .def("preload", [](Dataset& data) { OnAllCores([&] { data.Preload(); }); })
      .def("release", &Dataset::Release, WithoutGil())
      .def(
          "read",
          [](Dataset& data, uint64_t pass) {
            std::shared_ptr<BatchReader> reader;
            OnAllCores([&] { reader = data.Read(pass); });
            return reader;
          },
          nb::keep_alive<0, 1>())
      .def("scan", &Scan)
      .def("write", [](Dataset& data, const Path& path, bool text) {
        RowAccount rows;
        const DataForm form = text ? DataForm::kMultiSlotText : DataForm::kBinary;
        OnAllCores([&] {
          WriteFileAtomically(path,
                              [&](File& file) { rows = ConvertDataset(data.spec(), form, file); });
        });
        return rows;
      });
  m.def("expand_files", &ExpandDataFiles);
}

}  // namespace

void BindData(nb::module_& m) {
  BindDescriptors(m);
  BindTables(m);
  BindOptions(m);
  BindDatasets(m);
}

}  // namespace oarlock::python
