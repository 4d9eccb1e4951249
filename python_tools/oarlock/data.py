"""Rows to train on or to score: a source, with the options by which it is read.

A native data set or reader serves one user at a time, so `_open` lends them and opens more as needed.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core, columns
from ._core import Error, RowAccount
from .arguments import StrPath, as_path, set_options, suggestion
from .layout import descriptor_for, slot_for
from .slots import Slot, describe
from .var import Var

if TYPE_CHECKING:
    from .model import Model

_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".tsv": "table"}
_FORMATS = ["csv", "parquet", *_core.TextFormat.__members__]
_MOST_IDLE = 2  # one to train on, and one to score
_OF_LAYOUT = (
    "batch_size",
    "pv_batch_size",
    "header",
    "delimiter",
    "skip_unknown",
    "uid_slot",
    "rank_offset",
    "pipe_command",
    "parse_ins_id",
    "parse_content",
    "parse_logkey",
)
_OF_ORDER = ("shuffle", "shuffle_buffer", "sample_rate")
_OF_READING = (
    *_OF_ORDER,
    "seed",
    "max_bad_rows",
    "allow_exec",
    "in_memory",
    "files_per_pass",
    "shuffle_slots",
    "merge_by_id",
    "merge_size",
    "merge_pages",
    "pages_by_search_id",
)


class RejectedRow(NamedTuple):
    place: str
    reason: str
    text: bytes


@dataclasses.dataclass(frozen=True)
class SlotStatistics:
    values: int
    filled_rows: int
    shortest: int
    longest: int
    range: tuple[Any, Any]
    distinct: int | None


def _format_of(files: list[str]) -> str | None:
    formats = {
        _BY_SUFFIX.get(Path(file.lower().removesuffix(".gz").removesuffix(".zst")).suffix) for file in files
    }
    if len(formats) > 1 and formats & {"csv", "parquet"}:
        raise Error(f"the names of the files suggest several formats: {', '.join(files)}; give `format`")
    return formats.pop() if len(formats) == 1 else None


class Dataset:
    """Some rows, and how to read them. docs/python.md lists the options.

    source: files, folders or globs; a pandas, Polars or Arrow table; or a dict of columns.
    slots: what a row holds: a model, a list of inputs or `Slot`s, or a descriptor file. Without it,
        the model that uses the data set decides.
    """

    def __init__(
        self,
        source: Any,
        slots: Model | Sequence[Var | Slot] | StrPath | None = None,
        *,
        format: str | None = None,
        use_slots: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        for name in options.keys() - {*_OF_LAYOUT, *_OF_READING}:
            raise TypeError(f"Dataset has no option {name}{suggestion(name, _OF_LAYOUT + _OF_READING)}")
        if format not in (None, *_FORMATS):
            raise Error(f"the format must be one of {', '.join(_FORMATS)}, not {format!r}")
        self._options = {name: value for name, value in options.items() if value is not None}
        self._use_slots, self._given_format = use_slots, format
        self._source: Any = None
        paths = [source] if isinstance(source, str | os.PathLike) else source
        if (
            isinstance(paths, list | tuple)
            and paths
            and all(isinstance(path, str | os.PathLike) for path in paths)
        ):
            self._files = _core.expand_files([os.path.expanduser(path) for path in paths])
            self._format = format or _format_of(self._files)
        elif isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
            self._files, self._format = [type(source).__name__], None
            self._source = (
                source if hasattr(source, "__len__") else _core.Table.from_stream(source.__arrow_c_stream__())
            )
        else:
            raise TypeError(f"data must be paths, a table or a dict of columns, not {type(source).__name__}")
        if self._format == "csv" and options.get("header") is False:
            self._format, self._options = "table", {"delimiter": ",", **self._options}
        self._desc = self._descriptor_of(slots)
        self._rejections = _core.Rejections()
        self._idle: dict[str, _core.Dataset] = {}
        self._passes = 0

    def _like(self, source: Any) -> Dataset:
        """Other rows, which are read as these are."""
        other = Dataset(source, format=self._given_format, use_slots=self._use_slots, **self._options)
        other._desc = self._desc or other._desc
        return other

    def _descriptor_of(self, slots: Any) -> _core.FeedDesc | None:
        if isinstance(slots, str | os.PathLike):
            return _core.FeedDesc.load(as_path(slots))
        if isinstance(slots, Sequence):
            if not all(isinstance(slot, Var | Slot) for slot in slots):
                raise TypeError(f"slots must be a model's inputs or Slots, not {slots!r}")
            return describe([slot_for(slot) if isinstance(slot, Var) else slot._native() for slot in slots])
        if slots is not None:
            if not hasattr(slots, "_job"):
                raise TypeError(f"slots must be a model, a list of inputs or Slots, or a file, not {slots!r}")
            return descriptor_for(slots.program)
        return _core.FeedDesc.stored_in(self._files[0]) if self._source is None and self._files else None

    def _layout(self, default: Callable[[], _core.FeedDesc] | None = None) -> _core.FeedDesc:
        desc = self._desc or (default() if default else None)
        if desc is None:
            raise Error("without a model, a data set needs `slots`")
        desc = desc.copy()
        tabular = self._source is not None or self._format in ("csv", "parquet")
        if self._format and self._format in _core.TextFormat.__members__:
            desc.format = _core.TextFormat[self._format]
        elif self._format == "csv" or self._options.keys() & {"header", "delimiter"}:
            desc.format = _core.TextFormat.table
        if self._format == "multislot" and not tabular:
            desc.drop_rules()
        if self._format == "csv":
            desc.delimiter, desc.header = ",", True
        if tabular:
            desc.name = desc.pipe_command = ""
        set_options(desc, **{name: self._options[name] for name in _OF_LAYOUT if name in self._options})
        if max(desc.batch_size, desc.pv_batch_size) >= 2**31:
            raise Error("a batch must have fewer than 2^31 rows or page views")
        if self._use_slots is not None:
            desc.use_slots([self._use_slots] if isinstance(self._use_slots, str) else list(self._use_slots))
        elif not any(slot.used for slot in desc.slots):
            desc.use_slots(["all"])
        desc.check()
        return desc

    @contextlib.contextmanager
    def _open(
        self, desc: _core.FeedDesc | None = None, in_order: bool = False, threads: int = 0, **defaults: Any
    ) -> Iterator[_core.Dataset]:
        """`in_order` leaves out shuffles and sampling. `defaults` yield to the data set's own options."""
        desc = desc or self._layout()
        asked = defaults | {
            name: self._options[name]
            for name in _OF_READING
            if name in self._options and not (in_order and name in _OF_ORDER)
        }
        if isinstance(asked.get("shuffle_slots"), str):
            asked["shuffle_slots"] = [asked["shuffle_slots"]]
        options = _core.DataOptions()
        set_options(options, **asked)
        key = f"{desc}{[getattr(options, name) for name in (*_OF_READING, 'device')]}"
        opened = self._idle.pop(key, None) or _core.Dataset.open(
            desc, self._files, options, self._rejections, self._tables(desc), threads
        )
        try:
            yield opened
        finally:
            self._idle[key] = opened
            for oldest in list(self._idle)[:-_MOST_IDLE]:
                self._idle.pop(oldest, None)

    def _tables(self, desc: _core.FeedDesc) -> list[Iterable[_core.Table]] | None:
        """The parts of each file; None for files that the native module reads itself."""
        if self._source is not None:
            return [[columns.from_memory(self._source, desc)]]
        if self._format in ("csv", "parquet"):
            return [columns.from_file(file, self._format, desc) for file in self._files]
        return None

    @property
    def rejected(self) -> list[RejectedRow]:
        """The bad rows that `max_bad_rows` has allowed so far."""
        return [RejectedRow(*row) for row in self._rejections.rows()]

    def load(self) -> RowAccount:
        """Reads all rows into memory now, or waits for `preload`."""
        with self._open() as opened:
            return opened.load()

    def preload(self) -> None:
        """Starts `load` in the background."""
        with self._open() as opened:
            opened.preload()

    def release(self) -> None:
        """Gives the rows' memory back. The next use reads them again."""
        for key in list(self._idle):
            if opened := self._idle.pop(key, None):
                opened.release()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """One pass, as a dict for each batch. Each pass has its own shuffle. Threads may share a pass."""
        with self._open() as opened:
            reader, turn = opened.read(self._passes), threading.Lock()
        self._passes += 1

        def next_batch() -> dict[str, Any] | None:
            with turn:
                return reader.next()

        return iter(next_batch, None)

    def scan(self, distinct: bool = False) -> tuple[RowAccount, dict[str, SlotStatistics]]:
        """Reads every row, and describes each slot. Counting distinct ids takes time and memory."""
        with self._open() as opened:
            rows, slots = opened.scan(distinct)
        return rows, {name: SlotStatistics(*fields) for name, fields in slots.items()}

    def write(self, path: StrPath, format: str = "multislot") -> RowAccount:
        """Writes the used slots as "multislot" text, or as a "binary" dataset, which needs no parsing."""
        if format not in ("multislot", "binary"):
            raise Error(f'a data set is written as "multislot" or "binary", not {format!r}')
        with self._open() as opened:
            return opened.write(as_path(path), format == "multislot")

    def __repr__(self) -> str:
        more = f" and {len(self._files) - 3} more" * (len(self._files) > 3)
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"<Dataset of {', '.join(self._files[:3])}{more}{options}>"
