"""Writes one-block ProgramDescs as text, unchecked: broken ones, and those that only Paddle would make."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

Attribute = bool | int | float | str | list[int] | list[str]
Slots = Mapping[str, str | Sequence[str]]

DTYPE_CODES = {"INT64": 3, "FP32": 5}
BACKWARD, OPTIMIZE, LOSS = 1, 2, 256


def _attribute(name: str, value: Attribute) -> str:
    kind, field = {
        bool: ("BOOLEAN", "b"),
        int: ("INT", "i"),
        float: ("FLOAT", "f"),
        str: ("STRING", "s"),
        list: ("INTS", "ints"),
    }[type(value)]
    if isinstance(value, list) and value and isinstance(value[0], str):
        kind, field = "STRINGS", "strings"
    return f'attrs {{ name: "{name}" type: {kind} {field}: {json.dumps(value)} }}'


def _slots(side: str, slots: Slots) -> list[str]:
    return [
        f'{side} {{ parameter: "{slot}" arguments: {json.dumps(names)} }}' for slot, names in slots.items()
    ]


class ProgramText:
    def __init__(self) -> None:
        self._vars: dict[str, str] = {}
        self._ops: list[str] = []

    def var(
        self,
        name: str,
        dims: Sequence[int],
        dtype: str = "FP32",
        lod: int = 0,
        persistable: bool = False,
        sparse: bool = False,
    ) -> str:
        tensor = f"data_type: {dtype} dims: {list(dims)}"
        kind = (
            f"SELECTED_ROWS selected_rows {{ {tensor} }}"
            if sparse
            else f"LOD_TENSOR lod_tensor {{ tensor {{ {tensor} }} lod_level: {lod} }}"
        )
        self._vars[name] = f"type {{ type: {kind} }} persistable: {json.dumps(persistable)}"
        return name

    def op(self, kind: str, inputs: Slots, outputs: Slots, **attrs: Attribute) -> None:
        """Outputs that are not yet declared become float matrices of any size."""
        for names in outputs.values():
            for name in [names] if isinstance(names, str) else names:
                if name not in self._vars:
                    self.var(name, [-1, -1])
        parts = _slots("inputs", inputs) + _slots("outputs", outputs)
        parts += [_attribute(name, value) for name, value in attrs.items()]
        self._ops.append(f'ops {{ type: "{kind}" {" ".join(parts)} }}')

    def mark_ends(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Adds feed and fetch ops."""
        self._vars["feed"] = "type { type: FEED_MINIBATCH } persistable: true"
        self._vars["fetch"] = "type { type: FETCH_LIST } persistable: true"
        body, self._ops = self._ops, []
        for column, name in enumerate(inputs):
            self.op("feed", {"X": "feed"}, {"Out": name}, col=column)
        self._ops += body
        for column, name in enumerate(outputs):
            self.op("fetch", {"X": name}, {"Out": "fetch"}, col=column)

    def save(self, path: Path) -> Path:
        lines = [f"vars {{ name: {json.dumps(name)} {rest} }}" for name, rest in self._vars.items()]
        path.write_text("blocks {\n  idx: 0\n  parent_idx: -1\n  " + "\n  ".join(lines + self._ops) + "\n}\n")
        return path


def grad(name: str) -> str:
    return f"{name}@GRAD"


class Job:
    """A main and a startup program. Each layer notes its gradient op."""

    def __init__(self) -> None:
        self.main, self.startup = ProgramText(), ProgramText()
        self.parameters: dict[str, list[int]] = {}
        self.gradient_ops: list[tuple[str, Slots, Slots, dict[str, Attribute]]] = []

    def state(
        self, name: str, dims: list[int], value: float = 0.0, dtype: str = "FP32", spread: float = 0.0
    ) -> str:
        for program in (self.main, self.startup):
            program.var(name, dims, dtype, persistable=True)
        code = DTYPE_CODES[dtype]
        if spread:
            self.startup.op(
                "uniform_random", {}, {"Out": name}, shape=dims, dtype=code, min=-spread, max=spread
            )
        else:
            self.startup.op("fill_constant", {}, {"Out": name}, shape=dims, dtype=code, value=value)
        return name

    def parameter(self, name: str, dims: list[int], spread: float = 0.0) -> str:
        self.parameters[name] = dims
        return self.state(name, dims, spread=spread)

    def layer(
        self, kind: str, inputs: Slots, out: str, grads: Slots, slot: str = "Out", **attrs: Attribute
    ) -> str:
        self.main.op(kind, inputs, {slot: out}, **attrs)
        saved = {**inputs, slot: out, grad(slot): grad(out)}
        self.gradient_ops.append((f"{kind}_grad", saved, {grad(k): v for k, v in grads.items()}, attrs))
        return out
