#pragma once

#include <optional>

#include "framework/op/operator.h"
#include "kernels/math/activation.h"

namespace oarlock {

// The function of a bound unary op, or of its gradient op. Nothing for any other op, or where a
// tensor gives a parameter. The op may still be given a SelectedRows.
std::optional<Activation> ActivationOf(const OperatorBase& op);

inline constexpr int kActivationKinds = std::size({
#define OARLOCK_ACTIVATION(Name, ...) Activation::k##Name,
#include "kernels/math/activation_table.inc"
});

// An activation as the attributes of a fused op, and those read back.
Attributes AttributesOf(const Activation& activation);
void DescribeActivation(Schema& s, Activation& activation);

}  // namespace oarlock
