"""What the tests of checkpoints, NaN and ranks share."""

import math
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
OARLOCK = Path(os.environ.get("OARLOCK_BUILD", ROOT / "build")) / "oarlock"
MPIRUN = [
    ROOT / ".deps/build/bin/mpirun",
    *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "mpi_yield_when_idle", "1"),
]
DTYPES = {2: "<i4", 3: "<i8", 5: "<f4", 6: "<f8"}


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def values(stream):
    """Of a tensor without LoD, in Paddle's format."""
    header = int.from_bytes(stream[16:20], "little")
    return np.frombuffer(stream[20 + header :], DTYPES[stream[21]])


def lines_of(job, name="train.txt"):
    return (job / name).read_text().splitlines(keepends=True)


def poisoned(line):
    """Its dense values are finite, but what comes of them is not."""
    words = line.split()
    return " ".join([*words[:3], "3.4e38", "-3.4e38", "3.4e38", "-3.4e38", *words[7:]]) + "\n"


def edited(job, folder, edit):
    """A copy of the job, whose main program is what `edit` makes of its text."""
    shutil.copytree(job, folder)
    main = folder / "main_program"
    subprocess.run([OARLOCK, "convert", job / "main_program", "--layout=text", "--output", main], check=True)
    main.write_text(edit(main.read_text()))
    return folder


def in_place(kind, name, attrs=""):
    slots = f'inputs {{ parameter: "X" arguments: "{name}" }} '
    slots += f'outputs {{ parameter: "Out" arguments: "{name}" }}'
    return f'ops {{ type: "{kind}" {slots} {attrs} }} '


def with_dense_through(kind, job, folder):
    return edited(job, folder, lambda text: text.replace("ops {", in_place(kind, "dense") + "ops {", 1))


def checkpoints(folder):
    return sorted(folder.glob("checkpoint-*"))


def newest(folder):
    return max((int(path.name.partition("-")[2]) for path in checkpoints(folder)), default=0)


def start(folder, *words, before=()):
    command = [str(word) for word in (*before, OARLOCK, *words)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for(process, condition):
    deadline = time.monotonic() + 60
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def kill_at_random(folder, words, kills, random):
    """Returns how many runs were killed, and how many of those while they wrote a checkpoint."""
    killed = in_save = 0
    for _ in range(kills):
        last = newest(folder / "c")
        process = start(folder, *words)
        wait_for(process, lambda last=last: newest(folder / "c") > last)
        time.sleep(math.exp(random.uniform(math.log(1e-4), math.log(2e-2))))
        process.kill()
        error = process.communicate()[1]
        assert process.returncode in (0, -signal.SIGKILL) and "damaged" not in error, error
        killed += process.returncode != 0
        in_save += any((folder / "c").glob(".checkpoint-*"))
    return killed, in_save
