

#include "executor/runtime/checkpoint_format.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

class CheckpointTest : public testing::Test {
 protected:
  void SetUp() override {
    Scope scope;
    Tensor ragged = Tensor::FromVector<int64_t>({4, 5, 6}, {3, 1});
    ragged.set_lod(LoD::OneLevel({0, 1, 3}));
    scope.Local("ragged") = ragged;
    scope.Local("sparse") = SelectedRows{Tensor::FromVector<int64_t>({7, 2}),
                                         Tensor::FromVector<float>({0.5F, 1.5F}, {2, 1}), 9};
    CheckpointManifest manifest{.variables =
                                    WriteVariables(folder_, {"ragged", "sparse"}, {}, scope)};
    manifest.state.open = {.phase = 1, .taken = {3, 4}};
    manifest.state.files = {{"not UTF-8: \xff", 12}};
    WriteManifest(folder_, manifest);
  }

  const TempFolder temporary_;
  const Path folder_ = temporary_ / ".";
};

TEST_F(CheckpointTest, ReadsBackEveryKindOfVariableAndThePlace) {
  const CheckpointManifest manifest = ParseManifest(ReadSoundManifest(folder_));
  EXPECT_EQ(manifest.state.open.value_or(OpenPass()).taken, (std::vector<int64_t>{3, 4}));
  EXPECT_EQ(manifest.state.files.at(0).name, "not UTF-8: \xff");
  Scope scope;
  ReadVariables(folder_, manifest.variables, scope);
  EXPECT_EQ(scope.Get("ragged").tensor().lod(), LoD::OneLevel({0, 1, 3}));
  EXPECT_EQ(scope.Get("ragged").tensor().ToVector<int>(), (std::vector{4, 5, 6}));
  const auto& sparse = scope.Get("sparse").Get<SelectedRows>();
  EXPECT_EQ(sparse.height, 9);
  EXPECT_EQ(sparse.rows.ToVector<int>(), (std::vector{7, 2}));
  EXPECT_EQ(sparse.values.ToVector<float>(), (std::vector{0.5F, 1.5F}));
}

TEST_F(CheckpointTest, AManifestMustMakeSenseWhateverItsChecksum) {
  for (const std::string& bytes :
       {std::string("\xa1"), std::string("\xa0"), std::string(1000000, '\x81')})
    EXPECT_THROW(ParseManifest(bytes), Damaged);
  WriteManifest(folder_, {.state = {.pass = -1}});
  EXPECT_ERROR(ReadSoundManifest(folder_), "holds an impossible count");
  Scope scope;
  EXPECT_ERROR(ReadVariables(folder_, {{.name = "x", .dtype = 5, .height = 3}}, scope),
               "cannot have dims []");
  EXPECT_ERROR(ReadVariables(folder_, {{.name = "x", .dims = {1}}}, scope), "neither 0 nor 1");
}

TEST_F(CheckpointTest, EachCutOrFlippedByteIsDetected) {
  for (const char* name : {"manifest", "variables"}) {
    const std::string whole = ReadFile(folder_ / name);

    for (size_t at = 0; at < whole.size(); ++at) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
      for (const std::string& bytes : {whole.substr(0, at), flipped}) {
        temporary_.Write(name, bytes);
        EXPECT_THROW(ReadSoundManifest(folder_), Damaged) << name << " at " << at;
      }
    }
    temporary_.Write(name, whole);
  }
  EXPECT_NO_THROW(ReadSoundManifest(folder_));
}

}  // namespace
}  // namespace oarlock
