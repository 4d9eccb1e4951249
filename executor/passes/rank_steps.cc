#include "executor/passes/rank_steps.h"

#include <cmath>

#include "executor/passes/passes.h"
#include "framework/base/communicator.h"

namespace oarlock {
namespace {

// Each rank's tensor, with its dims and LoD.
std::vector<Tensor> GatherParts(const Tensor& mine) {
  std::string message;
  const auto put = [&](std::span<const int64_t> numbers) {
    const int64_t count = std::ssize(numbers);
    message.append(reinterpret_cast<const char*>(&count), sizeof(count));
    message.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  };
  put({mine.dims().begin(), mine.dims().end()});
  for (int level = 0; level < mine.lod().levels(); ++level) put(mine.lod()[level]);
  put({});
  message.append(static_cast<const char*>(mine.raw()), mine.bytes());
  const RankParts all = GatherFromRanks(message);
  std::vector<Tensor> parts;
  for (int rank = 0; rank < RankCount(); ++rank) {
    std::string_view bytes = all.part(rank);
    const auto take = [&](void* to, size_t size) {
      bytes.remove_prefix(bytes.copy(static_cast<char*>(to), size));
    };
    const auto take_numbers = [&] {
      int64_t count = 0;
      take(&count, sizeof(count));
      std::vector<int64_t> numbers(count);
      take(numbers.data(), count * sizeof(int64_t));
      return numbers;
    };
    const std::vector<int64_t> dims = take_numbers();
    Tensor& part = parts.emplace_back(mine.dtype(), Dims(std::span(dims)));
    std::vector<Offsets> levels;
    while (!levels.emplace_back(take_numbers()).empty()) {
    }
    levels.pop_back();
    part.set_lod(LoD(std::move(levels)));
    take(part.mutable_raw(), part.bytes());
  }
  return parts;
}

// A rank without rows may not know the other dims.
Tensor Merged(std::vector<Tensor> parts) {
  const auto empty = [](const Tensor& part) {
    return part.numel() == 0 && (part.lod().empty() || part.lod().Sequences(0) == 0);
  };
  if (!std::ranges::all_of(parts, empty)) std::erase_if(parts, empty);
  return MergeTensors(parts);
}

void GatherRows(SelectedRows& all, const SelectedRows& mine) {
  all.rows = Merged(GatherParts(mine.rows));
  all.values = Merged(GatherParts(mine.values));
  all.height = mine.height;
  all.merged = false;
}

struct GatherRanks final : OperatorBase {
  In x;
  Out out, range;

  void Describe(Schema& s) override {
    s.Input("X", x).Host().Sparse();
    s.Output("Out", out).Host().Sparse();
    s.Output("Range", range).Host();
    s.SideEffect();
  }
  void InferShape(ShapeContext& c) const override {
    c.SetLike(out, x);
    c.Set(range, DataType::kInt64, {3});
  }
  void Run(Frame& f) const override {
    if (f.is_sparse(x))
      return GatherRows(f.mutable_variable(out).Become<SelectedRows>(), f.sparse(x));
    std::vector<Tensor> parts = GatherParts(f.tensor(x));
    std::vector<int64_t> starts = {0};
    for (const Tensor& part : parts)
      starts.push_back(starts.back() + (part.numel() > 0 ? part.dims()[0] : 0));
    f.mutable_variable(range) =
        Tensor::FromVector<int64_t>({starts[ThisRank()], starts[ThisRank() + 1], starts.back()});
    f.mutable_variable(out) = Merged(std::move(parts));
    if (!IsFloat(f.dtype(out))) return;
    if (std::ranges::any_of(f.Fetch<float>(out), [](float value) { return std::isnan(value); }))
      throw NotFinite("a rank's rows hold NaN");
  }
};

struct OwnRows final : OperatorBase {
  In x, like, range;
  Out out;

  void Describe(Schema& s) override {
    s.Input("X", x).Host();
    s.Input("Like", like).ShapeOnly();
    s.Input("Range", range).Host();
    s.Output("Out", out).Host();
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }
  void Run(Frame& f) const override {
    const auto* const rows = f.Read<int64_t>(range);
    f.Require(x, f.rank(x) > 0 && f.dims(x)[0] == rows[2], "must have the ", rows[2],
              " rows of all ranks");
    Tensor& own = f.mutable_tensor(out);
    own.CopyFrom(f.tensor(x).Rows(rows[0], rows[1]));
    if (!f.lod(x).empty()) own.set_lod(f.lod(like));
  }
};

struct StartSum final : OperatorBase {
  In x;
  Out out, ticket;

  void Describe(Schema& s) override {
    s.Input("X", x).Host().Sparse();
    s.Output("Out", out).Host().Sparse();
    s.Output("Ticket", ticket).Host();
    s.SideEffect();
  }
  void InferShape(ShapeContext& c) const override {
    c.SetLike(out, x);
    c.Set(ticket, DataType::kInt64, {1});
  }
  void Run(Frame& f) const override {
    f.Set(ticket, DataType::kInt64, {1});
    f.Allocate(ticket);
    int64_t& started = *f.Write<int64_t>(ticket) = 0;
    if (f.is_sparse(x))
      return GatherRows(f.mutable_variable(out).Become<SelectedRows>(), f.sparse(x));
    f.mutable_variable(out).CopyFrom(f.variable(x));
    started =
        Ranks()->StartAllReduce(f.WriteBytes(out), f.numel(out), f.dtype(out), Reduction::kSum);
  }
};

struct FinishSum final : OperatorBase {
  In x, ticket;
  Out out;

  void Describe(Schema& s) override {
    s.Input("X", x).Host().Sparse();
    s.Input("Ticket", ticket).Host();
    s.Output("Out", out).Host().Sparse();
    s.SideEffect();
  }
  void InferShape(ShapeContext& c) const override { c.SetLike(out, x); }
  void Run(Frame& f) const override {
    Ranks()->Wait(*f.Read<int64_t>(ticket));
    f.mutable_variable(out) = f.variable(x);
  }
};

}  // namespace

const OpInfo* GatherRanksOp() { return PrivateOp<GatherRanks>("gather_ranks"); }
const OpInfo* OwnRowsOp() { return PrivateOp<OwnRows>("own_rows"); }
const OpInfo* StartSumOp() { return PrivateOp<StartSum>(kStartSum); }
const OpInfo* FinishSumOp() { return PrivateOp<FinishSum>("finish_sum"); }

}  // namespace oarlock
