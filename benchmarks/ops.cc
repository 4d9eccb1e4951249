// Times every op that has kernels, and its gradient op, on one thread and by that thread's CPU
// time. The share is that of a copy of as many bytes as the op reads and writes or, where
// ops_inputs.inc counts its arithmetic, that of a large matrix product. The table follows the run,
// worst first:
//
//   build/benchmarks_main --benchmark_filter=Op/
//   build/benchmarks_main --benchmark_filter=Op/sequence_
#include <benchmark/benchmark.h>

#include <cstdio>
#include <ctime>
#include <limits>
#include <random>
#include <ranges>

#include "executor/runtime/executor.h"
#include "framework/op/backward.h"
#include "framework/op/registry.h"
#include "kernels/math/gemm.h"

namespace oarlock {
namespace {

constexpr int kRuns = 3;
constexpr std::string_view kInputs =
#include "benchmarks/ops_inputs.inc"
    ;

using Settings = std::map<std::string, std::string>;

Names Split(std::string_view text, char separator) {
  Names parts;
  for (const auto part : std::views::split(text, separator)) {
    if (!part.empty()) parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

std::vector<int64_t> Integers(std::string_view text, char separator = ',') {
  std::vector<int64_t> values;
  for (const std::string& part : Split(text, separator)) values.push_back(std::stoll(part));
  return values;
}

Settings SettingsOf(const std::string& type) {
  Settings settings;
  for (const std::string& line : Split(kInputs, '\n')) {
    const Names sides = Split(line, '|');
    const Names types = Split(sides.at(0), ' ');
    const auto matches = [&](std::string_view name) {
      return name.ends_with('*') ? type.starts_with(name.substr(0, name.size() - 1)) : name == type;
    };
    if (std::ranges::none_of(types, matches)) continue;
    for (const std::string& word : Split(sides.at(1), ' ')) {
      settings[Split(word, '=').at(0)] = Split(word, '=').at(1);
    }
  }
  return settings;
}

Attribute ParseAttribute(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  if (std::isalpha(text[0]) != 0) return text;
  if (text[0] == '[') return Integers(text.substr(1, text.size() - 2));
  if (text.find('.') != std::string::npos) return std::stof(text);
  return int64_t{std::stoll(text)};
}

Tensor MakeTensor(const std::string& text) {
  const Names lengths = Split(text, '/');
  const Names parts = Split(lengths[0], ':');
  const Dims dims(Integers(parts.size() > 1 ? parts[1] : "2048,1024"));
  const char kind = text[0];
  const int64_t limit = parts[0].size() > 1 ? std::stoll(parts[0].substr(1)) : 2;
  Tensor tensor(kind == 'f' || kind == 'z' ? DataType::kFloat32
                : kind == 'b'              ? DataType::kBool
                : kind == 'j'              ? DataType::kInt32
                                           : DataType::kInt64,
                dims);
  std::minstd_rand random(text.size());
  VisitType(tensor.dtype(), [&]<class T>(T) {
    std::generate_n(tensor.mutable_data<T>(), tensor.numel(), [&] {
      const float unit = static_cast<float>(random() >> 8) * 0x1p-23F;
      return static_cast<T>(kind == 'f'   ? 0.1F + 0.8F * unit
                            : kind == 'c' ? static_cast<float>(limit)
                                          : std::floor(unit * static_cast<float>(limit)));
    });
  });
  if (lengths.size() > 1) {
    const int64_t length = std::stoll(lengths[1]);
    tensor.set_lod(LoD::FromLengths({std::vector<int64_t>(dims[0] / length, length)}));
  }
  return tensor;
}

double ThreadSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

double Fastest(FunctionRef<void()> work) {
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < kRuns; ++run) {
    const double start = ThreadSeconds();
    work();
    benchmark::ClobberMemory();
    best = std::min(best, ThreadSeconds() - start);
  }
  return best;
}

double CopySeconds(int64_t bytes) {
  static std::vector<char> memory;
  if (std::ssize(memory) < bytes) memory.resize(bytes);
  return Fastest([&] { std::copy_n(memory.data(), bytes / 2, memory.data() + bytes / 2); });
}

double SecondsPerMultiplyAdd() {
  static const double kSeconds = [] {
    constexpr int64_t kSide = 1024;
    const ThreadBudget one(1);
    const std::vector<float> a(kSide * kSide, 1);
    std::vector<float> c(a.size());
    Context context;
    context.BeginStep(Library::kOneDnn);
    const MatrixRef matrix = Matrix(a.data(), kSide);
    return Fastest([&] { Gemm(context, kSide, kSide, kSide, matrix, matrix, c.data()); }) /
           (kSide * kSide * kSide);
  }();
  return kSeconds;
}

struct Timing {
  double seconds = std::numeric_limits<double>::infinity();
  int64_t bytes = 0;
};

// The fastest step of one op, and that of its gradient op.
struct Stopwatch final : StepObserver {
  void Before(const Step&, Frame&) override { start = ThreadSeconds(); }
  void After(const Step& step, Frame& frame) override {
    const double seconds = ThreadSeconds() - start;
    const OpInfo* info = step.op ? &step.op->info() : nullptr;
    if (info == nullptr || (info != timed && info->forward != timed)) return;
    if (timings[info].seconds <= seconds) return;
    int64_t bytes = 0;
    for (const auto* uses : {&step.op->inputs(), &step.op->outputs()}) {
      for (const Use& use : *uses) {
        if (!use.spec->shape_only) bytes += frame.tensor(*use.slot).bytes();
      }
    }
    timings[info] = {seconds, bytes};
  }

  const OpInfo* timed = nullptr;
  double start = 0;
  std::map<const OpInfo*, Timing> timings;
};

// One op over persistable inputs, followed by its gradient op if it has one.
class Subject {
 public:
  Subject(const OpInfo& info, const Settings& settings) : desc_{info.type} {
    for (const AttrSpec& attr : info.schema().attrs) {
      if (settings.contains(attr.name))
        desc_.attrs[attr.name] = ParseAttribute(settings.at(attr.name));
    }
    for (const SlotSpec& spec : info.schema().slots) {
      if (!spec.is_output) AddInput(spec, settings);
    }
    for (const SlotSpec& spec : info.schema().slots) {
      if (spec.is_output) AddOutput(info.schema(), spec, settings);
    }
    program_.blocks[0].ops = {desc_};
    if (info.gradient == nullptr) return;
    for (const auto& [name, value] : Executor(scope_, Options()).RunOnce(program_, {}, fetch_)) {
      program_.blocks[0].vars[name].type = TypeOf(value.tensor());
    }
    for (const ParamGrad& pair : AppendBackward(program_, loss_, differentiable_)) {
      fetch_.push_back(pair.grad);
    }
  }

  void Run(Stopwatch& watch) {
    RunOptions options = Options();
    options.observer = &watch;
    const auto plan = Compile(program_, RequestFor(program_, {}, fetch_), options, Purpose::kRun);
    Executor executor(scope_, options);
    for (int run = 0; run < kRuns; ++run) executor.Run(plan);
  }

 private:
  static RunOptions Options() {
    RunOptions options;
    options.threads = 1;
    options.passes = false;
    return options;
  }
  static TensorType TypeOf(const Tensor& t) { return {t.dtype(), t.dims(), t.lod().levels()}; }

  void AddInput(const SlotSpec& spec, const Settings& settings) {
    static std::map<std::string, Tensor> made;
    const auto given = settings.find(spec.name);
    if (given == settings.end() ? spec.optional : given->second == "none") return;
    for (const std::string& text : Split(given != settings.end() ? given->second : "f", '+')) {
      if (!made.contains(text)) made[text] = MakeTensor(text);
      Names& names = desc_.inputs[spec.name];
      const std::string& name = names.emplace_back(Cat(spec.name, names.size()));
      program_.blocks[0].vars[name] = {.type = TypeOf(made[text]), .persistable = true};
      scope_.Local(name) = made[text].CopyTo({});
      if (spec.has_grad && text[0] == 'f') differentiable_.push_back(name);
    }
  }

  void AddOutput(const Schema& schema, const SlotSpec& spec, const Settings& settings) {
    Names& names = desc_.outputs[spec.name];
    if (spec.in_place != nullptr && schema.optimizer) {
      names = desc_.Input(std::ranges::find(schema.slots, spec.in_place, &SlotSpec::port)->name);
      return;
    }
    const auto given = settings.find("outputs");
    const int count =
        spec.list != nullptr && given != settings.end() ? std::stoi(given->second) : 1;
    for (int i = 0; i < count; ++i) {
      const std::string& name = names.emplace_back(Cat(spec.name, "@out", i));
      program_.blocks[0].vars[name].type.dims = {kUnknown, kUnknown};
      const bool is_loss = spec.has_grad && (loss_.empty() || spec.name == "Loss");
      if (is_loss) loss_ = name;
      if (is_loss || !spec.optional || fetch_.empty()) fetch_.push_back(name);
    }
  }

  OpDesc desc_;
  Program program_;
  Scope scope_;
  Names fetch_, differentiable_;
  std::string loss_;
};

// Prints itself when the program ends.
struct Table {
  ~Table() {
    for (const auto& [share, line] : lines)
      std::printf("%7.1f%% of %s\n", 100 * share, line.c_str());
    for (const std::string& line : uncovered) std::printf("not covered: %s\n", line.c_str());
  }

  std::multimap<double, std::string> lines;
  Names uncovered;
};

void TimeOp(benchmark::State& state, const OpInfo* info) {
  static Table table;
  Settings settings = SettingsOf(info->type);
  Stopwatch watch;
  watch.timed = info;
  std::string failure = "it did not run";
  while (state.KeepRunning()) {
    try {
      Require(!settings.contains("skip"), "it has no large inputs");
      Subject(*info, settings).Run(watch);
    } catch (const Error& error) {
      failure = Split(error.what(), '\n').at(0);
    }
  }
  for (const OpInfo* op : {info, info->gradient}) {
    if (op == nullptr) continue;
    if (!watch.timings.contains(op)) {
      table.uncovered.push_back(Cat(op->type, ": ", failure));
      continue;
    }
    const auto [seconds, bytes] = watch.timings[op];
    const bool multiplies = settings.contains("work");
    double ideal = multiplies ? SecondsPerMultiplyAdd() * (op == info ? 1 : 2) : CopySeconds(bytes);
    if (multiplies) ideal *= static_cast<double>(Dims(Integers(settings["work"], '*')).numel());
    table.lines.emplace(ideal / seconds, Cat(multiplies ? "GEMM    " : "memory  ", op->type, " (",
                                             static_cast<int64_t>(seconds * 1e6), " us)"));
  }
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const auto& [type, info] : Registry::Get().ops()) {
    if (info.forward != nullptr || info.kernels.empty()) continue;
    benchmark::RegisterBenchmark("Op/" + type, TimeOp, &info)->Iterations(1);
  }
  return true;
}();

}  // namespace
}  // namespace oarlock
