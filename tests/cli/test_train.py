import json
import shutil

import numpy as np
import pytest


def train(oarlock, job, *words, **options):
    return oarlock("train", job, "--data", job / "train.txt", *words, **options)


def saved(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_learns_and_accounts_for_every_row(oarlock, job):
    done = train(
        oarlock, job, "--epochs", 3, "--eval", job / "eval.txt", "--fetch", "loss", "--report", "r.json"
    )
    assert done.report["rows"] == {"read": 9000, "used": 9000, "rejected": 0, "sampled_out": 0}
    assert done.report["steps"] == len(done.report["fetched"]["loss"]) == 3 * 24
    assert done.report["eval"][-1]["auc"] > 0.65
    assert "3000 rows read = 3000 used" in done.stderr
    assert "AUC" in done.stdout


def test_the_same_seed_gives_the_same_bits_and_evaluation_changes_nothing(oarlock, job, tmp_path):
    train(oarlock, job, "--epochs", 2, "--threads", 3, "--save", "a")
    train(oarlock, job, "--epochs", 2, "--threads", 3, "--save", "b", "--eval", job / "eval.txt")
    train(oarlock, job, "--epochs", 2, "--threads", 3, "--save", "c", "--seed", 1)
    assert saved(tmp_path / "a") == saved(tmp_path / "b") != saved(tmp_path / "c")


@pytest.mark.parametrize(
    "flag",
    [
        "--passes=false",
        "--threads=1",
        "--disable_library=onednn",
        "--device=sim",
        "--device=sim:1",
        "--check_nan_inf",
    ],
)
def test_every_configuration_gives_the_same_losses(oarlock, job, flag):
    def losses(*words):
        return train(oarlock, job, "--fetch", "loss", "--report", "r.json", *words).report["fetched"]["loss"]

    assert losses(flag) == pytest.approx(losses(), rel=1e-4)


def test_eval_scores_are_those_of_the_rows_that_run_writes(oarlock, job, tmp_path):
    scores = train(oarlock, job, "--eval", job / "eval.txt", "--save", "p", "--report", "r.json").report[
        "eval"
    ][0]
    words = [
        "run",
        job / "test_program",
        "--params",
        "p",
        "--data",
        job / "eval.txt",
        "--fetch",
        "chances,label,slot0",
    ]
    oarlock(*words, "--output", "out.npz")
    out = np.load(tmp_path / "out.npz")
    chance, click = out["chances"][:, 1], out["label"][:, 0] == 1
    assert scores["auc"] == pytest.approx((chance[click, None] > chance[~click]).mean(), abs=1e-4)
    assert scores["log_loss"] == pytest.approx(-np.log(np.where(click, chance, 1 - chance)).mean(), rel=1e-5)
    oarlock(*words, "--output", "out.tsv")
    lines = (tmp_path / "out.tsv").read_text().splitlines()
    place, chances, _, ids = lines[-1].split("\t")
    assert (len(lines), place) == (700, f"{job}/eval.txt:700")
    assert np.array_equal(np.array(chances.split(), np.float32), out["chances"][-1])
    assert list(map(int, ids.split())) == out["slot0"][out["slot0.lod0"][-2] :, 0].tolist()


def test_a_bad_row_stops_the_job_and_nothing_is_saved(oarlock, job, tmp_path):
    (tmp_path / "bad.txt").write_text((job / "train.txt").read_text() + "1 0 4 1 2\n")
    done = oarlock("train", job, "--data", "bad.txt", "--save", "p", "--report", "r.json", status=1)
    assert 'bad.txt:3001: slot "dense"' in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.txt"]
    rows = oarlock("train", job, "--data", "bad.txt", "--max_bad_rows", 1, "--report", "r.json").report[
        "rows"
    ]
    assert (rows["read"], rows["rejected"]) == (3001, 1)


def test_an_id_past_the_table_names_the_slot_and_the_rows(oarlock, job, tmp_path):
    (tmp_path / "far.txt").write_text("1 0 4 1 2 3 4 1 1 1 500 1 1\n")
    error = oarlock("train", job, "--data", "far.txt", status=1).stderr
    assert '"slot1" holds 500' in error and "far.txt:1" in error


def test_params_may_replace_some_variables_but_not_none(oarlock, job, tmp_path):
    train(oarlock, job, "--save", "p")
    (tmp_path / "p/table").unlink()
    assert "leaves out 1 variables" in train(oarlock, job, "--params", "p").stderr
    (tmp_path / "none").mkdir()
    assert "holds no file named after" in train(oarlock, job, "--params", "none", status=1).stderr


def test_without_a_descriptor_it_offers_a_draft(oarlock, job, tmp_path):
    copy = shutil.copytree(job, tmp_path / "copy", ignore=shutil.ignore_patterns("*.prototxt"))
    draft = train(oarlock, copy, status=1).stderr.partition("\n")[2]
    (tmp_path / "draft").write_text(draft)
    assert "ok" in oarlock("check", copy, "--feed_desc", "draft").stdout


def test_a_profile_has_a_trace_and_the_wait_for_data(oarlock, job, tmp_path):
    assert "waiting for data" in train(oarlock, job, "--profile", "trace.json").stderr
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "fused_table_pool" for event in events) == 24
