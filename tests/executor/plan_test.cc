#include <cmath>
#include <future>

#include "executor/plan/explain.h"
#include "executor/runtime/predictor.h"
#include "framework/op/backward.h"
#include "framework/program/model_files.h"
#include "tests/executor/sketch.h"

namespace oarlock::harness {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Plan, ListsEveryProblemAtOnceButOnlyOfOpsThatAreNeeded) {
  Sketch s;
  s.In("x", F32({1, 2}, {1}));
  s.In("ids", I64({1}, {1}));
  s.Unary("unused_op", "x");
  s.fetch = {s.Unary("first_op", "x"), s.Unary("second_op", s.Var("unfed")),
             s.Unary("softmax", "ids"), "unknown"};
  EXPECT_THAT(
      [&] { s.Run({}); },
      ThrowsMessage<Error>(AllOf(HasSubstr("5 problems"), HasSubstr("first_op (op 1 of block 0)"),
                                 HasSubstr("second_op"), HasSubstr("\"unfed\", but it is not fed"),
                                 HasSubstr("no kernel for int64"),
                                 HasSubstr("\"unknown\", but the program has no such variable"))));
}

TEST(Plan, AnErrorNamesTheOpItsVariablesAndWhereItWasMade) {
  Sketch s;
  s.In("table", F32({2, 3}, {1}));
  s.In("ids", I64({1, 1}, {7}).Lod({0, 1}));
  s.fetch = {s.Op("lookup_table", {{"W", {"table"}}, {"Ids", {"ids"}}},
                  {{"op_callstack", Names{"File \"net.py\", line 3"}}})};
  EXPECT_THAT(
      [&] { s.Run({}); },
      ThrowsMessage<Error>(AllOf(HasSubstr("lookup_table (op 0 of block 0)"), HasSubstr("holds 7"),
                                 HasSubstr("int64[1, 1] with LoD [[0, 1]]"), HasSubstr("net.py"))));
}

TEST(Plan, ReadsSeeTheVersionBeforeALaterWrite) {
  Sketch s;
  s.In("x", F32({2}, {2, 3}));
  const std::string view =
      s.Op("reshape2", {{"X", {s.Unary("square", "x", "a")}}}, {{"shape", Dims{1, 2}}});
  s.Unary("square", s.Unary("square", "a", "a"), "x");
  s.fetch = {s.Binary("elementwise_add", view, "x", "y")};
  EXPECT_THAT(ValuesOf(CheckProgram(s).at("y")), ElementsAre(260, 6570));
}

TEST(Plan, TransformsAreSharedAndLayoutsKeptBetweenOneDnnOps) {
  Sketch s;
  s.In("x", Noise({1, 3, 5, 5}));
  s.In("w", Noise({3, 3, 2, 2}));
  const auto convolve = [&](const std::string& x, const std::string& y) {
    s.Add({"conv2d", {{"Input", {x}}, {"Filter", {"w"}}}, {{"Output", {y}}}});
    return y;
  };
  s.fetch = {convolve(
      s.Unary("relu", s.Binary("elementwise_add", convolve("x", "a"), convolve("x", "b"))), "y")};
  EXPECT_THAT(s.Steps({{.passes = false}}),
              ElementsAre("reorder to channels-last", "conv2d", "conv2d", "elementwise_add", "relu",
                          "conv2d", "reorder to plain"));
  CheckProgram(s, "y", {"x", "w"});
}

TEST(Plan, TheDirectionsOfARecurrentLayerRunSideBySide) {
  Sketch s;
  s.In("x", Noise({40, 4}).Lod({0, 40}));
  s.In("w", Noise({4, 12}));
  s.In("weight", Noise({4, 12}, -0.5, 0.6));
  std::string x = "x";
  for (int layer = 0; layer < 2; ++layer) {
    Names both;
    for (const bool reverse : {false, true}) {
      both.push_back(Cat("hidden", layer, reverse));
      s.Add({"gru",
             {{"Input", {s.Binary("mul", x, "w")}}, {"Weight", {"weight"}}},
             {{"Hidden", {both.back()}}},
             {{"is_reverse", reverse}}});
    }
    x = s.Binary("elementwise_sub", both[0], both[1]);
  }
  s.fetch = {x};
  const auto plan =
      Compile(s.program, RequestFor(s.program, {&s.feeds, 1}, s.fetch), {}, Purpose::kPredict);
  std::vector<size_t> forks;
  for (const Step& step : plan->steps()) forks.push_back(10 * step.fork.first + step.fork.second);
  EXPECT_THAT(forks, ElementsAre(22, 0, 0, 0, 0, 22, 0, 0, 0, 0));
  for (const int threads : {1, 2, 3}) {
    RunOptions options;
    options.threads = threads;
    ExpectSameOn({options}, s, s.Run(PlainCpu()));
  }
}

TEST(Plan, AnOpFallsBackToTheCpuAndHalfTypesAreCast) {
  Sketch s;
  s.In("x", Of(DataType::kFloat16, {1, 2}, {0, 0}));
  s.fetch = {s.Unary("softmax", s.Unary("softmax", "x"), "y")};
  EXPECT_THAT(s.Steps(), ElementsAre("cast to float32", "softmax", "cast to float16",
                                     "cast to float32", "softmax", "cast to float16"));
  s.In("x", F32({1, 2}, {0, 0}));
  s.fetch = {s.Unary("square", s.Unary("exp", s.Unary("relu", "x")), "y")};
  RunOptions options = On("sim");
  options.forced_kernels["exp"] = Library::kCpu;
  EXPECT_THAT(s.Steps(options), ElementsAre("copy to the device", "relu", "copy to the host", "exp",
                                            "copy to the device", "square"));
  EXPECT_THAT(ValuesOf(s.Run(options).at("y")), ElementsAre(1, 1));
  options.disabled_libraries = {Library::kCpu};
  EXPECT_ERROR(s.Run(options), "cpu: switched off by --disable_library");
}

TEST(Plan, NamesStayTextInAGraph) {
  Sketch s;
  s.In("a\"]; b [\\N &amp;", F32({1}, {1}));
  s.fetch = {s.Unary("relu", s.feeds.begin()->first)};
  const auto plan =
      Compile(s.program, RequestFor(s.program, {&s.feeds, 1}, s.fetch), {}, Purpose::kRun);
  EXPECT_THAT(ExplainAsDot(*plan), HasSubstr(R"(label="a\"]; b [\\N &amp;amp;")"));
}

// loss = mean(w / x), with a step counter that the forward pass writes.
struct Training : Sketch {
  explicit Training(const RunOptions& options) : executor(scope, options) {
    In("x", F32({2}, {1, 2}));
    Stored(scope, "w", F32({2}, {4, 4}));
    Stored(scope, "steps", F32({1}, {0}));
    Unary("increment", "steps", "steps");
    Op("mean", {{"X", {Binary("elementwise_div", "w", "x", "ratio")}}},
       {{"op_role", int{kRoleLoss}}}, "loss");
    Program startup;
    AppendOptimizer(program, startup, AppendBackward(program, "loss"), {"sgd", 1});
    executor.RunOnce(startup);
    plan = Compile(program, RequestFor(program, {&feeds, 1}, {"loss"}), options, Purpose::kTrain);
  }

  Scope scope;
  Executor executor;
  std::shared_ptr<const Plan> plan;
};

TEST(Plan, AStepThatIsNotFiniteChangesNothing) {
  RunOptions written_back = On("sim");
  written_back.forced_kernels["sgd"] = Library::kCpu;
  for (const RunOptions& options : {On("cpu"), On("sim"), written_back}) {
    Training t(options);
    t.executor.Run(t.plan, t.feeds);
    EXPECT_ERROR(t.executor.Run(t.plan, {{"x", F32({2}, {1, 0}).ToVariable()}}),
                 "step 2: \"loss\" is Inf");
    t.executor.Run(t.plan, t.feeds);
    EXPECT_THAT(ValuesOf(t.scope.Get("w")), ElementsAre(3, 3.5));
    EXPECT_THAT(ValuesOf(t.scope.Get("steps")), ElementsAre(2));
  }
}

TEST(Plan, AnUpdateInItsOwnPlaceIsNotCopied) {
  Training t({});
  const void* memory = t.scope.Get("w").tensor().raw();
  t.executor.Run(t.plan, t.feeds);
  EXPECT_EQ(t.scope.Get("w").tensor().raw(), memory);
}

TEST(Plan, TheExactCheckNamesTheFirstOpOrFeed) {
  for (RunOptions options : {On("cpu"), On("sim")}) {
    options.check_nan_inf = true;
    Training t(options);
    EXPECT_ERROR(
        t.executor.Run(t.plan, {{"x", F32({2}, {1, 0}).ToVariable()}}),
        "step 1: elementwise_div (op 1 of block 0): output Out \"ratio\" is Inf at element [1]");
    for (const DataType dtype :
         {DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32, DataType::kFloat64}) {
      Sketch s;
      s.In("x", Of(dtype, {2, 2}, {1, 1, NAN, 1}).Rows({3, 7}, 9));
      s.fetch = {"x"};
      EXPECT_ERROR(s.Run(options), "feed \"x\" is NaN at element [7, 0]");
    }
  }
}

TEST(Plan, PackedOrMovedWeightsFollowAChange) {
  for (const char* device : {"cpu", "sim"}) {
    Sketch s;
    Scope scope;
    s.In("x", Noise({400, 70}));
    s.Stored(scope, "w", Noise({70, 90}));
    s.fetch = {s.Binary("mul", "x", "w", "y")};
    Executor executor(scope, On(device));
    const auto plan = Compile(s.program, RequestFor(s.program, {&s.feeds, 1}, s.fetch),
                              executor.options(), Purpose::kEvaluate);
    for (const double high : {1, 2}) {
      scope.Local("w") = Noise({70, 90}, -1, high).ToVariable();
      const NamedVariables plain = Executor(scope, PlainCpu()).RunOnce(s.program, s.feeds, s.fetch);
      executor.Run(plan, s.feeds);
      EXPECT_EQ(Difference(executor.Fetch(s.fetch).at("y"), plain.at("y"), 1e-4), "");
    }
  }
}

TEST(Predictor, ServesManyThreadsAndSizes) {
  const TempFolder folder;
  Sketch s;
  Scope scope;
  s.Stored(scope, "w", F32({2, 1}, {1, 10}));
  s.Binary("mul", s.Var("x", {.type = {DataType::kFloat32, {1, 2}}}), s.Unary("square", "w"), "y");
  SaveParameters(s.program, scope, folder / "model");
  folder.Write("model/__model__", SerializeProgram(s.program));
  for (const char* device : {"cpu", "sim"}) {
    PredictorOptions options;
    options.fetch = {"y"};
    options.device = device;
    const Predictor predictor(folder / "model", options);
    const auto serve = [&](int rows) {
      for (int i = 0; i < 50; ++i) {
        EXPECT_EQ(
            ValuesOf(predictor.Predict({{"x", F32({rows, 2}, {1.0 * i}).ToVariable()}}).at("y")),
            Numbers(rows, 101 * i));
      }
    };
    std::vector<std::future<void>> threads;
    for (const int rows : {0, 1, 2, 300})
      threads.push_back(std::async(std::launch::async, serve, rows));
    for (auto& thread : threads) thread.get();
    EXPECT_ERROR(predictor.Predict({{"x", F64({1, 2}, {1}).ToVariable()}}),
                 "feed \"x\": it is float64, but the program declares float32");
  }
}

}  // namespace
}  // namespace oarlock::harness
