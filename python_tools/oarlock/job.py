"""What a model holds: a forward program, its values, how it trains, and all that is made from those.

What is made lasts until the program's revision changes. Values are never dropped with it.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

from . import _core
from ._core import Error, Purpose
from .data import Dataset
from .layout import descriptor_for
from .optim import Optimizer, training_program
from .program import Program
from .runtime import Fetch, Options, Scope, fetched_names, runner
from .var import Var


class Job:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.program = Program()
        self.scope = Scope()
        self.outputs: list[Var] = []
        self.loss: Var | None = None
        self.optimizers: Sequence[Optimizer] = ()
        self.epochs_done = self.steps_done = 0  # where shuffles and random ops go on
        self._preset: set[str] = set()  # the variables that have had their first value from an array
        self._preparing = threading.Lock()  # several threads may make the first call
        # The rest is made from this revision of the program.
        self.revision = 0
        self.training: Program | None = None
        self.test: Program | None = None  # a loaded job's own
        self.runners: dict[object, _core.Runner] = {}
        self._ready: _core.ReadyJob | None = None

    def refresh(self) -> None:
        if self.revision != self.program._revision:
            self.training = self.test = self._ready = None
            self.runners.clear()
            self.revision = self.program._revision

    def minimize(self, loss: Var, optimizers: Sequence[Optimizer]) -> None:
        self.program._change()
        training = training_program(self.program, loss.name, optimizers)
        for name in (name for name in self.scope if name not in self.program):
            self.scope._store.drop(name)
        self.refresh()
        self.loss, self.optimizers, self.training = loss, optimizers, training

    def loss_name(self) -> str:
        return "" if self.loss is None else self.loss.name

    def training_program(self) -> Program:
        self.refresh()
        if self.training is None:
            if not self.optimizers:
                raise Error("the model has no training program; call model.minimize(loss, optimizer)")
            self.training = training_program(self.program, self.loss_name(), self.optimizers)
        return self.training

    def main_program(self) -> Program:
        """The training program, or the forward one if there is none."""
        self.refresh()
        return self.training_program() if self.optimizers or self.training else self.program

    def test_program(self) -> _core.Program:
        self.refresh()
        native = (self.test or self.program)._native.copy()
        if not self.program._as_saved:
            native.set_test_mode()
        return native

    def native(self) -> _core.Job:
        main = self.main_program()
        return _core.Job(main._native, main.startup._native, self.test_program())

    def tables(self) -> _core.TableOptions:
        return self.options._tables(self.program._hashed)

    def prepare(self, initialize: bool = True) -> _core.ReadyJob:
        """Gives a value to each stored variable that has none. Without `initialize`, only from arrays."""
        with self._preparing:
            main = self.main_program()
            if self._ready is not None:
                return self._ready
            self.scope._programs, self.scope._hashed = [main], []
            # A hashed table takes its rows out of the scope, so this comes first, and only once.
            for name in main.startup._preset.keys() - self._preset:
                self.scope[name] = main.startup._preset[name]
                self._preset.add(name)
            ready = _core.ReadyJob(self.scope._store, self.native(), self.options._native(), self.tables())
            self.scope._hashed = list(ready.table_rows())
            if initialize:
                ready.initialize()
                self._ready = ready
            return ready

    def fetched(self, fetch: Fetch | None, *others: Program) -> list[str]:
        names = fetched_names(self.outputs if fetch is None else fetch, self.program, *others)
        if not names:
            raise Error("there is nothing to compute; set model.outputs, or name variables with fetch=")
        return names

    def needed_inputs(self, names: list[str]) -> list[str]:
        needed = self.program._native.prune([], names).inputs()
        return [name for name in self.program.input_names if name in needed]

    def test_runner(self, fetch: Fetch | None) -> _core.Runner:
        """It changes no value, even to give a gradient."""
        ready, names = self.prepare(), self.fetched(fetch, self.main_program())
        forward = all(name in self.program for name in names)
        native, purpose = (ready.test(), Purpose.predict) if forward else (ready.main(), Purpose.evaluate)
        return runner(self.scope, self.program, native, self.options, purpose, names, is_single(fetch, names))

    def training_runner(self, fetch: Fetch) -> _core.Runner:
        names = fetched_names(fetch, self.program, self.training_program())
        single = is_single(fetch, names)
        key = (Purpose.train, single, *names)
        if key not in self.runners:
            native = self.prepare().main()
            self.runners[key] = runner(
                self.scope, self.program, native, self.options, Purpose.train, names, single
            )
        return self.runners[key]

    def open(
        self, data: Dataset, program: Program, in_order: bool, needed: list[str] | None = None
    ) -> AbstractContextManager[_core.Dataset]:
        """The rows as `program` reads them, which is the forward or the training one."""
        desc = data._layout(lambda: descriptor_for(self.program, needed)).completed(program._native)
        options = self.options
        return data._open(
            desc, in_order, options.threads, seed=int(options.seed) % 2**64, device=options.device
        )


def is_single(fetch: Fetch | None, names: list[str]) -> bool:
    """Whether the result is one value, and not a list."""
    return isinstance(fetch, Var | str) or (fetch is None and len(names) == 1)
