import gzip
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from example_job import Sizes, write
from training import OARLOCK

FEED = "data_feed.prototxt"
IDS = 'type: "uint64"'


def describe(path, slots, settings=""):
    path.write_text(
        settings
        + " multi_slot_desc {\n"
        + "".join(f"slots {{ is_used: true {slot} }}\n" for slot in slots)
        + "}"
    )
    return path


def scan(oarlock, data, desc, *words):
    return oarlock(
        "scan", "--data", data, *(["--feed_desc", desc] if desc else []), "--report", "r.json", *words
    ).report


def losses(oarlock, job, data, *words):
    return oarlock("train", job, "--data", data, "--fetch", "loss", "--report", "r.json", *words).report[
        "fetched"
    ]["loss"]


def compile_parser(root, source, output):
    compiler = next((root / ".deps/build/bin").glob("*-linux-gnu-gcc"), "cc")
    subprocess.run(
        [compiler, "-Wall", "-Werror", "-shared", "-fPIC", "-I", root, source, "-o", output], check=True
    )


def test_every_source_gives_the_same_rows(oarlock, job, root, tmp_path):
    text = (job / "eval.txt").read_bytes()
    lines = text.splitlines(keepends=True)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a").write_bytes(b"".join(lines[:300]))
    (tmp_path / "parts/b.gz").write_bytes(gzip.compress(b"".join(lines[300:])))
    for name in ("_SUCCESS", ".a.crc"):
        (tmp_path / "parts" / name).write_text("junk")
    (tmp_path / "list").write_text("parts/a\r\n\r\nparts/b.gz\r\n")
    oarlock("convert", "--data", "parts", "--feed_desc", job / FEED, "--output", "rows.bin")
    oarlock("convert", "--data", "rows.bin", "--output", "rows.txt")
    expected = losses(oarlock, job, job / "eval.txt")
    for data in ("parts", "parts/[ab]*", "@list", "rows.bin", "rows.txt"):
        assert losses(oarlock, job, data) == expected, data
    assert losses(oarlock, job, "parts", "--in_memory") == expected
    command = [OARLOCK, "train", job, "--data", "-", "--epochs", "2"]
    assert b"--in_memory" in subprocess.run(command, input=text, capture_output=True).stderr
    assert (
        subprocess.run([*command, "--in_memory"], input=text, capture_output=True).stderr.count(b"700 used")
        == 2
    )


def test_the_frozen_dataset_of_version_1_opens(oarlock, root, tmp_path):
    oarlock("convert", "--data", root / "tests/cli/dataset_v1.bin", "--output", "rows.txt")
    assert (tmp_path / "rows.txt").read_text() == (
        "1 a 1 x 1 000000000000de02000000000000002a 2 0 18446744073709551615 1 0.5 2 1 -2\n"
        "1 bb 1 y 1 000000000000df01000000000000002b 0 2 0 1e-07 2 3 4\n"
    )


def test_scan_lists_bad_rows_files_and_ids(oarlock, tmp_path):
    (tmp_path / "a").write_text("2 4 7\nbad\n1 4\n")
    desc = describe(tmp_path / "d", [f'name: "u" {IDS}'])
    words = [
        "--max_bad_rows",
        1,
        "--rejected",
        "bad.tsv",
        "--in_memory",
        "--ids_output",
        "ids",
        "--shards",
        2,
    ]
    done = oarlock("scan", "--data", "a", "--feed_desc", desc, "--report", "r.json", *words)
    assert done.stdout.startswith('a:2: slot "u"')
    assert re.fullmatch(r'a:2\tslot "u".*\tbad\n', (tmp_path / "bad.tsv").read_text())
    assert [done.report["slots"]["u"][key] for key in ("values", "distinct", "least", "greatest")] == [
        3,
        2,
        4,
        7,
    ]
    assert (
        done.report["held_ids"],
        done.report["files"][0]["rows"],
        done.report["files"][0]["rejected"],
    ) == (3, 3, 1)
    assert [path.read_text() for path in sorted((tmp_path / "ids").iterdir())] == ["4\n", "7\n"]


def test_the_example_parser_needs_permission_and_rejects_rows(oarlock, root, tmp_path):
    folder = shutil.copytree(root / "examples/parser", tmp_path / "parser")
    compile_parser(root, folder / "libsvm.c", folder / "libsvm.so")
    words = ["convert", "--data", folder / "rows.txt", "--feed_desc", folder / FEED, "--output", "out.txt"]
    assert "--allow_exec" in oarlock(*words, status=1).stderr
    (folder / "rows.txt").write_text("1 3:0.5 17:2\n\n0 4\n0 5:nan\n0\n")
    assert "rows.txt:3: a word is not feature:weight" in oarlock(*words, "--allow_exec", status=1).stderr
    oarlock(*words, "--allow_exec", "--max_bad_rows", 2)
    assert (tmp_path / "out.txt").read_text() == "1 1 2 3 17 2 0.5 2\n1 0 0 0\n"


def test_a_parser_of_whole_files_that_fails_at_row_5_fails_the_job_once(oarlock, root, tmp_path):
    (tmp_path / "p.c").write_text("""#include "framework/data/parser_abi.h"
        static const char* Parse(void* state, const char* name, const char* bytes, size_t size,
                                 OarlockRows* rows) {
          for (uint64_t i = 0; i < size; ++i) {
            if (i == 4) return "out of luck";
            rows->add_ids(rows, 0, &i, 1);
            rows->end_row(rows);
          }
          return 0;
        }
        const OarlockParser* oarlock_parser(void) {
          static const OarlockParser parser = {.abi = OARLOCK_PARSER_ABI, .parse_file = Parse};
          return &parser;
        }""")
    compile_parser(root, tmp_path / "p.c", tmp_path / "p.so")
    desc = describe(tmp_path / "d", [f'name: "u" {IDS}'], 'so_parser_name: "p.so"')
    (tmp_path / "short").write_text("abc")
    (tmp_path / "long").write_text("abcdefg")
    assert scan(oarlock, "short,short", desc, "--allow_exec")["rows"]["used"] == 6
    words = [
        "--data",
        "long",
        "--feed_desc",
        desc,
        "--allow_exec",
        "--max_bad_rows",
        9,
        "--output",
        "out.txt",
    ]
    assert re.search("long:5: the parser .* failed: out of luck", oarlock("convert", *words, status=1).stderr)
    assert not (tmp_path / "out.txt").exists()


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("queue", ["empty", "full"])
@pytest.mark.parametrize("ending", ["bad row", "pipe dies", "step fails", "interrupt"])
def test_a_run_ends_without_waiting_for_its_input(root, job, tmp_path, device, queue, ending):
    """Each command would go on for ever, or for an hour."""
    row = (job / "train.txt").read_text().partition("\n")[0]
    rows = f"yes '{row}' | head -n {60000 if queue == 'full' else 0} || true"
    rest = f"yes '{row}'" if queue == "full" else "sleep 3600"
    middle, message = {
        "bad row": ("echo bad", "must begin with a count"),
        "pipe dies": ("sleep 3600 & kill -9 $$", "signal 9"),
        "step fails": ("yes 1 0 4 1 2 3 4 1 1 1 500 1 1 | head -n 256 || true", "holds 500"),
        "interrupt": ("true", "interrupted"),
    }[ending]
    (tmp_path / "d").write_text(
        f'pipe_command: "{rows}; echo $$ > pid; {middle}; {rest}"\n' + (job / FEED).read_text()
    )
    words = [
        "--feed_desc",
        "d",
        "--allow_exec",
        "--device",
        device,
        "--dump",
        "out",
        "--dump_fields",
        "label",
    ]
    command = [OARLOCK, "train", job, "--data", job / "eval.txt", "--threads", "1", *words]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            while ending == "interrupt" and not (tmp_path / "pid").exists() and process.poll() is None:
                time.sleep(0.01)
            if ending == "interrupt":
                process.send_signal(signal.SIGINT)
            assert message in process.communicate(timeout=100)[1]
        finally:
            process.kill()
    assert process.returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d", "pid"]
    if pid := (tmp_path / "pid").read_text():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


def test_batches_reach_the_device_whole_and_in_order(oarlock, job, tmp_path):
    wide = "1 0 4 1 2 3 4 2 18446744073709551615 4294967296 0 1 4294967295\n"
    (tmp_path / "a").write_text((job / "eval.txt").read_text() + wide)
    words = [
        "run",
        job / "test_program",
        "--data",
        "a",
        "--fetch",
        "label,dense,slot0,slot1,slot2",
        "--batch_size",
        7,
    ]
    oarlock(*words, "--output", "cpu.tsv")
    oarlock(*words, "--output", "sim.tsv", "--device", "sim")
    assert (tmp_path / "sim.tsv").read_text() == (tmp_path / "cpu.tsv").read_text()
    assert (tmp_path / "sim.tsv").read_text().endswith("a:701\t0\t1 2 3 4\t-1 4294967296\t\t4294967295\n")


def test_shuffles_are_seeded_and_differ_by_epoch(oarlock, job, tmp_path):
    def places(*words):
        oarlock(
            "train",
            job,
            "--data",
            job / "eval.txt",
            "--epochs",
            2,
            "--dump",
            "d",
            "--dump_fields",
            "chances",
            *words,
        )
        return [line.split("\t")[0] for line in (tmp_path / "d").read_text().splitlines()]

    shuffled = places("--shuffle")
    assert shuffled == places("--shuffle", "--threads", 1) != places("--shuffle", "--seed", 1)
    assert shuffled[:700] != shuffled[700:] and sorted(shuffled) == sorted(places())


def test_join_and_update_phases_share_one_scope(oarlock, job, tmp_path):
    lines = (job / "eval.txt").read_text().splitlines()
    for name in "ab":
        (tmp_path / name).write_text(
            "".join(f"1 id{i} 1 c{i} 1 {0xDE01:016x}{i % 100:016x} {x}\n" for i, x in enumerate(lines))
        )
    words = [
        "--parse_ins_id",
        "--parse_content",
        "--parse_logkey",
        "--merge_pages",
        "--pv_batch_size",
        50,
        "--fetch",
        "loss",
    ]
    words += ["--report", "r.json", "--dump", "dump", "--dump_fields", "label"]
    report = oarlock("train", job, "--update", job, "--data", "a,b", "--files_per_pass", 1, *words).report
    join, update = report["fetched"]["loss"], report["update_fetched"]["loss"]
    assert (len(join), len(update), report["rows"]["used"]) == (2 * 2, 2 * 6, 2800)
    assert (tmp_path / "dump").read_text().splitlines()[1] == f"id100\tc100\t{lines[100].split()[1]}"
    alone = oarlock("train", job, "--data", "a,b", "--files_per_pass", 1, *words).report["fetched"]["loss"]
    assert join[:2] == alone[:2] and join[2] < alone[2]


def test_rank_slots_finds_the_slot_that_decides(oarlock, job, tmp_path):
    ids = np.random.default_rng(0).integers(0, 10, (2000, 3))
    (tmp_path / "a").write_text(
        "".join(f"1 {b % 2} 4 0 0 0 0 1 {a} 1 {b + 10} 1 {c + 20}\n" for a, b, c in ids)
    )
    oarlock("train", job, "--data", "a", "--epochs", 3, "--save", "p")
    words = ["--params", "p", "--data", "a", "--slots", "slot0,slot1,dense", "--report", "r.json"]
    lost = oarlock("rank_slots", job, *words).report["auc_lost"]
    assert (
        next(iter(lost)) == "slot1"
        and lost["slot1"] > 0.4
        and abs(lost["slot0"]) < 0.05
        and lost["dense"] == 0
    )


def criteo_slots(label, dense, sparse):
    slots = [f'name: "label" {IDS} is_dense: true shape: [-1, 1] {label}']
    slots.append(f'name: "dense" type: "float" is_dense: true shape: [-1, 13] {dense}')
    return slots + [f'name: "slot{i}" {IDS} {sparse.format(i + 1)}' for i in range(26)]


@pytest.mark.parametrize(
    ("file", "rows"),
    [
        ("criteo_raw_1k/train.txt", 1000),
        ("criteo_paddlerec/raw_part-0.tsv", 100),
        ("criteo_paddlerec/dnn_slot_feasign.txt", 80),
    ],
)
def test_real_criteo_files_train_as_they_are(oarlock, shared, tmp_path, file, rows):
    write(
        tmp_path / "job", Sizes(slots=26, dense=13, table_rows=5000, hidden=32, batch=20, rows=0, eval_rows=0)
    )
    if "feasign" in file:
        slots = criteo_slots('source: "click"', 'source: "dense_feature"', 'source: "{}" hash_buckets: 5000')
    else:
        slots = criteo_slots("", 'missing: "0" log: true', "hash_buckets: 5000")
    describe(
        tmp_path / "job" / FEED, slots, 'format: "slot:value"' if "feasign" in file else 'format: "table"'
    )
    data = shared / "corpus" / file
    report = oarlock(
        "train", "job", "--data", data, "--eval", data, "--epochs", 20, "--report", "r.json"
    ).report
    assert report["rows"]["read"] == report["rows"]["used"] == 20 * rows
    assert report["eval"][-1]["auc"] > 0.9


def test_other_real_files_are_read_as_they_are(oarlock, shared, tmp_path):
    corpus = shared / "corpus"
    data = corpus / "multislot_fleet_ps/part-0000"
    slots = scan(oarlock, data, data.parent / "data_feed.proto")["slots"]
    assert sum(100 + slot["values"] for slot in slots.values()) == len(data.read_text().split())
    data = corpus / "criteo_paddlerec/lr_feat_idx_value.txt"
    slots = [f'name: "feat_idx" {IDS}', 'name: "feat_value" type: "float"', f'name: "label" {IDS}']
    found = scan(oarlock, data, describe(tmp_path / "d", slots, 'format: "slot:value"'))["slots"]
    assert [slot["values"] for slot in found.values()] == [3900, 3900, 100]
    for data in (corpus / "feasign_slot_paddlerec").iterdir():
        expected = {}
        for word in data.read_text().split():
            expected.setdefault(word.split(":")[1], set()).add(int(word.split(":")[0]))
        desc = describe(
            tmp_path / "d", [f'name: "{name}" {IDS}' for name in expected], 'format: "value:slot"'
        )
        found = scan(oarlock, data, desc, "--distinct")["slots"]
        assert {name: (slot["distinct"], slot["greatest"]) for name, slot in found.items()} == {
            name: (len(ids), max(ids)) for name, ids in expected.items()
        }
