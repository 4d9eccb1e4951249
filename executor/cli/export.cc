#include "executor/runtime/export.h"

#include "executor/cli/data_flags.h"
#include "framework/base/causes.h"

namespace oarlock::cli {
namespace {

void ExportModel(Invocation& invocation) {
  RequireUsage(!FLAGS_output.empty(), "export needs --output, a folder");
  const Path source = invocation.argument;
  const Model model = LoadModel(source);
  Names fetch = Items(FLAGS_fetch);
  if (fetch.empty()) fetch = ServedOutputs(model.program);
  // A job's test_program may leave out the auc op.
  if (fetch.empty()) fetch = ServedOutputs(Model::Load(source).program);
  RequireUsage(!fetch.empty(), "the program has no fetch or auc op; name its outputs with --fetch");
  std::optional<FeedDesc> desc;
  if (HasDescriptor(source)) desc = DescriptorFor(source, &model.program);
  Scope scope;
  model.LoadInto(scope, model.Parameters());
  Export(model.program, scope, desc ? &*desc : nullptr, fetch, FLAGS_output);
  Print(Cat(FLAGS_output, " computes ", Printable(Join(fetch)), '\n'));
}

}  // namespace

Command ExportCommand() {
  return {
      "export",
      "MODEL",
      "Writes all that serving needs into one folder.",
      "MODEL may be a job, with --params naming what `train --save` wrote. The folder holds the\n"
      "ops that --fetch needs, their weights, hashed tables without optimizer state, and the\n"
      "descriptor that turns raw rows into inputs. Give the descriptor's flags as in training.",
      {{"Flags", "params fetch output op_library"},
       {"The descriptor",
        "feed_desc batch_size use_slots parse_ins_id parse_content parse_logkey"}},
      &ExportModel};
}

}  // namespace oarlock::cli
