#include "executor/runtime/field_dump.h"

#include <absl/strings/str_replace.h>

namespace oarlock {
namespace {

std::string CellOf(const Tensor& values) {
  if (values.dtype() == DataType::kFloat64) return Join(values.ToVector<double>(), " ");
  return IsFloat(values.dtype()) ? Join(values.ToVector<float>(), " ")
                                 : Join(values.ToVector<int64_t>(), " ");
}

}  // namespace

std::string AsCell(const std::string& text) {
  if (!text.starts_with('"') && text.find_first_of("\t\r\n") == std::string::npos) return text;
  return Cat('"', absl::StrReplaceAll(text, {{"\"", "\"\""}, {"\r", "\\r"}, {"\n", "\\n"}}), '"');
}

void WriteRows(File& file, const Names& names, const NamedVariables& values, int64_t rows,
               FunctionRef<std::string(int64_t)> lead) {
  std::vector<std::vector<Tensor>> columns;
  for (const std::string& name : names) {
    const auto& tensor = values.at(name).Get<Tensor>();
    const int64_t count = !tensor.lod().empty() ? tensor.lod().Sequences(0)
                          : tensor.rank() > 0   ? tensor.dims()[0]
                                                : -1;
    if (rows < 0) rows = count;
    Require(count == rows && rows >= 0, Quoted(name), " is a ", tensor,
            ", which has no row or sequence for each row of the batch; write it to an .npz file");
    if (rows > 0) columns.push_back(SplitTensor(tensor, rows));
  }
  std::string text;
  for (int64_t row = 0; row < rows; ++row) {
    text += lead(row);
    for (const std::vector<Tensor>& column : columns) text += '\t' + CellOf(column[row]);
    text += '\n';
  }
  file.Write(text);
}

void DumpFields(File& file, const FeedDesc& desc, const Batch& batch, const Names& names,
                const NamedVariables& values) {
  WriteRows(file, names, values, batch.rows(), [&](int64_t row) {
    const std::string lead = AsCell(desc.parse_ins_id ? batch.IdOf(row) : batch.PlaceOf(row));
    return desc.parse_content ? Cat(lead, '\t', AsCell(batch.ContentOf(row))) : lead;
  });
}

}  // namespace oarlock
