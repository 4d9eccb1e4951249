"""Trains with checkpoints, and predicts on 8 threads, for half an hour. Fails unless memory stays flat."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python_tools"))

import oarlock as ol
from oarlock import layers

OARLOCK = Path(__file__).resolve().parent.parent / "build/oarlock"
IDS, ROWS, THREADS = 20_000, 20_000, 8
MOST_GROWTH = 1.03  # from the second quarter of the run to the last


def write_job(folder: Path) -> None:
    with ol.Model() as model:
        label = ol.input("label", dtype="int64")
        words, tags = (ol.input(name, dtype="int64", ragged=True) for name in ("words", "tags"))
        text = layers.sequence_pool(layers.lstm(layers.embedding(words, IDS, 16), 16), "max")
        logit = layers.fc(
            layers.fc([text, layers.sequence_pool(layers.embedding(tags, IDS, 8))], 64, "relu"), 1
        )
        ol.metrics.auc(ol.ops.sigmoid(logit), label)
        model.minimize(ol.losses.binary_cross_entropy(logit, label), ol.optim.Adagrad(0.01))
    model.outputs = logit
    model.save(folder / "job", params=False)
    model.export(folder / "served")
    random = np.random.default_rng(0)
    with (folder / "rows.txt").open("w") as file:
        for _ in range(ROWS):
            lists = [random.integers(IDS, size=random.geometric(p) - 1) for p in (0.1, 0.3)]
            print(1, random.integers(2), *(word for ids in lists for word in (len(ids), *ids)), file=file)


def resident(process: int | str) -> float:
    """In MB."""
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1000


def predict(model: Callable[..., object], seed: int, end: float) -> int:
    random, calls = np.random.default_rng(seed), 0
    while time.monotonic() < end:
        lengths = random.integers(40, size=(2, random.integers(1, 200)))
        words, tags = (ol.ragged(random.integers(IDS, size=some.sum()), some) for some in lengths)
        model(words=words, tags=tags)
        calls += 1
    return calls


def is_flat(name: str, sizes: list[float]) -> bool:
    quarters = [max(quarter) for quarter in np.array_split(sizes, 4)]
    print(f"{name}: the most MB resident in each quarter:", *(f"{size:.1f}" for size in quarters))
    return bool(quarters[3] <= MOST_GROWTH * quarters[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(THREADS) as pool:
        folder = Path(scratch)
        write_job(folder)
        flags = "--data rows.txt --shuffle --epochs 100000000 --checkpoint kept --checkpoint_every 500"
        with (folder / "log").open("w") as log:
            trainer = subprocess.Popen(
                [OARLOCK, "train", "job", *flags.split()], cwd=folder, stdout=log, stderr=log
            )
        try:
            model, end = ol.load(folder / "served", threads=1), time.monotonic() + seconds
            calls = [pool.submit(predict, model, seed, end) for seed in range(THREADS)]
            sizes = []
            while time.monotonic() < end and trainer.poll() is None:
                sizes.append((resident(trainer.pid), resident("self")))
                time.sleep(1)
            if trainer.poll() is not None:
                sys.exit(f"training ended early:\n{(folder / 'log').read_text()[-1000:]}")
        finally:
            trainer.terminate()
            trainer.wait()
        print(
            sum(count.result() for count in calls),
            "calls; the last saved was",
            max(folder.glob("kept/checkpoint-*")).name,
        )
    training, prediction = map(list, zip(*sizes, strict=True))
    sys.exit(0 if is_flat("training", training) & is_flat("prediction", prediction) else "memory grew")


if __name__ == "__main__":
    main()
