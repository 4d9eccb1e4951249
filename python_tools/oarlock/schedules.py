"""Learning rates that change. A schedule is a function of the steps taken, a float variable."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from . import ops
from ._core import Error
from .var import Var

__all__ = ["cosine", "exponential", "linear", "piecewise", "warmup"]

Schedule = Callable[[Var], Var]


def _share(step: Var, steps: int) -> Var:
    if steps <= 0:
        raise Error(f"a schedule needs a positive number of steps, not {steps}")
    return ops.call("clip", step / steps, min=0, max=1)


def exponential(start: float, factor: float, steps: int, *, staircase: bool = False) -> Schedule:
    """Multiplied by `factor` over each `steps` steps: smoothly, or all at once."""
    return lambda step: start * factor ** (ops.call("floor", step / steps) if staircase else step / steps)


def linear(start: float, end: float, steps: int) -> Schedule:
    return lambda step: start + (end - start) * _share(step, steps)


def cosine(start: float, end: float, steps: int) -> Schedule:
    return lambda step: end + (start - end) / 2 * (1 + ops.call("cos", math.pi * _share(step, steps)))


def piecewise(boundaries: Sequence[int], rates: Sequence[float]) -> Schedule:
    """rates[0] until step boundaries[0], then rates[1], and so on."""
    if len(rates) != len(boundaries) + 1 or list(boundaries) != sorted(boundaries):
        raise Error("piecewise takes rising boundaries, and one rate more than those")
    edges = [0, *boundaries, math.inf]
    return lambda step: ops.call(
        "sum",
        [
            (step >= low).astype("float32") * (step < high) * float(rate)
            for low, high, rate in zip(edges, edges[1:], rates, strict=False)
        ],
    )


def warmup(rate: float | Schedule, steps: int) -> Schedule:
    """The rate, times a share that reaches 1 at step number `steps`."""
    return lambda step: _share(step + 1, steps) * (rate(step) if callable(rate) else rate)
