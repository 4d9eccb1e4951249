// The inputs and attributes that ops.cc gives each op. A line is "types | settings"; a type that
// ends in * is a prefix, later lines win, and an op ignores what it does not declare.
//
// An input is KIND[:DIMS][/SEQUENCE_LENGTH], with + between those of a list. DIMS is 2048,1024 by
// default, and a required input that is not named is f. KIND is f for floats in (0.1, 0.9), z for
// floats that are 0 or 1, b for bools, iN for int64 below N, jN for int32 below N, or cN for int64
// that are all N. `none` leaves an input out. `work` counts multiply-adds, and `outputs` the
// variables of an output list.
// clang-format off
R"(
* | LearningRate=f:1 Beta1Pow=f:1 Beta2Pow=f:1 shape=[2048,1024] Condition=b
shape size is_empty increment get_tensor_from_selected_rows merge_selected_rows assign_value beam_search* shrink_rnn_memory | skip=true
fused_dense | X=f:512,1024 W=f:1024,1024 Y=f:1024,1024 work=512*1024*1024
logical_* bitwise_* reduce_all reduce_any | X=b Y=b
mv | Vec=f:1024
crop* | shape=[2000,1000] offsets=[8,8]
reduce_* | dim=[1]
cast | out_dtype=2
clip | min=0.3 max=0.7
clip_by_norm | max_norm=1.0
pow | factor=2.5
arg_m* cumsum argsort p_norm norm | axis=1
top_k* | k=5
sum concat stack partial_* multiplex | X=f+f axis=1 Ids=j2:2048,1
split | num=2 axis=1 outputs=2
unstack unbind | X=f:2048,2,512 axis=1 num=2 outputs=2
transpose* | axis=[1,0]
flip reverse roll | axis=[1] shifts=[100]
slice strided_slice set_value | axes=[1] starts=[0] ends=[1000] strides=[2] steps=[1] ValueTensor=f:2048,1000
expand* tile | X=f:1,1024 expand_times=[2048,1] repeat_times=[2048,1] target_shape=[2048,1024] target_tensor=f
pad | paddings=[1,1,1,1]
eye | num_rows=2048 num_columns=1024
randint | high=1000
range | Start=c0:1 End=c2097152:1 Step=c1:1
linspace | Start=f:1 Stop=c9:1 Num=c2097152:1
one_hot* | X=i1024:2048,1 depth=1024
shard_index hash | X=i1000:1048576,1 index_num=1000 nshards=4 shard_id=1
unique* | X=i50000:262144 dtype=3
masked_select | Mask=b
gather index_select scatter | Index=i2048:2048 Ids=i2048:2048
gather_nd scatter_nd_add | Index=i2048:2048,1
index_sample take_along_axis | Index=i1024 Axis=1
gather_tree | Ids=i1000:64,1024,8 Parents=i8:64,1024,8
lookup_table* fused_embedding_seq_pool | W=f:32768,64 Ids=i32768:32768,1/8
cross_entropy* softmax_with_cross_entropy bpr_loss | Label=i1024:2048,1
nll_loss | Label=i1024:2048
log_loss hinge_loss rank_loss margin_rank_loss teacher_student_sigmoid_loss huber_loss modified_huber_loss | Predicted=f:1048576,1 Labels=f:1048576,1 Logits=f:1048576,1 X=f:1048576,1 Y=f:1048576,1 Label=f:1048576,1 Left=f:1048576,1 Right=f:1048576,1 X1=f:1048576,1 X2=f:1048576,1
modified_huber_loss | Y=z:1048576,1
accuracy | Out=f:262144,5 Indices=i10:262144,5 Label=i10:262144,1
auc | Predict=f:524288,2 Label=i2:524288,1 StatPos=c0:4096 StatNeg=c0:4096 slide_steps=0
precision_recall | MaxProbs=f:524288,1 Indices=j10:524288,1 Labels=j10:524288,1 class_number=10
positive_negative_pair | Score=f:65536,1 Label=f:65536,1 QueryID=i16384:65536,1
chunk_eval | Inference=i7:524288,1/32 Label=i7:524288,1/32 num_chunk_types=3
edit_distance | Hyps=i50:65536,1/32 Refs=i49:65536,1/32
nce hierarchical_sigmoid | Input=f:4096,128 X=f:4096,128 Label=i8192:4096,1 Weight=f:8192,128 W=f:8191,128 num_total_classes=8192 num_classes=8192
mul matmul* fc addmm | X=f:512,1024 Input=f:512,1024 Y=f:1024,1024 W=f:1024,1024 work=512*1024*1024
bmm batch_fc | X=f:32,256,256 Y=f:32,256,256 Input=f:32,256,256 W=f:32,256,256 Bias=f:32,256 work=32*256*256*256
bilinear_tensor_product | X=f:1024,128 Y=f:1024,128 Weight=f:32,128,128 work=1024*32*128*128
rank_attention | X=f:4096,128 RankOffset=c1:4096,7 RankParam=f:1152,128 work=4096*3*128*128
conv2d* depthwise* pool2d batch_norm group_norm instance_norm affine_channel lrn maxout pixel_* shuffle_channel channel_shuffle unfold max_pool2d* pad2d bilinear_interp* nearest_interp* im2sequence prelu | X=f:8,64,64,64 Input=f:8,64,64,64 Scale=f:64 Bias=f:64 Mean=f:64 Variance=f:64
conv2d* depthwise* | Input=f:4,64,56,56 Filter=f:64,64,3,3 paddings=[1,1]
conv2d* | work=4*64*56*56*64*9
depthwise* | Filter=f:64,1,3,3 groups=64
pool2d max_pool2d* im2sequence unfold | ksize=[2,2] kernel_sizes=[2,2] kernels=[2,2] strides=[2,2] pooling_type=max
group_norm maxout shuffle_channel channel_shuffle pixel_* prelu | downscale_factor=2 groups=4 group=4 upscale_factor=2 mode=channel Alpha=f:64
bilinear_interp* nearest_interp* | out_h=96 out_w=96 Scale=none
pad2d | paddings=[1,1,1,1]
pad3d | X=f:8,16,16,32,32 paddings=[1,1,1,1,1,1]
layer_norm data_norm | Scale=f:1024 Bias=f:1024 BatchSize=f:1024 BatchSum=f:1024 BatchSquareSum=f:1024
add_position_encoding | X=f:64,128,256
box_coder | PriorBox=f:1024,4 TargetBox=f:512,4
yolo_box | X=f:2,255,52,52 ImgSize=j416:2,2 anchors=[10,13,16,30,33,23] class_num=80
prior_box | Input=f:1,1,512,512 Image=f:1,1,1024,1024 min_sizes=[16]
multiclass_nms* | BBoxes=f:4,8192,4 Scores=f:4,20,8192 score_threshold=0.88 nms_top_k=100 keep_top_k=100
sequence_* lod_reset row_conv cvm | X=f:32768,64/32 Y=f:32768,64/32 CVM=f:1024,2 new_dim=32 Filter=f:4,64
sequence_concat fusion_seqpool* fused_seqpool_cvm | X=f:32768,32/8+f:32768,32/8 CVM=f:4096,2
fused_seqpool_cvm | outputs=2
sequence_expand* | X=f:1024,64
sequence_softmax | X=f:2097152,1/32
sequence_conv | Filter=f:192,128 contextLength=3 contextStart=-1 work=32768*192*128
sequence_enumerate sequence_erase ctc_align | X=i50:1048576,1/32 Input=i50:1048576,1/32 win_size=2 tokens=[1,2,3]
sequence_mask | X=i1024:2048 maxlen=1024
sequence_pad | PadValue=f:1
sequence_unpad | X=f:1024,32,64 Length=c24:1024
sequence_slice | Offset=c2:1024,1 Length=c24:1024,1
sequence_scatter | X=f Ids=i1024:1048576,1/512 Updates=f:1048576,1/512
sequence_topk_avg_pooling | X=f:1048576,1/4096 ROW=f:8192,1/32 COLUMN=f:8192,1/32 channel_num=4 topks=[1,3]
filter_by_instag | Ins=f:32768,64/4 Ins_tag=i2:8192,1/1 Filter_tag=c1:1
lstm | Input=f:4096,512/32 Weight=f:128,512 Bias=f:1,896 work=4096*128*512
lstmp | Input=f:4096,512/32 Weight=f:64,512 ProjWeight=f:128,64 Bias=f:1,896 work=4096*64*640
gru gru_unit | Input=f:4096,384/32 HiddenPrev=f:4096,128 Weight=f:128,384 work=4096*128*384
lstm_unit | C_prev=f:2048,256
rnn | Input=f:32,128,128 PreState=f:1,128,128+f:1,128,128 WeightList=f:512,128+f:512,128+f:512+f:512 mode=LSTM hidden_size=128 input_size=128 outputs=2 work=4096*256*512
linear_chain_crf crf_decoding | Emission=f:16384,32/32 Transition=f:34,32 Label=i32:16384,1/32
warpctc | Logits=f:8192,128/64 Label=c1:1024,1/8
)"
    // clang-format on
