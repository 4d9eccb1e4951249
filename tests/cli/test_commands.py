import numpy as np
import pytest
from program_text import ProgramText

COMMANDS = ["run", "train", "bench", "scan", "check", "explain", "inspect", "ops"]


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
    assert oarlock(command, "--help").stdout.startswith(f"usage: oarlock {command}")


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
    words = ["--data", f"{job}/*.txt", "--feed_desc", job / "data_feed.prototxt", "--report", "r.json"]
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
