"""Writes a model as a job or an export, and reads those and Paddle's models. `Model` has the docs."""

from __future__ import annotations

import contextlib
import warnings
from pathlib import Path

from . import _core, layout
from ._core import Error
from .data import Dataset
from .job import Job
from .program import Program


def _descriptor(job: Job, data: Dataset | None) -> _core.FeedDesc | None:
    """None for a model with an input that no slot can hold, such as a sequence of vectors."""
    if data is not None:
        return data._layout(lambda: layout.descriptor_for(job.program))
    with contextlib.suppress(Error):
        return layout.descriptor_for(job.program).completed(job.program._native)
    return None


def save(job: Job, folder: Path, data: Dataset | None, params: bool) -> None:
    main, test, desc = job.main_program(), job.test_program(), _descriptor(job, data)
    test.mark_outputs([var.name for var in job.outputs])
    folder.mkdir(parents=True, exist_ok=True)
    if params:
        job.prepare().save(folder / "params")
    main.save(folder / "main_program")
    main.startup.save(folder / "startup_program")
    test.save(folder / "test_program")
    if desc is not None:
        (folder / layout.FILE_NAME).write_text(str(desc), encoding="utf-8")


def export(job: Job, folder: Path, names: list[str], data: Dataset | None, combined: bool) -> None:
    ready = job.prepare()
    if combined and (ready.table_rows() or any(slot.has_rules for slot in job.program._slots.values())):
        raise Error("a combined model cannot hold hashed tables, or the rules by which inputs are read")
    if folder.resolve() == Path.cwd():
        raise Error("an export replaces its folder, so that cannot be the current one")
    folder.parent.mkdir(parents=True, exist_ok=True)
    desc = None if combined else _descriptor(job, data)
    program = job.test_program()
    if desc is None:
        program = program.prune(job.needed_inputs(names), names)
    job.scope._store.export(program, desc, names, folder, combined)


def load_params(job: Job, path: Path) -> list[str]:
    if not path.exists():
        raise Error(f"{path}: no such file or folder")
    absent, parameters = job.prepare(initialize=False).load(path), job.program.parameters
    if parameters and set(absent) >= set(parameters):
        raise Error(f"{path} has no file named after a parameter, such as {next(iter(parameters))}")
    return absent


def _load_job(job: Job, folder: Path, params: Path | None) -> None:
    training, startup = (Program.load(folder / name) for name in ("main_program", "startup_program"))
    program = job.program = Program(training._native.forward_part())
    program._as_saved = training._as_saved = False
    program._startup, training._startup = startup.copy(), startup
    program._startup._forget(set(training._native.names(0)) - set(program._native.names(0)))
    if loss := training._native.loss():
        job.loss, job.training = program[loss], training
    if (folder / "test_program").exists():
        job.test = Program.load(folder / "test_program")
        job.outputs = [program[name] for name in job.test._native.outputs() if name in program]
        job.test.ops = [op for op in job.test.ops if op.type != "fetch"]
    layout.take_saved(program, folder)
    if params is None and (folder / "params").is_dir():
        params = folder / "params"
    if params is not None:
        program._hashed = [str(file.relative_to(params).with_suffix("")) for file in params.rglob("*.hashed")]
        if absent := set(load_params(job, params)) & set(program.parameters):
            warnings.warn(
                f"{params} lacks {', '.join(sorted(absent))}, which keep their first values", stacklevel=4
            )


def load(job: Job, path: Path, params: Path | None) -> None:
    """Fills a job that is new."""
    if (path / "main_program").exists():
        _load_job(job, path, params)
    else:
        job.program = Program(job.scope._store.load_model(path, params))
        job.outputs = [job.program[name] for name in job.program._native.outputs()]
        layout.take_saved(job.program, path if path.is_dir() else path.parent)
