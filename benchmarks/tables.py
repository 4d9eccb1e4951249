"""The rate of training with a hashed table, as a share of the rate with a plain one.

usage: tables.py OARLOCK [JOB DATA]; by default a generated Criteo-like job. The table is named "table".
"""

from __future__ import annotations

import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python_tools"))
from example_job import write
from scaling import CRITEO_LIKE, RUNS, train


def compare(oarlock: str, job: Path, data: Path) -> None:
    ways = ((), ("--hashed_table", "table"))
    times = [[train(oarlock, job, data, *words)[0] for words in ways] for _ in range(RUNS)]
    plain, hashed = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"a step: {plain:.2f} ms plain, {hashed:.2f} ms hashed: {plain / hashed:.0%} of the rate")


def main(oarlock: str, *paths: str) -> None:
    if paths:
        compare(oarlock, Path(paths[0]), Path(paths[1]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), replace(CRITEO_LIKE, table_rows=1_000_000))
        compare(oarlock, Path(scratch), Path(scratch, "train.txt"))


if __name__ == "__main__":
    main(*sys.argv[1:])
