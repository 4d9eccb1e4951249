#include "executor/runtime/executor.h"
#include "tests/fuzz/targets.h"

namespace oarlock::fuzz {
namespace {

// A loop may rightly never end, and a large tensor rightly takes long.
class WorkLimit final : public StepObserver {
 public:
  void Before(const Step&, Frame&) override { Require(++steps_ < 2000, "too many steps"); }
  void After(const Step&, Frame&) override {}

 private:
  int steps_ = 0;
};

Variable MakeUp(const VarDesc& declared, std::mt19937& random) {
  constexpr int64_t kMostElements = 1 << 16;
  Dims dims = declared.type.dims;
  for (int axis = 0; axis < dims.rank(); ++axis) dims[axis] = Known(dims[axis], 3);
  Require(dims.numel() <= kMostElements, "too large to make up");
  Tensor tensor(declared.type.dtype, dims);
  VisitType(tensor.dtype(), [&]<class T>(T) {
    const int64_t most = 2 + random() % 3;
    std::generate_n(tensor.mutable_data<T>(), tensor.numel(), [&] {
      return static_cast<T>(static_cast<float>(random() % most) *
                            (std::is_integral_v<T> ? 1 : 0.3F));
    });
  });
  if (dims.rank() == 0) return tensor;
  const int64_t rows = dims[0];
  Require(rows <= kMostElements, "too large to make up");
  if (declared.kind == VarKind::kSelectedRows)
    return SelectedRows{Tensor::FromVector(std::vector<int64_t>(rows, 1)), tensor, rows + 2};
  std::vector<Offsets> levels(std::max(declared.type.lod_levels, 0), {0, 1, 2});
  if (!levels.empty()) levels.back() = {0, rows / 2, rows};
  tensor.set_lod(LoD(levels));
  return tensor;
}

template <class Items>
auto& AnyOf(Items& items, std::mt19937& random) {
  const auto count = std::distance(std::begin(items), std::end(items));
  Require(count > 0, "nothing to change");
  return *std::next(std::begin(items), random() % count);
}

int64_t NearOrFar(int64_t value, std::mt19937& random) {
  static constexpr int64_t kFar[] = {64,
                                     1025,
                                     65536,
                                     INT32_MAX,
                                     INT32_MIN,
                                     int64_t{1} << 31,
                                     int64_t{1} << 32,
                                     int64_t{1} << 62,
                                     INT64_MAX,
                                     INT64_MIN};
  switch (random() % 4) {
    case 0: return AnyOf(kFar, random);
    case 1: return value ^ int64_t{1} << random() % 3;
    default: return static_cast<int64_t>(random() % 12) - 3;
  }
}

void MutateAttribute(Attribute& attribute, std::mt19937& random) {
  static constexpr double kReals[] = {0, -1, 0.5, 1, 2, 1e-30, 1e10, -1e30, INFINITY, NAN};
  static constexpr const char* kWords[] = {"",    "NHWC",    "NCHW",    "SAME",     "VALID", "max",
                                           "avg", "sum",     "mean",    "MAX",      "LAST",  "LSTM",
                                           "GRU", "reflect", "nearest", "bilinear", "relu"};
  const auto change = [&](auto& values, auto value) {
    if (attribute.is_list() && random() % 3 == 0) return values.resize(random() % 6, value);
    AnyOf(values, random) = value;
  };
  if (!attribute.reals.empty()) return change(attribute.reals, AnyOf(kReals, random));
  if (!attribute.texts.empty()) return change(attribute.texts, AnyOf(kWords, random));
  if (attribute.type == Attribute::kInt) attribute.type = Attribute::kLong;
  if (attribute.type == Attribute::kInts) attribute.type = Attribute::kLongs;
  change(attribute.ints, NearOrFar(attribute.ints.empty() ? 0 : attribute.ints[0], random));
}

void MutateType(TensorType& type, std::mt19937& random) {
  std::vector<int64_t> dims(type.dims.begin(), type.dims.end());
  switch (random() % 6) {
    case 0: type.dtype = DataTypeFromCode(static_cast<int>(random() % 23)); break;
    case 1: type.lod_levels = static_cast<int>(random() % 3); break;
    case 2: dims.resize(random() % 7, 1); break;
    default: AnyOf(dims, random) = NearOrFar(AnyOf(dims, random), random);
  }
  type.dims = Dims(std::span<const int64_t>(dims));
}

// Sizes must agree between variables, so one changed alone seldom passes the check.
void ReplaceSize(BlockDesc& block, std::mt19937& random) {
  const int64_t before = AnyOf(AnyOf(block.vars, random).second.type.dims, random);
  const int64_t after = NearOrFar(before, random);
  for (auto& [name, var] : block.vars) {
    for (int axis = 0; axis < var.type.dims.rank(); ++axis) {
      if (var.type.dims[axis] == before) var.type.dims[axis] = after;
    }
  }
}

}  // namespace

void RunProgram(std::string_view input) {
  const Program program = ParseProgram(input);
  std::mt19937 random(input.size());
  Scope scope;
  NamedVariables feeds;
  Names fetch = program.FetchNames();
  std::set<std::string> written;
  for (const OpDesc& op : program.blocks[0].ops) {
    static_cast<void>(ToString(op));
    for (const std::string& name : op.type == "feed" ? op.AllOutputs() : op.AllInputs()) {
      const VarDesc* declared = program.FindVar(0, name);
      if (declared == nullptr || declared->kind > VarKind::kSelectedRows ||
          !written.insert(name).second)
        continue;
      (declared->persistable ? scope.Local(name) : feeds[name]) = MakeUp(*declared, random);
    }
    for (const std::string& name : op.AllOutputs()) written.insert(name);
  }
  if (fetch.empty() && !program.blocks[0].ops.empty())
    fetch = program.blocks[0].ops.back().AllOutputs();
  WorkLimit limit;
  RunOptions options;
  options.threads = 1;
  options.observer = &limit;
  options.passes = random() % 2 == 0;
  Executor(scope, options)
      .RunOnce(program, feeds, fetch, random() % 2 == 0 ? Purpose::kRun : Purpose::kPredict);
}

void Mutate(Program& program, std::mt19937& random) {
  BlockDesc& block = AnyOf(program.blocks, random);
  OpDesc& op = AnyOf(block.ops, random);
  Arguments& arguments = random() % 2 == 0 ? op.inputs : op.outputs;
  switch (random() % 16) {
    case 0: AnyOf(arguments, random).second.clear(); break;
    case 1: AnyOf(arguments, random).second.push_back(AnyOf(block.vars, random).first); break;
    case 2: AnyOf(AnyOf(arguments, random).second, random) = AnyOf(block.vars, random).first; break;
    case 3: AnyOf(block.ops, random) = OpDesc(op); break;
    case 4: AnyOf(block.vars, random).second.persistable ^= true; break;
    case 5: AnyOf(block.vars, random).second.kind = AnyOf(block.vars, random).second.kind; break;
    case 6:
    case 7: MutateType(AnyOf(block.vars, random).second.type, random); break;
    case 8:
    case 9:
    case 10: ReplaceSize(block, random); break;
    default: MutateAttribute(AnyOf(op.attrs, random).second, random);
  }
}

}  // namespace oarlock::fuzz
