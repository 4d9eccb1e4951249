"""Real Paddle's results, from the shared folder."""

import subprocess
import sys

import pytest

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
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
