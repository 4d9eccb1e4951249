"""Compiles and loads ops that are written in C++."""

from __future__ import annotations

import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import _core
from ._core import Error
from .arguments import StrPath, as_path

HOME = Path(_core.__file__).resolve().parent

_loaded_as: dict[tuple[Path, ...], Path] = {}


def _run(command: list[str | Path]) -> bytes:
    try:
        done = subprocess.run(command, capture_output=True, check=False)
    except FileNotFoundError:
        raise Error(
            f'there is no compiler "{command[0]}"; install GCC 12 or later, or name one in $CXX'
        ) from None
    if done.returncode != 0:
        raise Error(f"the ops did not compile:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def _compile(sources: Sequence[Path], flags: Sequence[str]) -> Path:
    compiler: list[str | Path] = [*shlex.split(os.environ.get("CXX", "g++"))]
    compiler += ["-std=c++20", "-O2", "-fPIC", f"-I{HOME / 'include/oarlock'}"]
    # The preprocessed text holds every header that the ops use.
    text = _run([*compiler, *flags, "-E", *sources]) + repr([compiler, flags]).encode()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "oarlock"
    library = cache / f"{sources[0].stem}-{hashlib.sha256(text).hexdigest()[:24]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # A wheel's own C++ runtime takes the place of the compiler's.
        libraries = [HOME / "lib/liboarlock.so", *HOME.glob("lib/libstdc++*")]
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch) / library.name
            _run([*compiler, "-shared", "-o", draft, *sources, "-Wl,--as-needed", *libraries, *flags])
            draft.replace(library)
    return library


def load_ops(*files: StrPath, flags: Sequence[str] = ()) -> Path:
    """Adds the ops of some C++ sources, or of one shared library, to `oarlock.ops`.

    Sources are compiled with $CXX or g++, and `flags`. The result is cached until a source or a header
    changes. Returns the library, which the command line's --op_library also takes.
    """
    sources = tuple(as_path(file).resolve() for file in files)
    for source in sources:
        if not source.is_file():
            raise Error(f"{source}: there is no such file")
    if not sources:
        raise TypeError("load_ops needs a file")
    library = sources[0] if len(sources) == 1 and ".so" in sources[0].suffixes else _compile(sources, flags)
    if _loaded_as.get(sources, library) != library:
        raise Error(
            f"{sources[0]} has changed since it was loaded, and an op cannot be replaced; restart Python"
        )
    _core.load_op_library(library)
    _loaded_as[sources] = library
    return library
