#include "executor/plan/explain.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

void Append(const Plan& plan, int depth, std::vector<ExplainedStep>& list) {
  for (const Step& step : plan.constant_steps()) list.push_back({&plan, &step, depth, true});
  for (const Step& step : plan.steps()) {
    list.push_back({&plan, &step, depth, false});
    const auto* op = dynamic_cast<const BlockOperator*>(step.op.get());
    if (op != nullptr) Append(dynamic_cast<const Plan&>(op->block()), depth + 1, list);
  }
}

// "fused_dense = mul + elementwise_add + relu"
std::string Heading(const Step& step) {
  if (step.members.size() < 2) return step.Title();
  std::vector<std::pair<std::string, int>> counts;
  for (const Origin& member : step.members) {
    auto entry = std::ranges::find(counts, member.type, &decltype(counts)::value_type::first);
    if (entry == counts.end()) entry = counts.insert(entry, {member.type, 0});
    ++entry->second;
  }
  Names parts;
  for (const auto& [type, count] : counts)
    parts.push_back(count > 1 ? Cat(count, " x ", type) : type);
  return Cat(step.Title(), " = ", Join(parts, " + "));
}

std::string Describe(const Plan& plan, Slot slot) {
  const Variable& prototype = plan.Prototype(slot);
  return Cat(Quoted(plan.Name(slot)), ' ', prototype);
}

// In a quoted label, backslashes start escapes and ampersands start entities. Graphviz refuses a
// very long one.
std::string DotLabel(const Names& lines) {
  constexpr size_t kLongestLine = 500;
  Names escaped;
  for (const std::string& line : lines) {
    const std::string shown =
        line.size() > kLongestLine ? line.substr(0, kLongestLine) + "..." : line;
    escaped.push_back(
        absl::StrReplaceAll(Printable(shown), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}));
  }
  return Cat('"', Join(escaped, "\\n"), '"');
}

}  // namespace

std::vector<ExplainedStep> ListSteps(const Plan& plan) {
  std::vector<ExplainedStep> list;
  Append(plan, 0, list);
  return list;
}

std::string ExplainAsText(const Plan& plan) {
  constexpr size_t kShown = 3;
  std::string text;
  int number = 0;
  for (const auto& [owner, step, depth, constant] : ListSteps(plan)) {
    const std::string indent(size_t{4} * depth, ' ');
    text += absl::StrFormat("%s%4d  %-6s  %s%s\n", indent, number++, step->KernelName(),
                            Heading(*step), constant ? " (once)" : "");
    const std::vector<Use>& outputs = step->op->outputs();
    for (const Use& use : std::span(outputs).first(std::min(kShown, outputs.size()))) {
      if (!use.variable.empty())
        text += Cat(indent, "              -> ", Describe(*owner, *use.slot), '\n');
    }
    if (outputs.size() > kShown)
      text += Cat(indent, "              -> and ", outputs.size() - kShown, " more\n");
    if (!step->refusals.empty())
      text += Cat(indent, "              not ", Join(step->refusals, "; not "), '\n');
  }
  return text;
}

std::string ExplainAsDot(const Plan& plan) {
  std::string text = "digraph plan {\n  node [shape=box];\n";
  std::map<std::pair<const Plan*, int>, std::string> writers;
  int number = 0;
  for (const auto& [owner, step, depth, constant] : ListSteps(plan)) {
    const std::string node = Cat("step", number++);
    text += Cat("  ", node, " [label=", DotLabel({Heading(*step), step->KernelName()}),
                ", tooltip=", DotLabel(step->refusals), depth > 0 ? ", style=rounded" : "", "];\n");
    for (const Use& use : step->op->inputs()) {
      std::string& writer = writers[{owner, use.slot->index}];
      if (writer.empty()) {
        writer = Cat("value", writers.size());
        text += Cat("  ", writer, " [shape=ellipse, label=", DotLabel({use.variable}), "];\n");
      }
      text += Cat("  ", writer, " -> ", node, " [label=", DotLabel({Describe(*owner, *use.slot)}),
                  "];\n");
    }
    for (const Use& use : step->op->outputs()) writers[{owner, use.slot->index}] = node;
  }
  return text + "}\n";
}

}  // namespace oarlock
