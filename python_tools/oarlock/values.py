"""What variables hold. A tensor without LoD is a plain NumPy array."""

from __future__ import annotations

import dataclasses
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._core import Error

Array = NDArray[Any]


class LoD:
    """How rows divide into sequences, and those into groups: offsets for each level, coarsest first."""

    def __init__(self, offsets: Sequence[ArrayLike] | _core.LoD) -> None:
        if not isinstance(offsets, _core.LoD):
            offsets = _core.LoD([_integers(level, "offsets") for level in offsets])
        self._native = offsets

    @classmethod
    def from_lengths(cls, lengths: Sequence[ArrayLike]) -> LoD:
        levels = [_integers(level, "lengths") for level in lengths]
        if any(level.min(initial=0) < 0 for level in levels):
            raise Error("a length cannot be negative")
        return cls([np.concatenate([[0], level.cumsum()]) for level in levels])

    @property
    def offsets(self) -> list[Array]:
        return self._native.offsets()

    @property
    def lengths(self) -> list[Array]:
        return [np.diff(level) for level in self.offsets]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoD) and [*map(list, self.offsets)] == [*map(list, other.offsets)]

    def __reduce__(self) -> tuple[type[LoD], tuple[list[Array]]]:
        return LoD, (self.offsets,)

    def __repr__(self) -> str:
        levels = (np.array2string(level, separator=", ", threshold=12) for level in self.offsets)
        return f"LoD([{', '.join(levels)}])"


class Tensor:
    """Ragged values: an array whose rows a LoD divides into sequences. It acts as a list of those."""

    def __init__(self, values: Any, lod: LoD | _core.LoD) -> None:
        self.values = as_array(values)
        self.lod = lod if isinstance(lod, LoD) else LoD(lod)
        self._offsets = self.lod.offsets
        if not self._offsets:
            raise Error("a Tensor needs a LoD level; without one, use the array itself")
        if self.values.ndim == 0 or self._offsets[-1][-1] != len(self.values):
            raise Error(
                f"the sequences hold {self._offsets[-1][-1]} rows, but the values are {self.values.shape}"
            )

    @property
    def lengths(self) -> Array:
        """Of the outermost sequences."""
        return np.diff(self._offsets[0])

    def __len__(self) -> int:
        return len(self._offsets[0]) - 1

    def __getitem__(self, index: int) -> Array | Tensor:
        begin = range(len(self))[operator.index(index)]
        end, levels = begin + 1, []
        for offsets in self._offsets:
            levels.append(offsets[begin : end + 1] - offsets[begin])
            begin, end = offsets[begin], offsets[end]
        return Tensor(self.values[begin:end], LoD(levels[1:])) if levels[1:] else self.values[begin:end]

    def __iter__(self) -> Iterator[Array | Tensor]:
        return (self[index] for index in range(len(self)))

    def tolist(self) -> list[Any]:
        """Nested lists. A row of one value, such as an id, becomes that value."""
        items: list[Any] = (self.values[:, 0] if self.values.shape[1:] == (1,) else self.values).tolist()
        for offsets in reversed(self._offsets):
            items = [items[begin:end] for begin, end in itertools.pairwise(offsets.tolist())]
        return items

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.values.astype(dtype or self.values.dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.values.__dlpack_device__()

    def __repr__(self) -> str:
        values = np.array2string(self.values, separator=", ", threshold=24, prefix="  ")
        return f"Tensor({self.values.dtype}{list(self.values.shape)}, {self.lod},\n  {values})"


@dataclasses.dataclass(eq=False)
class SelectedRows:
    """Some rows of a tall tensor, such as an embedding's gradient. Rows that repeat add up."""

    rows: Array
    values: Array
    height: int

    def to_dense(self) -> Array:
        values = np.asarray(self.values)
        dense = np.zeros((self.height, *values.shape[1:]), values.dtype)
        np.add.at(dense, self.rows, values)
        return dense


def ragged(values: Any, lengths: ArrayLike | None = None, *, levels: int = 1) -> Tensor:
    """Sequences, from lists of lists (`levels` deep), or from all their rows and each one's length."""
    if lengths is not None:
        return Tensor(values, LoD.from_lengths([lengths]))
    counts = []
    for level in range(levels):
        try:
            counts.append(np.fromiter(map(len, values), np.int64))
        except TypeError:
            raise Error(
                f"it must be a list of {'lists of ' * (levels - 1)}sequences, such as [[4, 7], [9]]"
            ) from None
        filled = list(filter(len, values))
        if level == levels - 1 and filled and not isinstance(filled[0], list | tuple):
            try:
                values = np.concatenate([as_array(item) for item in filled])
            except ValueError:
                raise Error("its sequences must hold numbers, with steps of one shape") from None
        else:
            values = list(itertools.chain.from_iterable(values))
    return Tensor(values, LoD.from_lengths(counts))


def is_null(item: Any) -> bool:
    """None, NaN, or the NA of pandas, which has no truth value."""
    if isinstance(item, float | np.floating):
        return math.isnan(item)
    return item is None or type(item).__name__ == "NAType"


def as_list(column: Any) -> Any:
    """A column of pandas, Polars or Arrow as a list; anything else as it is."""
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    return column.to_list() if hasattr(column, "to_list") else column


def as_array(value: Any) -> Array:
    """Without a copy, where the value has memory to share."""
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.is_masked(value):
        raise Error("it has masked values; say what stands for them with .filled(value)")
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        # pandas and Arrow can offer DLPack for only some of their columns.
        try:
            return np.from_dlpack(value.detach() if hasattr(value, "detach") else value)
        except (BufferError, RuntimeError, TypeError):
            if not hasattr(value, "__array__"):
                raise
    try:
        array = np.asarray(value)
        if array.dtype == object and array.ndim == 1 and all(map(np.ndim, array)):
            array = np.asarray(list(array))
    except ValueError:
        raise Error("its rows differ in length; sequences need a ragged input, or oarlock.ragged") from None
    # NumPy makes floats of a list that has integers on both sides of 2^63.
    if (
        array.dtype == np.float64
        and isinstance(value, list | tuple)
        and np.abs(array).max(initial=0) >= 2**63
    ):
        items = np.asarray(value, object)
        if all(isinstance(item, int) for item in items.flat):
            return (items % 2**64).astype(np.uint64)
    return array


def _integers(values: ArrayLike, what: str) -> Array:
    array = as_array(values)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise Error(f"{what} must be a list of integers, but are {array.dtype}{list(array.shape)}")
    return np.ascontiguousarray(array, np.int64)


def _cast(array: Array, dtype: str) -> Array:
    wanted = np.dtype("uint16" if dtype == "bfloat16" else dtype)
    if array.size > 0 and array.dtype != wanted:
        if array.dtype.kind not in "biuf" or dtype == "bfloat16":
            raise Error(f"it holds {array.dtype}, but the program declares {dtype}")
        if array.dtype.kind == "f" and wanted.kind != "f":
            raise Error(f"it holds floats, which may have lost digits, but the program declares {dtype}")
        if array.dtype == np.uint64 and wanted == np.int64:
            array = array.view(np.int64)
        elif (
            wanted.kind != "f"
            and not np.can_cast(array.dtype, wanted)
            and (array.astype(wanted) != array).any()
        ):
            raise Error(f"it holds integers that do not fit {dtype}, which the program declares")
    return np.require(array, wanted, ["C", "A", "E"])


def to_native(value: Any, declared: _core.VarDesc | None = None) -> Any:
    """As the native module takes it. Only safe changes are made to fit the declaration."""

    def fit(values: Any) -> Array:
        array = as_array(values)
        if declared is None:
            return _cast(array, "int64" if array.dtype == np.uint64 else array.dtype.name)
        shape = declared.shape
        if shape[-1:] == [1] and array.ndim == len(shape) - 1:
            array = array[..., None]
        elif array.shape == (0,) and len(shape) > 1:
            array = array.reshape([0, *(max(size, 0) for size in shape[1:])])
        return _cast(array, declared.dtype)

    if isinstance(value, SelectedRows):
        return fit(value.values), _integers(value.rows, "rows"), value.height
    if declared and declared.lod_levels and not isinstance(value, Tensor):
        value = as_list(value)
        if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
            rows = [row if type(row) is list or not is_null(row) else () for row in value]
            value = ragged(rows, levels=declared.lod_levels)
    return (fit(value.values), value.lod._native) if isinstance(value, Tensor) else fit(value)
