"""One call of `Model.fit`, and what it reports as it goes and at the end."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import RowAccount
from .data import Dataset
from .job import Job
from .values import Array

_BAR = 20


class Stop(Exception):
    """A callback raises this to end `fit`, which then returns as usual."""


@dataclasses.dataclass(frozen=True)
class Step:
    number: int
    """From 1, over the whole call."""
    epoch: int
    rows: int
    loss: float
    values: dict[str, Any]
    """Of the variables in `watch`."""


@dataclasses.dataclass(frozen=True)
class Epoch:
    number: int
    rows: RowAccount
    rows_per_second: float
    loss: float
    means: dict[str, float]
    """Of the variables in `watch`."""
    eval: dict[str, float]

    def __str__(self) -> str:
        scores = {"loss": self.loss, **self.means} | {
            f"eval {name}": score for name, score in self.eval.items()
        }
        line = f"epoch {self.number}  {self.rows_per_second:.0f} rows/s" + "".join(
            f"  {name} {score:.5f}" for name, score in scores.items()
        )
        return line if self.rows.read == self.rows.used else f"{line}  ({self.rows})"


@dataclasses.dataclass(frozen=True)
class History:
    epochs: list[Epoch]
    losses: Array
    """At each step."""
    watched: dict[str, Array]
    """The mean of each variable in `watch`, at each step."""
    rows: RowAccount
    seconds: float
    """Without evaluation and checkpoints."""
    skipped_steps: int
    best_epoch: int | None
    """With `patience`, the epoch whose parameters the model now has."""

    def __repr__(self) -> str:
        return "\n".join([f"<History of {len(self.losses)} steps: {self.rows}>", *map(str, self.epochs)])


class Fit:
    """Runs the native loop and takes its calls. A true result asks the loop to stop."""

    def __init__(
        self,
        job: Job,
        watch: list[str],
        on_step: Callable[[Step], object] | None,
        on_epoch: Callable[[Epoch], object] | None,
        progress: bool,
    ) -> None:
        self._epochs: list[Epoch] = []
        self._job, self._loss = job, job.loss_name()
        self._watch, self._on_step, self._on_epoch = watch, on_step, on_epoch
        self._progress = progress
        self._draws = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._steps = self._drawn = 0

    def run(self, data: Dataset, scored: Dataset | None, options: _core.FitOptions) -> History:
        job, training, names = self._job, self._job.training_program(), [self._loss, *self._watch]
        options.watch = list(dict.fromkeys(names))
        options.fetch = names if self._on_step else []
        with contextlib.ExitStack() as stack:
            stack.callback(self._erase)
            held_out = None if scored is None else stack.enter_context(job.open(scored, training, True))
            opened = stack.enter_context(job.open(data, training, False))
            job.prepare()
            rows, seconds, means, skipped, best = _core.fit(
                job.scope._store,
                job.native(),
                opened,
                held_out,
                job.options._native(),
                job.tables(),
                options,
                self._step if self._on_step else None,
                self._epoch,
                self._draw if self._draws else None,
            )
        job.epochs_done += options.epochs
        job.steps_done += len(means[self._loss])
        watched = {name: means[name] for name in self._watch}
        return History(self._epochs, means[self._loss], watched, rows, seconds, skipped, best or None)

    def _step(self, epoch: int, rows: int, values: list[Any]) -> bool:
        self._steps += 1
        watched = dict(zip(self._watch, values[1:], strict=True))
        return _asks_to_stop(self._on_step, Step(self._steps, epoch, rows, float(values[0].mean()), watched))

    def _epoch(
        self, number: int, rows: RowAccount, rate: float, means: dict[str, float], scores: dict[str, float]
    ) -> bool:
        self._epochs.append(
            Epoch(number, rows, rate, means[self._loss], {name: means[name] for name in self._watch}, scores)
        )
        self._erase()
        if self._progress:
            print(self._epochs[-1], file=sys.stderr, flush=True)
        return _asks_to_stop(self._on_epoch, self._epochs[-1])

    def _draw(self, share: float, rows: int) -> None:
        share = min(max(share, 0), 1)
        line = f"[{'#' * int(share * _BAR):{_BAR}}] {share:4.0%}  {rows} rows"
        self._drawn = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def _erase(self) -> None:
        if self._drawn:
            print(f"\r{' ' * self._drawn}\r", end="", file=sys.stderr, flush=True)
        self._drawn = 0


def _asks_to_stop(callback: Callable[[Any], object] | None, event: object) -> bool:
    try:
        if callback is not None:
            callback(event)
    except Stop:
        return True
    return False
