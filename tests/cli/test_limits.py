"""Input past a limit is refused by name, in little memory; input below it takes what the job needs."""

import gzip
import io
import os
import pickle
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from program_text import ProgramText
from training import OARLOCK

MIB = 1 << 20
IDS = 'type: "uint64" is_used: true'
ONE_HOT = 'type: "float" is_used: true is_dense: true one_hot: true'


@pytest.fixture
def capped(tmp_path):
    """Runs the binary in a limited address space, and returns what it printed."""

    def run(*words, status=1, mib=700):
        command = ["prlimit", f"--as={mib * MIB}", OARLOCK, *map(str, words), "--threads=1"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr + done.stdout

    return run


def describe(folder, slots, settings=""):
    listed = "".join(f'slots {{ name: "s{i}" {slot} }}\n' for i, slot in enumerate(slots))
    (folder / "desc").write_text(f"{settings} multi_slot_desc {{ {listed} }}")


def with_parameters(folder, *names):
    program = ProgramText()
    program.op("sum", {"X": [program.var(name, [1], persistable=True) for name in names]}, {"Out": "y"})
    program.mark_ends([], ["y"])
    return program.save(folder / "__model__")


def stream(dims):
    """The head of a float32 tensor in Paddle's format; `dims` is in protobuf's encoding."""
    return struct.pack("<IQIi", 0, 0, 0, 2 + len(dims)) + b"\x08\x05" + dims


def array(value):
    file = io.BytesIO()
    np.save(file, value)
    return file.getvalue()


@pytest.mark.parametrize(("mib", "cause"), [(1400, "limit of 256 MiB"), (400, "out of memory")])
def test_a_line_that_unpacks_without_end(capped, tmp_path, mib, cause):
    describe(tmp_path, [IDS])
    (tmp_path / "rows.gz").write_bytes(gzip.compress(b"1" * MIB) * 4096)
    message = capped("scan", "--data=rows.gz", "--feed_desc=desc", mib=mib)
    assert "rows.gz" in message
    assert cause in message


def test_a_zstd_window(capped, tmp_path):
    describe(tmp_path, [IDS])
    (tmp_path / "rows.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00\xa0" + bytes(9))
    assert "limit of 128 MiB" in capped("scan", "--data=rows.zst", "--feed_desc=desc")


@pytest.mark.parametrize(("mib", "cause"), [(2048, "limit of 2 GiB"), (1024, "out of memory")])
def test_a_huge_program(capped, tmp_path, mib, cause):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(mib * MIB)
    message = capped("check", "huge")
    assert "huge" in message
    assert cause in message


def test_nesting_and_rank(capped, tmp_path):
    (tmp_path / "deep.json").write_text('{"a":' + "[" * MIB)
    assert "limit of 256" in capped("check", "deep.json")
    (tmp_path / "chain").write_text("".join(f"blocks {{ idx: {i} parent_idx: {i - 1} }}" for i in range(99)))
    assert "blocks nest deeper" in capped("check", "chain")
    program = ProgramText()
    program.op("relu", {"X": program.var("x", [1] * 10)}, {"Out": "y"})
    program.mark_ends(["x"], ["y"])
    assert "rank above 9" in capped("check", program.save(tmp_path / "ranked"))


@pytest.mark.parametrize("shape", [[1024, 1024, 1024], [1 << 30, 1 << 30]])
def test_a_tensor_too_large_for_memory_names_its_op(capped, tmp_path, shape):
    program = ProgramText()
    program.op("fill_constant", {}, {"Out": "y"}, shape=shape, dtype=5)
    message = capped("run", program.save(tmp_path / "program"), "--fetch=y")
    assert "fill_constant (op 0 of block 0)" in message
    assert "cannot allocate" in message


def test_a_parameter_larger_than_its_file(capped, tmp_path):
    (tmp_path / "w").write_bytes(stream(b"\x10\x80\x80\x80\x80\x40"))
    assert "cut short" in capped("run", with_parameters(tmp_path, "w"))


def test_a_named_pipe_in_a_model_is_not_waited_for(capped, tmp_path):
    os.mkfifo(tmp_path / "w")
    assert "not a regular file" in capped("run", with_parameters(tmp_path, "w"))
    os.mkfifo(tmp_path / "oarlock_export.json")
    assert "oarlock_export.json is not a regular file" in capped("run", ".")


@pytest.mark.parametrize("name", ["../w", "a/../../w", "{}/w", "a//w", "w" * 300])
def test_a_name_cannot_lead_out_of_its_folder(oarlock, tmp_path, name):
    (tmp_path / "model").mkdir()
    (tmp_path / "w").write_bytes(stream(b"\x10\x01") + bytes(4))
    model = with_parameters(tmp_path / "model", name.format(tmp_path))
    assert "cannot be a file name inside" in oarlock("run", model, status=1).stderr
    saving = oarlock("convert", model, "--params=w", "--layout=separate", "--output=out", status=1)
    assert "cannot be a file name inside" in saving.stderr


def test_a_name_cannot_be_the_folder_of_another(oarlock, tmp_path):
    (tmp_path / "params").write_bytes(2 * (stream(b"\x10\x01") + bytes(4)))
    model = with_parameters(tmp_path, "w", "w/a")
    done = oarlock("convert", model, "--layout=separate", "--output=out", status=1)
    assert "both a file and a folder" in done.stderr


def test_pickles_are_refused(capped, tmp_path):
    model = with_parameters(tmp_path, "w")
    (tmp_path / "w").write_bytes(pickle.dumps({"w": 1}))
    assert "pickle" in capped("run", model)
    np.savez(tmp_path / "in.npz", w=np.array([{}]))
    assert "is not supported" in capped("run", model, "--feed=in.npz")


def test_archives_that_claim_more_than_they_hold(capped, tmp_path):
    model = with_parameters(tmp_path, "w")

    def refusal(change):
        with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.npy", array(np.random.default_rng(0).random(1000)))
            change(archive, archive.filelist[0])
        return capped("run", model, "--feed=in.npz")

    def share_bytes(archive, first):
        archive.writestr("b.npy", b"")
        for field in ("header_offset", "compress_size", "file_size", "CRC"):
            setattr(archive.filelist[1], field, getattr(first, field))

    assert "more than the archive can hold" in refusal(lambda _, first: setattr(first, "file_size", 1 << 31))
    assert "more than the archive can hold" in refusal(share_bytes)
    assert '"a" twice' in refusal(lambda archive, first: archive.filelist.append(first))


def test_dense_widths_are_limited_together(capped, tmp_path):
    describe(tmp_path, [f"{ONE_HOT} shape: [-1, 4096, 4096]"] * 2)
    (tmp_path / "rows").write_text("1 0 1 0\n")
    assert "limit of 16777216" in capped("scan", "--data=rows", "--feed_desc=desc")


def test_a_huge_batch_size_takes_no_memory(capped, tmp_path):
    describe(tmp_path, [IDS], "batch_size: 2147483647")
    (tmp_path / "rows").write_text("1 7\n")
    assert "1 used" in capped("scan", "--data=rows", "--feed_desc=desc", status=0)


@pytest.mark.parametrize(
    ("slots", "settings", "row"),
    [([f"{ONE_HOT} shape: [-1, 20000]"], "", "1 7"), ([IDS] * 20000, 'format: "slot:value"', "s1:7")],
    ids=["one_hot", "absent_slots"],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_short_lines_that_make_wide_rows(capped, tmp_path, slots, settings, row, ending):
    describe(tmp_path, slots, f"batch_size: 256 {settings}")
    (tmp_path / "rows").write_bytes(ending.join([row] * 4000 + ["bad"]).encode())
    message = capped("scan", "--data=rows", "--feed_desc=desc", "--max_bad_rows=1", status=0)
    assert "4001 rows read = 4000 used + 1 rejected" in message
    assert "rows:4001:" in message


def test_json_too_large_for_memory(capped, tmp_path):
    (tmp_path / "big.json").write_text('{"a":[' + "[1,2]," * 3_000_000 + "1]}")
    assert "big.json: out of memory" in capped("check", "big.json", mib=300)
    (tmp_path / "more.json").write_text("{} {}")
    assert "not valid JSON" in capped("check", "more.json")


def test_rows_too_many_for_memory(capped, tmp_path):
    describe(tmp_path, [IDS])
    rows = "".join(f"1 {i * 977**5}\n" for i in range(10000))
    (tmp_path / "rows.gz").write_bytes(gzip.compress(rows.encode()) * 6000)
    assert "out of memory" in capped("scan", "--data=rows.gz", "--feed_desc=desc", "--in_memory", mib=250)


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize(("dtype", "most"), [("INT32", 2**31 - 1), ("UINT8", 255)])
def test_an_id_must_fit_the_declared_type(oarlock, tmp_path, device, dtype, most):
    program = ProgramText()
    program.mark_ends([program.var("x", [-1, 1], dtype, lod=1)], ["x"])
    words = "run", program.save(tmp_path / "program"), "--data=rows", f"--device={device}", "--output=out.npz"
    (tmp_path / "rows").write_text(f"3 0 1 {most}\n0\n")
    oarlock(*words)
    assert np.load(tmp_path / "out.npz")["x"].max() == most
    (tmp_path / "rows").write_text(f"3 0 1 2\n0\n1 {most + 1}\n1 5\n")
    assert f'rows:3: slot "x" has the value {most + 1}' in oarlock(*words, status=1).stderr
