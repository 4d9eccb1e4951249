#include "executor/runtime/data_pass.h"

#include <algorithm>

#include "executor/passes/passes.h"
#include "operators/reader/device_packer.h"

namespace oarlock {
namespace {

const VarDesc kReaderVar{.kind = VarKind::kReader, .persistable = true};

Names ReadOutputs(const Program& program) {
  Names names;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.type != "read") continue;
    Require(names.empty(), "the program has several read ops, but there is one data feed");
    names = op.Output("Out");
  }
  return names;
}

FeedDesc SlotsFor(const Program& program, const Names& names) {
  FeedDesc desc;
  for (const std::string& name : names) {
    const VarDesc* var = program.FindVar(0, name);
    Require(var != nullptr, "the program's input ", Quoted(name), " is not declared");
    desc.slots.push_back(FeedSlot::For(name, var->type));
  }
  return desc;
}

// The variable for each used slot, or kEmptyName.
Names MatchSlots(const Program& program, const std::vector<FeedSlot>& slots) {
  Names names;
  for (const FeedSlot& slot : slots)
    names.push_back(program.FindVar(0, slot.name) != nullptr ? slot.name : kEmptyName);
  if (std::ranges::count(names, kEmptyName) < std::ssize(names)) return names;
  Require(!slots.empty(), "the descriptor marks no slot as used; switch some on with --use_slots");
  if (Names outputs = ReadOutputs(program); outputs.size() == slots.size()) return outputs;
  Fail("no used slot, such as ", Quoted(slots[0].name),
       ", is a variable of the program, whose inputs are ", Attribute(UnwrittenInputs(program)));
}

}  // namespace

void DropPaddleReaders(Program& program) {
  std::erase_if(program.blocks[0].ops, [](const OpDesc& op) {
    return op.type == "create_py_reader" || op.type == "create_double_buffer_reader";
  });
}

Names DeclaredInputs(const Program& program) {
  const Names fed = program.FeedNames();
  return fed.empty() ? ReadOutputs(program) : fed;
}

Names UnwrittenInputs(const Program& program) {
  Names names = DeclaredInputs(program);
  if (!names.empty()) return names;
  std::set<std::string> seen;
  for (const OpDesc& op : program.blocks[0].ops) {
    for (const std::string& name : op.AllInputs()) {
      const VarDesc* var = program.FindVar(0, name);
      const bool data = var != nullptr && !var->persistable &&
                        (var->kind == VarKind::kTensor || var->kind == VarKind::kSelectedRows);
      if (seen.insert(name).second && data) names.push_back(name);
    }
    for (const std::string& name : op.AllOutputs()) seen.insert(name);
  }
  return names;
}

FeedDesc DeriveFeedDesc(const Program& program) {
  if (const Names inputs = DeclaredInputs(program); !inputs.empty())
    return SlotsFor(program, inputs);
  Fail(
      "the program has no feed or read ops, so the order of the slots in the data is not known. "
      "Put the slots of this draft in the data's order, save it, and pass it as --feed_desc:\n",
      SlotsFor(program, UnwrittenInputs(program)));
}

void BindReader(Program& program, FeedDesc& desc) {
  Names outputs = MatchSlots(program, desc.UsedSlots());
  std::vector<FeedSlot*> slots;
  for (FeedSlot& slot : desc.slots) {
    if (slot.used) slots.push_back(&slot);
  }
  const bool has_ranks =
      !desc.rank_offset.empty() && program.FindVar(0, desc.rank_offset) != nullptr;
  std::vector<FeedSlot> all = desc.Outputs();
  if (all.size() > slots.size()) {
    slots.push_back(&all.back());
    outputs.push_back(has_ranks ? desc.rank_offset : kEmptyName);
  }
  Require(!has_ranks || desc.parse_logkey, "the rank offsets in ", Quoted(desc.rank_offset),
          " are made from log keys; pass --parse_logkey");
  BlockDesc& block = program.blocks[0];
  std::vector<OpDesc> added(1);
  std::vector<int> cast_to(slots.size(), static_cast<int>(DataType::kNone));
  auto output = outputs.begin();
  for (FeedSlot* const pointer : slots) {
    FeedSlot& slot = *pointer;
    std::string& name = *output++;
    if (name == kEmptyName) continue;
    const TensorType declared = program.FindVar(0, name)->type;
    Require(IsFloat(declared.dtype) == slot.is_float, "slot ", Quoted(slot.name), " is ",
            slot.is_float ? "float" : "uint64", ", but the program declares ", Quoted(name), " as ",
            declared.dtype);
    if (slot.dense && slot.shape.empty())
      slot.shape = FeedSlot::For(name, {declared.dtype, declared.dims}).shape;
    if (declared.dtype == slot.type().dtype) continue;
    cast_to[&name - outputs.data()] = static_cast<int>(declared.dtype);
    const std::string raw = name + "@READ";
    block.vars[raw].type = slot.type();
    added.push_back({"cast",
                     {{"X", {raw}}},
                     {{"Out", {name}}},
                     {{"in_dtype", slot.type().dtype}, {"out_dtype", declared.dtype}}});
    name = raw;
  }
  added[0] = {
      "read", {{"Reader", {kReaderName}}}, {{"Out", outputs}}, {{"feed_desc", ToString(desc)}}};
  if (added.size() > 1) added[0].attrs["cast_to"] = cast_to;
  block.vars[kReaderName] = kReaderVar;
  std::erase_if(block.ops, [](const OpDesc& op) { return op.type == "read" || op.type == "feed"; });
  block.ops.insert(block.ops.begin(), added.begin(), added.end());
}

std::string DescribeBatch(const Batch& batch) {
  if (batch.rows() == 0) return "this rank had no rows left";
  return Cat("the batch is rows ", batch.PlaceOf(0), " to ", batch.PlaceOf(batch.rows() - 1));
}

RowAccount OverRanks(const RowAccount& rows) {
  int64_t sums[] = {rows.read, rows.used, rows.rejected, rows.sampled_out, rows.values_dropped};
  SumOverRanks(sums, std::ssize(sums));
  return {sums[0], sums[1], sums[2], sums[3], sums[4]};
}

Stepper::Stepper(Executor& executor, std::shared_ptr<const Plan> plan,
                 std::unique_ptr<BatchReader> batches)
    : executor_(executor),
      plan_(std::move(plan)),
      reader_(PackedFor(executor.options().device, std::move(batches))),
      handle_(executor.scope().Local(kReaderName).Become<ResourceHandle>()) {
  executor.Prepare(plan_);
  handle_ = reader_;
}

bool Stepper::Step(bool interrupt) {
  if (Ranks() != nullptr) {
    int64_t sums[] = {reader_->Advance() ? reader_->batch().rows() : 0, interrupt ? 1 : 0};
    Ranks()->AllReduce(sums, std::ssize(sums));
    all_rows_ = sums[0];
    if (all_rows_ == 0) return false;
    interrupt = sums[1] > 0;
    Repeat();
  }
  if (interrupt) throw Interrupted();
  try {
    executor_.Run(plan_);
  } catch (const EndOfData&) {
    return false;
  } catch (const Error& error) {
    if (!reader_->has_batch()) throw;
    const bool not_finite = dynamic_cast<const NotFinite*>(&error) != nullptr;
    if (not_finite && Ranks() != nullptr) Ranks()->Wait(Communicator::kLatest);
    throw StepError(Cat(error.what(), "\n  ", DescribeBatch(reader_->batch())), not_finite);
  }
  return true;
}

RowAccount RunPass(Executor& executor, const std::shared_ptr<const Plan>& plan,
                   std::unique_ptr<BatchReader> batches,
                   FunctionRef<void(const BatchReader&)> after_batch) {
  Stepper stepper(executor, plan, std::move(batches));
  while (stepper.Step()) after_batch(stepper.reader());
  return stepper.reader().account();
}

}  // namespace oarlock
