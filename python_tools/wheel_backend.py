"""The build backend that pip calls. It installs the toolchain, and runs scikit-build-core in a Python
from conda-forge, since the caller's may have no headers."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from toolchain import CMAKE_OPTIONS, ROOT, activate, install, run

STABLE_ABI = (3, 12)


def build(kind: str, folder: str | Path, version: tuple[int, int] = STABLE_ABI) -> str:
    """Puts a "wheel" or an "sdist" in the folder, and returns its name."""
    activate()
    python = f"{version[0]}.{version[1]}"
    packages = [f"python={python}", "numpy>=2", "nanobind", "scikit-build-core", "patchelf"]
    tools = install(f"wheel-{python}", packages) / "bin"
    options = shlex.join([*CMAKE_OPTIONS, f"-DPATCHELF={tools / 'patchelf'}"])
    os.environ["CMAKE_ARGS"] = f"{options} {os.environ.get('CMAKE_ARGS', '')}"
    os.environ.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    # pip points these at its build environment, which belongs to the caller's Python.
    for name in ("PYTHONPATH", "PYTHONHOME"):
        os.environ.pop(name, None)
    # A folder that is configured twice gets other flags, and so misses the compiler's cache.
    shutil.rmtree(ROOT / "build-wheel", ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        script = f"import sys, scikit_build_core.build as backend; backend.build_{kind}(sys.argv[1])"
        run(tools / "python", "-s", "-c", script, scratch)
        (made,) = Path(scratch).iterdir()
        Path(folder).mkdir(parents=True, exist_ok=True)
        shutil.move(made, Path(folder) / made.name)
        return made.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    return build("wheel", wheel_directory, min(sys.version_info[:2], STABLE_ABI))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    return build("sdist", sdist_directory)
