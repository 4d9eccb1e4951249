#include "framework/op/backward.h"
#include "framework/op/registry.h"

namespace oarlock {
namespace {

// A stored variable in both programs, which the startup program fills with `value`.
std::string AddState(Program& main, Program& startup, const std::string& stem, DataType dtype,
                     const Dims& dims, float value) {
  std::string name = stem + "_0";
  for (int n = 1; main.FindVar(0, name) != nullptr; ++n) name = Cat(stem, '_', n);
  const VarDesc var{.type = {dtype, dims}, .persistable = true, .stop_gradient = true};
  main.blocks[0].vars[name] = var;
  startup.blocks[0].vars[name] = var;
  startup.blocks[0].ops.push_back(
      {"fill_constant",
       {},
       {{"Out", {name}}},
       {{"shape", std::vector(dims.begin(), dims.end())}, {"dtype", dtype}, {"value", value}}});
  return name;
}

}  // namespace

void AppendOptimizer(Program& main, Program& startup, const std::vector<ParamGrad>& grads,
                     const OptimizerOptions& options) {
  const OpInfo* info = Registry::Get().Find(options.type);
  Require(info != nullptr && info->schema().optimizer, Quoted(options.type),
          " is not an optimizer");
  const Schema& schema = info->schema();
  const std::string rate =
      AddState(main, startup, "learning_rate", DataType::kFloat32, {1}, options.learning_rate);
  for (const auto& [param, grad] : grads) {
    const TensorType type = main.FindVar(0, param)->type;
    OpDesc op{options.type,
              {{"Param", {param}}, {"Grad", {grad}}, {"LearningRate", {rate}}},
              {},
              options.attrs};
    for (const AttrSpec& attr : schema.attrs) op.attrs.try_emplace(attr.name, attr.value);
    op.attrs["op_role"] = static_cast<int>(kRoleOptimize);
    // The state is what the op updates in place. BetaNPow starts at attribute betaN, the rest at 0.
    for (const SlotSpec& output : schema.slots) {
      if (output.in_place == nullptr) continue;
      const std::string& slot =
          std::ranges::find(schema.slots, output.in_place, &SlotSpec::port)->name;
      const bool power = slot.starts_with("Beta") && slot.ends_with("Pow");
      if (slot != "Param") {
        op.inputs[slot] = {AddState(main, startup, Cat(param, '_', slot), type.dtype,
                                    power ? Dims{1} : type.dims,
                                    power ? op.Attr(Cat("beta", slot[4]), 0.0F) : 0.0F)};
      }
      op.outputs[output.name] = op.inputs[slot];
    }
    main.blocks[0].ops.push_back(std::move(op));
  }
}

}  // namespace oarlock
