"""Writes a small click-prediction job, and generated data for it.

The net looks up and pools each slot's ids, joins them to some dense features, and ends in a softmax
over two classes. Clicks are drawn from hidden weights of the ids and features.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import oarlock as ol
from oarlock import layers


@dataclass(frozen=True)
class Sizes:
    slots: int = 8
    most_ids: int = 3
    dense: int = 4
    table_rows: int = 20_000
    width: int = 8
    hidden: int = 128
    layers: int = 2
    batch: int = 256
    rows: int = 200_000
    eval_rows: int = 20_000


def build(sizes: Sizes) -> ol.Model:
    with ol.Model() as model:
        label, dense = ol.input("label", dtype="int64"), ol.input("dense", sizes.dense)
        parts = []
        for slot in range(sizes.slots):
            ids = ol.input(f"slot{slot}", dtype="int64", ragged=True)
            rows = layers.embedding(
                ids, sizes.table_rows, sizes.width, name="table", init=ol.init.uniform(-0.01, 0.01)
            )
            parts.append(layers.sequence_pool(rows.named(f"slot{slot}.rows")).named(f"slot{slot}.sum"))
        x = layers.concat([*parts, dense]).named("features")
        for index in range(sizes.layers):
            x = layers.fc(x, sizes.hidden, "relu", name=f"hidden{index}").named(f"hidden{index}")
        chances = layers.fc(x, 2, "softmax", name="chances").named("chances")
        ol.metrics.auc(chances, label).named("auc")
        loss = ol.ops.mean(ol.ops.cross_entropy(chances, label, name="losses"), name="loss")
    model.minimize(loss, ol.optim.Adam(0.002, lazy=True))
    return model


def rows_of_text(sizes: Sizes, count: int, random: np.random.Generator) -> Iterator[str]:
    """As in real logs, an id's frequency falls with its rank, and frequent ids lie all over the table."""
    ranks = np.exp(
        random.uniform(0, math.log(sizes.table_rows), (count, sizes.slots, sizes.most_ids))
    ).astype(np.int64)
    ids = (ranks * 2_654_435_761 + np.arange(sizes.slots)[:, None] * 40_503) % sizes.table_rows
    lengths = random.integers(1, sizes.most_ids + 1, (count, sizes.slots))
    dense = random.random((count, sizes.dense)).round(3)
    weights = np.sin(ids * 12.9898) * (np.arange(sizes.most_ids) < lengths[..., None])
    scores = 2 * weights.sum((1, 2)) / math.sqrt(sizes.slots * sizes.most_ids) + 2 * dense[:, 0] - 2
    clicks = random.random(count) < 1 / (1 + np.exp(-scores))
    for click, features, row_ids, row_lengths in zip(
        clicks, dense.tolist(), ids.tolist(), lengths.tolist(), strict=True
    ):
        words = [1, int(click), sizes.dense, *features]
        for slot_ids, length in zip(row_ids, row_lengths, strict=True):
            words += [length, *slot_ids[:length]]
        yield " ".join(map(str, words)) + "\n"


def write(folder: Path, sizes: Sizes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for name, count in (("train.txt", sizes.rows), ("eval.txt", sizes.eval_rows)):
        with (folder / name).open("w") as file:
            file.writelines(rows_of_text(sizes, count, random))
    build(sizes).save(folder, data=ol.Dataset(folder / "train.txt", batch_size=sizes.batch), params=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for field in fields(Sizes):
        parser.add_argument(f"--{field.name}", type=int, default=field.default)
    arguments = vars(parser.parse_args())
    write(arguments.pop("folder"), Sizes(**arguments))


if __name__ == "__main__":
    main()
