import os
import re
import subprocess
import sys

import numpy as np
import oarlock as ol
import pytest
from program_text import ProgramText

COMMANDS = [
    *("run", "train", "bench", "scan", "rank_slots", "check", "explain", "inspect"),
    *("convert", "export", "record", "verify", "diff", "ops"),
]


def difference(reader=False):
    program = ProgramText()
    for name in "ab":
        program.var(name, [-1, 2])
    if reader:
        program.op("create_py_reader", {}, {"Out": "queue"})
        program.op("create_double_buffer_reader", {"UnderlyingReader": "queue"}, {"Out": "reader"})
        program.op("read", {"Reader": "reader"}, {"Out": ["b", "a"]})
    program.op("elementwise_sub", {"X": "a", "Y": "b"}, {"Out": "y"})
    program.mark_ends([] if reader else ["b", "a"], ["y"])
    return program


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(oarlock, command):
    assert command in oarlock("--help").stdout
    text = oarlock(command, "--help").stdout
    assert text.startswith(f"usage: oarlock {command}") and oarlock("help", command).stdout == text
    flags = re.findall(r"^  --(\w+)", text, re.MULTILINE)
    assert flags and len(flags) == len(set(flags))


@pytest.mark.parametrize(
    ("line", "status", "meant"),
    [
        ("trian", 2, ["train"]),
        ("train a --epoch 2", 2, ["--epochs"]),
        ("ops sequence_poll", 1, ["sequence_pool"]),
        ("ops nothing_like_it", 1, []),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(oarlock, line, status, meant):
    assert re.findall(r"did you mean (.+)\?", oarlock(*line.split(), status=status).stderr) == meant


def test_check_lists_the_inputs_and_run_those_that_a_feed_lacks(oarlock, job, tmp_path):
    dense, ids = '"dense": float32[-1, 4]', '"slot0": int64[-1, 1], ragged (LoD level 1)'
    listed = oarlock("check", job / "test_program").stdout
    assert f"input {dense}" in listed and f"input {ids}" in listed
    assert dense in oarlock("run", job, "--fetch", "features", status=1).stderr
    np.savez(tmp_path / "in.npz", dense=np.ones((1, 4), np.float32), slot0=[[1]])
    error = oarlock("run", job, "--feed", "in.npz", "--fetch", "slot0.sum", status=1).stderr
    assert ids in error and "NAME.lod0" in error and dense not in error


def test_a_job_is_scored_in_test_mode_with_its_own_values(oarlock, tmp_path):
    with ol.Model() as model:
        model.outputs = y = ol.layers.dropout(ol.layers.fc(ol.input("x"), 64, init=2, name="fc"), 0.5).named(
            "y"
        )
    model.minimize(y.sum(), ol.optim.SGD(0.1))
    model.save(tmp_path / "job")
    (tmp_path / "rows.txt").write_text("1 3\n")
    oarlock("run", "job", "--data", "rows.txt", "--output", "out.npz")
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [[6] * 64]
    oarlock("run", "job", "--data", "rows.txt", "--fetch", "fc.b@GRAD", "--output", "out.npz")
    assert set(np.load(tmp_path / "out.npz")["fc.b@GRAD"]) == {0, 2}
    assert "job/params are not used" in oarlock("train", "job", "--data", "rows.txt").stderr


def test_the_criteo_job_learns_from_real_raw_rows(oarlock, root, shared, tmp_path):
    script = [sys.executable, root / "examples/python/criteo_job.py", tmp_path / "job"]
    subprocess.run(script, env={**os.environ, "PYTHONPATH": root / "python_tools"}, check=True)
    rows = shared / "corpus/criteo_raw_1k/train.txt"
    report = oarlock(
        "train", "job", "--data", rows, "--eval", rows, "--epochs", 10, "--report", "r.json"
    ).report
    assert report["rows"]["used"] == 10_000 and report["eval"][-1]["auc"] > 0.9


@pytest.mark.parametrize(
    "line",
    [
        "",
        "fly",
        "run",
        "run a b",
        "run a --epochs 2",
        "run a --threads x",
        "run a --feed",
        "train a",
        "run a --device gpu:x",
    ],
)
def test_bad_usage_is_status_2(oarlock, line):
    assert oarlock(*line.split(), status=2).stderr.startswith("error: ")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_run_and_bench_take_what_numpy_writes(oarlock, tmp_path, save):
    difference().save(tmp_path / "model")
    a = np.arange(6, dtype=">f4").reshape(2, 3).T
    save(tmp_path / "in.npz", a=a, b=np.ones((3, 2), np.float32), **{"a.lod0": [0, 0, 3]})
    oarlock("run", "model", "--feed", "in.npz", "--output", "out.npz")
    out = np.load(tmp_path / "out.npz")
    assert np.array_equal(out["y"], a - 1) and out["y.lod0"].tolist() == [0, 0, 3]
    assert "y: float32[3, 2] with LoD [[0, 0, 3]]" in oarlock("inspect", "out.npz").stdout
    report = oarlock("bench", "model", "--feed", "in.npz", "--seconds", 0.05, "--report", "r.json").report
    assert report["steps"] > 0 and report["seconds"] >= 0.05


@pytest.mark.parametrize("reader", [False, True])
def test_slots_follow_the_feed_or_read_ops(oarlock, tmp_path, reader):
    difference(reader).save(tmp_path / "model")
    (tmp_path / "rows.txt").write_text("2 1 2 2 10 20\n")
    oarlock("run", "model", "--data", "rows.txt", "--output", "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == "rows.txt:1\t9 18\n"


def test_a_string_variable_is_refused_by_name(oarlock, tmp_path):
    path = difference().save(tmp_path / "model")
    path.write_text(path.read_text().replace("LOD_TENSOR", "STRINGS", 1))
    error = oarlock("check", "model", status=1).stderr
    assert '"a"' in error and "string" in error.lower()


def test_check_says_why_parameter_server_ops_cannot_run(oarlock, tmp_path):
    types = [line.split()[0] for line in oarlock("ops").stdout.splitlines() if "Cannot run" in line]
    program = ProgramText()
    for name in types:
        program.op(name, {}, {})
    error = oarlock("check", program.save(tmp_path / "model"), status=1).stderr
    assert error.count("Paddle's parameter servers") == len(types) > 20


def test_scan_describes_each_slot(oarlock, job):
    words = ["--data", f"{job}/*.txt", "--feed_desc", job, "--report", "r.json"]
    report = oarlock("scan", *words).report
    assert report["rows"]["used"] == 3700
    assert (report["slots"]["dense"]["values"], report["slots"]["slot2"]["longest"]) == (4 * 3700, 3)


def test_explain_says_why_kernels_lost(oarlock, job):
    done = oarlock("explain", job, "--report", "r.json")
    assert "not cuda: the device is the CPU" in done.stdout
    steps = [(step["ops"], step["kernel"]) for step in done.report["plan"]]
    assert (["mul", "elementwise_add", "relu"], "onednn") in steps and (["read"], "none") in steps
    assert oarlock("explain", job, "--dot").stdout.startswith("digraph")


def test_inspect_shows_programs_and_parameters(oarlock, job):
    assert "lookup_table(Ids=slot0, W=table)" in oarlock("inspect", job).stdout
    oarlock("train", job, "--data", job / "eval.txt", "--save", "p")
    assert (
        oarlock("inspect", "p/learning_rate", "--digits", 3).stdout == "learning_rate: float32[1]\n[0.002]\n"
    )


def test_cuda_plans_without_a_gpu_and_says_when_there_is_none(oarlock, job, root):
    if not (root / "build/liboarlock_cuda.so").exists():
        pytest.skip("the CUDA module is not built")
    plan = oarlock("explain", job, "--device", "cuda", "--report", "r.json").report["plan"]
    assert {step["kernel"] for step in plan} <= {"cudnn", "cuda", "none"}
    assert "GPU" in oarlock("train", job, "--data", job / "eval.txt", "--device", "cuda:999", status=1).stderr


def test_the_op_reference_is_current(oarlock, root):
    assert oarlock("ops", "--markdown").stdout == (root / "docs/ops.md").read_text(), (
        "run: build/oarlock ops --markdown > docs/ops.md"
    )
