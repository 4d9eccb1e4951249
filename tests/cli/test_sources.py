"""Rules about the source tree."""

import re
import subprocess
from collections import Counter

LAYERS = [
    *(f"framework/{name}/" for name in ("base", "device", "tensor", "program", "op", "data")),
    "kernels/",
    "operators/",
    *(f"executor/{name}/" for name in ("passes", "plan", "runtime", "cli")),
]
UNKNOWN_TO_KERNELS = ("framework/program/", "framework/op/", "framework/data/", "framework/tensor/scope.h")


def sources(root, *suffixes):
    paths = (path for layer in LAYERS for path in (root / layer).rglob("*"))
    return {path.relative_to(root).as_posix(): path.read_text() for path in paths if path.suffix in suffixes}


def layer_of(name):
    return next((index for index, layer in enumerate(LAYERS) if name.startswith(layer)), -1)


def test_each_folder_includes_only_those_below_it(root):
    includes = [
        (name, included)
        for name, text in sources(root, ".h", ".cc", ".cu", ".cuh", ".inc").items()
        for included in re.findall(r'^#include "(.+?)"', text, re.MULTILINE)
    ]
    assert len(includes) > 100
    assert [
        pair for pair in includes if layer_of(pair[1]) > layer_of(pair[0]) or pair[1].startswith("tests/")
    ] == []
    assert [
        pair for pair in includes if pair[0].startswith("kernels/") and pair[1].startswith(UNKNOWN_TO_KERNELS)
    ] == []


def test_no_two_headers_define_one_type(root):
    """The linker would silently keep one of two kernel bodies that share a name."""
    names = Counter()
    for text in sources(root, ".h").values():
        space = re.search(r"^namespace (\S+)", text, re.MULTILINE)
        names.update(
            (space and space[1], name)
            for name in re.findall(r"^(?:struct|class) (\w+)[^;<\n]*{", text, re.MULTILINE)
        )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_every_op_has_a_test(root, oarlock):
    listing = subprocess.check_output([root / "build/operators_test", "--gtest_list_tests"], text=True)
    tested = set(re.findall(r"^  (\w+)_\d+$", listing, re.MULTILINE))
    for path in [*root.glob("tests/**/*.cc"), *root.glob("tests/**/*.h"), *root.glob("tests/**/*.py")]:
        tested.update(re.findall(r'"(\w+)"', path.read_text()))
    # Gradients are tested with their ops, and test_commands.py tries each op that cannot run.
    lines = oarlock("ops").stdout.splitlines()
    types = [line.split()[0] for line in lines if not re.search("The gradient of|Cannot run", line)]
    # The planner and the backward pass add these to the programs of other tests.
    implied = {"create_array", "create_data_feed_reader", "feed", "fetch", "select_output"}
    assert [name for name in types if name not in tested | implied] == []
