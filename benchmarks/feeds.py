"""Times each data format and dataset operation at two sizes, ten times apart: feeds.py OARLOCK"""

from __future__ import annotations

import gzip
import json
import random
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SLOTS = 40
DISTINCT_ROWS = 2_000
REPEATS = (10, 100)
RUNS = 3
PREFIXES = ["--parse_ins_id", "--parse_logkey"]

Row = list[list[int]]


def multislot(row: Row) -> str:
    return " ".join(" ".join(map(str, [len(ids), *ids])) for ids in row)


def instant(row: Row) -> bytes:
    return b"".join(struct.pack(f"<H{len(ids)}Q", len(ids), *ids) for ids in row)


def descriptor(path: Path, settings: str = "", rule: str = "") -> None:
    slots = "".join(f'slots {{ name: "s{i}" type: "uint64" is_used: true {rule} }}\n' for i in range(SLOTS))
    path.write_text(f"batch_size: 512 {settings}\nmulti_slot_desc {{\n{slots}}}\n")


def write_data(folder: Path, repeats: int) -> None:
    draw = random.Random(0)
    rows = [
        [[draw.randrange(2_000_000) for _ in range(draw.randint(1, 5))] for _ in range(SLOTS)]
        for _ in range(DISTINCT_ROWS)
    ]

    def lines(spell: Callable[[Row], str]) -> bytes:
        return "".join(spell(row) + "\n" for row in rows).encode()

    forms = {
        "text": lines(multislot),
        "gzip": gzip.compress(lines(multislot), 1),
        "pairs": lines(
            lambda row: " ".join(f"s{slot}:{value}" for slot, ids in enumerate(row) for value in ids)
        ),
        "table": lines(lambda row: "\t".join(",".join(map(str, ids)) for ids in row)),
        "instant": b"".join(map(instant, rows)),
    }
    for name, content in forms.items():
        (folder / name).write_bytes(content * repeats)
    # Each instance id is on two rows, which fill different slots. A page has four rows.
    halves = [
        multislot([ids if slot % 2 == i % 2 else [] for slot, ids in enumerate(row)])
        for i, row in enumerate(rows)
    ]
    with (folder / "keyed").open("w") as file:
        for i in range(repeats * DISTINCT_ROWS):
            file.write(f"1 id{i // 2} 1 {0xDE01 + i % 3:016x}{i // 4:016x} {halves[i % DISTINCT_ROWS]}\n")
    if zstd := shutil.which("zstd") or shutil.which("zstd", path=Path(sys.executable).parent):
        subprocess.run([zstd, "-qf", "text", "-o", "zstd"], cwd=folder, check=True)


def scan(data: str, desc: str = "plain", *words: str) -> list[str]:
    return ["scan", "--data", data, "--feed_desc", f"{desc}.prototxt", *words]


CASES = {
    "MultiSlot text": scan("text"),
    "convert to binary": ["convert", *scan("text")[1:], "--output", "binary"],
    "binary dataset": scan("binary"),
    "convert to text": ["convert", "--data", "binary", "--output", "/dev/null", "--to_text"],
    "gzip": scan("gzip"),
    "zstd": scan("zstd"),
    "pipe command": scan("text", "pipe", "--allow_exec"),
    "slot:value": scan("pairs", "pairs"),
    "table": scan("table", "table"),
    "table, hashed": scan("table", "hashed"),
    "instant records": scan("instant", "instant"),
    "in memory": scan("text", "plain", "--in_memory"),
    "shuffle": scan("text", "plain", "--shuffle"),
    "shuffle buffer": scan("text", "plain", "--shuffle_buffer", "10000"),
    "sampling": scan("text", "plain", "--sample_rate", "0.5"),
    "slot shuffle": scan("text", "plain", "--shuffle_slots", "s0"),
    "distinct ids": scan("text", "plain", "--distinct"),
    "page views": scan("keyed", "pages", *PREFIXES, "--merge_pages", "--shuffle"),
    "merge by id": scan("keyed", "plain", *PREFIXES, "--merge_by_id"),
}


def seconds(oarlock: Path, folder: Path, words: list[str]) -> float:
    subprocess.run(
        [str(oarlock), *words, "--report", "report.json"], cwd=folder, check=True, capture_output=True
    )
    return float(json.loads((folder / "report.json").read_text())["seconds"])


def main(oarlock: Path) -> None:
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        descriptor(folder / "plain.prototxt")
        descriptor(folder / "pipe.prototxt", 'pipe_command: "cat -"')
        descriptor(folder / "pairs.prototxt", 'format: "slot:value"')
        descriptor(folder / "table.prototxt", 'format: "table"', 'list_separator: ","')
        descriptor(folder / "hashed.prototxt", 'format: "table"', 'list_separator: "," hash: true')
        descriptor(folder / "instant.prototxt", 'name: "MultiSlotFileInstantDataFeed"')
        descriptor(folder / "pages.prototxt", 'rank_offset: "ranks" pv_batch_size: 128')
        for repeats in REPEATS:
            write_data(folder, repeats)
            for name, words in CASES.items():
                if (folder / words[2]).exists():
                    times.setdefault(name, []).append(
                        min(seconds(oarlock, folder, words) for _ in range(RUNS))
                    )
        megabytes = (folder / "text").stat().st_size / 1e6
    small_rows, rows = (repeats * DISTINCT_ROWS for repeats in REPEATS)
    print(f"The best of {RUNS} runs. {rows} rows are {megabytes:.0f} MB of MultiSlot text.")
    print(f"{'':20} {f'{small_rows} rows':>12} {f'{rows} rows':>12} {'growth':>7} {'rows/s':>10}")
    for name, (small, large) in times.items():
        rate = rows / large
        print(f"{name:20} {1e3 * small:9.1f} ms {1e3 * large:9.1f} ms {large / small:6.1f}x {rate:10.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
