// What the `elementwise` fusion makes.
#include "framework/op/registry.h"
#include "kernels/math/chain.h"
#include "operators/math/activation.h"
#include "operators/math/broadcast.h"
#include "operators/tensor/memory_order.h"

namespace oarlock {
namespace {

constexpr int kBinaryKinds = std::size({
#define OARLOCK_BINARY(Name, ...) Binary::k##Name,
#include "kernels/math/binary_table.inc"
});

struct ElementwiseChain final : OperatorWithKernel {
  InList xs;
  Out out;
  int rank;
  std::vector<int> axes;
  std::vector<Link> links;

  void Describe(Schema& s) override {
    s.Doc(
        "Elementwise functions in turn, with broadcasting. Operands are numbered through X, and on "
        "through the results.");
    s.Input("X", xs);
    s.Output("Out", out, "the last result");
    std::vector<int> functions, lefts, rights;
    std::vector<double> parameters;
    s.Attr("rank", rank, 0, "of every result").Within(0, kMaxRank);
    s.Attr("axes", axes, {}, "for each of X, where its axes start among those of the results")
        .AtLeast(0);
    s.Attr("functions", functions, {}, "rows in the table of binary functions, or of activations")
        .AtLeast(0);
    s.Attr("lefts", lefts, {}, "each function's first operand").AtLeast(0);
    s.Attr("rights", rights, {}, "its second, or -1 for an activation");
    s.Attr("parameters", parameters, {}, "three for each function");
    const size_t count = functions.size();
    Require(lefts.size() == count && rights.size() == count && parameters.size() == 3 * count,
            "its lists differ in length");
    for (size_t i = 0; i < count; ++i) {
      Require(functions[i] >= 0 && functions[i] < (rights[i] < 0 ? kActivationKinds : kBinaryKinds),
              "there is no function ", functions[i]);
      links.push_back({lefts[i],
                       rights[i],
                       static_cast<Binary>(functions[i]),
                       {static_cast<Activation::Kind>(functions[i]), parameters[3 * i],
                        parameters[3 * i + 1], parameters[3 * i + 2]}});
    }
  }

  Dims Padded(const ShapeContext& c, size_t input) const {
    if (c.rank(xs[input]) == rank) return c.dims(xs[input]);
    const auto aligned = Align(Dims::Filled(rank, 1), c.dims(xs[input]), axes[input]);
    c.Require(xs[input], aligned && aligned->out.rank() == rank, "must fit into rank ", rank);
    return aligned.value_or(Aligned()).y;
  }

  void InferShape(ShapeContext& c) const override {
    Require(!links.empty() && axes.size() == xs.size(),
            "it needs a function, and an axis for each of X");
    std::vector<Dims> dims;
    dims.reserve(xs.size() + links.size());
    for (size_t i = 0; i < xs.size(); ++i) dims.push_back(Padded(c, i));
    for (const Link& link : links) {
      Require(std::max(link.left, link.right) < std::ssize(dims),
              "a function takes a later result");
      const Dims& left = dims[link.left];
      const Dims& right = dims[link.right < 0 ? link.left : link.right];
      const std::optional<Aligned> aligned = Align(left, right, 0);
      if (!aligned) Fail("dims ", left, " and ", right, " cannot be broadcast together");
      dims.push_back(aligned->out);
    }
    // Tiles are cut from the result, so nothing may be larger.
    for (const Dims& operand : dims) {
      const std::optional<Aligned> aligned = Align(dims.back(), operand, 0);
      Require(aligned && Agree(aligned->out, dims.back()), "an operand is larger than the result");
    }
    size_t first = dims.size() - 1;
    while (first >= xs.size()) first = links[first - xs.size()].left;
    if (c.rank(xs[first]) == rank)
      return c.SetKeepingRows(out, c.dtype(xs[0]), dims.back(), xs[first]);
    c.Set(out, c.dtype(xs[0]), dims.back());
  }

  bool KeepsLayout(const ShapeContext& c) const override {
    return rank == 4 && std::ranges::all_of(xs, [&](Slot x) { return FitsAnyLayout(c.dims(x)); });
  }

  template <class T>
  void Compute(Frame& f) const {
    const Layout layout = f.tensor(out).layout();
    const std::span inputs(f.Scratch<ChainInput>(std::ssize(xs)), xs.size());
    for (size_t i = 0; i < xs.size(); ++i)
      inputs[i] = {f.Read<T>(xs[i]), InMemoryOrder(Padded(f, i), layout)};
    ApplyChain(f, links, inputs, InMemoryOrder(f.dims(out), layout), f.Write<T>(out));
  }
};

}  // namespace

OARLOCK_REGISTER(r) { r.Add<ElementwiseChain, float>("fused_elementwise").HostOnly(); }

}  // namespace oarlock
