// A look-up followed by a product needs that product once for each distinct id, not for each token.
#include "executor/passes/fusion.h"

namespace oarlock {
namespace {

// Narrower rows cost less to multiply than their results do to copy.
constexpr int64_t kLeastWidth = 32;

NewOp CopyOf(const Node& node) {
  NewOp copy{node.op->type(), {}, {}, node.op->desc().attrs};
  for (const Use& use : node.op->inputs()) copy.inputs[use.spec->name].push_back(use.slot->index);
  for (const Use& use : node.op->outputs()) copy.outputs[use.spec->name].push_back(use.slot->index);
  return copy;
}

ValueId WeightsOf(const Node& layer) {
  const std::string& type = layer.op->schema().type();
  return layer.Input(type == "fused_dense" ? "W" : type == "sequence_conv" ? "Filter" : "Y");
}

class DistinctRewrite {
 public:
  DistinctRewrite(Rewriter& rewriter, Node& lookup)
      : rewriter_(rewriter),
        lookup_(lookup),
        type_(lookup.op->type()),
        table_(lookup.Input("W")),
        ids_(lookup.Input("Ids")),
        rows_(lookup.Output("Out")),
        padding_(lookup.op->Attr("padding_idx")) {}

  void Run() {
    const std::optional<Dims> table = rewriter_.DimsOf(table_);
    if (!table || (*table)[1] < kLeastWidth || !rewriter_.DimsOf(rows_) || !IsFloat32(table_))
      return;
    for (Node* reader : rewriter_.Readers(rows_)) {
      if (ConvolvesRows(*reader)) ReadTable(*reader);
    }
    for (Node* reader : rewriter_.Readers(rows_)) {
      if (MultipliesRows(*reader))
        (reader->op->is_gradient() ? gradients_ : layers_).push_back(reader);
    }
    if (gradients_.empty()) {
      for (Node* layer : layers_) ReadTable(*layer);
    } else if (!layers_.empty()) {
      ForTraining();
    }
    Node* producer = rewriter_.Producer(rows_);
    if (producer != nullptr && rewriter_.Readers(rows_).empty()) rewriter_.Fuse({producer}, {});
  }

 private:
  bool IsFloat32(ValueId id) const {
    return rewriter_.graph().tensor(id).dtype() == DataType::kFloat32;
  }

  // Whether the op, or the one whose gradient it is, multiplies each looked-up row by one matrix.
  bool MultipliesRows(const Node& node) const {
    const std::string& type = node.op->schema().type();
    if ((type != "fused_dense" && type != "mul" && type != "matmul_v2") || node.Input("X") != rows_)
      return false;
    const std::optional<Dims> weights = rewriter_.DimsOf(WeightsOf(node));
    if (!weights || weights->rank() != 2 || weights->numel() <= 0 || WeightsOf(node) == rows_ ||
        !IsFloat32(WeightsOf(node)))
      return false;
    if (type == "matmul_v2")
      return !node.op->Attr("trans_x").As<bool>() && rewriter_.DimsOf(rows_)->rank() > 1;
    const int axes = node.op->Attr("x_num_col_dims").As<int>();
    return axes == -1 || axes == rewriter_.DimsOf(rows_)->rank() - 1;
  }

  bool ConvolvesRows(const Node& node) const {
    return node.op->type() == "sequence_conv" && node.Input("X") == rows_ &&
           node.Input("PaddingData") < 0 &&
           rewriter_.DimsOf(node.Input("Filter")).value_or(Dims{0}).numel() > 0 &&
           IsFloat32(node.Input("Filter"));
  }

  ValueId NewValue(ValueId like, const char* suffix = ".distinct") {
    return rewriter_.graph().AddValue(rewriter_.graph().values[like].name + suffix);
  }

  // Makes the layer take the ids, not their rows.
  void ReadTable(Node& layer) {
    const OpDesc& desc = layer.op->desc();
    const ValueId out = layer.Output("Out");
    NewOp fused{"fused_table_dense",
                {{"Table", {table_}},
                 {"Ids", {ids_}},
                 {"W", {WeightsOf(layer)}},
                 {"Bias", {layer.Input("Bias")}}},
                {{"Out", {out}}, {"Known", {NewValue(out, ".known")}}},
                {{"padding_idx", padding_},
                 {"drops_last_axis", type_ == "lookup_table"},
                 {"transpose_w", desc.Attr("trans_y", false)}}};
    for (const char* name :
         {"transpose_w", "activation", "a", "b", "c", "contextLength", "contextStart"}) {
      if (desc.attrs.contains(name)) fused.attrs[name] = desc.attrs.at(name);
    }
    if (rewriter_.OnlyReader(rows_) != &layer || !rewriter_.Fuse({&lookup_, &layer}, {fused}))
      rewriter_.Fuse({&layer}, {fused});
  }

  // From a row for each distinct id to one for each token.
  NewOp Spread(ValueId distinct, ValueId spread) const {
    return {type_, {{"W", {distinct}}, {"Ids", {index_}}}, {{"Out", {spread}}}};
  }

  NewOp OnDistinctRows(const Node& node) const {
    NewOp copy = CopyOf(node);
    copy.inputs["X"] = {distinct_rows_};
    if (node.op->schema().type() != "matmul_v2") copy.attrs["x_num_col_dims"] = 1;
    return copy;
  }

  // The program is whole after each replacement, so any of them may be refused.
  void ForTraining() {
    distinct_ = NewValue(ids_);
    index_ = NewValue(ids_, ".index");
    distinct_rows_ = NewValue(rows_);
    const Attributes padding{{"padding_idx", padding_}};
    if (!rewriter_.Fuse({&lookup_}, {{"fused_distinct_ids",
                                      {{"Table", {table_}}, {"Ids", {ids_}}},
                                      {{"Distinct", {distinct_}}, {"Index", {index_}}},
                                      padding},
                                     {"lookup_table",
                                      {{"W", {table_}}, {"Ids", {distinct_}}},
                                      {{"Out", {distinct_rows_}}},
                                      padding},
                                     Spread(distinct_rows_, rows_)}))
      return;
    for (Node* layer : layers_) {
      const ValueId out = layer->Output("Out");
      const Result result{WeightsOf(*layer), out, NewValue(out)};
      NewOp narrow = OnDistinctRows(*layer);
      narrow.outputs["Out"] = {result.distinct};
      if (rewriter_.Fuse({layer}, {narrow, Spread(result.distinct, out)}))
        results_.push_back(result);
    }
    if (std::ranges::all_of(gradients_, [&](Node* node) { return AddGradient(*node); }) &&
        AddTableGradient())
      rewriter_.Fuse(members_, replacement_);
  }

  // The gradient of a layer's result is added up by id first.
  bool AddGradient(Node& node) {
    NewOp narrow = OnDistinctRows(node);
    const bool reads_result = narrow.inputs.contains("Out");
    const auto result = std::ranges::find_if(results_, [&](const Result& r) {
      return r.weights == WeightsOf(node) && (!reads_result || r.spread == node.Input("Out"));
    });
    if (result == results_.end()) return false;
    if (reads_result) narrow.inputs["Out"] = {result->distinct};
    const ValueId grad = node.Input("Out@GRAD");
    narrow.inputs["Out@GRAD"] = {NewValue(grad)};
    replacement_.push_back({type_ + "_grad",
                            {{"W", {result->distinct}}, {"Ids", {index_}}, {"Out@GRAD", {grad}}},
                            {{"W@GRAD", narrow.inputs["Out@GRAD"]}}});
    if (const ValueId dx = node.Output("X@GRAD"); dx >= 0) {
      narrow.outputs["X@GRAD"] = {NewValue(dx)};
      row_grads_.push_back(dx);
      distinct_grads_.push_back(narrow.outputs["X@GRAD"][0]);
    }
    members_.push_back(&node);
    replacement_.push_back(narrow);
    return true;
  }

  // The table's gradient takes those of the distinct rows, or their sum.
  bool AddTableGradient() {
    if (row_grads_.empty()) return true;
    ValueId grad = row_grads_[0];
    ValueId narrow_grad = distinct_grads_[0];
    if (Node* sum = rewriter_.OnlyReader(grad, {"sum"})) {
      if (!std::ranges::is_permutation(sum->Reads(), row_grads_)) return false;
      grad = sum->Output("Out");
      narrow_grad = NewValue(grad);
      members_.push_back(sum);
      replacement_.push_back({"sum", {{"X", distinct_grads_}}, {{"Out", {narrow_grad}}}});
    }
    Node* taker = rewriter_.OnlyReader(
        grad, {"fused_table_gradient", "lookup_table_grad", "lookup_table_v2_grad"});
    if (taker == nullptr) return false;
    NewOp narrow = CopyOf(*taker);
    const bool fused = narrow.type == "fused_table_gradient";
    std::vector<ValueId>& grads = narrow.inputs[fused ? "Grads" : "Out@GRAD"];
    const auto at = std::ranges::find(grads, grad) - grads.begin();
    if (at == std::ssize(grads) || narrow.inputs["Ids"][at] != ids_ ||
        taker->Input("W") != table_ ||
        (fused && taker->op->Attr("pooltypes").As<Names>()[at] != "NONE"))
      return false;
    if (!fused) narrow.type = "lookup_table_grad";
    grads[at] = narrow_grad;
    narrow.inputs["Ids"][at] = distinct_;
    members_.push_back(taker);
    replacement_.push_back(narrow);
    return true;
  }

  struct Result {
    ValueId weights, spread, distinct;
  };

  Rewriter& rewriter_;
  Node& lookup_;
  std::string type_;
  ValueId table_, ids_, rows_;
  Attribute padding_;
  std::vector<Node*> layers_, gradients_;
  ValueId distinct_ = -1, index_ = -1, distinct_rows_ = -1;
  std::vector<Result> results_;
  std::vector<ValueId> row_grads_, distinct_grads_;
  std::vector<Node*> members_;
  std::vector<NewOp> replacement_;
};

// On a device, finding the distinct ids takes a sort and a wait.
void Match(Rewriter& rewriter, Node& node) {
  if (rewriter.on_host() &&
      (node.op->type() == "lookup_table" || node.op->type() == "lookup_table_v2"))
    DistinctRewrite(rewriter, node).Run();
}

// A recurrent layer reads the rows of the distinct ids where they lie.
void MatchRecurrent(Rewriter& rewriter, Node& layer) {
  const std::string type = layer.op->type();
  if (!rewriter.on_host() || (type != "lstm" && type != "gru")) return;
  const ValueId spread = layer.Input("Input");
  Node* source =
      rewriter.Producer(spread, {"lookup_table", "lookup_table_v2", "fused_table_dense"});
  Graph& graph = rewriter.graph();
  if (source == nullptr || source->Output("Out") != spread ||
      graph.tensor(spread).dtype() != DataType::kFloat32)
    return;
  NewOp indexed = CopyOf(layer);
  indexed.type = "fused_indexed_" + type;
  std::vector<NewOp> replacement;
  if (source->op->type() == "fused_table_dense") {
    if (source->op->desc().attrs.contains("contextLength")) return;
    NewOp& kept = replacement.emplace_back(CopyOf(*source));
    kept.outputs.erase("Out");
    indexed.inputs["Input"] =
        kept.outputs["Results"] = {graph.AddValue(graph.values[spread].name + ".distinct")};
    indexed.inputs["Ids"] =
        kept.outputs["Index"] = {graph.AddValue(graph.values[spread].name + ".index")};
  } else {
    if (source->op->Attr("padding_idx").As<int64_t>() >= 0) return;
    indexed.inputs["Input"] = {source->Input("W")};
    indexed.inputs["Ids"] = {source->Input("Ids")};
  }
  replacement.push_back(indexed);
  // The gradient takes only the input's shape, which its other inputs give too.
  for (Node* reader : rewriter.Readers(spread)) {
    if (reader->op->type() != type + "_grad" || reader->Input("Input") != spread) continue;
    NewOp gradient = CopyOf(*reader);
    gradient.inputs.erase("Input");
    rewriter.Fuse({reader}, {gradient});
  }
  rewriter.Fuse({source, &layer}, replacement);
}

}  // namespace

OARLOCK_REGISTER(r) {
  for (const auto match : {&Match, &MatchRecurrent})
    AddFusion({.name = "distinct", .match = match, .of_fused_ops = true});
}

}  // namespace oarlock
