// PIR's `if` and `while` yield values. Our blocks write the variables of the block around them.
#include <algorithm>

#include "framework/program/pir_translator.h"

namespace oarlock::pir {
namespace {

// An array is shared rather than copied, like the Python list that it stands for.
bool IsArray(const Translator& t, const std::string& name) {
  return t.Var(name).kind == VarKind::kTensorArray;
}

// Adds the op that runs block `index`, listing the outer variables that it reads and writes.
void EmitOwner(Translator& t, bool loops, const std::string& condition, int index) {
  const BlockDesc& block = t.program().blocks[index];
  std::set<std::string> reads;
  std::set<std::string> writes;
  for (const OpDesc& op : block.ops) {
    for (const std::string& name : op.AllInputs()) {
      if (!block.vars.contains(name)) reads.insert(name);
    }
    for (const std::string& name : op.AllOutputs()) {
      if (!block.vars.contains(name)) writes.insert(name);
    }
  }
  if (loops) reads.insert(writes.begin(), writes.end());
  OpDesc& op = t.Emit({loops ? "while" : "conditional_block",
                       {{loops ? "Condition" : "Cond", {condition}},
                        {loops ? "X" : "Input", {reads.begin(), reads.end()}}},
                       {{"Out", {writes.begin(), writes.end()}},
                        {loops ? "StepScopes" : "Scope", {t.Temporary({VarKind::kStepScopes})}}},
                       {{"sub_block", Attribute::BlockIndex(index)}}});
  if (!loops) op.attrs["is_scalar_condition"] = true;
}

}  // namespace

void TranslateIf(Translator& t, const Op& op) {
  Require(op.bodies.size() == 2, "it must have two regions");
  const int outer = t.block();
  const std::string holds = t.Input(op, 0);
  const std::string conditions[] = {holds, t.Compute("logical_not", {{"X", {holds}}})};
  int blocks[2];
  Names yielded[2];
  for (int side = 0; side < 2; ++side) {
    blocks[side] = t.OpenBlock();
    yielded[side] = t.AddOps(op.bodies[side]);
    Require(yielded[side].size() == op.results.size(), "a branch yields ", yielded[side].size(),
            " values for ", op.results.size(), " results");
    t.Enter(outer);
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    if (yielded[0][i] == yielded[1][i] && IsArray(t, yielded[0][i])) {
      t.Bind(op.results[i].id, {{yielded[0][i]}});
      continue;
    }
    Require(!op.results[i].is_list, "result ", i, " is a list");
    const std::string result = t.Declare(op, i).names[0];
    for (int side = 0; side < 2; ++side) {
      t.Enter(blocks[side]);
      t.Assign(yielded[side][i], result);
    }
    t.Enter(outer);
  }
  for (int side = 0; side < 2; ++side) EmitOwner(t, false, conditions[side], blocks[side]);
}

void TranslateWhile(Translator& t, const Op& op) {
  const size_t count = op.results.size();
  Require(op.bodies.size() == 1 && op.operands.size() == count + 1 &&
              op.bodies[0].arguments.size() == count,
          "it must have one region, and an operand and an argument for each result");
  const int outer = t.block();
  Names carried = {t.Compute("assign", {{"X", {t.Input(op, 0)}}})};  // the condition leads
  for (size_t i = 0; i < count; ++i) {
    Require(!op.results[i].is_list, "result ", i, " is a list");
    const std::string& first = t.Input(op, i + 1);
    const Value& value = IsArray(t, first) ? t.Bind(op.results[i].id, {{first}}) : t.Declare(op, i);
    carried.push_back(value.names[0]);
    t.Assign(first, carried.back());
    t.Bind(op.bodies[0].arguments[i].id, value);
  }
  const int body = t.OpenBlock();
  Names next = t.AddOps(op.bodies[0]);
  Require(next.size() == carried.size(), "its block yields ", next.size(), " values, not ",
          carried.size());
  // All take their next values at once, so one that moves to another's place is copied first.
  const std::set<std::string> places(carried.begin(), carried.end());
  for (size_t i = 0; i < next.size(); ++i) {
    if (next[i] != carried[i] && places.contains(next[i])) {
      next[i] = t.Compute("assign", {{"X", {next[i]}}});
    }
  }
  for (size_t i = 0; i < next.size(); ++i) t.Assign(next[i], carried[i]);
  t.Enter(outer);
  EmitOwner(t, true, carried[0], body);
}

}  // namespace oarlock::pir
