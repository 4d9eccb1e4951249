"""A program's variable, with its arithmetic, which follows NumPy's but for the types of results.

A Var is a name in a program and holds nothing else: its type and shape are read from the program.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _core, ops
from ._core import Error
from .arguments import dtype_name
from .values import as_array

if TYPE_CHECKING:
    from .program import Program

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_TO_THE_END = 2**31 - 1  # Paddle's slice takes 32 bits


class Var:
    """A variable of a program. It has a type and a shape, and gets a value only when the program runs."""

    __array_ufunc__ = None

    def __init__(self, program: Program, name: str, block: int) -> None:
        self.program, self.name, self._block = program, name, block
        self.outputs: dict[str, Any] = {}
        """Every output of the op that made it, by slot."""

    @property
    def _desc(self) -> _core.VarDesc:
        desc = self.program._native.find(self._block, self.name)
        assert desc is not None
        return desc

    @property
    def shape(self) -> tuple[int, ...]:
        """-1 stands for a size that only a run can tell."""
        return tuple(self._desc.shape)

    @property
    def dtype(self) -> str:
        return self._desc.dtype

    @property
    def lod_levels(self) -> int:
        return self._desc.lod_levels

    def named(self, name: str) -> Var:
        """Gives a computed variable the name by which files and the command line know it."""
        if self._desc.stored or self.name in self.program.input_names:
            raise Error(f"{self.name} is an input or a parameter, which keeps the name that it was made with")
        self.program._claim(name)
        self.program._native.rename(self.name, name)
        self.program._vars[name] = self.program._vars.pop(self.name)
        self.name = name
        return self

    def detach(self) -> Var:
        """The same values, through which no gradient passes."""
        copy = ops.call("assign", self)
        desc = copy._desc
        desc.stop_gradient = True
        self.program._native.declare(copy._block, copy.name, desc)
        return copy

    def astype(self, dtype: Any) -> Var:
        name = dtype_name(dtype)
        return self if name == self.dtype else ops.call("cast", self, in_dtype=self.dtype, out_dtype=name)

    def reshape(self, *shape: int | Sequence[int]) -> Var:
        """0 keeps an axis, and one -1 takes the rest."""
        return ops.call("reshape2", self, shape=np.ravel(np.array(shape)))

    def sum(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Var:
        return self._reduce("reduce_sum", axis, keepdims)

    def mean(self, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Var:
        return self._reduce("reduce_mean", axis, keepdims)

    def _reduce(self, type: str, axis: int | Sequence[int] | None, keepdims: bool) -> Var:
        return ops.call(type, self, dim=axis, reduce_all=axis is None, keep_dim=keepdims)

    def __getitem__(self, key: Any) -> Var:
        keys = list(key) if isinstance(key, tuple) else [key]
        for part in keys:
            plain = part.step is None if isinstance(part, slice) else isinstance(part, int | np.integer)
            if not plain and part is not ...:
                hint = f"; its op's other outputs are in .outputs[{part!r}]" if isinstance(part, str) else ""
                raise TypeError(f"a variable takes integers and slices without a step, not {part!r}{hint}")
        if ... in keys:
            at = keys.index(...)
            keys[at : at + 1] = [slice(None)] * (len(self.shape) - len(keys) + 1)
        cuts: dict[str, list[int]] = {"axes": [], "starts": [], "ends": [], "decrease_axis": []}
        for axis, part in enumerate(keys):
            if not isinstance(part, slice):
                cuts["decrease_axis"].append(axis)
                part = slice(part, part + 1 or None)
            if part != slice(None):
                cuts["axes"].append(axis)
                cuts["starts"].append(part.start or 0)
                cuts["ends"].append(_TO_THE_END if part.stop is None else part.stop)
        return ops.call("slice", self, **cuts) if cuts["axes"] else self

    def _common_dtype(self, other: Any, divides: bool) -> str:
        """The widest float of the variables; without one, an integer type that holds both sides."""
        dtypes = [side.dtype for side in (self, other) if isinstance(side, Var)]
        if floats := [dtype for dtype in _FLOATS if dtype in dtypes]:
            return floats[-1]
        values = as_array(0 if isinstance(other, Var) else other)
        if divides or values.dtype.kind == "f":
            return "float32"
        narrow = "int32" in dtypes and "int64" not in dtypes and values.dtype.kind in "biu"
        return "int32" if narrow and (values.astype("int32") == values).all() else "int64"

    def _binary(self, type: str, other: Any, swap: bool = False) -> Var:
        from .sources import constant

        dtype = self._common_dtype(other, type == "elementwise_div")
        with self.program:
            x, y = (
                self.astype(dtype),
                other.astype(dtype) if isinstance(other, Var) else constant(other, dtype),
            )
        if sorted([x.shape, y.shape]) == [(-1,), (-1, 1)]:
            raise Error(
                f"{x} and {y} would broadcast to [rows, rows]; "
                "keep the axis with keepdims=True, or use .reshape(-1, 1)"
            )
        return ops.call(type, y, x) if swap else ops.call(type, x, y)

    def _takes_attribute(self, other: Any) -> bool:
        """Whether `other` can be an op's attribute, which is a float32, in place of a constant."""
        return isinstance(other, int | float) and self.dtype == "float32"

    def __add__(self, other: Any) -> Var:
        if self._takes_attribute(other):
            return ops.call("scale", self, scale=1, bias=other)
        return self._binary("elementwise_add", other)

    def __sub__(self, other: Any) -> Var:
        return self + -other if self._takes_attribute(other) else self._binary("elementwise_sub", other)

    def __rsub__(self, other: Any) -> Var:
        if self._takes_attribute(other):
            return ops.call("scale", self, scale=-1, bias=other)
        return self._binary("elementwise_sub", other, swap=True)

    def __mul__(self, other: Any) -> Var:
        if self._takes_attribute(other):
            return ops.call("scale", self, scale=other, bias=0)
        return self._binary("elementwise_mul", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Var:
        return self * -1

    def __truediv__(self, other: Any) -> Var:
        return self._binary("elementwise_div", other)

    def __rtruediv__(self, other: Any) -> Var:
        return self._binary("elementwise_div", other, swap=True)

    def __pow__(self, other: Any) -> Var:
        if self._takes_attribute(other):
            return ops.call("square", self) if other == 2 else ops.call("pow", self, factor=other)
        return self._binary("elementwise_pow", other)

    def __rpow__(self, other: Any) -> Var:
        return self._binary("elementwise_pow", other, swap=True)

    def __matmul__(self, other: Var) -> Var:
        return ops.call("matmul_v2", self, other)

    def __lt__(self, other: Any) -> Var:
        return self._binary("less_than", other)

    def __le__(self, other: Any) -> Var:
        return self._binary("less_equal", other)

    def __gt__(self, other: Any) -> Var:
        return self._binary("greater_than", other)

    def __ge__(self, other: Any) -> Var:
        return self._binary("greater_equal", other)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self} has no value until the model runs; branch on it with layers.cond")

    def __iter__(self) -> NoReturn:
        others = f"; its op's outputs are in .outputs: {', '.join(self.outputs)}" * (len(self.outputs) > 1)
        raise TypeError(f"{self} is one variable, not a list{others}")

    def __repr__(self) -> str:
        levels = self.lod_levels
        ragged = ", ragged" * (levels > 0) + f" {levels} deep" * (levels > 1)
        return f"<Var {self.name}: {self.dtype}{list(self.shape)}{ragged}>"


def name_of(var: Var | str) -> str:
    if not isinstance(var, Var | str):
        raise TypeError(f"expected a variable or its name, not {var!r}")
    return var if isinstance(var, str) else var.name
