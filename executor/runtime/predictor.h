// Loads a model once, and predicts from any number of threads over one copy of its weights.
//
//   const Predictor predictor("model_dir");
//   NamedVariables outputs = predictor.Predict({{"x", Tensor::FromVector<float>({1, 2}, {1, 2})}});
#pragma once

#include <mutex>

#include "executor/runtime/executor_pool.h"
#include "executor/runtime/model.h"
#include "executor/runtime/text_rows.h"

namespace oarlock {

struct PredictorOptions : RunOptions {
  // Callers bring their own threads.
  PredictorOptions() { threads = 1; }

  Path params;  // by default beside the model
  Names fetch;  // by default what the model's fetch ops take
};

class Predictor {
 public:
  explicit Predictor(const Path& model, const PredictorOptions& options = {});

  Names input_names() const { return model_.program.FeedNames(); }
  const Names& output_names() const { return pool_.fetch(); }

  // The results are on the host, and the caller's own. Persistable variables never change.
  NamedVariables Predict(const NamedVariables& feeds) const { return pool_.Run(feeds); }

  // The same for lines of text, which the data_feed.prototxt beside the model turns into inputs.
  NamedVariables PredictRows(std::string_view text) const;

 private:
  Model model_;
  std::optional<TextRows> rows_;
  std::string no_rows_;  // why not
  Scope scope_;
  std::mutex frames_;
  mutable ExecutorPool pool_;
};

}  // namespace oarlock
