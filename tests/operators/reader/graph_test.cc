#include <map>
#include <set>

#include "framework/base/parallel.h"
#include "framework/data/dataset.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

using Ids = std::vector<int64_t>;
using PairCounts = std::map<std::pair<int64_t, int64_t>, int>;
using testing::ElementsAre;

class GraphFeed : public testing::TestWithParam<const char*> {
 protected:
  GraphFeed() { options_.device = GetParam(); }

  void Edges(const std::string& name, std::string_view text) {
    files_.push_back(folder_.Write(name, text));
  }

  // The tensors of each batch. `types` has a letter for each slot: u or f.
  std::vector<std::vector<Tensor>> Read(const std::string& config, const std::string& types = "u",
                                        uint64_t pass = 0) {
    std::string slots;
    for (size_t i = 0; i < types.size(); ++i) {
      slots += Cat("slots { name: 's", i, "' is_used: true type: '",
                   types[i] == 'u' ? "uint64" : "float", "' }");
    }
    Dataset dataset(ParseFeedDesc(Cat("multi_slot_desc {", slots, "} graph_config {", config, '}')),
                    files_, options_);
    const std::unique_ptr<BatchReader> reader = dataset.Read(pass);
    std::vector<std::vector<Tensor>> batches;
    while (reader->Advance()) batches.push_back(reader->batch().Tensors(types.size()));
    account_ = reader->account();
    return batches;
  }

  Ids AllIds(const std::string& config, uint64_t pass = 0) {
    Ids ids;
    for (const auto& batch : Read(config, "u", pass)) {
      std::ranges::copy(batch[0].ToVector<int64_t>(), std::back_inserter(ids));
    }
    return ids;
  }

  PairCounts Pairs(const std::string& config) {
    const Ids ids = AllIds(config);
    PairCounts counts;
    for (size_t i = 0; i < ids.size(); i += 2) ++counts[{ids[i], ids[i + 1]}];
    return counts;
  }

  void RandomEdges() {
    std::string text;
    for (int i = 0; i < 400; ++i) text += Cat(i * 7 % 41, ' ', i * i % 53, ' ', 1 + i % 5, '\n');
    Edges("edges", text);
  }

  TempFolder folder_;
  Names files_;
  DataOptions options_;
  RowAccount account_;
};

INSTANTIATE_TEST_SUITE_P(Devices, GraphFeed, testing::Values("cpu", "sim"));

TEST_P(GraphFeed, WalksFollowTheMetaPathAndStopAtADeadEnd) {
  Edges("u2i.txt", "0 10\n1 11\n");
  Edges("i2u-0", "10 1\n");
  // The walks are 0 10 1 11, and 1 11.
  const std::string config = "meta_path: 'u2i-i2u' walk_len: 6 window: 2 batch_size: 5 ";
  EXPECT_EQ(Pairs(config), (PairCounts{{{0, 10}, 1},
                                       {{10, 0}, 1},
                                       {{0, 1}, 1},
                                       {{1, 0}, 1},
                                       {{10, 1}, 1},
                                       {{1, 10}, 1},
                                       {{10, 11}, 1},
                                       {{11, 10}, 1},
                                       {{1, 11}, 2},
                                       {{11, 1}, 2}}));
  EXPECT_EQ(Read(config).size(), 3);
  EXPECT_EQ(Pairs(config + "excluded_train_pair: 'u2i;i2u;i2i'"),
            (PairCounts{{{0, 1}, 1}, {{1, 0}, 1}}));
  for (const auto& batch : Read(config + "pair_label: 'u2i:3,i2i:5'", "uufu")) {
    const Ids ids = batch[0].ToVector<int64_t>();
    EXPECT_EQ(batch[2].ToVector<float>(), std::vector<float>(ids.size(), 1));
    for (size_t i = 0; i < ids.size() / 2; ++i) {
      const int items = (ids[2 * i] >= 10 ? 1 : 0) + (ids[2 * i + 1] >= 10 ? 1 : 0);
      EXPECT_EQ(batch[3].ToVector<int64_t>()[i], (Ids{0, 3, 5})[items]);
    }
  }
}

TEST_P(GraphFeed, StepsGoByWeightOnlyWhenAsked) {
  Edges("edges", "1 2 0.5\n1 3 1.5\n1 4 3\n");
  const std::string config = "meta_path: 'n2n' walk_len: 2 walk_degree: 9000 batch_size: 5000 ";
  PairCounts plain = Pairs(config);
  PairCounts weighted = Pairs(config + "weighted_sample: true");
  for (const auto [node, expected] : {std::pair{2, 900}, {3, 2700}, {4, 5400}}) {
    EXPECT_NEAR((plain[{1, node}]), 3000, 200);
    EXPECT_NEAR((weighted[{1, node}]), expected, 200);
  }
}

TEST_P(GraphFeed, BatchesDependOnTheSeedAndPassButNotOnTheDevice) {
  RandomEdges();
  const std::string config =
      "meta_path: 'n2n' symmetry: true weighted_sample: true once_sample_startid_len: 7 "
      "batch_size: 900 sage_mode: true samples: '3;2'";
  const Ids first = AllIds(config);
  EXPECT_NE(AllIds(config, 1), first);
  options_.device = "cpu";
  const ThreadBudget budget(3);
  EXPECT_EQ(AllIds(config), first);
  options_.seed = 1;
  EXPECT_NE(AllIds(config), first);
}

TEST_P(GraphFeed, InferenceGivesEachNodeOnceWithItsNeighbours) {
  Edges("u2i", "2 20 0.5\n1 20 2\n1 18446744073709551615 4\n");
  const std::string config = "meta_path: 'u2i-i2u' symmetry: true gpu_graph_training: false ";
  EXPECT_THAT(AllIds(config), ElementsAre(1, 1, 2, 2, 20, 20, -1, -1));
  const auto batches = Read(config +
                                "infer_node_type: 'u' sage_mode: true samples: '5;5' "
                                "return_weight: true get_degree: true batch_size: 1",
                            "uuuuuuuufuuuuufuu");
  ASSERT_EQ(batches.size(), 2);
  std::vector<std::vector<float>> got;
  for (const Tensor& tensor : batches[1]) got.push_back(tensor.ToVector<float>());
  const std::vector<std::vector<float>> expected = {
      {2, 20, 1}, {1, 1, 1},
      {1, 1, 1},  // ids, show, click
      {2},        {1},
      {1},        {0},
      {1, 1},     {0.5},  // from 2
      {3},        {2},
      {1, 0, 2},  {0, 1, 1},
      {1, 3},     {0.5, 0.5, 2},        // from 2 and 20
      {0, 0},     {1, 0, 0, 2, 2, 0}};  // index, degree
  EXPECT_EQ(got, expected);
}

TEST_P(GraphFeed, NeighboursAreDrawnWithoutReplacement) {
  constexpr int kCenters = 3000;
  std::string text;
  for (int center = 10; center < 10 + kCenters; ++center) {
    text += Cat(center, " 0 1\n", center, " 1 6\n", center, " 2 3\n");
  }
  Edges("edges", text);
  // With weights, the chance that a node is the one left out sums over both orders of the others.
  const double left_out[2][3] = {
      {1 / 3.0, 1 / 3.0, 1 / 3.0},
      {0.6 * 3 / 4 + 0.3 * 6 / 7, 0.1 * 3 / 9 + 0.3 * 1 / 7, 0.1 * 6 / 9 + 0.6 * 1 / 4}};
  for (const bool weighted : {false, true}) {
    const auto batch = Read(Cat("meta_path: 'a2b' walk_len: 2 gpu_graph_training: false "
                                "infer_node_type: 'a' sage_mode: true samples: '2' batch_size: ",
                                kCenters, " weighted_sample: ", weighted),
                            "uuuuuu")[0];
    const Ids ids = batch[0].ToVector<int64_t>();
    const Ids sources = batch[5].ToVector<int64_t>();
    ASSERT_EQ(sources.size(), 2 * kCenters);
    double shares[3] = {};
    for (size_t i = 0; i < sources.size(); i += 2) {
      ASSERT_NE(sources[i], sources[i + 1]);
      shares[3 - ids[sources[i]] - ids[sources[i + 1]]] += 1.0 / kCenters;
    }
    for (int node = 0; node < 3; ++node) {
      EXPECT_NEAR(shares[node], left_out[weighted ? 1 : 0][node], 0.03);
    }
  }
}

TEST_P(GraphFeed, WeightsFarApartStillGiveDistinctNeighbours) {
  Edges("edges", "1 2 1e-30\n1 3 1e30\n1 4 1e-30\n1 5 1e-30\n1 6 1e30\n");
  const Ids ids = AllIds(
      "meta_path: 'a2b' walk_len: 2 gpu_graph_training: false infer_node_type: 'a' "
      "sage_mode: true samples: '4' weighted_sample: true");
  EXPECT_EQ(ids.size(), 5);
  EXPECT_THAT(ids, testing::IsSupersetOf({1, 3, 6}));
}

TEST_P(GraphFeed, UntidyFilesReadAsCleanOnes) {
  const std::string config = "meta_path: 'n2n' weighted_sample: true";
  Edges("clean", "1\t2\t1\n2\t3\t0.5\n2\t1\t2\n");
  const Ids clean = AllIds(config);
  files_.clear();
  Edges("untidy", "\xEF\xBB\xBF# from to\r\n1  2 1 \r\n\r\n2,3,+.5\r\n 2, 1\t2e0");
  EXPECT_EQ(AllIds(config), clean);
  EXPECT_EQ(account_.read, 3);
}

TEST_P(GraphFeed, BadRowsAreNamedAndCounted) {
  const std::string config = "meta_path: 'u2i' walk_len: 2 weighted_sample: true";
  Edges("edges", "1 2 1\n\n3\n3 -4 1\n3 4\n3 4 nan\n3 4 0\n3 4 1 9\n2 5 1\n6 6 1\n3,,4\n3 4 1\n");
  EXPECT_ERROR(Read(config), "edges:3: an edge needs two node ids");
  options_.max_bad_rows = 6;
  EXPECT_ERROR(Read(config), "edges:9: node 2 has the types i and u");
  options_.max_bad_rows = 9;
  EXPECT_EQ(Pairs(config), (PairCounts{{{1, 2}, 1}, {{2, 1}, 1}, {{3, 4}, 1}, {{4, 3}, 1}}));
  EXPECT_THAT(ToString(account_), testing::StartsWith("11 rows read = 2 used + 9 rejected"));
}

TEST_P(GraphFeed, RefusesSettingsThatCannotWork) {
  Edges("u2i", "1 2\n");
  EXPECT_ERROR(Read("meta_path: 'u2i'"), "u2i cannot follow u2i");
  EXPECT_ERROR(Read("meta_path: 'u2i-i2u'"), "no edge of type i2u");
  EXPECT_ERROR(Read("meta_path: 'a2b-b2a'"), "named after one of the edge types a2b, b2a");
  EXPECT_ERROR(Read("meta_path: 'ui'"), "joined by a 2");
  EXPECT_ERROR(Read("meta_path: 'n2n' first_node_type: 'u'"), "start at n");
  EXPECT_ERROR(Read("meta_path: 'n2n' walk_len: 0"), "walk_len is 0");
  EXPECT_ERROR(Read("meta_path: 'n2n' walk_degree: 1000000"), "may be at most");
  EXPECT_ERROR(Read("meta_path: 'n2n' sage_mode: true"), "needs samples");
  EXPECT_ERROR(Read("meta_path: 'n2n' infer_node_type: 'x'"), "no node type \"x\"");
  EXPECT_ERROR(Read("meta_path: 'n2n'", "uuuu"), "fills 3: ids, show, click");
  EXPECT_ERROR(Read("meta_path: 'n2n'", "f"), "must be uint64");
}

}  // namespace
}  // namespace oarlock
