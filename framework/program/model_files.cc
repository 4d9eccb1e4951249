#include "framework/program/model_files.h"

#include <unistd.h>

#include <algorithm>

#include "framework/tensor/stream.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

// A name may hold slashes, but never leads out of the folder.
Path FileOf(const Path& folder, const std::string& name) {
  const Path relative(name);
  const bool inside = relative.is_relative() && relative.has_filename() &&
                      name.find('\0') == std::string::npos &&
                      std::ranges::none_of(relative, [](auto& p) { return p == ".." || p == "."; });
  Require(inside, "variable ", Quoted(name), " cannot be a file name inside ", folder.string());
  return folder / relative;
}

Path ProgramInFolder(const Path& folder) {
  for (const char* name : {"__model__", "model", "inference_program", "main_program"}) {
    if (fs::is_regular_file(folder / name)) return folder / name;
  }
  for (const char* extension : {".pdmodel", ".json"}) {
    Names found;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.path().extension() == extension) found.push_back(entry.path());
    }
    std::ranges::sort(found);
    Require(found.size() <= 1, folder.string(), " holds several models; name one: ", Join(found));
    if (!found.empty()) return found[0];
  }
  Fail(folder.string(), " holds no program: no __model__, *.pdmodel, *.json or main_program");
}

Path FindProgram(const Path& model) {
  if (fs::is_directory(model)) return ProgramInFolder(model);
  for (const char* extension : {"", ".pdmodel", ".json"}) {
    Path file = model.string() + extension;
    if (fs::exists(file)) return file;
  }
  Fail(model.string(), ": no such file, folder or model prefix");
}

Variable ReadChecked(StreamReader& reader, const std::string& name, const VarDesc& declared) {
  return Within(Cat("variable ", Quoted(name)), [&] {
    Require(declared.unsupported.empty(), declared.unsupported);
    if (declared.kind == VarKind::kSelectedRows) return Variable(reader.ReadSelectedRows());
    const Tensor tensor = reader.ReadTensor();
    const Dims& dims = declared.type.dims;
    // Paddle versions disagree on whether a scalar has dims [] or [1].
    const bool scalars = tensor.numel() == 1 && dims.numel() == 1;
    Require(tensor.dtype() == declared.type.dtype && (scalars || Agree(tensor.dims(), dims)),
            "the file holds a ", tensor, ", but the program declares ", declared.type.dtype, dims);
    return Variable(scalars ? tensor.Reshaped(dims) : tensor);
  });
}

void LoadFile(const Path& path, const std::map<std::string, const VarDesc*>& vars, Scope& scope) {
  StreamReader reader(path);
  Within(path.string(), [&] {
    for (const auto& [name, declared] : vars) scope.Local(name) = ReadChecked(reader, name, *declared);
    Require(reader.remaining() == 0, reader.remaining(),
            " bytes are left after the last variable; is it another model's file?");
  });
}

}  // namespace

ModelFiles FindModel(const Path& model) {
  const Path program = FindProgram(model);
  const Path folder = program.has_parent_path() ? program.parent_path() : Path(".");
  for (const Path& combined : {Path(program).replace_extension(".pdiparams"), folder / "__params__",
                               folder / "params"}) {
    if (fs::is_regular_file(combined)) return {program, combined};
  }
  return {program, folder};
}

Names LoadParameters(const Program& program, const Path& params, Scope& scope) {
  if (!fs::is_directory(params)) {
    LoadFile(params, program.StoredVars(), scope);
    return {};
  }
  Names absent;
  for (const auto& stored : program.StoredVars()) {
    const Path file = FileOf(params, stored.first);
    if (fs::exists(file)) {
      LoadFile(file, {stored}, scope);
    } else {
      absent.push_back(stored.first);
    }
  }
  return absent;
}

void RequireSaveFolder(const Program& program, const Path& folder) {
  const auto stored = program.StoredVars();
  for (const auto& [name, var] : stored) FileOf(folder, name);
  Path existing = fs::weakly_canonical(fs::absolute(folder)).parent_path();
  while (!fs::exists(existing)) existing = existing.parent_path();
  Require(fs::is_directory(existing) && access(existing.c_str(), W_OK) == 0, "cannot save to ",
          folder.string(), ": ", existing.string(), " is not a folder that can be written");
  if (!fs::exists(folder)) return;
  Require(fs::is_directory(folder), "cannot save to ", folder.string(), ": it is not a folder");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    const auto next = stored.lower_bound(name + '/');
    const bool ours = entry.is_directory() ? next != stored.end() && next->first.starts_with(name + '/')
                                           : stored.contains(name);
    Require(ours, "cannot save to ", folder.string(), ": it holds ", Quoted(name),
            ", which is not a variable of this program and would be lost");
  }
}

void SaveParameters(const Program& program, Scope& scope, const Path& folder) {
  RequireSaveFolder(program, folder);
  WriteFolderAtomically(folder, [&](const Path& draft) {
    for (const auto& [name, declared] : program.StoredVars()) {
      const Variable* variable = scope.Find(name);
      if (variable == nullptr || !variable->has_value()) continue;
      const Path path = FileOf(draft, name);
      fs::create_directories(path.parent_path());
      File file(path, "wb");
      WriteVariable(file, *variable);
      file.Close();
    }
  });
}

}  // namespace oarlock
