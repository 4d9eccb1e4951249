#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Reshape) {
  const auto six = [](const Dims& dims) { return F32(dims, {1, 2, 3, 4, 5, 6}); };
  for (const std::string version : {"", "2"}) {
    const auto view = [&](const char* type, const Value& x) -> OpRow& {
      OpRow& row = Row(type + version).In("X", x);
      return version.empty() ? row : row.Out("XShape");
    };
    view("reshape", six({2, 3, 1}).Lod({0, 2}))
        .Attr("shape", Dims{0, -1})
        .Out("Out", six({2, 3}).Lod({0, 2}));
    view("reshape", six({2, 3}).Lod({0, 2})).Attr("shape", Dims{-1, 2}).Out("Out", six({3, 2}));
    view("reshape", six({2, 3}))
        .Attr("shape", Dims{4, -1})
        .Out("Out")
        .Fails("as many elements as the shape [4, -1]");
    view("reshape", six({2, 3})).Attr("shape", Dims{-1, -1}).Out("Out").Fails("may hold one -1");
    view("squeeze", six({2, 1, 3, 1})).Attr("axes", Dims{-1, 2}).Out("Out", six({2, 1, 3}));
    view("squeeze", six({2, 1, 3, 1})).Out("Out", six({2, 3}));
    view("unsqueeze", six({2, 3})).Attr("axes", Dims{1, -1}).Out("Out", six({2, 1, 3, 1}));
    view("unsqueeze", six({2, 3})).Attr("axes", Dims{3}).Out("Out").Fails("out of range");
    view("flatten", six({2, 3, 1})).Attr("axis", 2).Out("Out", six({6, 1}));
    view("flatten", six({2, 3})).Attr("axis", 3).Out("Out").Fails("rank 3 or more");
  }
  Row("reshape2")
      .In("X", six({6}))
      .In("Shape", I32({2}, {-1, 2}))
      .Out("Out", six({3, 2}))
      .Out("XShape", Shape({0, 6}));
  Row("flatten_contiguous_range")
      .In("X", six({1, 2, 3}))
      .Attr("stop_axis", -1)
      .Out("Out", six({1, 6}))
      .Out("XShape");
  Row("flatten_contiguous_range")
      .In("X", six({2, 3}))
      .Attr("stop_axis", 0)
      .Out("Out")
      .Fails("comes after");
}

}  // namespace oarlock::harness
