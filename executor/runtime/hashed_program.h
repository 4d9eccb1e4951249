// Rewrites programs for hashed tables, and back.
#pragma once

#include <map>

#include "framework/program/program.h"
#include "framework/tensor/scope.h"

namespace oarlock {

class HashedTable;

// The variable of the scope that holds a hashed table.
std::string TableVariable(const std::string& table);

// Null if the scope holds no hashed table of that name.
const HashedTable* FindTable(Scope& scope, const std::string& table);

// The variables that the program's look-ups read rows from, each once.
Names Embeddings(const Program& program);
// The tables that a rewritten program pulls from.
Names PulledTables(const Program& program);

struct Hashing {
  bool trains = false;  // otherwise its optimizer goes
  bool sharded = false;
  int64_t counts = 0;  // the leading columns that add up shows and clicks
};

// Puts a hashed_pull before the look-ups of `table` and a hashed_push after its optimizer. Returns
// the variables that are no longer stored, as they were declared: the table, then its state.
std::vector<std::pair<std::string, VarDesc>> HashTable(Program& program, const std::string& table,
                                                       const Hashing& how);

// Gives the forward part its plain look-ups again, of tables with no declared height.
void UnhashTables(Program& program);

}  // namespace oarlock
