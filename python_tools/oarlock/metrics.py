"""Scores that `Model.evaluate` reports, each computed exactly over all of its rows."""

from __future__ import annotations

from . import ops
from .losses import as_column
from .program import current
from .sources import parameter
from .var import Var

__all__ = ["accuracy", "auc", "chunk_f1"]

_THRESHOLDS = 4095


def auc(chance: Var, label: Var) -> Var:
    """Reports auc and log_loss. `chance` is that of label 1, or a column for each of two classes.

    The variable holds the AUC of all rows trained on so far, from a histogram.
    """
    with current(chance, label) as program:
        name = program._unique("auc")
        counts = [
            parameter(f"{name}.{side}", [1, _THRESHOLDS + 1], 0, dtype="int64", trainable=False)
            for side in ("positive", "negative")
        ]
    return ops.call(
        "auc",
        as_column(chance),
        as_column(label).astype("int64"),
        *counts,
        num_thresholds=_THRESHOLDS,
        slide_steps=0,
        name=name,
    )


def accuracy(scores: Var, label: Var, k: int = 1) -> Var:
    """Reports accuracy: how often the label is among the k best. A lone score is the chance of label 1."""
    scores = as_column(scores)
    if scores.shape[-1] == 1:
        scores = ops.call("concat", [1 - scores, scores], axis=1)
    best = ops.call("top_k", scores, k=k)
    return ops.call("accuracy", best, best.outputs["Indices"], as_column(label).astype("int64"))


def chunk_f1(predicted: Var, tags: Var, scheme: str = "IOB", types: int = 1) -> Var:
    """Reports the precision, recall and f1 of whole chunks.

    A tag is type * (letters of the scheme) + letter, and the next number is outside any chunk. The
    letters of IOB, IOE and IOBES are BI, IE and BIES; "plain" has one.
    """
    precision = ops.call("chunk_eval", predicted, tags, chunk_scheme=scheme, num_chunk_types=types)
    f1: Var = precision.outputs["F1-Score"]
    return f1
