"""Installs the compiler, libraries and tools into .deps, for ./dev and for the wheel's build."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
TOOLS = DEPS / "build" / "bin"
CMAKE_OPTIONS = [
    f"-DCMAKE_TOOLCHAIN_FILE={ROOT / 'cmake/deps-toolchain.cmake'}",
    *(f"-DCMAKE_{language}_COMPILER_LAUNCHER={TOOLS / 'ccache'}" for language in ("CXX", "CUDA")),
]


def run(*command: str | Path) -> None:
    status = subprocess.run(command, cwd=ROOT, check=False).returncode
    if status != 0:
        sys.exit(f"error: {Path(command[0]).name} ended with status {status}")


def pip(python: str | Path, folder: Path, packages: list[str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    quiet = ["--quiet", "--disable-pip-version-check"]
    run(python, "-m", "pip", "install", *quiet, "--target", folder, *packages)


def from_pypi(prefix: Path, packages: list[str]) -> None:
    pip(TOOLS / "python", prefix, packages)


def from_conda(prefix: Path, packages: list[str]) -> None:
    if find_spec("rattler") is None:
        installer = DEPS / "installer"
        if not (installer / "rattler").exists():
            pip(sys.executable, installer, ["py-rattler"])
        sys.path.insert(0, str(installer))
    import rattler

    async def solve_and_install() -> None:
        specs = [rattler.MatchSpec(package) for package in packages]
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    asyncio.run(solve_and_install())


def install(name: str, packages: list[str], fetch: Callable[[Path, list[str]], None] = from_conda) -> Path:
    """Makes .deps/NAME hold these packages."""
    prefix = DEPS / name
    stamp = prefix / "packages.txt"
    if not stamp.exists() or stamp.read_text().split() != packages:
        print(f"Installing {len(packages)} packages and their dependencies into {prefix}", flush=True)
        fetch(prefix, packages)
        stamp.write_text("\n".join(packages))
    return prefix


def activate() -> None:
    """Installs environment.yml, and puts its tools on the path."""
    listed = (ROOT / "environment.yml").read_text().partition("dependencies:")[2]
    install("build", re.findall(r"^  - (\S+)", listed, re.MULTILINE))
    os.environ.update(
        PATH=f"{TOOLS}{os.pathsep}{os.environ['PATH']}", CCACHE_BASEDIR=str(ROOT), CCACHE_NOHASHDIR="1"
    )
