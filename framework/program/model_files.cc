#include "framework/program/model_files.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <set>

#include "framework/base/causes.h"
#include "framework/program/foreign_files.h"
#include "framework/program/save_model.h"
#include "framework/tensor/stream.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

std::string StartOf(const Path& path) {
  std::string start(512, '\0');
  start.resize(File(path, "rb").Read(start.data(), start.size()));
  return start;
}

// Sorted, and without hidden files such as the "._NAME" that macOS adds to archives.
Names FilesEndingIn(const Path& folder, std::string_view extension) {
  Names found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(extension) && !name.starts_with('.') && entry.is_regular_file()) {
      found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

Path ProgramInFolder(const Path& folder) {
  for (const char* name : {"__model__", "model", "inference_program", "main_program"}) {
    if (fs::is_regular_file(folder / name)) return folder / name;
  }
  Names found = FilesEndingIn(folder, ".pdmodel");
  // Settings and vocabularies are JSON too. Paddle 3 can save one model in both forms.
  for (const std::string& json : FilesEndingIn(folder, ".json")) {
    const bool is_program = fs::exists(Path(json).replace_extension(".pdiparams")) ||
                            StartOf(json).find("\"base_code\"") != std::string::npos;
    if (is_program && !fs::exists(Path(json).replace_extension(".pdmodel"))) found.push_back(json);
  }
  // Failing those, loading one of these says what it is.
  for (const char* extension : {".pbtxt", ".pdparams", ".onnx"}) {
    if (found.empty()) found = FilesEndingIn(folder, extension);
  }
  Require(found.size() <= 1, folder.string(), " holds several models; name one: ", Join(found));
  Require(!found.empty(), folder.string(),
          " holds no program: no __model__, *.pdmodel, PIR *.json or main_program");
  return found[0];
}

Path FindProgram(const Path& model) {
  if (fs::is_directory(model)) return ProgramInFolder(model);
  for (const char* extension : {"", ".pdmodel", ".json", ".pdparams"}) {
    Path file = model.string() + extension;
    if (fs::exists(file)) return file;
  }
  Fail(model.string(), ": no such file, folder or model prefix");
}

void RequireParameterFile(const Path& path) {
  const std::string start = StartOf(path);
  if (HoldsParameters(start)) return;
  RefuseForeignFile(start);
  const bool program = HoldsJson(start) || start.starts_with('\n') || start.starts_with("blocks");
  Fail(program ? "this looks like a program, not parameters" : "this is not a parameter file",
       "; name a .pdiparams or __params__ file, or a folder with a file for each variable");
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

void LoadFile(const Path& path, const std::map<std::string, const VarDesc*>& vars, Scope& scope,
              bool maps) {
  // Opening a named pipe, which an archive can hold, would wait for ever.
  Require(!fs::is_other(path), path.string(), " is not a regular file");
  StreamReader reader(path, maps);
  WhileReading(path.string(), [&] {
    if (!vars.empty()) RequireParameterFile(path);
    for (const auto& [name, declared] : vars)
      scope.Local(name) = ReadChecked(reader, name, *declared);
    Require(reader.remaining() == 0, reader.remaining(),
            " bytes are left after the last variable; is it another model's file?");
  });
}

// Fails if `folder` cannot be written, or holds any but these files.
void RequireOnly(const std::set<std::string>& files, const Path& folder) {
  const auto holds_folder = [&](const std::string& name) {
    const auto next = files.lower_bound(name + '/');
    return next != files.end() && next->starts_with(name + '/');
  };
  for (const std::string& name : files) {
    FileInside(folder, name);
    Require(!holds_folder(name), "cannot save to ", folder.string(), ": ", Quoted(name),
            " would be both a file and a folder");
  }
  Path existing = fs::weakly_canonical(fs::absolute(folder)).parent_path();
  while (!fs::exists(existing)) existing = existing.parent_path();
  Require(fs::is_directory(existing) && access(existing.c_str(), W_OK) == 0, "cannot save to ",
          folder.string(), ": ", existing.string(), " is not a folder that can be written");
  if (!fs::exists(folder)) return;
  Require(fs::is_directory(folder), "cannot save to ", folder.string(), ": it is not a folder");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    const bool ours = entry.is_directory() ? holds_folder(name) : files.contains(name);
    Require(ours, "cannot save to ", folder.string(), ": it holds ", Quoted(name),
            ", which is not a variable of this program and would be lost");
  }
}

std::set<std::string> StoredNames(const Program& program) {
  std::set<std::string> names;
  for (const auto& [name, var] : program.StoredVars()) names.insert(name);
  return names;
}

void WriteFile(const Path& path, FunctionRef<void(File&)> write) {
  fs::create_directories(path.parent_path());
  File file(path, "wb");
  write(file);
  file.Close();
}

void WriteSeparately(const Program& program, Scope& scope, const Path& folder,
                     bool aligned = false) {
  for (const std::string& name : StoredNames(program)) {
    const Variable* variable = scope.Find(name);
    if (variable == nullptr || !variable->has_value()) continue;
    WriteFile(FileInside(folder, name),
              [&](File& file) { WriteVariable(file, *variable, aligned); });
  }
}

}  // namespace

Path FileInside(const Path& folder, const std::string& name) {
  const Path relative(name);
  const bool inside =
      relative.is_relative() && relative.has_filename() && name.find('\0') == std::string::npos &&
      name.find("//") == std::string::npos && std::ranges::none_of(relative, [](const Path& part) {
        return part == ".." || part == "." || part.native().size() > NAME_MAX;
      });
  Require(inside, "variable ", Quoted(name), " cannot be a file name inside ", folder.string());
  return folder / relative;
}

ModelFiles FindModel(const Path& model) {
  const Path program = FindProgram(model);
  const Path folder = program.has_parent_path() ? program.parent_path() : Path(".");
  for (const Path& combined : {Path(program).replace_extension(".pdiparams"), folder / "__params__",
                               folder / "params", folder / "__variables__"}) {
    if (fs::is_regular_file(combined)) return {program, combined};
  }
  // Savers took any name for the combined file. These are the usual others; a pickle is not one.
  for (const Path& combined : {Path(program).replace_extension(".pdparams"),
                               folder / "params.pdiparams", folder / "params.pdparams"}) {
    if (fs::is_regular_file(combined) && HoldsParameters(StartOf(combined))) {
      return {program, combined};
    }
  }
  return {program, folder};
}

Names LoadParameters(const Program& program, const Path& params, Scope& scope, bool maps) {
  if (!fs::is_directory(params)) {
    LoadFile(params, program.StoredVars(), scope, maps);
    return {};
  }
  Names absent;
  for (const auto& stored : program.StoredVars()) {
    const Path file = FileInside(params, stored.first);
    if (fs::exists(file)) {
      LoadFile(file, {stored}, scope, maps);
    } else {
      absent.push_back(stored.first);
    }
  }
  if (absent.empty() || absent.size() < program.StoredVars().size()) return absent;
  for (const char* extension : {".pdiparams", ".pdparams"}) {
    for (const std::string& file : FilesEndingIn(params, extension)) {
      Within(file, [&] { RequireParameterFile(file); });
      Fail(params.string(), " has no file for any variable; to read the combined file ", file,
           ", name it with --params");
    }
  }
  return absent;
}

void RequireSaveFolder(const Program& program, const Path& folder,
                       const std::set<std::string>& more) {
  std::set<std::string> files = StoredNames(program);
  for (const std::string& name : more)
    Require(files.insert(name).second, "a variable is named ", name);
  RequireOnly(files, folder);
}

void SaveParameters(const Program& program, Scope& scope, const Path& folder, const MoreFiles& more,
                    bool aligned) {
  RequireSaveFolder(program, folder, more.names);
  WriteFolderAtomically(folder, [&](const Path& draft) {
    WriteSeparately(program, scope, draft, aligned);
    if (more.write) more.write(draft);
  });
}

void SaveModel(const Program& program, Scope& scope, const Path& folder, ModelLayout layout) {
  const std::set<std::string> stored = StoredNames(program);
  for (const std::string& name : stored) {
    Require(scope.Find(name) != nullptr && scope.Find(name)->has_value(), "the parameter ",
            Quoted(name), " has no value");
  }
  const bool combined = layout == ModelLayout::kCombined;
  const std::string program_file = combined ? "model.pdmodel" : "__model__";
  std::set<std::string> files = combined ? std::set<std::string>{"model.pdiparams"} : stored;
  Require(files.insert(program_file).second, "a variable is named ", program_file);
  RequireOnly(files, folder);
  WriteFolderAtomically(folder, [&](const Path& draft) {
    WriteFile(draft / program_file, [&](File& file) { file.Write(SerializeProgram(program)); });
    if (!combined) return WriteSeparately(program, scope, draft);
    if (stored.empty()) return;
    WriteFile(draft / "model.pdiparams", [&](File& file) {
      for (const std::string& name : stored) WriteVariable(file, *scope.Find(name));
    });
  });
}

}  // namespace oarlock
