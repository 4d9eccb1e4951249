"""The op harness, for pytest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from .declarations import declaration_of
from .values import SelectedRows, Tensor, to_native

__all__ = ["check_op"]

_VALUES = np.ndarray | Tensor | SelectedRows


def _arguments(slots: Mapping[str, Any], floats: Any) -> list[tuple[str, Any]]:
    def native(value: Any) -> Any:
        if value is None:
            return None
        array, *rest = made if isinstance(made := to_native(value), tuple) else (made,)
        array = array.astype(floats) if array.dtype == np.float64 else array
        return (array, *rest) if rest else array

    def listed(value: Any) -> Sequence[Any]:
        return (
            value if isinstance(value, list | tuple) and value and isinstance(value[0], _VALUES) else [value]
        )

    return [(slot, native(item)) for slot, value in slots.items() for item in listed(value)]


def check_op(
    type: str,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
    *,
    grads: Mapping[str, Any] | None = None,
    fails: str = "",
    batch: Sequence[str] | None = None,
    tolerance: float = 1e-5,
    float64: bool = False,
    gpu: bool = False,
) -> None:
    """Raises AssertionError unless the op passes every check of docs/writing-ops.md.

    inputs, outputs: values by slot; a list of arrays fills a list. An output that is None is only
        compared between tiers.
    grads: for gradients that are no derivatives, those expected where each output's gradient is 1.
    fails: the op must be refused, with this text in the message.
    batch: the inputs whose rows are the batch; by default those with as many rows as the first.
    float64: keeps doubles, which otherwise become float32.
    gpu: also runs the CUDA and cuDNN tiers.
    """
    __tracebackhide__ = True
    declaration = declaration_of(type)
    floats = np.float64 if float64 else np.float32
    slots = (inputs, outputs or {declaration.main or "": None}, grads or {})
    given, expected, gradients = (_arguments(values, floats) for values in slots)
    converted = declaration.convert_attrs(dict(attrs or {}))
    failures = _core.check_op(
        type,
        given,
        expected,
        gradients,
        converted,
        None if batch is None else list(batch),
        fails,
        tolerance,
        gpu,
    )
    if failures:
        raise AssertionError("\n\n".join(failures))
