"""Checks the format, types and lint of every tracked source. Run it through `./dev lint`."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".deps/lint/bin"
PREFIX = (ROOT / ".deps/build").resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "oarlock-lint"


def sources(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    return [name for name in subprocess.check_output(command, text=True).splitlines() if Path(name).exists()]


def passes(tool: str, *words: str) -> bool:
    return subprocess.run([TOOLS / tool, *words], check=False).returncode == 0


@cache
def included_by(path: Path) -> list[Path]:
    names = re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE)
    return [folder / name for name in names for folder in (ROOT, path.parent) if (folder / name).is_file()]


def fingerprint(source: str, flags: list[str]) -> str:
    """Of the source, the project's headers that it reaches, and all that decides the verdict."""
    reached, pending = set(), [ROOT / source]
    while pending:
        path = pending.pop()
        if path not in reached:
            reached.add(path)
            pending += included_by(path)
    settings = [
        ROOT / ".clang-tidy",
        TOOLS.parent / "packages.txt",
        ROOT / "environment.yml",
        *ROOT.glob("proto/*"),
    ]
    digest = hashlib.sha256(" ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted([*reached, *settings]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def tidy(source: str, flags: list[str]) -> bool:
    mark = PASSED / fingerprint(source, flags)
    if mark.exists():
        return True
    done = subprocess.run(
        [TOOLS / "clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    mark.touch()
    return True


def tidy_all(names: list[str]) -> bool:
    PASSED.mkdir(parents=True, exist_ok=True)
    compiled = {
        os.path.relpath(entry["file"], ROOT): re.findall(r"-isystem \S+|-[DI]\S+", entry["command"])
        for entry in json.loads((ROOT / "build/compile_commands.json").read_text())
    }
    target = "x86_64-conda-linux-gnu"
    shared = ["-std=c++20", "-fopenmp", f"-I{ROOT}", f"-isystem{PREFIX}/include", f"--target={target}"]
    shared += [f"--gcc-toolchain={PREFIX}", f"--sysroot={PREFIX / target}/sysroot"]
    # One Highway target is enough, since all have the same source.
    shared += ["-DHWY_COMPILE_ONLY_STATIC"]
    # The CUDA module's sources can be read only where it is built.
    names = [name for name in names if name in compiled or not name.startswith("kernels/cud")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(
            lambda name: tidy(name, shared + shlex.split(" ".join(compiled.get(name, [])))), names
        )
        return all(list(verdicts))


def main(words: list[str]) -> int:
    os.chdir(ROOT)
    cpp = sources("*.cc", "*.h", "*.cu", "*.cuh", "*.inc")
    python = sources("*.py", "dev")
    if "--fix" in words:
        passes("clang-format", "-i", *cpp)
        passes("ruff", "check", "--quiet", "--fix", *python)
        passes("ruff", "format", "--quiet", *python)
    only = [word for word in words if word != "--fix"]
    verdicts = [
        passes("clang-format", "--dry-run", "--Werror", *cpp),
        passes("ruff", "format", "--check", *python),
        passes("ruff", "check", *python),
        passes("mypy", *(name for name in python if not name.startswith("tests/"))),
        tidy_all([name for name in sources(*only) if name.endswith(".cc")]),
    ]
    print("lint passed" if all(verdicts) else "lint failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
