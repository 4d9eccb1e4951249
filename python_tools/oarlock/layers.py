"""Ops with their parameters. Two layers with one `name` share their parameters.

`act` is the name of an op, such as "relu", or a function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from . import init as initialisers
from . import ops
from ._core import Error
from .control import cond, while_loop
from .init import Init
from .program import current
from .sources import parameter
from .var import Var

__all__ = [
    "batch_norm",
    "concat",
    "cond",
    "conv2d",
    "crf_decode",
    "data_norm",
    "dropout",
    "embedding",
    "fc",
    "flatten",
    "gru",
    "layer_norm",
    "lstm",
    "sequence_conv",
    "sequence_pool",
    "while_loop",
]

Activation = str | Callable[[Var], Var] | None
Inputs = Var | Sequence[Var]

_POOLS = {
    "sum": "SUM",
    "mean": "AVERAGE",
    "sqrt": "SQRT",
    "max": "MAX",
    "min": "MIN",
    "first": "FIRST",
    "last": "LAST",
}


class _Layer:
    """Makes the parameters NAME.w, NAME.b and so on, beside the layer's input."""

    def __init__(self, kind: str, x: Inputs, name: str | None) -> None:
        self.x = concat(x)
        if "float" not in self.x.dtype:
            raise Error(f"{kind} takes floats, but got {self.x}; ids go through layers.embedding")
        self.name = name or self.x.program._unique(kind, ".w", ".w_0", ".size")
        self._kind = kind

    def size(self, axis: int = -1) -> int:
        if len(self.x.shape) < 2 or self.x.shape[axis] < 0:
            raise Error(
                f"{self._kind} needs rows of a known width, but got {self.x}; use .reshape(-1, WIDTH)"
            )
        return self.x.shape[axis]

    def parameter(
        self, suffix: str, shape: Sequence[int], init: Init | None = None, trainable: bool = True
    ) -> Var:
        with self.x.program:
            return parameter(f"{self.name}.{suffix}", shape, init, dtype=self.x.dtype, trainable=trainable)

    def project(self, size: int, init: Init | None) -> Var:
        return ops.call(
            "mul",
            self.x,
            self.parameter("w", [self.size(), size], init),
            x_num_col_dims=len(self.x.shape) - 1,
        )

    def finish(self, y: Var, bias: Init | None, act: Activation, axis: int = -1) -> Var:
        if bias is not False and bias is not None:
            b = self.parameter("b", [y.shape[axis]], 0.0 if bias is True else bias)
            y = ops.call("elementwise_add", y, b, axis=axis % len(y.shape))
        return y if act is None else act(y) if callable(act) else ops.call(act, y)


def concat(parts: Inputs, axis: int = -1) -> Var:
    """Joins variables, by default side by side."""
    group = [parts] if isinstance(parts, Var) else list(parts)
    if not group or not all(isinstance(part, Var) for part in group):
        raise TypeError(f"expected a variable or a list of them, not {parts!r}")
    if len(group) == 1:
        return group[0]
    rank = len(group[0].shape)
    axis += rank * (axis < 0)
    if axis > 0 and len({part.lod_levels for part in group}) > 1:
        raise Error(
            f"ragged and plain variables cannot stand side by side: {group}; pool the ragged ones first"
        )
    return ops.call("concat", group, axis=axis)


def flatten(x: Var) -> Var:
    """[rows, ...] becomes [rows, the rest]."""
    return x.reshape(0, math.prod(x.shape[1:]) if -1 not in x.shape[1:] else -1)


def embedding(
    ids: Var,
    rows: int | None,
    width: int,
    *,
    name: str | None = None,
    init: Init | None = None,
    padding: int | None = None,
    sparse: bool = True,
) -> Var:
    """Each id's row of the table `name`, which is [rows, width].

    Ids of shape [n, 1], ragged or not, give [n, width]; [n, k] gives [n, k, width].
    rows: None makes a hashed table, which takes any 64-bit id and grows.
    init: by default normal, with deviation 0.01.
    padding: an id that reads as zeros.
    sparse: the gradient holds only the batch's rows.
    """
    if padding is not None and not 0 <= padding < 2**63:
        raise Error(f"the padding must be an id from 0 to 2^63 - 1, not {padding}")
    with current(ids) as program:
        name = name or program._unique("embedding", ".w_0") + ".w"
        table = parameter(
            name, [1 if rows is None else rows, width], initialisers.normal(0.01) if init is None else init
        )
        if rows is None and name not in program._hashed:
            program._hashed.append(name)
    type = "lookup_table" if len(ids.shape) > 1 and ids.shape[-1] == 1 else "lookup_table_v2"
    return ops.call(type, table, ids, is_sparse=sparse, padding_idx=padding)


def fc(
    x: Inputs,
    size: int,
    act: Activation = None,
    *,
    name: str | None = None,
    init: Init | None = None,
    bias: Init = True,
) -> Var:
    """act(x @ NAME.w + NAME.b), over the last axis. A list is joined side by side first."""
    layer = _Layer("fc", x, name)
    return layer.finish(layer.project(size, init), bias, act)


def sequence_pool(x: Var, how: str = "sum") -> Var:
    """A row for each sequence: its sum, mean, sqrt, max, min, first or last. An empty one gives zeros."""
    if how not in _POOLS:
        raise Error(f"sequence_pool takes one of {', '.join(_POOLS)}, not {how!r}")
    return ops.call("sequence_pool", x, pooltype=_POOLS[how])


def sequence_conv(
    x: Inputs,
    size: int,
    window: int = 3,
    act: Activation = None,
    *,
    name: str | None = None,
    init: Init | None = None,
    bias: Init = True,
) -> Var:
    """A filter over the window around each step of a sequence."""
    layer = _Layer("sequence_conv", x, name)
    weights = layer.parameter("w", [window * layer.size(), size], init)
    y = ops.call("sequence_conv", layer.x, weights, contextLength=window, contextStart=-(window // 2))
    return layer.finish(y, bias, act)


def lstm(
    x: Inputs, size: int, *, reverse: bool = False, name: str | None = None, init: Init | None = None
) -> Var:
    """The hidden state at each step of each sequence. The cells are in `.outputs["Cell"]`."""
    layer = _Layer("lstm", x, name)
    gates = layer.project(4 * size, init)
    weights, bias = layer.parameter("u", [size, 4 * size], init), layer.parameter("b", [1, 4 * size], 0.0)
    return ops.call("lstm", gates, Weight=weights, Bias=bias, is_reverse=reverse, use_peepholes=False)


def gru(
    x: Inputs, size: int, *, reverse: bool = False, name: str | None = None, init: Init | None = None
) -> Var:
    """The hidden state at each step of each sequence."""
    layer = _Layer("gru", x, name)
    gates = layer.project(3 * size, init)
    weights, bias = layer.parameter("u", [size, 3 * size], init), layer.parameter("b", [1, 3 * size], 0.0)
    return ops.call("gru", gates, Weight=weights, Bias=bias, is_reverse=reverse)


def crf_transitions(scores: Var, name: str) -> Var:
    with current(scores):
        return parameter(name, [scores.shape[-1] + 2, scores.shape[-1]], 0.0, dtype=scores.dtype)


def crf_decode(scores: Var, *, name: str = "crfw") -> Var:
    """The likeliest tags of each sequence, under the transitions that `losses.crf` trains."""
    return ops.call("crf_decoding", scores, crf_transitions(scores, name))


def conv2d(
    x: Var,
    channels: int,
    window: int,
    act: Activation = None,
    *,
    stride: int = 1,
    padding: int = 0,
    groups: int = 1,
    name: str | None = None,
    init: Init | None = None,
    bias: Init = True,
) -> Var:
    """Filters over images of [n, channels, height, width]."""
    layer = _Layer("conv2d", x, name)
    filters = layer.parameter(
        "w",
        [channels, layer.size(1) // groups, window, window],
        initialisers.kaiming() if init is None else init,
    )
    y = ops.call("conv2d", x, filters, strides=[stride] * 2, paddings=[padding] * 2, groups=groups)
    return layer.finish(y, bias, act, axis=1)


def dropout(x: Var, rate: float) -> Var:
    """In training, zeroes this share of the values and scales up the rest."""
    return ops.call("dropout", x, dropout_prob=rate, dropout_implementation="upscale_in_train")


def batch_norm(
    x: Var, act: Activation = None, *, momentum: float = 0.9, epsilon: float = 1e-5, name: str | None = None
) -> Var:
    """Normalises axis 1 by the batch's statistics in training, and by their running averages after."""
    layer = _Layer("batch_norm", x, name)
    shape = [layer.size(1)]
    scale, shift = layer.parameter("w", shape, 1.0), layer.parameter("b", shape, 0.0)
    mean, variance = (
        layer.parameter("mean", shape, 0.0, False),
        layer.parameter("variance", shape, 1.0, False),
    )
    return layer.finish(
        ops.call("batch_norm", x, scale, shift, mean, variance, momentum=momentum, epsilon=epsilon),
        False,
        act,
    )


def layer_norm(x: Var, *, epsilon: float = 1e-5, name: str | None = None) -> Var:
    """Normalises the last axis."""
    layer = _Layer("layer_norm", x, name)
    scale, shift = layer.parameter("w", [layer.size()], 1.0), layer.parameter("b", [layer.size()], 0.0)
    return ops.call("layer_norm", x, scale, shift, begin_norm_axis=len(x.shape) - 1, epsilon=epsilon)


def data_norm(x: Var, *, prior_rows: float = 1e4, name: str | None = None) -> Var:
    """Normalises each column by all rows trained on so far, after `prior_rows` of mean 0 and variance 1."""
    layer = _Layer("data_norm", x, name)
    starts = {"size": prior_rows, "sum": 0.0, "square_sum": prior_rows}
    return ops.call(
        "data_norm", x, *(layer.parameter(suffix, [layer.size()], start) for suffix, start in starts.items())
    )
