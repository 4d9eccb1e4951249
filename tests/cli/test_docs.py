"""Runs the manual's examples as a reader would, and follows its links."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from example_job import Sizes, write

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# A block is skipped if it holds one of these texts.
SKIPPED = {
    "./dev ": "./dev is what runs these tests; test_installed.py builds the examples with CMake",
    "pip install": "it builds everything again; test_wheel.py installs a wheel",
    "cmake -B build-own": "it builds everything again",
    "import paddle": "it needs Paddle",
    "/race.py": "the race and its peers are outside the project, and measure time",
}
# Blocks to read: C++ fragments, CMake, and commands for other machines or messages as `text`.
SHOWN = {"cpp", "cmake", "text"}

# Runs a page's Python blocks in one namespace. Each comes as a line, and a NUL follows what it prints.
INTERPRETER = """
import ast, sys
names = {"__name__": "__main__"}
for line in sys.stdin:
    exec(ast.literal_eval(line), names)
    print("\\0", flush=True)
"""


def blocks(page):
    return BLOCK.findall((ROOT / page).read_text())


def is_skipped(text):
    return any(mark in text for mark in SKIPPED)


class Reader:
    """A checkout as `./dev demo` leaves it, after the set-up of getting-started.md."""

    def __init__(self, folder, demo):
        self.folder, self.interpreter = folder, None
        for name in (".deps", "examples", "framework", "python_tools", "serving"):
            (folder / name).symlink_to(ROOT / name)
        shutil.copytree(demo, folder / "build/demo")
        for path in [ROOT / "build/oarlock", *ROOT.glob("build/*.so")]:
            (folder / "build" / path.name).symlink_to(path)
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        set_up = blocks("docs/getting-started.md")[0][1]
        settings = self.sh(set_up + "env -0").split("\0")[:-1]
        self.environment = dict(setting.split("=", 1) for setting in settings)
        self.environment["PYTHONPATH"] += f":{ROOT / '.deps/test'}"

    def sh(self, text):
        script = 'cc() { x86_64-conda-linux-gnu-gcc "$@"; }\nexec 2>&1\n' + text
        command = ["bash", "-eu", "-o", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}"
        return done.stdout

    def python(self, text):
        self.interpreter = self.interpreter or subprocess.Popen(
            [sys.executable, "-c", INTERPRETER],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(repr(text), file=self.interpreter.stdin, flush=True)
        printed = ""
        for line in self.interpreter.stdout:
            if line.endswith("\0\n"):
                return printed
            printed += line
        pytest.fail(f"{text}\n{printed}")

    def c(self, text):
        """Saves it under the name in its first line."""
        (self.folder / text.splitlines()[0].removeprefix("// ")).write_text(text)
        return ""

    def close(self):
        if self.interpreter:
            self.interpreter.communicate()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write(folder, Sizes(rows=8000, eval_rows=1000))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, demo, tmp_path):
    with contextlib.closing(Reader(tmp_path, demo)) as reader:
        run, printed = {"sh": reader.sh, "python": reader.python, "c": reader.c}, ""
        for kind, text in blocks(page):
            if kind == "output":
                shown = [line for line in text.splitlines() if line.strip() != "..."]
                assert [line for line in printed.splitlines() if line in shown] == shown, printed
            elif kind not in SHOWN and not is_skipped(text):
                assert kind in run, f"mark this block as one of {[*run, 'output', *SHOWN]}:\n{text}"
                printed = run[kind](text)


def test_each_reason_to_skip_is_still_needed():
    texts = [text for page in PAGES for kind, text in blocks(page) if kind not in SHOWN]
    assert [mark for mark in SKIPPED if not any(mark in text for text in texts)] == []


def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(ROOT / page))):
        name, _, anchor = link.partition("#")
        yield ((ROOT / page).parent / name).resolve() if name else ROOT / page, anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    assert {ROOT / page for page in PAGES[1:]} <= {path for path, _ in links("README.md")}


def test_the_source_names_only_pages_that_exist():
    folders = (
        "examples",
        "executor",
        "framework",
        "kernels",
        "operators",
        "proto",
        "python_tools",
        "serving",
    )
    named = {
        (str(path.relative_to(ROOT)), page)
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc", ".c", ".py", ".proto", ".txt")
        for page in re.findall(r"docs/[\w-]+\.md", path.read_text())
    }
    assert len(named) > 10
    assert [pair for pair in named if pair[1] not in PAGES] == []
