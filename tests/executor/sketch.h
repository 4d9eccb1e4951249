// Small programs for tests.
#pragma once

#include "tests/expectations.h"
#include "tests/harness/op_harness.h"
#include "tests/harness/program_checks.h"

namespace oarlock::harness {

struct Sketch : Trial {
  void In(const std::string& name, const Value& value) { Feed(name, value.ToVariable()); }

  // In the current block, unless it is already visible there.
  std::string Var(const std::string& name,
                  const VarDesc& var = {.type = {DataType::kFloat32, {kUnknown, kUnknown}}}) {
    if (program.FindVar(block, name) == nullptr) program.blocks[block].vars[name] = var;
    return name;
  }
  void Stored(Scope& scope, const std::string& name, const Value& value) {
    Var(name, {.type = {value.dtype, value.dims}, .persistable = true});
    scope.Local(name) = value.ToVariable();
  }

  void Add(OpDesc op) {
    for (const std::string& name : op.AllOutputs()) Var(name);
    program.blocks[block].ops.push_back(std::move(op));
  }
  // An op with one output, Out. Returns its name.
  std::string Op(const std::string& type, Arguments inputs, Attributes attrs = {},
                 std::string out = "") {
    if (out.empty()) out = Cat(type, '_', count++);
    Add({type, std::move(inputs), {{"Out", {out}}}, std::move(attrs)});
    return out;
  }
  std::string Unary(const std::string& type, const std::string& x, const std::string& out = "") {
    return Op(type, {{"X", {x}}}, {}, out);
  }
  std::string Binary(const std::string& type, const std::string& x, const std::string& y,
                     const std::string& out = "") {
    return Op(type, {{"X", {x}}, {"Y", {y}}}, {}, out);
  }
  std::string Counter(int start) {
    return Op("fill_constant", {},
              {{"shape", Dims{1}}, {"dtype", DataType::kInt64}, {"value", start}},
              Var(Cat("counter_", count++), {.type = {DataType::kInt64, {1}}}));
  }

  // Returns the index of a sub-block that `fill` fills.
  Attribute Block(FunctionRef<void()> fill) {
    program.blocks.push_back({.parent = block});
    const int outer = std::exchange(block, static_cast<int>(program.blocks.size()) - 1);
    fill();
    return Attribute::BlockIndex(std::exchange(block, outer));
  }
  std::string Scopes() { return Var(Cat("scopes_", count++), {.kind = VarKind::kStepScopes}); }
  std::string Less(const std::string& a, const std::string& b, const std::string& out = "") {
    return Binary("less_than", a, b,
                  Var(out.empty() ? Cat("flag_", count++) : out, {.type = {DataType::kBool, {1}}}));
  }
  // Runs `body` with a counter that goes from 0 up to the variable `limit`.
  void Repeat(const std::string& limit, FunctionRef<void(const std::string&)> body) {
    const std::string i = Counter(0);
    const std::string going = Less(i, limit);
    const Attribute inside = Block([&] {
      body(i);
      Less(Unary("increment", i, i), limit, going);
    });
    Add({"while", {{"Condition", {going}}}, {{"StepScopes", {Scopes()}}}, {{"sub_block", inside}}});
  }
  void If(const std::string& condition, FunctionRef<void()> body) {
    const Attribute inside = Block(body);
    Add({"conditional_block",
         {{"Cond", {condition}}},
         {{"Scope", {Scopes()}}},
         {{"sub_block", inside}, {"is_scalar_condition", true}}});
  }

  // The titles of the plan's steps.
  Names Steps(const RunOptions& options = {}, Purpose purpose = Purpose::kRun) const {
    const auto plan = Compile(program, RequestFor(program, {&feeds, 1}, fetch), options, purpose);
    Names titles;
    for (const Step& step : plan->steps()) titles.push_back(step.Title());
    return titles;
  }

  int block = 0;
  int count = 0;
};

inline Numbers ValuesOf(const Variable& variable) { return variable.tensor().ToVector<double>(); }

inline RunOptions On(const std::string& device) {
  RunOptions options;
  options.device = device;
  return options;
}

}  // namespace oarlock::harness
