#include "executor/cli/command.h"
#include "executor/cli/signature.h"
#include "framework/base/causes.h"
#include "framework/program/model_files.h"
#include "framework/tensor/print.h"
#include "framework/tensor/stream.h"
#include "operators/sparse/table_file.h"

DEFINE_int32(digits, 6, "digits after the point");
DEFINE_int64(threshold, 100, "a tensor with more elements shows only its edges");
DEFINE_int64(edge_items, 3, "elements shown at each edge");
DEFINE_int32(line_width, 100, "characters in a line");
DEFINE_bool(scientific, false, "print exponents");

namespace oarlock::cli {
namespace {

void PrintVariable(const std::string& name, const Variable& variable) {
  const PrintOptions options{FLAGS_digits, FLAGS_threshold, FLAGS_edge_items, FLAGS_line_width,
                             FLAGS_scientific};
  Print(Cat(Printable(name), ": ", variable, '\n', FormatValues(variable.tensor(), options), '\n'));
}

void PrintProgram(const Program& program) {
  std::string text = Cat("version ", program.version, '\n', Signature(program));
  for (size_t index = 0; index < program.blocks.size(); ++index) {
    const BlockDesc& block = program.blocks[index];
    text += Cat("block ", index, index > 0 ? Cat(", inside block ", block.parent) : "", '\n');
    for (const auto& [name, var] : block.vars) {
      text += Cat("  var ", Quoted(name), ": ",
                  var.unsupported.empty() ? Cat(var.Prototype()) : var.unsupported,
                  var.persistable ? ", persistable\n" : "\n");
    }
    for (size_t i = 0; i < block.ops.size(); ++i) text += Cat("  op ", i, ": ", block.ops[i], '\n');
  }
  Print(text);
}

// A combined file holds no names, but the program beside it does.
Names NamesBeside(const Path& params) {
  Names names;
  for (const Path& program :
       {Path(params).replace_extension(".pdmodel"), params.parent_path() / "__model__"}) {
    if (!std::filesystem::exists(program) ||
        FindModel(program).params.filename() != params.filename())
      continue;
    for (const auto& [name, var] : LoadProgram(program).StoredVars()) names.push_back(name);
    break;
  }
  return names;
}

void PrintParameters(const Path& path) {
  const Names names = NamesBeside(path);
  StreamReader reader(path);
  for (size_t i = 0; reader.remaining() > 0; ++i) {
    const Tensor tensor = Within(path.string(), [&] { return reader.ReadTensor(); });
    const bool alone = i == 0 && reader.remaining() == 0;
    PrintVariable(i < names.size() ? names[i]
                  : alone          ? path.filename().string()
                                   : Cat("tensor ", i),
                  tensor);
  }
}

void Inspect(Invocation& invocation) {
  RequireUsage(FLAGS_digits >= 0 && FLAGS_digits <= 99 && FLAGS_edge_items > 0,
               "--digits must be from 0 to 99, and --edge_items positive");
  const Path path = invocation.argument;
  std::string start(4, '?');
  if (std::filesystem::is_regular_file(path)) File(path, "rb").Read(start.data(), start.size());
  if (start.starts_with("PK")) {
    for (const auto& [name, variable] : ReadNpz(path)) PrintVariable(name, variable);
  } else if (path.extension() == kTableExtension) {
    const TableFile table(path);
    Print(Cat("a hashed table of ", table.rows(), " rows, and ", table.candidates(),
              " ids that wait for admission\n"));
    for (const TableColumn& column : table.columns())
      Print(Cat("  ", Printable(column.name), ": float32[", column.width, "]\n"));
  } else if (start == std::string(4, '\0')) {
    PrintParameters(path);
  } else {
    PrintProgram(LoadProgram(FindModel(path).program));
  }
}

}  // namespace

Command InspectCommand() {
  return {
      "inspect",
      "FILE",
      "Prints a program, a parameter file, a hashed table or an .npz file.",
      "The kind of file is told from its contents. A model's folder or prefix shows its program.",
      {{"Flags", "digits threshold edge_items line_width scientific"}},
      &Inspect};
}

}  // namespace oarlock::cli
