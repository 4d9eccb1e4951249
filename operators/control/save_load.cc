// Variables to and from files in Paddle's stream format. A program is data, so it reaches only the
// files that the user allows, and may replace only saved variables.
#include "framework/base/allowed_files.h"
#include "framework/op/registry.h"
#include "framework/tensor/stream.h"
#include "kernels/tensor/cast.h"

namespace oarlock {
namespace {

namespace fs = std::filesystem;

constexpr char kPathDoc[] = "a file in a folder that --allow_files names";

// Every stream starts with the version 0.
bool HoldsStream(const Path& path) {
  uint32_t version = 1;
  return File(path, "rb").Read(&version, sizeof(version)) == sizeof(version) && version == 0;
}

// Only floats are converted, since ids would not survive it.
Variable InHalfPrecision(Variable variable) {
  if (!IsFloat(variable.tensor().dtype())) return variable;
  const Tensor from = variable.tensor().OnHost();
  Tensor to(DataType::kFloat16, from.dims());
  to.set_lod(from.lod());
  Context host;
  Cast(host, from.dtype(), from.raw(), to.dtype(), to.mutable_raw(), to.numel());
  variable.mutable_tensor() = to;
  return variable;
}

struct Save final : OperatorBase {
  InList xs;
  std::string file;
  bool overwrite, as_half;

  void Describe(Schema& s) override {
    s.Doc(s.type() == "save" ? "Writes a variable to a file, whole or not at all."
                             : "Writes variables in turn to one file, whole or not at all.");
    s.Input("X", xs).AnyType().Sparse();
    s.Attr("file_path", file, "", kPathDoc).Required();
    s.Attr("overwrite", overwrite, true);
    s.Attr("save_as_fp16", as_half, false, "stores floats as float16");
    s.Ignore({"Y", "kLookupTablePath"});
    s.SideEffect();
  }
  void InferShape(ShapeContext&) const override {}
  void Run(Frame& f) const override {
    const Path path = AllowedFile(file);
    Require(overwrite || !fs::exists(path), Quoted(file), " exists, and overwrite is false");
    Require(!fs::exists(path) || HoldsStream(path), Quoted(file),
            " exists and holds no saved variable, so a program may not replace it");
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    Require(!error, "cannot make the folder of ", Quoted(file), ": ", error.message());
    WriteFileAtomically(path, [&](File& stream) {
      for (const Slot x : xs) {
        WriteVariable(stream, as_half ? InHalfPrecision(f.variable(x)) : f.variable(x));
      }
    });
  }
};

struct Load final : OperatorBase {
  OutList outs;
  std::string file;
  bool as_half;
  int64_t seek = -1;
  Dims part;
  std::vector<VarDesc> declared;  // nothing in a stream tells its kind

  void Describe(Schema& s) override {
    const bool single = s.type() == "load";
    s.Doc(single ? "Reads a variable, or part of one, from a file."
                 : "Reads variables in turn from one file, which must hold no more.");
    s.Output("Out", outs, "of the types and dims that the program declares").AnyType().Sparse();
    s.Attr("file_path", file, "", kPathDoc).Required();
    s.Attr("load_as_fp16", as_half, false, "converts floats to float16");
    if (single) {
      s.Attr("seek", seek, -1, "unless -1, the element at which the part starts").AtLeast(-1);
      s.Attr("shape", part, {}, "the dims of the part");
    }
    s.SideEffect();
    if (s.desc() == nullptr) return;
    Require(seek < 0 || part.known(), "attribute shape must have no negative size, but is ", part);
    for (const std::string& name : s.desc()->Output("Out")) {
      const Program* program = s.site().program;
      const VarDesc* var = program != nullptr ? program->FindVar(s.site().block, name) : nullptr;
      Require(var != nullptr, "variable ", Quoted(name), " is not declared");
      TensorType& type = declared.emplace_back(*var).type;
      if (as_half && IsFloat(type.dtype)) type.dtype = DataType::kFloat16;
      if (seek >= 0) type = {type.dtype, part};
    }
  }

  void InferShape(ShapeContext& c) const override {
    for (size_t i = 0; i < outs.size(); ++i) {
      if (!outs[i]) continue;
      const TensorType& type = declared[i].type;
      if (declared[i].kind == VarKind::kSelectedRows) {
        c.mutable_variable(outs[i]) = declared[i].Prototype();
      } else if (type.dims.empty()) {
        c.SetUnknown(outs[i], type.dtype);
      } else {
        c.Set(outs[i], type.dtype, type.dims, LoD::Unknown(type.lod_levels));
      }
    }
  }

  Variable ReadNext(StreamReader& reader, const VarDesc& var) const {
    const bool sparse = var.kind == VarKind::kSelectedRows;
    Variable value = sparse     ? Variable(reader.ReadSelectedRows())
                     : seek < 0 ? reader.ReadTensor()
                                : reader.ReadPart(seek, part);
    if (as_half) value = InHalfPrecision(std::move(value));
    const Tensor& tensor = value.tensor();
    Require(tensor.dtype() == var.type.dtype &&
                (sparse || var.type.dims.empty() || Agree(tensor.dims(), var.type.dims)),
            "the file holds ", value, ", but the program declares ", var.type.dtype, var.type.dims);
    return value;
  }

  void Run(Frame& f) const override {
    StreamReader reader(AllowedFile(file));
    std::vector<Variable> values(outs.size());
    for (size_t i = 0; i < outs.size(); ++i) {
      values[i] = Within(Cat(Quoted(file), ": variable ", Quoted(desc().Output("Out")[i])),
                         [&] { return ReadNext(reader, declared[i]); });
    }
    Require(seek >= 0 || reader.remaining() == 0, Quoted(file), " has ", reader.remaining(),
            " bytes after the last variable");
    for (size_t i = 0; i < outs.size(); ++i) {
      if (outs[i]) f.Assign(f.mutable_variable(outs[i]), values[i]);
    }
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"save", "save_combine"}) r.Add<Save>(type);
  for (const char* type : {"load", "load_combine"}) r.Add<Load>(type);
}

}  // namespace oarlock
