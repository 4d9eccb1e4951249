#include "operators/control/turns.h"

#include <algorithm>

#include "kernels/math/binary.h"
#include "kernels/tensor/strided_copy.h"

namespace oarlock {
namespace {

Slot Find(const std::map<std::string, Slot>& slots, const std::string& name) {
  const auto found = slots.find(name);
  return found == slots.end() ? Slot() : found->second;
}

Context& ContextOf(Frame& f, const Tensor& tensor) {
  return tensor.place().on_host() ? f.worker().host : f.worker().device;
}

// Room doubles, so that many turns take linear time.
void AppendRows(Context& context, Tensor& total, const Tensor& part) {
  Require(total.dims().With(0, 0) == part.dims().With(0, 0), "cannot add rows of a ", part,
          " to a ", total);
  const Tensor before = total;
  total.Resize(total.dtype(), total.dims().With(0, total.dims()[0] + part.dims()[0]));
  if (std::cmp_greater(total.bytes(), before.buffer()->capacity())) {
    auto larger = std::make_shared<Buffer>(total.place());
    larger->Reserve(2 * total.bytes());
    total.UseBuffer(std::move(larger));
    context.CopyBytes(total.mutable_raw(), before.raw(), before.bytes());
  }
  context.CopyBytes(Advanced(total.mutable_raw(), before.bytes()), part.raw(), part.bytes());
}

}  // namespace

BlockNames::BlockNames(Schema& s) {
  int block = -1;
  s.Attr("sub_block", block, -1, "the index of the block").Required();
  if (s.desc() == nullptr) return;
  const Program* source = s.site().program;
  Require(source != nullptr && block > s.site().block && block < std::ssize(source->blocks),
          "it has no such sub-block: ", block);
  *this = BlockNames(*source, block);
}

BlockNames::BlockNames(const Program& source, int block)
    : program(&source), index(block), flow(AnalyzeBlock(source, block)) {}

bool BlockNames::Reads(const std::string& name) const {
  return std::ranges::count(flow.reads, name) > 0;
}
bool BlockNames::Writes(const std::string& name) const {
  return std::ranges::count(flow.writes, name) > 0;
}

bool BlockNames::IsArray(const std::string& name) const {
  const VarDesc* var = program->FindVar(index, name);
  return var != nullptr && var->kind == VarKind::kTensorArray;
}

int BlockNames::GradientIndex() const {
  const auto found = std::ranges::find_if(
      program->blocks, [&](const BlockDesc& b) { return b.forward == index && !b.ops.empty(); });
  return found == program->blocks.end() ? -1 : static_cast<int>(found - program->blocks.begin());
}

NamedBlock::NamedBlock(const BlockRequest& request, BlockCompiler compile)
    : block(compile(request)) {
  for (size_t i = 0; i < request.inputs.size(); ++i)
    inputs[request.inputs[i].name] = block->inputs()[i];
  for (size_t i = 0; i < request.results.size(); ++i)
    results.try_emplace(request.results[i].name, block->results()[i]);
}

Slot NamedBlock::AtStart(const std::string& name) const { return Find(inputs, name); }
Slot NamedBlock::AtEnd(const std::string& name) const { return Find(results, name); }

std::shared_ptr<const NamedBlock> CompileForward(const BlockNames& names, BlockRequest request,
                                                 BlockCompiler compile) {
  request.block = names.index;
  const int gradient = names.GradientIndex();
  for (const std::string& name :
       gradient >= 0 ? AnalyzeBlock(*names.program, gradient).reads : Names()) {
    if (names.Writes(name) &&
        std::ranges::count(request.results, name, &BlockRequest::Result::name) == 0)
      request.results.push_back({name});
  }
  return std::make_shared<NamedBlock>(request, compile);
}

Turns& Turns::Start(Frame& f, Slot scopes, const std::shared_ptr<const NamedBlock>& forward,
                    bool keep_all) {
  auto& handle = f.mutable_variable(scopes).Become<ResourceHandle>();
  if (!handle) handle = std::make_shared<Turns>(forward);
  Turns& turns = Of(f, scopes);
  turns.count_ = 0;
  turns.keep_all_ = keep_all;
  return turns;
}

Turns& Turns::Of(const ShapeContext& c, Slot scopes) {
  auto* turns = dynamic_cast<Turns*>(c.variable(scopes).Get<ResourceHandle>().get());
  Require(turns != nullptr, "its scopes do not come from a forward op");
  return *turns;
}

Frame& Turns::Next(Frame& outer) {
  if (std::ssize(frames_) == (keep_all_ ? count_ : count_ % 2))
    frames_.push_back(forward->block->NewFrame(outer.worker()));
  Frame& frame = At(count_);
  frame.Nest(outer, count_++);
  return frame;
}

GradientBlock::GradientBlock(Schema& s) : backward(s) {
  if (backward.program == nullptr) return;
  const int index = backward.program->blocks[backward.index].forward;
  Require(index > 0, "its sub-block is not the gradient of another block");
  forward = BlockNames(*backward.program, index);
}

void GradientBlock::Compile(const Turns& turns, BlockRequest request, BlockCompiler compile) {
  request.block = backward.index;
  std::vector<std::pair<std::string, Slot>> sources;
  for (const std::string& name : backward.flow.reads) {
    const Slot source =
        turns.forward->AtStart(name) ? turns.forward->AtStart(name) : turns.forward->AtEnd(name);
    if (!source || std::ranges::count(request.inputs, name, &BlockRequest::Input::name) > 0)
      continue;
    request.inputs.push_back({name, turns.forward->block->Prototype(source)});
    sources.emplace_back(name, source);
  }
  compiled_.emplace(request, compile);
  for (const auto& [name, source] : sources)
    captured_.emplace_back(compiled_->AtStart(name), source);
}

Frame& GradientBlock::Begin(Turns& turns, int64_t turn, Frame& outer) const {
  if (!turns.gradient_frame) turns.gradient_frame = compiled().block->NewFrame(outer.worker());
  Frame& frame = *turns.gradient_frame;
  frame.Nest(outer, turn);
  for (const auto& [here, there] : captured_)
    frame.Bind(here.index, &turns.At(turn).mutable_variable(there));
  return frame;
}

Variable Varying(const Variable& prototype) {
  Variable varying = prototype;
  if (!varying.has_tensor()) return varying;
  Tensor& tensor = varying.mutable_tensor();
  if (IsFloat(tensor.dtype()) || tensor.numel() != 1)
    tensor.Resize(tensor.dtype(), Dims::Filled(tensor.rank(), kUnknown));
  return varying;
}

Variable Placed(Variable prototype, Place place) {
  prototype.set_place(place);
  return prototype;
}

void SetZerosLike(Frame& f, Variable& target, const Variable& model) {
  if (!model.has_value()) return target.Clear();
  Tensor& zeros = target.mutable_tensor();
  zeros.ResizeLike(model.tensor());
  if (target.Is<SelectedRows>()) {
    auto& sparse = target.Become<SelectedRows>();
    sparse.height = zeros.dims()[0];
    sparse.rows.Resize(DataType::kInt64, {0});
    zeros.Resize(zeros.dtype(), zeros.dims().With(0, 0));
  }
  zeros.Allocate();
  ContextOf(f, zeros).ZeroBytes(zeros.mutable_raw(), zeros.bytes());
}

void Accumulate(Frame& f, Variable& total, const Variable& part) {
  if (!part.has_value()) return;
  if (!total.has_value()) return f.Assign(total, part);
  Tensor& sum = total.mutable_tensor();
  Context& context = ContextOf(f, sum);
  if (part.Is<SelectedRows>()) {
    auto& sparse = total.Become<SelectedRows>();
    AppendRows(context, sparse.rows, part.Get<SelectedRows>().rows);
    AppendRows(context, sparse.values, part.tensor());
    sparse.merged = false;
    return;
  }
  Require(sum.dims() == part.tensor().dims(), "cannot add a gradient ", part, " to a ", total);
  const auto add = [&]<class T>(T) {
    ApplyBinary(context, Binary::kAdd, sum.data<T>(), part.tensor().data<T>(),
                sum.mutable_data<T>(), sum.numel());
  };
  sum.dtype() == DataType::kFloat64 ? add(double{}) : add(float{});
}

}  // namespace oarlock
