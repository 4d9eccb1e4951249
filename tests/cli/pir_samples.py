"""Writes PIR JSON, as Paddle 3 saves it."""

import json
import struct

import numpy as np

ELEMENTS = {"f32": "float32", "i64": "int64", "bool": "bool"}


def typed(name, value):
    if name == "dtype":
        return {"#": "1.a_dtype", "D": value}
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [typed("", item) for item in value]}
    return {
        "#": {bool: "0.a_bool", int: "0.a_i64", float: "0.a_f64", str: "0.a_str"}[type(value)],
        "D": value,
    }


def tensor(element, *dims):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, dims, "NCHW", [], 0]}


def array(element, *dims):
    return {"#": "1.t_dense_tensor_array", "D": [{"#": f"0.t_{element}"}, dims, "NCHW"]}


class Pir:
    def __init__(self):
        self.ops, self.types, self.parameters = [], {}, {}

    def value(self, kind, sign=1):
        number = sign * (len(self.types) + 1)
        self.types[number] = kind
        return number

    def many(self, op, operands, kinds, regions=None, **attrs):
        results = [self.value(kind) for kind in kinds]
        entry = {
            "#": op if "." in op else f"1.{op}",
            "I": [{"%": operand} for operand in operands],
            "O": [{"%": result, "TT": self.types[result]} for result in results],
            "A": [{"N": name, "AT": typed(name, value)} for name, value in attrs.items()],
        }
        self.ops.append(entry | ({"regions": regions} if regions else {}))
        return results

    def op(self, op, *operands, gives=None, **attrs):
        """The result has the type of the first operand, unless `gives` is another."""
        return self.many(op, operands, [gives or self.types[operands[0]]], **attrs)[0]

    def region(self, body, kinds=()):
        outer, self.ops = self.ops, []
        arguments = [self.value(kind, -1) for kind in kinds]
        self.many("2.yield", body(*arguments), [])
        block = {"args": [{"#": number, "TT": self.types[number]} for number in arguments], "ops": self.ops}
        self.ops = outer
        return {"blocks": [block]}

    def full(self, value, element="f32"):
        return self.op(
            "full", gives=tensor(element, 1), shape=[1], value=float(value), dtype=ELEMENTS[element]
        )

    def ints(self, *values):
        return self.op("full_int_array", gives=tensor("i64", len(values)), value=list(values), dtype="int64")

    def combine(self, *values):
        return self.op(
            "0.combine", *values, gives={"#": "0.t_vec", "D": [self.types[value] for value in values]}
        )

    def parameter(self, name, values):
        self.parameters[name] = np.asarray(values, np.float32)
        number = self.value(tensor("f32", *self.parameters[name].shape))
        self.ops.append(
            {"#": "p", "A": [0, 1, 1, name], "O": {"%": number, "TT": self.types[number]}, "OA": [1, 0, 1]}
        )
        return number

    def save(self, folder, **outputs):
        for column, (name, value) in enumerate(outputs.items()):
            self.op("fetch", value, name=name, col=column)
        folder.mkdir()
        program = {"regions": [{"blocks": [{"args": [], "ops": self.ops}]}]}
        (folder / "net.json").write_text(
            json.dumps({"base_code": {"magic": "pir", "version": 4}, "program": program})
        )
        with (folder / "net.pdiparams").open("wb") as file:
            for _, values in sorted(self.parameters.items()):
                description = bytes([8, 5, *(byte for size in values.shape for byte in (16, size))])
                file.write(bytes(16) + struct.pack("<i", len(description)) + description + values.tobytes())
        return folder
