"""DeepFM on Criteo's format: a label and 39 fields, separated by tabs. usage: deepfm.py TRAIN EVAL"""

import sys

import oarlock as ol
from oarlock import layers

IDS, WIDTH = 100_000, 10


def look_up(fields: list[ol.Var], table: str, width: int) -> list[ol.Var]:
    """A row for each field; an empty cell gives zeros."""
    return [layers.sequence_pool(layers.embedding(ids, IDS, width, name=table)) for ids in fields]


with ol.Model() as model:
    label = ol.input("label", dtype="int64")
    fields = [ol.input(f"field{i}", dtype="int64", ragged=True, hash_buckets=IDS) for i in range(39)]
    linear = layers.concat(look_up(fields, "weights", 1)).sum(1, keepdims=True)
    joined = layers.concat(look_up(fields, "factors", WIDTH))
    factors = joined.reshape(-1, len(fields), WIDTH)
    pairs = 0.5 * (factors.sum(1) ** 2 - (factors**2).sum(1)).sum(1, keepdims=True)
    deep = layers.fc(layers.fc(layers.fc(joined, 64, "relu"), 64, "relu"), 1)
    logit = linear + pairs + deep
    chance = ol.ops.sigmoid(logit, name="chance")
    ol.metrics.auc(chance, label)
    model.minimize(ol.losses.binary_cross_entropy(logit, label), ol.optim.Adam(0.002, lazy=True))

if __name__ == "__main__":
    model.fit(sys.argv[1], batch_size=128)
    print(model.evaluate(sys.argv[2]))
