#include "framework/tensor/stream.h"

#include "framework/tensor/npz.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

using namespace std::string_literals;

Tensor Ragged() {
  Tensor tensor = Tensor::FromVector<int64_t>({1, 2, 3, 4, 5, 6}, {3, 2});
  tensor.set_lod(LoD({{0, 2}, {0, 0, 3}}));
  return tensor;
}

Path Save(const TempFolder& folder, const Variable& variable) {
  WriteFileAtomically(folder / "saved", [&](File& file) { WriteVariable(file, variable); });
  return folder / "saved";
}

TEST(Stream, WritesPaddlesBytes) {
  const TempFolder folder;
  EXPECT_EQ(ReadFile(Save(folder, Tensor::FromVector<float>({1}))),
            std::string(16, '\0') + "\4\0\0\0\x08\5\x10\1\0\0\x80\x3f"s);
}

TEST(Stream, AnAlignedTensorIsMappedAndWritesStayOutOfItsFile) {
  const TempFolder folder;
  const std::vector<float> values(1 << 20, 3);
  const Path path = folder / "table";
  WriteFileAtomically(path,
                      [&](File& file) { WriteVariable(file, Tensor::FromVector(values), true); });
  Tensor mapped = StreamReader(path, true).ReadTensor();
  EXPECT_THAT(ReadFile("/proc/self/maps"), testing::HasSubstr(path.string()));
  EXPECT_EQ(mapped.ToVector<float>(), values);
  mapped.mutable_data<float>()[0] = 4;
  EXPECT_EQ(StreamReader(path).ReadTensor().ToVector<float>(), values);
}

TEST(Stream, KeepsLoDAndRowsAndReadsParts) {
  const TempFolder folder;
  const Path path = Save(folder, Ragged());
  EXPECT_EQ(ToString(StreamReader(path).ReadTensor()), ToString(Ragged()));
  EXPECT_THAT(StreamReader(path).ReadPart(2, {1, 3}).ToVector<int>(),
              testing::ElementsAre(3, 4, 5));
  EXPECT_THROW(StreamReader(path).ReadPart(4, {3}), Error);
  const SelectedRows sparse =
      StreamReader(Save(folder, SelectedRows{Tensor::FromVector<int64_t>({7, 0, 7}),
                                             Ragged().Rows(0, 3), 9}))
          .ReadSelectedRows();
  EXPECT_EQ(sparse.height, 9);
  EXPECT_THAT(sparse.rows.ToVector<int>(), testing::ElementsAre(7, 0, 7));
}

TEST(Stream, EveryCutIsAnError) {
  const TempFolder folder;
  const std::string whole = ReadFile(Save(folder, Ragged()));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(StreamReader(folder.Write("cut", whole.substr(0, size))).ReadTensor(), Error)
        << size;
  }
}

TEST(Stream, ABoolIsZeroOrOne) {
  const TempFolder folder;
  std::string bytes = ReadFile(Save(folder, Tensor::FromScalar(true)));
  bytes.back() = 2;
  EXPECT_ERROR(StreamReader(folder.Write("odd", bytes)).ReadTensor(), "neither 0 nor 1");
}

TEST(Npz, KeepsEveryKind) {
  const TempFolder folder;
  const NamedVariables saved = {
      {"a/b", Ragged()},
      {"empty", Tensor(DataType::kFloat16, {0, 4})},
      {"scalar", Tensor::FromScalar(true)},
      {"sparse", SelectedRows{Tensor::FromVector<int64_t>({2, 2, 1}), Ragged().Rows(0, 3), 4}}};
  WriteNpz(folder / "all.npz", saved);
  const NamedVariables loaded = ReadNpz(folder / "all.npz");
  ASSERT_EQ(loaded.size(), saved.size());
  for (const auto& [name, value] : saved) {
    EXPECT_EQ(ToString(loaded.at(name)), ToString(value));
    EXPECT_EQ(loaded.at(name).tensor().ToVector<double>(), value.tensor().ToVector<double>());
  }
}

TEST(Files, AFailedWriteLeavesTheOldFile) {
  const TempFolder folder;
  const Path path = folder.Write("out", "old");
  const auto write = [](File& file) {
    file.Write("new");
    Fail("stop");
  };
  EXPECT_ERROR(WriteFileAtomically(path, write), "stop");
  EXPECT_EQ(ReadFile(path), "old");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(path.parent_path())), 1);
}

}  // namespace
}  // namespace oarlock
