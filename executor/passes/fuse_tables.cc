// Look-up, pooling and concatenation of any number of slots as one step, and the gradient of each
// table as another.
#include "executor/passes/fusion.h"

namespace oarlock {
namespace {

using Types = std::initializer_list<std::string_view>;
constexpr Types kLookups = {"lookup_table", "lookup_table_v2"};
constexpr Types kLookupGrads = {"lookup_table_grad", "lookup_table_v2_grad"};

const ViewOperator* AsView(const Node* node) {
  return node != nullptr ? dynamic_cast<const ViewOperator*>(node->op.get()) : nullptr;
}

// The width of a value's rows, if it is known and there is no other doubt about them.
int64_t WidthOf(const Rewriter& rewriter, ValueId id) {
  const std::optional<Dims> dims = rewriter.DimsOf(id);
  return dims && !dims->empty() ? dims->width() : kUnknown;
}

// Steps back from `id` over the views that keep its rows and that nothing else reads.
ValueId BeforeViews(const Rewriter& rewriter, ValueId id, std::vector<Node*>& members) {
  while (const ViewOperator* view = AsView(rewriter.Producer(id))) {
    const ValueId source = view->source().index;
    if (view->view().index != id || rewriter.OnlyReader(source) == nullptr ||
        WidthOf(rewriter, source) != WidthOf(rewriter, id))
      break;
    members.push_back(rewriter.Producer(id));
    id = source;
  }
  return id;
}

// Whether it pools by adding, over one LoD level.
bool PoolsByAdding(const Rewriter& rewriter, const Node* pool) {
  if (pool == nullptr || pool->Input("X") < 0) return false;
  const auto type = pool->op->Attr("pooltype").As<std::string>();
  return (type == "SUM" || type == "AVERAGE" || type == "SQRT") &&
         rewriter.graph().tensor(pool->Input("X")).lod().levels() == 1;
}

// Whether a look-up, or its gradient, takes one id in each row to a row of a float table.
bool LooksUpRows(const Rewriter& rewriter, const Node* lookup) {
  if (lookup == nullptr || WidthOf(rewriter, lookup->Input("Ids")) != 1 ||
      WidthOf(rewriter, lookup->Input("W")) <= 0)
    return false;
  const DataType dtype = rewriter.graph().tensor(lookup->Input("W")).dtype();
  return dtype == DataType::kFloat32 || dtype == DataType::kFloat64;
}

// A concat, or its gradient, of matrices along their rows.
bool JoinsColumns(const Rewriter& rewriter, const Node& concat) {
  const int axis = concat.op->desc().Attr("axis", 0);
  return (axis == 1 || axis == -1) && !concat.op->Input("AxisTensor") &&
         std::ranges::all_of(concat.op->Inputs("X"), [&](Slot part) {
           return WidthOf(rewriter, part.index) >= 0 && rewriter.DimsOf(part.index)->rank() == 2;
         });
}

class TablePool {
 public:
  explicit TablePool(Rewriter& rewriter) : rewriter_(rewriter) {}

  // Adds the slot that ends in `id`, or else that value itself.
  void Add(ValueId id, bool only_for_this) {
    std::vector<Node*> chain;
    ValueId at = BeforeViews(rewriter_, id, chain);
    Node* pool = rewriter_.Producer(at, {"sequence_pool"});
    if (PoolsByAdding(rewriter_, pool) && pool->Output("Out") == at &&
        rewriter_.OnlyReader(pool->Input("X")) == pool) {
      chain.push_back(pool);
      at = pool->Input("X");
    } else {
      pool = nullptr;
    }
    Node* lookup = rewriter_.Producer(at, kLookups);
    is_dense_.push_back(!only_for_this || !LooksUpRows(rewriter_, lookup) ? 1 : 0);
    if (is_dense_.back() != 0) return op_.inputs["Dense"].push_back(id);
    members_.push_back(lookup);
    members_.insert(members_.end(), chain.begin(), chain.end());
    op_.inputs["Ids"].push_back(lookup->Input("Ids"));
    op_.inputs["W"].push_back(lookup->Input("W"));
    paddings_.push_back(lookup->op->Attr("padding_idx").As<int64_t>());
    poolings_.push_back(pool != nullptr ? pool->op->Attr("pooltype").As<std::string>() : "NONE");
    empties_.push_back(pool != nullptr ? pool->op->Attr("pad_value").As<float>() : 0);
  }

  void Finish(Node& last) {
    if (members_.empty()) return;
    members_.push_back(&last);
    const ValueId out = last.Output("Out");
    const Dims& dims = rewriter_.graph().tensor(out).dims();
    op_.outputs["Out"] = {out};
    op_.attrs = {{"is_dense", is_dense_},
                 {"padding_idx", paddings_},
                 {"pooltypes", poolings_},
                 {"pad_values", empties_},
                 {"row_dims", dims.Slice(1, dims.rank())}};
    rewriter_.Fuse(members_, {op_});
  }

 private:
  Rewriter& rewriter_;
  std::vector<Node*> members_;
  NewOp op_{"fused_table_pool"};
  std::vector<int> is_dense_;
  std::vector<int64_t> paddings_;
  Names poolings_;
  std::vector<float> empties_;
};

void MatchPool(Rewriter& rewriter, Node& last) {
  TablePool fused(rewriter);
  if (last.op->type() == "sequence_pool" && WidthOf(rewriter, last.Output("Out")) > 0) {
    fused.Add(last.Output("Out"), true);
  } else if (last.op->type() == "concat" && JoinsColumns(rewriter, last)) {
    for (const Slot part : last.op->Inputs("X"))
      fused.Add(part.index, rewriter.OnlyReader(part.index) == &last);
  }
  fused.Finish(last);
}

bool IsSparse(const Node* lookup_grad) {
  return lookup_grad != nullptr && lookup_grad->op->Attr("is_sparse").As<bool>();
}

bool LeadsToTable(const Rewriter& rewriter, ValueId grad) {
  const Node* reader = rewriter.OnlyReader(grad);
  if (const ViewOperator* view = AsView(reader)) return LeadsToTable(rewriter, view->view().index);
  if (rewriter.OnlyReader(grad, {"sequence_pool_grad"}) != nullptr)
    return LeadsToTable(rewriter, reader->Output("X@GRAD"));
  return IsSparse(rewriter.OnlyReader(grad, kLookupGrads));
}

// As slices, the parts of a concat's gradient no longer need the forward values, and each table's
// gradient can take its own.
void SplitConcatGradient(Rewriter& rewriter, Node& concat) {
  if (concat.op->type() != "concat_grad" || !JoinsColumns(rewriter, concat)) return;
  const std::vector<Slot> parts = concat.op->Inputs("X");
  const std::vector<Slot> grads = concat.op->Outputs("X@GRAD");
  const auto has_lod = [&](Slot part) {
    return !rewriter.graph().tensor(part.index).lod().empty();
  };
  if (std::ranges::any_of(parts, has_lod) ||
      std::ranges::none_of(grads, [&](Slot g) { return LeadsToTable(rewriter, g.index); }))
    return;
  std::vector<NewOp> slices;
  int64_t column = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const int64_t start = std::exchange(column, column + WidthOf(rewriter, parts[i].index));
    if (!grads[i]) continue;
    slices.push_back({"slice",
                      {{"Input", {concat.Input("Out@GRAD")}}},
                      {{"Out", {grads[i].index}}},
                      {{"axes", Dims{1}}, {"starts", Dims{start}}, {"ends", Dims{column}}}});
  }
  rewriter.Fuse({&concat}, slices);
}

// Where `slice` starts, if it takes columns of a matrix; else -1.
int64_t FirstColumn(const Rewriter& rewriter, const Node* slice) {
  if (slice == nullptr || slice->op->inputs().size() != 1) return -1;
  const OpDesc& desc = slice->op->desc();
  const std::optional<Dims> dims = rewriter.DimsOf(slice->Input("Input"));
  const bool columns = dims && dims->rank() == 2 && desc.Attr("axes", Dims()) == Dims{1} &&
                       desc.Attr("decrease_axis", Dims()).empty();
  return columns ? desc.Attr("starts", Dims{-1})[0] : -1;
}

// `last` is the sum of a table's partial gradients, or the only one.
void MatchGradient(Rewriter& rewriter, Node& last) {
  const bool is_sum = last.op->type() == "sum";
  if (!is_sum && std::ranges::count(kLookupGrads, last.op->type()) == 0) return;
  std::vector<Node*> members = {&last};
  NewOp fused{"fused_table_gradient", {}, {{"Out", {last.Output(is_sum ? "Out" : "W@GRAD")}}}};
  Names poolings;
  std::vector<int64_t> columns;
  for (const Slot partial : is_sum ? last.op->Inputs("X") : last.op->Outputs("W@GRAD")) {
    Node* lookup = rewriter.Producer(partial.index, kLookupGrads);
    if (!IsSparse(lookup) || !LooksUpRows(rewriter, lookup)) return;
    if (fused.inputs.try_emplace("W", 1, lookup->Input("W")).first->second[0] != lookup->Input("W"))
      return;
    members.push_back(lookup);
    ValueId grad = lookup->Input("Out@GRAD");
    const auto alone = [&] { return rewriter.OnlyReader(grad) != nullptr; };
    Node* pool = alone() ? rewriter.Producer(grad, {"sequence_pool_grad"}) : nullptr;
    const Node* forward =
        PoolsByAdding(rewriter, pool) ? rewriter.Producer(pool->Input("X"), kLookups) : nullptr;
    const bool pooled = forward != nullptr && forward->Input("Ids") == lookup->Input("Ids");
    if (pooled) {
      members.push_back(pool);
      grad = pool->Input("Out@GRAD");
    }
    if (alone()) grad = BeforeViews(rewriter, grad, members);
    Node* slice = alone() && WidthOf(rewriter, grad) == WidthOf(rewriter, lookup->Input("W"))
                      ? rewriter.Producer(grad, {"slice"})
                      : nullptr;
    const int64_t column = FirstColumn(rewriter, slice);
    if (column >= 0) members.push_back(slice);
    fused.inputs["Ids"].push_back(lookup->Input("Ids"));
    fused.inputs["Grads"].push_back(column >= 0 ? slice->Input("Input") : grad);
    poolings.push_back(pooled ? pool->op->Attr("pooltype").As<std::string>() : "NONE");
    columns.push_back(std::max<int64_t>(column, 0));
  }
  fused.attrs = {{"pooltypes", poolings}, {"columns", columns}};
  rewriter.Fuse(members, {fused});
}

}  // namespace

OARLOCK_REGISTER(r) {
  AddFusion({"tables", &SplitConcatGradient, /*of_gradients=*/true});
  AddFusion({"tables", &MatchGradient, /*of_gradients=*/true});
  AddFusion({"tables", &MatchPool});
}

}  // namespace oarlock
