"""An LSTM over reviews: a label, a tab, and words with spaces between.
usage: sentiment_lstm.py TRAIN EVAL"""

import sys

import oarlock as ol
from oarlock import layers

WORDS = 50_000

with ol.Model() as model:
    label = ol.input("label", dtype="int64")
    words = ol.input("words", dtype="int64", ragged=True, separator=" ", hash_buckets=WORDS)
    states = layers.lstm(layers.embedding(words, WORDS, 64), 64)
    logit = layers.fc(layers.dropout(layers.sequence_pool(states, "max"), 0.2), 1)
    chance = ol.ops.sigmoid(logit, name="chance")
    ol.metrics.accuracy(chance, label)
    model.minimize(ol.losses.binary_cross_entropy(logit, label), ol.optim.Adam(0.005, lazy=True, clip_norm=5))

model.fit(sys.argv[1], epochs=2, batch_size=64, shuffle=True)
print(model(words=["a good film", "a bad film"], fetch=chance))
print(model.evaluate(sys.argv[2]))
