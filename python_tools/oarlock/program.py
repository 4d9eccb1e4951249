"""A program as it is built: its ops, its names, and how its inputs are read.

Every change raises `_revision`, by which models and executors know that their plans are stale.
"""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import Any

from . import _core, drawing
from ._core import Error
from .arguments import StrPath, as_path, suggestion
from .values import Array
from .var import Var, name_of

_PACKAGE = os.path.dirname(__file__) + os.sep
_LIBRARIES = ("<frozen", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_MOST_FRAMES = 3
_BACKWARD, _OPTIMIZE = 1, 2  # bits of an op's role
_entered: ContextVar[tuple[Program, ...]] = ContextVar("programs", default=())


def current(*values: object) -> Program:
    """The program of these variables or, if there are none, that of the innermost `with`."""
    owners = {value.program for value in values if isinstance(value, Var)}
    if len(owners) > 1:
        raise Error(f"these variables belong to different models: {', '.join(map(repr, values))}")
    if not owners and not _entered.get():
        raise Error("there is no model to add this to; write it inside `with oarlock.Model() as model:`")
    return owners.pop() if owners else _entered.get()[-1]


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


class Program:
    """Blocks of ops over named variables: a ProgramDesc. Inside `with program:`, ops are added to it."""

    def __init__(self, _native: _core.Program | None = None) -> None:
        self._native = _native or _core.Program()
        self._startup: Program | None = None
        self._vars: dict[str, Var] = {}
        self._counts: Counter[str] = Counter()
        self._block = self._role = self._revision = 0
        self._as_saved = _native is not None
        self._layout: _core.FeedDesc | None = None  # the descriptor that it was saved with
        self._slots: dict[str, _core.Slot] = {}  # of the inputs that have rules for reading
        self._preset: dict[str, Array] = {}  # first values that are given as arrays
        self._hashed: list[str] = []  # embeddings that grow
        self._added: set[str] = set()  # inputs that no saved descriptor knows
        self.input_names: list[str] = self._native.inputs()

    @classmethod
    def load(cls, path: StrPath) -> Program:
        """A program file of any Paddle version, or the folder that holds one."""
        return cls(_core.load_program(as_path(path)))

    def save(self, path: StrPath) -> None:
        self._native.save(as_path(path))

    def copy(self) -> Program:
        other = Program(self._native.copy())
        other._startup = self._startup.copy() if self._startup else None
        other._as_saved, other.input_names = self._as_saved, list(self.input_names)
        other._slots, other._preset = dict(self._slots), dict(self._preset)
        other._layout, other._hashed, other._added = self._layout, list(self._hashed), set(self._added)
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
        forward = [op for ops in self._blocks() for op in ops if not op.role & (_BACKWARD | _OPTIMIZE)]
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

    def _blocks(self) -> list[list[_core.Op]]:
        return [self._native.ops(block) for block in range(self._native.blocks())]

    def _change(self) -> None:
        """Comes before any change. The first takes a saved program out of test mode."""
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
        return "\n".join(
            f"block {index}" + "".join(f"\n  {op}" for op in ops) for index, ops in enumerate(self._blocks())
        )

    def __repr__(self) -> str:
        return f"<Program of {len(self.ops)} ops, with inputs {', '.join(self.input_names) or 'none'}>"

    def _repr_svg_(self) -> str:
        return drawing.svg(self)
