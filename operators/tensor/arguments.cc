#include "operators/tensor/arguments.h"

#include "kernels/tensor/cast.h"

namespace oarlock {

void IntList::Describe(Schema& s, const std::string& attribute, const std::string& whole,
                       const std::string& parts, std::string_view doc) {
  s.Attr(attribute, attribute_, {}, doc);
  if (!whole.empty()) s.Input(whole, whole_, "in place of the attribute").Optional().Host();
  if (!parts.empty())
    s.Input(parts, parts_, "the same, as one tensor for each value").Optional().Host();
}

Dims ScalarDims(const Schema& s, const std::string& output) {
  if (s.desc() == nullptr || s.site().program == nullptr || s.desc()->Output(output).empty())
    return {};
  const VarDesc* declared = s.site().program->FindVar(s.site().block, s.desc()->Output(output)[0]);
  return declared != nullptr && declared->type.dims == Dims{1} ? Dims{1} : Dims();
}

void DescribeType(Schema& s, const std::string& name, DataType& dtype, DataType fallback) {
  s.Attr(name, dtype, fallback, "the element type of the result");
  if (dtype == DataType::kNone) dtype = fallback;
}

Tensor DescribeValues(Schema& s, DataType dtype) {
  Tensor given = Tensor::FromVector(std::vector<double>());
  for (const char* name : {"values", "bool_values", "int32_values", "int64_values", "fp16_values",
                           "fp32_values", "fp64_values"}) {
    std::vector<double> reals;
    const Attribute& value = s.Attr(name, reals, {}).value;
    if (reals.empty()) continue;
    given = value.reals.empty() ? Tensor::FromVector(value.ints) : Tensor::FromVector(reals);
  }
  Tensor values(dtype, given.dims());
  Context host;
  Cast(host, given.dtype(), given.raw(), dtype, values.mutable_raw(), given.numel());
  return values;
}

}  // namespace oarlock
