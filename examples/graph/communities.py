"""Writes a job that learns node embeddings from random walks, and a graph to learn them from.

Users and items fall into communities, and most of a user's edges stay inside its own. The loss asks
each node of a batch to tell its partner on the walk from the partners of the other nodes.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import oarlock as ol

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


def write(folder: Path) -> None:
    with ol.Model() as model:
        pairs, show = ol.input("pairs", 2, "int64"), ol.input("show", 2, "int64")
        both = ol.layers.embedding(pairs, USERS + ITEMS, WIDTH, name="table", init=ol.init.uniform(-0.1, 0.1))
        embedding, partner = ol.ops.unstack(both, axis=1)
        scores = ol.ops.matmul_v2(embedding.named("embedding"), partner, trans_y=True)
        # Row i's partner is in column i. `show` is all ones, so summing it counts the rows.
        label = ol.ops.cumsum(show[:, :1], axis=0, exclusive=True)
        model.minimize(ol.losses.cross_entropy(scores, label).named("loss"), ol.optim.SGD(5.0))
    model.save(folder, params=False)
    model.program.save(folder / "embed_program")
    for name, training in (("data_feed", "true"), ("nodes", "false")):
        (folder / f"{name}.prototxt").write_text(DESCRIPTOR.replace("TRAINING", training))
    write_edges(folder / "user2item.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write(parser.parse_args().folder)


if __name__ == "__main__":
    main()
