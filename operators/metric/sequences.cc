// Metrics that compare predicted sequences with true ones.
#include <algorithm>

#include "framework/op/registry.h"
#include "kernels/metric/edits.h"
#include "operators/sequence/spans.h"

namespace oarlock {
namespace {

struct ChunkEval final : OperatorWithKernel {
  enum class Scheme : uint8_t { kIob, kIoe, kIobes, kPlain };

  In inference, label, length;
  Out precision, recall, f1, inferred, labelled, correct;
  Scheme scheme;
  int64_t types;
  std::vector<int64_t> excluded;

  void Describe(Schema& s) override {
    s.Doc(
        "Precision and recall of whole chunks. A tag is type * (letters of the scheme) + letter, "
        "and the one after the last type is outside any chunk.");
    s.Attr("num_chunk_types", types, 1).Required().Within(0, INT32_MAX);
    s.Choice("chunk_scheme", scheme, {"IOB", "IOE", "IOBES", "plain"}, "IOB",
             "the letters are BI, IE, BIES, or one for all");
    s.Attr("excluded_chunk_types", excluded, {});
    s.Input("Inference", inference, "[rows, 1] with LoD, or [sequences, steps]")
        .As(DataType::kInt64);
    s.Input("Label", label, "like Inference").As(DataType::kInt64);
    s.Input("SeqLength", length, "for padded inputs").Optional().Host();
    s.Output("Precision", precision).AnyType();
    s.Output("Recall", recall).AnyType();
    s.Output("F1-Score", f1).AnyType();
    s.Output("NumInferChunks", inferred).AnyType();
    s.Output("NumLabelChunks", labelled).AnyType();
    s.Output("NumCorrectChunks", correct).AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    RequireTokenSequences(c, label, length);
    c.RequireNumel(inference, c.numel(label));
    const bool comparable = c.running() && !length && !c.lod(inference).empty();
    c.Require(inference, !comparable || c.lod(inference).finest() == c.lod(label).finest(),
              "must have the LoD of Label");
    for (const Slot ratio : {precision, recall, f1}) c.Set(ratio, DataType::kFloat32, {1});
    for (const Slot count : {inferred, labelled, correct}) c.Set(count, DataType::kInt64, {1});
  }

  struct Counts {
    int64_t found = 0, wanted = 0, both = 0;
  };

  // Tags cannot be predicted, so nothing branches on them.
  Counts Count(const int64_t* found, const int64_t* wanted, const std::vector<Span>& spans) const {
    // Bit i tells whether letter i begins a chunk, or ends one.
    constexpr int kBegins[] = {0b01, 0, 0b1001, 0};
    constexpr int kEnds[] = {0, 0b10, 0b1100, 0};
    const int begins = kBegins[static_cast<int>(scheme)];
    const int ends = kEnds[static_cast<int>(scheme)];
    const int shift = LetterBits();
    const int64_t letter = (1 << shift) - 1;
    const auto counted = [&](int64_t tag) {
      return int{tag >> shift != types} & int{std::ranges::count(excluded, tag >> shift) == 0};
    };
    const auto breaks = [&](const int64_t* tag) {
      return (int{tag[-1] >> shift != *tag >> shift} | begins >> (*tag & letter) |
              ends >> (tag[-1] & letter)) &
             1;
    };
    Counts counts;
    for (const auto& [begin, steps] : spans) {
      int matching = 0;  // whether the two open chunks agree so far
      for (int64_t i = begin; i < begin + steps; ++i) {
        const int a = i == begin ? 1 : breaks(found + i);
        const int b = i == begin ? 1 : breaks(wanted + i);
        const int opens = a & counted(found[i]);
        counts.found += opens;
        counts.wanted += b & counted(wanted[i]);
        counts.both += matching & a & b;
        matching =
            (opens & b & int{found[i] >> shift == wanted[i] >> shift}) | (matching & ~(a | b));
      }
      counts.both += matching;
    }
    return counts;
  }
  int LetterBits() const { return scheme == Scheme::kPlain ? 0 : scheme == Scheme::kIobes ? 2 : 1; }

  void Compute(Frame& f) const {
    const std::vector<Span> spans = SpansOf(f, label, length);
    const int64_t tags = (types << LetterBits()) + 1;
    const int64_t* guesses = ReadTags(f, inference, spans, tags);
    const auto [found, wanted, both] = Count(guesses, ReadTags(f, label, spans, tags), spans);
    const auto ratio = [](int64_t part, int64_t whole) {
      return whole == 0 ? 0 : static_cast<float>(part) / static_cast<float>(whole);
    };
    *f.Write<float>(precision) = ratio(both, found);
    *f.Write<float>(recall) = ratio(both, wanted);
    *f.Write<float>(f1) = ratio(2 * both, found + wanted);
    *f.Write<int64_t>(inferred) = found;
    *f.Write<int64_t>(labelled) = wanted;
    *f.Write<int64_t>(correct) = both;
  }
};

struct EditDistance final : OperatorWithKernel {
  In hypotheses, references, hypothesis_lengths, reference_lengths;
  Out out, count;
  bool normalized;

  void Describe(Schema& s) override {
    s.Doc(
        "The fewest insertions, deletions and replacements that turn each hypothesis into its "
        "reference.");
    s.Attr("normalized", normalized, false,
           "divide by the length of the reference, unless it is empty");
    s.Input("Hyps", hypotheses, "[rows, 1] with LoD, or [sequences, steps]").As(DataType::kInt64);
    s.Input("Refs", references, "likewise").As(DataType::kInt64);
    s.Input("HypsLength", hypothesis_lengths, "for padded Hyps").Optional().Host();
    s.Input("RefsLength", reference_lengths, "for padded Refs").Optional().Host();
    s.Output("Out", out, "float32 [sequences, 1]").AnyType();
    s.Output("SequenceNum", count, "int64 [1]").Optional().AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    const int64_t sequences = RequireTokenSequences(c, hypotheses, hypothesis_lengths);
    c.Require(references, Agree(RequireTokenSequences(c, references, reference_lengths), sequences),
              "must have ", sequences, " sequences");
    c.Set(out, DataType::kFloat32, {sequences, 1});
    c.Set(count, DataType::kInt64, {1});
  }
  void Compute(Frame& f) const {
    const std::vector<Span> wanted = SpansOf(f, references, reference_lengths);
    auto* distances = f.Write<float>(out);
    if (count) *f.Write<int64_t>(count) = std::ssize(wanted);
    const int64_t cost = 4 + 4 * f.numel(references) / (std::ssize(wanted) + 1);
    ForEachSpan(SpansOf(f, hypotheses, hypothesis_lengths), cost, [&](int64_t i, Span span) {
      const int64_t edits = CountEdits(
          {f.Read<int64_t>(hypotheses) + span.begin, static_cast<size_t>(span.length)},
          {f.Read<int64_t>(references) + wanted[i].begin, static_cast<size_t>(wanted[i].length)});
      distances[i] = static_cast<float>(edits) /
                     static_cast<float>(normalized ? std::max<int64_t>(wanted[i].length, 1) : 1);
    });
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<ChunkEval>("chunk_eval").HostOnly();
  r.Add<EditDistance>("edit_distance").HostOnly();
}

}  // namespace oarlock
