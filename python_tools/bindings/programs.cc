// Programs, their builder, and the registry's declarations.
#include "executor/runtime/data_pass.h"
#include "executor/runtime/hashed_program.h"
#include "executor/runtime/inference_model.h"
#include "executor/runtime/program_builder.h"
#include "executor/runtime/trainer.h"
#include "framework/program/feed_fetch.h"
#include "framework/program/model_files.h"
#include "python_tools/bindings/bindings.h"

namespace oarlock::python {
namespace {

// Each number gets the narrowest of Paddle's types, which Paddle widens where it wants another.
Attribute ToAttribute(nb::handle value) {
  if (nb::isinstance<nb::list>(value)) {
    Attribute list;
    for (const nb::handle item : value) {
      const Attribute one = ToAttribute(item);
      list.ints.insert(list.ints.end(), one.ints.begin(), one.ints.end());
      list.reals.insert(list.reals.end(), one.reals.begin(), one.reals.end());
      list.texts.insert(list.texts.end(), one.texts.begin(), one.texts.end());
      if (one.type == Attribute::kLong) list.type = Attribute::kLongs;
      if (one.type == Attribute::kBoolean) list.type = Attribute::kBooleans;
      if (!one.reals.empty()) list.type = Attribute::kFloats;
      if (!one.texts.empty()) list.type = Attribute::kStrings;
    }
    return list;
  }
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::float_>(value)) return static_cast<float>(nb::cast<double>(value));
  int64_t number = 0;
  if (!nb::try_cast(value, number)) Fail("it cannot be ", nb::repr(value).c_str());
  return std::in_range<int>(number) ? Attribute(static_cast<int>(number)) : Attribute(number);
}

nb::object FromAttribute(const Attribute& attribute) {
  nb::list items;
  const bool truth =
      attribute.type == Attribute::kBoolean || attribute.type == Attribute::kBooleans;
  for (const int64_t value : attribute.ints) truth ? items.append(value != 0) : items.append(value);
  const bool single = attribute.type == Attribute::kFloat || attribute.type == Attribute::kFloats;
  for (const double value : attribute.reals)
    items.append(nb::float_(
        nb::str((single ? ToString(static_cast<float>(value)) : ToString(value)).c_str())));
  for (const std::string& value : attribute.texts) items.append(value);
  return attribute.is_list() || items.size() != 1 ? nb::object(items) : nb::object(items[0]);
}

const char* ItemType(const Attribute& attribute) {
  switch (attribute.type) {
    case Attribute::kBoolean:
    case Attribute::kBooleans: return "bool";
    case Attribute::kString:
    case Attribute::kStrings: return "str";
    case Attribute::kFloat:
    case Attribute::kFloats:
    case Attribute::kFloat64:
    case Attribute::kFloat64s: return "float";
    default: return "int";
  }
}

DataType TypeNamed(const std::string& name) {
  for (const DataType dtype : kDataTypes) {
    if (ToString(dtype) == name) return dtype;
  }
  Fail("there is no element type ", Quoted(name), "; they are ", Join(kDataTypes));
}

Program WithoutUnusedVars(Program program) {
  std::set<std::string> used;
  for (const BlockDesc& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      for (const Names& names : {op.AllInputs(), op.AllOutputs()})
        used.insert(names.begin(), names.end());
    }
  }
  std::erase_if(program.blocks[0].vars,
                [&](const auto& entry) { return !used.contains(entry.first); });
  // Gradient blocks come last. One that stayed would make its loop keep every turn.
  while (program.blocks.back().forward >= 0) program.blocks.pop_back();
  return program;
}

nb::object Describe(const std::string& type) {
  const OpInfo* info = Registry::Get().Find(type);
  if (info == nullptr) return nb::none();
  const Schema& schema = info->schema();
  nb::list slots;
  for (const SlotSpec& slot : schema.slots) {
    if (slot.implicit) continue;
    const auto source = std::ranges::find(schema.slots, slot.in_place, &SlotSpec::port);
    slots.append(nb::make_tuple(
        slot.name, std::string(slot.doc), slot.is_output, slot.list != nullptr, slot.optional,
        slot.in_place != nullptr && source != schema.slots.end() ? source->name : ""));
  }
  nb::list attrs;
  for (const AttrSpec& attr : schema.attrs) {
    attrs.append(nb::make_tuple(attr.name, std::string(attr.doc), FromAttribute(attr.value),
                                ItemType(attr.value), attr.required, attr.choices));
  }
  return nb::make_tuple(std::string(schema.doc), slots, attrs, schema.optimizer);
}

void BindDescriptions(nb::module_& m) {
  nb::class_<VarDesc>(m, "VarDesc")
      .def("__init__",
           [](VarDesc* var, const std::string& dtype, const std::vector<int64_t>& shape,
              int lod_levels, bool persistable, bool trainable) {
             new (var) VarDesc{.type = {TypeNamed(dtype), Dims(shape), lod_levels},
                               .persistable = persistable,
                               .is_parameter = persistable && trainable,
                               .stop_gradient = !trainable};
           })
      .def_prop_ro("dtype", [](const VarDesc& var) { return ToString(var.type.dtype); })
      .def_prop_ro("shape",
                   [](const VarDesc& var) {
                     return std::vector(var.type.dims.begin(), var.type.dims.end());
                   })
      .def_prop_ro("lod_levels", [](const VarDesc& var) { return var.type.lod_levels; })
      .def_prop_ro("sparse", [](const VarDesc& var) { return var.kind == VarKind::kSelectedRows; })
      .def_prop_ro("stored", &VarDesc::stored)
      .def_rw("stop_gradient", &VarDesc::stop_gradient);

  nb::class_<OpDesc>(m, "Op")
      .def("__init__",
           [](OpDesc* op, std::string type, Arguments inputs, Arguments outputs,
              const nb::dict& attrs) {
             new (op) OpDesc{std::move(type), std::move(inputs), std::move(outputs),
                             ToAttributes(attrs)};
           })
      .def_ro("type", &OpDesc::type)
      .def_ro("inputs", &OpDesc::inputs)
      .def_ro("outputs", &OpDesc::outputs)
      .def_prop_ro("attrs",
                   [](const OpDesc& op) {
                     nb::dict attrs;
                     for (const auto& [name, value] : op.attrs)
                       attrs[name.c_str()] = FromAttribute(value);
                     return attrs;
                   })
      .def_prop_ro("role", &OpDesc::role)
      .def("__repr__", [](const OpDesc& op) { return ToString(op); });
}

void BindBuilding(nb::class_<ProgramBuilder>& builder) {
  using B = ProgramBuilder;
  builder
      .def("declare", [](B& b, int block, const std::string& name,
                         const VarDesc& var) { b.program.blocks.at(block).vars[name] = var; })
      .def("append", &B::Append)
      .def("rename", &B::Rename)
      .def("reopen",
           [](B& b) {
             const Names tables = PulledTables(b.program);
             UnhashTables(b.program);
             b.Reopen();
             return tables;
           })
      .def("mark_outputs",
           [](B& b, const Names& names) {
             if (!names.empty() && b.program.FetchNames().empty())
               AddFeedAndFetchOps(b.program, {}, names);
           })
      .def("add_block",
           [](B& b, int parent) {
             int depth = 0;
             for (int block = parent; block >= 0; block = b.program.blocks.at(block).parent)
               ++depth;
             Require(depth < kMaxBlockDepth, "blocks nest at most ", kMaxBlockDepth, " deep");
             b.program.blocks.push_back({.parent = parent});
             return b.program.blocks.size() - 1;
           })
      .def("set_ops",
           [](B& b, int block, std::vector<OpDesc> ops) {
             b.program.blocks.at(block).ops = std::move(ops);
           })
      .def("set_test_mode", [](B& b) { b.program.SetTestMode(); })
      .def("append_backward",
           [](B& b, const std::string& loss, const Names& wrt) {
             Names reached;
             for (const ParamGrad& pair : AppendBackward(b.program, loss, wrt))
               reached.push_back(pair.param);
             return reached;
           })
      .def("append_updates",
           [](B& b, B& startup, const std::map<std::string, std::string>& grads,
              const std::string& type, const nb::dict& attrs, const std::string& rate) {
             std::vector<ParamGrad> pairs;
             pairs.reserve(grads.size());
             for (const auto& [param, grad] : grads) pairs.push_back({param, grad});
             b.AppendUpdates(startup.program, pairs, type, ToAttributes(attrs), rate);
           });
}

}  // namespace

Attributes ToAttributes(const nb::dict& attrs) {
  Attributes converted;
  for (const auto& [key, value] : attrs) {
    const auto name = nb::cast<std::string>(key);
    converted[name] = Within("attribute " + name, [&] { return ToAttribute(value); });
    if (name == "sub_block") converted[name] = Attribute::BlockIndex(nb::cast<int>(value));
    if (name == "fp64_values") converted[name] = nb::cast<std::vector<double>>(value);
  }
  return converted;
}

void BindPrograms(nb::module_& m) {
  using B = ProgramBuilder;
  BindDescriptions(m);
  nb::class_<B> builder(m, "Program");
  BindBuilding(builder);
  builder.def("__init__", [](B* b) { new (b) B; })
      .def("copy", [](const B& b) { return b; })
      .def("find",
           [](const B& b, int block, const std::string& name) {
             const VarDesc* var = b.program.FindVar(block, name);
             return var != nullptr ? std::optional(*var) : std::nullopt;
           })
      .def("names",
           [](const B& b, int block) {
             Names names;
             for (const auto& [name, var] : b.program.blocks.at(block).vars) names.push_back(name);
             return names;
           })
      .def("blocks", [](const B& b) { return b.program.blocks.size(); })
      .def("ops", [](const B& b, int block) { return b.program.blocks.at(block).ops; })
      .def("inputs", [](const B& b) { return UnwrittenInputs(b.program); })
      .def("outputs", [](const B& b) { return b.program.FetchNames(); })
      .def("loss", [](const B& b) { return LossName(b.program); })
      .def("forward_part", [](const B& b) { return B(WithoutUnusedVars(ForwardPart(b.program))); })
      .def("prune",
           [](const B& b, const Names& feeds, const Names& fetches) {
             return B(PruneForInference(b.program, feeds, fetches));
           })
      .def("save", [](const B& b, const Path& path) {
        WriteFileAtomically(path, [&](File& file) { file.Write(SerializeProgram(b.program)); });
      });
  m.def("load_program", [](const Path& path) {
    B loaded(LoadProgram(FindModel(path).program));
    DropPaddleReaders(loaded.program);
    return loaded;
  });
  m.def("dtype_code", [](const std::string& name) { return static_cast<int>(TypeNamed(name)); });
  m.def("describe_op", &Describe);
  m.def("op_types", [] {
    Names types;
    for (const auto& [type, info] : Registry::Get().ops()) {
      if (info.forward == nullptr && !type.ends_with("_grad")) types.push_back(type);
    }
    return types;
  });
}

}  // namespace oarlock::python
