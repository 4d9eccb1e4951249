#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Rnn) {
  // One unit of size 1 for each direction, with the input weights `w`, and 1/2 for all else.
  const auto unit = [](const char* mode, const Value& x, const Numbers& w,
                       int directions) -> OpRow& {
    const int64_t blocks = std::ssize(w);
    OpRow& row = Row("rnn")
                     .In("Input", x)
                     .Attr("mode", mode)
                     .Attr("hidden_size", 1)
                     .Attr("is_bidirec", directions == 2)
                     .Batch({"Input"});
    for (int i = 0; i < (blocks == 4 ? 2 : 1); ++i)
      row.In("PreState", F32({directions, x.dims[1], 1}, {2}));
    for (int i = 0; i < directions; ++i)
      row.In("WeightList", F32({blocks, 1}, w)).In("WeightList", F32({blocks, 1}, {0.5}));
    for (int i = 0; i < 2 * directions; ++i) row.In("WeightList", F32({blocks}, {0.5}));
    return row.Out("Reserve").Out("DropoutState");
  };
  // h = x + h / 2 + 1. The sequences have 0, 2, 0, 1 and 0 steps.
  const Value steps = F32({2, 5, 1}, {9, 2, 9, 6, 9, 9, 4, 9, 9, 9});
  unit("RNN_RELU", steps, {1}, 2)
      .In("SequenceLength", I32({5}, {0, 2, 0, 1, 0}))
      .Batch({})
      .Out("Out", F32({2, 5, 2}, {0, 0, 4, 6, 0, 0, 8, 8, 0, 0, 0, 0, 7, 6, 0, 0, 0, 0, 0, 0}))
      .Out("State", F32({2, 5, 1}, {2, 7, 2, 8, 2, 2, 6, 2, 8, 2}));
  unit("RNN_RELU", steps, {1}, 1)
      .In("SequenceLength", I32({5}, {3}))
      .Out("Out")
      .Fails("holds 3 at position 0");

  // Each block's sum is 2 - its input weight.
  const Value x = F32({1, 1, 1}, {-1});
  const auto sigmoid = [](double value) { return 1 / (1 + std::exp(-value)); };
  const auto one = [](double value) { return F32({1, 1, 1}, {value}); };
  unit("RNN_TANH", x, {1}, 1).Out("Out", one(std::tanh(1)));
  const double c = sigmoid(1) * std::tanh(-1) + 2 * sigmoid(0);
  unit("LSTM", x, {1, 2, 3, 4}, 1)
      .Out("Out", one(sigmoid(-2) * std::tanh(c)))
      .Out("State")
      .Out("State", one(c));
  unit("GRU", x, {1, 3, 2}, 1)
      .Out("Out", one(2 * sigmoid(-1) + sigmoid(1) * std::tanh(-1.5 + 1.5 * sigmoid(1))));

  for (const auto& [mode, blocks] : {std::pair("LSTM", 4), std::pair("GRU", 3)}) {
    OpRow& row = Row("rnn")
                     .In("Input", Noise({3, 3, 5}))
                     .In("SequenceLength", I64({3}, {2, 0, 3}))
                     .Attr("mode", mode)
                     .Attr("hidden_size", 2)
                     .Attr("num_layers", 2)
                     .Attr("is_bidirec", true)
                     .Attr("dropout_prob", 0.25F)
                     .Attr("seed", 7)
                     .Batch({});
    for (int i = 2; i < blocks; ++i) row.In("PreState", Noise({4, 3, 2})).Out("State");
    for (int i = 0; i < 4; ++i)
      row.In("WeightList", Noise({2 * blocks, i < 2 ? 5 : 4}, -0.5, 0.2 * i))
          .In("WeightList", Noise({2 * blocks, 2}));
    for (int i = 0; i < 8; ++i) row.In("WeightList", Noise({2 * blocks}, -0.1 * i, 0.5));
    row.Out("Out", Shape({3, 3, 4})).Out("Reserve").Out("DropoutState");
  }
}

}  // namespace oarlock::harness
