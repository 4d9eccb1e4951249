// A step's candidates have two LoD levels: the prefixes of each source, and the candidates that
// continue each prefix. The prefixes of one step are the candidates of the step before.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/op/registry.h"

namespace oarlock {
namespace {

// Sorts high scores first, and NaN before them so that it is seen.
double Rank(double score) { return std::isnan(score) ? -INFINITY : -score; }

struct BeamSearch final : OperatorWithKernel {
  In previous_ids, previous_scores, ids, scores;
  Out selected_ids, selected_scores, parents;
  int level;
  int64_t beams, end_id;
  bool accumulated;

  struct Candidate {
    int64_t prefix;
    int64_t column;
    int64_t id;
    double score;
  };

  void Describe(Schema& s) override {
    s.Doc(
        "Keeps the best candidates of each source. A source whose beams have all ended keeps "
        "none.");
    s.Attr("level", level, 0, "the LoD level of the sources").AtLeast(0);
    s.Attr("beam_size", beams, 1).Required().AtLeast(1);
    s.Attr("end_id", end_id, 0).Required();
    s.Attr("is_accumulated", accumulated, true, "if not, a score is pre_scores + log(scores)");
    s.Input("pre_ids", previous_ids, "the last id of each prefix").As(DataType::kInt64);
    s.Input("pre_scores", previous_scores);
    s.Input("ids", ids, "like scores; without it, the column is the id")
        .Optional()
        .As(DataType::kInt64);
    s.Input("scores", scores, "[prefixes, candidates], with LoD");
    s.Output("selected_ids", selected_ids, "[kept, 1], with LoD: sources, then prefixes").AnyType();
    s.Output("selected_scores", selected_scores);
    s.Output("parent_idx", parents, "int32 [kept]: the prefix of each").Optional().AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    c.Require(scores, !c.running() || level < c.lod(scores).levels(), "must have LoD level ",
              level);
    c.RequireRankAtLeast(scores, 1);
    c.RequireNumel(previous_ids, c.dims(scores)[0]);
    c.RequireNumel(previous_scores, c.dims(scores)[0]);
    c.RequireNumel(ids, c.numel(scores));
    const LoD lod = c.running() ? LoD() : LoD::Unknown(2);
    c.Set(selected_ids, DataType::kInt64, {kUnknown, 1}, lod);
    c.Set(selected_scores, c.dtype(scores), {kUnknown, 1}, lod);
    c.Set(parents, DataType::kInt32, {kUnknown});
  }

  // By prefix, and then best first.
  template <class T>
  std::vector<Candidate> Best(const Frame& f, int64_t begin, int64_t end) const {
    const int64_t width = f.dims(scores).width();
    const auto* last_ids = f.Read<int64_t>(previous_ids);
    const auto* given_ids = f.Read<int64_t>(ids);
    const T* values = f.Read<T>(scores);
    const auto better = [](const Candidate& a, const Candidate& b) {
      return std::tuple(Rank(a.score), -a.prefix, a.column) <
             std::tuple(Rank(b.score), -b.prefix, b.column);
    };
    std::vector<Candidate> best;  // a heap with the worst on top
    const auto offer = [&](const Candidate& candidate) {
      if (std::ssize(best) == beams) {
        if (!better(candidate, best.front())) return;
        std::ranges::pop_heap(best, better);
        best.pop_back();
      }
      best.push_back(candidate);
      std::ranges::push_heap(best, better);
    };
    for (int64_t prefix = begin; prefix < end; ++prefix) {
      const T so_far = f.Read<T>(previous_scores)[prefix];
      if (last_ids[prefix] == end_id) offer({prefix, 0, end_id, so_far});
      for (int64_t column = 0; last_ids[prefix] != end_id && column < width; ++column) {
        const int64_t i = prefix * width + column;
        offer({prefix, column, ids ? given_ids[i] : column,
               accumulated ? values[i] : so_far + std::log(values[i])});
      }
    }
    if (std::ranges::all_of(best,
                            [&](const Candidate& kept) { return last_ids[kept.prefix] == end_id; }))
      return {};
    std::ranges::sort_heap(best, better);
    std::ranges::stable_sort(best, {}, &Candidate::prefix);
    return best;
  }

  template <class T>
  void Compute(Frame& f) const {
    const Offsets sources = f.lod(scores).Absolute()[level];
    std::vector<Candidate> kept;
    for (size_t i = 1; i < sources.size(); ++i)
      std::ranges::copy(Best<T>(f, sources[i - 1], sources[i]), std::back_inserter(kept));
    std::vector<int64_t> counts(sources.back());
    for (const Candidate& candidate : kept) ++counts[candidate.prefix];
    const LoD lod({sources, OffsetsFromLengths(counts)});
    f.Allocate(selected_ids, {std::ssize(kept), 1}, lod);
    f.Allocate(selected_scores, {std::ssize(kept), 1}, lod);
    f.Allocate(parents, {std::ssize(kept)});
    for (size_t i = 0; i < kept.size(); ++i) {
      f.Write<int64_t>(selected_ids)[i] = kept[i].id;
      f.Write<T>(selected_scores)[i] = static_cast<T>(kept[i].score);
      if (parents) f.Write<int32_t>(parents)[i] = static_cast<int32_t>(kept[i].prefix);
    }
  }
};

struct BeamSearchDecode final : OperatorWithKernel {
  In ids, scores;
  Out sentence_ids, sentence_scores;
  int64_t beams, end_id;

  struct Candidates {
    LoD lod;
    std::vector<int64_t> ids;
    std::vector<double> scores;
  };
  struct Word {
    int64_t id;
    double score;
  };
  using Sentence = std::vector<Word>;  // last word first

  void Describe(Schema& s) override {
    s.Doc("Traces the steps of a beam search back into whole sentences, best first.");
    s.Attr("beam_size", beams, 1).Required().Within(1, 1 << 20);
    s.Attr("end_id", end_id, 0).Required();
    s.Input("Ids", ids, "an array with the selected_ids of each step").AnyKind();
    s.Input("Scores", scores, "likewise").AnyKind();
    s.Output("SentenceIds", sentence_ids, "[words], with LoD: sources, then sentences").AnyType();
    s.Output("SentenceScores", sentence_scores).AnyType();
  }
  void InferShape(ShapeContext& c) const override {
    for (const Slot slot : {ids, scores})
      c.Require(slot, c.variable(slot).Is<TensorArray>(), "must be a tensor array");
    const auto& steps = c.variable(scores).Get<TensorArray>();
    const LoD lod = c.running() ? LoD() : LoD::Unknown(2);
    c.Set(sentence_ids, DataType::kInt64, {kUnknown}, lod);
    const bool wide = !steps.empty() && steps[0].dtype() == DataType::kFloat64;
    c.Set(sentence_scores, wide ? DataType::kFloat64 : DataType::kFloat32, {kUnknown}, lod);
  }

  std::vector<Candidates> Steps(const Frame& f) const {
    const auto& all_ids = f.variable(ids).Get<TensorArray>();
    const auto& all_scores = f.variable(scores).Get<TensorArray>();
    f.Require(ids, !all_ids.empty() && all_ids.size() == all_scores.size(),
              "must have a step, and as many as Scores");
    std::vector<Candidates> steps;
    for (size_t i = 0; i < all_ids.size(); ++i) {
      const LoD& lod = all_ids[i].lod();
      const bool fits = lod.levels() == 2 && all_ids[i].numel() == lod.rows() &&
                        all_scores[i].numel() == lod.rows() &&
                        (i == 0 || steps.back().lod.Absolute()[0] == lod[0]);
      if (!fits)
        Fail("step ", i, " of ", f.NameOf(ids), " is ", all_ids[i], " with scores ", all_scores[i],
             ", which do not continue the search");
      steps.push_back({lod, all_ids[i].ToVector<int64_t>(), all_scores[i].ToVector<double>()});
    }
    return steps;
  }

  std::vector<Sentence> Trace(const std::vector<Candidates>& steps, int64_t source) const {
    int64_t last = std::ssize(steps) - 1;
    while (last > 0 && steps[last].lod.RowRange(0, source).size() == 0) --last;
    const LoD::Range ends = steps[last].lod.RowRange(0, source);
    std::vector<Sentence> sentences(ends.size());
    for (int64_t end = ends.begin; end < ends.end; ++end) {
      Sentence& words = sentences[end - ends.begin];
      for (int64_t step = last, row = end; step >= 0; --step) {
        const Candidates& now = steps[step];
        if (words.empty() || now.ids[row] != end_id)
          words.push_back({now.ids[row], now.scores[row]});
        row = std::ranges::upper_bound(now.lod[1], row) - now.lod[1].begin() - 1;
      }
    }
    std::ranges::stable_sort(sentences, {},
                             [](const Sentence& words) { return Rank(words[0].score); });
    sentences.resize(std::max(beams, ends.size()));
    return sentences;
  }

  void Compute(Frame& f) const {
    const std::vector<Candidates> steps = Steps(f);
    std::vector<Word> words;
    std::vector<Offsets> levels{{0}, {0}};
    for (int64_t source = 0; source < steps[0].lod.Sequences(0); ++source) {
      for (const Sentence& sentence : Trace(steps, source)) {
        words.insert(words.end(), sentence.rbegin(), sentence.rend());
        levels[1].push_back(std::ssize(words));
      }
      levels[0].push_back(std::ssize(levels[1]) - 1);
    }
    const LoD lod(std::move(levels));
    f.Allocate(sentence_ids, {std::ssize(words)}, lod);
    f.Allocate(sentence_scores, {std::ssize(words)}, lod);
    std::ranges::transform(words, f.Write<int64_t>(sentence_ids), &Word::id);
    if (f.dtype(sentence_scores) == DataType::kFloat64) {
      std::ranges::transform(words, f.Write<double>(sentence_scores), &Word::score);
    } else {
      std::ranges::transform(words, f.Write<float>(sentence_scores), &Word::score);
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<BeamSearch, float, double>("beam_search").HostOnly();
  r.Add<BeamSearchDecode>("beam_search_decode").HostOnly();
}

}  // namespace oarlock
