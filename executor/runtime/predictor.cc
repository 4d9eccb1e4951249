#include "executor/runtime/predictor.h"

#include "framework/program/model_files.h"

namespace oarlock {

Predictor::Predictor(const Path& model, const PredictorOptions& options)
    : model_(Model::Load(model, options.params)),
      pool_(model_.program, scope_, frames_, options, Purpose::kPredict,
            options.fetch.empty() ? model_.program.FetchNames() : options.fetch) {
  Require(!output_names().empty(), model.string(),
          " has no fetch ops, so its outputs must be named");
  model_.LoadInto(scope_, model_.Parameters());
  try {
    rows_.emplace(model_.program,
                  LoadFeedDesc(FindModel(model).program.parent_path() / "data_feed.prototxt"));
  } catch (const Error& error) {
    no_rows_ = error.what();
  }
}

NamedVariables Predictor::PredictRows(std::string_view text) const {
  if (!rows_) Fail("this model takes only tensors: ", no_rows_);
  return Predict(rows_->Parse(text));
}

}  // namespace oarlock
