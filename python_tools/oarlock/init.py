"""First values for parameters. They depend only on the model's seed and the parameter's name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from . import ops
from .var import Var

Initialiser = Callable[[Var], object]
Init = Initialiser | ArrayLike


def fill(shape: Sequence[int], dtype: str, value: float, out: Var | None = None) -> Var:
    exact = str(value if "float" in dtype else int(value))
    return ops.call(
        "fill_constant", shape=shape, dtype=dtype, value=value, str_value=exact, outputs={"Out": out}
    )


def _drawn(type: str, **attrs: Any) -> Initialiser:
    return lambda var: ops.call(type, shape=var.shape, dtype=var.dtype, outputs={"Out": var}, **attrs)


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """A matrix is [inputs, outputs], and a filter [outputs, inputs, ...]."""
    if len(shape) <= 2:
        return shape[0], shape[-1]
    return math.prod(shape[1:]), shape[0] * math.prod(shape[2:])


def constant(value: float) -> Initialiser:
    return lambda var: fill(var.shape, var.dtype, value, var)


def uniform(low: float, high: float) -> Initialiser:
    return _drawn("uniform_random", min=low, max=high)


def normal(std: float, mean: float = 0.0) -> Initialiser:
    return _drawn("gaussian_random", mean=mean, std=std)


def truncated_normal(std: float, mean: float = 0.0) -> Initialiser:
    """Within two deviations of the mean."""
    return _drawn("truncated_gaussian_random", mean=mean, std=std)


def xavier() -> Initialiser:
    """Uniform, within sqrt(6 / (inputs + outputs))."""

    def draw(var: Var) -> object:
        limit = math.sqrt(6 / sum(_fans(var.shape)))
        return uniform(-limit, limit)(var)

    return draw


def kaiming() -> Initialiser:
    """Normal, with deviation sqrt(2 / inputs)."""
    return lambda var: normal(math.sqrt(2 / _fans(var.shape)[0]))(var)
