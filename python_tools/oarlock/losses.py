"""Each is the mean over the batch. `weight` multiplies each row's loss, and `mean=False` keeps the rows."""

from __future__ import annotations

from . import ops
from ._core import Error
from .layers import crf_transitions
from .var import Var

__all__ = ["binary_cross_entropy", "crf", "cross_entropy", "squared_error"]


def as_column(var: Var) -> Var:
    return var.reshape(-1, 1) if len(var.shape) == 1 else var


def _paired(predicted: Var, wanted: Var) -> tuple[Var, Var]:
    predicted, wanted = as_column(predicted), as_column(wanted)
    if len(predicted.shape) != len(wanted.shape) or any(
        -1 not in sizes and sizes[0] != sizes[1] for sizes in zip(predicted.shape, wanted.shape, strict=True)
    ):
        raise Error(f"each prediction needs one label, but they are {predicted} and {wanted}")
    return predicted, wanted.astype(predicted.dtype)


def _require_logits(logits: Var) -> None:
    for op in logits.program.ops:
        if op.type in ("sigmoid", "softmax") and op.outputs["Out"] == [logits.name]:
            raise Error(
                f'this loss applies {op.type} itself, so give it "{op.inputs["X"][0]}" and not {logits}'
            )


def _finish(losses: Var, weight: Var | None, mean: bool) -> Var:
    if weight is not None:
        weight = as_column(weight)
        # Broadcasting aligns the last axes, and a weight belongs to the first.
        if axes := list(range(len(weight.shape), len(losses.shape))):
            weight = ops.call("unsqueeze2", weight, axes=axes)
        losses = losses * weight
    return ops.call("mean", losses) if mean else losses


def binary_cross_entropy(logits: Var, label: Var, *, weight: Var | None = None, mean: bool = True) -> Var:
    """Of sigmoid(logits), against labels from 0 to 1."""
    _require_logits(logits)
    return _finish(ops.call("sigmoid_cross_entropy_with_logits", *_paired(logits, label)), weight, mean)


def cross_entropy(logits: Var, label: Var, *, weight: Var | None = None, mean: bool = True) -> Var:
    """Of softmax(logits), against a class for each row, or against a float for each class."""
    _require_logits(logits)
    soft = "float" in label.dtype
    if logits.shape[-1] == 1 or (soft and label.shape[-1] == 1):
        raise Error(
            f"cross_entropy takes a logit for each class and an integer label, not {logits} and {label}; "
            "one logit takes binary_cross_entropy"
        )
    if len(label.shape) < len(logits.shape):
        label = ops.call("unsqueeze2", label, axes=[len(label.shape)])
    return _finish(ops.call("softmax_with_cross_entropy", logits, label, soft_label=soft), weight, mean)


def squared_error(predicted: Var, wanted: Var, *, weight: Var | None = None, mean: bool = True) -> Var:
    predicted, wanted = _paired(predicted, wanted)
    return _finish((predicted - wanted) ** 2, weight, mean)


def crf(scores: Var, tags: Var, *, name: str = "crfw", weight: Var | None = None, mean: bool = True) -> Var:
    """The negative log likelihood of each sequence's tags, with the transitions in parameter `name`."""
    return _finish(
        ops.call("linear_chain_crf", scores, crf_transitions(scores, name), Label=tags), weight, mean
    )
