// Rows, and the program that makes tests of them.
#include "tests/harness/op_harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "executor/runtime/plugins.h"
#include "kernels/tensor/cast.h"
#include "tests/harness/row_checks.h"

namespace oarlock::harness {
namespace {

struct Suite {
  const char* name;
  void (*declare)();
  std::deque<OpRow> rows;
};

std::deque<Suite>& Suites() {
  static std::deque<Suite> suites;
  return suites;
}

Suite* declaring = nullptr;

class BodyTest final : public testing::Test {
 public:
  explicit BodyTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void AddTest(const Suite& suite, const std::string& name, const std::source_location& where,
             const std::function<void()>& body) {
  testing::RegisterTest(suite.name, name.c_str(), nullptr, nullptr, where.file_name(),
                        static_cast<int>(where.line()),
                        [body]() -> testing::Test* { return new BodyTest(body); });
}

void CheckOnGpu(const Suite& suite) {
  try {
    LeaseDevice({"cuda"});
  } catch (const Error& error) {
    GTEST_SKIP() << "the cuda and cudnn tiers did not run: " << error.what();
  }
  for (const OpRow& row : suite.rows) CheckRowOnGpu(row);
}

void Sweep(const Suite& suite) {
  int64_t count = 0;
  for (const OpRow& row : suite.rows) count += SweepRow(row);
  testing::Test::RecordProperty("variants", count);
}

void AddTests() {
  for (Suite& suite : Suites()) {
    declaring = &suite;
    suite.declare();
    for (size_t i = 0; i < suite.rows.size(); ++i) {
      const OpRow& row = suite.rows[i];
      AddTest(suite, Cat(row.type, '_', i), row.where, [&row] { CheckRow(row); });
    }
    if (suite.rows.empty()) continue;
    AddTest(suite, "wrong_inputs", suite.rows[0].where, [&suite] { Sweep(suite); });
    AddTest(suite, "on_gpu", suite.rows[0].where, [&suite] { CheckOnGpu(suite); });
  }
}

}  // namespace

Value Value::Lod(Offsets offsets) const {
  Value changed = *this;
  changed.lod.push_back(std::move(offsets));
  return changed;
}

Value Value::Rows(std::vector<int64_t> ids, int64_t table_height) const {
  Value changed = *this;
  changed.rows = std::move(ids);
  changed.height = table_height;
  return changed;
}

Variable Value::ToVariable() const {
  Numbers all = numbers.value_or(Numbers{0});
  if (all.size() == 1) all.assign(dims.numel(), double{all[0]});
  Require(std::ssize(all) == dims.numel(), all.size(), " numbers do not fill dims ", dims);
  Tensor tensor(dtype, dims);
  Context host;
  Cast(host, DataType::kFloat64, all.data(), dtype, tensor.mutable_raw(), dims.numel());
  if (!lod.empty()) tensor.set_lod(LoD(lod));
  if (rows) return SelectedRows{Tensor::FromVector(*rows), tensor, height};
  return tensor;
}

Value Of(DataType dtype, const Dims& dims, Numbers numbers) {
  return {dtype, dims, std::move(numbers)};
}
Value F32(const Dims& dims, Numbers numbers) {
  return Of(DataType::kFloat32, dims, std::move(numbers));
}
Value F64(const Dims& dims, Numbers numbers) {
  return Of(DataType::kFloat64, dims, std::move(numbers));
}
Value I32(const Dims& dims, Numbers numbers) {
  return Of(DataType::kInt32, dims, std::move(numbers));
}
Value I64(const Dims& dims, Numbers numbers) {
  return Of(DataType::kInt64, dims, std::move(numbers));
}
Value Bool(const Dims& dims, Numbers numbers) {
  return Of(DataType::kBool, dims, std::move(numbers));
}
Value Shape(const Dims& dims, DataType dtype) { return {dtype, dims}; }

Value Noise(const Dims& dims, double low, double high) {
  Numbers numbers(dims.numel());
  std::mt19937 random(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<float>(low + (high - low) * (static_cast<double>(i) + 0.37) /
                                              static_cast<double>(numbers.size()));
    std::swap(numbers[i], numbers[random() % (i + 1)]);
  }
  return F32(dims, std::move(numbers));
}

OpRow& OpRow::In(const std::string& slot, Value value) {
  inputs.push_back({slot, std::move(value)});
  return *this;
}

OpRow& OpRow::Attr(const std::string& name, Attribute value) {
  attrs[name] = std::move(value);
  return *this;
}

OpRow& OpRow::Out(const std::string& slot, Value expected) {
  outputs.push_back({slot, std::move(expected)});
  return *this;
}

OpRow& OpRow::Out(const std::string& slot) {
  outputs.push_back({slot});
  return *this;
}

OpRow& OpRow::Grad(const std::string& slot, Value expected) {
  grads.push_back({slot, std::move(expected)});
  return *this;
}

OpRow& OpRow::Batch(Names slots) {
  batch = std::move(slots);
  return *this;
}

OpRow& OpRow::Fails(std::string text) {
  failure = std::move(text);
  return *this;
}

OpRow& OpRow::Tolerance(double value) {
  tolerance = value;
  return *this;
}

OpRow& Row(std::string type, std::source_location where) {
  return declaring->rows.emplace_back(std::move(type), where);
}

bool AddSuite(const char* name, void (*declare)()) {
  Suites().push_back({name, declare});
  return true;
}

}  // namespace oarlock::harness

// Arguments other than GoogleTest's are op libraries to load.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    for (const char* library : std::span(argv + 1, argv + argc)) oarlock::LoadOpLibrary(library);
    oarlock::harness::AddTests();
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
  return RUN_ALL_TESTS();
}
