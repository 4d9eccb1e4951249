"""What `Model.fit` reports, as it goes and at the end."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from ._core import RowAccount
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


class Reporter:
    """Takes the native loop's calls. A true result asks the loop to stop."""

    def __init__(
        self,
        loss: str,
        watch: list[str],
        on_step: Callable[[Step], object] | None,
        on_epoch: Callable[[Epoch], object] | None,
        progress: bool,
    ) -> None:
        self.epochs: list[Epoch] = []
        self._loss, self._watch, self._on_step, self._on_epoch = loss, watch, on_step, on_epoch
        self._progress = progress
        self.draws = progress and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._steps = self._drawn = 0

    def step(self, epoch: int, rows: int, values: list[Any]) -> bool:
        self._steps += 1
        watched = dict(zip(self._watch, values[1:], strict=True))
        return _asks_to_stop(self._on_step, Step(self._steps, epoch, rows, float(values[0].mean()), watched))

    def epoch(
        self, number: int, rows: RowAccount, rate: float, means: dict[str, float], scores: dict[str, float]
    ) -> bool:
        self.epochs.append(
            Epoch(number, rows, rate, means[self._loss], {name: means[name] for name in self._watch}, scores)
        )
        self.erase()
        if self._progress:
            print(self.epochs[-1], file=sys.stderr, flush=True)
        return _asks_to_stop(self._on_epoch, self.epochs[-1])

    def draw(self, share: float, rows: int) -> None:
        share = min(max(share, 0), 1)
        line = f"[{'#' * int(share * _BAR):{_BAR}}] {share:4.0%}  {rows} rows"
        self._drawn = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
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
