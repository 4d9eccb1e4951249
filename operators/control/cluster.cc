// Ops that Paddle adds to a program to spread it over several processes. Collectives mean here what
// they would with one process; ops that talk to a parameter server are refused.
#include "framework/op/backward.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

// They name rings, streams, peers and handles, none of which one process has.
void IgnoreKeys(Schema& s, const auto& named) {
  for (const auto& [name, value] : named) s.Ignore({name});
}

struct Rendezvous final : OperatorBase {
  Out id;

  void Describe(Schema& s) override {
    s.Doc("Sets up communication between processes. In one process it does nothing.");
    s.Output(s.type() == "gen_nccl_id" ? "NCCLID" : "Out", id, "an empty handle")
        .Optional()
        .AnyKind();
    if (s.desc() == nullptr) return;
    IgnoreKeys(s, s.desc()->attrs);
    IgnoreKeys(s, s.desc()->inputs);
  }
  void InferShape(ShapeContext& c) const override {
    if (id) c.mutable_variable(id).Become<ResourceHandle>();
  }
  void Run(Frame& f) const override { InferShape(f); }
};

struct Collective final : OperatorBase {
  InList xs;
  OutList outs;

  void Describe(Schema& s) override {
    s.Doc("A collective or a wait. In one process, each Out is its X.");
    s.Input("X", xs).Grad().AnyKind();
    s.Output("Out", outs).Grad().AnyKind();
    s.GradientOps([](const OpDesc& forward, GradientBuilder& builder) {
      for (size_t i = 0; i < forward.Input("X").size(); ++i) {
        const std::string& x = forward.Input("X")[i];
        if (!builder.Wants(x)) continue;
        builder.Emit(
            {"assign", {{"X", {GradName(forward.Output("Out").at(i))}}}, {{"Out", {GradName(x)}}}});
      }
    });
    if (s.desc() == nullptr) return;
    IgnoreKeys(s, s.desc()->attrs);
    s.Ignore({"Cond"});
    const int64_t ranks = s.desc()->Attr<int64_t>("nranks", 1);
    Require(ranks <= 1 || (s.type() != "c_allgather" && s.type() != "c_reducescatter"),
            "attribute nranks is ", ranks,
            ", so the shape of its result needs other processes, and it runs in one");
    Require(s.desc()->Input("X").size() == s.desc()->Output("Out").size(),
            "it needs one Out for each X");
  }
  void InferShape(ShapeContext& c) const override {
    for (size_t i = 0; i < xs.size(); ++i) {
      c.Require(xs[i], c.variable(xs[i]).has_tensor(), "must be a tensor or a SelectedRows");
      c.SetLike(outs[i], xs[i]);
    }
  }
  void Run(Frame& f) const override {
    for (size_t i = 0; i < xs.size(); ++i) {
      if (outs[i]) f.Assign(f.mutable_variable(outs[i]), f.variable(xs[i]));
    }
  }
};

struct ParameterServerOp final : OperatorBase {
  void Describe(Schema& s) override {
    s.Doc("Cannot run: it needs Paddle's parameter servers.");
    Require(s.desc() == nullptr,
            "it works with Paddle's parameter servers, which Oarlock does not have; save the "
            "program before it is split into trainers and servers, with its embeddings as "
            "lookup_table ops");
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame&) const override {}
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"gen_nccl_id", "c_gen_nccl_id", "c_comm_init", "c_comm_init_all"}) {
    r.Add<Rendezvous>(type);
  }
  for (const char* type :
       {"c_allreduce_sum", "c_allreduce_max", "c_allreduce_min", "c_allreduce_prod", "allreduce",
        "c_broadcast", "broadcast", "c_allgather", "c_reducescatter", "c_sync_calc_stream",
        "c_sync_comm_stream", "c_wait_comm", "c_wait_compute", "barrier", "c_identity"}) {
    r.Add<Collective>(type);
  }
  // clang-format off
  for (const char* type : {
           "send", "recv", "send_barrier", "fetch_barrier", "send_and_recv", "recv_save",
           "listen_and_serv", "fl_listen_and_serv", "heter_listen_and_serv", "prefetch",
           "checkpoint_notify", "distributed_lookup_table", "distributed_push_sparse",
           "lookup_sparse_table", "pull_sparse", "pull_sparse_v2", "pull_box_sparse",
           "pull_box_extended_sparse", "pull_gpups_sparse", "push_sparse", "push_sparse_v2",
           "push_box_sparse", "push_box_extended_sparse", "push_gpups_sparse", "push_dense",
           "split_ids", "merge_ids", "split_byref", "split_selected_rows", "ref_by_trainer_id",
           "fake_init"}) {
    r.Add<ParameterServerOp>(type);
  }
  // clang-format on
}

}  // namespace oarlock
