"""A BiGRU-CRF that finds names. A line is words, a tab, and a tag for each: 0 begins a name, 1 is inside
one, and 2 is outside. usage: tagger.py TRAIN EVAL"""

import sys

import oarlock as ol
from oarlock import layers

WORDS, TAGS = 20_000, 3

with ol.Model() as model:
    words = ol.input("words", dtype="int64", ragged=True, separator=" ", hash_buckets=WORDS)
    tags = ol.input("tags", dtype="int64", ragged=True, separator=" ")
    rows = layers.embedding(words, WORDS, 32)
    scores = layers.fc([layers.gru(rows, 32), layers.gru(rows, 32, reverse=True)], TAGS)
    found = layers.crf_decode(scores)
    ol.metrics.chunk_f1(found, tags, "IOB")
    model.minimize(ol.losses.crf(scores, tags), ol.optim.Adam(0.01, lazy=True))

model.fit(sys.argv[1], epochs=2, batch_size=32, shuffle=True)
print(model(words=["w3 mr n7 n2 w9"], fetch=found).tolist())
print(model.evaluate(sys.argv[2]))
