// What the ops with a sub-block share: a block that runs some number of turns, each turn's frame
// kept if a gradient block will read it; and that gradient block, which visits the turns in
// reverse.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "framework/op/block.h"

namespace oarlock {

// The names that an op's sub-block uses.
struct BlockNames {
  BlockNames() = default;
  // Empty if the op is only being documented.
  explicit BlockNames(Schema& s);
  BlockNames(const Program& source, int block);

  bool Reads(const std::string& name) const;
  bool Writes(const std::string& name) const;
  bool IsLocal(const std::string& name) const { return program->blocks[index].vars.contains(name); }
  bool IsArray(const std::string& name) const;
  // The block that differentiates this one, or -1.
  int GradientIndex() const;

  const Program* program = nullptr;  // valid until the op is compiled
  int index = -1;
  Dataflow flow;
};

// A compiled block, with its slots by name.
struct NamedBlock {
  NamedBlock(const BlockRequest& request, BlockCompiler compile);

  // Not bound if there is no such name.
  Slot AtStart(const std::string& name) const;
  Slot AtEnd(const std::string& name) const;

  std::shared_ptr<const Block> block;
  std::map<std::string, Slot> inputs;
  std::map<std::string, Slot> results;
};

// Compiles a forward block. Its results also include whatever its gradient block reads.
std::shared_ptr<const NamedBlock> CompileForward(const BlockNames& names, BlockRequest request,
                                                 BlockCompiler compile);

// The value of an op's StepScopes or Scope output.
class Turns final : public Resource {
 public:
  explicit Turns(std::shared_ptr<const NamedBlock> compiled) : forward(std::move(compiled)) {}

  // The turns of this run, starting from none.
  static Turns& Start(Frame& f, Slot scopes, const std::shared_ptr<const NamedBlock>& forward,
                      bool keep_all);
  static Turns& Of(const ShapeContext& c, Slot scopes);

  // Unless all are kept, two frames alternate, so that a turn can read the one before.
  Frame& Next(Frame& outer);
  int64_t count() const { return count_; }
  Frame& At(int64_t turn) { return *frames_[keep_all_ ? turn : turn % 2]; }

  // A variable that lasts as long as the frame of that turn.
  Variable& Held(int64_t turn, size_t index) { return held_[{&At(turn), index}]; }

  const std::shared_ptr<const NamedBlock> forward;
  std::unique_ptr<Frame> gradient_frame;

 private:
  std::vector<std::unique_ptr<Frame>> frames_;
  std::map<std::pair<const Frame*, size_t>, Variable> held_;
  int64_t count_ = 0;
  bool keep_all_ = false;
};

class GradientBlock {
 public:
  GradientBlock() = default;
  explicit GradientBlock(Schema& s);

  // Whether the gradient block finds this name in the forward turn's frame.
  bool FromForward(const std::string& name) const {
    return forward.Reads(name) || forward.Writes(name);
  }

  // The request's inputs are what the op binds itself; the forward values are added.
  void Compile(const Turns& turns, BlockRequest request, BlockCompiler compile);
  const NamedBlock& compiled() const { return *compiled_; }
  // The frame for one turn, with the forward values bound. A variable that the turn both read and
  // wrote is seen as it was at the start.
  Frame& Begin(Turns& turns, int64_t turn, Frame& outer) const;

  BlockNames backward;
  BlockNames forward;

 private:
  std::optional<NamedBlock> compiled_;
  std::vector<std::pair<Slot, Slot>> captured_;  // here, and in the forward frame
};

// For a value that may change from turn to turn: of its dims, only those of a counter are kept.
Variable Varying(const Variable& prototype);
// A dense value of that kind in `place`.
Variable Placed(Variable prototype, Place place);

// Makes `target`, in its own place, zeros with the dims and LoD of `model`.
void SetZerosLike(Frame& f, Variable& target, const Variable& model);
// `total` has no value before the first part. The rows of sparse parts are appended.
void Accumulate(Frame& f, Variable& total, const Variable& part);

}  // namespace oarlock
