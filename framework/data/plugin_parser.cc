#include <dlfcn.h>

#include <cmath>

#include "framework/base/causes.h"
#include "framework/data/parser_abi.h"
#include "framework/data/row_parser.h"

namespace oarlock {
namespace {

static_assert(int{OARLOCK_INSTANCE_ID} == kIdField && int{OARLOCK_CONTENT} == kContentField &&
              int{OARLOCK_LOG_KEY} == kKeyField);

const OarlockParser& Load(const std::string& name) {
  const std::string path = std::filesystem::absolute(name);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) Fail("cannot load the parser ", name, ": ", dlerror());
  const auto entry = reinterpret_cast<decltype(&oarlock_parser)>(dlsym(library, "oarlock_parser"));
  Require(entry != nullptr && entry() != nullptr, name,
          " defines no oarlock_parser; see framework/data/parser_abi.h");
  const OarlockParser& parser = *entry();
  Require(parser.abi == OARLOCK_PARSER_ABI, name, " was built for version ", parser.abi,
          " of the parser interface, but this is version ", int{OARLOCK_PARSER_ABI});
  Require((parser.parse_line == nullptr) != (parser.parse_file == nullptr), name,
          " must set either parse_line or parse_file");
  return parser;
}

// No exception may pass through the plug-in, so a row's first fault is kept until the row ends.
struct Sink : OarlockRows {
  Sink(RowBuilder& builder, ParsedPiece& parsed, int64_t budget, bool rows_are_lines)
      : OarlockRows{AddIds, AddFloats, SetField, EndRow, RejectRow},
        rows(builder),
        result(parsed),
        max_bad_rows(budget),
        count_rows(rows_are_lines) {
    rows.BeginRow();
  }

  template <class Body>
  static void Guarded(OarlockRows* base, const Body& body) {
    Sink& sink = *static_cast<Sink*>(base);
    sink.open = true;
    try {
      if (!sink.fault) body(sink.rows, sink);
    } catch (const std::exception& error) {
      sink.fault = CauseOf(error);
    }
  }

  static void RequireSlot(const RowBuilder& rows, size_t slot, bool is_float) {
    const std::vector<FeedSlot>& slots = rows.desc().slots;
    Require(slot < slots.size(), "the parser gave values for slot index ", slot, ", but there are ",
            slots.size(), " slots");
    if (slots[slot].is_float != is_float)
      Fail(rows.SlotTitle(slot), " cannot take the parser's ", is_float ? "floats" : "ids");
  }

  static void AddIds(OarlockRows* base, size_t slot, const uint64_t* ids, size_t count) {
    Guarded(base, [&](RowBuilder& rows, Sink&) {
      RequireSlot(rows, slot, false);
      for (const uint64_t id : std::span(ids, count)) rows.Add(kRowFields + slot, id);
    });
  }

  static void AddFloats(OarlockRows* base, size_t slot, const float* values, size_t count) {
    Guarded(base, [&](RowBuilder& rows, Sink&) {
      RequireSlot(rows, slot, true);
      for (const float value : std::span(values, count)) {
        if (!std::isfinite(value)) FailValue(rows, slot, ToString(value));
        rows.Add(kRowFields + slot, FloatBits(value));
      }
    });
  }

  static void SetField(OarlockRows* base, int field, const char* text, size_t size) {
    Guarded(base, [&](RowBuilder& rows, Sink&) {
      Require(field >= kIdField && field <= kKeyField, "the parser set the unknown field ", field);
      AddPrefix(static_cast<RowField>(field), {text, size}, rows);
    });
  }

  static void EndRow(OarlockRows* base) {
    Guarded(base, [](RowBuilder& rows, Sink& sink) { rows.EndRow(sink.result.lines); });
    Sink& sink = *static_cast<Sink*>(base);
    if (sink.fault && !sink.over_budget())
      sink.result.bad_rows.push_back({sink.result.lines, *sink.fault, sink.line});
    sink.fault.reset();
    sink.open = false;
    sink.rows.BeginRow();
    ++sink.ended;
    if (sink.count_rows) ++sink.result.lines;
  }

  static void RejectRow(OarlockRows* base, const char* reason) {
    static_cast<Sink*>(base)->fault = reason != nullptr ? reason : "the parser rejected it";
    EndRow(base);
  }

  bool over_budget() const { return std::ssize(result.bad_rows) > max_bad_rows; }

  RowBuilder& rows;
  ParsedPiece& result;
  int64_t max_bad_rows;
  bool count_rows;
  std::string line;
  std::optional<std::string> fault;
  bool open = false;
  int64_t ended = 0;
};

class PluginParser final : public RowParser {
 public:
  PluginParser(const FeedDesc& desc, const Names& files)
      : name_(desc.parser_library), files_(files), plugin_(Load(name_)) {
    for (const FeedSlot& slot : desc.slots)
      slots_.push_back({slot.name.c_str(), slot.is_float ? 1 : 0, slot.used ? 1 : 0});
    if (plugin_.open != nullptr) state_ = plugin_.open(slots_.data(), slots_.size());
  }
  ~PluginParser() override {
    if (plugin_.close != nullptr) plugin_.close(state_);
  }

  void Parse(const FilePiece& piece, int64_t max_bad_rows, RowBuilder& rows,
             ParsedPiece& result) override {
    Sink sink(rows, result, max_bad_rows, plugin_.parse_file != nullptr);
    const auto succeeded = [&](const char* message) {
      if (message == nullptr && sink.open) message = "it left a row unfinished";
      if (message != nullptr)
        result.failure = {result.lines, Cat("the parser ", name_, " failed: ", message)};
      return message == nullptr;
    };
    if (plugin_.parse_file != nullptr) {
      succeeded(plugin_.parse_file(state_, files_[piece.file].c_str(), piece.bytes.data(),
                                   piece.bytes.size(), &sink));
      return;
    }
    for (std::string_view text = piece.bytes; !text.empty() && !sink.over_budget();
         ++result.lines) {
      sink.line = TakeLine(text);
      if (sink.line.find_first_not_of(" \t") == std::string::npos) continue;
      sink.ended = 0;
      if (!succeeded(plugin_.parse_line(state_, sink.line.c_str(), sink.line.size(), &sink)))
        return;
      if (sink.ended == 0) Sink::RejectRow(&sink, "the parser made no row of this line");
    }
  }

 private:
  std::string name_;
  const Names& files_;
  const OarlockParser& plugin_;
  std::vector<OarlockSlot> slots_;
  void* state_ = nullptr;
};

}  // namespace

std::unique_ptr<RowParser> NewPluginParser(const FeedDesc& desc, const Names& files) {
  return std::make_unique<PluginParser>(desc, files);
}

bool PluginTakesWholeFiles(const FeedDesc& desc) {
  return Load(desc.parser_library).parse_file != nullptr;
}

}  // namespace oarlock
