import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pytest
from training import (
    MPIRUN,
    OARLOCK,
    ROOT,
    checkpoints,
    edited,
    in_place,
    lines_of,
    newest,
    poisoned,
    saved,
    start,
    values,
    wait_for,
)

pytestmark = pytest.mark.skipif(not (ROOT / "build/liboarlock_mpi.so").exists(), reason="no MPI module")


@pytest.fixture
def ranks(tmp_path):
    def run(count, *words, status=0):
        command = [*MPIRUN, "-n", count, OARLOCK, "train", *words, "--distributed", "--report=r.json"]
        done = subprocess.run(
            list(map(str, command)), cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        done.report = json.loads((tmp_path / "r.json").read_text()) if status == 0 else None
        return done

    return run


def write_shards(folder, lines, sizes):
    (folder / "shards").mkdir()
    starts = np.cumsum([0, *sizes])
    shards = [lines[first : first + size] for first, size in zip(starts, sizes, strict=False)]
    for index, shard in enumerate(shards):
        (folder / f"shards/{index}").write_text("".join(shard))
    return shards


def train_on_global_batches(oarlock, folder, job, shards, batch, *words):
    """One process, with a run for each stretch of global batches of one size. Returns the losses."""
    cuts = [[shard[at : at + batch] for at in range(0, len(shard), batch)] for shard in shards]
    stretches = []
    for parts in zip_longest(*cuts, fillvalue=[]):
        rows = [line for part in parts for line in part]
        if not stretches or stretches[-1][0] != len(rows):
            stretches.append((len(rows), []))
        stretches[-1][1].extend(rows)
    losses = []
    for index, (size, rows) in enumerate(stretches):
        (folder / f"stretch{index}").write_text("".join(rows))
        flags = ["--data", f"stretch{index}", "--batch_size", size, "--checkpoint=alone", "--save=one"]
        report = oarlock("train", job, *flags, *words, "--report", "r.json").report
        losses += next(iter(report["fetched"].values()))
    return losses, report


def assert_close(one, other):
    assert one.keys() == other.keys()
    for name in one:
        if values(one[name]).dtype.kind == "f":
            np.testing.assert_allclose(values(one[name]), values(other[name]), 2e-3, 2e-5, err_msg=name)
        else:
            assert values(one[name]).sum() == values(other[name]).sum(), name


@pytest.mark.parametrize(
    ("sizes", "flags"),
    [
        ([640, 640], []),
        ([0, 1, 1000, 300], []),
        ([100, 0, 333], ["--device=sim"]),
        ([0, 1, 1000, 300], ["--hashed_table=table"]),
    ],
)
def test_ranks_match_one_process_on_the_same_global_batches(oarlock, ranks, job, tmp_path, sizes, flags):
    shards = write_shards(tmp_path, lines_of(job), sizes)
    words = ["--fetch=loss", "--eval", job / "eval.txt", *flags]
    done = ranks(len(sizes), job, "--data=shards", "--batch_size=64", "--save=many", *words)
    losses, alone = train_on_global_batches(oarlock, tmp_path, job, shards, 64, *words)
    assert done.report["fetched"]["loss"] == pytest.approx(losses, rel=1e-5)
    assert done.report["rows"] == {"read": sum(sizes), "used": sum(sizes), "rejected": 0, "sampled_out": 0}
    assert done.report["eval"][0]["log_loss"] == pytest.approx(alone["eval"][0]["log_loss"], rel=1e-5)
    assert done.stdout.count("epoch 1") == 1
    one, many = saved(tmp_path / "one"), saved(tmp_path / "many")
    if "table.hashed" in one:
        assert done.report["tables"]["table"]["rows"] == alone["tables"]["table"]["rows"]
        del one["table.hashed"], many["table.hashed"]
    assert_close(one, many)


@pytest.mark.parametrize(("sizes", "flags"), [([1000, 1], []), ([0, 1, 1000, 300], ["--hashed_table=table"])])
def test_ranks_in_separate_network_namespaces_match_too(oarlock, job, tmp_path, sizes, flags):
    probe = "unshare --net ip link add name one type veth peer name two"
    if subprocess.run(probe, shell=True, capture_output=True).returncode != 0:
        pytest.skip("network namespaces cannot be made here")
    shards = write_shards(tmp_path, lines_of(job), sizes)
    hosts = ["unshare", "--net", ROOT / "tests/cli/on_hosts.sh", len(sizes), MPIRUN[0]]
    words = ["--data=shards", "--batch_size=64", "--threads=1", "--fetch=loss", "--report=many.json", *flags]
    process = start(tmp_path, "train", job, *words, "--distributed", before=hosts)
    error = process.communicate(timeout=120)[1]
    assert process.returncode == 0, error
    losses, _ = train_on_global_batches(oarlock, tmp_path, job, shards, 64, "--fetch=loss", *flags)
    assert json.loads((tmp_path / "many.json").read_text())["fetched"]["loss"] == pytest.approx(
        losses, rel=1e-5
    )


def test_a_program_with_paddles_own_all_reduce_ops_gives_the_same(ranks, job, tmp_path):
    def with_reduces(text):
        ops = re.split(r"(?=ops {)", text)
        for index, op in enumerate(ops):
            if match := re.search(r'"Grad"\s+arguments: "(?!table)(.+?)"', op):
                half = in_place("scale", match[1], 'attrs { name: "scale" type: FLOAT f: 0.5 }')
                ops[index] = half + in_place("c_allreduce_sum", match[1]) + op
        return "".join(ops)

    fleet = edited(job, tmp_path / "fleet", with_reduces)
    assert (fleet / "main_program").read_text().count("c_allreduce_sum") == 6
    write_shards(tmp_path, lines_of(job), [300, 200])
    plain = ranks(2, job, "--data=shards", "--save=a").report
    assert ranks(2, fleet, "--data=shards", "--save=b").report["bytes_sent"] < 1.01 * plain["bytes_sent"]
    assert_close(saved(tmp_path / "a"), saved(tmp_path / "b"))


@pytest.mark.parametrize("case", ["convnet", "slot_dnn", "dcn", "bigru_crf", "dynamic_rnn"])
def test_paddles_jobs_match_too(oarlock, ranks, shared, tmp_path, case):
    job = shared / "conformance/training" / case
    with np.load(job / "expected.npz") as expected:
        loss = json.loads(expected["meta"].tobytes())["loss"]
    shards = write_shards(tmp_path, lines_of(job), [8, 0, 20])
    done = ranks(3, job, "--data=shards", "--batch_size=8", "--fetch", loss, "--save=many")
    losses, _ = train_on_global_batches(oarlock, tmp_path, job, shards, 8, "--fetch", loss)
    assert done.report["fetched"][loss] == pytest.approx(losses, rel=1e-4)
    assert_close(saved(tmp_path / "one"), saved(tmp_path / "many"))


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("flags", [[], ["--hashed_table=table"]])
def test_the_bytes_of_a_step_are_those_of_the_model_in_the_docs(ranks, job, tmp_path, count, flags):
    shards = write_shards(tmp_path, lines_of(job), [640] * count)
    report = ranks(count, job, "--data=shards", "--batch_size=640", *flags).report
    dense = 28 * 40 + 40 + 40 * 40 + 40 + 40 * 2 + 2
    ids = set()
    for line in shards[0]:
        words = line.split()[7:]
        while words:
            ids.update(words[1 : 1 + int(words[0])])
            words = words[1 + int(words[0]) :]
    per_id = (12 + 8 * 8) / count if flags else 8 + 4 * 8
    model = 8 * dense * (count - 1) / count + (count - 1) * (len(ids) * per_id + 640 * 20)
    assert report["bytes_sent"] == pytest.approx(model, rel=0.03)


def dumped(folder):
    return {
        path.name: [line.split("\t") for line in path.read_text().splitlines()] for path in folder.glob("d*")
    }


@pytest.mark.parametrize("by", ["random", "user"])
def test_a_global_shuffle_keeps_every_row_once(ranks, job, tmp_path, by):
    sizes = [2000, 0, 1, 500, 499]
    write_shards(tmp_path, lines_of(job), sizes)
    text = (job / "data_feed.prototxt").read_text()
    (tmp_path / "feed").write_text(text.replace("multi_slot_desc {", 'multi_slot_desc { uid_slot: "slot0"'))
    words = ["--data=shards", "--feed_desc=feed", "--global_shuffle", by, "--dump=d", "--dump_fields=slot0"]
    assert ranks(3, job, *words).report["rows"]["used"] == 3000
    hands = dumped(tmp_path).values()
    places = [f"shards/{file}:{line + 1}" for file, size in enumerate(sizes) for line in range(size)]
    assert Counter(place for hand in hands for place, _ in hand) == Counter(places)
    assert min(map(len, hands)) > (900 if by == "random" else 300)
    users = [{ids.split()[0] for _, ids in hand} for hand in hands]
    assert (sum(map(len, users)) == len(set.union(*users))) == (by == "user")


@pytest.mark.parametrize(("by", "flag"), [("instance", "--parse_ins_id"), ("search", "--parse_logkey")])
def test_a_global_shuffle_brings_the_rows_of_one_id_to_one_rank(ranks, job, tmp_path, by, flag):
    # A log key ends in its search id, so keys that differ before it belong together too.
    keys = [f"{row % 7 if by == 'search' else 0:016x}{row % 300:016x}" for row in range(3000)]
    lines = [f"1 {key} {line}" for key, line in zip(keys, lines_of(job), strict=True)]
    write_shards(tmp_path, lines, [3000])
    ranks(3, job, "--data=shards", flag, "--global_shuffle", by, "--dump=d", "--dump_fields=label")
    # The dump names a row by its instance id, or else by its place.
    key_of = {key if by == "instance" else f"shards/0:{row + 1}": key for row, key in enumerate(keys)}
    hands = [[key_of[name] for name, _ in hand] for hand in dumped(tmp_path).values()]
    assert Counter(key for hand in hands for key in hand) == Counter(keys)
    assert min(map(len, hands)) > 700
    assert sum(len({key[16:] for key in hand}) for hand in hands) == 300


@pytest.mark.parametrize("flags", [["--global_shuffle=random"], ["--hashed_table=table"]])
def test_a_pass_resumes_on_any_number_of_ranks(oarlock, ranks, job, tmp_path, flags):
    write_shards(tmp_path, lines_of(job), [1000, 200, 900, 900])
    words = [job, "--data=shards", "--batch_size=50", "--checkpoint=c", "--checkpoint_keep=9", *flags]
    dump = ["--dump=d", "--dump_fields=label"]
    ranks(3, *words, *dump, "--checkpoint_every=5", "--save=whole")
    rest = Counter(place for hand in dumped(tmp_path).values() for place, _ in hand[250:])
    for count in (3, 2, 4, 1):
        for later in checkpoints(tmp_path / "c")[1:]:
            shutil.rmtree(later)
        for file in dumped(tmp_path):
            (tmp_path / file).unlink()
        if count > 1:
            report = ranks(count, *words, *dump, "--save=resumed").report
        else:
            report = oarlock("train", *words, *dump, "--report", "r.json").report
        assert Counter(place for hand in dumped(tmp_path).values() for place, _ in hand) == rest
        assert report["rows"]["used"] == report["rows"]["read"] == rest.total()
        assert count != 3 or saved(tmp_path / "resumed") == saved(tmp_path / "whole")


def test_all_ranks_skip_a_step_that_is_not_finite_on_one(ranks, job, tmp_path):
    lines = lines_of(job)
    lines[1700] = poisoned(lines[1700])
    write_shards(tmp_path, lines, [1500, 1500])
    words = [job, "--data=shards", "--batch_size=50"]
    assert "shards/1:201\n" in ranks(2, *words, status=1).stderr
    assert ranks(2, *words, "--on_nan=skip", "--save=a").report["rows"]["rejected"] == 100
    for index, shard in enumerate((lines[:1500], lines[1500:])):
        (tmp_path / f"shards/{index}").write_text("".join(shard[:200] + shard[250:]))
    ranks(2, *words, "--save=b")
    assert saved(tmp_path / "a") == saved(tmp_path / "b")


def test_a_bad_row_on_one_rank_ends_the_job(ranks, job, tmp_path):
    write_shards(tmp_path, [*lines_of(job), "junk\n"], [1500, 1501])
    assert "rank 1: shards/1:1501" in ranks(2, job, "--data=shards", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_when_a_rank_dies_the_job_fails_and_resumes(ranks, job, tmp_path, number):
    write_shards(tmp_path, lines_of(job), [1500, 1500])
    words = [job, "--data=shards", "--checkpoint=c"]
    process = start(tmp_path, "train", *words, "--distributed", "--epochs=100000", before=[*MPIRUN, "-n", 2])
    wait_for(process, lambda: newest(tmp_path / "c") > 0)
    children = [path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children")]
    os.kill(int(max(children)[-1]), number)
    error = process.communicate(timeout=30)[1]
    assert process.returncode != 0 and (number == signal.SIGKILL or "resumes from c" in error)
    epochs = newest(tmp_path / "c") + 1
    ranks(2, *words, "--epochs", epochs, "--save=resumed")
    ranks(2, job, "--data=shards", "--epochs", epochs, "--save=whole")
    assert saved(tmp_path / "resumed") == saved(tmp_path / "whole")


def test_one_process_never_loads_mpi(job, tmp_path):
    command = [OARLOCK, "train", job, "--data", job / "eval.txt"]
    done = subprocess.run(command, env={**os.environ, "LD_DEBUG": "files"}, capture_output=True, text=True)
    assert "liboarlock.so" in done.stderr and "libmpi" not in done.stderr
