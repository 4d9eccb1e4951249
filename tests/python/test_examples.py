import ast
import os
import subprocess
import sys

import pytest


@pytest.fixture
def python(root, tmp_path):
    def run(*words):
        paths = os.pathsep.join(str(root / folder) for folder in ("python_tools", ".deps/test"))
        environment = {
            **os.environ,
            "PYTHONPATH": paths,
            "XDG_CACHE_HOME": str(tmp_path),
            "CXX": str(root / ".deps/build/bin/x86_64-conda-linux-gnu-g++"),
        }
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def data(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    subprocess.run([sys.executable, root / "examples/python/make_data.py", folder], check=True)
    return folder


@pytest.mark.parametrize(
    ("name", "score", "least"),
    [
        ("deepfm", "auc", 0.75),
        ("sentiment_lstm", "accuracy", 0.9),
        ("tagger", "f1", 0.95),
        ("custom_op", "auc", 0.99),
    ],
)
def test_an_example_learns(python, root, data, name, score, least):
    script = root / f"examples/python/{name}.py"
    printed = python(script, data / f"{name}.train", data / f"{name}.eval")
    assert ast.literal_eval(printed.splitlines()[-1])[score] > least
    assert len(script.read_text().splitlines()) < 40
