#include "executor/runtime/text_rows.h"

#include "tests/expectations.h"

namespace oarlock {
namespace {

TEST(TextRows, FollowsTheHeaderOfEachCallAndTheDeclaredTypes) {
  Program program;
  program.blocks[0].vars["ids"].type = {DataType::kInt32, {kUnknown, 1}, 1};
  const TextRows rows(program, ParseFeedDesc(R"(
      format: "table" header: true delimiter: ","
      multi_slot_desc {
        slots { name: "label" type: "uint64" }
        slots { name: "ids" type: "uint64" is_used: true }
      })"));
  for (const char* text :
       {"label,ids\n1,7\n0,9\n", "\n\r\nids\r\n7\r\n9", "\xef\xbb\xbfids\n7\n9"}) {
    const Tensor ids = rows.Parse(text).at("ids").tensor();
    EXPECT_EQ(ids.dtype(), DataType::kInt32);
    EXPECT_EQ(ids.ToVector<int>(), (std::vector{7, 9}));
    EXPECT_EQ(ids.lod().finest(), (Offsets{0, 1, 2}));
    EXPECT_ERROR(rows.Parse("ids\n7\nseven"), "line 3");
  }
}

}  // namespace
}  // namespace oarlock
