"""A program with its values: built or loaded, then called, trained and saved."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np

from . import _core
from ._core import Error, Purpose
from .data import Dataset, slot_for
from .fitting import Epoch, History, Reporter, Step
from .optim import Optimizer, training_program
from .program import Program, StrPath, Var, name_of
from .runtime import Fetch, Options, Scope, fetched_names, runner, split_feeds
from .slots import describe

_DESCRIPTOR = "data_feed.prototxt"
_BATCH_SIZE = 128


class Model:
    """Inside `with model:`, inputs, layers and ops are added to it. docs/python.md lists the options."""

    def __init__(self, **options: Any) -> None:
        self.options = Options(**options)
        self._program = Program()
        self._scope = Scope()
        self._outputs: list[Var | str] = []
        self._loss: Var | str | None = None
        self._optimizers: Sequence[Optimizer] = ()
        self._layout: _core.FeedDesc | None = None
        self._epochs_done = self._steps_done = 0
        # What follows is made from the program, and lasts until that changes.
        self._revision = 0
        self._training: Program | None = None
        self._test: Program | None = None
        self._ready: _core.ReadyJob | None = None
        self._runners: dict[object, _core.Runner] = {}

    @property
    def program(self) -> Program:
        """The forward ops."""
        return self._program

    @property
    def training_program(self) -> Program:
        """The forward ops, the gradients and the updates."""
        self._refresh()
        if self._training is None:
            if self._loss is None or not self._optimizers:
                raise Error("the model has no training program; call model.minimize(loss, optimizer)")
            self._training = training_program(self._program, name_of(self._loss), self._optimizers)
        return self._training

    @property
    def scope(self) -> Scope:
        """The values of the parameters, and of the optimizers' state."""
        self._prepare()
        return self._scope

    @property
    def inputs(self) -> list[Var]:
        return [self._program[name] for name in self._program.input_names]

    @property
    def outputs(self) -> list[Var]:
        """What is computed unless `fetch` says otherwise."""
        return [self._program[name_of(var)] for var in self._outputs]

    @outputs.setter
    def outputs(self, outputs: Fetch) -> None:
        self._outputs = [self._program[name] for name in fetched_names(outputs, self._program)]
        self._runners.clear()

    @property
    def parameters(self) -> dict[str, Var]:
        return self._program.parameters

    @property
    def table_rows(self) -> dict[str, int]:
        """How many ids each hashed table holds."""
        return self._prepare().table_rows()

    def __getitem__(self, name: str) -> Var:
        return self._program[name]

    def __enter__(self) -> Model:
        self._program.__enter__()
        return self

    def __exit__(self, *details: object) -> None:
        self._program.__exit__(*details)

    def minimize(self, loss: Var | str, *optimizers: Optimizer) -> None:
        """Sets what training does. After a second call the weights stay, and the optimizers start anew."""
        loss = self._program[fetched_names(loss, self._program)[0]]
        if "float" not in loss.dtype or math.prod(map(abs, loss.shape)) != 1 or -1 in loss.shape:
            raise Error(f"the loss must be one float, but is {loss}; take its .mean()")
        if not optimizers or not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
            raise TypeError("minimize takes the loss, and then optimizers such as oarlock.optim.Adam(0.001)")
        self._program._change()
        training = training_program(self._program, loss.name, optimizers)
        for name in (name for name in self._scope if name not in self._program):
            self._scope._store.drop(name)
        self._refresh()
        self._loss, self._optimizers, self._training = loss, optimizers, training

    def __call__(self, /, *values: Any, fetch: Fetch | None = None, **named: Any) -> Any:
        """Runs one batch in test mode. Inputs come in order, by name, or as one dict.

        Returns the value of a single variable, or a list for several. Any number of threads may call.
        """
        key = tuple(fetch) if isinstance(fetch, list) else fetch
        known = self._runners.get(key) if self._revision == self._program._revision else None
        if known is None:
            known = self._runners[key] = self._runner(fetch)
        if len(values) == 1 and isinstance(values[0], dict):
            values, named = split_feeds(values, named)
        return known.call(values, named)

    def step(self, /, *values: Any, fetch: Fetch | None = None, **named: Any) -> Any:
        """Trains on one batch. Returns the loss as a float, or else `fetch`, which may name gradients."""
        training = self.training_program
        asked = self._loss_name() if fetch is None else fetch
        names, single = fetched_names(asked, self._program, training), isinstance(asked, Var | str)
        key = (Purpose.train, single, *names)
        if key not in self._runners:
            native = self._prepare().main()
            self._runners[key] = runner(
                self._scope, self._program, native, self.options, Purpose.train, names, single
            )
        result = self._runners[key].call(*split_feeds(values, named))
        return result.item() if fetch is None else result

    def fit(
        self,
        data: Any,
        epochs: int = 1,
        *,
        batch_size: int | None = None,
        shuffle: bool | None = None,
        eval: Any = None,
        metrics: Fetch = (),
        watch: Fetch = (),
        on_step: Callable[[Step], object] | None = None,
        on_epoch: Callable[[Epoch], object] | None = None,
        progress: bool = True,
        patience: int = 0,
        monitor: str = "",
        checkpoint: StrPath | None = None,
        checkpoint_every: int = 0,
        checkpoint_keep: int = 3,
        on_nan: Literal["stop", "skip"] = "stop",
        log_dir: StrPath | None = None,
        log_every: int = 100,
    ) -> History:
        """Trains on a Dataset, or on anything that makes one. The loop runs in C++, without the GIL.

        eval: data to score after each epoch, as `evaluate` does with these `metrics`.
        watch: variables to follow from step to step, beside the loss.
        on_step, on_epoch: functions that get a Step or an Epoch. Raising oarlock.Stop ends training.
        patience: stops after this many epochs without a better `monitor` score, and goes back to the best.
        checkpoint: a folder to write checkpoints to, and to resume from.
        on_nan: "skip" drops a batch whose loss or gradient is not finite.
        log_dir: a folder for TensorBoard's curves.
        """
        if on_nan not in ("stop", "skip"):
            raise Error(f'on_nan must be "stop" or "skip", not {on_nan!r}')
        if not isinstance(epochs, int | np.integer) or epochs < 1:
            raise Error(f"epochs must be a positive integer, not {epochs!r}")
        training, loss = self.training_program, self._loss_name()
        watched = fetched_names(watch, self._program, training)
        data = _as_dataset(data, batch_size=batch_size, shuffle=shuffle)
        scored = (
            None
            if eval is None
            else self._open(eval if isinstance(eval, Dataset) else data._like(eval), training, True)
        )
        options = _core.FitOptions()
        options.epochs, options.patience, options.monitor, options.log_every = (
            epochs,
            patience,
            monitor,
            log_every,
        )
        options.checkpoint_every, options.checkpoint_keep = checkpoint_every, checkpoint_keep
        options.watch, options.fetch = (
            list(dict.fromkeys([loss, *watched])),
            [loss, *watched] if on_step else [],
        )
        options.set_metrics(fetched_names(metrics, self._program))
        if checkpoint is not None:
            options.checkpoint = Path(checkpoint)
        else:
            options.first_epoch, options.first_step = self._epochs_done, self._steps_done
        if log_dir is not None:
            options.log_dir = Path(log_dir)
        if on_nan == "skip":
            options.skip_nan()
        opened = self._open(data, training, False)
        self._prepare()
        reporter = Reporter(loss, watched, on_step, on_epoch, progress)
        try:
            rows, seconds, means, skipped, best = _core.fit(
                self._scope._store,
                self._job(),
                opened,
                scored,
                self.options._native(),
                self._tables(),
                options,
                reporter.step if on_step else None,
                reporter.epoch,
                reporter.draw if reporter.draws else None,
            )
        finally:
            reporter.erase()
        self._epochs_done += epochs
        self._steps_done += len(means[loss])
        return History(
            reporter.epochs,
            means[loss],
            {name: means[name] for name in watched},
            rows,
            seconds,
            skipped,
            best or None,
        )

    def evaluate(self, data: Any, metrics: Fetch = (), *, batch_size: int | None = None) -> dict[str, float]:
        """In test mode: the loss, the scores of `oarlock.metrics`, and the means of `metrics`."""
        names = fetched_names(metrics, self._program)
        self._prepare()
        opened = self._open(_as_dataset(data, batch_size=batch_size), self._program, True)
        return _core.evaluate(
            self._scope._store, self._job(), opened, self.options._native(), self._tables(), names
        )

    def predict(self, data: Any, fetch: Fetch | None = None, *, batch_size: int | None = None) -> Any:
        """As a call, over every row of the data, in order."""
        names, ready = self._fetched(fetch), self._prepare()
        opened = self._open(
            _as_dataset(data, batch_size=batch_size), self._program, True, self._needed_inputs(names)
        )
        results = _core.predict(self._scope._store, ready.test(), opened, self.options._native(), names)
        return results[0] if _is_single(fetch, names) else results

    def explain(self, fetch: Fetch | None = None) -> str:
        """Each step of the plan with its kernel: for `fetch`, or else for training if there is a loss."""
        ready, inputs = self._prepare(), self._program.input_names
        if fetch is None and self._loss is not None:
            return _core.explain(
                ready.main(), inputs, [self._loss_name()], self.options._native(), Purpose.train
            )
        return _core.explain(
            ready.test(), inputs, self._fetched(fetch), self.options._native(), Purpose.predict
        )

    def save(self, folder: StrPath, *, data: Dataset | None = None, params: bool = True) -> None:
        """Writes a job, which `oarlock.load` and `oarlock train` take, with its values in FOLDER/params.

        data: the Dataset whose layout and batch size the job's descriptor gets.
        """
        folder, main = Path(folder), self._main()
        folder.mkdir(parents=True, exist_ok=True)
        if params:
            self._prepare().save(folder / "params")
        main.save(folder / "main_program")
        main.startup.save(folder / "startup_program")
        test = self._test_program()
        test.mark_outputs([name_of(var) for var in self._outputs])
        test.save(folder / "test_program")
        if (desc := self._descriptor_if_any(data)) is not None:
            (folder / _DESCRIPTOR).write_text(str(desc), encoding="utf-8")

    def export(
        self,
        folder: StrPath,
        fetch: Fetch | None = None,
        *,
        data: Dataset | None = None,
        combined: bool = False,
    ) -> None:
        """Writes what serving needs: the ops behind `fetch`, their weights, and how rows are read.

        combined: writes only model.pdmodel and model.pdiparams, as Paddle 2 does.
        """
        names, ready = self._fetched(fetch), self._prepare()
        if combined and (ready.table_rows() or any(slot.has_rules for slot in self._program._slots.values())):
            raise Error("a combined model cannot hold hashed tables, or the rules by which inputs are read")
        if Path(folder).resolve() == Path.cwd():
            raise Error("an export replaces its folder, so that cannot be the current one")
        Path(folder).parent.mkdir(parents=True, exist_ok=True)
        desc = None if combined else self._descriptor_if_any(data)
        program = self._test_program()
        if desc is None:
            program = program.prune(self._needed_inputs(names), names)
        self._scope._store.export(program, desc, names, Path(folder), combined)

    def load_params(self, path: StrPath) -> list[str]:
        """Replaces values by those in a folder or a combined file. Returns the names that a folder lacks."""
        if not Path(path).exists():
            raise Error(f"{path}: no such file or folder")
        absent = self._prepare(initialize=False).load(Path(path))
        if set(absent) >= set(self.parameters):
            raise Error(
                f"{path} has no file named after a parameter, such as {next(iter(self.parameters), '')}"
            )
        return absent

    def __repr__(self) -> str:
        sizes = [math.prod(var.shape) for var in self.parameters.values()]
        lines = [
            f"<Model of {len(self._program.ops)} ops and {len(sizes)} parameters with {sum(sizes):,} values>"
        ]
        return "\n".join(
            [*lines, *(f"  input {var}" for var in self.inputs), *(f"  output {var}" for var in self.outputs)]
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a model cannot be pickled or copied; use model.save and oarlock.load")

    def _repr_svg_(self) -> str:
        return self._program._repr_svg_()

    def _refresh(self) -> None:
        if self._revision != self._program._revision:
            self._revision = self._program._revision
            self._training = self._test = self._ready = None
            self._runners.clear()

    def _loss_name(self) -> str:
        return "" if self._loss is None else name_of(self._loss)

    def _main(self) -> Program:
        self._refresh()
        return self.training_program if self._optimizers or self._training else self._program

    def _test_program(self) -> _core.Program:
        native = (self._test or self._program)._native.copy()
        if not self._program._as_saved:
            native.set_test_mode()
        return native

    def _job(self) -> _core.Job:
        main = self._main()
        return _core.Job(main._native, main.startup._native, self._test_program())

    def _tables(self) -> _core.TableOptions:
        options = self.options
        return _core.TableOptions(
            [*self._program._hashed, *options._hashed()],
            options.admit_after,
            options.table_memory,
            options.table_half_life,
        )

    def _prepare(self, initialize: bool = True) -> _core.ReadyJob:
        """Gives a value to each stored variable that has none."""
        main = self._main()
        if self._ready is not None:
            return self._ready
        ready = _core.ReadyJob(self._scope._store, self._job(), self.options._native(), self._tables())
        if initialize:
            self._scope._programs = [main]
            for name in main.startup._preset.keys() - set(self._scope):
                self._scope[name] = main.startup._preset[name]
            ready.initialize()
            self._ready = ready
        return ready

    def _fetched(self, fetch: Fetch | None, *others: Program) -> list[str]:
        names = fetched_names(self._outputs if fetch is None else fetch, self._program, *others)
        if not names:
            raise Error("there is nothing to compute; set model.outputs, or name variables with fetch=")
        return names

    def _runner(self, fetch: Fetch | None) -> _core.Runner:
        ready, names = self._prepare(), self._fetched(fetch, self._main())
        forward = all(name in self._program for name in names)
        native, purpose = (ready.test(), Purpose.predict) if forward else (ready.main(), Purpose.evaluate)
        return runner(
            self._scope, self._program, native, self.options, purpose, names, _is_single(fetch, names)
        )

    def _needed_inputs(self, names: list[str]) -> list[str]:
        needed = self._program._native.prune([], names).inputs()
        return [name for name in self._program.input_names if name in needed]

    def _descriptor(self, needed: list[str] | None = None) -> _core.FeedDesc:
        """The saved layout, if there is one, and then the inputs that it lacks."""
        base = self._layout.copy() if self._layout else _core.FeedDesc()
        base.batch_size = base.batch_size if self._layout else _BATCH_SIZE
        inputs, slots = self._program.input_names, base.slots
        listed = {slot.name for slot in slots}
        # The slots of a Paddle reader are matched by position.
        if listed and not listed & set(inputs):
            return base
        added = [
            slot_for(var)
            for var in self.inputs
            if var.name not in listed and (not listed or var.name in self._program._added)
        ]
        for slot in slots + added:
            slot.used = (slot.used or slot.name in self._program._added) and (
                needed is None or slot.name in needed
            )
        base.slots = slots
        return describe(added, base)

    def _descriptor_if_any(self, data: Dataset | None) -> _core.FeedDesc | None:
        """None for a model with an input that no slot can hold, such as a sequence of vectors."""
        if data is not None:
            return data._layout(self._descriptor)
        with contextlib.suppress(Error):
            return self._descriptor().completed(self._program._native)
        return None

    def _open(
        self, data: Dataset, program: Program, in_order: bool, needed: list[str] | None = None
    ) -> _core.Dataset:
        desc = data._layout(lambda: self._descriptor(needed)).completed(program._native)
        return data._open(
            desc, in_order, self.options.threads, seed=self.options.seed % 2**64, device=self.options.device
        )

    def _take_layout(self, folder: Path) -> None:
        if (folder / _DESCRIPTOR).is_file():
            self._layout = _core.FeedDesc.load(folder / _DESCRIPTOR)
            program = self._program
            program._slots = {slot.name: slot for slot in self._layout.slots if slot.name in program}
            if not program._native.outputs():
                program.input_names = list(dict.fromkeys([*program._slots, *program.input_names]))

    def _load_job(self, folder: Path, params: Path | None) -> None:
        training, startup = (Program.load(folder / name) for name in ("main_program", "startup_program"))
        self._program = Program(training._native.forward_part())
        self._program._as_saved = training._as_saved = False
        self._program._startup, training._startup = startup.copy(), startup
        self._program._startup._forget(set(training._native.names(0)) - set(self._program._native.names(0)))
        self._loss = training._native.loss() or None
        self._training = training if self._loss else None
        if (folder / "test_program").exists():
            self._test = Program.load(folder / "test_program")
            self._outputs = [name for name in self._test._native.outputs() if name in self._program]
            self._test.ops = [op for op in self._test.ops if op.type != "fetch"]
        self._take_layout(folder)
        if params is None and (folder / "params").is_dir():
            params = folder / "params"
        if params is not None:
            self._program._hashed = [file.stem for file in params.glob("*.hashed")]
            if absent := set(self.load_params(params)) & set(self.parameters):
                warnings.warn(
                    f"{params} lacks {', '.join(sorted(absent))}, which keep their first values", stacklevel=3
                )

    def _load_model(self, path: Path, params: Path | None) -> None:
        self._program = Program(self._scope._store.load_model(path, params))
        self._outputs = list(self._program._native.outputs())
        self._take_layout(path if path.is_dir() else path.parent)


def _is_single(fetch: Fetch | None, names: list[str]) -> bool:
    return isinstance(fetch, Var | str) or (fetch is None and len(names) == 1)


def _as_dataset(data: Any, **options: Any) -> Dataset:
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(data, Dataset):
        return Dataset(data, **given)
    if given:
        raise TypeError(f"give {' and '.join(given)} to the Dataset itself")
    return data


def load(path: StrPath, params: StrPath | None = None, **options: Any) -> Model:
    """A model as any Paddle version saves it, an export, or a job. The options are a Model's.

    params: a folder or a combined file, if the values are not beside the program.
    """
    model, path = Model(**options), Path(path).expanduser()
    read = model._load_job if (path / "main_program").exists() else model._load_model
    read(path, None if params is None else Path(params).expanduser())
    return model
