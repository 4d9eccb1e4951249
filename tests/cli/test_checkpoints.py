import os
import random
import resource
import shutil
import signal
import subprocess

import pytest
from example_job import Sizes, write
from training import (
    OARLOCK,
    ROOT,
    checkpoints,
    edited,
    kill_at_random,
    lines_of,
    newest,
    saved,
    start,
    wait_for,
    with_dense_through,
)

KILLS = int(os.environ.get("OARLOCK_KILLS", "3"))
FROZEN = ROOT / "tests/cli/frozen/checkpoint_v1"


def words_for(job, *words):
    return ["train", job, "--data", job / "train.txt", "--threads", 1, *words]


def stop_after(steps, oarlock, tmp_path, *words):
    """Leaves the checkpoint of that step as the newest in c."""
    oarlock(*words, "--checkpoint", "c", "--checkpoint_every", steps, "--checkpoint_keep", 100)
    for later in checkpoints(tmp_path / "c")[1:]:
        shutil.rmtree(later)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--shuffle"],
        ["--shuffle_buffer=500", "--sample_rate=0.9", "--device=sim"],
        ["--hashed_table=table", "--shuffle"],
        ["--hashed_table=table", "--admit_after=2"],
    ],
)
def test_a_run_killed_at_random_ends_with_the_same_bits(oarlock, job, tmp_path, flags):
    words = words_for(job, "--epochs", 3 * KILLS, *flags)
    oarlock(*words, "--save", "whole")
    words += ["--checkpoint", "c", "--checkpoint_every", 1, "--save", "resumed"]
    killed, in_save = kill_at_random(tmp_path, words, KILLS, random.Random(0))
    print(f"{killed} killed, {in_save} in mid-save")
    assert killed > 0
    assert "resuming from c" in oarlock(*words, "--checkpoint_every", 0).stderr
    assert saved(tmp_path / "resumed") == saved(tmp_path / "whole")
    assert len(checkpoints(tmp_path / "c")) <= 4


def test_random_ops_and_a_second_phase_resume_too(oarlock, job, tmp_path):
    noisy = with_dense_through("dropout", job, tmp_path / "noisy")
    words = words_for(noisy, "--update", noisy, "--epochs", 2)
    whole = oarlock(*words, "--save", "whole").stdout
    stop_after(30, oarlock, tmp_path, *words)
    done = oarlock(*words, "--checkpoint", "c", "--save", "resumed", "--report", "r.json")
    assert saved(tmp_path / "resumed") == saved(tmp_path / "whole")
    assert [line.partition("rows/s")[2] for line in done.stdout.splitlines()] == [
        line.partition("rows/s")[2] for line in whole.splitlines()
    ]
    rest = 12000 - 3000 - 6 * 128
    assert (done.report["resumed_at"], done.report["steps"]) == (30, 66)
    assert done.report["rows"] == {"read": rest, "used": rest, "rejected": 0, "sampled_out": 0}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_writes_one_and_a_second_trainer_is_refused(oarlock, job, tmp_path, number):
    words = words_for(job, "--checkpoint", "c", "--shuffle")
    process = start(tmp_path, *words, "--epochs", 100_000)
    wait_for(process, lambda: newest(tmp_path / "c") > 0)
    process.send_signal(signal.SIGSTOP)
    assert "another trainer" in oarlock(*words, status=1).stderr
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    assert "the same command resumes from c" in process.communicate()[1]
    assert process.returncode == 1
    epochs = newest(tmp_path / "c") + 1
    oarlock(*words, "--epochs", epochs, "--save", "resumed")
    oarlock(*words_for(job, "--shuffle", "--epochs", epochs, "--save", "whole"))
    assert saved(tmp_path / "resumed") == saved(tmp_path / "whole")


def test_a_signal_while_input_is_silent_keeps_the_steps_so_far(oarlock, job, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = start(tmp_path, "train", job, "--data=pipe", "--checkpoint=c", "--checkpoint_every=20")
    with (tmp_path / "pipe").open("w") as pipe:
        pipe.writelines(lines_of(job))
        pipe.flush()
        wait_for(process, lambda: newest(tmp_path / "c") > 0)
        process.terminate()
        assert "resumes from" in process.communicate()[1]
    report = oarlock(*words_for(job, "--checkpoint", "c", "--report", "r.json")).report
    assert 20 <= report["resumed_at"] <= 23 and report["steps"] == 24


@pytest.mark.parametrize("flags", [[], ["--hashed_table=table"]])
def test_day_two_goes_on_with_the_optimizers_state(oarlock, job, tmp_path, flags):
    lines = lines_of(job)
    (tmp_path / "one").write_text("".join(lines[:1280]))
    (tmp_path / "two").write_text("".join(lines[1280:]))
    for day in ("one", "two"):
        oarlock("train", job, "--data", day, "--checkpoint", "c", "--save", "days", *flags)
    oarlock("train", job, "--data", "one,two", "--save", "whole", *flags)
    assert saved(tmp_path / "days") == saved(tmp_path / "whole")
    again = oarlock("train", job, "--data", "two", "--checkpoint", "c", "--report", "r.json", *flags)
    assert again.report["steps"] == 0 and "are done" in again.stderr


def test_other_data_settings_or_programs_are_refused_by_name(oarlock, job, tmp_path):
    copy = shutil.copytree(job, tmp_path / "copy")
    words = words_for(copy)
    stop_after(10, oarlock, tmp_path, *words)
    words += ["--checkpoint", "c"]
    assert "batch_size was 128 and is now 64" in oarlock(*words, "--batch_size=64", status=1).stderr
    assert "shuffle was false" in oarlock(*words, "--shuffle", status=1).stderr
    assert "another program" in oarlock(*words, "--hashed_table=table", status=1).stderr
    assert "eval.txt stands where" in oarlock(*words, "--data", job / "eval.txt", status=1).stderr
    lines = lines_of(job)
    (copy / "train.txt").write_text("".join([lines[1], lines[0], *lines[2:]]))
    assert "train.txt has changed" in oarlock(*words, status=1).stderr
    other = edited(job, tmp_path / "other", lambda text: text.replace('"relu', '"tanh'))
    assert "another program" in oarlock(*words_for(other, "--checkpoint=c"), status=1).stderr
    assert oarlock(*words_for(job, "--checkpoint", "c", "--report", "r.json")).report["steps"] == 14


@pytest.mark.parametrize("name", ["manifest", "variables", "table.hashed"])
def test_a_damaged_one_is_reported_and_the_one_before_is_used(oarlock, job, tmp_path, name):
    words = words_for(job, "--hashed_table=table", "--checkpoint=c", "--checkpoint_every=10")
    oarlock(*words, "--save", "whole")
    for damage in (lambda old: old[:-1], lambda old: old[:40] + bytes([old[40] ^ 1]) + old[41:]):
        file = checkpoints(tmp_path / "c")[-1] / name
        file.write_bytes(damage(file.read_bytes()))
        done = oarlock(*words, "--save", "resumed", "--report", "r.json")
        assert f"{file.parent.name} is damaged" in done.stderr and name in done.stderr
        assert done.report["resumed_at"] == 20
        assert saved(tmp_path / "resumed") == saved(tmp_path / "whole")
    for folder in checkpoints(tmp_path / "c"):
        (folder / name).unlink()
    assert "every checkpoint in c is damaged" in oarlock(*words, status=1).stderr


def test_a_full_disk_or_bad_weights_leave_the_last_one_whole(oarlock, job, tmp_path):
    words = words_for(job, "--checkpoint=c")
    oarlock(*words)
    before = saved(checkpoints(tmp_path / "c")[0])
    full = subprocess.run(
        [OARLOCK, *map(str, words), "--epochs=2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert full.returncode == 1 and "no checkpoint was written after step 48" in full.stderr
    assert sorted(path.name for path in (tmp_path / "c").iterdir()) == [".lock", "checkpoint-00000001"]
    assert saved(checkpoints(tmp_path / "c")[0]) == before
    oarlock(*words, "--save", "p")
    table = next(tmp_path.glob("p/table*[mM]oment2*"))
    table.write_bytes(table.read_bytes()[:-4] + b"\x00\x00\x80\x7f")
    error = oarlock(*words_for(job, "--params=p", "--checkpoint=d"), status=1).stderr
    assert f'"{table.name}" is Inf' in error and not checkpoints(tmp_path / "d")


def test_a_checkpoint_of_version_1_still_resumes(oarlock, tmp_path):
    job = shutil.copytree(FROZEN, tmp_path / "job")
    words = ["train", job, "--data", job / "train.txt", "--hashed_table=table", "--fetch=loss"]
    whole = oarlock(*words, "--report", "r.json").report["fetched"]["loss"]
    rest = oarlock(*words, "--checkpoint", job, "--report", "r.json").report["fetched"]["loss"]
    assert len(whole) == 5 and rest == pytest.approx(whole[2:], rel=1e-5)


def test_dated_folders_are_scored_trained_and_exported_in_turn(oarlock, job, tmp_path):
    lines = lines_of(job)

    def add_day(day):
        (tmp_path / f"logs/2030010{day}").mkdir(parents=True)
        (tmp_path / f"logs/2030010{day}/part-0").write_text("".join(lines[day * 640 : day * 640 + 640]))

    words = ["train", job, "--data=logs/*", "--pass_per_folder", "--shuffle", "--report", "r.json"]
    add_day(1)
    add_day(2)
    first = oarlock(*words, "--checkpoint=c", "--export_passes=models", "--save=two").report["passes"]
    add_day(3)
    rest = oarlock(*words, "--checkpoint=c", "--export_passes=models", "--save=days").report["passes"]
    assert oarlock(*words, "--save=whole").report["passes"] == first + rest
    assert [entry["name"] for entry in first + rest] == sorted(os.listdir(tmp_path / "models"))
    assert saved(tmp_path / "days") == saved(tmp_path / "whole")
    scores = oarlock("rank_slots", job, "--params=two", "--data=logs/20300103", "--report", "r.json").report
    assert scores["auc"] == rest[0]["auc"]
    oarlock("run", "models/20300103", "--data", job / "eval.txt", "--output=scores.tsv")
    assert len((tmp_path / "scores.tsv").read_text().splitlines()) == 700


def test_early_stopping_keeps_the_best_model_and_survives_a_restart(oarlock, tmp_path):
    job = tmp_path / "job"
    write(job, Sizes(slots=3, table_rows=3000, hidden=40, batch=32, rows=600, eval_rows=700))
    words = words_for(job, "--eval", job / "eval.txt", "--early_stop=2", "--early_stop_on=log_loss")
    report = oarlock(*words, "--epochs=50", "--save=best", "--report", "r.json").report
    losses = [entry["log_loss"] for entry in report["eval"]]
    best = losses.index(min(losses)) + 1
    assert report["best_epoch"] == best == len(losses) - 2
    oarlock(*words_for(job, "--epochs", best, "--save=plain"))
    assert saved(tmp_path / "best") == saved(tmp_path / "plain")
    words += ["--checkpoint=c", "--checkpoint_keep=1", "--save=resumed"]
    oarlock(*words, "--epochs", best + 1)
    assert len(oarlock(*words, "--epochs=50", "--report", "r.json").report["eval"]) == 1
    assert saved(tmp_path / "resumed") == saved(tmp_path / "plain")
    assert "this job's scores are auc" in oarlock(*words, "--early_stop_on=f1", status=1).stderr
