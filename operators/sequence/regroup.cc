// Views that divide the same values into other sequences.
#include "framework/op/registry.h"

namespace oarlock {
namespace {

struct SequenceReshape final : ViewOperator {
  int64_t width;

  void Describe(Schema& s) override {
    s.Doc("Cuts the values of each of the finest sequences into rows of another width.");
    s.Attr("new_dim", width, 1, "the new width").Required().AtLeast(1);
    DescribeView(s, false);
  }
  void InferShape(ShapeContext& c) const override {
    c.RequireRank(x, 2);
    c.RequireLoD(x);
    if (!c.running())
      return c.Set(out, c.dtype(x), {kUnknown, width}, LoD::Unknown(c.lod(x).levels()));
    std::vector<Offsets> levels = c.lod(x).ToVectors();
    for (int64_t& offset : levels.back()) {
      c.Require(x, offset * c.dims(x)[1] % width == 0, "must have a multiple of ", width,
                " values in each sequence");
      offset = offset * c.dims(x)[1] / width;
    }
    c.Set(out, c.dtype(x), {c.numel(x) / width, width}, LoD(std::move(levels)));
  }
};

struct LodReset final : ViewOperator {
  In y;
  Offsets target;
  bool append;

  void Describe(Schema& s) override {
    s.Doc("Gives X the LoD of Y, or else the offsets that Y holds, or else those of target_lod.");
    s.Attr("target_lod", target, {});
    s.Attr("append", append, false, "the offsets become a finer level of the LoD of X");
    DescribeView(s, false);
    s.Input("Y", y).Optional().AnyKind();
  }
  LoD NewLoD(const ShapeContext& c) const {
    if (y && !c.lod(y).empty()) return c.lod(y);
    const bool nests = append && !c.lod(x).empty();
    if (!c.running()) return LoD::Unknown(nests ? c.lod(x).levels() + 1 : 1);
    return Within(y ? c.NameOf(y) : "attribute target_lod", [&] {
      Offsets offsets = y ? c.tensor(y).ToVector<int64_t>() : target;
      return nests ? c.lod(x).AppendLevel(std::move(offsets)) : LoD::OneLevel(std::move(offsets));
    });
  }
  void InferShape(ShapeContext& c) const override {
    Require(y || !target.empty(), "it needs input Y or attribute target_lod");
    c.RequireRankAtLeast(x, 1);
    const LoD lod = NewLoD(c);
    c.Require(x, Agree(c.dims(x)[0], lod.rows()), "must have the ", lod.rows(),
              " rows of the new LoD");
    c.Set(out, c.dtype(x), c.dims(x), lod);
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  r.Add<SequenceReshape>("sequence_reshape");
  r.Add<LodReset>("lod_reset");
}

}  // namespace oarlock
