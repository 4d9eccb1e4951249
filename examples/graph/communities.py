"""Writes a job that learns node embeddings from random walks, and a graph to learn them from.

Users and items fall into communities, and most of a user's edges stay inside its own. The loss asks
each node of a batch to tell its partner on the walk from the partners of the other nodes.
"""

from __future__ import annotations

import argparse
import copy
from pathlib import Path

import numpy as np
from example_job import BACKWARD, LOSS, OPTIMIZE, Job, grad

USERS, ITEMS, COMMUNITIES = 600, 400, 4
EDGES_PER_USER, SHARE_INSIDE = 10, 0.8
WIDTH = 16

DESCRIPTOR = """batch_size: 128
multi_slot_desc {
  slots { name: "pairs" type: "uint64" is_dense: true is_used: true shape: [-1, 2] }
  slots { name: "show" type: "uint64" is_dense: true is_used: true shape: [-1, 2] }
}
graph_config {
  meta_path: "user2item-item2user;item2user-user2item"
  symmetry: true
  weighted_sample: true
  walk_len: 10
  window: 3
  gpu_graph_training: TRAINING
}
"""


def write_edges(path: Path) -> None:
    """Items are numbered after users, and a node's community is its id modulo COMMUNITIES."""
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(USERS), EDGES_PER_USER)
    inside = random.random(users.size) < SHARE_INSIDE
    communities = np.where(inside, users, random.integers(COMMUNITIES, size=users.size)) % COMMUNITIES
    items = USERS + random.integers(ITEMS // COMMUNITIES, size=users.size) * COMMUNITIES + communities
    np.savetxt(path, np.stack([users, items, random.integers(1, 4, users.size)], 1), "%d", "\t")


def add_net(job: Job) -> None:
    table = job.parameter("table", [USERS + ITEMS, WIDTH], 0.1)
    job.main.var(grad(table), job.parameters[table], sparse=True)
    pairs = job.main.var("pairs", [-1, 2], "INT64")
    both = job.layer(
        "lookup_table_v2", {"W": table, "Ids": pairs}, "both", {"W": grad(table)}, is_sparse=True
    )
    job.main.op("unstack", {"X": both}, {"Y": ["embedding", "partner"]}, axis=1, num=2)
    job.gradient_ops.append(
        ("stack", {"X": [grad("embedding"), grad("partner")]}, {"Y": grad(both)}, {"axis": 1})
    )


def add_loss(job: Job) -> None:
    sides = {"X": "embedding", "Y": "partner"}
    scores = job.layer(
        "matmul_v2", sides, "scores", {slot: grad(name) for slot, name in sides.items()}, trans_y=True
    )
    # Row i's partner is in column i. `show` is all ones, so summing it counts the rows.
    show, ones, label = (
        job.main.var(name, [-1, width], "INT64") for name, width in (("show", 2), ("ones", 1), ("label", 1))
    )
    job.main.op("slice", {"Input": show}, {"Out": ones}, axes=[1], starts=[0], ends=[1])
    job.main.op("cumsum", {"X": ones}, {"Out": label}, axis=0, exclusive=True)
    chances = job.layer("softmax", {"X": scores}, "chances", {"X": grad(scores)})
    losses = job.layer(
        "cross_entropy", {"X": chances, "Label": label}, "losses", {"X": grad(chances)}, slot="Y"
    )
    job.layer("mean", {"X": losses}, job.main.var("loss", [1]), {"X": grad(losses)}, op_role=LOSS)


def add_training(job: Job) -> None:
    seed = job.main.var(grad("loss"), [1])
    job.main.op("fill_constant", {}, {"Out": seed}, shape=[1], value=1.0, op_role=LOSS | BACKWARD)
    for kind, inputs, outputs, attrs in reversed(job.gradient_ops):
        job.main.op(kind, inputs, outputs, **{**attrs, "op_role": BACKWARD})
    inputs = {"Param": "table", "Grad": grad("table"), "LearningRate": job.state("learning_rate", [1], 5.0)}
    job.main.op("sgd", inputs, {"ParamOut": "table"}, op_role=OPTIMIZE)


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    job = Job()
    add_net(job)
    copy.deepcopy(job.main).save(folder / "embed_program")
    add_loss(job)
    add_training(job)
    job.main.save(folder / "main_program")
    job.startup.save(folder / "startup_program")
    for name, training in (("data_feed", "true"), ("nodes", "false")):
        (folder / f"{name}.prototxt").write_text(DESCRIPTOR.replace("TRAINING", training))
    write_edges(folder / "user2item.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write(parser.parse_args().folder)


if __name__ == "__main__":
    main()
