"""Times the Python package: training against the command line, a call against ONNX Runtime's, and Parquet
against MultiSlot text.

usage: python.py OARLOCK [--peer PYTHON] [--rows N]

PYTHON has onnx and onnxruntime. The contenders take turns, and each figure is the best of its runs.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "python_tools")]
sys.path.append(str(ROOT / ".deps/test"))

import oarlock as ol  # noqa: E402
from example_job import Sizes, write  # noqa: E402

TURNS, CALLS = 5, 20_000

PEER = """
import timeit, numpy as np, onnxruntime
from onnx import TensorProto, helper
x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 16]) for name in "xy")
graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model.SerializeToString(), options)
feed, names = dict(x=np.ones((1, 16), np.float32)), ["y"]
print(min(timeit.repeat(lambda: session.run(names, feed), number=CALLS, repeat=3)) / CALLS)
"""


def race(contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The least of each one's seconds."""
    turns = [{name: run() for name, run in contenders.items()} for _ in range(TURNS)]
    return {name: min(turn[name] for turn in turns) for name in contenders}


def show_rates(title: str, rows: int, seconds: dict[str, float]) -> None:
    base = next(iter(seconds.values()))
    print(
        title,
        *(f"  {name:14} {rows / took:12,.0f} rows/s  {base / took:.3f}x" for name, took in seconds.items()),
        sep="\n",
    )


def training(binary: Path, job: Path, rows: int) -> None:
    def command_line() -> float:
        command: list[str | Path] = [
            binary,
            "train",
            job,
            "--data",
            job / "train.txt",
            "--report",
            job / "r.json",
        ]
        subprocess.run(command, check=True, capture_output=True)
        return float(json.loads((job / "r.json").read_text())["seconds"])

    def python(**options: Any) -> float:
        return ol.load(job).fit(job / "train.txt", progress=False, **options).seconds

    contenders = {"command line": command_line, "fit": python, "with on_step": lambda: python(on_step=id)}
    show_rates("Training", rows, race(contenders))


def calls(peer: Path | None) -> None:
    with ol.Model(threads=1) as model:
        model.outputs = ol.ops.relu(ol.input("x", 16))
    x = np.ones((1, 16), np.float32)
    contenders = {"Oarlock": lambda: min(timeit.repeat(lambda: model(x=x), number=CALLS, repeat=3)) / CALLS}
    if peer is not None:
        command = [str(peer), "-c", PEER.replace("CALLS", str(CALLS))]
        contenders["ONNX Runtime"] = lambda: float(subprocess.check_output(command))
    print(
        "A call of relu on [1, 16]",
        *(f"  {name:14} {took * 1e6:.2f} us" for name, took in race(contenders).items()),
        sep="\n",
    )


def loading(title: str, folder: Path, slots: list[ol.Slot], table: Any) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, folder / "rows.parquet")
    ol.Dataset(table, slots).write(folder / "rows.txt")

    def load(name: str, format: str) -> float:
        data, start = ol.Dataset(folder / name, slots, format=format), time.perf_counter()
        assert data.load().used == len(table)
        return time.perf_counter() - start

    show_rates(
        title,
        len(table),
        race(
            {
                "MultiSlot text": lambda: load("rows.txt", "multislot"),
                "Parquet": lambda: load("rows.parquet", "parquet"),
            }
        ),
    )


def tables(folder: Path, rows: int) -> None:
    import pyarrow

    random = np.random.default_rng(0)

    def ids(count: int, limit: int) -> Any:
        """An id's frequency falls with its rank."""
        return np.exp(random.uniform(0, np.log(1e6), count)).astype(np.int64) * 6364136223846793005 % limit

    counts = {f"I{i}": random.random(rows, np.float32).round(4) for i in range(13)}
    words = {f"C{i}": ids(rows, 1_000_000) for i in range(26)}
    slots = [
        ol.Slot("dense", 13, columns=list(counts)),
        *(ol.Slot(name, dtype="int64", ragged=True) for name in words),
    ]
    loading("Loading 13 floats and 26 ids", folder, slots, pyarrow.table(counts | words))
    lists = {}
    for name in list(words)[:8]:
        offsets = np.concatenate([[0], random.integers(10, size=rows).cumsum()])
        lists[name] = pyarrow.ListArray.from_arrays(offsets, ids(offsets[-1], 2**63 - 1))
    loading("Loading 8 lists of 64-bit ids", folder, slots[1:9], pyarrow.table(lists))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--rows", type=int, default=500_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), Sizes(rows=arguments.rows, eval_rows=1))
        training(arguments.binary.resolve(), Path(scratch), arguments.rows)
        calls(arguments.peer)
        tables(Path(scratch), arguments.rows)


if __name__ == "__main__":
    main()
