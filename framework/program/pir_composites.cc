// PIR ops that a row of the table cannot translate alone.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "framework/program/pir_translator.h"

namespace oarlock::pir {
namespace {

const Attribute& Needed(const Op& op, const std::string& name) {
  const auto found = op.attrs.find(name);
  Require(found != op.attrs.end(), "attribute ", name, " is missing");
  return found->second;
}

// PIR holds the numbers of every element type as doubles.
Attribute AsElements(const Attribute& numbers, DataType dtype) {
  if (!IsFloat(dtype) && numbers.reals.empty()) return numbers.As<std::vector<int64_t>>();
  const auto reals = numbers.As<std::vector<double>>();
  if (IsFloat(dtype)) return reals;
  std::vector<int64_t> integers;
  for (const double real : reals) {
    Require(!std::isnan(real), "NaN is not a value of ", dtype);
    integers.push_back(dtype == DataType::kBool ? int64_t{real != 0}
                       : real >= 0x1p63         ? INT64_MAX
                       : real <= -0x1p63        ? INT64_MIN
                                                : static_cast<int64_t>(real));
  }
  return integers;
}

// As assign_value holds them: in an attribute named after their type.
void SetValues(const Attribute& numbers, DataType dtype, Attributes& attrs) {
  const Attribute elements = AsElements(numbers, dtype);
  const bool wide = dtype == DataType::kInt64 || dtype == DataType::kFloat64;
  const char* name = dtype == DataType::kBool ? "bool_values"
                     : IsFloat(dtype)         ? (wide ? "fp64_values" : "fp32_values")
                                              : (wide ? "int64_values" : "int32_values");
  attrs[name] = wide ? elements : Narrowed(elements);
  attrs["dtype"] = dtype;
}

void RecordConstant(Translator& t, const Op& op, Value& value, Attribute elements) {
  if (t.IsSteady(op.results[0].id)) value.constant = std::move(elements);
}

void Full(Translator& t, const Op& op) {
  const auto dtype = Needed(op, "dtype").As<DataType>();
  const auto shape = Needed(op, "shape").As<std::vector<int64_t>>();
  const Attribute element = AsElements(Needed(op, "value"), dtype);
  Value& value = t.Declare(op, 0);
  Attributes attrs = FillAttributes(element);
  attrs.insert({{"dtype", dtype}, {"shape", shape}});
  t.Emit({"fill_constant", {}, {{"Out", value.names}}, attrs});
  if (shape.empty() || shape == std::vector<int64_t>{1}) RecordConstant(t, op, value, element);
}

void FullIntArray(Translator& t, const Op& op) {
  const auto integers = Needed(op, "value").As<std::vector<int64_t>>();
  Attributes attrs = {{"shape", Dims{std::ssize(integers)}}};
  SetValues(integers, Needed(op, "dtype").As<DataType>(), attrs);
  Value& value = t.Declare(op, 0);
  t.Emit({"assign_value", {}, {{"Out", value.names}}, attrs});
  RecordConstant(t, op, value, integers);
}

void AssignValue(Translator& t, const Op& op) {
  Attributes attrs = {{"shape", Needed(op, "shape").As<Dims>()}};
  SetValues(Needed(op, "values"), Needed(op, "dtype").As<DataType>(), attrs);
  t.Compute("assign_value", {}, attrs, t.Output(op));
}

void SetValue(Translator& t, const Op& op) {
  const DataType dtype = t.TypeOf(t.Input(op, 0));
  Attributes& attrs = t.Apply(op, "set_value").attrs;
  attrs["dtype"] = dtype;
  (attrs["values"] = AsElements(Needed(op, "values"), dtype)).type = Attribute::kScalars;
}

// Paddle 2.6 reads a flag for each axis, which is -1 where a tensor gives the window. It reaches
// the first position with a negative step only if the end is -1.
void StridedSlice(Translator& t, const Op& op) {
  OpDesc& desc = t.Apply(op, "strided_slice");
  const size_t axes = Needed(op, "axes").ints.size();
  desc.attrs["infer_flags"] = std::vector<int>(axes, desc.inputs.size() > 1 ? -1 : 1);
  if (!desc.attrs.contains("ends") || !desc.attrs.contains("strides")) return;
  std::vector<int64_t>& ends = desc.attrs["ends"].ints;
  const std::vector<int64_t>& steps = desc.attrs["strides"].ints;
  for (size_t i = 0; i < std::min(ends.size(), steps.size()); ++i) {
    if (steps[i] < 0 && ends[i] <= -INT32_MAX) ends[i] = -1;
  }
}

// Paddle 2.6 wants both attributes, even where tensors take their place.
void Clip(Translator& t, const Op& op) {
  t.Apply(op, "clip").attrs.insert({{"min", -FLT_MAX}, {"max", FLT_MAX}});
}

void SetValueWithTensor(Translator& t, const Op& op) {
  const DataType dtype = t.TypeOf(t.Input(op, 0));
  t.Apply(op, "set_value_with_tensor").attrs["dtype"] = dtype;
}

std::string ShapeOf(Translator& t, const std::string& x) {
  return t.Compute("shape", {{"Input", {x}}}, {},
                   t.Temporary(DataType::kInt32, {t.Var(x).type.dims.rank()}));
}

void EmitCast(Translator& t, const std::string& x, DataType dtype, const std::string& out) {
  t.Compute("cast", {{"X", {x}}}, {{"in_dtype", t.TypeOf(x)}, {"out_dtype", dtype}}, out);
}

void Cast(Translator& t, const Op& op) {
  EmitCast(t, t.Input(op, 0), Needed(op, "dtype").As<DataType>(), t.Output(op));
}

void Shape64(Translator& t, const Op& op) {
  EmitCast(t, ShapeOf(t, t.Input(op, 0)), DataType::kInt64, t.Output(op));
}

// fill_any_like holds its value as a float32.
void FullLike(Translator& t, const Op& op) {
  const std::optional<Attribute>& value = t.Operand(op, 1).constant;
  const DataType given = t.TypeOf(t.Input(op, 1));
  if (value && (given == DataType::kFloat32 || value->As<float>() == value->As<double>())) {
    t.Apply(op, "full_like");
    return;
  }
  const std::string& out = t.Output(op);
  t.Compute("fill_constant",
            {{"ShapeTensor", {ShapeOf(t, t.Input(op, 0))}}, {"ValueTensor", {t.Input(op, 1)}}},
            {{"dtype", t.TypeOf(out)}}, out);
}

void Arange(Translator& t, const Op& op) {
  const std::string& out = t.Output(op);
  const DataType dtype = t.TypeOf(out);
  // The values are counted in the widest type given, and only then rounded.
  DataType counted = dtype;
  for (size_t i = 0; i < 3 && !IsFloat(counted); ++i) {
    if (IsFloat(t.TypeOf(t.Input(op, i)))) counted = DataType::kFloat64;
  }
  const auto bound = [&](size_t i) { return Names{t.Cast(t.Input(op, i), counted)}; };
  const std::string values = counted == dtype ? out : t.Temporary(counted, {kUnknown});
  t.Compute("range", {{"Start", bound(0)}, {"End", bound(1)}, {"Step", bound(2)}}, {}, values);
  if (values != out) EmitCast(t, values, dtype, out);
}

// A list of sizes reaches its op as a stack of scalars.
void Stack(Translator& t, const Op& op) {
  const Value& list = t.Operand(op, 0);
  Value& value = t.Declare(op, 0);
  t.Emit({"stack",
          {{"X", list.names}},
          {{"Y", value.names}},
          {{"axis", Narrowed(Needed(op, "axis"))}}});
  if (op.results[0].is_list || t.Var(value.names[0]).type.dims.rank() != 1) return;
  if (list.constant) RecordConstant(t, op, value, *list.constant);
  if (t.IsSteady(op.results[0].id)) value.parts = list.parts;
}

// PIR sums int32 as int64.
void Sum(Translator& t, const Op& op) {
  const DataType from = t.TypeOf(t.Input(op, 0));
  OpDesc& desc = t.Apply(op, "sum");
  const DataType to = t.TypeOf(desc.OnlyOutput("Out"));
  if (from != to) desc.attrs.insert({{"in_dtype", from}, {"out_dtype", to}});
}

// Paddle 3 rounds halves to the even number, and our `round` away from zero.
void Round(Translator& t, const Op& op) {
  const auto scaled = [&](const std::string& x, float factor) {
    return t.Compute("scale", {{"X", {x}}}, {{"scale", factor}});
  };
  const auto rounded = [&](const std::string& x) { return t.Compute("round", {{"X", {x}}}); };
  const std::string& x = t.Input(op, 0);
  Require(!op.attrs.contains("decimals") || op.attrs.at("decimals").is_off(),
          "it is translated for 0 decimals only");
  if (!IsFloat(t.TypeOf(x))) return t.Assign(x, t.Output(op));
  const std::string away = rounded(x);
  const std::string gap =
      t.Compute("abs", {{"X", {t.Compute("elementwise_sub", {{"X", {x}}, {"Y", {away}}})}}});
  const std::string half = t.Compute("fill_any_like", {{"X", {x}}}, {{"value", 0.5F}});
  const std::string tie = t.Compute("equal", {{"X", {gap}}, {"Y", {half}}}, {},
                                    t.Temporary(DataType::kBool, t.Var(x).type.dims));
  const std::string even = scaled(rounded(scaled(x, 0.5F)), 2);
  t.Compute("where", {{"Condition", {tie}}, {"X", {even}}, {"Y", {away}}}, {}, t.Output(op));
}

void Linear(Translator& t, const Op& op) {
  const std::string& out = t.Output(op);
  const std::string product =
      t.Compute("matmul_v2", {{"X", {t.Input(op, 0)}}, {"Y", {t.Input(op, 1)}}},
                {{"trans_y", Needed(op, "transpose_weight")}}, t.Temporary(t.Var(out)));
  t.Compute("elementwise_add", {{"X", {product}}, {"Y", {t.Input(op, 2)}}}, {}, out);
}

std::string Expand(Translator& t, const std::string& x, const std::string& shape,
                   const Dims& dims) {
  return t.Compute("expand_v2", {{"X", {x}}, {"Shape", {shape}}}, {},
                   t.Temporary(t.TypeOf(x), dims));
}

void MaskedFill(Translator& t, const Op& op) {
  const std::string& x = t.Input(op, 0);
  const std::string shape = ShapeOf(t, x);
  const Dims& dims = t.Var(x).type.dims;
  const std::string mask = Expand(t, t.Cast(t.Input(op, 1), DataType::kBool), shape, dims);
  const std::string value = Expand(t, t.Cast(t.Input(op, 2), t.TypeOf(x)), shape, dims);
  t.Compute("where", {{"Condition", {mask}}, {"X", {value}}, {"Y", {x}}}, {}, t.Output(op));
}

void Meshgrid(Translator& t, const Op& op) {
  const Names& lines = t.Operand(op, 0).names;
  const Names& grids = t.Declare(op, 0).names;
  Require(grids.size() == lines.size(), "it must give a grid for each operand");
  const Dims ones = Dims::Filled(static_cast<int>(lines.size()), 1);
  Names sizes;
  for (const std::string& line : lines) sizes.push_back(ShapeOf(t, line));
  for (int axis = 0; axis < ones.rank(); ++axis) {
    const Dims dims = ones.With(axis, kUnknown);
    const std::string line = t.Temporary(t.TypeOf(lines[axis]), dims);
    t.Emit({"reshape2",
            {{"X", {lines[axis]}}},
            {{"Out", {line}}, {"XShape", {t.Temporary({})}}},
            {{"shape", dims}}});
    t.Compute("expand_v2", {{"X", {line}}, {"expand_shapes_tensor", sizes}},
              {{"shape", Dims::Filled(ones.rank(), kUnknown)}}, grids[axis]);
  }
}

// list[i], where a negative i counts from the end.
void ArrayItem(Translator& t, const Op& op) {
  const std::string& array = t.Input(op, 0);
  const std::string index = t.Cast(t.Input(op, 1), DataType::kInt64);
  const std::string length =
      t.Compute("lod_array_length", {{"X", {array}}}, {}, t.Temporary(DataType::kInt64, {1}));
  const std::string zero = t.Compute("fill_zeros_like", {{"X", {index}}});
  const std::string negative = t.Compute("less_than", {{"X", {index}}, {"Y", {zero}}}, {},
                                         t.Temporary(DataType::kBool, {1}));
  const std::string shift =
      t.Compute("elementwise_mul", {{"X", {length}}, {"Y", {t.Cast(negative, DataType::kInt64)}}});
  const std::string at = t.Compute("elementwise_add", {{"X", {shift}}, {"Y", {index}}});
  t.Compute("read_from_array", {{"X", {array}}, {"I", {at}}}, {}, t.Output(op));
}

// An array starts empty wherever it is declared.
void CreateArray(Translator& t, const Op& op) { t.Output(op); }

void AssignOut(Translator& t, const Op& op) { t.Assign(t.Input(op, 0), t.Output(op)); }

}  // namespace

Translation FindComposite(const std::string& name) {
  static const std::map<std::string, Translation> kComposites = {
      {"arange", &Arange},
      {"assign_out", &AssignOut},
      {"assign_value", &AssignValue},
      {"cast", &Cast},
      {"clip", &Clip},
      {"create_array", &CreateArray},
      {"full", &Full},
      {"full_int_array", &FullIntArray},
      {"full_like", &FullLike},
      {"if", &TranslateIf},
      {"linear_v2", &Linear},
      {"masked_fill", &MaskedFill},
      {"meshgrid", &Meshgrid},
      {"round", &Round},
      {"set_value", &SetValue},
      {"set_value_with_tensor", &SetValueWithTensor},
      {"shape64", &Shape64},
      {"slice_array_dense", &ArrayItem},
      {"stack", &Stack},
      {"strided_slice", &StridedSlice},
      {"sum", &Sum},
      {"while", &TranslateWhile}};
  const auto found = kComposites.find(name);
  return found == kComposites.end() ? nullptr : found->second;
}

}  // namespace oarlock::pir
