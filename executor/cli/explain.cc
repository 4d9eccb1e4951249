// `check` and `explain`: planning without parameters or data.
#include "executor/plan/explain.h"

#include "executor/cli/data_flags.h"
#include "executor/cli/signature.h"
#include "executor/cli/table_flags.h"
#include "executor/runtime/trainer.h"

DEFINE_bool(dot, false, "print a Graphviz graph");

namespace oarlock::cli {
namespace {

// What is written last and never read, for a program that names no results.
Names LooseEnds(const Program& program) {
  std::set<std::string> ends;
  for (const OpDesc& op : program.blocks[0].ops) {
    for (const std::string& name : op.AllInputs()) ends.erase(name);
    for (const std::string& name : op.AllOutputs()) ends.insert(name);
  }
  return {ends.begin(), ends.end()};
}

// As `train` would make it if the program has gradients, else as `run` would.
std::shared_ptr<const Plan> PlanOf(Program program, const Path& model, const RunOptions& options,
                                   bool every_op) {
  const bool trains = std::ranges::any_of(program.blocks[0].ops, [](const OpDesc& op) {
    return (op.role() & (kRoleBackward | kRoleOptimize)) != 0;
  });
  const Names inputs = UnwrittenInputs(program);
  Names fetch = FetchNames(program);
  if (fetch.empty())
    fetch = every_op || LossName(program).empty() ? LooseEnds(program) : Names{LossName(program)};
  BlockRequest request = RequestFor(program, {}, fetch);
  if (HasDescriptor(model) && !inputs.empty()) {
    FeedDesc desc = DescriptorFor(model, &program);
    BindReader(program, desc);
  } else {
    for (const std::string& name : inputs) {
      const VarDesc* var = program.FindVar(0, name);
      if (var == nullptr || !var->unsupported.empty()) continue;  // which the check reports
      request.inputs.push_back({name, var->Prototype()});
    }
  }
  return Compile(program, request, options, trains ? Purpose::kTrain : Purpose::kScore);
}

void Check(Invocation& invocation) {
  const Path path = invocation.argument;
  std::vector<Path> programs = {path};
  if (std::filesystem::exists(path / "main_program")) {
    programs = {path / "main_program", path / "startup_program", path / "test_program"};
    std::erase_if(programs, [](const Path& file) { return !std::filesystem::exists(file); });
  }
  for (const Path& file : programs) {
    const Program program = Model::Load(file).program;
    const auto plan =
        Within(file.string(), [&] { return PlanOf(program, file, invocation.options, true); });
    size_t ops = 0;
    for (const BlockDesc& block : program.blocks) ops += block.ops.size();
    Print(Cat(file.string(), ": ok, ", ops, " ops in ", ListSteps(*plan).size(), " steps\n",
              Signature(program)));
  }
}

Program ProgramToExplain(const Path& path) {
  const bool has_main = std::filesystem::exists(path / "main_program");
  const TableOptions tables = TableOptionsFromFlags();
  if (tables.hashed.empty() && !std::filesystem::exists(path / "startup_program"))
    return Model::Load(has_main ? path / "main_program" : path).program;
  Job job = Job::Load(path);
  Scope scope;
  HashedTables(scope, tables, 0).Adopt(job.main, job.startup, nullptr);
  return job.main;
}

void Explain(Invocation& invocation) {
  const Path path = invocation.argument;
  const auto plan = PlanOf(ProgramToExplain(path), path, invocation.options, false);
  Print(FLAGS_dot ? ExplainAsDot(*plan) : ExplainAsText(*plan));
  Report& steps = invocation.report["plan"] = Report::array();
  for (const auto& [owner, step, depth, constant] : ListSteps(*plan)) {
    Names ops;
    for (const Origin& member : step->members) ops.push_back(member.type);
    steps.push_back({{"ops", ops},
                     {"kernel", step->KernelName()},
                     {"step", step->Title()},
                     {"refusals", step->refusals},
                     {"depth", depth},
                     {"once", constant}});
  }
}

}  // namespace

Command CheckCommand() {
  return {"check",
          "MODEL",
          "Says whether a model or a job can run, and what it takes and gives.",
          "It needs no parameters and no data, and lists every missing op, kernel and variable at\n"
          "once. In an input's dims, -1 is any size.",
          {{"Flags", "fetch feed_desc use_slots threads report"}, kPlanFlags},
          &Check};
}

Command ExplainCommand() {
  return {"explain",
          "MODEL",
          "Prints each step of the plan, its kernel, and why the others lost.",
          "It needs no parameters, no data and no GPU. Of a job, it explains main_program.",
          {{"Flags", "dot hashed_table fetch feed_desc use_slots threads report"}, kPlanFlags},
          &Explain};
}

}  // namespace oarlock::cli
