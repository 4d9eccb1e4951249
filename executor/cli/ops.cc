#include <absl/strings/str_format.h>

#include "executor/cli/help.h"

DEFINE_bool(markdown, false, "print the whole op reference");

namespace oarlock::cli {
namespace {

std::string Doc(const OpInfo& info) {
  return info.forward != nullptr ? Cat("The gradient of ", info.forward->type, '.')
                                 : std::string(info.schema().doc);
}

// "cuda, cpu (float32, float64); onednn (float32)"
std::string Tiers(const OpInfo& info) {
  std::map<Library, std::set<DataType>> types;
  for (const Kernel& kernel : info.kernels) types[kernel.key.library].insert(kernel.key.dtype);
  Names groups;
  while (!types.empty()) {
    const std::set<DataType> shared = types.begin()->second;
    Names libraries;
    std::erase_if(types, [&](const auto& entry) {
      if (entry.second == shared) libraries.push_back(ToString(entry.first));
      return entry.second == shared;
    });
    groups.push_back(Cat(Join(libraries), " (",
                         shared.contains(DataType::kNone) ? "any type" : Join(shared), ')'));
  }
  return groups.empty() ? "none; it runs itself" : Join(groups, "; ");
}

std::string Describe(const OpInfo& info) {
  const Schema& schema = info.schema();
  const auto note = [](std::string_view doc) { return doc.empty() ? "\n" : Cat(": ", doc, '\n'); };
  std::string text = Cat("## ", info.type, "\n\n", Doc(info), "\n\n");
  for (const SlotSpec& slot : schema.slots) {
    if (slot.implicit) continue;
    text += Cat("- ", slot.is_output ? "output `" : "input `", slot.name, '`',
                slot.list != nullptr ? ", a list" : "",
                slot.optional && !slot.is_output ? ", optional" : "",
                slot.sparse ? ", may be a SelectedRows" : "", note(slot.doc));
  }
  for (const AttrSpec& attr : schema.attrs) {
    text +=
        Cat("- attribute `", attr.name, attr.required ? "`, required" : Cat(" = ", attr.value, '`'),
            attr.choices.empty() ? "" : Cat(", one of ", Attribute(attr.choices)), note(attr.doc));
  }
  text += Cat("- kernels: ", Tiers(info), '\n');
  if (info.gradient != nullptr || schema.gradient_maker) {
    text += Cat("- gradient: ",
                info.gradient != nullptr ? Cat('`', info.gradient->type, '`') : "made of other ops",
                '\n');
  }
  return text;
}

void Ops(Invocation& invocation) {
  const Registry& registry = Registry::Get();
  if (!invocation.argument.empty()) {
    const OpInfo* info = registry.Find(invocation.argument);
    if (info != nullptr) return Print(Describe(*info));
    Names types;
    for (const auto& entry : registry.ops()) types.push_back(entry.first);
    Fail("there is no op type ", Quoted(invocation.argument),
         Suggestion(invocation.argument, types));
  }
  std::string text = FLAGS_markdown
                         ? "# Ops\n\n`oarlock ops --markdown` writes this page from the registry.\n"
                         : "";
  for (const auto& [type, info] : registry.ops()) {
    if (!FLAGS_markdown) text += absl::StrFormat("%-36s %s\n", type, Doc(info));
    if (FLAGS_markdown && info.forward == nullptr) text += '\n' + Describe(info);
  }
  Print(text);
}

}  // namespace

Command OpsCommand() {
  return {"ops",
          "[TYPE]",
          "Lists the op types, or describes one.",
          "A description gives the op's slots, attributes, kernels and gradient.",
          {{"Flags", "markdown op_library"}},
          &Ops};
}

}  // namespace oarlock::cli
