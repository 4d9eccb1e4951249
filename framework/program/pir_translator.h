// Turns PIR into a Program that Paddle 2.6 could have written. Each PIR value gets a variable,
// named after its op and number. The result of an in-place op shares its operand's variable.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "framework/program/pir_json.h"

namespace oarlock::pir {

// Fails with every op that has no translation.
Program Translate(const Block& root);

// What a PIR value became.
struct Value {
  Names names;  // one, unless it is a list
  // Its elements, if they are constant and few.
  std::optional<Attribute> constant;
  // If it is a stack of scalars that never change, those.
  Names parts;
};

class Translator {
 public:
  Program Run(const Block& root);

  // Null if it is left out.
  const Value* FindOperand(const Op& op, size_t index) const;
  const Value& Operand(const Op& op, size_t index) const;
  // The one variable of an operand.
  const std::string& Input(const Op& op, size_t index) const;
  const VarDesc& Var(const std::string& name) const;
  DataType TypeOf(const std::string& name) const { return Var(name).type.dtype; }
  // Whether no op writes over the value.
  bool IsSteady(int64_t id) const { return !overwritten_.contains(id); }
  bool IsUsed(int64_t id) const { return used_.contains(id); }

  // Gives a result its variables, in the current block.
  Value& Declare(const Op& op, size_t index);
  // The same, for an op with one result that is a tensor.
  const std::string& Output(const Op& op);
  Value& Bind(int64_t id, Value value);
  // A variable that is no PIR value.
  std::string Temporary(const VarDesc& like);
  std::string Temporary(DataType dtype, const Dims& dims);

  // The reference holds until the next op is added.
  OpDesc& Emit(OpDesc op);
  // Adds an op of one output, Out, and returns that: `out`, or else a new variable like X.
  std::string Compute(const std::string& type, Arguments inputs, Attributes attrs = {},
                      std::string out = "");
  void Assign(const std::string& from, const std::string& to);
  // `name` itself if it has that type.
  std::string Cast(const std::string& name, DataType dtype);
  // Translates `op` by the table's row for `name`.
  OpDesc& Apply(const Op& op, const std::string& name);

  // Opens a block inside the current one, and returns its index.
  int OpenBlock();
  // Translates the ops into the current block, and returns the variables that they yield.
  Names AddOps(const Block& block);
  void Enter(int block) { block_ = block; }
  int block() const { return block_; }
  const Program& program() const { return program_; }

 private:
  void Survey(const Block& block);
  void Add(const Op& op);
  bool AddBuiltin(const Op& op);
  void AddNamed(const Op& op, const std::string& name, VarDesc var);
  void AddFetch(const Op& op);
  void AddVariable(const std::string& name, VarDesc var);
  Names Scalars(const Value& value);
  void DropUnusedConstants();

  Program program_;
  int block_ = 0;
  std::map<int64_t, Value> values_;
  std::set<int64_t> overwritten_;
  std::set<int64_t> used_;
  std::map<int64_t, std::string> fetched_as_;
  std::map<std::string, int> home_;  // the block of each variable
  Names feeds_;
  std::multimap<int, std::string> fetches_;  // by column
  std::set<std::string> untranslated_;
};

using Translation = void (*)(Translator& t, const Op& op);

// Ops that become several, or that depend on their operands' types. Null if `name` is not one.
Translation FindComposite(const std::string& name);
void TranslateIf(Translator& t, const Op& op);
void TranslateWhile(Translator& t, const Op& op);

// With 32-bit numbers where they fit, which is what Paddle 2.6 takes for every attribute.
Attribute Narrowed(Attribute value);
// The attributes that give a fill_constant its value.
Attributes FillAttributes(const Attribute& value);

}  // namespace oarlock::pir
