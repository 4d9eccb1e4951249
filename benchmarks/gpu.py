"""On a GPU: the op tests, the conformance cases, and a timing against PyTorch.

usage: gpu.py BUILD [SHARED]
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

ROOT = Path(__file__).resolve().parent.parent
CHANNELS, SIDE, DEPTH = 64, 56, 8
SIZES = {
    "slots": 26,
    "most_ids": 1,
    "dense": 13,
    "table_rows": 1_000_000,
    "width": 9,
    "hidden": 400,
    "layers": 3,
}

CONVOLUTIONS = f"""
import sys, oarlock as ol
with ol.Model() as model:
    x = ol.input("x", [{CHANNELS}, {SIDE}, {SIDE}])
    for _ in range({DEPTH}):
        x = ol.layers.conv2d(x, {CHANNELS}, 3, "relu", padding=1, init=0.001, bias=False)
model.export(sys.argv[1], ol.ops.pool2d(x, pooling_type="avg", global_pooling=True))
"""


def with_package(*words: str | Path) -> None:
    """The checkout's package is built for the Python in .deps, and PyTorch is in this one."""
    subprocess.run([ROOT / ".deps/build/bin/python", *words], cwd=ROOT / "python_tools", check=True)


def passes(*command: str | Path) -> bool:
    print("$", *command, flush=True)
    return subprocess.run(command, check=False).returncode == 0


def oarlock_rate(build: Path, scratch: Path, *words: str | Path) -> float:
    """Batches a second."""
    report = scratch / "report.json"
    subprocess.run(
        [build / "oarlock", *words, "--device", "cuda", "--report", report],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    result = json.loads(report.read_text())
    return float(result["steps"] / result["seconds"])


def torch_rate(step: Callable[[int], object], steps: int) -> float:
    for index in range(20):
        step(index)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for index in range(steps):
        step(index)
    torch.cuda.synchronize()
    return steps / (time.perf_counter() - start)


def compare(title: str, ours: float, theirs: float) -> None:
    print(f"{title}: Oarlock {ours:.0f}, PyTorch {theirs:.0f}: {ours / theirs:.2f}x")


def time_training(build: Path, scratch: Path, batch: int) -> None:
    """PyTorch gets its batches parsed and on the GPU, and keeps no AUC. Oarlock reads text."""
    sizes = SimpleNamespace(**SIZES)
    job = scratch / "job"
    if not job.exists():
        flags = [f"--{name}={size}" for name, size in SIZES.items()]
        with_package("example_job.py", job, *flags, "--rows=204800", "--eval_rows=0")
    ours = oarlock_rate(
        build, scratch, "train", job, "--data", job / "train.txt", "--epochs", "5", "--batch_size", str(batch)
    )
    rows = torch.from_numpy(np.loadtxt(job / "train.txt")).cuda()
    parts = (rows[:, 1].long(), rows[:, 3 : 3 + sizes.dense].float(), rows[:, 4 + sizes.dense :: 2].long())
    batches = list(zip(*(part.contiguous().split(batch) for part in parts), strict=True))
    table = torch.nn.Embedding(sizes.table_rows, sizes.width, sparse=True).cuda()
    widths = [sizes.slots * sizes.width + sizes.dense] + [sizes.hidden] * sizes.layers
    hidden = [
        layer for inputs in widths[:-1] for layer in (torch.nn.Linear(inputs, sizes.hidden), torch.nn.ReLU())
    ]
    net = torch.nn.Sequential(*hidden, torch.nn.Linear(sizes.hidden, 2)).cuda()
    optimizers = [torch.optim.SparseAdam(table.parameters()), torch.optim.Adam(net.parameters(), fused=True)]

    def step(index: int) -> None:
        labels, dense, ids = batches[index % len(batches)]
        torch.nn.functional.cross_entropy(
            net(torch.cat([table(ids).flatten(1), dense], 1)), labels
        ).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    theirs = torch_rate(step, 1000)
    compare(f"click training, batch {batch}, rows/s", ours * batch, theirs * batch)


def time_convolutions(build: Path, scratch: Path, batch: int) -> None:
    """Both take the images from the host, and bring the answer back."""
    with_package("-c", CONVOLUTIONS, scratch / "model")
    images = np.random.default_rng(0).random((batch, CHANNELS, SIDE, SIDE), np.float32)
    np.savez(scratch / "in.npz", x=images)
    ours = oarlock_rate(build, scratch, "bench", scratch / "model", "--feed", scratch / "in.npz")
    weights = torch.full((CHANNELS, CHANNELS, 3, 3), 0.001).cuda()

    def step(_: int) -> object:
        value = torch.from_numpy(images).cuda()
        for _layer in range(DEPTH):
            value = torch.nn.functional.conv2d(value, weights, padding=1).relu_()
        return value.mean((2, 3)).cpu()

    theirs = torch_rate(step, 300)
    compare(f"{DEPTH} convolutions, batch {batch}, batches/s", ours, theirs)


def main(build: Path, shared: Path) -> int:
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch sees no GPU")
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    verdicts = [
        passes(build / f"{folder}_test", "--gtest_brief=1", "--gtest_filter=*gpu*:*cuda*:*Cuda*")
        for folder in ("kernels", "operators", "executor")
    ]
    cases = shared / "conformance"
    if cases.exists():
        for script, *words in (
            ["run_ops.py"],
            ["run_ops.py", "--cases", str(cases / "models")],
            ["run_training.py"],
        ):
            verdicts.append(
                passes(sys.executable, cases / script, build / "oarlock", *words, "--", "--device", "cuda")
            )
    else:
        print(f"{cases} is absent, so the conformance cases are skipped")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as scratch:
        for batch in (512, 4096):
            time_training(build, Path(scratch), batch)
        for batch in (1, 32):
            time_convolutions(build, Path(scratch), batch)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT.parent / "shared"))
