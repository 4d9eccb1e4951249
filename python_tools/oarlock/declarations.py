"""An op's declaration in the registry, by which a Python call is checked and becomes an op over names."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from .arguments import dtype_name, suggestion

if TYPE_CHECKING:
    from .program import Program
    from .var import Var

_MAIN_SLOTS = ("Out", "Y", "Output", "Loss", "Projection", "Hidden", "H")
_ONE_OUTPUT_FOR_EACH = {"rnn": "PreState", "fused_seqpool_cvm": "X"}


class _Slot(NamedTuple):
    name: str
    doc: str
    is_output: bool
    is_list: bool
    optional: bool
    in_place_of: str


class _Attr(NamedTuple):
    name: str
    doc: str
    default: Any
    item_type: str
    required: bool
    choices: list[str]

    def convert(self, value: Any) -> Any:
        if self.name.endswith("dtype") and not isinstance(value, int):
            return _core.dtype_code(dtype_name(value))
        converters: dict[str, Callable[[Any], Any]] = {
            "int": operator.index,
            "float": float,
            "bool": bool,
            "str": str,
        }
        try:
            items = np.ravel(np.array(value, object)).tolist()
            if any(isinstance(item, str) != (self.item_type == "str") for item in items):
                raise TypeError
            if not isinstance(self.default, list) and len(items) != 1:
                raise TypeError
            items = [converters[self.item_type](item) for item in items]
        except (TypeError, ValueError):
            kind = f"list[{self.item_type}]" if isinstance(self.default, list) else self.item_type
            raise TypeError(f"attribute {self.name} takes {kind}, not {value!r}") from None
        return items if isinstance(self.default, list) else items[0]


class Declaration:
    def __init__(self, type: str) -> None:
        described = _core.describe_op(type)
        if described is None:
            raise AttributeError(f'there is no op "{type}"{suggestion(type, _core.op_types())}')
        self.type, self.doc, self.is_optimizer = type, described[0], described[3]
        slots = [_Slot(*slot) for slot in described[1]]
        self.inputs = {slot.name: slot for slot in slots if not slot.is_output}
        self.outputs = {slot.name: slot for slot in slots if slot.is_output}
        self.attrs = {attr[0] + "_" * iskeyword(attr[0]): _Attr(*attr) for attr in described[2]}
        self.main = next((name for name in (*_MAIN_SLOTS, *self.outputs) if name in self.outputs), None)

    def convert_attrs(self, given: dict[str, Any]) -> dict[str, Any]:
        # Paddle needs these two, which change nothing here.
        attrs = {"in_dtype": _Attr("in_dtype", "", 0, "int", False, [])} if self.type == "cast" else {}
        attrs |= {"is_test": _Attr("is_test", "", False, "bool", False, [])} | self.attrs
        for key in given.keys() - attrs.keys():
            known = [*self.inputs, *self.attrs]
            raise TypeError(
                f"{self.type} has no input or attribute {key}"
                f"{suggestion(key, known) or '; it has ' + ', '.join(known)}"
            )
        return {
            attrs[key].name: attrs[key].convert(value) for key, value in given.items() if value is not None
        }

    def count_of(self, inputs: dict[str, list[Var]], attrs: dict[str, Any]) -> int:
        """Of the variables in an output that is a list."""
        if self.type in ("unstack", "unbind"):
            x, axis = inputs["X"][0], attrs.get("axis", 0)
            if not attrs.get("num") and (not -len(x.shape) <= axis < len(x.shape) or x.shape[axis] < 0):
                raise _core.Error(f"{self.type} needs a known size along axis {axis}, but got {x}")
            return int(attrs.get("num") or x.shape[axis])
        if self.type == "split":
            return int(attrs.get("num") or len(attrs.get("sections", inputs.get("SectionsTensorList", []))))
        return len(inputs[_ONE_OUTPUT_FOR_EACH[self.type]]) if self.type in _ONE_OUTPUT_FOR_EACH else 1

    def name_outputs(
        self,
        program: Program,
        inputs: dict[str, list[Var]],
        attrs: dict[str, Any],
        name: str | None,
        given: dict[str, Any],
    ) -> dict[str, list[str]]:
        for key in given.keys() - self.outputs.keys():
            raise TypeError(f"{self.type} has no output {key}; it has {', '.join(self.outputs)}")
        if name is not None:
            program._claim(name)
        stem = name or program._unique(self.type, ".0")
        names = {}
        for slot in self.outputs.values():
            own = stem if slot.name == self.main else f"{stem}.{slot.name}"
            asked = given.get(slot.name, self.count_of(inputs, attrs) if slot.is_list else None)
            if isinstance(asked, int):
                names[slot.name] = [f"{own}.{index}" for index in range(asked)]
            elif asked is not None:
                names[slot.name] = [
                    var.name for var in (asked if isinstance(asked, list | tuple) else [asked])
                ]
            elif slot.in_place_of and slot.in_place_of not in inputs:
                continue
            elif slot.in_place_of and (self.is_optimizer or slot.name != self.main):
                names[slot.name] = [inputs[slot.in_place_of][0].name]
            else:
                names[slot.name] = [own]
        return names

    def append(
        self, /, *values: Any, name: str | None = None, outputs: dict[str, Any] | None = None, **rest: Any
    ) -> Any:
        from .program import current
        from .var import Var

        if len(values) > len(self.inputs):
            raise TypeError(
                f"{self.type} takes the inputs {', '.join(self.inputs) or '(none)'}; attributes come by name"
            )
        inputs: dict[str, list[Var]] = {}
        for key, value in [
            *zip(self.inputs, values, strict=False),
            *((key, rest.pop(key)) for key in self.inputs if key in rest),
        ]:
            if value is None:
                continue
            if key in inputs:
                raise TypeError(f"input {key} of {self.type} is given twice")
            inputs[key] = list(value) if isinstance(value, list | tuple) else [value]
            if not all(isinstance(item, Var) for item in inputs[key]):
                raise TypeError(
                    f"input {key} of {self.type} takes variables, not {value!r}; "
                    "oarlock.constant makes one, and attributes come by name"
                )
        attrs = self.convert_attrs(rest)
        for key in (key for key, slot in self.inputs.items() if not slot.optional and not inputs.get(key)):
            raise TypeError(f"{self.type} needs its input {key}")
        program = current(*(var for group in inputs.values() for var in group))
        names = self.name_outputs(program, inputs, attrs, name, outputs or {})
        program.append_op(
            self.type, {key: [var.name for var in group] for key, group in inputs.items()}, names, attrs
        )
        made = {
            key: [program[name] for name in group] if self.outputs[key].is_list else program[group[0]]
            for key, group in names.items()
        }
        main = made.get(self.main or "")
        for var in main if isinstance(main, list) else [main] if main is not None else []:
            var.outputs = made
        return main

    def help(self) -> str:
        def note(doc: str) -> str:
            return f": {doc}" if doc else ""

        lines = [self.doc]
        for title, slots in (("Inputs", self.inputs), ("Outputs", self.outputs)):
            lines += ["", f"{title}:"] * bool(slots)
            for slot in slots.values():
                marks = ", a list" * slot.is_list + ", optional" * (slot.optional and not slot.is_output)
                marks += ", returned" * (slot.is_output and slot.name == self.main)
                lines.append(f"    {slot.name}{marks}{note(slot.doc)}")
        lines += ["", "Attributes:"] * bool(self.attrs)
        for attr in self.attrs.values():
            value = ", required" if attr.required else f" = {attr.default!r}"
            lines.append(
                f"    {attr.name}{value}{f', one of {attr.choices}' * bool(attr.choices)}{note(attr.doc)}"
            )
        return "\n".join(lines)

    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter
        named = {key: kind.empty if attr.required else attr.default for key, attr in self.attrs.items()}
        named |= {"name": None, "outputs": None}
        last = max(
            (index for index, slot in enumerate(self.inputs.values()) if not slot.optional), default=-1
        )
        return inspect.Signature(
            [
                kind(key, kind.POSITIONAL_OR_KEYWORD, default=None if index > last else kind.empty)
                for index, key in enumerate(self.inputs)
                if key.isidentifier()
            ]
            + [
                kind(key, kind.KEYWORD_ONLY, default=value)
                for key, value in named.items()
                if key.isidentifier() and key not in self.inputs
            ]
        )


declaration_of = functools.cache(Declaration)
