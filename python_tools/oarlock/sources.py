"""Variables that no op computes: inputs, parameters and constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core, ops
from . import init as initialisers
from ._core import Error
from .arguments import dtype_name
from .init import Init
from .program import current
from .slots import Slot
from .values import as_array, to_native
from .var import Var


def input(
    name: str,
    shape: int | Sequence[int | None] = 1,
    dtype: Any = "float32",
    *,
    ragged: int = False,
    columns: str | Sequence[str] = (),
    missing: str | float | None = None,
    separator: str = "",
    log: bool = False,
    hash: bool = False,
    hash_buckets: int = 0,
) -> Var:
    """An input of the model. Files without column names hold the inputs in the order they are made.

    shape: of one row, or of one step of a sequence. The batch's axis is added, unless it starts with -1.
    ragged: each row is a sequence of any length. 2 makes it a sequence of sequences.
    columns: the columns that it is read from; by default the one of its own name.
    missing: what stands for a null or an empty cell.
    separator: splits a text into several values.
    log: takes sign(x) ln(1 + |x|).
    hash, hash_buckets: makes an id of any word; with buckets, one below that number.
    """
    slot = Slot(
        name,
        shape,
        dtype,
        ragged=ragged,
        columns=columns,
        missing=missing,
        separator=separator,
        log=log,
        hash=hash,
        hash_buckets=hash_buckets,
    )
    program = current()
    rules = {name: slot._native()} if slot._has_rules() else {}
    var = program._declare(name, slot._var())
    program._slots |= rules
    program.input_names.append(name)
    program._added.add(name)
    return var


def parameter(
    name: str | None,
    shape: int | Sequence[int],
    init: Init | None = None,
    *,
    dtype: Any = "float32",
    trainable: bool = True,
) -> Var:
    """A stored variable. One that has this name already is shared, and keeps its value.

    init: a number, an array, or one of `oarlock.init`; by default Xavier's.
    """
    program = current()
    name = name or program._unique("parameter")
    sizes = np.ravel(shape).tolist()
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        raise Error(f'the sizes of parameter "{name}" must be known, positive integers, but are {sizes}')
    desc = _core.VarDesc(dtype_name(dtype), sizes, 0, True, trainable)
    if name in program:
        var = program[name]
        if not var._desc.stored or (var.dtype, list(var.shape)) != (desc.dtype, sizes):
            raise Error(f"a parameter of {desc.dtype}{sizes} cannot share its name with {var}")
        return var
    init = initialisers.xavier() if init is None else init
    if not callable(init) and np.ndim(init) > 0:
        values = to_native(init, desc)
        if list(values.shape) != sizes:
            raise Error(f'parameter "{name}" has shape {sizes}, but its first value has {list(values.shape)}')
        program.startup._preset[name] = values.copy()
    else:
        with program.startup as startup:
            target = startup[name] if name in startup else startup._declare(name, desc)
            (init if callable(init) else initialisers.constant(np.asarray(init).item()))(target)
    return program._declare(name, desc)


def constant(value: ArrayLike, dtype: Any = None) -> Var:
    """A number, as shape [1], or a small array. Floats become float32, unless `dtype` says otherwise."""
    array = np.atleast_1d(as_array(value))
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a constant holds numbers of at most 64 bits, not {value!r}")
    array = array.view(np.int64) if array.dtype == np.uint64 else array
    if dtype is None:
        dtype = "float32" if array.dtype.kind == "f" else array.dtype
    dtype = dtype_name(dtype)
    if array.size == 1:
        return initialisers.fill(array.shape, dtype, array.item())
    stored = "float64" if dtype == "float64" else "float32" if "float" in dtype else "int64"
    values = {stored.replace("float", "fp") + "_values": array.astype(stored).ravel().tolist()}
    return ops.call("assign_value", shape=array.shape, dtype=stored, **values).astype(dtype)
