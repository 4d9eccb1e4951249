// A program as plain data: blocks of variables and ops, all by name. Nothing here knows what an op
// does. A loaded program's block indices are in range, and its blocks form a tree.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/files.h"
#include "framework/program/attribute.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// Holds an argument's position with no variable behind it.
inline constexpr char kEmptyName[] = "@EMPTY@";
inline constexpr char kGradSuffix[] = "@GRAD";
inline constexpr int kMaxBlockDepth = 16;

inline std::string GradName(const std::string& name) {
  return name == kEmptyName ? name : name + kGradSuffix;
}

// Bits of the op_role attribute.
enum OpRole : int { kRoleBackward = 1, kRoleOptimize = 2, kRoleLoss = 256 };

// Numbered as in Paddle's files.
enum class VarKind : uint8_t {
  kTensor = 7,
  kSelectedRows = 8,
  kFeedHolder = 9,
  kFetchHolder = 10,
  kStepScopes = 11,
  kRankTable = 12,
  kTensorArray = 13,
  kReader = 15,
  kRaw = 17,
};

struct TensorType {
  DataType dtype = DataType::kFloat32;
  Dims dims;
  int lod_levels = 0;
};

struct VarDesc {
  VarKind kind = VarKind::kTensor;
  TensorType type;
  std::vector<TensorType> reader_slots;
  bool persistable = false;
  bool is_parameter = false;
  bool stop_gradient = false;
  bool need_check_feed = false;
  // Why no op may use it (a string, a vocabulary, complex numbers); empty if they may.
  std::string unsupported;

  // Whether a parameter file holds it.
  bool stored() const {
    return persistable && (kind == VarKind::kTensor || kind == VarKind::kSelectedRows);
  }
  // A variable of the declared kind and type, with no data.
  Variable Prototype() const;
};

using Names = std::vector<std::string>;
using Arguments = std::map<std::string, Names>;  // by slot
using Attributes = std::map<std::string, Attribute>;

struct OpDesc {
  std::string type;
  Arguments inputs;
  Arguments outputs;
  Attributes attrs;

  // Empty if the slot is missing.
  const Names& Input(const std::string& slot) const;
  const Names& Output(const std::string& slot) const;
  // The one variable of a slot.
  const std::string& OnlyInput(const std::string& slot) const;
  const std::string& OnlyOutput(const std::string& slot) const;
  // Over all slots, without kEmptyName.
  Names AllInputs() const;
  Names AllOutputs() const;

  template <class T>
  T Attr(const std::string& name, const T& fallback) const {
    const auto found = attrs.find(name);
    if (found == attrs.end()) return fallback;
    return Within(Cat("attribute ", name), [&] { return found->second.As<T>(); });
  }
  int role() const { return Attr("op_role", 0); }
  int sub_block() const { return Attr("sub_block", -1); }
};

// "sum(X=[a, b]) -> (Out=c) {use_x=true}", without bookkeeping attributes.
std::string ToString(const OpDesc& op);

struct BlockDesc {
  int parent = -1;
  int forward = -1;  // of a gradient block, the block that it differentiates
  std::map<std::string, VarDesc> vars;
  std::vector<OpDesc> ops;
};

struct Program {
  std::vector<BlockDesc> blocks{1};
  int64_t version = 0;
  std::map<std::string, int> op_versions;

  // Looks in `block`, then in its forward block and the blocks around it. Null if there is none.
  const VarDesc* FindVar(int block, const std::string& name) const;
  // The variables of block 0's feed ops and fetch ops, by column.
  Names FeedNames() const;
  Names FetchNames() const;
  // Every variable that a parameter file holds, in the order of a combined file.
  std::map<std::string, const VarDesc*> StoredVars() const;
  // Sets is_test on every op.
  void SetTestMode();
};

// Binary or text.
Program ParseProgram(std::string_view bytes);
Program LoadProgram(const Path& path);

enum class Encoding : uint8_t { kBinary, kText };
std::string SerializeProgram(const Program& program, Encoding encoding = Encoding::kBinary);

}  // namespace oarlock
