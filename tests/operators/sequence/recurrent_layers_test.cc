#include <algorithm>
#include <cmath>

#include "tests/harness/op_harness.h"

namespace oarlock::harness {
namespace {

using std::tanh;
double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Empty sequences come first, in the middle and last, and the longest is not the first.
const Offsets kLod{0, 0, 1, 1, 4, 6, 6};
const Numbers kInitial{0.1, 0.2, -0.3, 0.4, -0.5, 0.6};

// Calls step(row, sequence, is its first) in the order of time.
template <class Step>
void Walk(bool reverse, const Step& step) {
  for (size_t s = 0; s + 1 < kLod.size(); ++s) {
    for (int64_t t = 0; t < kLod[s + 1] - kLod[s]; ++t)
      step(reverse ? kLod[s + 1] - 1 - t : kLod[s] + t, s, t == 0);
  }
}

Value Column(const Numbers& numbers) { return F32({6, 1}, numbers).Lod(kLod); }

// An LSTM of size 1. With a projection, it is followed by tanh.
void LstmRow(bool reverse, bool full, double projection, float clip) {
  const Value x = Noise({6, 4}).Lod(kLod);
  const Numbers w{0.5, -0.4, 0.3, 0.8};
  const Numbers b =
      full ? Numbers{0.1, 0.2, 0.3, -0.1, 0.7, -0.6, 0.5} : Numbers{0.1, 0.2, 0.3, -0.1, 0, 0, 0};
  Numbers hidden(6);
  Numbers cell(6);
  double h = 0;
  double c = 0;
  Walk(reverse, [&](int64_t row, size_t sequence, bool first) {
    if (first) h = c = full ? kInitial[sequence] : 0;
    const auto sum = [&](int block) {
      return x.numbers->at(4 * row + block) + h * w[block] + b[block];
    };
    c = tanh(sum(0)) * Sigmoid(sum(1) + c * b[4]) + c * Sigmoid(sum(2) + c * b[5]);
    if (clip > 0) c = std::clamp<double>(c, -clip, clip);
    h = Sigmoid(sum(3) + c * b[6]) * tanh(c);
    if (projection != 0) h = tanh(h * projection);
    hidden[row] = h;
    cell[row] = c;
  });
  const int64_t biases = full ? 7 : 4;
  OpRow& row = Row(projection != 0 ? "lstmp" : "lstm")
                   .In("Input", x)
                   .In("Weight", F32({1, 4}, w))
                   .In("Bias", F32({1, biases}, Numbers(b.begin(), b.begin() + biases)))
                   .Attr("is_reverse", reverse)
                   .Attr("use_peepholes", full)
                   .Out(projection != 0 ? "Projection" : "Hidden", Column(hidden))
                   .Out("Cell", Column(cell))
                   .Out("BatchGate")
                   .Out("BatchCellPreAct");
  if (full) row.In("H0", F32({6, 1}, kInitial)).In("C0", F32({6, 1}, kInitial));
  if (projection != 0)
    row.In("ProjWeight", F32({1, 1}, {projection})).Attr("cell_clip", clip).Out("BatchHidden");
}

double GruStep(const double* x, double h, bool origin) {
  const double update = Sigmoid(x[0] + 0.5 * h + 0.1);
  const double candidate = tanh(x[2] + 0.9 * h * Sigmoid(x[1] - 0.4 * h + 0.2) + 0.3);
  return origin ? update * h + (1 - update) * candidate : (1 - update) * h + update * candidate;
}

void GruRows(bool reverse, bool origin) {
  const Value x = Noise({6, 3});
  const auto gru = [&](const char* type) -> OpRow& {
    return Row(type)
        .In("Input", type == std::string("gru") ? x.Lod(kLod) : x)
        .In("Weight", F32({1, 3}, {0.5, -0.4, 0.9}))
        .In("Bias", F32({1, 3}, {0.1, 0.2, 0.3}))
        .Attr("origin_mode", origin);
  };
  Numbers hidden(6);
  Numbers stepped(6);
  double h = 0;
  Walk(reverse, [&](int64_t row, size_t sequence, bool first) {
    h = hidden[row] = GruStep(&x.numbers->at(3 * row), first ? kInitial[sequence] : h, origin);
    stepped[row] = GruStep(&x.numbers->at(3 * row), kInitial[row], origin);
  });
  gru("gru")
      .In("H0", F32({6, 1}, kInitial))
      .Attr("is_reverse", reverse)
      .Out("Hidden", Column(hidden))
      .Out("BatchGate")
      .Out("BatchResetHiddenPrev")
      .Out("BatchHidden");
  gru("gru_unit")
      .In("HiddenPrev", F32({6, 1}, kInitial))
      .Out("Hidden", F32({6, 1}, stepped))
      .Out("Gate")
      .Out("ResetHiddenPrev");
}

}  // namespace

OARLOCK_OP_TESTS(RecurrentLayers) {
  LstmRow(false, false, 0, 0);
  LstmRow(true, true, 0, 0);
  LstmRow(false, true, 1.5, 0);
  LstmRow(true, false, 1.5, 0.3F);
  GruRows(false, false);
  GruRows(true, true);

  // Wider than a vector, against the portable body and finite differences.
  const auto small = [](const Dims& dims) { return Noise(dims, -0.3, 0.3); };
  Row("lstm")
      .In("Input", Noise({6, 68}).Lod(kLod))
      .In("Weight", small({17, 68}))
      .In("Bias", small({1, 119}))
      .Out("Hidden", Shape({6, 17}).Lod(kLod))
      .Out("Cell")
      .Out("BatchGate");
  Row("lstmp")
      .In("Input", Noise({6, 12}).Lod(kLod))
      .In("Weight", small({2, 12}))
      .In("ProjWeight", Noise({3, 2}))
      .In("Bias", small({1, 21}))
      .Attr("proj_activation", "identity")
      .Out("Projection", Shape({6, 2}).Lod(kLod))
      .Out("Cell")
      .Out("BatchGate")
      .Out("BatchHidden");
  Row("gru")
      .In("Input", Noise({6, 51}).Lod(kLod))
      .In("Weight", small({17, 51}))
      .Out("Hidden", Shape({6, 17}).Lod(kLod))
      .Out("BatchGate")
      .Out("BatchResetHiddenPrev");

  const double c = 2 * Sigmoid(1.2) + Sigmoid(0.1) * tanh(0.4);
  Row("lstm_unit")
      .In("X", F32({1, 4}, {0.1, 0.2, 0.3, 0.4}))
      .In("C_prev", F32({1, 1}, {2}))
      .Attr("forget_bias", 1.0F)
      .Out("C", F32({1, 1}, {c}))
      .Out("H", F32({1, 1}, {Sigmoid(0.3) * tanh(c)}));

  Row("lstm")
      .In("Input", Noise({6, 4}).Lod(kLod))
      .In("Weight", Noise({1, 4}))
      .In("Bias", Noise({1, 4}))
      .Out("Hidden")
      .Fails("must have 7 elements");
  Row("lstmp")
      .In("Input", Noise({6, 4}).Lod(kLod))
      .In("Weight", Noise({1, 4}))
      .In("Bias", Noise({1, 7}))
      .In("ProjWeight", Noise({1, 2}))
      .Out("Projection")
      .Fails("must have dims [2, 4]");
  Row("gru")
      .In("Input", Noise({6, 3}))
      .In("Weight", Noise({1, 3}))
      .Out("Hidden")
      .Fails("must have LoD");
  Row("gru_unit")
      .In("Input", Noise({6, 3}))
      .In("Weight", Noise({1, 3}))
      .In("HiddenPrev", Noise({5, 1}))
      .Out("Hidden")
      .Fails("must have dims [6, 1]");
  Row("lstm_unit")
      .In("X", Noise({2, 5}))
      .In("C_prev", Noise({2, 1}))
      .Out("H")
      .Fails("must have dims");
}

}  // namespace oarlock::harness
