#include "tests/harness/wrong_inputs.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <functional>

#include "framework/op/registry.h"
#include "tests/harness/guarded_memory.h"
#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

constexpr int64_t kHuge = int64_t{1} << 62;
constexpr int64_t kNumbers[] = {-1, 0, 1, 2, 5, -7, 1000, INT32_MAX, kHuge, INT64_MIN};

struct Variant {
  std::string name;
  std::function<void(Trial&)> spoil;
};

OpDesc& OpOf(Trial& trial) { return trial.program.blocks[0].ops[0]; }

Value ValueOf(const Variable& variable) {
  const Tensor& tensor = variable.tensor();
  Value value{tensor.dtype(), tensor.dims(), tensor.ToVector<double>(), tensor.lod().ToVectors()};
  if (!variable.Is<SelectedRows>()) return value;
  const auto& sparse = variable.Get<SelectedRows>();
  return value.Rows(sparse.rows.ToVector<int64_t>(), sparse.height);
}

// Its numbers repeat to fill the new dims, and its last sequence takes up the change.
Value Resized(Value value, const Dims& dims) {
  const Numbers old = value.numbers.value();
  value.numbers = Numbers(dims.numel());
  for (size_t i = 0; i < value.numbers->size() && !old.empty(); ++i)
    (*value.numbers)[i] = old[i % old.size()];
  value.dims = dims;
  if (dims.empty()) return {value.dtype, dims, value.numbers};
  if (value.rows) value.rows->resize(dims[0]);
  if (value.lod.empty()) return value;
  for (int64_t& offset : value.lod.back()) offset = std::min(offset, dims[0]);
  if (value.lod.back().size() == 1) value.lod.clear();
  if (!value.lod.empty()) value.lod.back().back() = dims[0];
  return value;
}

std::vector<Value> WrongValues(const Value& value) {
  std::vector<Value> all{Resized(value, {}), Resized(value, {value.dims.numel()}),
                         Resized(value, value.dims.Concat({2})),
                         Resized(value, Dims{1}.Concat(value.dims))};
  for (int axis = 0; axis < value.dims.rank(); ++axis) {
    for (const int64_t size :
         {int64_t{0}, value.dims[axis] - 1, value.dims[axis] + 1, 40 * value.dims[axis]}) {
      if (size >= 0) all.push_back(Resized(value, value.dims.With(axis, size)));
    }
  }
  const auto add = [&](const auto& change) { change(all.emplace_back(value)); };
  for (const DataType dtype : {DataType::kFloat64, DataType::kFloat16, DataType::kInt32,
                               DataType::kInt64, DataType::kBool})
    add([&](Value& v) { v.dtype = dtype; });
  for (const double number : IsFloat(value.dtype) ? Numbers{NAN, -1e30, 1e30, 0}
                                                  : Numbers(kNumbers, std::end(kNumbers))) {
    if (value.dims.numel() == 0) break;
    add([&](Value& v) { v.numbers.value().back() = number; });
    add([&](Value& v) { v.numbers = Numbers{number}; });
  }
  if (value.dims.empty()) return all;
  const int64_t rows = value.dims[0];
  for (const std::vector<Offsets>& lod :
       std::vector<std::vector<Offsets>>{{},
                                         {{0, rows}},
                                         {{0, 0, 0, 0, 0, 0, rows, rows}},
                                         {{0, 0, 2}, {0, rows / 2, rows}},
                                         {{0, 1}, {0, 1}, {0, rows}}})
    add([&](Value& v) { v.lod = lod; });
  add([&](Value& v) { v = v.Rows(std::vector<int64_t>(rows, 999), 1000); });
  add([&](Value& v) { v.rows.reset(); });
  return all;
}

std::vector<Attribute> WrongAttributes(const AttrSpec& spec) {
  const Attribute& value = spec.value;
  std::vector<Attribute> all(spec.choices.begin(), spec.choices.end());
  const auto is = [&](auto... types) { return ((value.type == types) || ...); };
  if (is(Attribute::kBoolean)) return {!value.As<bool>()};
  if (is(Attribute::kInt, Attribute::kLong))
    return std::vector<Attribute>(kNumbers, std::end(kNumbers));
  if (is(Attribute::kFloat, Attribute::kFloat64)) return {0.0F, -1.0F, 2.0F, 1e30F, NAN};
  if (is(Attribute::kFloats, Attribute::kFloat64s))
    return {std::vector<float>(), std::vector{-1.0F}, std::vector(9, 0.0F), std::vector(2, 1e30F),
            std::vector(2, NAN)};
  if (!is(Attribute::kInts, Attribute::kLongs)) return all;
  const auto list = value.As<std::vector<int64_t>>();
  for (const int64_t number : kNumbers) {
    for (size_t i = 0; i <= list.size(); ++i) {
      std::vector<int64_t> changed = list;
      changed.resize(std::max(list.size(), i + 1));
      changed[i] = number;
      all.emplace_back(changed);
    }
    all.emplace_back(std::vector<int64_t>(list.size(), number));
  }
  for (size_t size = 0; size < list.size(); ++size)
    all.emplace_back(std::vector(list.begin(), list.begin() + std::ssize(list) - 1 - size));
  return all;
}

std::vector<Variant> VariantsOf(Trial trial) {
  std::vector<Variant> all;
  for (const auto& [name, feed] : trial.feeds) {
    if (!feed.has_tensor() || feed.tensor().numel() > 4096) return {};
    for (const Value& value : WrongValues(ValueOf(feed))) {
      const Numbers& numbers = value.numbers.value();
      all.push_back(
          {Cat(name, " as ", value.dtype, value.dims, value.rows ? " sparse" : "", " with LoD ",
               value.lod, " ending in ", numbers.empty() ? 0 : numbers.back()),
           [name, value](Trial& t) { t.Feed(name, value.ToVariable()); }});
    }
  }
  const auto op = CreateOperator(OpOf(trial), {&trial.program, 0});
  for (const AttrSpec& spec : op->schema().attrs) {
    for (const Attribute& value : WrongAttributes(spec))
      all.push_back({Cat(spec.name, " = ", value),
                     [name = spec.name, value](Trial& t) { OpOf(t).attrs[name] = value; }});
  }
  for (Arguments OpDesc::* side : {&OpDesc::inputs, &OpDesc::outputs}) {
    for (const auto& [slot, names] : OpOf(trial).*side) {
      if (names.empty()) continue;
      all.push_back({Cat("one variable less in ", slot), [=](Trial& t) {
                       std::erase(t.fetch, names.back());
                       (OpOf(t).*side)[slot].pop_back();
                     }});
      all.push_back({Cat("one variable more in ", slot),
                     [=](Trial& t) { (OpOf(t).*side)[slot].push_back(names[0]); }});
    }
  }
  return all;
}

// A huge attribute then fails to allocate, rather than filling the machine.
void LimitMemory() {
#ifndef __SANITIZE_ADDRESS__
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + (rlim_t{1} << 30);
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
#endif
}

void RunVariant(Trial trial, const Variant& variant) {
  RunOptions tuned;
  RunOptions plain = PlainCpu();
  for (RunOptions* options : {&plain, &tuned}) options->threads = 1;
  try {
    variant.spoil(trial);
    trial.Run(plain);
    Scope scope;
    Executor(scope, tuned).RunOnce(trial.program, trial.feeds, trial.fetch, Purpose::kPredict);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is as good as a result
  }
}

}  // namespace

int64_t ExpectNoCrashOnWrongInputs(const Trial& trial) {
  constexpr unsigned kSecondsEach = 20;
  const std::vector<Variant> variants = VariantsOf(trial);
  auto* next = static_cast<size_t*>(
      mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (; *next < variants.size(); ++*next) {
    const pid_t child = fork();
    if (child == 0) {
      LimitMemory();
      const ThreadBudget alone(1);
      const GuardedMemory guarded;
      const testing::TestResult& result =
          *testing::UnitTest::GetInstance()->current_test_info()->result();
      for (const int failures = result.total_part_count(); *next < variants.size(); ++*next) {
        alarm(kSecondsEach);
        try {
          RunVariant(trial, variants[*next]);
        } catch (const std::exception&) {
          _exit(2);
        }
        if (result.total_part_count() > failures) _exit(1);
      }
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status == 0) break;
    ADD_FAILURE() << trial.program.blocks[0].ops[0].type << ", with " << variants[*next].name
                  << ": "
                  << (WIFSIGNALED(status)        ? strsignal(WTERMSIG(status))
                      : WEXITSTATUS(status) == 2 ? "an exception that is no Error"
                                                 : "it left its memory");
  }
  munmap(next, sizeof(size_t));
  return std::ssize(variants);
}

}  // namespace oarlock::harness
