#include "executor/cli/signature.h"

#include "executor/runtime/data_pass.h"

namespace oarlock::cli {
namespace {

constexpr size_t kMostAdvised = 12;

std::string Declared(const Program& program, const std::string& name) {
  const VarDesc* var = program.FindVar(0, name);
  if (var == nullptr || var->kind != VarKind::kTensor) return Quoted(name);
  const TensorType& type = var->type;
  return Cat(Quoted(name), ": ", type.dtype, type.dims,
             type.lod_levels > 0 ? Cat(", ragged (LoD level ", type.lod_levels, ')') : "");
}

bool IsFedAsDeclared(const Program& program, const std::string& name, const NamedVariables& feeds) {
  const auto feed = feeds.find(name);
  const VarDesc* var = program.FindVar(0, name);
  if (feed == feeds.end()) return false;
  if (var == nullptr) return true;
  const Tensor& tensor = feed->second.tensor();
  return tensor.rank() == var->type.dims.rank() && tensor.lod().levels() == var->type.lod_levels;
}

}  // namespace

std::string Signature(const Program& program) {
  std::string text;
  for (const std::string& name : UnwrittenInputs(program))
    text += Cat("  input ", Declared(program, name), '\n');
  for (const std::string& name : program.FetchNames())
    text += Cat("  output ", Declared(program, name), '\n');
  return text;
}

std::string FeedAdvice(const Program& program, const NamedVariables& feeds) {
  Names names = UnwrittenInputs(program);
  std::erase_if(names, [&](const auto& name) { return IsFedAsDeclared(program, name, feeds); });
  if (names.empty()) return "";
  std::string text = "\nthese inputs are not fed as the model declares them (-1 is any size):";
  for (size_t i = 0; i < std::min(names.size(), kMostAdvised); ++i)
    text += Cat("\n  ", Declared(program, names[i]));
  if (names.size() > kMostAdvised)
    text += Cat("\n  and ", names.size() - kMostAdvised, " more, which `oarlock check` lists");
  return text +
         "\n--feed takes an .npz file with an array for each NAME, and for a ragged one its "
         "offsets as NAME.lod0";
}

}  // namespace oarlock::cli
