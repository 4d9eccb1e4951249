#include "framework/program/pir_rules.h"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace oarlock::pir {
namespace {

// A row is "NAMES: OPERANDS -> RESULTS; ATTRIBUTES".
//   NAMES       PIR's names. "a>b" where our op type is another.
//   OPERANDS    a slot, "_", or KIND(attribute) or KIND(attribute,Slot): see OperandRule.
//   ATTRIBUTES  "a>b" renames, "a>" drops and "a=true" sets. All others pass as they are.
// Ops that need more than a row are in pir_composites.cc and pir_control.cc.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr std::string_view kRows[] = {
    // Elementwise.
    "abs acos asin atan ceil celu cos cosh elu erf exp expm1 floor gelu log log10 log1p log2 "
    "logsigmoid reciprocal relu relu6 rsqrt selu sigmoid sign silu sin sinh soft_relu "
    "softplus softsign sqrt square stanh swish tan tanh tanh_shrink thresholded_relu logical_not "
    "hardshrink>hard_shrink hardsigmoid>hard_sigmoid hardswish>hard_swish hardtanh>brelu "
    "isfinite>isfinite_v2 isinf>isinf_v2 isnan>isnan_v2: X -> Out",
    "leaky_relu: X -> Out; negative_slope>alpha",
    "mish: X -> Out; lambda>threshold",
    "softshrink: X -> Out; threshold>lambda",
    "pow: X -> Out; y>factor",
    "increment: X -> Out; value>step",
    "scale: X real(scale,ScaleTensor) -> Out",
    "clip: X real(min,Min) real(max,Max) -> Out",
    "add>elementwise_add subtract>elementwise_sub multiply>elementwise_mul divide>elementwise_div "
    "maximum>elementwise_max minimum>elementwise_min remainder>elementwise_mod elementwise_pow "
    "floor_divide>elementwise_floordiv equal not_equal less_than less_equal greater_than "
    "greater_equal logical_and logical_or logical_xor: X Y -> Out",
    "bitwise_and bitwise_or bitwise_xor: X Y -> Out",
    "bitwise_not bernoulli: X -> Out",
    "add_n>sum: X -> Out",
    "where: Condition X Y -> Out",

    // Products.
    "matmul>matmul_v2: X Y -> Out; transpose_x>trans_x transpose_y>trans_y",
    "legacy_matmul>matmul: X Y -> Out; transpose_x>transpose_X transpose_y>transpose_Y",
    "bmm dot matmul_with_flatten>mul: X Y -> Out",
    "mv: X Vec -> Out",
    "addmm: Input X Y -> Out; alpha>Alpha beta>Beta",
    "fc: Input W Bias -> Out",
    "bilinear>bilinear_tensor_product: X Y Weight Bias -> Out",

    // Reductions and order.
    "sum>reduce_sum mean>reduce_mean max>reduce_max min>reduce_min prod>reduce_prod: "
    "X ints(dim) -> Out; keepdim>keep_dim dtype>",
    "all>reduce_all any>reduce_any amax>reduce_max amin>reduce_min: "
    "X -> Out; axis>dim keepdim>keep_dim",
    "mean_all>mean logsumexp p_norm l1_norm squared_l2_norm clip_by_norm: X -> Out",
    "argmax>arg_max argmin>arg_min cumsum: X int(axis) -> Out",
    "frobenius_norm: X ints(dim) -> Out",
    "argsort: X -> Out Indices",
    "topk>top_k_v2: X int(k,K) -> Out Indices",
    "unique: X -> Out Indices Index Counts",

    // Making tensors.
    "full_with_tensor>fill_constant: fill(value,ValueTensor) ints(shape,ShapeTensor) -> Out",
    "empty: ints(shape,ShapeTensor) -> Out",
    "full_like>fill_any_like: X real(value) -> Out",
    "empty_like>fill_any_like: X -> Out",
    "full_batch_size_like>fill_constant_batch_size_like uniform_random_batch_size_like: "
    "Input -> Out",
    "eye: int(num_rows) int(num_columns) -> Out",
    "linspace: Start Stop int32(,Num) -> Out",
    "uniform>uniform_random: ints(shape,ShapeTensor) real(min) real(max) -> Out",
    "gaussian>gaussian_random randint: ints(shape,ShapeTensor) -> Out",
    "truncated_gaussian_random: -> Out",
    "one_hot>one_hot_v2: X int(depth,depth_tensor) -> Out",

    // Moving values.
    "assign assign_array>assign share_data>assign shadow_feed>assign memcpy>assign "
    "memcpy_d2h>assign memcpy_h2d>assign is_empty flip shard_index partial_concat partial_sum "
    "merge_selected_rows get_tensor_from_selected_rows: X -> Out",
    "shape numel>size: Input -> Out",
    "reshape>reshape2 legacy_reshape>reshape2: X ints(shape,Shape) -> Out XShape",
    "squeeze>squeeze2: X ints(axes) -> Out XShape",
    "unsqueeze>unsqueeze2: X ints(axes,AxesTensor) -> Out XShape",
    "flatten>flatten_contiguous_range: X -> Out XShape",
    "transpose>transpose2: X -> Out XShape; perm>axis",
    "concat: X int(axis,AxisTensor) -> Out",
    "split: X each(sections,SectionsTensorList) int(axis,AxisTensor) -> Out",
    "split_with_num>split: X int(axis,AxisTensor) -> Out",
    "unstack: X -> Y",
    "unbind: X -> Out",
    "tile: X ints(repeat_times,RepeatTimes) -> Out",
    "expand>expand_v2: X ints(shape,Shape) -> Out",
    "expand_as>expand_as_v2: X Y -> Out",
    "reverse: X ints(axis) -> Out",
    "crop>crop_tensor: X ints(shape,Shape) ints(offsets,Offsets) -> Out",
    "roll: X ints(shifts,ShiftsTensor) -> Out",
    "tril>tril_triu: X -> Out; lower=true",
    "triu>tril_triu: X -> Out; lower=false",
    "slice: Input ints(starts,StartsTensor) ints(ends,EndsTensor) -> Out",
    "strided_slice: Input ints(starts,StartsTensor) ints(ends,EndsTensor) "
    "ints(strides,StridesTensor) -> Out",
    "set_value: Input each(starts,StartsTensorList) each(ends,EndsTensorList) "
    "each(steps,StepsTensorList) -> Out; values>",
    "set_value_with_tensor>set_value: Input ValueTensor each(starts,StartsTensorList) "
    "each(ends,EndsTensorList) each(steps,StepsTensorList) -> Out",
    "gather: X Index int(axis,Axis) -> Out",
    "gather_nd index_sample: X Index -> Out",
    "index_select: X Index -> Out; axis>dim",
    "take_along_axis: Input Index -> Result; axis>Axis",
    "scatter: X Ids Updates -> Out",
    "scatter_nd_add: X Index Updates -> Out",
    "masked_select: X Mask -> Y",
    "nonzero>where_index: Condition -> Out",
    "multiplex: X Ids -> Out",
    "print: In -> Out",

    // Arrays.
    "array_write>write_to_array: _ X I -> Out",
    "array_read>read_from_array: X I -> Out",
    "array_length>lod_array_length lod_array_length: X -> Out",
    "array_to_tensor>tensor_array_to_tensor: X -> Out OutIndex",

    // Layers.
    "conv2d depthwise_conv2d: Input Filter -> Output",
    "conv2d_transpose depthwise_conv2d_transpose: Input Filter ints(output_size) -> Output",
    "pool2d: X ints(ksize) -> Out",
    "max_pool2d_with_index: X -> Out Mask; kernel_size>ksize",
    "batch_norm sync_batch_norm>batch_norm: X Mean Variance Scale Bias -> Y MeanOut=Mean "
    "VarianceOut=Variance SavedMean SavedVariance _; data_format>data_layout",
    "layer_norm: X Scale Bias -> Y Mean Variance",
    "group_norm: X Scale Bias -> Y Mean Variance; data_format>data_layout",
    "instance_norm: X Scale Bias -> Y SavedMean SavedVariance",
    "affine_channel: X Scale Bias -> Out",
    "norm: X -> Out Norm",
    "lrn: X -> Out MidOut",
    "softmax log_softmax maxout pixel_shuffle shuffle_channel add_position_encoding: X -> Out",
    "channel_shuffle pixel_unshuffle: X -> Out",
    "unfold: X -> Y",
    "prelu: X Alpha -> Out",
    "dropout: X Seed real(dropout_prob) -> Out Mask; p>dropout_prob mode>dropout_implementation",
    "embedding>lookup_table_v2: Ids W -> Out; sparse>is_sparse",
    "lookup_table: W Ids -> Out",
    "pad: X real(pad_value) -> Out",
    "pad3d: X ints(paddings,Paddings) -> Out; pad_value>value",
    "bilinear_interp>bilinear_interp_v2 nearest_interp>nearest_interp_v2 "
    "legacy_bilinear_interp>bilinear_interp legacy_nearest_interp>nearest_interp: "
    "X int32(,OutSize) int32(,SizeTensor) Scale -> Out; data_format>data_layout",
    "im2sequence: X Y -> Out",

    // Detection.
    "prior_box: Input Image -> Boxes Variances",
    "box_coder: PriorBox PriorBoxVar TargetBox -> OutputBox",
    "yolo_box: X ImgSize -> Boxes Scores",
    "multiclass_nms3: BBoxes Scores RoisNum -> Out Index NmsRoisNum",

    // Sequences.
    "rnn: Input PreState WeightList SequenceLength _ -> Out DropoutState State Reserve",
    "lstm: Input H0 C0 Weight Bias -> Hidden Cell BatchGate BatchCellPreAct",
    "gru: Input H0 Weight Bias -> BatchGate BatchResetHiddenPrev BatchHidden Hidden",
    "gru_unit: Input HiddenPrev Weight Bias -> Gate ResetHiddenPrev Hidden",
    "row_conv: X Filter -> Out",
    "sequence_conv: X PaddingData Filter -> Out; context_length>contextLength "
    "context_start>contextStart context_stride>contextStride padding_trainable>paddingTrainable",
    "sequence_pool: X -> Out MaxIndex",
    "sequence_softmax: X -> Out",
    "sequence_expand lod_reset: X Y -> Out",
    "sequence_mask: X int(maxlen,MaxLenTensor) -> Y",
    "crf_decoding: Emission Transition Label Length -> ViterbiPath",
    "warpctc: Logits Label LogitsLength LabelLength -> Loss WarpCTCGrad",
    "ctc_align: Input InputLength -> Output OutputLength",
    "beam_search: pre_ids pre_scores ids scores -> selected_ids selected_scores parent_idx",
    "beam_search_decode: Ids Scores -> SentenceIds SentenceScores",
    "gather_tree: Ids Parents -> Out",

    // Click models.
    "cvm: X CVM -> Y",
    "fused_seqpool_cvm: X CVM -> Out",
    "batch_fc: Input W Bias -> Out",
    "rank_attention: X RankOffset RankParam -> InputHelp Out InsRank; max_rank>MaxRank "
    "max_size>",
    "hash: X -> Out; runtime_shape>",

    // Losses and metrics.
    "cross_entropy_with_softmax>softmax_with_cross_entropy: Logits Label -> Softmax Loss",
    "sigmoid_cross_entropy_with_logits: X Label pos_weight -> Out",
    "bce_loss: X Label -> Out",
    "nll_loss: X Label Weight -> Out Total_weight",
    "kldiv_loss: X Target -> Loss",
    "log_loss: Predicted Labels -> Loss",
    "hinge_loss: Logits Labels -> Loss",
    "huber_loss: X Y -> Out Residual",
    "label_smooth: X PriorDist -> Out",
    "hsigmoid_loss>hierarchical_sigmoid: X Label W Bias PathTable PathCode -> Out PreOut _",
    "nce: Input Label Weight Bias SampleWeight CustomDistProbs CustomDistAlias "
    "CustomDistAliasProbs -> Cost SampleLogits SampleLabels",
    "accuracy: Out Indices Label -> Accuracy Correct Total",
    "auc: Predict Label StatPos StatNeg InsTagWeight -> AUC StatPosOut=StatPos StatNegOut=StatNeg",
    "edit_distance: Hyps Refs HypsLength RefsLength -> SequenceNum Out",
    "chunk_eval: Inference Label SeqLength -> Precision Recall F1-Score NumInferChunks "
    "NumLabelChunks NumCorrectChunks",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

Names Words(std::string_view text) { return absl::StrSplit(text, ' ', absl::SkipEmpty()); }

std::pair<std::string, std::string> Cut(std::string_view text, std::string_view mark) {
  return absl::StrSplit(text, absl::MaxSplits(mark, 1));
}

OperandRule ParseOperand(const std::string& word) {
  static const std::map<std::string, OperandRule::Kind> kKinds = {
      {"int32", OperandRule::kInt32}, {"int", OperandRule::kInt},   {"real", OperandRule::kReal},
      {"fill", OperandRule::kFill},   {"ints", OperandRule::kInts}, {"each", OperandRule::kEach}};
  const auto [kind, arguments] = Cut(word, "(");
  if (arguments.empty()) return {OperandRule::kTensor, "", word == "_" ? "" : word};
  const auto [attribute, slot] = Cut(Cut(arguments, ")").first, ",");
  return {kKinds.at(kind), attribute, slot};
}

void AddRow(std::string_view row, std::map<std::string, Rule>& rules) {
  const auto [names, rest] = Cut(row, ":");
  const auto [slots, attributes] = Cut(rest, ";");
  const auto [operands, results] = Cut(slots, "->");
  Rule rule;
  for (const std::string& word : Words(operands)) rule.operands.push_back(ParseOperand(word));
  rule.results = Words(results);
  for (const std::string& word : Words(attributes)) {
    const auto [name, value] = Cut(word, "=");
    if (value.empty()) {
      rule.renamed.insert(Cut(word, ">"));
    } else {
      rule.fixed[name] = value == "true";
    }
  }
  for (const std::string& word : Words(names)) {
    const auto [name, type] = Cut(word, ">");
    rule.type = type.empty() ? name : type;
    rules[name] = rule;
  }
}

}  // namespace

const std::map<std::string, Rule>& Rules() {
  static const std::map<std::string, Rule> kRules = [] {
    std::map<std::string, Rule> rules;
    for (const std::string_view row : kRows) AddRow(row, rules);
    return rules;
  }();
  return kRules;
}

}  // namespace oarlock::pir
