"""Writes a job for raw Criteo rows: a label, 13 counts and 26 words. usage: criteo_job.py FOLDER"""

import sys

import oarlock as ol
from oarlock import layers

IDS, WIDTH = 1_000_000, 8

with ol.Model() as model:
    # The inputs take a row's cells in order. Their options go into the job's descriptor.
    label = ol.input("label", dtype="int64")
    counts = ol.input("counts", 13, missing=0, log=True)
    words = [ol.input(f"C{i}", dtype="int64", ragged=True, hash_buckets=IDS) for i in range(1, 27)]
    vectors = [layers.sequence_pool(layers.embedding(ids, IDS, WIDTH, name="table")) for ids in words]
    hidden = layers.fc(layers.fc(layers.concat([*vectors, counts]), 128, "relu"), 64, "relu")
    logit = layers.fc(hidden, 1)
    model.outputs = chance = ol.ops.sigmoid(logit, name="chance")
    ol.metrics.auc(chance, label)
    loss = ol.losses.binary_cross_entropy(logit, label).named("loss")

model.minimize(loss, ol.optim.Adam(0.002, lazy=True))
model.save(sys.argv[1], params=False)
