"""A program with its values: built or loaded, then called, trained and saved.

This is what users call, with its docs and the checks of its arguments. The state is in job.py.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NoReturn

import numpy as np

from . import _core, storage
from ._core import Error, Purpose
from .arguments import StrPath, as_path, set_options
from .data import Dataset
from .fitting import Epoch, Fit, History, Step
from .job import Job, is_single
from .optim import Optimizer
from .program import Program
from .runtime import Fetch, Options, Scope, fetched_names, split_feeds
from .var import Var


class Model:
    """Inside `with model:`, inputs, layers and ops are added to it. docs/python.md lists the options."""

    def __init__(self, **options: Any) -> None:
        self._job = Job(Options(**options))

    @property
    def options(self) -> Options:
        return self._job.options

    @property
    def program(self) -> Program:
        """The forward ops."""
        return self._job.program

    @property
    def training_program(self) -> Program:
        """The forward ops, the gradients and the updates."""
        return self._job.training_program()

    @property
    def scope(self) -> Scope:
        """The values of the parameters, and of the optimizers' state."""
        self._job.prepare()
        return self._job.scope

    @property
    def inputs(self) -> list[Var]:
        return [self.program[name] for name in self.program.input_names]

    @property
    def outputs(self) -> list[Var]:
        """What is computed unless `fetch` says otherwise."""
        return list(self._job.outputs)

    @outputs.setter
    def outputs(self, outputs: Fetch) -> None:
        self._job.outputs = [self.program[name] for name in fetched_names(outputs, self.program)]
        self._job.runners.clear()

    @property
    def parameters(self) -> dict[str, Var]:
        return self.program.parameters

    @property
    def table_rows(self) -> dict[str, int]:
        """How many ids each hashed table holds."""
        return self._job.prepare().table_rows()

    def __getitem__(self, name: str) -> Var:
        return self.program[name]

    def __enter__(self) -> Model:
        self.program.__enter__()
        return self

    def __exit__(self, *details: object) -> None:
        self.program.__exit__(*details)

    def minimize(self, loss: Var | str, *optimizers: Optimizer) -> None:
        """Sets what training does. After a second call the weights stay, and the optimizers start anew."""
        loss = self.program[fetched_names(loss, self.program)[0]]
        if "float" not in loss.dtype or math.prod(map(abs, loss.shape)) != 1 or -1 in loss.shape:
            raise Error(f"the loss must be one float, but is {loss}; take its .mean()")
        if not optimizers or not all(isinstance(optimizer, Optimizer) for optimizer in optimizers):
            raise TypeError("minimize takes the loss, and then optimizers such as oarlock.optim.Adam(0.001)")
        self._job.minimize(loss, optimizers)

    def __call__(self, /, *values: Any, fetch: Fetch | None = None, **named: Any) -> Any:
        """Runs one batch in test mode. Inputs come in order, by name, or as one dict.

        Returns the value of a single variable, or a list for several. Any number of threads may call.
        """
        job, key = self._job, tuple(fetch) if isinstance(fetch, list) else fetch
        known = job.runners.get(key) if job.revision == job.program._revision else None
        if known is None:
            known = job.runners[key] = job.test_runner(fetch)
        if len(values) == 1 and isinstance(values[0], dict):
            values, named = split_feeds(values, named)
        return known.call(values, named)

    def step(self, /, *values: Any, fetch: Fetch | None = None, **named: Any) -> Any:
        """Trains on one batch. Returns the loss as a float, or else `fetch`, which may name gradients."""
        job = self._job
        known = job.training_runner(job.loss_name() if fetch is None else fetch)
        result = known.step(*split_feeds(values, named), job.steps_done)
        job.steps_done += 1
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
        job = self._job
        training = job.training_program()
        watched = fetched_names(watch, job.program, training)
        data = _as_dataset(data, batch_size=batch_size, shuffle=shuffle)
        scored = eval if eval is None or isinstance(eval, Dataset) else data._like(eval)
        options = _core.FitOptions()
        set_options(options, epochs=epochs, patience=patience, monitor=monitor, log_every=log_every)
        set_options(options, checkpoint_every=checkpoint_every, checkpoint_keep=checkpoint_keep)
        options.set_metrics(fetched_names(metrics, job.program))
        if checkpoint is not None:
            options.checkpoint = as_path(checkpoint)
        else:
            options.first_epoch, options.first_step = job.epochs_done, job.steps_done
        if log_dir is not None:
            options.log_dir = as_path(log_dir)
        if on_nan == "skip":
            options.skip_nan()
        return Fit(job, watched, on_step, on_epoch, progress).run(data, scored, options)

    def evaluate(self, data: Any, metrics: Fetch = (), *, batch_size: int | None = None) -> dict[str, float]:
        """In test mode: the loss, the scores of `oarlock.metrics`, and the means of `metrics`."""
        job = self._job
        names = fetched_names(metrics, job.program)
        job.prepare()
        with job.open(_as_dataset(data, batch_size=batch_size), job.program, True) as rows:
            return _core.evaluate(
                job.scope._store, job.native(), rows, job.options._native(), job.tables(), names
            )

    def predict(self, data: Any, fetch: Fetch | None = None, *, batch_size: int | None = None) -> Any:
        """As a call, over every row of the data, in order."""
        job = self._job
        names, ready = job.fetched(fetch), job.prepare()
        data = _as_dataset(data, batch_size=batch_size)
        with job.open(data, job.program, True, job.needed_inputs(names)) as rows:
            results = _core.predict(job.scope._store, ready.test(), rows, job.options._native(), names)
        return results[0] if is_single(fetch, names) else results

    def explain(self, fetch: Fetch | None = None) -> str:
        """Each step of the plan with its kernel: for `fetch`, or else for training if there is a loss."""
        job = self._job
        ready, inputs, options = job.prepare(), job.program.input_names, job.options._native()
        if fetch is None and job.loss is not None:
            return _core.explain(ready.main(), inputs, [job.loss_name()], options, Purpose.train)
        return _core.explain(ready.test(), inputs, job.fetched(fetch), options, Purpose.predict)

    def save(self, folder: StrPath, *, data: Dataset | None = None, params: bool = True) -> None:
        """Writes a job, which `oarlock.load` and `oarlock train` take, with its values in FOLDER/params.

        data: the Dataset whose layout and batch size the job's descriptor gets.
        """
        storage.save(self._job, as_path(folder), data, params)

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
        storage.export(self._job, as_path(folder), self._job.fetched(fetch), data, combined)

    def load_params(self, path: StrPath) -> list[str]:
        """Replaces values by those in a folder or a combined file. Returns the names that a folder lacks."""
        return storage.load_params(self._job, as_path(path))

    def __repr__(self) -> str:
        sizes = [math.prod(var.shape) for var in self.parameters.values()]
        lines = [
            f"<Model of {len(self.program.ops)} ops and {len(sizes)} parameters with {sum(sizes):,} values>"
        ]
        return "\n".join(
            [*lines, *(f"  input {var}" for var in self.inputs), *(f"  output {var}" for var in self.outputs)]
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("a model cannot be pickled or copied; use model.save and oarlock.load")

    def _repr_svg_(self) -> str:
        return self.program._repr_svg_()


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
    model = Model(**options)
    storage.load(model._job, as_path(path), None if params is None else as_path(params))
    return model
