"""Regression tests: the commands `oarlock record`, `verify` and `diff`, on values in memory."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from . import _core
from .arguments import StrPath, as_path
from .model import Model, load
from .runtime import Fetch, Options, converter
from .var import name_of

RTOL, ATOL = 1e-4, 1e-5


class CaseResult(NamedTuple):
    name: str
    passed: bool
    message: str


class Divergence(NamedTuple):
    """The first op whose output differs between two runs."""

    op: str
    variable: str
    difference: str
    kernels: tuple[str, str]
    outputs: dict[str, str]


@contextlib.contextmanager
def _on_disk(
    model: Model | StrPath, feed: Mapping[Any, Any], fetch: Fetch | None
) -> Iterator[tuple[Path, dict[str, Any], list[str], _core.RunOptions]]:
    model = model if isinstance(model, Model) else load(model)
    names, convert = model._job.fetched(fetch), converter(model.program)
    unused = set(model.program.input_names) - set(model._job.needed_inputs(names))
    feeds = {
        name_of(name): convert(name_of(name), value)
        for name, value in feed.items()
        if name_of(name) not in unused
    }
    with tempfile.TemporaryDirectory() as scratch:
        model.export(Path(scratch) / "model", names)
        yield Path(scratch) / "model", feeds, names, model.options._native()


def record(
    model: Model | StrPath, feed: Mapping[Any, Any], folder: StrPath, fetch: Fetch | None = None
) -> None:
    """Stores a model, its parameters, these inputs and their outputs as a case, in a new folder."""
    with _on_disk(model, feed, fetch) as run:
        _core.record(*run, as_path(folder))


def verify(
    folder: StrPath, *, junit: StrPath | None = None, rtol: float = RTOL, atol: float = ATOL, **options: Any
) -> list[CaseResult]:
    """Replays every case in the folder, and raises AssertionError if any fails. The options are a Model's."""
    __tracebackhide__ = True
    cases, xml = _core.verify(as_path(folder), Options(**options)._native(), rtol, atol)
    if junit is not None:
        as_path(junit).write_text(xml, encoding="utf-8")
    results = [CaseResult(*case) for case in cases]
    failures = [f"{result.name}: {result.message}" for result in results if not result.passed]
    if failures:
        raise AssertionError("\n".join([f"{len(failures)} of {len(results)} cases failed", *failures]))
    return results


def diff(
    model: Model | StrPath,
    feed: Mapping[Any, Any],
    against: str | Mapping[str, Any],
    fetch: Fetch | None = None,
    *,
    rtol: float = RTOL,
    atol: float = ATOL,
) -> Divergence | None:
    """Runs the model with its own options and with changed ones, such as "device=sim,passes=false".

    Returns None if every op's outputs agree.
    """
    if not isinstance(against, str):
        against = ",".join(
            f"{key}={str(item).lower() if isinstance(item, bool) else item}"
            for key, value in against.items()
            for item in (value if isinstance(value, list | tuple) else [value])
        )
    with _on_disk(model, feed, fetch) as run:
        found = _core.diff(*run, against, rtol, atol)
    return found and Divergence(*found)
