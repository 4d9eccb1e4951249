"""Trains and calls click and text models of many widths and batch sizes, to show any cliff between them."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python_tools"))

import oarlock as ol
from oarlock import layers

BATCHES = (1, 7, 64, 500, 8192)
SECONDS = 0.3
IDS = 50_000
random = np.random.default_rng(0)


def ids(rows: int, most: int) -> ol.Tensor:
    """An id's frequency falls with its rank."""
    lengths = random.integers(1, most + 1, rows)
    return ol.ragged(np.exp(random.uniform(0, np.log(IDS), lengths.sum())).astype(np.int64), lengths)


def rate(work: Callable[[dict[str, Any]], object], batches: list[dict[str, Any]]) -> float:
    work(batches[0])
    start = time.perf_counter()
    for count, batch in enumerate(itertools.cycle(batches), 1):
        work(batch)
        if time.perf_counter() - start > SECONDS:
            return count * len(batch["label"]) / (time.perf_counter() - start)
    raise AssertionError


def measure(title: str, slots: int, most: int, net: Callable[[list[ol.Var]], ol.Var], optimizer: Any) -> None:
    with ol.Model() as model:
        names = [f"slot{i}" for i in range(slots)]
        logit = layers.fc(net([ol.input(name, dtype="int64", ragged=True) for name in names]), 1)
        model.minimize(ol.losses.binary_cross_entropy(logit, ol.input("label", dtype="int64")), optimizer)
    model.outputs = logit
    sets = [
        [
            {name: ids(rows, most) for name in names} | {"label": random.integers(2, size=(rows, 1))}
            for _ in range(4)
        ]
        for rows in BATCHES
    ]
    for way, work in (("train", model.step), ("call", model)):
        print(f"{title:28}{way:6}", *(f"{rate(work, batches):11,.0f}" for batches in sets), flush=True)


def click_net(width: int, hidden: tuple[int, ...]) -> Callable[[list[ol.Var]], ol.Var]:
    def net(slots: list[ol.Var]) -> ol.Var:
        x = layers.concat(
            [layers.sequence_pool(layers.embedding(one, IDS, width, name="table")) for one in slots]
        )
        for size in hidden:
            x = layers.fc(x, size, "relu")
        return x

    return net


def text_net(layer: Callable[[ol.Var, int], ol.Var], size: int) -> Callable[[list[ol.Var]], ol.Var]:
    return lambda slots: layers.sequence_pool(layer(layers.embedding(slots[0], IDS, size), size), "max")


def main() -> None:
    print(f"{'rows a second, by batch size':34}", *(f"{rows:11}" for rows in BATCHES))
    for width, hidden, optimizer in (
        (16, (512, 256), ol.optim.Adam(0.001, lazy=True)),
        (13, (401, 207), ol.optim.Adagrad(0.01)),
        (7, (50, 33), ol.optim.SGD(0.01)),
        (16, (512, 256), ol.optim.Momentum(0.01)),
    ):
        measure(f"{width} {hidden} {type(optimizer).__name__}", 20, 3, click_net(width, hidden), optimizer)
    kinds: list[Callable[[ol.Var, int], ol.Var]] = [layers.lstm, layers.gru, layers.sequence_conv]
    for layer, size in itertools.product(kinds, (64, 101, 256)):
        measure(f"{layer.__name__} {size}", 1, 20, text_net(layer, size), ol.optim.Adagrad(0.01))


if __name__ == "__main__":
    main()
