"""A small model and rows for it, which the tests share."""

import numpy as np
import oarlock as ol
from oarlock import layers


def click_model(optimizer=None, rows=100, dropout=0.0, **options):
    with ol.Model(**options) as model:
        label = ol.input("label", dtype="int64")
        price = ol.input("price", 2)
        items = ol.input("items", dtype="int64", ragged=True)
        seen = layers.sequence_pool(layers.embedding(items, rows, 4, name="table")).named("seen")
        hidden = layers.fc([seen, price], 16, "tanh", name="hidden")
        logit = layers.fc(layers.dropout(hidden, dropout) if dropout else hidden, 1, name="top").named(
            "logit"
        )
        model.outputs = ol.ops.sigmoid(logit, name="chance")
        ol.metrics.auc(model["chance"], label)
        loss = ol.losses.binary_cross_entropy(logit, label).named("loss")
    model.minimize(loss, optimizer or ol.optim.Adam(0.03, lazy=True))
    return model


def click_rows(count=1000, seed=0):
    random = np.random.default_rng(seed)
    items = [random.integers(100, size=length).tolist() for length in random.integers(4, size=count)]
    label = np.array([min(ids, default=99) < 30 for ids in items], np.int64)
    return {"label": label, "price": random.random((count, 2), np.float32), "items": items}


def same_values(first, second):
    return set(first.scope) == set(second.scope) and all(
        np.array_equal(first.scope[name], second.scope[name]) for name in first.scope
    )
