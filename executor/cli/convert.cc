#include "executor/cli/convert_data.h"
#include "executor/cli/data_flags.h"
#include "executor/runtime/hashed_program.h"
#include "executor/runtime/inference_model.h"
#include "framework/base/causes.h"
#include "framework/program/model_files.h"
#include "framework/program/save_model.h"

DEFINE_string(
    layout, "",
    "of a model: combined or separate for a folder, binary or text for the program alone");
DEFINE_string(feed_vars, "", "the inputs of the pruned model; by default the data that it needs");

namespace oarlock::cli {
namespace {

std::string LayoutFor(const Path& output) {
  if (!FLAGS_layout.empty()) return FLAGS_layout;
  const Path extension = output.extension();
  if (extension == ".pbtxt" || extension == ".prototxt" || extension == ".txt") return "text";
  const bool program =
      extension == ".pdmodel" || extension == ".pb" || output.filename() == "__model__";
  return program ? "binary" : "combined";
}

void ConvertModel(const Path& source, const Path& output) {
  const std::string layout = LayoutFor(output);
  const bool alone = layout == "binary" || layout == "text";
  RequireUsage(alone || layout == "combined" || layout == "separate",
               "--layout must be combined, separate, binary or text");
  RequireUsage(output.extension() != ".json", "convert reads PIR JSON, but does not write it");
  const Model model = Model::Load(source, FLAGS_params);
  Require(PulledTables(model.program).empty() || (alone && FLAGS_fetch.empty()), source.string(),
          " has hashed tables, which Paddle's layouts cannot hold; `oarlock export` writes them");
  const bool prunes = !FLAGS_fetch.empty() || !FLAGS_feed_vars.empty();
  // Model::Load leaves out the ops that make Paddle's readers, which a plain copy must keep.
  const Program program =
      prunes ? PruneForInference(model.program, Items(FLAGS_feed_vars), FetchNames(model.program))
             : LoadProgram(FindModel(source).program);
  Names parameters;
  if (alone) {
    const std::string bytes =
        SerializeProgram(program, layout == "text" ? Encoding::kText : Encoding::kBinary);
    WriteFileAtomically(output, [&](File& file) { file.Write(bytes); });
  } else {
    for (const auto& [name, var] : program.StoredVars()) parameters.push_back(name);
    Scope scope;
    model.LoadInto(scope, parameters);
    SaveModel(program, scope, output,
              layout == "combined" ? ModelLayout::kCombined : ModelLayout::kSeparate);
  }
  Print(Cat("wrote ", output.string(), ": ", program.blocks[0].ops.size(), " ops, ",
            alone ? "without" : Cat(parameters.size()),
            " parameters\ninputs: ", Printable(Join(UnwrittenInputs(program))),
            "\noutputs: ", Printable(Join(program.FetchNames())), '\n'));
}

void Convert(Invocation& invocation) {
  RequireUsage(!invocation.argument.empty() || !FLAGS_data.empty(),
               "convert needs a MODEL or --data");
  RequireUsage(!FLAGS_output.empty(), "convert needs --output");
  if (!FLAGS_data.empty()) return ConvertData(invocation);
  ConvertModel(invocation.argument, FLAGS_output);
}

}  // namespace

Command ConvertCommand() {
  return {
      "convert",
      "[MODEL]",
      "Writes a model in another layout, or data in another format.",
      "For a model, --output is a folder, which also gets its parameters, or a .pdmodel or .pbtxt\n"
      "file for the program alone. --fetch and --feed_vars prune a job or a model for inference.\n"
      "For --data, --output is a binary dataset, or MultiSlot text if its name ends in .txt.",
      {{"Flags", "output threads seed report"},
       {"For a model", "layout params fetch feed_vars"},
       {"For data", "to_text output_desc"},
       kDataFlags,
       kDatasetFlags},
      &Convert};
}

}  // namespace oarlock::cli
