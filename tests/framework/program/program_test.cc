#include "framework/program/program.h"

#include "framework/op/registry.h"
#include "framework/program/model_files.h"
#include "tests/expectations.h"

namespace oarlock {
namespace {

constexpr char kText[] = R"(blocks { idx: 0 parent_idx: -1
  vars { name: "w" persistable: true
         type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: [-1, 2] } lod_level: 1 } } }
  ops { type: "scale" inputs { parameter: "X" arguments: "w" } outputs { parameter: "Out" arguments: "y" }
        attrs { name: "scale" type: FLOAT f: 0.5 } attrs { name: "bias_after_scale" type: INT i: 1 } } })";

TEST(Program, PassesBetweenTextAndBinary) {
  const Program program = ParseProgram(SerializeProgram(ParseProgram(kText)));
  EXPECT_EQ(ToString(program.blocks[0].ops[0]),
            "scale(X=w) -> (Out=y) {bias_after_scale=1, scale=0.5}");
  EXPECT_EQ(program.FindVar(0, "w")->type.dims, (Dims{-1, 2}));
  EXPECT_EQ(SerializeProgram(ParseProgram(SerializeProgram(program, Encoding::kText))),
            SerializeProgram(program));
}

TEST(Program, AttributesConvertOnlyWithoutLoss) {
  EXPECT_TRUE(Attribute(1).As<bool>());
  EXPECT_EQ(Attribute(3).As<Dims>(), Dims{3});
  EXPECT_ERROR(Attribute(1.5F).As<int>(), "must be whole");
  EXPECT_ERROR(Attribute(int64_t{1} << 40).As<int>(), "out of range");
}

TEST(Program, AnOpRefusesWhatItWouldIgnore) {
  OpDesc desc = ParseProgram(kText).blocks[0].ops[0];
  desc.attrs["use_mkldnn"] = true;
  desc.attrs["something_new"] = false;
  EXPECT_THAT(CreateOperator(desc)->DebugString(), testing::StartsWith("scale(X=w)"));
  desc.attrs["something_new"] = true;
  EXPECT_ERROR(CreateOperator(desc), "attribute something_new = true is not implemented");
}

TEST(ModelFiles, ParametersAreCheckedAndStayInTheirFolder) {
  const TempFolder folder;
  Program program = ParseProgram(kText);
  Scope scope;
  scope.Local("w") = Tensor::FromVector<float>({1, 2, 3}, {1, 3});
  SaveParameters(program, scope, folder / "saved");
  EXPECT_ERROR(LoadParameters(program, folder / "saved", scope),
               "the program declares float32[-1, 2]");
  folder.Write("saved/notes.txt", "mine");
  EXPECT_ERROR(SaveParameters(program, scope, folder / "saved"), "notes.txt");
  program.blocks[0].vars["../w"] = program.blocks[0].vars["w"];
  EXPECT_ERROR(SaveParameters(program, scope, folder / "other"), "cannot be a file name");
}

}  // namespace
}  // namespace oarlock
