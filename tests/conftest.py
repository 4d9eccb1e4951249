import json
import subprocess
from pathlib import Path

import pytest
from example_job import Sizes, write
from training import OARLOCK

ROOT = Path(__file__).resolve().parents[1]
SMALL = Sizes(slots=3, table_rows=500, hidden=40, batch=128, rows=3000, eval_rows=700)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.exists():
        pytest.skip(f"{folder}, which holds Paddle's files and results, is absent")
    return folder


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    write(folder, SMALL)
    return folder


@pytest.fixture
def oarlock(tmp_path):
    """Runs the binary in a temporary folder. The result's `report` is that of --report r.json."""

    def run(*words, status=0):
        command = [OARLOCK, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        if "--report" in words and status == 0:
            done.report = json.loads((tmp_path / "r.json").read_text())
        return done

    return run
