"""Steps that are not finite, scores and curves."""

import os

import numpy as np
import pytest
from example_job import Sizes, write
from training import lines_of, poisoned, saved, with_dense_through

ROWS = int(os.environ.get("OARLOCK_POISON_ROWS", "3000"))


@pytest.fixture(scope="module")
def frail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frail")
    write(folder, Sizes(slots=3, table_rows=500, hidden=128, batch=128, rows=ROWS, eval_rows=1))
    return folder


@pytest.mark.parametrize("flags", [[], ["--hashed_table=table"], ["--device=sim"], ["--check_nan_inf"]])
def test_a_poisoned_row_is_named_and_skipping_is_as_if_its_batch_never_came(oarlock, frail, tmp_path, flags):
    lines = lines_of(frail)
    row = ROWS * 7 // 10
    first = row - row % 128
    (tmp_path / "without").write_text("".join(lines[:first] + lines[first + 128 :]))
    (tmp_path / "with").write_text("".join([*lines[:row], poisoned(lines[row]), *lines[row + 1 :]]))
    words = ["train", frail, "--threads=1", *flags, "--data"]
    error = oarlock(*words, "with", "--save=p", status=1).stderr
    assert f"step {row // 128 + 1}: " in error and " of block 0): output " in error
    assert f"the row at fault is with:{row + 1}\n" in error
    done = oarlock(*words, "with", "--on_nan=skip", "--save=a", "--rejected=rejected", "--report", "r.json")
    assert done.report["rows"] == {"read": ROWS, "used": ROWS - 128, "rejected": 128, "sampled_out": 0}
    assert done.report["skipped_steps"] == 1 and f"with:{row + 1}\n" in done.stderr
    assert len((tmp_path / "rejected").read_text().splitlines()) == 128
    oarlock(*words, "without", "--save=b")
    assert saved(tmp_path / "a") == saved(tmp_path / "b")


@pytest.mark.parametrize(
    ("bad", "message"), [(range(100, 110), "10 steps in a row"), (range(0, 300, 15), "20 of the pass's 300")]
)
def test_a_run_that_has_diverged_fails_even_when_skipping(oarlock, frail, tmp_path, bad, message):
    lines = lines_of(frail)[:300]
    text = "".join(poisoned(line) if index in bad else line for index, line in enumerate(lines))
    (tmp_path / "rows").write_text(text)
    squaring = with_dense_through("square", frail, tmp_path / "job")
    words = ["--data=rows", "--batch_size=1", "--on_nan=skip", "--threads=1"]
    error = oarlock("train", squaring, *words, status=1).stderr
    assert message in error and 'square (op 1 of block 0): output Out "dense" is Inf' in error


def test_skipping_does_not_hide_other_faults(oarlock, job, tmp_path):
    (tmp_path / "far").write_text("1 0 4 1 2 3 4 1 1 1 500 1 1\n")
    assert '"slot1" holds 500' in oarlock("train", job, "--data=far", "--on_nan=skip", status=1).stderr


def test_scores_are_those_of_scikit_learn(oarlock, job, tmp_path):
    metrics = pytest.importorskip("sklearn.metrics")
    text = (job / "data_feed.prototxt").read_text()
    (tmp_path / "desc").write_text(text.replace("multi_slot_desc {", 'multi_slot_desc { uid_slot: "slot0"'))
    (tmp_path / "rows").write_text("".join(lines_of(job, "eval.txt") + lines_of(job, "eval.txt")[:99]))
    words = ["--data", job / "train.txt", "--feed_desc=desc", "--eval=rows", "--save=p", "--report", "r.json"]
    scores = oarlock("train", job, *words).report["eval"][0]
    oarlock(
        "run",
        job / "test_program",
        "--params=p",
        "--data=rows",
        "--fetch=chances,label,slot0",
        "--output=o.npz",
    )
    out = np.load(tmp_path / "o.npz")
    chance, click = out["chances"][:, 1].astype(float), out["label"][:, 0]
    user = out["slot0"][out["slot0.lod0"][:-1], 0]
    groups = [user == one for one in set(user) if len(set(click[user == one])) == 2]
    loss = metrics.log_loss(click, chance)
    expected = {
        "auc": metrics.roc_auc_score(click, chance),
        "group_auc": np.average(
            [metrics.roc_auc_score(click[rows], chance[rows]) for rows in groups],
            weights=[rows.sum() for rows in groups],
        ),
        "log_loss": loss,
        "calibration": chance.sum() / click.sum(),
        "normalized_entropy": loss / metrics.log_loss(click, np.full(len(click), click.mean())),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-9)


def test_tensorboard_reads_the_curves_of_a_resumed_run(oarlock, job, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    words = ["train", job, "--data", job / "train.txt", "--eval", job / "eval.txt", "--checkpoint=c"]
    words += ["--log_dir=logs", "--log_every=10", "--fetch=loss", "--report", "r.json"]
    first = oarlock(*words, "--epochs=2").report
    (tmp_path / "c/checkpoint-00000004/manifest").unlink()
    (tmp_path / "c/checkpoint-00000003/manifest").unlink()
    oarlock(*words, "--epochs=2")
    curves = events.EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [point.step for point in curves.Scalars("train/loss")] == [10, 20, 24, 30, 40, 48]
    assert curves.Scalars("train/loss")[0].value == pytest.approx(np.mean(first["fetched"]["loss"][:10]))
    assert [point.value for point in curves.Scalars("eval/auc")] == pytest.approx(
        [entry["auc"] for entry in first["eval"]]
    )
