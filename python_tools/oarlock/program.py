"""Programs, and the variables that ops connect."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from . import _core, drawing, ops
from ._core import Error
from .values import Array

StrPath = str | os.PathLike[str]

_PACKAGE = os.path.dirname(__file__) + os.sep
_LIBRARIES = ("<frozen", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_MOST_FRAMES = 3
_OPTIMIZE = 2
_entered: ContextVar[tuple[Program, ...]] = ContextVar("programs", default=())


def current(*values: object) -> Program:
    """The program of these variables or, if there are none, that of the innermost `with`."""
    owners = {value.program for value in values if isinstance(value, Var)}
    if len(owners) > 1:
        raise Error(f"these variables belong to different models: {', '.join(map(repr, values))}")
    if not owners and not _entered.get():
        raise Error("there is no model to add this to; write it inside `with oarlock.Model() as model:`")
    return owners.pop() if owners else _entered.get()[-1]


def suggestion(name: str, known: Sequence[str]) -> str:
    close = get_close_matches(name, known)
    return f"; did you mean {' or '.join(close)}?" if close else ""


def _callstack() -> list[str]:
    """The user's innermost lines, as Paddle stores them."""
    lines: list[str] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and len(lines) < 2 * _MOST_FRAMES:
        file, number = frame.f_code.co_filename, frame.f_lineno
        if not file.startswith(_PACKAGE):
            if lines and file.startswith(_LIBRARIES):
                break
            place = f'  File "{file}", line {number}, in {frame.f_code.co_name}'
            lines[:0] = [place, f"    {linecache.getline(file, number).strip()}"]
        frame = frame.f_back
    return [line.encode(errors="replace").decode() for line in lines]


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
        if ... in keys:
            at = keys.index(...)
            keys[at : at + 1] = [slice(None)] * (len(self.shape) - len(keys) + 1)
        cuts: dict[str, list[int]] = {"axes": [], "starts": [], "ends": [], "decrease_axis": []}
        most = 2**31 - 1
        for axis, part in enumerate(keys):
            if isinstance(part, int):
                cuts["decrease_axis"].append(axis)
                part = slice(part, part + 1 or most)
            if not isinstance(part, slice) or part.step is not None:
                hint = f"; its op's other outputs are in .outputs[{part!r}]" if isinstance(part, str) else ""
                raise TypeError(f"a variable takes integers and slices without a step, not {part!r}{hint}")
            if part != slice(None):
                cuts["axes"].append(axis)
                cuts["starts"].append(part.start or 0)
                cuts["ends"].append(most if part.stop is None else part.stop)
        return ops.call("slice", self, **cuts) if cuts["axes"] else self

    def _binary(self, type: str, other: Any, swap: bool = False) -> Var:
        from .variables import constant

        pair = [self, other]
        floats = [x.dtype for x in pair if isinstance(x, Var) and "float" in x.dtype]
        real = not isinstance(other, Var) and np.asarray(other).dtype.kind == "f"
        whole = self.dtype if self.dtype != "bool" else "int64"
        dtype = floats[0] if floats else "float32" if real or type == "elementwise_div" else whole
        with self.program:
            x, y = (side.astype(dtype) if isinstance(side, Var) else constant(side, dtype) for side in pair)
        if sorted([x.shape, y.shape]) == [(-1,), (-1, 1)]:
            raise Error(
                f"{x} and {y} would broadcast to [rows, rows]; "
                "keep the axis with keepdims=True, or use .reshape(-1, 1)"
            )
        return ops.call(type, y, x) if swap else ops.call(type, x, y)

    def _affine(self, type: str, other: Any, scale: float, bias: float, swap: bool = False) -> Var:
        """With a number, the result is self * scale + other * bias, or self * other for a product."""
        if not isinstance(other, int | float) or "float32" not in self.dtype:
            return self._binary(type, other, swap)
        return ops.call("scale", self, scale=scale if bias else other, bias=other * bias)

    def __add__(self, other: Any) -> Var:
        return self._affine("elementwise_add", other, 1, 1)

    def __sub__(self, other: Any) -> Var:
        return self._affine("elementwise_sub", other, 1, -1)

    def __rsub__(self, other: Any) -> Var:
        return self._affine("elementwise_sub", other, -1, 1, swap=True)

    def __mul__(self, other: Any) -> Var:
        return self._affine("elementwise_mul", other, 0, 0)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Var:
        return self * -1

    def __truediv__(self, other: Any) -> Var:
        return self._binary("elementwise_div", other)

    def __rtruediv__(self, other: Any) -> Var:
        return self._binary("elementwise_div", other, swap=True)

    def __pow__(self, other: Any) -> Var:
        if isinstance(other, int | float) and "float" in self.dtype:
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


def dtype_name(dtype: Any) -> str:
    """Python's float is float32, and ids are int64 whatever their sign."""
    if dtype is float or dtype in ("float", "bfloat16"):
        return "bfloat16" if dtype == "bfloat16" else "float32"
    return "int64" if np.dtype(dtype) == np.uint64 else np.dtype(dtype).name


class Program:
    """Blocks of ops over named variables: a ProgramDesc. Inside `with program:`, ops are added to it."""

    def __init__(self, _native: _core.Program | None = None) -> None:
        self._native = _native or _core.Program()
        self._startup: Program | None = None
        self._vars: dict[str, Var] = {}
        self._counts: Counter[str] = Counter()
        self._block = self._role = self._revision = 0
        self._as_saved = _native is not None
        self._slots: dict[str, _core.Slot] = {}  # of the inputs that have rules for reading
        self._preset: dict[str, Array] = {}  # first values that are given as arrays
        self._hashed: list[str] = []  # embeddings that grow
        self._added: set[str] = set()  # inputs that no saved descriptor knows
        self.input_names: list[str] = self._native.inputs()

    @classmethod
    def load(cls, path: StrPath) -> Program:
        """A program file of any Paddle version, or the folder that holds one."""
        return cls(_core.load_program(Path(path)))

    def save(self, path: StrPath) -> None:
        self._native.save(Path(path))

    def copy(self) -> Program:
        other = Program(self._native.copy())
        other._startup = self._startup.copy() if self._startup else None
        other._as_saved, other.input_names = self._as_saved, list(self.input_names)
        other._slots, other._preset = dict(self._slots), dict(self._preset)
        return other

    @property
    def startup(self) -> Program:
        """The program that gives the stored variables their first values."""
        self._startup = self._startup or Program()
        return self._startup

    @property
    def ops(self) -> list[_core.Op]:
        """Those of the outermost block, as a new list. Assigning replaces them."""
        return self._native.ops(0)

    @ops.setter
    def ops(self, ops: Sequence[_core.Op]) -> None:
        self._revision += 1
        self._native.set_ops(0, list(ops))

    @property
    def variables(self) -> dict[str, Var]:
        return {name: self[name] for name in self._native.names(0)}

    @property
    def parameters(self) -> dict[str, Var]:
        """The stored floats that can be trained."""
        forward = [
            op for block in range(self._native.blocks()) for op in self._native.ops(block) if op.role & 3 == 0
        ]
        read = {name for op in forward for names in op.inputs.values() for name in names}
        read -= {name for op in forward for names in op.outputs.values() for name in names}
        return {
            name: var
            for name, var in self.variables.items()
            if name in read
            and var._desc.stored
            and "float" in var.dtype
            and (self._as_saved or not var._desc.stop_gradient)
        }

    def __contains__(self, name: str) -> bool:
        return self._native.find(0, name) is not None

    def __getitem__(self, name: str) -> Var:
        if name not in self._vars and name not in self:
            raise Error(f'the program has no variable "{name}"{suggestion(name, self._native.names(0))}')
        return self._vars.setdefault(name, Var(self, name, 0))

    def append_op(
        self,
        type: str,
        inputs: Mapping[str, Sequence[str]],
        outputs: Mapping[str, Sequence[str]],
        attrs: Mapping[str, Any],
    ) -> None:
        """Checks and adds an op over names. New outputs are declared. `oarlock.ops` is easier to use."""
        self._change()
        attrs = {"op_role": self._role, "op_callstack": _callstack(), **attrs}
        self._native.append(self._block, _core.Op(type, dict(inputs), dict(outputs), attrs))
        for name in (name for names in outputs.values() for name in names):
            self._vars.setdefault(name, Var(self, name, 0 if name in self else self._block))

    def append_backward(self, loss: Var | str, wrt: Sequence[Var | str] = ()) -> dict[str, Var]:
        """Adds the gradient of the loss. Returns it by name, for `wrt` or else for the parameters."""
        self._change()
        names = [name_of(var) for var in wrt] or list(self.parameters)
        for name in names:
            desc = self[name]._desc
            desc.stop_gradient = False
            self._native.declare(0, name, desc)
        return {name: self[f"{name}@GRAD"] for name in self._native.append_backward(name_of(loss), names)}

    def _change(self) -> None:
        self._revision += 1
        if self._as_saved:
            self._as_saved = False
            self._hashed += self._native.reopen()

    def _forget(self, names: set[str]) -> None:
        """Drops the ops that write these variables, and the declarations that nothing then uses."""
        self.ops = [
            op for op in self.ops if not any(names.intersection(group) for group in op.outputs.values())
        ]
        self._native = self._native.forward_part()

    def _claim(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"a name must be a text that is not empty, not {name!r}")
        if name in self._vars or name in self:
            raise Error(f"the name is taken: there is already {self[name]}")
        self._change()

    def _unique(self, stem: str, *suffixes: str) -> str:
        while True:
            name = f"{stem}_{self._counts[stem]}"
            self._counts[stem] += 1
            if not any(name + end in self._vars or name + end in self for end in ("", *suffixes)):
                return name

    def _declare(self, name: str, desc: _core.VarDesc, block: int = 0) -> Var:
        self._claim(name)
        self._native.declare(block, name, desc)
        return self._vars.setdefault(name, Var(self, name, block))

    @contextlib.contextmanager
    def _sub_block(self) -> Iterator[int]:
        outer, self._block = self._block, self._native.add_block(self._block)
        try:
            with self:
                yield self._block
        finally:
            self._block = outer

    def _begin_updates(self) -> None:
        self._role = _OPTIMIZE

    def __enter__(self) -> Program:
        self._change()
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __str__(self) -> str:
        blocks = (self._native.ops(block) for block in range(self._native.blocks()))
        return "\n".join(
            f"block {index}" + "".join(f"\n  {op}" for op in ops) for index, ops in enumerate(blocks)
        )

    def __repr__(self) -> str:
        return f"<Program of {len(self.ops)} ops, with inputs {', '.join(self.input_names) or 'none'}>"

    def _repr_svg_(self) -> str:
        return drawing.svg(self)


def name_of(var: Var | str) -> str:
    if not isinstance(var, Var | str):
        raise TypeError(f"expected a variable or its name, not {var!r}")
    return var if isinstance(var, str) else var.name
