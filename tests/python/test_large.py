"""Tensors past 2^31 and 2^32 elements. They take 18 GB of memory, so they run only if asked."""

import os

import numpy as np
import oarlock as ol
import pytest
from oarlock import layers, ops

pytestmark = pytest.mark.skipif("OARLOCK_LARGE_TESTS" not in os.environ, reason="set OARLOCK_LARGE_TESTS=1")
WIDTH = 4096


def marked(elements, dtype):
    """Zeros, whose pages cost nothing, but for the last row, which starts at that element."""
    values = np.zeros((elements // WIDTH + 1, WIDTH), dtype)
    values[-1] = np.arange(WIDTH) % 7
    return values


def run(values, build):
    with ol.Model() as model:
        result = build(ol.input("x", WIDTH, values.dtype.name))
    return model(x=values, fetch=result)


ROW = np.arange(WIDTH) % 7
FLOAT_CASES = {
    "chain": (lambda x: ops.relu(x * 2 - 1)[-1:], np.maximum(ROW * 2 - 1, 0)),
    "sum of all": (lambda x: x.sum(), ROW.sum()),
    "sum of columns": (lambda x: x.sum(0), ROW),
    "flat arg_max": (lambda x: ops.arg_max(x.reshape([-1]), axis=0), 2**31 + 6),
    "product": (lambda x: (x @ ol.constant(np.ones((WIDTH, 2), np.float32)))[-1:], ROW.sum()),
    "softmax": (lambda x: ops.softmax(x)[-1:], np.exp(ROW) / np.exp(ROW).sum()),
    "layer_norm": (lambda x: layers.layer_norm(x)[-1:], (ROW - ROW.mean()) / np.sqrt(ROW.var() + 1e-5)),
    "look-up": (lambda x: ops.lookup_table_v2(W=x, Ids=ol.constant(np.array([2**19]))), ROW),
    "pool2d": (lambda x: ops.pool2d(x.reshape([-1, 1, 64, 64]), ksize=[64, 64], pooling_type="max")[-1:], 6),
    "conv2d": (
        lambda x: ops.conv2d(x.reshape([-1, 16, 16, 16]), ol.constant(np.ones((1, 16, 1, 1), np.float32)))[
            -1:
        ],
        ROW.reshape(16, -1).sum(0),
    ),
}
BYTE_CASES = {
    "gather": lambda x: ops.gather(x, ol.constant(np.array([2**20]))),
    "transpose": lambda x: ops.transpose2(x, axis=[1, 0])[:, -1:],
    "concat": lambda x: layers.concat([x[:, :9], x[:, 9:]])[-1:],
    "cast": lambda x: x.astype("int8")[-1:],
}


@pytest.mark.parametrize("name", FLOAT_CASES)
def test_floats_past_two_to_the_31(name):
    build, wanted = FLOAT_CASES[name]
    np.testing.assert_allclose(
        run(marked(2**31, "float32"), build).ravel(), wanted, rtol=1e-5 * (name != "flat arg_max"), atol=1e-6
    )


@pytest.mark.parametrize("name", BYTE_CASES)
def test_bytes_past_two_to_the_32(name):
    np.testing.assert_array_equal(run(marked(2**32, "uint8"), BYTE_CASES[name]).ravel(), ROW)
