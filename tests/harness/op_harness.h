// Tests an op from one table row. Each row becomes a GoogleTest test, which
//   - compares the plain CPU kernel's outputs with the expected ones;
//   - compares the static check's shapes with those of the run;
//   - runs every other tier, and the simulated device, against the plain CPU kernel;
//   - checks the gradient of each float input against finite differences, on every tier;
//   - watches guard bands around all memory, which starts poisoned;
//   - runs the op and its gradient on a batch of no rows.
// One more test for each suite spoils its rows in every simple way (wrong_inputs.h).
//
//   OARLOCK_OP_TESTS(Scale) {
//     Row("scale").In("X", F32({2}, {1, 2})).Attr("scale", 3.0F).Out("Out", F32({2}, {3, 6}));
//   }
#pragma once

#include <deque>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "framework/program/program.h"

namespace oarlock::harness {

using Numbers = std::vector<double>;

// A tensor as a row gives it.
struct Value {
  // Adds a finer LoD level, given as offsets.
  Value Lod(Offsets offsets) const;
  // Makes it a SelectedRows.
  Value Rows(std::vector<int64_t> ids, int64_t table_height) const;
  Variable ToVariable() const;

  DataType dtype = DataType::kFloat32;
  Dims dims;
  std::optional<Numbers> numbers;  // an expected output without them is checked for shape alone
  std::vector<Offsets> lod;
  std::optional<std::vector<int64_t>> rows;
  int64_t height = 0;
};

// One number fills the whole tensor.
Value Of(DataType dtype, const Dims& dims, Numbers numbers);
Value F32(const Dims& dims, Numbers numbers);
Value F64(const Dims& dims, Numbers numbers);
Value I32(const Dims& dims, Numbers numbers);
Value I64(const Dims& dims, Numbers numbers);
Value Bool(const Dims& dims, Numbers numbers);
// Distinct float32 values spread over (low, high), in an order that is the same on every run.
Value Noise(const Dims& dims, double low = -1, double high = 1);
Value Shape(const Dims& dims, DataType dtype = DataType::kFloat32);

struct OpRow {
  // Naming a slot again adds to its list.
  OpRow& In(const std::string& slot, Value value);
  OpRow& Attr(const std::string& name, Attribute value);
  OpRow& Out(const std::string& slot, Value expected);
  // An output that is only compared between tiers.
  OpRow& Out(const std::string& slot);

  // For gradients that are not derivatives: the one expected for this input, where every Out@GRAD
  // is 1. It takes the place of finite differences.
  OpRow& Grad(const std::string& slot, Value expected);
  // The input slots whose rows are the batch. By default that is every input with as many rows as
  // the first, or as it has sequences. With no slots, the op is not run on an empty batch.
  OpRow& Batch(Names slots);
  // The op must be refused, with this text in the message.
  OpRow& Fails(std::string text);
  // Relative and absolute, for float32; other float types scale it.
  OpRow& Tolerance(double value);

  struct Argument {
    std::string slot;
    std::optional<Value> value;
  };
  std::string type;
  std::source_location where;
  std::vector<Argument> inputs, outputs, grads;
  Attributes attrs;
  std::optional<Names> batch;
  std::string failure;
  double tolerance = 1e-5;
};

// Adds a row to the suite that is being declared.
OpRow& Row(std::string type, std::source_location where = std::source_location::current());

bool AddSuite(const char* name, void (*declare)());

}  // namespace oarlock::harness

// Followed by the body of a function that calls Row. Use it inside namespace oarlock::harness.
#define OARLOCK_OP_TESTS(suite)                                    \
  static void DeclareRowsOf##suite();                              \
  [[maybe_unused]] static const bool kHasRowsOf##suite =           \
      ::oarlock::harness::AddSuite(#suite, &DeclareRowsOf##suite); \
  static void DeclareRowsOf##suite()
