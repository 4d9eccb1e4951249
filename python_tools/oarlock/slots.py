"""How an input is read from data."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from . import _core
from ._core import Error
from .arguments import dtype_name

_MOST_LEVELS = 1000  # as in a program's file


@dataclasses.dataclass(frozen=True)
class Slot:
    """An input's type and its rules for reading, with no model. `oarlock.input` describes the fields."""

    name: str
    shape: int | Sequence[int | None] = 1
    dtype: Any = "float32"
    _: dataclasses.KW_ONLY
    ragged: int = False
    columns: str | Sequence[str] = ()
    missing: str | float | None = None
    separator: str = ""
    log: bool = False
    hash: bool = False
    hash_buckets: int = 0

    def _var(self) -> _core.VarDesc:
        if isinstance(self.shape, str):
            raise TypeError(f'the shape comes before the type: write dtype="{self.shape}"')
        sizes = [
            -1 if size is None else int(size)
            for size in (self.shape if isinstance(self.shape, Sequence) else [self.shape])
        ]
        if any(not (0 < size < 2**31 or size == -1) for size in sizes):
            raise Error(f'input "{self.name}" cannot have the shape {sizes}')
        if not 0 <= self.ragged <= _MOST_LEVELS:
            raise Error(f'input "{self.name}" can be ragged 0 to {_MOST_LEVELS} deep, not {self.ragged}')
        shape = sizes if sizes[:1] == [-1] else [-1, *sizes]
        return _core.VarDesc(dtype_name(self.dtype), shape, int(self.ragged), False, False)

    def _has_rules(self) -> bool:
        return self != Slot(self.name, self.shape, self.dtype, ragged=self.ragged)

    def _native(self) -> _core.Slot:
        columns = [self.columns] if isinstance(self.columns, str) else list(self.columns)
        missing = None if self.missing is None else str(self.missing)
        if self.hash_buckets < 0:
            raise Error(f'the hash_buckets of "{self.name}" cannot be negative')
        slot = _core.Slot(
            self.name,
            self._var(),
            columns,
            missing,
            self.separator,
            self.log,
            self.hash or self.hash_buckets > 0,
            self.hash_buckets,
        )
        describe([slot]).check()
        return slot


def plain_slot(name: str, var: _core.VarDesc) -> _core.Slot:
    return _core.Slot(name, var, [], None, "", False, False, 0)


def describe(slots: list[_core.Slot], base: _core.FeedDesc | None = None) -> _core.FeedDesc:
    """A descriptor with these slots added. Slots with rules make its text a table."""
    desc = base.copy() if base else _core.FeedDesc()
    desc.slots += slots
    if desc.format == _core.TextFormat.multislot and any(slot.has_rules or slot.columns for slot in slots):
        desc.format = _core.TextFormat.table
    return desc
