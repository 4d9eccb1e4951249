"""The descriptor by which rows are read for a program: the one it was saved with, or its inputs."""

from __future__ import annotations

from pathlib import Path

from . import _core
from .program import Program
from .slots import describe, plain_slot
from .var import Var

FILE_NAME = "data_feed.prototxt"
_BATCH_SIZE = 128


def slot_for(var: Var) -> _core.Slot:
    return var.program._slots.get(var.name) or plain_slot(var.name, var._desc)


def descriptor_for(program: Program, needed: list[str] | None = None) -> _core.FeedDesc:
    """The saved descriptor, if there is one, and then the inputs that it lacks. Only `needed` are used."""
    base = program._layout.copy() if program._layout else _core.FeedDesc()
    if not program._layout:
        base.batch_size = _BATCH_SIZE
    slots = base.slots
    listed = {slot.name for slot in slots}
    # The slots of a Paddle reader are matched by position.
    if listed and not listed & set(program.input_names):
        return base
    added = [
        slot_for(program[name])
        for name in program.input_names
        if name not in listed and (not listed or name in program._added)
    ]
    for slot in slots + added:
        slot.used = (slot.used or slot.name in program._added) and (needed is None or slot.name in needed)
    base.slots = slots
    return describe(added, base)


def take_saved(program: Program, folder: Path) -> None:
    """Gives a loaded program the descriptor in this folder, if it has one."""
    if (folder / FILE_NAME).is_file():
        program._layout = _core.FeedDesc.load(folder / FILE_NAME)
        program._slots = {slot.name: slot for slot in program._layout.slots if slot.name in program}
        if not program._native.outputs():
            program.input_names = list(dict.fromkeys([*program._slots, *program.input_names]))
