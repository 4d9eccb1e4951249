"""The native module, from python_tools/bindings."""

import enum
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

_Path = str | os.PathLike[str]
_Pairs = list[tuple[str, Any]]

version: str

class Error(RuntimeError): ...

class LoD:
    def __init__(self, offsets: list[NDArray[Any]], /) -> None: ...
    def offsets(self) -> list[NDArray[Any]]: ...

class VarDesc:
    dtype: str
    shape: list[int]
    lod_levels: int
    sparse: bool
    stored: bool
    stop_gradient: bool
    def __init__(
        self, dtype: str, shape: Sequence[int], lod_levels: int, persistable: bool, trainable: bool, /
    ) -> None: ...

class Op:
    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attrs: dict[str, Any]
    role: int
    def __init__(
        self,
        type: str,
        inputs: Mapping[str, Sequence[str]],
        outputs: Mapping[str, Sequence[str]],
        attrs: dict[str, Any],
        /,
    ) -> None: ...

class Program:
    def copy(self) -> Program: ...
    def find(self, block: int, name: str, /) -> VarDesc | None: ...
    def names(self, block: int, /) -> list[str]: ...
    def blocks(self) -> int: ...
    def ops(self, block: int, /) -> list[Op]: ...
    def inputs(self) -> list[str]: ...
    def outputs(self) -> list[str]: ...
    def loss(self) -> str: ...
    def forward_part(self) -> Program: ...
    def prune(self, feeds: list[str], fetches: list[str], /) -> Program: ...
    def save(self, path: _Path, /) -> None: ...
    def declare(self, block: int, name: str, var: VarDesc, /) -> None: ...
    def append(self, block: int, op: Op, /) -> None: ...
    def rename(self, old: str, new: str, /) -> None: ...
    def reopen(self) -> list[str]: ...
    def mark_outputs(self, names: list[str], /) -> None: ...
    def add_block(self, parent: int, /) -> int: ...
    def set_ops(self, block: int, ops: list[Op], /) -> None: ...
    def set_test_mode(self) -> None: ...
    def append_backward(self, loss: str, wrt: list[str], /) -> list[str]: ...
    def append_updates(
        self, startup: Program, grads: dict[str, str], type: str, attrs: dict[str, Any], rate: str, /
    ) -> None: ...

class Store:
    def names(self) -> list[str]: ...
    def get(self, name: str, /) -> Any: ...
    def set(self, name: str, value: Any, /) -> None: ...
    def drop(self, name: str, /) -> None: ...
    def load_model(self, path: _Path, params: _Path | None) -> Program: ...
    def export(
        self, program: Program, desc: FeedDesc | None, fetch: list[str], folder: _Path, combined: bool
    ) -> None: ...

class Purpose(enum.Enum):
    predict = 0
    evaluate = 1
    run = 3
    train = 4

class RunOptions:
    def __init__(
        self,
        device: str,
        threads: int,
        seed: int,
        precision: str,
        passes: bool,
        check_nan_inf: bool,
        disable_fusion: list[str],
        disable_library: list[str],
        /,
    ) -> None: ...

class Runner:
    def __init__(
        self,
        store: Store,
        program: Program,
        options: RunOptions,
        purpose: Purpose,
        inputs: list[str],
        fetch: list[str],
        single: bool,
        convert: Callable[[str, Any], Any],
        converted: list[str],
        /,
    ) -> None: ...
    def call(self, values: tuple[Any, ...], named: dict[str, Any], /) -> Any: ...
    def step(self, values: tuple[Any, ...], named: dict[str, Any], steps_done: int, /) -> Any: ...

class Slot:
    name: str
    used: bool
    columns: list[str]
    has_rules: bool
    def __init__(
        self,
        name: str,
        var: VarDesc,
        columns: list[str],
        missing: str | None,
        separator: str,
        log: bool,
        hash: bool,
        hash_buckets: int,
    ) -> None: ...

class TextFormat(enum.Enum):
    multislot = 0
    table = 3

class FeedDesc:
    name: str
    slots: list[Slot]
    batch_size: int
    pv_batch_size: int
    format: TextFormat
    header: bool
    delimiter: str
    pipe_command: str
    parse_ins_id: bool
    parse_content: bool
    @staticmethod
    def load(path: _Path, /) -> FeedDesc: ...
    @staticmethod
    def stored_in(file: str, /) -> FeedDesc | None: ...
    def copy(self) -> FeedDesc: ...
    def check(self) -> None: ...
    def completed(self, program: Program, /) -> FeedDesc: ...
    def drop_rules(self) -> None: ...
    def use_slots(self, names: list[str], /) -> None: ...

class Table:
    @staticmethod
    def from_stream(capsule: object, /) -> Table: ...
    @staticmethod
    def from_arrays(rows: int, columns: dict[str, tuple[Any, ...]], /) -> Table: ...

class RowAccount:
    read: int
    used: int
    rejected: int
    sampled_out: int
    values_dropped: int

class DataOptions: ...

class Rejections:
    def rows(self) -> list[tuple[str, str, bytes]]: ...

class Reader:
    def next(self) -> dict[str, Any] | None: ...

class Dataset:
    @staticmethod
    def open(
        desc: FeedDesc,
        files: list[str],
        options: DataOptions,
        rejections: Rejections,
        tables: Iterable[Iterable[Table]] | None,
        threads: int,
    ) -> Dataset: ...
    def load(self) -> RowAccount: ...
    def preload(self) -> None: ...
    def release(self) -> None: ...
    def read(self, number: int, /) -> Reader: ...
    def scan(self, distinct: bool, /) -> tuple[RowAccount, dict[str, tuple[Any, ...]]]: ...
    def write(self, path: _Path, text: bool, /) -> RowAccount: ...

class TableOptions:
    def __init__(self, hashed: list[str], admit_after: int, max_bytes: int, half_life: int, /) -> None: ...

class FitOptions:
    epochs: int
    first_epoch: int
    first_step: int
    watch: list[str]
    fetch: list[str]
    patience: int
    monitor: str
    checkpoint: _Path
    checkpoint_every: int
    checkpoint_keep: int
    log_dir: _Path
    log_every: int
    def set_metrics(self, names: list[str], /) -> None: ...
    def skip_nan(self) -> None: ...

class Job:
    def __init__(self, main: Program, startup: Program, test: Program, /) -> None: ...

class ReadyJob:
    def __init__(self, store: Store, job: Job, options: RunOptions, tables: TableOptions, /) -> None: ...
    def main(self) -> Program: ...
    def test(self) -> Program: ...
    def initialize(self) -> None: ...
    def load(self, params: _Path, /) -> list[str]: ...
    def save(self, folder: _Path, /) -> None: ...
    def table_rows(self) -> dict[str, int]: ...

def allow_files(folders: Sequence[_Path], /) -> None: ...
def load_op_library(path: _Path, /) -> None: ...
def load_program(path: _Path, /) -> Program: ...
def dtype_code(name: str, /) -> int: ...
def op_types() -> list[str]: ...
def describe_op(type: str, /) -> tuple[str, list[Any], list[Any], bool] | None: ...
def expand_files(patterns: list[str], /) -> list[str]: ...
def explain(
    program: Program, inputs: list[str], fetch: list[str], options: RunOptions, purpose: Purpose, /
) -> str: ...
def fit(
    store: Store,
    job: Job,
    data: Dataset,
    eval: Dataset | None,
    run: RunOptions,
    tables: TableOptions,
    options: FitOptions,
    on_step: Callable[..., bool] | None,
    on_epoch: Callable[..., bool],
    draw: Callable[[float, int], None] | None,
) -> tuple[RowAccount, float, dict[str, NDArray[Any]], int, int]: ...
def evaluate(
    store: Store, job: Job, data: Dataset, run: RunOptions, tables: TableOptions, means: list[str], /
) -> dict[str, float]: ...
def predict(
    store: Store, program: Program, data: Dataset, run: RunOptions, fetch: list[str], /
) -> list[Any]: ...
def check_op(
    type: str,
    inputs: _Pairs,
    outputs: _Pairs,
    grads: _Pairs,
    attrs: dict[str, Any],
    batch: list[str] | None,
    failure: str,
    tolerance: float,
    gpu: bool,
) -> list[str]: ...
def record(
    model: _Path, feeds: dict[str, Any], fetch: list[str], options: RunOptions, folder: _Path, /
) -> None: ...
def verify(
    folder: _Path, options: RunOptions, rtol: float, atol: float, /
) -> tuple[list[tuple[str, bool, str]], str]: ...
def diff(
    model: _Path,
    feeds: dict[str, Any],
    fetch: list[str],
    options: RunOptions,
    against: str,
    rtol: float,
    atol: float,
    /,
) -> tuple[str, str, str, tuple[str, str], dict[str, str]] | None: ...
