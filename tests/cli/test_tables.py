"""Hashed tables, through the "hashed_pull", "hashed_collect" and "hashed_push" ops that they add."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import training
from example_job import Sizes, write
from program_text import BACKWARD, LOSS, Job, ProgramText, grad

HASHED = ["--hashed_table", "table"]
PUSHES = {
    "pull_sparse": "push_sparse",
    "pull_sparse_v2": "push_sparse_v2",
    "pull_box_sparse": "push_box_sparse",
    "distributed_lookup_table": "distributed_push_sparse",
}
FROZEN = Path(__file__).parent / "frozen"


def read_table(path):
    """By docs/formats.md. Returns each id's values, and the sightings of those that wait."""
    data = path.read_bytes()
    magic, version, columns, rows, waiting, _ = struct.unpack_from("<8sIIQQd", data)
    assert (magic, version) == (b"OARLKTBL", 1)
    at, width = 40, 0
    for _ in range(columns):
        more, length = struct.unpack_from("<II", data, at)
        at, width = at + 8 + length, width + more
    at += -at % 8
    parts = []
    for count, values in ((rows, width), (waiting, 1)):
        records = np.frombuffer(data, [("id", "<u8"), ("score", "<f4"), ("row", "<f4", (values,))], count, at)
        at += records.nbytes
        parts.append(dict(zip(records["id"].tolist(), records["row"].tolist(), strict=True)))
        assert len(parts[-1]) == count
    assert at + 8 == len(data)
    return parts


def losses(oarlock, job, *words, data=None):
    words = ["--data", data or job / "train.txt", "--fetch", "loss", "--report", "r.json", *words]
    return oarlock("train", job, *words).report["fetched"]["loss"]


def edited(job, tmp_path, old, new):
    """`old` is replaced in the text of the main program, with one blank between its words."""

    def edit(text):
        text = " ".join(text.split())
        assert old in text
        return text.replace(old, new)

    return training.edited(job, tmp_path / "edited", edit)


def with_wide_ids(source, target):
    """Gives each id another of 64 bits. Returns how often each appears."""
    seen, lines = {}, []
    for line in source.read_text().splitlines():
        words, at = line.split(), 7
        while at < len(words):
            for i in range(at + 1, at + 1 + int(words[at])):
                words[i] = (int(words[i]) + 1) * 0x9E3779B97F4A7C15 % 2**64
                seen[words[i]] = seen.get(words[i], 0) + 1
            at = i + 1
        lines.append(" ".join(map(str, words)) + "\n")
    target.write_text("".join(lines))
    return seen


@pytest.mark.parametrize("flag", ["--threads=1", "--threads=3", "--passes=false", "--device=sim"])
def test_it_trains_as_a_plain_table_does(oarlock, job, tmp_path, flag):
    losses(oarlock, job, "--save", "start")
    plain = losses(oarlock, job, "--params", "start", "--save", "plain", flag)
    assert losses(oarlock, job, "--params", "start", "--save", "p", flag, *HASHED) == pytest.approx(
        plain, 1e-5
    )
    rows, _ = read_table(tmp_path / "p/table.hashed")
    weights = np.frombuffer((tmp_path / "plain/table").read_bytes()[-500 * 8 * 4 :], np.float32)
    np.testing.assert_allclose([rows[i][:8] for i in range(500)], weights.reshape(500, 8), atol=1e-5)


def test_padding_reads_as_zeros_and_gets_no_row(oarlock, job, tmp_path):
    sparse = 'attrs { name: "is_sparse" type: BOOLEAN b: true }'
    often = int((job / "train.txt").read_text().split()[8])
    padded = edited(job, tmp_path, sparse, f'{sparse} attrs {{ name: "padding_idx" type: LONG l: {often} }}')
    losses(oarlock, padded, "--save", "start")
    plain = losses(oarlock, padded, "--params", "start")
    assert losses(oarlock, padded, "--params", "start", *HASHED) == pytest.approx(plain, 1e-5)
    losses(oarlock, padded, "--save", "p", *HASHED)
    assert often not in read_table(tmp_path / "p/table.hashed")[0]


def test_any_id_gets_a_row_once_admitted_and_evaluation_adds_none(oarlock, job, tmp_path):
    seen = with_wide_ids(job / "train.txt", tmp_path / "wide.txt")
    huge = tmp_path / "huge"
    write(huge, Sizes(slots=3, table_rows=2_000_000_000, hidden=40, batch=128, rows=1, eval_rows=1))
    words = ["--admit_after", 12, "--eval", job / "eval.txt", "--save", "p"]
    losses(oarlock, huge, *HASHED, *words, data="wide.txt")
    rows, waiting = read_table(tmp_path / "p/table.hashed")
    assert set(rows) == {key for key, count in seen.items() if count >= 12}
    assert waiting == {key: [count] for key, count in seen.items() if count < 12} != {}
    assert f"{len(rows)} rows" in oarlock("inspect", "p/table.hashed").stdout


def test_a_memory_limit_keeps_the_frequent_ids(oarlock, job, tmp_path):
    seen = with_wide_ids(job / "train.txt", tmp_path / "wide.txt")
    losses(oarlock, job, *HASHED, "--table_memory", "12KB", "--save", "p", data="wide.txt")
    rows, _ = read_table(tmp_path / "p/table.hashed")
    assert 90 < len(rows) <= 12 * 1024 // (24 + 3 * 8 * 4)
    assert set(sorted(seen, key=seen.get)[-20:]) < set(rows)


def test_saving_and_loading_continues_to_the_same_bits(oarlock, job, tmp_path):
    words = [*HASHED, "--admit_after", 3, "--table_memory", "40K", "--table_half_life", 5]
    losses(oarlock, job, *words, "--epochs", 2, "--save", "both")
    losses(oarlock, job, *words, "--save", "p")
    losses(oarlock, job, *words, "--params", "p", "--save", "p")
    assert (tmp_path / "p/table.hashed").read_bytes() == (tmp_path / "both/table.hashed").read_bytes()
    error = oarlock("train", job, "--data", job / "train.txt", "--params", "p", status=1).stderr
    assert "name it with --hashed_table" in error


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"lazy_mode" type: BOOLEAN b: true', '"lazy_mode" type: BOOLEAN b: false', "adam without lazy_mode"),
        ('"Y" arguments: "hidden0.w"', '"Y" arguments: "table"', "the op mul needs every row"),
        ('"table"', '"other"', 'embeddings are ["other"]'),
    ],
)
def test_what_cannot_be_hashed_is_refused_by_name(oarlock, job, tmp_path, old, new, words):
    changed = edited(job, tmp_path, old, new)
    assert words in oarlock("train", changed, "--data", job / "train.txt", *HASHED, status=1).stderr


def test_an_export_scores_raw_rows_as_the_job_does(oarlock, job, tmp_path):
    with_wide_ids(job / "train.txt", tmp_path / "wide.txt")
    with_wide_ids(job / "eval.txt", tmp_path / "new.txt")
    words = ["--data", "wide.txt", "--eval", "new.txt", "--save", "p", "--report", "r.json"]
    scores = oarlock("train", job, *HASHED, *words).report["eval"][0]
    oarlock("export", job, "--params", "p", "--output", "served")
    assert {len(row) for row in read_table(tmp_path / "served/table.hashed")[0].values()} == {8}
    assert not list((tmp_path / "served").glob("*moment*"))
    oarlock("run", "served", "--data", "new.txt", "--output", "out.npz")
    clicks = np.array([line.split()[1] for line in (tmp_path / "new.txt").read_text().splitlines()], int)
    chances = np.load(tmp_path / "out.npz")["chances"][np.arange(700), clicks]
    assert -np.log(chances).mean() == pytest.approx(scores["log_loss"], 1e-5)

    np.savez(tmp_path / "in.npz", **{"slot1": [[7], [-7]], "slot1.lod0": [0, 2]})
    oarlock("run", "served", "--feed", "in.npz", "--fetch", "slot1.rows", "--output", "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["slot1.rows"], np.zeros((2, 8)))
    assert "slot0" in oarlock("run", "served", "--feed", "in.npz", status=1).stderr


def test_the_first_export_format_stays_readable_and_damage_is_found(oarlock, tmp_path):
    served = shutil.copytree(FROZEN / "export_v1", tmp_path / "served")
    (tmp_path / "rows.txt").write_text("1 0 1 5\n1 0 2 5 18446744073709551615\n1 0 1 6\n")
    words = ["run", served, "--data", "rows.txt", "--output", "out.npz"]
    oarlock(*words)
    rows, _ = read_table(served / "box_table.hashed")
    expected = [rows[5], np.add(rows[5], rows[2**64 - 1]), [0, 0, 0]]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["pooled"], expected, rtol=1e-6)
    for path in served.iterdir():
        whole = path.read_bytes()
        middle = len(whole) // 2
        for damaged in (whole[:-2], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
            path.write_bytes(damaged)
            assert path.name in oarlock(*words, status=1).stderr
        path.write_bytes(whole)


def server_job(folder, pull, counts=False):
    """The loss is the mean of the pooled rows, as in a program that Paddle made for its servers."""
    job = Job()
    ids = job.main.var("ids", [-1, 1], "INT64", lod=1)
    job.main.var("clicks", [-1, 1])
    push = {"Ids": ids, grad("Out"): grad("rows")}, {grad("Out"): grad("rows")}
    if pull == "distributed_lookup_table":
        attrs = {"padding_idx": -1}
        job.main.op(pull, {"Ids": ids, "W": job.parameter("table", [10, 3])}, {"Outputs": "rows"}, **attrs)
        push = {"Ids": ids, "W": grad("table"), "Outputs": grad("rows")}, {"Outputs": grad("rows")}
    else:
        attrs = {"size": 3} if "box" in pull else {"EmbeddingDim": 3, "TableId": 2}
        job.main.op(pull, {"Ids": ids}, {"Out": "rows"}, **attrs)
    x = job.layer("sequence_pool", {"X": "rows"}, "pooled", {"X": grad("rows")}, pooltype="SUM")
    if counts:
        job.main.op("scale", {"X": "clicks"}, {"Out": "shows"}, scale=0.0, bias=1.0)
        job.main.op("concat", {"X": ["shows", "clicks"]}, {"Out": "counts"}, axis=1)
        x = job.layer("cvm", {"X": x, "CVM": "counts"}, "features", {"X": grad(x)}, slot="Y")
    job.layer("mean", {"X": x}, job.main.var("loss", [1]), {"X": grad(x)}, op_role=LOSS)
    seed = job.main.var(grad("loss"), [1])
    job.main.op("fill_constant", {}, {"Out": seed}, shape=[1], value=1.0, op_role=LOSS | BACKWARD)
    for kind, inputs, outputs, more in reversed(job.gradient_ops):
        job.main.op(kind, inputs, outputs, **{**more, "op_role": BACKWARD})
    job.main.op(PUSHES[pull], *push, op_role=BACKWARD, **attrs)
    folder.mkdir()
    job.main.save(folder / "main_program")
    job.startup.save(folder / "startup_program")
    slots = ['"clicks" type: "float" is_dense: true shape: [-1, 1]', '"ids" type: "uint64"']
    text = " ".join(f"slots {{ name: {slot} is_used: true }}" for slot in slots)
    (folder / "data_feed.prototxt").write_text(f"batch_size: 2 multi_slot_desc {{ {text} }}")
    (folder / "train.txt").write_text("1 1 2 5 18446744073709551615\n1 0 1 5\n1 1 1 5\n1 1 1 9\n")
    return folder


@pytest.mark.parametrize(
    ("pull", "table"),
    [
        ("pull_sparse", "sparse_table_2"),
        ("pull_sparse_v2", "sparse_table_2"),
        ("pull_box_sparse", "box_table"),
        ("distributed_lookup_table", "table"),
    ],
)
def test_paddles_pull_and_push_ops_run_on_hashed_tables(oarlock, tmp_path, pull, table):
    job = server_job(tmp_path / "job", pull)
    oarlock("check", job)
    tables = []
    for rate in (0, 6):
        losses(oarlock, job, "--table_optimizer", "sgd", "--table_learning_rate", rate, "--save", "p")
        tables.append(read_table(tmp_path / f"p/{table}.hashed")[0])
    moves = {key: np.subtract(tables[0][key], row).round(4).tolist() for key, row in tables[1].items()}
    assert moves == {5: [3, 3, 3], 9: [1, 1, 1], 2**64 - 1: [1, 1, 1]}


def test_a_servers_table_counts_shows_and_clicks(oarlock, tmp_path):
    losses(oarlock, server_job(tmp_path / "job", "pull_box_sparse", counts=True), "--save", "p")
    rows, _ = read_table(tmp_path / "p/box_table.hashed")
    assert {key: row[:2] for key, row in rows.items()} == {5: [3, 2], 9: [1, 1], 2**64 - 1: [1, 1]}


def test_a_pull_without_its_table_names_the_file(oarlock, tmp_path):
    program = ProgramText()
    program.op("pull_sparse_v2", {"Ids": program.var("ids", [-1, 1], "INT64")}, {"Out": "x"}, EmbeddingDim=3)
    np.savez(tmp_path / "in.npz", ids=[[5], [0]])
    words = ["run", program.save(tmp_path / "model"), "--feed", "in.npz", "--fetch", "x"]
    assert "sparse_table_0.hashed" in oarlock(*words, status=1).stderr
    shutil.copy(FROZEN / "export_v1/box_table.hashed", tmp_path / "sparse_table_0.hashed")
    assert "float32[2, 1, 3]" in oarlock(*words).stdout


def test_two_phases_share_a_table(oarlock, job, tmp_path):
    losses(oarlock, job, *HASHED, "--update", job, "--save", "phases")
    losses(oarlock, job, *HASHED, "--epochs", 2, "--save", "epochs")
    assert read_table(tmp_path / "phases/table.hashed") == read_table(tmp_path / "epochs/table.hashed")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--admit_after=2"], 1, "the job has none"),
        ([*HASHED, "--admit_after=0"], 2, "must be positive"),
        ([*HASHED, "--table_memory=lots"], 2, "512M or 8G"),
        ([*HASHED, "--table_memory=8"], 1, "no room for a row"),
    ],
)
def test_wrong_options_are_named(oarlock, job, words, status, message):
    assert message in oarlock("train", job, "--data", job / "train.txt", *words, status=status).stderr
