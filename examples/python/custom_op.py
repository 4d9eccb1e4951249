"""Compiles an op, and trains through it. The label depends on the last of the items that a user saw,
which a sum cannot tell apart from the others, and a sum with decay can."""

from pathlib import Path

import numpy as np
import oarlock as ol
from oarlock import layers

ol.load_ops(Path(__file__).parent.parent / "sequence_decay/decay.cc")

with ol.Model() as model:
    label = ol.input("label", dtype="int64")
    items = ol.input("items", dtype="int64", ragged=True)
    decayed = ol.ops.sequence_decay(layers.embedding(items, 50, 8), rate=0.3)
    logit = layers.fc(layers.sequence_pool(decayed, "last"), 1)
    ol.metrics.auc(ol.ops.sigmoid(logit), label)
    model.minimize(ol.losses.binary_cross_entropy(logit, label), ol.optim.Adam(0.02))

random = np.random.default_rng(0)
seen = [random.integers(50, size=length) for length in random.integers(1, 9, 6000)]
labels = [int(row[-1] % 2) for row in seen]
model.fit({"items": seen[:5000], "label": labels[:5000]}, epochs=2)
print(model.evaluate({"items": seen[5000:], "label": labels[5000:]}))
