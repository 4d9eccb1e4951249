"""Fuzzes each reader under ASan and UBSan. Run it through `./dev fuzz`."""

import argparse
import gzip
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build-address"
FROZEN = ROOT / "tests/cli/frozen"
SHARED = ROOT.parent / "shared"
NEXT = b"\n--next--\n"
LONGEST = 32768

SLOTS = """batch_size: 2 multi_slot_desc {
slots { name: "a" type: "uint64" is_used: true %s }
slots { name: "b" type: "float" is_used: true is_dense: true shape: [-1, 2] %s } }
"""
PLAIN = SLOTS % ("", "")
LINES = "2 17 4 2 0.5 1e-3\n0 2 1 2\r\n1 18446744073709551615 2 -0 .5\n" * 3
KEYED = "".join(
    f"1 id{i // 2} 1 text 1 {'0' * 11}0de0{i + 1}{i // 2:016x} {i % 2} {'5 ' * (i % 2)}2 1 2\n"
    for i in range(4)
)
TEXTS = [
    (PLAIN, LINES),
    ('name: "MultiSlotInMemoryDataFeed"' + PLAIN, LINES),
    ('name: "SlotRecordInMemoryDataFeed"' + SLOTS % ("", "one_hot: true"), LINES + "1 0 1 1\n"),
    (
        'parse_ins_id: true parse_content: true parse_logkey: true rank_offset: "r" pv_batch_size: 2 '
        + PLAIN,
        KEYED,
    ),
    ("input_type: 1 " + PLAIN, "2 1 2 4 1 2 3 4\n"),
    (
        'format: "slot:value" skip_unknown: true ' + SLOTS % ("hash: true", 'missing: "0"'),
        "a:x a:y b:1 b:2 c:3\n",
    ),
    ('format: "value:slot" ' + PLAIN, "1:a 2:b 3:b\n"),
    (
        'format: "table" header: true delimiter: "," '
        + SLOTS % ('list_separator: ";" hash_buckets: 9', 'source: ["x", "y"] log: true'),
        'x,a,y\n1,"u;""v",2\n3,,4\n',
    ),
    ('format: "table" ' + PLAIN, "1\t2\t3\n"),
    ('name: "MultiSlotFileInstantDataFeed"' + PLAIN, "\1\0" + "\2\0\0\0\0\0\0\0" + "\3\0" + "\1" + "\0" * 15),
]
GRAPHS = [
    "walk_len: 4 window: 2 weighted_sample: true",
    'walk_degree: 2 excluded_train_pair: "user2user" pair_label: "user2item:1" first_node_type: "user"',
    'sage_mode: true samples: "2;2" get_degree: true return_weight: true once_sample_startid_len: 2',
    'gpu_graph_training: false infer_node_type: "user" edge_types: "user2item;item2user"',
]


def oarlock(*words):
    """Runs the binary with the fuzzer's checksums."""
    environment = os.environ | {"LD_PRELOAD": str(BUILD / "libno_checksums.so")}
    subprocess.run([BUILD / "oarlock", *words], env=environment, check=True, capture_output=True)


def program_seeds():
    yield from (path.read_bytes() for path in FROZEN.rglob("*") if re.search("_program|__model__", path.name))
    yield from (path.read_bytes() for path in SHARED.glob("conformance/training/*/*_program"))
    for path in SHARED.glob("conformance/ops/*/*.npz"):
        yield np.load(path)["program"].tobytes()


def pir_seeds():
    sys.path.insert(0, str(ROOT / "tests/cli"))
    from pir_samples import Pir, tensor

    pir = Pir()
    x, truth = pir.op("data", gives=tensor("f32", -1, 1), name="x"), tensor("bool", 1)
    total = pir.op("sum", pir.op("add", x, pir.parameter("w", [1])), pir.ints(0), gives=tensor("f32", 1))

    def turn(value):
        sides = [
            pir.region(lambda: [pir.op("scale", value, pir.full(2), bias=1.0)]),
            pir.region(lambda: [value]),
        ]
        [after] = pir.many("if", [pir.op("greater_than", value, pir.full(0), gives=truth)], kinds, sides)
        return [pir.op("less_than", after, pir.full(9), gives=truth), after]

    kinds = [pir.types[total]]
    [last] = pir.many(
        "while",
        [pir.op("less_than", total, pir.full(9), gives=truth), total],
        kinds,
        [pir.region(turn, kinds)],
    )
    joined = pir.op("concat", pir.combine(last, total), pir.full(0, "i64"), gives=tensor("f32", 2))
    yield (pir.save(Path("pir"), y=joined) / "net.json").read_bytes()
    yield from (path.read_bytes() for path in SHARED.glob("conformance/models/*/model.json"))


def parameter_seeds():
    tensor = bytes(4) + b"\6\0\0\0\x08\5\x10\2\x10\3" + bytes(24)
    lod = np.array([1, 24, 0, 1, 2], "<u8").tobytes()
    yield from (bytes([way]) + bytes(12) + tensor for way in (0, 2, 4))
    yield bytes(5) + lod + tensor
    yield b"\1" + bytes(4) + np.array([2, 5, 1, 9], "<u8").tobytes() + tensor


def npz_seeds():
    def saved(save, *arrays, **named):
        file = io.BytesIO()
        save(file, *arrays, **named)
        return file.getvalue()

    for dtype in ("<f4", ">i8", "u2", "?", "<f2"):
        values = np.asfortranarray(np.ones((3, 2), dtype))
        yield saved(np.savez, x=values, **{"x.lod0": [0, 3]})
        yield saved(np.savez_compressed, x=values)
        yield NEXT.join(saved(np.save, array) for array in (values, [0, 2], [0, 1, 3]))
        yield NEXT.join([saved(np.save, values), b"", b"", saved(np.save, [0, 4, 2]), saved(np.save, 5)])


def row_seeds():
    """In some the descriptor takes most of the changes, and in others the rows."""
    for descriptor, rows in TEXTS:
        yield from (descriptor.encode() + NEXT + rows.encode() * times for times in (1, 20))
    yield PLAIN.encode() + NEXT + gzip.compress(LINES.encode())
    yield PLAIN.encode() + NEXT + b"\x28\xb5\x2f\xfd\x20\x08\x41\0\0" + b"0 2 1 2\n"


def graph_seeds():
    slots = "".join(f'slots {{ name: "s{i}" type: "uint64" is_used: true }}' for i in range(3))
    for settings in GRAPHS:
        config = f'graph_config {{ meta_path: "user2item-item2user" symmetry: true {settings} }}'
        yield (
            f"{config} multi_slot_desc {{ {slots} }}".encode()
            + NEXT
            + b"# edges\n1\t7\t2\n2 7 0.5\n2,8,1\n" * 3
        )


def dataset_seeds():
    for number, (descriptor, rows) in enumerate(TEXTS):
        if "input_type" in descriptor or "Instant" in descriptor:
            continue
        Path("descriptor").write_text(descriptor)
        Path("rows").write_text(rows)
        oarlock("convert", "--data", "rows", "--feed_desc", "descriptor", "--output", f"{number}.bin")
        yield Path(f"{number}.bin").read_bytes()


def checkpoint_seeds():
    job = FROZEN / "checkpoint_v1"
    oarlock(
        "train",
        job,
        "--data",
        job / "train.txt",
        "--hashed_table=table",
        "--checkpoint=saved",
        "--checkpoint_every=2",
        "--checkpoint_keep=9",
    )
    for folder in Path("saved").glob("checkpoint-*"):
        yield NEXT.join((folder / name).read_bytes() for name in ("manifest", "variables", "table.hashed"))


SEEDS = {
    "program": program_seeds,
    "pir": pir_seeds,
    "parameters": parameter_seeds,
    "npz": npz_seeds,
    "rows": row_seeds,
    "graph": graph_seeds,
    "dataset": dataset_seeds,
    "checkpoint": checkpoint_seeds,
}


def fuzz(target, seconds, flags):
    """Inputs that reach new code are kept for the next run, and those that fail in `faults`."""
    corpus, faults = BUILD / "corpus" / target, BUILD / "faults"
    for folder in (corpus, faults):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for number, seed in enumerate(SEEDS[target]()):
            if len(seed) <= LONGEST:
                (corpus / f"seed-{number}").write_bytes(seed)
        limits = [
            f"-max_total_time={seconds}",
            f"-max_len={LONGEST}",
            "-timeout=60",
            "-malloc_limit_mb=1000000",
        ]
        command = [BUILD / "fuzz", f"--target={target}", corpus, f"-artifact_prefix={faults}/{target}-"]
        return subprocess.run([*command, *limits, "-close_fd_mask=3", *flags], check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to libFuzzer.")
    parser.add_argument("--targets", default=",".join(SEEDS), help="separated by commas")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments, flags = parser.parse_known_args()
    failed = [target for target in arguments.targets.split(",") if not fuzz(target, arguments.seconds, flags)]
    sys.exit(f"faults in {', '.join(failed)}; their inputs are in {BUILD / 'faults'}" if failed else 0)


if __name__ == "__main__":
    main()
