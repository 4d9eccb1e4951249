// Ops that Paddle adds to a program to spread it over several processes. Collectives span all the
// ranks of a job, whatever their ring; ops that talk to a parameter server are refused.
#include <array>

#include "framework/base/communicator.h"
#include "framework/op/backward.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

// They name rings, streams, peers and handles.
void IgnoreKeys(Schema& s, const auto& named) {
  for (const auto& [name, value] : named) s.Ignore({name});
}

void RequireAllRanks(const OpDesc& op) {
  const int64_t ranks = op.Attr<int64_t>("nranks", RankCount());
  Require(ranks == RankCount(), "attribute nranks is ", ranks, ", but the job has ", RankCount(),
          "; start as many with mpirun and --distributed");
}

struct Rendezvous final : OperatorBase {
  Out id;

  void Describe(Schema& s) override {
    s.Doc("Does nothing: ranks find each other through MPI.");
    s.Output(s.type() == "gen_nccl_id" ? "NCCLID" : "Out", id, "an empty handle")
        .Optional()
        .AnyKind();
    if (s.desc() == nullptr) return;
    IgnoreKeys(s, s.desc()->attrs);
    IgnoreKeys(s, s.desc()->inputs);
    if (RankCount() > 1) RequireAllRanks(*s.desc());
  }
  void InferShape(ShapeContext& c) const override {
    if (id) c.mutable_variable(id).Become<ResourceHandle>();
  }
  void Run(Frame& f) const override { InferShape(f); }
};

struct Collective final : OperatorBase {
  enum Kind : uint8_t { kCopy, kBarrier, kReduce, kBroadcast, kGather, kReduceScatter };
  struct Meaning {
    Kind kind;
    const char* doc;
    const char* gradient = "assign";
    Reduction reduction = Reduction::kSum;
  };

  InList xs;
  OutList outs;
  Meaning meaning;
  int root = 0;

  static const std::map<std::string, Meaning>& Meanings() {
    static constexpr char kWait[] = "Out is X: every exchange has ended when its op has.";
    static constexpr char kRoot[] = "The X of rank `root`.";
    static const std::map<std::string, Meaning> kMeanings = {
        {"c_allreduce_sum", {kReduce, "The sum of X over the ranks."}},
        {"c_allreduce_max", {kReduce, "The greatest X of any rank.", "assign", Reduction::kMax}},
        {"c_allreduce_min", {kReduce, "The least X of any rank.", "assign", Reduction::kMin}},
        {"c_allreduce_prod",
         {kReduce, "The product of X over the ranks.", "assign", Reduction::kProduct}},
        {"allreduce", {kReduce, "Reduces X over the ranks."}},
        {"c_broadcast", {kBroadcast, kRoot}},
        {"broadcast", {kBroadcast, kRoot}},
        {"c_allgather", {kGather, "The rows of each rank's X in turn.", "c_reducescatter"}},
        {"c_reducescatter",
         {kReduceScatter, "This rank's share of the rows of the sum of X.", "c_allgather"}},
        {"c_identity",
         {kCopy, "Out is X, and its gradient is summed over the ranks.", "c_allreduce_sum"}},
        {"barrier", {kBarrier, "Waits for all ranks. Out is X."}},
        {"c_sync_calc_stream", {kCopy, kWait}},
        {"c_sync_comm_stream", {kCopy, kWait}},
        {"c_wait_comm", {kCopy, kWait}},
        {"c_wait_compute", {kCopy, kWait}}};
    return kMeanings;
  }

  void Describe(Schema& s) override {
    meaning = Meanings().at(s.type());
    s.Doc(meaning.doc);
    s.Input("X", xs).Grad().AnyKind();
    s.Output("Out", outs).Grad().AnyKind();
    s.GradientOps([type = meaning.gradient](const OpDesc& forward, GradientBuilder& builder) {
      for (size_t i = 0; i < forward.Input("X").size(); ++i) {
        const std::string& x = forward.Input("X")[i];
        if (!builder.Wants(x)) continue;
        builder.Emit(
            {type, {{"X", {GradName(forward.Output("Out").at(i))}}}, {{"Out", {GradName(x)}}}});
      }
    });
    if (meaning.kind == kBroadcast) s.Attr("root", root, 0).AtLeast(0);
    if (s.type() == "allreduce") {
      int code = 0;
      s.Attr("reduce_type", code, 0, "0 sum, 1 product, 2 maximum, 3 minimum").Within(0, 3);
      meaning.reduction =
          std::array{Reduction::kSum, Reduction::kProduct, Reduction::kMax, Reduction::kMin}[code];
    }
    if (s.desc() == nullptr) return;
    IgnoreKeys(s, s.desc()->attrs);
    if (RankCount() == 1) s.Ignore({"Cond"});
    // The other ranks wait for it, even if this one needs nothing from it.
    if (RankCount() > 1 && meaning.kind != kCopy) s.SideEffect();
    if (meaning.kind >= kGather) RequireAllRanks(*s.desc());
    Require(RankCount() == 1 || root < RankCount(), "attribute root is ", root,
            ", but the job has ", RankCount(), " ranks");
    Require(s.desc()->Input("X").size() == s.desc()->Output("Out").size(),
            "it needs one Out for each X");
  }

  bool Exchanges() const { return RankCount() > 1 && meaning.kind > kBarrier; }

  Dims OutDims(const ShapeContext& c, Slot x) const {
    c.Require(x, !c.is_sparse(x), "must be dense to pass between ranks");
    if (meaning.kind < kGather) return c.dims(x);
    c.RequireRankAtLeast(x, 1);
    const int64_t rows = c.dims(x)[0];
    if (rows == kUnknown || meaning.kind == kGather)
      return c.dims(x).With(0, DimMul(rows, RankCount()));
    c.Require(x, rows % RankCount() == 0, "must have as many rows for each rank");
    return c.dims(x).With(0, rows / RankCount());
  }

  void InferShape(ShapeContext& c) const override {
    for (size_t i = 0; i < xs.size(); ++i) {
      c.Require(xs[i], c.variable(xs[i]).has_tensor(), "must be a tensor or a SelectedRows");
      Exchanges() ? c.SetKeepingRows(outs[i], c.dtype(xs[i]), OutDims(c, xs[i]), xs[i])
                  : c.SetLike(outs[i], xs[i]);
    }
  }

  Tensor Exchange(Frame& f, Slot x) const {
    const Dims dims = OutDims(f, x);
    Tensor value = f.tensor(x).CopyTo({});
    std::array bounds = {value.bytes(), -value.bytes()};
    Ranks()->AllReduce(bounds.data(), bounds.size(), Reduction::kMax);
    f.Require(x, bounds[0] == -bounds[1], "must have the same size on every rank");
    if (meaning.kind == kBroadcast) {
      Ranks()->Broadcast(value.mutable_raw(), value.bytes(), root);
    } else if (meaning.kind == kGather) {
      RankParts all;
      Ranks()->AllGather(value.raw(), value.bytes(), all);
      value = Tensor(value.dtype(), dims);
      std::copy_n(all.bytes.data(), value.bytes(), static_cast<char*>(value.mutable_raw()));
    } else {
      Ranks()->Wait(Ranks()->StartAllReduce(value.mutable_raw(), value.numel(), value.dtype(),
                                            meaning.reduction));
    }
    return meaning.kind == kReduceScatter
               ? value.Rows(ThisRank() * dims[0], (ThisRank() + 1) * dims[0])
               : value;
  }

  void Run(Frame& f) const override {
    if (meaning.kind == kBarrier) OnAnyRank(false);
    for (size_t i = 0; i < xs.size(); ++i) {
      const Variable value = Exchanges() ? Exchange(f, xs[i]) : f.variable(xs[i]);
      if (outs[i]) f.Assign(f.mutable_variable(outs[i]), value);
      if (Exchanges() && f.worker().device.device() != nullptr) f.worker().device.device()->Wait();
    }
  }
};

struct ParameterServerOp final : OperatorBase {
  void Describe(Schema& s) override {
    s.Doc("Cannot run: it needs Paddle's parameter servers.");
    Require(s.desc() == nullptr,
            "it works with Paddle's parameter servers, which Oarlock does not have; save the "
            "program before it is split into trainers and servers, or keep only its pull and push "
            "ops for sparse tables, and give the dense parameters an optimizer");
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame&) const override {}
};

// Loading a job or a model replaces these (executor/runtime/server_tables.h).
struct ServerTableOp final : OperatorBase {
  void Describe(Schema& s) override {
    s.Doc("Becomes the look-ups, or the update, of a hashed table when its program is loaded.");
    Require(s.desc() == nullptr,
            "it runs only in block 0 of a job or model that is loaded from files, and a push op "
            "only after its pull op");
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame&) const override {}
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"gen_nccl_id", "c_gen_nccl_id", "c_comm_init", "c_comm_init_all"}) {
    r.Add<Rendezvous>(type);
  }
  for (const auto& [type, meaning] : Collective::Meanings()) r.Add<Collective>(type);
  // clang-format off
  for (const char* type : {
           "send", "recv", "send_barrier", "fetch_barrier", "send_and_recv", "recv_save",
           "listen_and_serv", "fl_listen_and_serv", "heter_listen_and_serv", "prefetch",
           "checkpoint_notify", "lookup_sparse_table", "pull_box_extended_sparse",
           "pull_gpups_sparse", "push_box_extended_sparse", "push_gpups_sparse", "push_dense",
           "split_ids", "merge_ids", "split_byref", "split_selected_rows", "ref_by_trainer_id",
           "fake_init"}) {
    r.Add<ParameterServerOp>(type);
  }
    for (const char* type : {
           "pull_sparse", "pull_sparse_v2", "pull_box_sparse", "distributed_lookup_table",
           "push_sparse", "push_sparse_v2", "push_box_sparse", "distributed_push_sparse"}) {
    r.Add<ServerTableOp>(type);
  }
  // clang-format on
}

}  // namespace oarlock
