#include "tests/harness/op_harness.h"

namespace oarlock::harness {

OARLOCK_OP_TESTS(Cluster) {
  const Value x = F32({2, 1}, {1, 2}).Lod({0, 2});
  for (const char* type :
       {"c_allreduce_sum", "c_allreduce_max", "c_allreduce_min", "c_allreduce_prod", "allreduce",
        "c_broadcast", "broadcast", "c_allgather", "c_reducescatter", "c_sync_calc_stream",
        "c_sync_comm_stream", "c_wait_comm", "c_wait_compute", "barrier", "c_identity"}) {
    Row(type).In("X", x).Attr("ring_id", 3).Out("Out", x);
  }
  for (const char* type : {"c_allgather", "c_reducescatter"}) {
    Row(type).In("X", x).Attr("nranks", 2).Out("Out").Fails("nranks is 2");
  }
  Row("send").In("X", x).Out("Out").Fails("parameter servers");
}

}  // namespace oarlock::harness
