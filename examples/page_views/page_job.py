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
import oarlock as ol
from oarlock import layers, ops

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


def slot_features(label: ol.Var) -> ol.Var:
    """The tables descend at a rate of 1, so a "gradient" of -[1, click] counts a show and its click."""
    click = label.astype("float32")
    increments = -layers.concat([click * 0 + 1, click])
    parts = []
    for slot in SLOTS:
        ids = ol.input(slot, dtype="int64", ragged=True)
        rows = layers.embedding(ids, IDS + 1, WIDTH, name=f"{slot}.table", init=ol.init.uniform(-0.1, 0.1))
        parts.append(ops.cvm(layers.sequence_pool(rows), increments))
    return layers.concat(parts)


def build() -> ol.Model:
    with ol.Model() as model:
        label = ol.input("label", dtype="int64")
        features = layers.data_norm(slot_features(label), prior_rows=100)
        offsets = ol.input("rank_offset", 2 * RANKS + 1, "int32")
        weights = ol.parameter("rank.w", [RANKS * RANKS * FEATURES, CONTEXT], ol.init.uniform(-0.1, 0.1))
        context = ops.rank_attention(features, offsets, weights, MaxRank=RANKS)
        logits = layers.fc(layers.fc([features, context], HIDDEN, "relu"), 2)
        ops.softmax(logits, name="chances")
        loss = ol.losses.cross_entropy(logits, label).named("loss")
    tables = ol.optim.SGD(1.0, parameters=[f"{slot}.table" for slot in SLOTS])
    model.minimize(loss, tables, ol.optim.Adagrad(0.03))
    return model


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
    build().save(folder, params=False)
    (folder / "data_feed.prototxt").write_text(DESCRIPTOR)
    (folder / "train.txt").write_text("".join(log_lines(arguments.pages)))


if __name__ == "__main__":
    main()
