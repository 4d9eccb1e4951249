"""Times the conformance suite's training jobs and models, which nothing was tuned for, beside Paddle.

Jobs train on their rows many times over, in batches of 256. Models run on their largest case.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
BATCH, ROWS_IN_A_FILE = 256, 8192
SHORTER = {"slot_dnn": 2048}  # its data_norm diverges on rows that repeat so often


def oarlock(scratch: Path, *words: object) -> Any:
    command = [HERE.parent / "build/oarlock", *words, "--report", scratch / "report.json"]
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    return json.loads((scratch / "report.json").read_text())


def paddle(python: Path, scratch: Path, *words: object) -> float | None:
    """None if Paddle cannot run it. MKL takes its AVX-512 path on AMD only when told."""
    environment = os.environ | {
        "MKL_DEBUG_CPU_TYPE": "7" if " avx512f " in Path("/proc/cpuinfo").read_text() else "5"
    }
    command = [str(word) for word in (python, HERE / "paddle_side.py", *words)]
    done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
    rates = re.findall(r"^\d+\.\d+$", done.stdout, re.MULTILINE)
    return float(rates[-1]) if rates else None


def show(name: str, ours: float, theirs: float | None) -> None:
    beside = f"{theirs:12,.1f} {ours / theirs:6.1f}" if theirs else "  Paddle fails"
    print(f"{name:22}{ours:12,.1f}{beside}", flush=True)


def time_job(job: Path, pythons: dict[str, Path], scratch: Path) -> None:
    lines = (job / "train.txt").read_text().splitlines(keepends=True)
    files = [scratch / f"part-{core}" for core in range(len(os.sched_getaffinity(0)))]
    for file in files:
        file.write_text(
            "".join(lines[row % len(lines)] for row in range(SHORTER.get(job.name, ROWS_IN_A_FILE)))
        )
    report = oarlock(scratch, "train", job, "--data", ",".join(map(str, files)), "--batch_size", BATCH)
    version = json.loads(np.load(job / "expected.npz")["meta"].tobytes())["paddle"]
    theirs = paddle(pythons[version[0]], scratch, "train", job, BATCH, *files)
    show(job.name, report["rows"]["used"] / report["seconds"], theirs)


def time_model(folder: Path, python: Path, scratch: Path) -> None:
    cases = [dict(np.load(path)) for path in folder.glob("*.npz")]
    case = max(cases, key=lambda case: sum(case[key].size for key in case if key.startswith("in/")))
    meta = json.loads(case["meta"].tobytes())
    if not meta["paddle"].startswith("2."):
        return
    np.savez(scratch / "feed.npz", **{key[3:]: case[key] for key in case if key.startswith("in/")})
    model = [SHARED / meta["model"], *(["--params", SHARED / meta["params"]] if meta.get("params") else [])]
    report = oarlock(scratch, "bench", *model, "--feed", scratch / "feed.npz", "--seconds", 0.5)
    converted = scratch / folder.name
    subprocess.run(
        [HERE.parent / "build/oarlock", "convert", *model, "--output", converted],
        check=True,
        capture_output=True,
    )
    theirs = paddle(
        python,
        scratch,
        "predict",
        scratch / "feed.npz",
        converted / "model.pdmodel",
        converted / "model.pdiparams",
    )
    show(folder.name, report["steps"] / report["seconds"], theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddle18", type=Path, help="a Python that has Paddle 1.8")
    parser.add_argument("paddle26", type=Path, help="a Python that has Paddle 2.6")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{'rows a second':22}{'Oarlock':>12}{'Paddle':>12}  ratio")
        for job in sorted(SHARED.glob("conformance/training/*")):
            time_job(job, {"1": arguments.paddle18, "2": arguments.paddle26}, Path(scratch))
        print("batches a second")
        for folder in sorted(SHARED.glob("conformance/models/*")):
            time_model(folder, arguments.paddle26, Path(scratch))


if __name__ == "__main__":
    main()
