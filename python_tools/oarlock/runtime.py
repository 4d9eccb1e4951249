"""Runs a program on one batch: the options, the scope, and how values are fitted to inputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import Error
from .arguments import StrPath, as_path, suggestion
from .columns import apply_rules
from .program import Program
from .values import to_native
from .var import Var, name_of

Fetch = Var | str | Sequence[Var | str]


def allow_files(*folders: StrPath) -> None:
    """Lets programs' save, load and reader ops reach the files in these folders, and in no others."""
    _core.allow_files([as_path(folder) for folder in folders])


def _items(names: Sequence[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How programs run. Each is the command line's flag of that name."""

    device: str = "cpu"
    threads: int = 0
    seed: int = 0
    precision: str = "fp32"
    passes: bool = True
    check_nan_inf: bool = False
    disable_fusion: Sequence[str] = ()
    disable_library: Sequence[str] = ()
    hashed_table: Sequence[str] = ()
    admit_after: int = 1
    table_memory: int = 0
    table_half_life: int = 10000

    def __post_init__(self) -> None:
        kinds: dict[str, Any] = {"int": int | np.integer, "bool": bool | np.bool_, "str": str}
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, kinds.get(str(field.type), Iterable)):
                raise TypeError(f"{field.name} takes {field.type}, not {value!r}")
        self._native()

    def _native(self) -> _core.RunOptions:
        fusions, libraries = _items(self.disable_fusion), _items(self.disable_library)
        return _core.RunOptions(
            self.device,
            self.threads,
            int(self.seed) % 2**64,
            self.precision,
            bool(self.passes),
            bool(self.check_nan_inf),
            fusions,
            libraries,
        )

    def _tables(self, hashed: list[str]) -> _core.TableOptions:
        names = [*hashed, *_items(self.hashed_table)]
        return _core.TableOptions(names, self.admit_after, self.table_memory, self.table_half_life)


class Scope(Mapping[str, Any]):
    """The values that outlive a run, by name. Reading one gives a copy, so change it by assigning."""

    def __init__(self) -> None:
        self._store = _core.Store()
        self._programs: list[Program] = []  # whose declarations an assignment must fit
        self._hashed: list[str] = []

    def __getitem__(self, name: Var | str) -> Any:
        name, known = name_of(name), self._store.names()
        if name not in known:
            raise KeyError(f"{name} has no stored value{suggestion(name, known)}")
        return self._store.get(name)

    def __setitem__(self, name: Var | str, value: Any) -> None:
        name = name_of(name)
        if name in self._hashed:
            raise Error(f"{name} is a hashed table, which takes rows only from training or model.load_params")
        declared = next(
            (program[name] for program in self._programs if name in program and program[name]._desc.stored),
            None,
        )
        if self._programs and declared is None:
            raise KeyError(
                f"{name} is not a stored variable of the model{suggestion(name, self._store.names())}"
            )
        native = to_native(value, None if declared is None else declared._desc)
        if declared is not None and -1 not in declared.shape and not declared._desc.sparse:
            if isinstance(native, tuple):
                raise Error(f"a {type(value).__name__} does not fit {declared}")
            if native.shape != declared.shape:
                raise Error(f"a value of shape {list(native.shape)} does not fit {declared}")
        self._store.set(name, native)

    def __contains__(self, name: object) -> bool:
        return (name.name if isinstance(name, Var) else name) in self._store.names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._store.names())

    def __len__(self) -> int:
        return len(self._store.names())

    def __repr__(self) -> str:
        return f"<Scope of {', '.join(self) or 'nothing'}>"


def fetched_names(fetch: Fetch, *programs: Program) -> list[str]:
    """Fails for a variable that is not of one of these programs."""
    group = [fetch] if isinstance(fetch, Var | str) else list(fetch)
    for var in group:
        if isinstance(var, Var) and var.program not in programs:
            raise Error(f"{var} belongs to another model; give its name instead")
        if not any(name_of(var) in program for program in programs):
            known = [name for program in programs for name in program._native.names(0)]
            raise Error(f'there is no variable "{name_of(var)}" to fetch{suggestion(name_of(var), known)}')
    return [name_of(var) for var in group]


def converter(program: Program) -> Callable[[str, Any], Any]:
    """Fits a value to the input of that name."""

    def fit(name: str, value: Any) -> Any:
        slot, declared = program._slots.get(name), program._native.find(0, name)
        if isinstance(value, Var):
            raise Error(f"{value} is a variable, not a value; to compute it, write fetch=")
        if slot and slot.has_rules:
            value = apply_rules(slot, value)
        # Saved programs often declare shapes and LoD that they do not need.
        if declared is None or name not in program._added:
            return to_native(value, declared)
        if declared.lod_levels and isinstance(value, np.ndarray) and value.ndim > 0:
            value = list(value)
        native = to_native(value, declared)
        shape = (native[0] if isinstance(native, tuple) else native).shape
        if len(shape) != len(declared.shape) or any(
            wanted not in (size, -1) for size, wanted in zip(shape, declared.shape, strict=True)
        ):
            raise Error(f"its shape is {list(shape)}, but the input is {declared.shape}")
        return native

    def convert(name: str, value: Any) -> Any:
        try:
            return fit(name, value)
        except Error as error:
            hint = "; a table goes to model.predict" * hasattr(value, "columns")
            raise Error(f'feed "{name}": {error}{hint}') from None

    return convert


def runner(
    scope: Scope,
    program: Program,
    native: _core.Program,
    options: Options,
    purpose: _core.Purpose,
    names: list[str],
    single: bool,
) -> _core.Runner:
    """Runs `native`, which has the inputs of `program`."""
    ruled = [name for name, slot in program._slots.items() if slot.has_rules]
    return _core.Runner(
        scope._store,
        native,
        options._native(),
        purpose,
        program.input_names,
        names,
        single,
        converter(program),
        ruled,
    )


def split_feeds(values: tuple[Any, ...], named: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A dict that comes first stands for its items."""
    if len(values) == 1 and isinstance(values[0], dict):
        return (), {name_of(name): value for name, value in values[0].items()} | named
    return values, named


class Executor:
    """Runs programs as they are, over a scope. `Model` does this and more; the options are the same."""

    def __init__(self, scope: Scope | None = None, **options: Any) -> None:
        self.scope = Scope() if scope is None else scope
        self.options = Options(**options)
        self._runners: dict[tuple[Program, tuple[str, ...], bool], tuple[int, _core.Runner]] = {}

    def run(self, program: Program, feed: Mapping[Any, Any] | None = None, fetch: Fetch = ()) -> Any:
        """Runs every op that writes a stored variable or that `fetch` needs. Returns a value, or a list."""
        names, single = fetched_names(fetch, program), isinstance(fetch, Var | str)
        key = (program, tuple(names), single)
        if key not in self._runners or self._runners[key][0] != program._revision:
            self._runners[key] = (
                program._revision,
                runner(self.scope, program, program._native, self.options, _core.Purpose.run, names, single),
            )
        for name, value in program._preset.items():
            self.scope[name] = value
        return self._runners[key][1].call(*split_feeds((dict(feed or {}),), {}))

    def __repr__(self) -> str:
        return f"<Executor on {self.options.device}, over {self.scope}>"
