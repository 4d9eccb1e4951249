// Scopes, and running a program on one batch.
#include "executor/plan/explain.h"
#include "executor/runtime/executor_pool.h"
#include "executor/runtime/export.h"
#include "executor/runtime/model.h"
#include "executor/runtime/program_builder.h"
#include "framework/base/parallel.h"
#include "framework/program/save_model.h"
#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

using namespace nb::literals;

// One program and one list of results, for any number of threads.
class Runner {
 public:
  // `convert` makes what Borrow takes from a variable's name and any value. It sees every value of
  // the inputs in `converted`. With `single`, a call returns its one result and not a list.
  Runner(std::shared_ptr<Store> store, const ProgramBuilder& source, const RunOptions& options,
         Purpose purpose, Names inputs, Names fetch, bool single, nb::object convert,
         Names converted)
      : store_(std::move(store)),
        program_(source.program),
        pool_(program_, store_->scope, store_->frames, options, purpose, std::move(fetch)),
        inputs_(std::move(inputs)),
        single_(single),
        convert_(std::move(convert)),
        converted_(std::move(converted)) {}

  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  // `step` is the number of training steps before this one.
  nb::object Call(const nb::tuple& values, const nb::dict& named, std::optional<uint64_t> step) {
    NamedVariables feeds;
    std::vector<nb::object> kept;
    const auto add = [&](const std::string& name, nb::handle value) {
      const VarDesc* declared = program_.FindVar(0, name);
      if (declared == nullptr)
        Fail("there is no input ", Quoted(name), "; the inputs are ", Join(inputs_));
      try {
        std::optional<Variable> feed;
        if (std::ranges::count(converted_, name) == 0)
          feed = BorrowAsItIs(value, declared->type, kept);
        if (!feed)
          feed = Borrow(kept.emplace_back(InPython([&] { return convert_(name, value); })));
        Require(feeds.emplace(name, *std::move(feed)).second, "it is given twice");
      } catch (const Error& error) {
        Fail("feed ", Quoted(name), ": ", error.what());
      }
    };
    if (values.size() > inputs_.size())
      Fail(values.size(), " values were given, but the inputs are ", Join(inputs_));
    for (size_t i = 0; i < values.size(); ++i) add(inputs_[i], values[i]);
    for (const auto& [name, value] : named) add(nb::str(name).c_str(), value);
    const NamedVariables results = Run(feeds, step);
    if (single_) return ToPython(results.begin()->second);
    nb::list list;
    for (const std::string& name : pool_.fetch()) list.append(ToPython(results.at(name)));
    return list;
  }

 private:
  NamedVariables Run(const NamedVariables& feeds, std::optional<uint64_t> step) {
    const ReleasedGil release;
    if (pool_.purpose() <= Purpose::kEvaluate) {
      const std::shared_lock reading(store_->values);
      return pool_.Run(feeds, store_->version, step);
    }
    const auto writing = store_->Write();
    std::optional<FlushSubnormals> flush;
    if (pool_.purpose() == Purpose::kTrain) flush.emplace();
    return pool_.Run(feeds, store_->version, step);
  }

  std::shared_ptr<Store> store_;
  Program program_;
  ExecutorPool pool_;
  Names inputs_;
  bool single_;
  nb::object convert_;
  Names converted_;
};

void BindStore(nb::module_& m) {
  nb::class_<Store>(m, "Store")
      .def(nb::init<>())
      .def(
          "names",
          [](Store& store) {
            const std::shared_lock reading(store.values);
            Names names;
            for (const auto& [name, value] : store.scope.variables()) {
              if (value.has_tensor() && value.has_value()) names.push_back(name);
            }
            return names;
          },
          WithoutGil())
      .def("get",
           [](Store& store, const std::string& name) {
             const auto copy = [&] {
               const ReleasedGil release;
               const std::shared_lock reading(store.values);
               return store.scope.Get(name).CopyTo({});
             };
             return ToPython(copy());
           })
      .def("set",
           [](Store& store, const std::string& name, nb::handle value) {
             const Variable borrowed = Borrow(value);
             const ReleasedGil release;
             const auto writing = store.Write();
             store.scope.Local(name) = borrowed.CopyTo({});
           })
      .def(
          "drop",
          [](Store& store, const std::string& name) {
            const auto writing = store.Write();
            store.scope.Local(name) = Variable();
          },
          WithoutGil())
      .def(
          "load_model",
          [](Store& store, const Path& path, const std::optional<Path>& params) {
            const auto writing = store.Write();
            const Model model = Model::Load(path, params.value_or(""));
            if (std::filesystem::exists(model.params))
              model.LoadInto(store.scope, model.Parameters());
            return ProgramBuilder(model.program);
          },
          "path"_a, "params"_a.none(), WithoutGil())
      .def(
          "export",
          [](Store& store, const ProgramBuilder& b, const FeedDesc* desc, const Names& fetch,
             const Path& folder, bool combined) {
            const std::shared_lock reading(store.values);
            combined ? SaveModel(b.program, store.scope, folder, ModelLayout::kCombined)
                     : Export(b.program, store.scope, desc, fetch, folder);
          },
          "program"_a, "desc"_a.none(), "fetch"_a, "folder"_a, "combined"_a, WithoutGil());
}

void MakeOptions(RunOptions* made, const std::string& device, int threads, uint64_t seed,
                 const std::string& precision, bool passes, bool check_nan_inf,
                 const Names& disable_fusion, const Names& disable_library) {
  constexpr int kMostThreads = 1024;
  DeviceName::Parse(device);
  Require(threads >= 0 && threads <= kMostThreads, "threads must be from 1 to ", kMostThreads);
  Require(precision == "fp32" || precision == "bf16", R"(precision must be "fp32" or "bf16")");
  RunOptions options;
  options.device = device;
  options.threads = threads > 0 ? threads : AllowedCores();
  options.seed = seed;
  options.precision = precision == "bf16" ? Precision::kBFloat16 : Precision::kFloat32;
  options.passes = passes;
  options.check_nan_inf = check_nan_inf;
  options.disabled_fusions = {disable_fusion.begin(), disable_fusion.end()};
  for (const std::string& name : disable_library)
    options.disabled_libraries.insert(ParseLibrary(name));
  new (made) RunOptions(std::move(options));
}

}  // namespace

void BindRunning(nb::module_& m) {
  BindStore(m);
  nb::enum_<Purpose>(m, "Purpose")
      .value("predict", Purpose::kPredict)
      .value("evaluate", Purpose::kEvaluate)
      .value("run", Purpose::kRun)
      .value("train", Purpose::kTrain);
  nb::class_<RunOptions>(m, "RunOptions").def("__init__", &MakeOptions);
  nb::class_<Runner>(m, "Runner")
      .def(nb::init<std::shared_ptr<Store>, const ProgramBuilder&, const RunOptions&, Purpose,
                    Names, Names, bool, nb::object, Names>())
      .def("call", [](Runner& runner, const nb::tuple& values,
                      const nb::dict& named) { return runner.Call(values, named, {}); })
      .def("step", &Runner::Call);
  m.def("explain", [](const ProgramBuilder& b, const Names& inputs, const Names& fetch,
                      const RunOptions& options, Purpose purpose) {
    BlockRequest request = RequestFor(b.program, {}, fetch);
    for (const std::string& name : inputs) {
      if (const VarDesc* var = b.program.FindVar(0, name))
        request.inputs.push_back({name, var->Prototype()});
    }
    return ExplainAsText(*Compile(b.program, request, options, purpose));
  });
}

}  // namespace oarlock::python
