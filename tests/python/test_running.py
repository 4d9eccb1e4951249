import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oarlock as ol
import pytest
from clicks import click_model, click_rows
from oarlock import layers


def echo(*shape, **options):
    with ol.Model() as model:
        model.outputs = ol.ops.assign(ol.input("x", *shape, **options))
    return model


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_form_of_array_gives_the_same_result():
    model, x = echo(3), np.arange(6, dtype=np.float32).reshape(2, 3)
    forms = [x, x.tolist(), x.astype(">f4"), x.astype(int), np.asfortranarray(x), x.repeat(2, 1)[:, ::2]]
    for form in [*forms, type("Array", (), vars(OnlyDLPack(x)))]:
        assert model(form).tolist() == model(x=form).tolist() == model({"x": form}).tolist() == x.tolist()
    assert model([]).shape == (0, 3)


def test_inputs_are_not_copied_and_results_are_the_callers_own():
    x = np.ones((2, 3), np.float32)
    model = echo(3)
    assert np.shares_memory(ol.values.to_native(type("Array", (), vars(OnlyDLPack(x))), model["x"]._desc), x)
    first = model(x)
    model(x * 2)
    assert first.tolist() == x.tolist()


def test_ragged_values():
    model, lists = echo(dtype="int64", ragged=True), [[1, 2], [], [3]]
    for form in (
        lists,
        [np.array(row, int) for row in lists],
        [[1, 2], None, (3,)],
        [[1, 2], np.nan, [3]],
        ol.ragged([1, 2, 3], [2, 0, 1]),
    ):
        assert model(form).tolist() == lists
    result = pickle.loads(pickle.dumps(model(lists)))
    assert (len(result), result.lengths.tolist(), result[-1].tolist(), result.lod) == (
        3,
        [2, 0, 1],
        [[3]],
        ol.LoD([[0, 2, 2, 3]]),
    )
    assert "LoD([[0, 2, 2, 3]])" in repr(result)
    assert np.from_dlpack(result).shape == (3, 1)
    assert model(np.array([[1, 2], [3, 4]])).tolist() == [[1, 2], [3, 4]]
    assert model([[], []]).tolist() == [[], []]
    assert model([[2**64 - 1, 2**63 - 1, -2]]).tolist() == [[-1, 2**63 - 1, -2]]
    nested = [[[1], [2, 3]], [], [[]]]
    result = echo(dtype="int64", ragged=2)(nested)
    assert (result.tolist(), result[0].tolist()) == (nested, nested[0])


@pytest.mark.parametrize(
    ("feed", "text"),
    [
        ({"items": [[1.0]], "price": [[0, 0]]}, "lost digits"),
        ({"items": [1, 2], "price": [[0, 0]]}, "list of sequences"),
        ({"items": [[1]], "price": [[0, 0], [1]]}, "differ in length"),
        ({"items": [[1]], "price": [["a", "b"]]}, 'feed "price"'),
        (
            {"items": [[1]], "price": np.ones((1, 1), np.float32)},
            r"shape is \[1, 1\], but the input is \[-1, 2\]",
        ),
        ({"items": ["ab"], "price": [[0, 0]]}, "must hold numbers"),
        ({"items": [[1]], "price": np.ma.masked_equal([[0, 1]], 1)}, "masked values"),
        ({"items": [[1]]}, '"price", but it is not fed'),
        ({"item": [[1]]}, "the inputs are label, price, items"),
        ({"items": [[1]], "price": [[0, 0]], "fetch": "chanse"}, "did you mean chance"),
    ],
)
def test_a_bad_call_is_named(feed, text):
    with pytest.raises(ol.Error, match=text):
        click_model()(**feed)


def test_lengths_are_checked():
    for lengths in ([2, 2], [4, -1], [1.5, 1.5]):
        with pytest.raises(ol.Error):
            ol.ragged([1, 2, 3], lengths)


def test_a_call_sees_new_values_and_gradients_change_nothing():
    model, batch = click_model(), click_rows(5)
    before = model(batch)
    gradient = model(batch, fetch="table@GRAD")
    assert set(np.flatnonzero(gradient.to_dense().any(1))) == {id for ids in batch["items"] for id in ids}
    assert np.array_equal(model(batch), before)
    model.step(batch)
    assert not np.array_equal(model(batch), before)
    model.scope["top.w"], model.scope["top.b"] = np.zeros((16, 1)), [0]
    assert model(batch).ravel().tolist() == [0.5] * 5
    with pytest.raises(ol.Error, match="does not fit"):
        model.scope["top.w"] = np.zeros((3, 1))
    with pytest.raises(ol.Error, match="SelectedRows does not fit"):
        model.scope["table"] = gradient


def test_threads_share_a_model():
    model, batches = click_model(threads=1), [click_rows(size, size) for size in range(1, 200)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model, batches))
    assert all(np.array_equal(result, model(batch)) for result, batch in zip(results, batches, strict=True))


def test_python_runs_while_a_call_does():
    """The loop ends only once this thread has written to the input, which is therefore shared."""
    with ol.Model() as model:
        flag = ol.input("flag")
        (model.outputs,) = layers.while_loop(
            lambda turns: flag.sum() + turns * 1e-7 < 1, lambda turns: turns + 1, [ol.constant(0)]
        )
    array, turns = np.zeros((1, 1), np.float32), []
    thread = threading.Thread(target=lambda: turns.append(model(array).item()))
    model(array + 1)
    thread.start()
    time.sleep(0.2)
    array += 1
    thread.join()
    assert 0 < turns[0] < 9e6


def test_python_exits_while_daemon_threads_use_a_model():
    script = f"""
import sys, threading, time
sys.path[:0] = {sys.path!r}
from clicks import click_model, click_rows
model, rows = click_model(), click_rows()
threading.Thread(target=lambda: [model(rows).size for _ in range(10**9)], daemon=True).start()
threading.Thread(target=lambda: click_model().fit(rows, 10**9, progress=False), daemon=True).start()
time.sleep(0.3)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_executor_runs_programs_as_they_are(tmp_path):
    with ol.Program() as program:
        count = ol.parameter("count", 1, np.array([5]), dtype="int64")
        ol.ops.increment(count, outputs={"Out": count})
    program.save(tmp_path / "program")
    executor = ol.Executor()
    executor.run(program.startup)
    executor.run(program)
    assert executor.run(ol.Program.load(tmp_path / "program"), fetch="count") == 7 == executor.scope["count"]


def test_regression_cases(tmp_path, oarlock):
    model, batch = click_model(), click_rows(5)
    ol.record(model, batch, tmp_path / "cases/one")
    assert [case.name for case in ol.verify(tmp_path / "cases", device="sim")] == ["one"]
    oarlock("verify", "cases")
    assert ol.diff(model, batch, {"device": "sim", "disable_fusion": ["dense", "tables"]}) is None
    assert ol.diff(model, batch, {"passes": False}) is None
    with ol.Model() as noisy:
        x = ol.input("x", 2)
        noisy.outputs = ol.ops.relu(x) + ol.ops.uniform_random(shape=[2])
    assert "uniform_random" in ol.diff(noisy, {"x": [[1, 2]]}, "seed=1").op
    (next(tmp_path.glob("cases/one/**/top.b"))).write_bytes(b"")
    with pytest.raises(AssertionError, match="1 of 1 cases failed"):
        ol.verify(tmp_path / "cases", junit=tmp_path / "junit.xml")
    assert "top.b" in (tmp_path / "junit.xml").read_text()


def test_the_harness_passes_and_fails():
    x = ol.ragged([[1.0, 2.0], [], [4.0]])
    ol.testing.check_op("sequence_pool", {"X": x}, {"Out": [3.0, 0, 4]}, {"pooltype": "SUM"})
    ol.testing.check_op("sum", {"X": [np.ones(2), np.ones(2)]}, {"Out": [2.0, 2]})
    ol.testing.check_op("sequence_pool", {"X": [1.0]}, fails="must have LoD")
    with pytest.raises(AssertionError, match="Out"):
        ol.testing.check_op("sequence_pool", {"X": x}, {"Out": [3.0, 0, 5]}, {"pooltype": "SUM"})
    # Its gradient is an increment, which finite differences tell.
    with pytest.raises(AssertionError, match="gradient"):
        ol.testing.check_op("cvm", {"X": [[1.0, 2, 3]], "CVM": [[5.0, 6]]})


def test_ops_that_do_not_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "bad.cc").write_text("int x = ;\n")
    with pytest.raises(ol.Error, match=r"bad\.cc:1"):
        ol.load_ops(tmp_path / "bad.cc")
    monkeypatch.setenv("CXX", "no-compiler")
    with pytest.raises(ol.Error, match="no compiler"):
        ol.load_ops(tmp_path / "bad.cc")
