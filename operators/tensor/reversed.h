#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "framework/program/program.h"

namespace oarlock {

// For a gradient that is a forward op: one of `type` whose X is the gradient of the Out of
// `forward`, and whose Out is the gradient of its X.
inline OpDesc Reversed(std::string type, const OpDesc& forward, Attributes attrs = {}) {
  OpDesc op{std::move(type),
            {{"X", forward.Output("Out")}},
            {{"Out", forward.Input("X")}},
            std::move(attrs)};
  for (Names* names : {&op.inputs["X"], &op.outputs["Out"]})
    std::ranges::transform(*names, names->begin(), GradName);
  return op;
}

}  // namespace oarlock
