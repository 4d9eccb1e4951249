// Metrics that compare predicted sequences with true ones.
#include <algorithm>
#include <numeric>

#include "framework/op/registry.h"
#include "operators/sequence/spans.h"

namespace oarlock {
namespace {

struct ChunkEval final : OperatorWithKernel {
  enum class Scheme : uint8_t { kIob, kIoe, kIobes, kPlain };
  struct Chunk {
    int64_t begin, end, type;
    auto operator<=>(const Chunk&) const = default;
  };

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

  std::vector<Chunk> Chunks(const Frame& f, Slot slot, const std::vector<Span>& spans) const {
    constexpr std::string_view kLetters[] = {"BI", "IE", "BIES", "I"};
    const std::string_view letters = kLetters[static_cast<int>(scheme)];
    const int64_t count = std::ssize(letters);
    const int64_t* tags = ReadTags(f, slot, spans, types * count + 1);
    const auto is = [&](int64_t i, char letter) {
      return letters[tags[i] % count] == letter || letters[tags[i] % count] == 'S';
    };
    std::vector<Chunk> chunks;
    for (const auto& [begin, steps] : spans) {
      for (int64_t i = begin; i < begin + steps; ++i) {
        const int64_t type = tags[i] / count;
        if (type == types || std::ranges::count(excluded, type) > 0) continue;
        if (i == begin || tags[i - 1] / count != type || is(i, 'B') || is(i - 1, 'E'))
          chunks.push_back({i, i, type});
        chunks.back().end = i;
      }
    }
    return chunks;
  }

  void Compute(Frame& f) const {
    const std::vector<Span> spans = SpansOf(f, label, length);
    const std::vector<Chunk> found = Chunks(f, inference, spans);
    const std::vector<Chunk> wanted = Chunks(f, label, spans);
    std::vector<Chunk> both;
    std::ranges::set_intersection(found, wanted, std::back_inserter(both));
    const auto ratio = [](size_t part, size_t whole) {
      return whole == 0 ? 0 : static_cast<float>(part) / static_cast<float>(whole);
    };
    *f.Write<float>(precision) = ratio(both.size(), found.size());
    *f.Write<float>(recall) = ratio(both.size(), wanted.size());
    *f.Write<float>(f1) = ratio(2 * both.size(), found.size() + wanted.size());
    *f.Write<int64_t>(inferred) = std::ssize(found);
    *f.Write<int64_t>(labelled) = std::ssize(wanted);
    *f.Write<int64_t>(correct) = std::ssize(both);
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
      const int64_t* from = f.Read<int64_t>(hypotheses) + span.begin;
      const int64_t* to = f.Read<int64_t>(references) + wanted[i].begin;
      std::vector<int64_t> edits(wanted[i].length + 1);
      std::iota(edits.begin(), edits.end(), 0);
      for (int64_t step = 0; step < span.length; ++step) {
        int64_t diagonal = edits[0]++;
        for (size_t j = 1; j < edits.size(); ++j) {
          diagonal =
              std::exchange(edits[j], std::min({edits[j] + 1, edits[j - 1] + 1,
                                                diagonal + (from[step] == to[j - 1] ? 0 : 1)}));
        }
      }
      distances[i] = static_cast<float>(edits.back()) /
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
