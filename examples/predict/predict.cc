// usage: predict MODEL IN.npz
// Predicts from four threads over one copy of the weights.
#include <future>
#include <iostream>

#include "executor/runtime/predictor.h"
#include "framework/tensor/print.h"

int main(int argc, char** argv) try {
  oarlock::Require(argc == 3, "usage: predict MODEL IN.npz");
  const oarlock::Predictor predictor(argv[1]);
  const oarlock::NamedVariables feeds = oarlock::ReadNpz(argv[2]);
  std::vector<std::future<oarlock::NamedVariables>> answers(4);
  for (auto& answer : answers)
    answer = std::async(std::launch::async, [&] { return predictor.Predict(feeds); });
  for (auto& answer : answers) {
    for (const auto& [name, value] : answer.get())
      std::cout << name << ": " << FormatValues(value.tensor()) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
