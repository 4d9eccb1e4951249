"""Real Paddle's results, from the shared folder."""

import re
import subprocess
import sys

import pytest

# These cases record faults of Paddle that docs/paddle.md lists.
PADDLES_FAULTS = {
    "adam/sparse_distinct_lazy",
    "adam/sparse_distinct_plain",
    "adam/sparse_duplicates_plain",
    "adamw/dense_lr_ratio",
    "momentum/sparse_distinct_plain",
    "rmsprop/sparse_distinct_plain",
    "shuffle_channel/groups_grad",
}
TIERS = {
    "default": [],
    "plain": ["--passes=false", "--disable_library=onednn"],
    "sim": ["--device=sim"],
    "sim_half": ["--device=sim:1"],
}


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("kind", ["ops", "models", "training"])
def test_conformance(root, shared, kind, tier):
    folder = shared / "conformance"
    script = folder / ("run_training.py" if kind == "training" else "run_ops.py")
    command = [sys.executable, "-B", script, root / "build/oarlock", "--cases", folder / kind, "--"]
    # The op cases run several at a time.
    threads = [] if kind == "training" else ["--threads=1"]
    done = subprocess.run(command + threads + TIERS[tier], capture_output=True, text=True)
    failed = set(re.findall(r"^FAIL (\S+):", done.stdout, re.MULTILINE))
    assert re.search(r"^[1-9]\d* passed", done.stdout, re.MULTILINE), done.stdout + done.stderr
    assert failed <= PADDLES_FAULTS, done.stdout[-4000:]
