// Programs to and from protobuf.
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <utility>

#include "framework/base/causes.h"
#include "framework/base/message.h"
#include "framework/program/foreign_files.h"
#include "framework/program/pir_translator.h"
#include "framework/program/program.h"
#include "proto/framework.pb.h"

namespace oarlock {
namespace {

using AttrProto = proto::OpDesc::Attr;

constexpr int kMostLoDLevels = 1000;
// Links from a block to its parent or forward block, in a row. A name is looked up along them.
constexpr int kMostLinks = 4 * kMaxBlockDepth;

void AddScalar(const proto::Scalar& scalar, Attribute& to) {
  Require(scalar.type() != proto::Scalar::COMPLEX128, "complex numbers are not supported");
  if (scalar.type() == proto::Scalar::FLOAT64) {
    to.reals.insert(to.reals.end(), to.ints.begin(), to.ints.end());
    to.ints.clear();
    to.reals.push_back(scalar.r());
    return;
  }
  const int64_t value = scalar.type() == proto::Scalar::LONG ? scalar.i() : int64_t{scalar.b()};
  if (to.reals.empty()) {
    to.ints.push_back(value);
  } else {
    to.reals.push_back(static_cast<double>(value));
  }
}

Attribute Decode(const AttrProto& from) {
  Attribute to;
  to.type = static_cast<Attribute::Type>(from.type());
  const auto take = [](auto& target, const auto& list) { target.assign(list.begin(), list.end()); };
  switch (to.type) {
    case Attribute::kInt: to.ints = {from.i()}; break;
    case Attribute::kLong: to.ints = {from.l()}; break;
    case Attribute::kBoolean: to.ints = {from.b() ? 1 : 0}; break;
    case Attribute::kBlock: to.ints = {from.block_idx()}; break;
    case Attribute::kFloat: to.reals = {from.f()}; break;
    case Attribute::kFloat64: to.reals = {from.float64()}; break;
    case Attribute::kString: to.texts = {from.s()}; break;
    case Attribute::kVar: to.texts = {from.var_name()}; break;
    case Attribute::kInts: take(to.ints, from.ints()); break;
    case Attribute::kLongs: take(to.ints, from.longs()); break;
    case Attribute::kBooleans: take(to.ints, from.bools()); break;
    case Attribute::kBlocks: take(to.ints, from.blocks_idx()); break;
    case Attribute::kFloats: take(to.reals, from.floats()); break;
    case Attribute::kFloat64s: take(to.reals, from.float64s()); break;
    case Attribute::kStrings: take(to.texts, from.strings()); break;
    case Attribute::kVars: take(to.texts, from.vars_name()); break;
    case Attribute::kScalar: AddScalar(from.scalar(), to); break;
    case Attribute::kScalars:
      for (const proto::Scalar& scalar : from.scalars()) AddScalar(scalar, to);
      break;
  }
  return to;
}

void EncodeScalars(const Attribute& from, AttrProto& to) {
  const auto next = [&](proto::Scalar::Type type) {
    proto::Scalar* scalar = from.is_list() ? to.add_scalars() : to.mutable_scalar();
    scalar->set_type(type);
    return scalar;
  };
  for (int64_t value : from.ints) next(proto::Scalar::LONG)->set_i(value);
  for (double value : from.reals) next(proto::Scalar::FLOAT64)->set_r(value);
}

void Encode(const Attribute& from, AttrProto& to) {
  to.set_type(static_cast<proto::AttrType>(from.type));
  const auto put = [](auto* target, const auto& list) { target->Assign(list.begin(), list.end()); };
  switch (from.type) {
    case Attribute::kInt: to.set_i(from.As<int>()); break;
    case Attribute::kLong: to.set_l(from.As<int64_t>()); break;
    case Attribute::kBoolean: to.set_b(from.As<bool>()); break;
    case Attribute::kBlock: to.set_block_idx(from.As<int>()); break;
    case Attribute::kFloat: to.set_f(from.As<float>()); break;
    case Attribute::kFloat64: to.set_float64(from.As<double>()); break;
    case Attribute::kString: to.set_s(from.texts.at(0)); break;
    case Attribute::kVar: to.set_var_name(from.texts.at(0)); break;
    case Attribute::kInts: put(to.mutable_ints(), from.As<std::vector<int>>()); break;
    case Attribute::kLongs: put(to.mutable_longs(), from.ints); break;
    case Attribute::kBooleans: put(to.mutable_bools(), from.ints); break;
    case Attribute::kBlocks: put(to.mutable_blocks_idx(), from.As<std::vector<int>>()); break;
    case Attribute::kFloats: put(to.mutable_floats(), from.As<std::vector<float>>()); break;
    case Attribute::kFloat64s: put(to.mutable_float64s(), from.reals); break;
    case Attribute::kStrings: put(to.mutable_strings(), from.texts); break;
    case Attribute::kVars: put(to.mutable_vars_name(), from.texts); break;
    case Attribute::kScalar:
    case Attribute::kScalars: EncodeScalars(from, to); break;
  }
}

TensorType Decode(const proto::VarType::TensorDesc& from, int lod_levels) {
  Require(lod_levels <= kMostLoDLevels, "a LoD cannot have ", lod_levels, " levels; the limit is ",
          kMostLoDLevels);
  TensorType to{DataTypeFromCode(from.data_type()), {}, std::max(lod_levels, 0)};
  for (int64_t size : from.dims()) to.dims.push_back(std::max(size, kUnknown));
  to.dims.numel();  // fails on overflow
  return to;
}

TensorType Decode(const proto::VarType::LoDTensorDesc& from) {
  return Decode(from.tensor(), from.lod_level());
}

void Encode(const TensorType& from, proto::VarType::TensorDesc& to) {
  to.set_data_type(static_cast<proto::VarType::Type>(from.dtype));
  for (int64_t size : from.dims) to.add_dims(size);
}

void Encode(const TensorType& from, proto::VarType::LoDTensorDesc& to) {
  Encode(from, *to.mutable_tensor());
  to.set_lod_level(from.lod_levels);
}

void DecodeType(const proto::VarType& type, VarDesc& to) {
  Require(type.type() != proto::VarType::STRING && type.type() != proto::VarType::STRINGS,
          "string variables are not supported");
  Require(type.type() != proto::VarType::VOCAB, "vocabulary variables are not supported");
  Require(type.type() < proto::VarType::SPARSE_COO, "sparse COO and CSR tensors are not supported");
  if (to.kind == VarKind::kTensor && type.has_lod_tensor()) to.type = Decode(type.lod_tensor());
  if (to.kind == VarKind::kTensorArray && type.has_tensor_array())
    to.type = Decode(type.tensor_array());
  if (to.kind == VarKind::kSelectedRows) {
    to.type.dims = {kUnknown};
    if (type.selected_rows().dims_size() > 0) to.type = Decode(type.selected_rows(), 0);
  }
  for (const auto& slot : type.reader().lod_tensor()) to.reader_slots.push_back(Decode(slot));
}

VarDesc Decode(const proto::VarDesc& from) {
  VarDesc to;
  to.kind = static_cast<VarKind>(from.type().type());
  to.persistable = from.persistable();
  to.is_parameter = from.is_parameter();
  to.stop_gradient = from.stop_gradient();
  to.need_check_feed = from.need_check_feed();
  try {
    DecodeType(from.type(), to);
  } catch (const Error& error) {
    to.unsupported = error.what();
  }
  return to;
}

void Encode(const VarDesc& from, proto::VarDesc& to) {
  Require(from.unsupported.empty(), "variable ", Quoted(to.name()), ": ", from.unsupported);
  proto::VarType& type = *to.mutable_type();
  type.set_type(static_cast<proto::VarType::Type>(from.kind));
  if (from.kind == VarKind::kTensor) Encode(from.type, *type.mutable_lod_tensor());
  if (from.kind == VarKind::kTensorArray) Encode(from.type, *type.mutable_tensor_array());
  if (from.kind == VarKind::kSelectedRows) Encode(from.type, *type.mutable_selected_rows());
  for (const TensorType& slot : from.reader_slots)
    Encode(slot, *type.mutable_reader()->add_lod_tensor());
  to.set_persistable(from.persistable);
  if (from.is_parameter) to.set_is_parameter(true);
  if (from.stop_gradient) to.set_stop_gradient(true);
  if (from.need_check_feed) to.set_need_check_feed(true);
}

OpDesc Decode(const proto::OpDesc& from) {
  OpDesc to;
  to.type = from.type();
  const auto take = [](const auto& slots, Arguments& arguments) {
    for (const proto::OpDesc::Var& slot : slots) {
      arguments[slot.parameter()].assign(slot.arguments().begin(), slot.arguments().end());
    }
  };
  take(from.inputs(), to.inputs);
  take(from.outputs(), to.outputs);
  for (const AttrProto& attr : from.attrs()) {
    to.attrs[attr.name()] = Within(to.type, [&] { return Decode(attr); });
  }
  return to;
}

void Encode(const OpDesc& from, proto::OpDesc& to) {
  to.set_type(from.type);
  const auto put = [](const Arguments& arguments, auto* slots) {
    for (const auto& [name, variables] : arguments) {
      proto::OpDesc::Var* slot = slots->Add();
      slot->set_parameter(name);
      slot->mutable_arguments()->Assign(variables.begin(), variables.end());
    }
  };
  put(from.inputs, to.mutable_inputs());
  put(from.outputs, to.mutable_outputs());
  for (const auto& [name, value] : from.attrs) {
    AttrProto* attr = to.add_attrs();
    attr->set_name(name);
    Encode(value, *attr);
  }
}

// An op's sub-block comes after the op's own block, so no chain of them can loop.
void RequireTree(const Program& program) {
  const int count = static_cast<int>(program.blocks.size());
  std::vector<int> depth(count);
  std::vector<int> links(count);
  std::vector<bool> owned(count);
  for (int index = 0; index < count; ++index) {
    const BlockDesc& block = program.blocks[index];
    Require(block.parent < index && block.forward < index, "block ", index,
            " must come after its parent and its forward block");
    for (const int outer : {block.parent, block.forward}) {
      if (outer >= 0) links[index] = std::max(links[index], links[outer] + 1);
    }
    Require(depth[index] <= kMaxBlockDepth && links[index] <= kMostLinks,
            "blocks nest deeper than the limit of ", kMaxBlockDepth);
    for (const OpDesc& op : block.ops) {
      if (!op.attrs.contains("sub_block")) continue;
      const int sub = op.sub_block();
      Require(sub > index && sub < count && !owned[sub], op.type, " in block ", index,
              " cannot have block ", sub, " as its sub-block");
      owned[sub] = true;
      depth[sub] = depth[index] + 1;
    }
  }
}

}  // namespace

Program ParseProgram(std::string_view bytes) {
  RefuseForeignFile(bytes);
  Require(!HoldsParameters(bytes),
          "this holds parameters, not a program; name the .pdmodel, .json or __model__ beside it");
  if (HoldsJson(bytes)) return pir::Translate(pir::ParseJson(WithoutByteOrderMark(bytes)));
  proto::ProgramDesc from;
  ParseMessage(bytes, "a ProgramDesc", from);
  Require(from.blocks_size() > 0, "not a ProgramDesc: it has no blocks");
  Program program;
  program.blocks.clear();
  program.version = from.version().version();
  for (const auto& pair : from.op_version_map().pair()) {
    program.op_versions[pair.op_name()] = pair.op_version().version();
  }
  for (const proto::BlockDesc& source : from.blocks()) {
    const bool root = program.blocks.empty();
    BlockDesc& block = program.blocks.emplace_back();
    block.parent = root ? -1 : source.parent_idx();
    block.forward = root ? -1 : source.forward_block_idx();
    for (const proto::VarDesc& var : source.vars()) block.vars[var.name()] = Decode(var);
    for (const proto::OpDesc& op : source.ops()) block.ops.push_back(Decode(op));
  }
  RequireTree(program);
  return program;
}

Program LoadProgram(const Path& path) {
  const std::string bytes = ReadFile(path);
  return WhileReading(path.string(), [&] { return ParseProgram(bytes); });
}

std::string SerializeProgram(const Program& program, Encoding encoding) {
  proto::ProgramDesc to;
  to.mutable_version()->set_version(program.version);
  for (const auto& [name, version] : program.op_versions) {
    auto* pair = to.mutable_op_version_map()->add_pair();
    pair->set_op_name(name);
    pair->mutable_op_version()->set_version(version);
  }
  for (const BlockDesc& source : program.blocks) {
    proto::BlockDesc* block = to.add_blocks();
    block->set_idx(to.blocks_size() - 1);
    block->set_parent_idx(source.parent);
    if (source.forward >= 0) block->set_forward_block_idx(source.forward);
    for (const auto& [name, var] : source.vars) {
      proto::VarDesc* target = block->add_vars();
      target->set_name(name);
      Encode(var, *target);
    }
    for (const OpDesc& op : source.ops) Encode(op, *block->add_ops());
  }
  std::string bytes;
  Require(encoding == Encoding::kText ? google::protobuf::TextFormat::PrintToString(to, &bytes)
                                      : to.SerializeToString(&bytes),
          "the program is too large to write");
  return bytes;
}

}  // namespace oarlock
