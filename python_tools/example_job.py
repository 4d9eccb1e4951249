"""Writes a small click-prediction job, and generated data for it.

The net looks up and pools each slot's ids, joins them to some dense features, and ends in a softmax
over two classes. Clicks are drawn from hidden weights of the ids and features.
"""

from __future__ import annotations

import argparse
import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from program_text import DTYPE_CODES, Attribute, ProgramText, Slots

BACKWARD, OPTIMIZE, LOSS = 1, 2, 256
BUCKETS = 4095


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


def grad(name: str) -> str:
    return f"{name}@GRAD"


class Job:
    """Each layer notes its gradient ops, which `add_training` appends in reverse."""

    def __init__(self) -> None:
        self.main, self.startup = ProgramText(), ProgramText()
        self.parameters: dict[str, list[int]] = {}
        self.gradient_ops: list[tuple[str, Slots, Slots, dict[str, Attribute]]] = []

    def state(
        self, name: str, dims: list[int], value: float = 0.0, dtype: str = "FP32", spread: float = 0.0
    ) -> str:
        for program in (self.main, self.startup):
            program.var(name, dims, dtype, persistable=True)
        code = DTYPE_CODES[dtype]
        if spread:
            self.startup.op(
                "uniform_random", {}, {"Out": name}, shape=dims, dtype=code, min=-spread, max=spread
            )
        else:
            self.startup.op("fill_constant", {}, {"Out": name}, shape=dims, dtype=code, value=value)
        return name

    def parameter(self, name: str, dims: list[int], spread: float = 0.0) -> str:
        self.parameters[name] = dims
        return self.state(name, dims, spread=spread)

    def layer(
        self, kind: str, inputs: Slots, out: str, grads: Slots, slot: str = "Out", **attrs: Attribute
    ) -> str:
        self.main.op(kind, inputs, {slot: out}, **attrs)
        saved = {**inputs, slot: out, grad(slot): grad(out)}
        self.gradient_ops.append((f"{kind}_grad", saved, {grad(k): v for k, v in grads.items()}, attrs))
        return out

    def dense(self, name: str, x: str, inputs: int, outputs: int, activation: str) -> str:
        w = self.parameter(f"{name}.w", [inputs, outputs], math.sqrt(6 / (inputs + outputs)))
        b = self.parameter(f"{name}.b", [outputs])
        x = self.layer("mul", {"X": x, "Y": w}, f"{name}.product", {"X": grad(x), "Y": grad(w)})
        x = self.layer("elementwise_add", {"X": x, "Y": b}, f"{name}.sum", {"X": grad(x), "Y": grad(b)})
        return self.layer(activation, {"X": x}, name, {"X": grad(x)})

    def add_net(self, sizes: Sizes) -> None:
        table = self.parameter("table", [sizes.table_rows, sizes.width], 0.01)
        parts = []
        for slot in slot_names(sizes):
            ids = self.main.var(slot, [-1, 1], "INT64", lod=1)
            partial = self.main.var(f"{grad(table)}@{slot}", self.parameters[table], sparse=True)
            rows = self.layer(
                "lookup_table", {"W": table, "Ids": ids}, f"{slot}.rows", {"W": partial}, is_sparse=True
            )
            parts.append(
                self.layer("sequence_pool", {"X": rows}, f"{slot}.sum", {"X": grad(rows)}, pooltype="SUM")
            )
        parts.append(self.main.var("dense", [-1, sizes.dense]))
        x = self.layer("concat", {"X": parts}, "features", {"X": [grad(part) for part in parts]}, axis=1)
        inputs = sizes.slots * sizes.width + sizes.dense
        for index in range(sizes.layers):
            x, inputs = self.dense(f"hidden{index}", x, inputs, sizes.hidden, "relu"), sizes.hidden
        x = self.dense("chances", x, inputs, 2, "softmax")
        label = self.main.var("label", [-1, 1], "INT64")
        counts = {
            f"Stat{side}": self.state(f"auc.{side}", [1, BUCKETS + 1], dtype="INT64")
            for side in ("Pos", "Neg")
        }
        outputs = {"AUC": self.main.var("auc", [1], "FP64")} | {
            f"{slot}Out": name for slot, name in counts.items()
        }
        self.main.op(
            "auc", {"Predict": x, "Label": label, **counts}, outputs, num_thresholds=BUCKETS, slide_steps=0
        )
        x = self.layer("cross_entropy", {"X": x, "Label": label}, "losses", {"X": grad(x)}, slot="Y")
        self.layer("mean", {"X": x}, self.main.var("loss", [1]), {"X": grad(x)}, op_role=LOSS)

    def add_training(self, sizes: Sizes) -> None:
        seed = self.main.var(grad("loss"), [1])
        self.main.op("fill_constant", {}, {"Out": seed}, shape=[1], value=1.0, op_role=LOSS | BACKWARD)
        for kind, inputs, outputs, attrs in reversed(self.gradient_ops):
            self.main.op(kind, inputs, outputs, **{**attrs, "op_role": BACKWARD})
        total = self.main.var(grad("table"), self.parameters["table"], sparse=True)
        self.main.op(
            "sum", {"X": [f"{total}@{slot}" for slot in slot_names(sizes)]}, {"Out": total}, op_role=BACKWARD
        )
        rate = self.state("learning_rate", [1], 0.002)
        for name, dims in self.parameters.items():
            kept = {
                "Param": name,
                "Moment1": self.state(f"{name}.moment1", dims),
                "Moment2": self.state(f"{name}.moment2", dims),
                "Beta1Pow": self.state(f"{name}.beta1", [1], 0.9),
                "Beta2Pow": self.state(f"{name}.beta2", [1], 0.999),
            }
            outputs = {f"{slot}Out": variable for slot, variable in kept.items()}
            self.main.op(
                "adam",
                {**kept, "Grad": grad(name), "LearningRate": rate},
                outputs,
                lazy_mode=True,
                op_role=OPTIMIZE,
            )


def slot_names(sizes: Sizes) -> list[str]:
    return [f"slot{index}" for index in range(sizes.slots)]


def descriptor(sizes: Sizes) -> str:
    slots = ['name: "label" type: "uint64" is_dense: true shape: [-1, 1]']
    slots.append(f'name: "dense" type: "float" is_dense: true shape: [-1, {sizes.dense}]')
    slots += [f'name: "{name}" type: "uint64"' for name in slot_names(sizes)]
    lines = "".join(f"  slots {{ {slot} is_used: true }}\n" for slot in slots)
    return f'name: "MultiSlotDataFeed"\nbatch_size: {sizes.batch}\nmulti_slot_desc {{\n{lines}}}\n'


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
    job = Job()
    job.add_net(sizes)
    copy.deepcopy(job.main).save(folder / "test_program")
    job.add_training(sizes)
    job.main.save(folder / "main_program")
    job.startup.save(folder / "startup_program")
    (folder / "data_feed.prototxt").write_text(descriptor(sizes))
    random = np.random.default_rng(0)
    for name, count in (("train.txt", sizes.rows), ("eval.txt", sizes.eval_rows)):
        with (folder / name).open("w") as file:
            file.writelines(rows_of_text(sizes, count, random))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for field in fields(Sizes):
        parser.add_argument(f"--{field.name}", type=int, default=field.default)
    arguments = vars(parser.parse_args())
    write(arguments.pop("folder"), Sizes(**arguments))


if __name__ == "__main__":
    main()
