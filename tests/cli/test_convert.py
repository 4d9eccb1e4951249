import gzip
import pickle
import shutil

import numpy as np
import pytest
from pir_samples import Pir, array, tensor

X = np.array([[0.5, -1.5, 2.5], [3.0, 0.25, -4.0]], np.float32)
W = np.arange(6).reshape(3, 2) / 4
MODES = [[], ["--passes=false"], ["--device", "sim"]]


def start():
    pir = Pir()
    return pir, pir.op("data", gives=tensor("f32", -1, 3), name="x")


def run(oarlock, tmp_path, model, *flags, x=X):
    np.savez(tmp_path / "in.npz", x=x)
    oarlock("run", model, "--feed", "in.npz", "--output", "out.npz", *flags)
    return dict(np.load(tmp_path / "out.npz"))


@pytest.fixture
def dense(tmp_path):
    pir, x = start()
    product = pir.op(
        "matmul", x, pir.parameter("w", W), gives=tensor("f32", -1, 2), transpose_x=False, transpose_y=False
    )
    return pir.save(tmp_path / "dense", y=pir.op("relu", pir.op("add", product, pir.parameter("b", [1, -1]))))


def test_every_layout_gives_the_same_numbers(oarlock, tmp_path, dense):
    (dense / "config.json").write_text("{}")
    oarlock("convert", dense, "--output", "combined")
    oarlock("convert", "combined", "--output", "separate", "--layout", "separate")
    oarlock("convert", "separate", "--output", "again")
    assert sorted(path.name for path in (tmp_path / "separate").iterdir()) == ["__model__", "b", "w"]
    assert (tmp_path / "again/model.pdiparams").read_bytes() == (dense / "net.pdiparams").read_bytes()
    for folder, program, params in [
        ("a", "__model__", "__params__"),
        ("b", "model", "params"),
        ("c", "m.pdmodel", "m.pdparams"),
    ]:
        (tmp_path / folder).mkdir()
        shutil.copy(tmp_path / "again/model.pdmodel", tmp_path / folder / program)
        shutil.copy(tmp_path / "again/model.pdiparams", tmp_path / folder / params)
    for model in [
        dense,
        dense / "net",
        dense / "net.json",
        "combined",
        "combined/model",
        "separate",
        "again",
        "a",
        "b",
        "c",
    ]:
        np.testing.assert_allclose(run(oarlock, tmp_path, model)["y"], np.maximum(X @ W + [1, -1], 0))
    assert "fused_dense" in oarlock("explain", dense).stdout


def test_text_and_back_changes_no_byte(oarlock, tmp_path, job):
    oarlock("convert", job, "--output", "first.pdmodel")
    oarlock("convert", "first.pdmodel", "--output", "main.pbtxt")
    oarlock("convert", "main.pbtxt", "--output", "second", "--layout", "binary")
    assert 'type: "adam"' in (tmp_path / "main.pbtxt").read_text()
    assert (tmp_path / "first.pdmodel").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("mode", MODES)
def test_pir_loops_branches_and_arrays(oarlock, tmp_path, mode):
    """For each row of x: swap two values, and append the row, doubled if its sum is above 0."""
    pir, x = start()
    truth, row_type = tensor("bool", 1), tensor("f32", 3)
    shape = pir.op("shape64", x, gives=tensor("i64", 2))
    rows = pir.op("slice", shape, pir.ints(0), pir.ints(1), gives=tensor("i64", 1), axes=[0])
    kept = pir.op("create_array", gives=array("f32", 3), dtype="float32")

    def turn(i, a, b, items):
        after = pir.op("scale", i, pir.full(1), bias=1.0)
        row = pir.op("slice", x, i, after, gives=row_type, axes=[0], decrease_axis=[0])
        total = pir.op("sum", row, pir.ints(), gives=tensor("f32"), keepdim=False)
        sides = [pir.region(lambda: [pir.op("add", row, row)]), pir.region(lambda: [row])]
        [chosen] = pir.many(
            "if", [pir.op("greater_than", total, pir.full(0), gives=truth)], [row_type], sides
        )
        pir.op("array_write_", items, chosen, i)
        return [pir.op("less_than", after, rows, gives=truth), after, b, a, items]

    first = [pir.full(0, "i64"), pir.full(10), pir.full(20), kept]
    kinds = [pir.types[value] for value in first]
    _, a, b, items = pir.many(
        "while", [pir.op("less_than", first[0], rows, gives=truth), *first], kinds, [pir.region(turn, kinds)]
    )
    stacked, _ = pir.many(
        "array_to_tensor", [items], [tensor("f32", -1, 3), tensor("i32", -1)], axis=0, use_stack=True
    )
    last = pir.op("slice_array_dense", items, pir.ints(-1), gives=row_type)
    model = pir.save(tmp_path / "loop", a=a, b=b, stacked=stacked, last=last)
    for values in (X, X[:1]):
        got = run(oarlock, tmp_path, model, *mode, x=values)
        expected = np.where(values.sum(1, keepdims=True) > 0, 2 * values, values)
        np.testing.assert_array_equal(got["stacked"], expected)
        np.testing.assert_array_equal(got["last"], expected[-1])
        assert [got["a"][0], got["b"][0]] == ([20, 10] if len(values) % 2 else [10, 20])


@pytest.mark.parametrize("mode", MODES)
def test_pir_ops_that_become_several(oarlock, tmp_path, mode):
    pir, x = start()
    positive = pir.op("greater_than", x, pir.full(0), gives=tensor("bool", -1, 3))
    line = pir.op("arange", pir.full(0), pir.full(3), pir.full(1), gives=tensor("i64", -1), dtype="int64")
    grids = pir.op(
        "meshgrid", pir.combine(line, line), gives={"#": "0.t_vec", "D": [tensor("i64", -1, -1)] * 2}
    )
    edited = pir.op("assign", x)
    pir.op("set_value_", edited, pir.ints(1), pir.ints(2), pir.ints(1), axes=[1], shape=[1], values=[7.0])
    outputs = {
        "round": (pir.op("round", x, decimals=0), np.round(X)),
        "masked": (
            pir.op("masked_fill", x, pir.op("bitwise_not", positive), pir.full(9)),
            np.where(X > 0, X, 9),
        ),
        "norm": (
            pir.op(
                "frobenius_norm", x, pir.ints(0, 1), gives=tensor("f32"), keep_dim=False, reduce_all=False
            ),
            np.linalg.norm(X),
        ),
        "grid": (pir.many("0.split", [grids], pir.types[grids]["D"])[1], [[0, 1, 2]] * 3),
        "reversed": (
            pir.op("strided_slice", x, pir.ints(2**31 - 1), pir.ints(-(2**31)), pir.ints(-1), axes=[1]),
            X[:, ::-1],
        ),
        "edited": (edited, np.where([0, 1, 0], 7, X)),
        "large": (pir.op("full_like", line, pir.full(2**40 + 1, "i64"), dtype="int64"), [2**40 + 1] * 3),
        "clipped": (
            pir.op("clip", x, pir.full(-1), pir.op("mean", x, pir.ints(), gives=tensor("f32"))),
            X.clip(-1, X.mean()),
        ),
    }
    got = run(
        oarlock,
        tmp_path,
        pir.save(tmp_path / "m", **{name: value for name, (value, _) in outputs.items()}),
        *mode,
    )
    for name, (_, expected) in outputs.items():
        np.testing.assert_allclose(got[name], expected, rtol=1e-6, err_msg=name)
    assert got["large"][0] == 2**40 + 1


def test_a_pruned_job_scores_as_the_job_does(oarlock, tmp_path, job):
    oarlock("train", job, "--data", job / "train.txt", "--save", "trained")
    done = oarlock("convert", job, "--params", "trained", "--fetch", "chances", "--output", "model")
    assert "label" not in done.stdout
    program = oarlock("inspect", "model").stdout
    assert not [word for word in ("adam", "_grad", "auc", "moment") if word in program]
    data = ["--data", job / "eval.txt", "--feed_desc", job / "data_feed.prototxt", "--fetch", "chances"]
    oarlock("run", job / "test_program", "--params", "trained", *data, "--output", "job.npz")
    oarlock("run", "model", *data, "--use_slots", "dense,slot0,slot1,slot2", "--output", "model.npz")
    np.testing.assert_array_equal(
        np.load(tmp_path / "model.npz")["chances"], np.load(tmp_path / "job.npz")["chances"]
    )

    tail = oarlock("convert", "model", "--feed_vars", "hidden1", "--output", "tail")
    assert "2 parameters\ninputs: hidden1\noutputs: chances" in tail.stdout
    assert (
        '"slot0"' in oarlock("convert", "model", "--feed_vars", "dense", "--output", "bad", status=1).stderr
    )
    assert (
        'no variable "odds"'
        in oarlock("convert", "model", "--fetch", "odds", "--output", "bad", status=1).stderr
    )
    assert (
        "has no file for" in oarlock("convert", job, "--fetch", "chances", "--output", "bad", status=1).stderr
    )
    assert not (tmp_path / "bad").exists()


def test_convert_overwrites_nothing_else(oarlock, tmp_path, dense):
    assert "would be lost" in oarlock("convert", dense, "--output", dense, status=1).stderr
    assert sorted(path.name for path in dense.iterdir()) == ["net.json", "net.pdiparams"]
    oarlock("convert", dense, "--output", "out", "--layout", "onnx", status=2)
    oarlock("convert", dense, status=2)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        *[(pickle.dumps({"w": [1.0]}, protocol), "Python pickle") for protocol in (0, 2, 4)],
        (b"\x08\x07\x12\x07pytorch:\x00", "ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"", "empty"),
        (gzip.compress(b"model", mtime=0), "unpack"),
        (b"\n<!DOCTYPE html>", "web page"),
    ],
)
def test_a_wrong_file_is_named(oarlock, tmp_path, dense, content, named):
    (tmp_path / "wrong").write_bytes(content)
    for words in (["check", "wrong"], ["convert", dense, "--params", "wrong", "--output", "out"]):
        message = oarlock(*words, status=1).stderr
        assert "wrong: " in message
        assert named in message


def test_program_and_parameters_in_each_other_s_place(oarlock, dense):
    convert = ["convert", dense, "--output", "out"]
    assert "holds parameters" in oarlock("check", dense / "net.pdiparams", status=1).stderr
    assert "looks like a program" in oarlock(*convert, "--params", dense / "net.json", status=1).stderr
    assert "name it with --params" in oarlock(*convert, "--params", dense, status=1).stderr
    (dense / "net.pdiparams").unlink()
    (dense / "net.pdparams").write_bytes(pickle.dumps({}))
    assert "net.pdparams: this is a Python pickle" in oarlock(*convert, status=1).stderr
