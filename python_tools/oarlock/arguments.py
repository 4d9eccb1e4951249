"""How the arguments that many functions share are read: paths, types, names and options."""

from __future__ import annotations

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

StrPath = str | os.PathLike[str]


def as_path(path: StrPath) -> Path:
    return Path(path).expanduser()


def dtype_name(dtype: Any) -> str:
    """Python's float is float32, and ids are int64 whatever their sign."""
    # NumPy's float64 compares equal to "float".
    if dtype is float or (isinstance(dtype, str) and dtype in ("float", "bfloat16")):
        return "bfloat16" if dtype == "bfloat16" else "float32"
    return "int64" if np.dtype(dtype) == np.uint64 else np.dtype(dtype).name


def suggestion(name: str, known: Sequence[str]) -> str:
    """The end of a message about a name that is not known."""
    close = get_close_matches(name, known)
    return f"; did you mean {' or '.join(close)}?" if close else ""


def set_options(native: object, /, **options: Any) -> None:
    """Sets the fields of an object of the native module, whose own errors name none."""
    for name, value in options.items():
        try:
            setattr(native, name, value)
        except (TypeError, ValueError):
            raise TypeError(f"{name} cannot be {value!r}") from None
