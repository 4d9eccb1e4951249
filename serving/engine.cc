// The C interface over a Predictor.
#include "serving/engine.h"

#include <cstring>
#include <deque>

#include "executor/runtime/predictor.h"
#include "framework/base/causes.h"

struct oarlock_model : oarlock::Predictor {  // NOLINT(readability-identifier-naming)
  using Predictor::Predictor;
};

namespace oarlock {
namespace {

struct Result : oarlock_result {
  Result(const Names& names, NamedVariables fetched)
      : oarlock_result{}, values(std::move(fetched)) {
    for (const std::string& wanted : names) {
      const auto& [name, value] = *values.find(wanted);
      const Tensor& tensor = Within(Quoted(name), [&] { return std::cref(value.Get<Tensor>()); });
      std::vector<oarlock_level>& lod = lods.emplace_back();
      for (int level = 0; level < tensor.lod().levels(); ++level)
        lod.push_back({tensor.lod()[level].size() - 1, tensor.lod()[level].data()});
      tensors.push_back({name.c_str(), static_cast<int>(tensor.dtype()),
                         static_cast<size_t>(tensor.rank()), tensor.dims().begin(), tensor.raw(),
                         lod.size(), lod.data()});
    }
    count = tensors.size();
    outputs = tensors.data();
  }

  NamedVariables values;
  std::deque<std::vector<oarlock_level>> lods;
  std::vector<oarlock_tensor> tensors;
};

Tensor CopyOf(const oarlock_tensor& input) {
  const auto* dtype =
      std::ranges::find(kDataTypes, input.dtype, [](DataType t) { return static_cast<int>(t); });
  Require(dtype != std::end(kDataTypes), "there is no element type ", input.dtype);
  Require((input.dims != nullptr || input.rank == 0) && (input.lod != nullptr || input.levels == 0),
          "its dims or LoD are null");
  Dims dims;
  for (const int64_t size : std::span(input.dims, input.rank)) dims = dims.Concat({size});
  Tensor tensor(*dtype, dims);
  Require(input.data != nullptr || tensor.numel() == 0, "its data is null");
  if (tensor.numel() > 0) std::memcpy(tensor.mutable_raw(), input.data, tensor.bytes());
  std::vector<Offsets> levels;
  for (const oarlock_level& level : std::span(input.lod, input.levels)) {
    Require(level.offsets != nullptr, "its offsets are null");
    levels.emplace_back(level.offsets, level.offsets + level.sequences + 1);
  }
  tensor.set_lod(LoD(std::move(levels)));
  return tensor;
}

template <class Body>
auto Guarded(char* error, size_t error_size, const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& fault) {
    PutError(CauseOf(fault).c_str(), error, error_size);
    return nullptr;
  }
}

oarlock_model* Open(const char* path, int threads, char* error, size_t error_size) {
  return Guarded(error, error_size, [&] {
    Require(path != nullptr, "the path is null");
    Require(threads >= 1 && threads <= 1024, "threads must be from 1 to 1024");
    PredictorOptions options;
    options.threads = threads;
    return new oarlock_model(path, options);
  });
}

const oarlock_result* Score(const oarlock_model* model, const char* text, size_t bytes, char* error,
                            size_t error_size) {
  return Guarded(error, error_size, [&] {
    Require(model != nullptr && text != nullptr, "the model or the text is null");
    return new Result(model->output_names(), model->PredictRows({text, bytes}));
  });
}

const oarlock_result* Predict(const oarlock_model* model, const oarlock_tensor* inputs,
                              size_t count, char* error, size_t error_size) {
  return Guarded(error, error_size, [&] {
    Require(model != nullptr && (inputs != nullptr || count == 0),
            "the model or the inputs are null");
    NamedVariables feeds;
    for (const oarlock_tensor& input : std::span(inputs, count)) {
      Require(input.name != nullptr, "an input has no name");
      Within(Cat("input ", Quoted(input.name)), [&] {
        Require(feeds.emplace(input.name, CopyOf(input)).second, "it is given twice");
      });
    }
    return new Result(model->output_names(), model->Predict(feeds));
  });
}

}  // namespace
}  // namespace oarlock

extern "C" const oarlock::Engine kOarlockEngine = {
    &oarlock::Open, [](oarlock_model* model) { delete model; }, &oarlock::Score, &oarlock::Predict,
    [](const oarlock_result* result) { delete static_cast<const oarlock::Result*>(result); }};
