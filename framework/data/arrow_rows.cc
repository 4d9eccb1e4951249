#include "framework/data/arrow_rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <map>
#include <numeric>

#include "framework/base/parallel.h"
#include "framework/data/word_values.h"

namespace oarlock {
namespace {

using enum ArrowColumn::Kind;
using Sources = std::vector<const ArrowColumn*>;

constexpr int64_t kChunkRows = 4096;

// Calls visit(pointer to item 0) for a column of numbers or offsets.
template <class Visitor>
void VisitNumbers(const ArrowColumn& column, const Visitor& visit) {
  const auto as = [&]<class T>(T) { visit(static_cast<const T*>(column.data) + column.first); };
  if (column.kind == kFloat)
    return column.width == 8 ? as(0.0) : column.width == 4 ? as(0.0F) : as(Float16{});
  const bool plus = column.kind == kUnsigned;
  switch (column.width) {
    case 1: return plus ? as(uint8_t{}) : as(int8_t{});
    case 2: return plus ? as(uint16_t{}) : as(int16_t{});
    case 4: return plus ? as(uint32_t{}) : as(int32_t{});
    default: return plus ? as(uint64_t{}) : as(int64_t{});
  }
}

// Where item `index` of a list or a text begins.
int64_t StartOf(const ArrowColumn& column, int64_t index) {
  index += column.first;
  if (column.kind == kFixedList) return index * column.width;
  return column.width == 4 ? static_cast<const int32_t*>(column.data)[index]
                           : static_cast<const int64_t*>(column.data)[index];
}

std::string_view TextOf(const ArrowColumn& column, int64_t index) {
  if (column.kind == kText) {
    const char* text = static_cast<const char*>(column.texts[0]);
    return {text + StartOf(column, index), text + StartOf(column, index + 1)};
  }
  // The size, then up to 12 bytes, or else a prefix, a buffer and a position in it.
  const int32_t* view = static_cast<const int32_t*>(column.data) + 4 * (column.first + index);
  return {view[0] <= 12 ? reinterpret_cast<const char*>(view + 1)
                        : static_cast<const char*>(column.texts[view[2]]) + view[3],
          static_cast<size_t>(view[0])};
}

Sources FindColumns(const ArrowBatch& batch, const std::string& own, Names names) {
  const auto count = [&](const std::string& name) {
    return std::ranges::count(batch.columns, name, &ArrowColumn::name);
  };
  if (names.empty() || (std::ranges::none_of(names, count) && count(own) > 0)) names = {own};
  Sources sources;
  for (const std::string& name : names) {
    Require(count(name) < 2, "it has several columns ", Quoted(name));
    if (count(name) == 0) {
      Names known;
      for (const ArrowColumn& column : batch.columns) known.push_back(Quoted(column.name));
      Fail("it has no column ", Quoted(name), known.empty() ? "" : ", only ", Join(known));
    }
    sources.push_back(&*std::ranges::find(batch.columns, name, &ArrowColumn::name));
  }
  return sources;
}

Sources SourcesOf(const ArrowBatch& batch, const FeedSlot& slot) {
  const Sources sources = FindColumns(batch, slot.name, slot.words.sources);
  for (const ArrowColumn* column : sources) {
    const ArrowColumn* items = column;
    while (!items->child.empty()) items = items->child.data();
    Require(items->kind != kOther, "column ", Quoted(column->name), " has the Arrow type ",
            Quoted(items->format), "; cast it to numbers, texts or lists of those");
    Require(items->kind != kFloat || slot.is_float, "column ", Quoted(column->name),
            " holds floats, but slot ", Quoted(slot.name),
            " takes ids, and a float may have lost digits. Read it as integers; in pandas, "
            "the dtype \"Int64\" keeps integers beside nulls");
  }
  return sources;
}

// One thread's buffers, which make a chunk from rows [begin, end) of a batch.
class ChunkMaker {
 public:
  // Leaves out the rows that are in `faults`, and adds any more that it finds.
  void Make(const DataSpec& spec, const ArrowBatch& batch, int64_t begin, int64_t end,
            uint64_t place, std::map<int64_t, std::string>& faults, RecordChunk& chunk) {
    rows_.clear();
    for (int64_t row = begin; row < end; ++row) {
      if (!faults.contains(row)) rows_.push_back(row);
    }
    const std::vector<FeedSlot> slots = spec.desc.UsedSlots();
    chunk.rows = std::ssize(rows_);
    chunk.columns.assign(kRowFields + slots.size(), {});
    size_ = 0;
    const bool whole = faults.empty();
    chunk.columns[kPlaceField] = PackRows([&](int64_t row) { Add(place + row); });
    for (const RowField field : PrefixesOf(spec.desc)) {
      const ArrowColumn& column =
          *FindColumns(batch, field == kIdField ? "ins_id" : "content", {})[0];
      Require(column.kind == kText || column.kind == kTextView, "column ", Quoted(column.name),
              " must hold texts");
      chunk.columns[field] = PackRows([&](int64_t row) {
        for (const unsigned char byte : column.IsNull(row) ? "" : TextOf(column, row)) Add(byte);
      });
    }
    for (size_t i = 0; i < slots.size(); ++i) {
      slot_ = &slots[i];
      const WordValues words(*slot_);
      words_ = &words;
      const Sources sources = SourcesOf(batch, *slot_);
      chunk.columns[kRowFields + i] =
          whole && CopyPlain(sources, begin, end) ? Pack() : PackRows([&](int64_t row) {
            try {
              AddRow(sources, row);
            } catch (const Error& error) {
              faults.try_emplace(row, Cat("slot ", Quoted(slot_->name), ' ', error.what()));
            }
          });
      if (slot_->name == spec.desc.uid_slot)
        chunk.columns[kUserField] = chunk.columns[kRowFields + i];
    }
    StoreColumns(packed_, size_, chunk);
  }

 private:
  void Add(uint64_t value) {
    values_.Reserve(count_ + 1, count_)[count_] = value;
    ++count_;
  }

  PackedColumn Pack() {
    const uint64_t* offsets = offsets_.data();
    uint64_t shortest = rows_.empty() ? 0 : offsets[1];
    for (size_t i = 1; i < rows_.size(); ++i)
      shortest = std::min(shortest, offsets[i + 1] - offsets[i]);
    return PackColumn(values_.Reserve(count_, count_), offsets, std::ssize(rows_), shortest,
                      packed_, size_);
  }

  PackedColumn PackRows(FunctionRef<void(int64_t)> add_row) {
    uint64_t* offset = offsets_.Reserve(rows_.size() + 1);
    *offset = count_ = 0;
    for (const int64_t row : rows_) {
      add_row(row);
      *++offset = count_;
    }
    return Pack();
  }

  // Writes `count` numbers, `stride` apart. False if they need a closer look.
  bool CopyNumbers(const ArrowColumn& column, int64_t begin, int64_t count, int64_t stride,
                   uint64_t* to) const {
    if (column.kind < kSigned || column.kind > kFloat || column.valid != nullptr ||
        column.is_dictionary())
      return false;
    int strange = 0;
    VisitNumbers(column, [&]<class T>(const T* from) {
      if constexpr (std::is_integral_v<T>) {
        if (!slot_->is_float) {
          for (int64_t i = 0; i < count; ++i)
            to[i * stride] =
                static_cast<int64_t>(from[begin + i]);  // NOLINT(bugprone-signed-char-misuse)
          return;
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        const auto number = static_cast<float>(from[begin + i]);
        strange |= static_cast<int>(!std::isfinite(number));
        to[i * stride] = words_->FromFloat(number);
      }
    });
    return strange == 0;
  }

  // The usual columns: numbers, or lists of them, with nothing missing and nothing to hash.
  bool CopyPlain(const Sources& sources, int64_t begin, int64_t end) {
    if (slot_->words.hash) return false;
    const int64_t rows = end - begin;
    const int64_t width = slot_->dense ? slot_->width() : kUnknown;
    uint64_t* offsets = offsets_.Reserve(rows + 1);
    const ArrowColumn& list = *sources[0];
    if (sources.size() == 1 && list.is_list()) {
      if (list.valid != nullptr) return false;
      const int64_t first = StartOf(list, begin);
      for (int64_t i = 0; i <= rows; ++i) offsets[i] = StartOf(list, begin + i) - first;
      for (int64_t i = 0; i < rows && (slot_->dense || words_->missing()); ++i) {
        const auto length = static_cast<int64_t>(offsets[i + 1] - offsets[i]);
        if (length == 0 || !Agree(length, width)) return false;
      }
      count_ = offsets[rows];
      return CopyNumbers(list.child[0], first, static_cast<int64_t>(count_), 1,
                         values_.Reserve(count_));
    }
    const int64_t stride = std::ssize(sources);
    if (!Agree(stride, width)) return false;
    for (int64_t i = 0; i <= rows; ++i) offsets[i] = i * stride;
    count_ = offsets[rows];
    uint64_t* to = values_.Reserve(count_);
    return std::ranges::all_of(sources, [&](const ArrowColumn* column) {
      return CopyNumbers(*column, begin, rows, stride, to++);
    });
  }

  void AddRow(const Sources& sources, int64_t row) {
    const size_t start = count_;
    for (const ArrowColumn* column : sources) {
      const size_t before = count_;
      AddItem(*column, row);
      if (count_ == before) AddMissing(slot_->dense && sources.size() == 1 ? slot_->width() : 1);
    }
    if (slot_->dense && std::cmp_not_equal(count_ - start, slot_->width()))
      Fail("is dense and must have ", slot_->width(), " values, but has ", count_ - start);
  }

  void AddMissing(int64_t count) {
    const std::optional<uint64_t>& missing = words_->missing();
    Require(missing || !slot_->dense,
            "is dense, but a value is missing; its `missing` can fill it");
    for (int64_t i = 0; missing && i < count; ++i) Add(*missing);
  }

  // Adds nothing for one that is missing.
  void AddItem(const ArrowColumn& column, int64_t index) {
    if (column.IsNull(index)) return;
    if (column.is_list()) {
      for (int64_t i = StartOf(column, index), end = StartOf(column, index + 1); i < end; ++i) {
        const size_t before = count_;
        AddItem(column.child[0], i);
        if (count_ == before) AddMissing(1);
      }
    } else if (column.kind == kText || column.kind == kTextView) {
      const std::string& separator = slot_->words.list_separator;
      if (separator.empty()) return AddWord(TextOf(column, index));
      for (const std::string_view word : absl::StrSplit(TextOf(column, index), separator[0]))
        AddWord(word);
    } else if (column.kind == kBool) {
      AddNumber(static_cast<int>(column.Bit(column.data, index)));
    } else {
      VisitNumbers(column, [&](const auto* items) {
        column.is_dictionary() ? AddItem(column.child[0], static_cast<int64_t>(items[index]))
                               : AddNumber(items[index]);
      });
    }
  }

  template <class T>
  void AddNumber(T number) {
    if constexpr (std::is_integral_v<T>) {
      // Hashed as its digits, so that a table and its text agree.
      if (slot_->words.hash) return AddWord(std::to_string(number));
      if (!slot_->is_float) return Add(static_cast<int64_t>(number));
    }
    const auto value = static_cast<float>(number);
    if (std::isnan(value)) return;  // as pandas and NumPy mark a missing one
    Require(std::isfinite(value), "has a value that is not a finite float");
    Add(words_->FromFloat(value));
  }

  void AddWord(std::string_view word) {
    word = absl::StripAsciiWhitespace(word);
    if (word.empty()) return;
    char* padded = word_.Reserve(word.size());
    *std::ranges::copy(word, padded).out = '\0';
    uint64_t value = 0;
    if (!words_->Convert({padded, word.size()}, value)) {
      Fail("has the value ", Quoted(word), ", which is not ",
           slot_->is_float
               ? "a finite float"
               : "an integer from 0 to 2^64 - 1; a slot with hash_buckets takes any word");
    }
    Add(value);
  }

  const FeedSlot* slot_ = nullptr;
  const WordValues* words_ = nullptr;
  std::vector<int64_t> rows_;
  RawArray<uint64_t> values_, offsets_;
  RawArray<char> packed_, word_;
  size_t count_ = 0;  // of values_
  size_t size_ = 0;   // of packed_
};

struct Part {
  const ArrowBatch* batch;
  int64_t begin;
  uint64_t place;  // of the batch's row 0
  std::map<int64_t, std::string> faults;
  std::shared_ptr<RecordChunk> chunk = std::make_shared<RecordChunk>();
};

}  // namespace

void AddArrowRows(const DataSpec& spec, size_t file, int64_t rows_before,
                  std::span<const ArrowBatch> batches, GivenRows& rows) {
  const FeedDesc& desc = spec.desc;
  Require(!desc.parse_logkey && !desc.dense_rows_vary(),
          "log keys and lines that are batches need text files");
  for (const FeedSlot& slot : desc.UsedSlots()) {
    Require(!slot.dense || (slot.width() != kUnknown && !slot.one_hot), "dense slot ",
            Quoted(slot.name), " needs a full shape, and no one_hot, to be read from columns");
  }
  std::vector<Part> parts;
  uint64_t place = (file << kLineBits) + rows_before + 1;
  for (const ArrowBatch& batch : batches) {
    for (int64_t begin = 0; begin < batch.rows; begin += kChunkRows)
      parts.push_back({&batch, begin, place});
    place += batch.rows;
  }
  const auto threads = static_cast<size_t>(Threads());
  std::vector<ChunkMaker> makers(threads);
  // In rounds, so that a table of bad rows is refused early.
  for (size_t first = 0; first < parts.size(); first += 8 * threads) {
    RequireNotInterrupted();
    const std::span round =
        std::span(parts).subspan(first, std::min(8 * threads, parts.size() - first));
    Within(spec.files[file], [&] {
      ParallelTasks(Threads(), [&](int64_t thread) {
        for (size_t i = thread; i < round.size(); i += threads) {
          Part& part = round[i];
          const auto make = [&] {
            makers[thread].Make(spec, *part.batch, part.begin,
                                std::min(part.begin + kChunkRows, part.batch->rows), part.place,
                                part.faults, *part.chunk);
          };
          make();
          if (!part.faults.empty()) make();
        }
      });
    });
    for (Part& part : round) {
      for (auto& [row, reason] : part.faults) {
        const RejectedRow rejected{PlaceName(spec.files, part.place + row), std::move(reason)};
        Reject(spec.options, rejected, ++rows.rejected);
      }
      rows.chunks.push_back(std::move(part.chunk));
    }
  }
}

}  // namespace oarlock
