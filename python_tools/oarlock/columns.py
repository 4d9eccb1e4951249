"""Tables in memory, and files that pyarrow reads, as the native module takes them.

A column goes as (kind, array) for numbers, ("text", offsets, bytes) or ("list", offsets, column).
The native module trusts these, so each list of offsets must fit what follows it.
"""

from __future__ import annotations

import codecs
import importlib
import itertools
import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from . import _core
from ._core import Error
from .slots import describe
from .values import Array, Tensor, as_array, as_list, is_null

_PART_ROWS, _PART_BYTES = 1 << 17, 1 << 22


def _pyarrow(part: str = "") -> Any:
    try:
        return importlib.import_module(f"pyarrow{part}")
    except ImportError:
        raise Error('pandas, CSV and Parquet need pyarrow: pip install "oarlock[arrow]"') from None


def _wanted(desc: _core.FeedDesc, present: list[Any]) -> list[Any]:
    """All of them if one is absent, so that the error can list them."""
    names = {"ins_id"} if desc.parse_ins_id else set()
    names |= {"content"} if desc.parse_content else set()
    for slot in (slot for slot in desc.slots if slot.used):
        names |= set(slot.columns) if set(slot.columns) & set(map(str, present)) else {slot.name}
    return [name for name in present if str(name) in names] if names <= set(map(str, present)) else present


def _listed(lengths: Any, inner: tuple[Any, ...]) -> tuple[Any, ...]:
    return "list", np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), inner


def _from_array(array: Array) -> tuple[Any, ...]:
    if array.ndim == 0:
        raise Error("it must hold a value for each row")
    if array.ndim > 1:
        return _listed(np.full(len(array), math.prod(array.shape[1:])), _from_array(array.reshape(-1)))
    if array.dtype.kind in "OUST":
        return _from_list(array.tolist())
    if array.dtype.kind not in "biuf":
        raise Error(f"it holds {array.dtype}, not numbers or texts")
    if array.dtype.kind == "f":
        return "f", np.require(array, array.dtype.newbyteorder("="), ["C", "A", "E"])
    wide = np.require(array, np.uint64 if array.dtype.kind == "u" else np.int64, ["C", "A", "E"])
    return wide.dtype.kind, wide.view(np.int64)


def _from_list(items: list[Any]) -> tuple[Any, ...]:
    kinds = set(map(type, items))
    if kinds <= {str, bytes} and items:
        words = [item.encode() if isinstance(item, str) else item for item in items]
        return "text", _listed([*map(len, words)], ())[1], b"".join(words)
    if not items or all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        array = as_array(items) if items else np.zeros(0, np.int64)
        if array.dtype == object:
            raise Error("it holds an integer of more than 64 bits")
        return _from_array(array)
    nested = (list, tuple, np.ndarray)
    if not any(issubclass(kind, nested) for kind in kinds) and not any(map(is_null, items)):
        raise Error(
            f"it mixes {', '.join(sorted(kind.__name__ for kind in kinds))}; it must hold numbers or texts"
        )
    rows = [item if isinstance(item, nested) else () if is_null(item) else (item,) for item in items]
    inner = list(
        itertools.chain.from_iterable(row.tolist() if isinstance(row, np.ndarray) else row for row in rows)
    )
    return _listed([*map(len, rows)], _from_list(inner))


def _from_column(column: Any) -> tuple[Any, ...]:
    if isinstance(column, Tensor):
        column = Tensor(column.values, column.lod)  # checked again, since either may have been replaced
        parts = _from_array(column.values.reshape(-1) if column.values.shape[1:] == (1,) else column.values)
        for lengths in reversed(column.lod.lengths):
            parts = _listed(lengths, parts)
        return parts
    column = as_list(column)
    if isinstance(column, list | tuple | range):
        return _from_list(list(column))
    return _from_array(as_array(column))


def _from_mapping(columns: Mapping[str, Any]) -> _core.Table:
    parts = {}
    for name, column in columns.items():
        try:
            parts[name] = _from_column(column)
        except Error as error:
            raise Error(f'column "{name}": {error}') from None
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) > 1:
        raise Error(f"the columns differ in their numbers of rows: {counts}")
    return _core.Table.from_arrays(max(counts.values(), default=0), parts)


def from_memory(source: Any, desc: _core.FeedDesc) -> _core.Table:
    if isinstance(source, _core.Table):
        return source
    if isinstance(source, Mapping):
        return _from_mapping({str(name): source[name] for name in _wanted(desc, list(source))})
    if type(source).__module__.partition(".")[0] == "pandas":
        pyarrow = _pyarrow()
        try:
            source = pyarrow.Table.from_pandas(
                source[list(dict.fromkeys(_wanted(desc, list(source.columns))))], preserve_index=False
            )
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise Error(f"the DataFrame cannot be read: {error}") from None
    return _core.Table.from_stream(source.__arrow_c_stream__())


def _read_parquet(file: str, desc: _core.FeedDesc) -> Iterator[Any]:
    with _pyarrow(".parquet").ParquetFile(file, memory_map=True) as reader:
        parts = reader.iter_batches(_PART_ROWS, columns=_wanted(desc, reader.schema_arrow.names))
        # The next part is decoded while this one is packed.
        with ThreadPoolExecutor(1) as decoder:
            coming = decoder.submit(next, parts, None)
            while (part := coming.result()) is not None:
                coming = decoder.submit(next, parts, None)
                yield part


def _read_csv(file: str, desc: _core.FeedDesc) -> Iterator[Any]:
    """As texts, so that each cell is read by its slot's rule and no id passes through a float."""
    pyarrow, csv = _pyarrow(), _pyarrow(".csv")
    read = csv.ReadOptions(block_size=_PART_BYTES)
    parse = csv.ParseOptions(
        delimiter=desc.delimiter,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )
    with pyarrow.input_stream(file) as stream:
        if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise Error(f"{file} is UTF-16; save it as UTF-8")
    with csv.open_csv(file, read, parse) as reader:
        names = reader.schema.names
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.binary()))
    with csv.open_csv(file, read, parse, convert) as reader:
        for part in reader:
            yield pyarrow.table(part.columns, [name.strip() for name in names])


def from_file(file: str, format: str, desc: _core.FeedDesc) -> Iterator[_core.Table]:
    """A part at a time, so that only the packed rows pile up."""
    try:
        for part in (_read_parquet if format == "parquet" else _read_csv)(file, desc):
            yield _core.Table.from_stream(part.__arrow_c_stream__())
    except (OSError, UnicodeError, _pyarrow().ArrowException) as error:
        raise Error(f"{file}: {error}") from None


def apply_rules(slot: _core.Slot, column: Any) -> Any:
    """What a data set would make of these rows, so that a call and training agree."""
    table = _from_mapping({slot.name: column})
    desc = describe([slot])
    desc.batch_size = max(len(column), 1)
    batch = (
        _core.Dataset.open(desc, ["row"], _core.DataOptions(), _core.Rejections(), [[table]], 1)
        .read(0)
        .next()
    )
    return batch[slot.name] if batch else []
