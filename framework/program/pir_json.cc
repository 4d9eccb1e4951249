#include "framework/program/pir_json.h"

#include <algorithm>
#include <limits>

#include "framework/base/json.h"

namespace oarlock::pir {
namespace {

using Json = nlohmann::json;

const Json::array_t& Items(const Json& list) {
  Require(list.is_array(), "a list is expected, but a value is of type ", list.type_name());
  return list.get_ref<const Json::array_t&>();
}

int64_t Integer(const Json& value) {
  Require(value.is_number_integer(), "an integer is expected, but a value is ",
          Quoted(value.dump()));
  return value.get<int64_t>();
}

std::string KindOf(const Json& object) { return object.at("#").get<std::string>(); }

void ReadTensorType(const Json& payload, TensorType& type) {
  static const std::map<std::string, DataType> kElements = {
      {"0.t_bool", DataType::kBool},    {"0.t_i8", DataType::kInt8},
      {"0.t_ui8", DataType::kUInt8},    {"0.t_i16", DataType::kInt16},
      {"0.t_i32", DataType::kInt32},    {"0.t_i64", DataType::kInt64},
      {"0.t_index", DataType::kInt64},  {"0.t_f16", DataType::kFloat16},
      {"0.t_f32", DataType::kFloat32},  {"0.t_f64", DataType::kFloat64},
      {"0.t_bf16", DataType::kBFloat16}};
  const std::string element = KindOf(payload.at(0));
  Require(kElements.contains(element), "the element type ", Quoted(element), " is not supported");
  type.dtype = kElements.at(element);
  for (const Json& size : Items(payload.at(1))) {
    type.dims.push_back(std::max(Integer(size), kUnknown));
  }
  type.dims.numel();  // fails on overflow
}

VarDesc ReadType(const Json& type) {
  VarDesc var;
  const std::string kind = KindOf(type);
  if (kind == "NULL") return var;  // of a result that is never computed
  if (kind == "1.t_dense_tensor_array") var.kind = VarKind::kTensorArray;
  if (kind == "1.t_selected_rows") var.kind = VarKind::kSelectedRows;
  try {
    Require(var.kind != VarKind::kTensor || kind == "0.t_dtensor", "the type ", Quoted(kind),
            " is not supported");
    ReadTensorType(type.at("D"), var.type);
  } catch (const Error& error) {
    var.type = {};
    var.unsupported = error.what();
  }
  return var;
}

Result ReadResult(const Json& value, const char* id_key) {
  const Json& type = value.at("TT");
  Result result{Integer(value.at(id_key)), KindOf(type) == "0.t_vec"};
  if (!result.is_list) {
    result.types = {ReadType(type)};
    return result;
  }
  for (const Json& item : Items(type.at("D"))) result.types.push_back(ReadType(item));
  return result;
}

Attribute ReadPlain(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_string()) return value.get<std::string>();
  return value.get<double>();
}

Attribute ReadDataType(const std::string& name) {
  for (const DataType dtype : kDataTypes) {
    if (ToString(dtype) == name) return dtype;
  }
  // Any other stays text, which the op that it is given to refuses by name.
  return name.starts_with("Undefined") ? Attribute(DataType::kNone) : Attribute(name);
}

Attribute ReadAttribute(const Json& typed);

Attribute ReadList(const Json& items) {
  Attribute list;
  for (const Json& item : Items(items)) {
    const Attribute value = item.is_object() ? ReadAttribute(item) : ReadPlain(item);
    Require(!value.is_list(), "a list of lists is not supported");
    list.ints.insert(list.ints.end(), value.ints.begin(), value.ints.end());
    list.reals.insert(list.reals.end(), value.reals.begin(), value.reals.end());
    list.texts.insert(list.texts.end(), value.texts.begin(), value.texts.end());
  }
  Require(std::max({list.ints.size(), list.reals.size(), list.texts.size()}) == items.size(),
          "a list mixes types");
  list.type = !list.texts.empty()   ? Attribute::kStrings
              : !list.reals.empty() ? Attribute::kFloat64s
                                    : Attribute::kLongs;
  return list;
}

Attribute ReadAttribute(const Json& typed) {
  using Limits = std::numeric_limits<double>;
  const std::string kind = KindOf(typed);
  if (typed.contains("VD")) {
    const auto word = typed.at("VD").get<std::string>();
    Require(word == "NaN" || word == "INF" || word == "-INF", Quoted(word), " is not a number");
    return word == "NaN" ? Limits::quiet_NaN() : (word == "INF" ? 1 : -1) * Limits::infinity();
  }
  const Json& payload = typed.at("D");
  if (kind == "0.a_array" || kind == "1.a_intarray") return ReadList(payload);
  if (kind == "1.a_scalar") return ReadPlain(payload.at(1));  // it follows the name of its type
  if (kind == "1.a_dtype") return ReadDataType(payload.get<std::string>());
  if (kind == "0.a_f32" || kind == "0.a_f64") return payload.get<double>();
  return payload.is_structured() ? Attribute(payload.dump()) : ReadPlain(payload);
}

// The flags of results, and notes on where an op came from or where it ran.
bool IsBookkeeping(const std::string& name) {
  return name == "place" || name == "struct_name" || name == "stop_gradient" ||
         name == "persistable" || name == "trainable" || name == "chunk_id" ||
         name == "dst_place_type" || name.starts_with("op_");
}

Op ReadParameter(const Json& from) {
  Op op{"builtin.parameter"};
  op.results = {ReadResult(from.at("O"), "%")};
  op.attrs["parameter_name"] = from.at("A").at(3).get<std::string>();
  if (from.contains("OA")) op.attrs["stored"] = ReadPlain(from.at("OA").at(0));
  return op;
}

std::string WithDialect(const std::string& name) {
  if (name.starts_with("0.")) return "builtin" + name.substr(1);
  if (name.starts_with("1.")) return name.substr(2);
  if (name.starts_with("2.")) return "cf" + name.substr(1);
  if (name.starts_with("3.")) return "custom_op" + name.substr(1);
  return name;
}

Block ReadRegion(const Json& region, int depth);

Op ReadOp(const Json& from, int depth) {
  if (KindOf(from) == "p") return ReadParameter(from);
  Op op{WithDialect(KindOf(from))};
  for (const Json& operand : Items(from.at("I"))) op.operands.push_back(Integer(operand.at("%")));
  for (const Json& result : Items(from.at("O"))) op.results.push_back(ReadResult(result, "%"));
  for (const Json& attr : Items(from.at("A"))) {
    const auto name = attr.at("N").get<std::string>();
    if (IsBookkeeping(name)) continue;
    op.attrs[name] =
        Within(Cat("attribute ", Quoted(name)), [&] { return ReadAttribute(attr.at("AT")); });
  }
  if (!from.contains("regions")) return op;
  for (const Json& region : Items(from.at("regions"))) {
    op.bodies.push_back(ReadRegion(region, depth + 1));
  }
  return op;
}

// Runs `read`, and names `where` in any error.
template <class Read>
auto At(const std::string& where, const Read& read) try {
  return Within(where, read);
} catch (const Json::exception& error) {
  Fail(where, ": ", JsonCause(error));
}

Block ReadRegion(const Json& region, int depth) {
  Require(depth <= kMaxBlockDepth, "blocks nest deeper than the limit of ", kMaxBlockDepth);
  const Json::array_t& blocks = Items(region.at("blocks"));
  Require(blocks.size() <= 1, "a region has ", blocks.size(), " blocks, but one is supported");
  Block block;
  if (blocks.empty()) return block;
  for (const Json& argument : Items(blocks[0].at("args"))) {
    block.arguments.push_back(ReadResult(argument, "#"));
  }
  for (const Json& op : Items(blocks[0].at("ops"))) {
    block.ops.push_back(At(Cat("op ", block.ops.size()), [&] { return ReadOp(op, depth); }));
  }
  return block;
}

}  // namespace

Block ParseJson(std::string_view text) {
  JsonTree tree(text);
  const Json& root = tree.root();
  const Json::json_pointer magic("/base_code/magic");
  Require(root.contains(magic) && root.at(magic) == "pir",
          "this JSON is not a Paddle program: it has no base_code with the magic \"pir\"");
  return At("PIR", [&] {
    const int64_t version = Integer(root.at("base_code").at("version"));
    Require(version >= 1 && version <= kNewestVersion, "the format version is ", version,
            ", but versions 1 to ", kNewestVersion, " are read");
    return ReadRegion(root.at("program").at("regions").at(0), 0);
  });
}

}  // namespace oarlock::pir
