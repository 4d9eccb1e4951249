"""What must not grow: step time with the table's height, and memory with the file's length."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python_tools"))
from example_job import Sizes, write

CRITEO_LIKE = Sizes(
    slots=26, most_ids=1, dense=13, width=9, hidden=400, layers=3, batch=512, rows=204_800, eval_rows=0
)
RUNS = 5


def train(oarlock: str, job: Path, data: Path, *words: str) -> tuple[float, float]:
    """Returns the milliseconds a step, and the peak resident megabytes."""
    report = Path(tempfile.gettempdir(), f"oarlock-report-{os.getpid()}.json")
    command = [oarlock, "train", str(job), "--data", str(data), "--report", str(report), *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    result = json.loads(report.read_text())
    report.unlink()
    return 1e3 * result["seconds"] / result["steps"], usage.ru_maxrss / 1024


def main(oarlock: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {rows: Path(scratch, str(rows)) for rows in (100_000, 10_000_000)}
        for rows, job in jobs.items():
            # In a child, since Linux starts a child's peak memory from its parent's.
            if os.fork() == 0:
                write(job, replace(CRITEO_LIKE, table_rows=rows))
                os._exit(0)
            os.wait()
        times = [[train(oarlock, job, job / "train.txt")[0] for job in jobs.values()] for _ in range(RUNS)]
        small, large = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"a step: {small:.2f} ms at 100,000 rows, {large:.2f} at 10 million: {large / small - 1:+.0%}")

        job = jobs[100_000]
        longer = job / "longer.txt"
        with longer.open("wb") as file:
            subprocess.run(["cat", *[job / "train.txt"] * 10], stdout=file, check=True)
        for data in (job / "train.txt", longer):
            print(
                f"peak memory: {train(oarlock, job, data)[1]:.1f} MB for {data.stat().st_size / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    main(sys.argv[1])
