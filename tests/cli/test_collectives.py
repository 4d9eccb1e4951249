"""Paddle's collective ops, and its pull and push ops, on two ranks."""

import json
import subprocess

import pytest
from program_text import BACKWARD, LOSS, OPTIMIZE, Job, ProgramText, grad
from test_tables import read_table, server_job
from training import MPIRUN, OARLOCK, ROOT, values

pytestmark = pytest.mark.skipif(not (ROOT / "build/liboarlock_mpi.so").exists(), reason="no MPI module")
SHARDS = ["2 1 4\n", "2 3 2\n"]


def save_job(folder, main, startup):
    main.save(folder / "main_program")
    startup.save(folder / "startup_program")
    slot = 'slots { name: "x" type: "float" is_dense: true is_used: true }'
    (folder / "data_feed.prototxt").write_text(f"batch_size: 1 multi_slot_desc {{ {slot} }}")


@pytest.fixture
def two_ranks(tmp_path):
    def run(job, shards, *words, status=0):
        for rank, text in enumerate(shards):
            (tmp_path / f"shard{rank}").write_text(text)
        words = [job, "--data=shard0,shard1", "--distributed", "--report=r.json", *words]
        command = list(map(str, [*MPIRUN, "-n", 2, OARLOCK, "train", *words]))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads((tmp_path / "r.json").read_text())["fetched"]

    return run


def test_collectives_exchange_values(two_ranks, tmp_path):
    cases = {
        "c_allreduce_sum": ("x", {}, 5),
        "c_allreduce_max": ("x", {}, 3.5),
        "c_allreduce_min": ("x", {}, 1.5),
        "c_allreduce_prod": ("x", {}, 5.5),
        "allreduce": ("x", {"reduce_type": 2}, 3.5),
        "c_broadcast": ("squares", {"root": 1}, 6.5),
        "c_allgather": ("squares", {"nranks": 2}, 7.5),
        "c_reducescatter": ("c_allgather", {"nranks": 2}, 15),
        "barrier": ("x", {}, 2.5),
    }
    main = ProgramText()
    main.op("square", {"X": main.var("x", [-1, 2])}, {"Out": "squares"})
    for kind, (source, attrs, _) in cases.items():
        main.op(kind, {"X": source}, {"Out": kind}, **attrs)
    save_job(tmp_path, main, ProgramText())
    for device in ("cpu", "sim"):
        fetched = two_ranks(".", SHARDS, "--fetch", ",".join(cases), "--device", device)
        assert fetched == {kind: [mean] for kind, (_, _, mean) in cases.items()}
    assert "the same size on every rank" in two_ranks(".", [SHARDS[0] * 2, SHARDS[1]], status=1)


def test_a_program_that_all_reduces_its_own_gradient_gets_the_mean(two_ranks, tmp_path):
    """As Paddle's collective transpiler leaves it: the loss's gradient is 1 / ranks."""
    job = Job()
    w = job.parameter("w", [2, 1])
    y = job.layer("mul", {"X": job.main.var("x", [-1, 2]), "Y": w}, "y", {"Y": grad(w)})
    job.layer("mean", {"X": y}, job.main.var("loss", [1]), {"X": grad(y)}, op_role=LOSS)
    job.main.op("fill_constant", {}, {"Out": grad("loss")}, shape=[1], value=0.5, op_role=LOSS | BACKWARD)
    for kind, inputs, outputs, _ in reversed(job.gradient_ops):
        job.main.op(kind, inputs, outputs, op_role=BACKWARD)
    job.main.op("c_allreduce_sum", {"X": grad(w)}, {"Out": grad(w)}, op_role=BACKWARD)
    inputs = {"Param": w, "Grad": grad(w), "LearningRate": job.state("rate", [1], 1.0)}
    job.main.op("sgd", inputs, {"ParamOut": w}, op_role=OPTIMIZE)
    job.startup.op("c_broadcast", {"X": w}, {"Out": w})
    save_job(tmp_path, job.main, job.startup)
    two_ranks(".", SHARDS, "--save=p")
    assert values((tmp_path / "p/w").read_bytes()).tolist() == [-2, -3]


def test_shows_and_clicks_add_up_at_their_owners(two_ranks, tmp_path):
    job = server_job(tmp_path / "job", "pull_box_sparse", counts=True)
    lines = (job / "train.txt").read_text().splitlines(keepends=True)
    two_ranks(job, ["".join(lines[:3]), lines[3]], "--save=p")
    rows, _ = read_table(tmp_path / "p/box_table.hashed")
    assert {key: row[:2] for key, row in rows.items()} == {5: [3, 2], 9: [1, 1], 2**64 - 1: [1, 1]}
