// A job's state, and passes over data: fit, evaluate and predict.
#include <absl/cleanup/cleanup.h>

#include <chrono>

#include "executor/runtime/fit.h"
#include "executor/runtime/program_builder.h"
#include "framework/base/parallel.h"
#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

using namespace nb::literals;
using Clock = std::chrono::steady_clock;

// Programs that are rewritten for their hashed tables, over a store in which all has a value.
struct ReadyJob {
  ReadyJob(std::shared_ptr<Store> shared, Job given, const RunOptions& options,
           const TableOptions& table_options)
      : store(std::move(shared)),
        job(std::move(given)),
        tables(store->scope, table_options, options.seed),
        options(options) {
    const auto writing = store->Write();
    tables.Adopt(job.main, job.startup, &job.test.value());
  }

  std::shared_ptr<Store> store;
  Job job;
  HashedTables tables;
  RunOptions options;
};

// Holds the store during a pass, but for while Python's functions run, which may use the model.
class Callbacks {
 public:
  explicit Callbacks(Store& store) : store_(store) {}

  void Run(const RunOptions& options, FunctionRef<void()> pass) {
    Interruptibly([&] {
      lock_ = store_.Write();
      const absl::Cleanup unlock = [&] { lock_ = {}; };
      const ThreadBudget budget(options.threads);
      pass();
    });
    if (ctrl_c_) std::rethrow_exception(ctrl_c_);
  }

  // A true result asks to stop.
  void Call(FunctionRef<nb::object()> call) {
    const Variable reader = store_.scope.Local(kReaderName);
    lock_.unlock();
    const absl::Cleanup take_back = [&] {
      lock_ = store_.Write();
      store_.scope.Local(kReaderName) = reader;
    };
    const absl::Cleanup release_gil = [state = InPython(&PyGILState_Ensure)] {
      PyGILState_Release(state);
    };
    try {
      stop_ |= InPython(call).is(Py_True);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      ctrl_c_ = std::current_exception();  // raised once a checkpoint is written
      stop_ = true;
    }
  }

  void Tick(nb::handle draw, const BatchReader& reader) {
    if (draw.is_none() || Clock::now() < next_tick_) return;
    next_tick_ = Clock::now() + kTick;
    Call([&] { return draw(reader.progress(), reader.account().used); });
  }

  bool Stopping() const {
    try {
      RequireNotInterrupted();
    } catch (const Error&) {
      return true;
    }
    return stop_;
  }

 private:
  static constexpr auto kTick = std::chrono::milliseconds(200);

  Store& store_;
  std::unique_lock<std::shared_mutex> lock_;
  Clock::time_point next_tick_ = Clock::now() + kTick;
  std::exception_ptr ctrl_c_;
  bool stop_ = false;
};

nb::object ToTuple(const EpochSummary& epoch) {
  const std::map<std::string, double> means(epoch.means[0].begin(), epoch.means[0].end());
  return nb::make_tuple(epoch.epoch, epoch.rows, epoch.rows_per_second, means,
                        epoch.evaluation ? epoch.evaluation->scores : Scores());
}

nb::tuple FitJob(Store& store, const Job& job, Dataset& data, Dataset* eval, const RunOptions& run,
                 const TableOptions& tables, FitOptions options, nb::handle on_step,
                 nb::handle on_epoch, nb::handle draw) {
  Callbacks callbacks(store);
  options.eval = eval;
  options.interrupted = [&] { return callbacks.Stopping(); };
  options.after_epoch = [&](const EpochSummary& epoch) {
    callbacks.Call([&] { return on_epoch(*ToTuple(epoch)); });
  };
  options.after_step = [&](const StepSummary& step) {
    callbacks.Tick(draw, step.reader);
    if (on_step.is_none()) return;
    std::vector<Variable> values(options.fetch.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = step.fetch(i);
    callbacks.Call([&] {
      nb::list fetched;
      for (const Variable& value : values) fetched.append(ToPython(value));
      return on_step(step.epoch, step.reader.batch().rows(), fetched);
    });
  };
  FitResult result;
  callbacks.Run(run, [&] {
    Trainer trainer(job, data.spec().desc, run, tables, &store.scope);
    result = Fit(trainer, data, options);
  });
  nb::dict watched;
  for (const auto& [name, means] : result.watched.at(0))
    watched[name.c_str()] = ToPython(Tensor::FromVector(means));
  return nb::make_tuple(result.rows, result.seconds, watched, result.skipped_steps,
                        result.best_epoch);
}

Scores EvaluateJob(Store& store, const Job& job, Dataset& data, const RunOptions& run,
                   const TableOptions& tables, const Names& means) {
  Callbacks callbacks(store);
  Evaluation result;
  callbacks.Run(run, [&] {
    result =
        Trainer(job, data.spec().desc, run, tables, &store.scope).Evaluate(data, {.means = means});
  });
  Require(result.rows.used > 0, "there are no rows to evaluate on");
  return result.scores;
}

nb::list Predict(Store& store, const ProgramBuilder& source, Dataset& data, const RunOptions& run,
                 const Names& fetch) {
  std::vector<Tensor> joined;
  Callbacks(store).Run(run, [&] {
    Program program = source.program;
    FeedDesc desc = data.spec().desc;
    BindReader(program, desc);
    const auto plan = Compile(program, RequestFor(program, {}, fetch), run, Purpose::kPredict);
    Executor executor(store.scope, run);
    std::map<std::string, std::vector<Tensor>> batches;
    data.ForEachPass([&](Dataset& part) {
      RunPass(executor, plan, part.Read(), [&](const BatchReader&) {
        for (const auto& [name, value] : executor.Fetch(fetch))
          batches[name].push_back(Within(Quoted(name), [&] { return value.Get<Tensor>(); }));
      });
    });
    Require(!batches.empty(), "there are no rows to predict");
    for (const std::string& name : fetch)
      joined.push_back(Within(Quoted(name), [&] { return MergeTensors(batches[name]); }));
  });
  nb::list results;
  for (const Tensor& tensor : joined) results.append(ToPython(tensor));
  return results;
}

void BindSettings(nb::module_& m) {
  nb::class_<TableOptions>(m, "TableOptions")
      .def("__init__", [](TableOptions* made, Names hashed, int64_t admit_after, int64_t max_bytes,
                          int64_t half_life) {
        new (made) TableOptions{std::move(hashed), admit_after, max_bytes, half_life};
      });
  nb::class_<FitOptions>(m, "FitOptions")
      .def(nb::init<>())
      .def_rw("epochs", &FitOptions::epochs)
      .def_rw("first_epoch", &FitOptions::first_epoch)
      .def_rw("first_step", &FitOptions::first_step)
      .def_rw("watch", &FitOptions::watch)
      .def_rw("fetch", &FitOptions::fetch)
      .def_rw("patience", &FitOptions::patience)
      .def_rw("monitor", &FitOptions::monitor)
      .def_rw("checkpoint", &FitOptions::checkpoint)
      .def_rw("checkpoint_every", &FitOptions::checkpoint_every)
      .def_rw("checkpoint_keep", &FitOptions::checkpoint_keep)
      .def_rw("log_dir", &FitOptions::log_dir)
      .def_rw("log_every", &FitOptions::log_every)
      .def("set_metrics",
           [](FitOptions& options, Names means) { options.evaluation.means = std::move(means); })
      .def("skip_nan", [](FitOptions& options) { options.on_nan = OnNan::kSkip; });
}

void BindJobs(nb::module_& m) {
  using B = ProgramBuilder;
  nb::class_<Job>(m, "Job").def("__init__",
                                [](Job* made, const B& main, const B& startup, const B& test) {
                                  new (made) Job{main.program, startup.program, test.program};
                                });
  nb::class_<ReadyJob>(m, "ReadyJob")
      .def(nb::init<std::shared_ptr<Store>, Job, const RunOptions&, const TableOptions&>(),
           WithoutGil())
      .def("main", [](const ReadyJob& ready) { return B(ready.job.main); })
      .def("test", [](const ReadyJob& ready) { return B(ready.job.test.value()); })
      .def(
          "initialize",
          [](ReadyJob& ready) {
            const auto writing = ready.store->Write();
            Executor executor(ready.store->scope, ready.options);
            InitializeMissing(ready.job.startup, executor);
          },
          WithoutGil())
      .def(
          "load",
          [](ReadyJob& ready, const Path& params) {
            const auto writing = ready.store->Write();
            return ready.tables.LoadParameters(ready.job.main, params);
          },
          WithoutGil())
      .def(
          "save",
          [](ReadyJob& ready, const Path& folder) {
            const std::shared_lock reading(ready.store->values);
            ready.tables.SaveParameters(ready.job.main, folder);
          },
          WithoutGil())
      .def(
          "table_rows",
          [](ReadyJob& ready) {
            const std::shared_lock reading(ready.store->values);
            std::map<std::string, int64_t> rows;
            for (const auto& [name, size] : ready.tables.Sizes()) rows[name] = size.rows;
            return rows;
          },
          WithoutGil());
}

}  // namespace

void BindTraining(nb::module_& m) {
  BindSettings(m);
  BindJobs(m);
  m.def("fit", &FitJob, "store"_a, "job"_a, "data"_a, "eval"_a.none(), "run"_a, "tables"_a,
        "options"_a, "on_step"_a.none(), "on_epoch"_a, "draw"_a.none());
  m.def("evaluate", &EvaluateJob);
  m.def("predict", &Predict);
}

}  // namespace oarlock::python
