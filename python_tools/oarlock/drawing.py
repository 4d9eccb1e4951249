"""Draws a program as SVG, with no other tool. Each op stands below the ops whose outputs it reads."""

from __future__ import annotations

import dataclasses
import statistics
from collections import defaultdict
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .program import Program

_WIDTH, _HEIGHT, _GAP, _LETTERS = 170, 36, 24, 24
_COLOURS = {"input": "#d8ecd4", "forward": "#dce8f7", "backward": "#f7e6d0", "update": "#ecdcf2"}


@dataclasses.dataclass(eq=False)
class _Box:
    title: str
    result: str
    details: str
    colour: str
    sources: list[_Box]
    depth: int = 0
    x: float = 0

    @property
    def y(self) -> int:
        return _GAP + self.depth * (_HEIGHT + _GAP)


def _boxes(program: Program) -> list[_Box]:
    def summary(name: str) -> str:
        return f"{program[name].dtype}{list(program[name].shape)}" if name in program else ""

    writers = {name: _Box(name, summary(name), name, _COLOURS["input"], []) for name in program.input_names}
    boxes = list(writers.values())
    for op in (op for op in program.ops if op.type not in ("feed", "fetch", "read")):
        reads, writes = (
            [name for names in side.values() for name in names] for side in (op.inputs, op.outputs)
        )
        sources = list(dict.fromkeys(writers[name] for name in reads if name in writers))
        colour = _COLOURS["update" if op.role & 2 else "backward" if op.role & 1 else "forward"]
        depth = max((source.depth + 1 for source in sources), default=0)
        boxes.append(
            _Box(op.type, summary(min(writes, key=len, default="")), str(op), colour, sources, depth)
        )
        writers |= dict.fromkeys(writes, boxes[-1])
    return boxes


def svg(program: Program) -> str:
    boxes = _boxes(program)
    levels: dict[int, list[_Box]] = defaultdict(list)
    for box in boxes:
        levels[box.depth].append(box)
    for depth in sorted(levels):
        wishes = {box: statistics.fmean([source.x for source in box.sources] or [0]) for box in levels[depth]}
        free = float(_GAP)
        for box in sorted(wishes, key=wishes.__getitem__):
            box.x = max(wishes[box], free)
            free = box.x + _WIDTH + _GAP
    parts = []
    edges = [(box, source) for box in boxes for source in box.sources]
    for box, source in edges:
        (x0, y0), (x1, y1) = (source.x + _WIDTH / 2, source.y + _HEIGHT), (box.x + _WIDTH / 2, box.y)
        parts.append(
            f'<path d="M{x0:.0f} {y0}C{x0:.0f} {y0 + _GAP} {x1:.0f} {y1 - _GAP} {x1:.0f} {y1}" '
            'fill="none" stroke="#888"/>'
        )
    for box in boxes:
        title, result, details = (
            escape("".join(filter(str.isprintable, text)))
            for text in (box.title[:_LETTERS], box.result[:_LETTERS], box.details)
        )
        parts.append(
            f'<g transform="translate({box.x:.0f} {box.y})"><title>{details}</title>'
            f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="{box.colour}" stroke="#666"/>'
            f'<text x="{_WIDTH // 2}" y="15">{title}</text>'
            f'<text x="{_WIDTH // 2}" y="29" fill="#555">{result}</text></g>'
        )
    width = max((box.x for box in boxes), default=0) + _WIDTH + _GAP
    height = max((box.y for box in boxes), default=0) + _HEIGHT + _GAP
    style = 'font-family="monospace" font-size="11" text-anchor="middle"'
    size = f'width="{width:.0f}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{"".join(parts)}</svg>'
