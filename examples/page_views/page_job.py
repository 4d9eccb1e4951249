"""Writes a job that predicts clicks on the ads of a page, and generated logs for it.

Each line of the logs starts with a log key, which holds the ad's rank and its page's search id.
The net turns each id's shows and clicks into features (cvm), normalises them (data_norm), and lets
an ad see the others on its page (rank_attention). In the logs, good neighbours take clicks away.

    PYTHONPATH=python_tools .deps/build/bin/python examples/page_views/page_job.py pages
    build/oarlock train pages --data pages/train.txt --merge_pages
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from example_job import BACKWARD, LOSS, OPTIMIZE, Job, grad

SLOTS = ("user", "ad")
IDS, RANKS, CMATCH = 200, 3, 222
WIDTH = 8  # of a table's row: shows, clicks, and an embedding
FEATURES, CONTEXT, HIDDEN = len(SLOTS) * WIDTH, 16, 32

DESCRIPTOR = """name: "PaddleBoxDataFeed"
parse_logkey: true
rank_offset: "rank_offset"
pv_batch_size: 64
multi_slot_desc {
  slots { name: "label" type: "uint64" is_dense: true shape: [-1, 1] is_used: true }
  slots { name: "user" type: "uint64" is_used: true }
  slots { name: "ad" type: "uint64" is_used: true }
}
"""


def add_slots(job: Job, label: str) -> str:
    """The tables descend at a rate of 1, so a "gradient" of -[1, click] counts a show and its click."""
    job.main.op("cast", {"X": label}, {"Out": "click"}, out_dtype=5)
    job.main.op("scale", {"X": "click"}, {"Out": "show"}, scale=0.0, bias=1.0)
    job.main.op("concat", {"X": ["show", "click"]}, {"Out": "counts"}, axis=1)
    job.main.op("scale", {"X": "counts"}, {"Out": "increments"}, scale=-1.0)
    parts = []
    for slot in SLOTS:
        table = job.state(f"{slot}.table", [IDS + 1, WIDTH], spread=0.1)
        job.main.var(grad(table), [IDS + 1, WIDTH], sparse=True)
        ids = job.main.var(slot, [-1, 1], "INT64", lod=1)
        x = job.layer(
            "lookup_table", {"W": table, "Ids": ids}, f"{slot}.rows", {"W": grad(table)}, is_sparse=True
        )
        x = job.layer("sequence_pool", {"X": x}, f"{slot}.sum", {"X": grad(x)}, pooltype="SUM")
        parts.append(job.layer("cvm", {"X": x, "CVM": "increments"}, f"{slot}.cvm", {"X": grad(x)}, slot="Y"))
    return job.layer("concat", {"X": parts}, "joined", {"X": [grad(part) for part in parts]}, axis=1)


def add_data_norm(job: Job, x: str) -> tuple[str, list[str]]:
    """Returns the result, and the statistics."""
    start = {"BatchSize": 100.0, "BatchSum": 0.0, "BatchSquareSum": 100.0}
    inputs = {"X": x} | {slot: job.state(f"norm.{slot}", [FEATURES], value) for slot, value in start.items()}
    saved = {slot: job.main.var(f"norm.{slot}", [FEATURES]) for slot in ("Means", "Scales")}
    job.main.op("data_norm", inputs, {"Y": "features", **saved})
    grads = {grad(slot): grad(name) for slot, name in inputs.items()}
    job.gradient_ops.append(("data_norm_grad", {**inputs, **saved, grad("Y"): grad("features")}, grads, {}))
    return "features", [inputs[slot] for slot in start]


def add_page_context(job: Job, x: str) -> str:
    """Puts what an ad's page says beside its own features."""
    direct, attended = f"{grad(x)}@direct", f"{grad(x)}@attended"
    job.gradient_ops.append(("sum", {"X": [direct, attended]}, {"Out": grad(x)}, {}))
    weights = job.parameter("rank.w", [RANKS * RANKS * FEATURES, CONTEXT], 0.1)
    offsets = job.main.var("rank_offset", [-1, 2 * RANKS + 1], "INT32")
    inputs = {"X": x, "RankOffset": offsets, "RankParam": weights}
    context = job.layer(
        "rank_attention", inputs, "context", {"X": attended, "RankParam": grad(weights)}, MaxRank=RANKS
    )
    return job.layer("concat", {"X": [x, context]}, "both", {"X": [direct, grad(context)]}, axis=1)


def add_updates(job: Job, statistics: list[str]) -> None:
    main = job.main
    main.op(
        "fill_constant",
        {},
        {"Out": main.var(grad("loss"), [1])},
        shape=[1],
        value=1.0,
        op_role=LOSS | BACKWARD,
    )
    for kind, inputs, outputs, attrs in reversed(job.gradient_ops):
        main.op(kind, inputs, outputs, **{**attrs, "op_role": BACKWARD})
    one, rate = job.state("table_rate", [1], 1.0), job.state("learning_rate", [1], 0.03)
    for table in (f"{slot}.table" for slot in SLOTS):
        main.op(
            "sgd",
            {"Param": table, "Grad": grad(table), "LearningRate": one},
            {"ParamOut": table},
            op_role=OPTIMIZE,
        )
    for name, dims in job.parameters.items():
        kept = {"Param": name, "Moment": job.state(f"{name}.moment", dims)}
        updated = {f"{slot}Out": variable for slot, variable in kept.items()}
        main.op("adagrad", {**kept, "Grad": grad(name), "LearningRate": rate}, updated, op_role=OPTIMIZE)
    for name in statistics:
        main.op("scale", {"X": name}, {"Out": f"{name}.faded"}, scale=0.99, op_role=OPTIMIZE)
        main.op("sum", {"X": [f"{name}.faded", grad(name)]}, {"Out": name}, op_role=OPTIMIZE)


def build() -> Job:
    job = Job()
    label = job.main.var("label", [-1, 1], "INT64")
    x, statistics = add_data_norm(job, add_slots(job, label))
    x = job.dense("hidden", add_page_context(job, x), FEATURES + CONTEXT, HIDDEN, "relu")
    x = job.dense("chances", x, HIDDEN, 2, "softmax")
    x = job.layer("cross_entropy", {"X": x, "Label": label}, "losses", {"X": grad(x)}, slot="Y")
    job.layer("mean", {"X": x}, job.main.var("loss", [1]), {"X": grad(x)}, op_role=LOSS)
    add_updates(job, statistics)
    return job


def log_lines(pages: int) -> Iterator[str]:
    random = np.random.default_rng(0)
    appetite, quality = random.normal(0, 0.5, IDS + 1), random.normal(0, 1, IDS + 1)
    for search_id in range(1, pages + 1):
        user, *ads = random.integers(1, IDS + 1, random.integers(2, RANKS + 2)).tolist()
        for rank, ad in enumerate(ads, 1):
            rivals = quality[ads].sum() - quality[ad]
            score = appetite[user] + quality[ad] - 1.5 * rivals - 0.5 * rank
            click = int(random.logistic() < score)
            yield f"1 {CMATCH:014x}{rank:02x}{search_id:016x} 1 {click} 1 {user} 1 {ad}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pages", type=int, default=40_000)
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    job = build()
    job.main.save(folder / "main_program")
    job.startup.save(folder / "startup_program")
    (folder / "data_feed.prototxt").write_text(DESCRIPTOR)
    (folder / "train.txt").write_text("".join(log_lines(arguments.pages)))


if __name__ == "__main__":
    main()
