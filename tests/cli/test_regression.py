"""`record`, `verify` and `diff`."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from program_text import ProgramText


@pytest.fixture
def model(tmp_path):
    """Only its third op depends on the seed."""
    program = ProgramText()
    program.op("relu", {"X": program.var("x", [-1, 4], lod=1)}, {"Out": "y"})
    program.op("scale", {"X": "y"}, {"Out": "y"}, scale=2.0)
    program.op("dropout", {"X": "y"}, {"Out": "z", "Mask": "mask"}, dropout_prob=0.5)
    program.op("sequence_pool", {"X": "z"}, {"Out": "out"}, pooltype="SUM")
    program.mark_ends(["x"], ["out"])
    np.savez(tmp_path / "in.npz", **{"x": np.ones((9, 4), np.float32), "x.lod0": [0, 2, 9]})
    return program.save(tmp_path / "model")


def test_a_case_stands_alone_and_keeps_its_seed(oarlock, model, tmp_path):
    oarlock("record", model, "--feed", "in.npz", "--fetch", "out,z", "--seed", 7, "--output", "cases/a/b")
    oarlock("run", model, "--feed", "in.npz", "--seed", 7, "--output", "out.npz")
    assert np.array_equal(
        np.load(tmp_path / "cases/a/b/expected.npz")["out"], np.load(tmp_path / "out.npz")["out"]
    )
    model.unlink()
    for words in (["cases"], ["cases/a/b"], ["cases", "--device", "sim"]):
        assert oarlock("verify", *words, "--report", "r.json").report["passed"] == 1
    assert "holds no case" in oarlock("verify", Path(__file__).parent.parent / "harness", status=1).stderr


def test_verify_reports_every_case_as_text_in_junit(oarlock, job, tmp_path):
    oarlock("train", job, "--data", job / "train.txt", "--hashed_table", "table", "--save", "p")
    oarlock(
        "run",
        job / "test_program",
        "--data",
        job / "eval.txt",
        "--output",
        "in.npz",
        "--fetch",
        "dense,slot0,slot1,slot2",
    )
    names = ['a<&"\x01', "b", "c"]
    words = ["record", job / "test_program", "--params", "p", "--feed", "in.npz", "--fetch", "chances"]
    for name in names:
        oarlock(*words, "--output", f"cases/{name}")
    (tmp_path / "cases/b/oarlock_case.json").unlink()
    (tmp_path / "cases/c/hidden0.b").write_bytes(b"")
    oarlock("verify", "cases", "--junit", "out.xml", "--report", "r.json", status=1)
    report = json.loads((tmp_path / "r.json").read_text())
    assert [case["status"] for case in report["cases"]] == ["passed", "error", "error"]
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [case.get("name") for case in suite] == ['a<&"\\x01', "b", "c"]
    assert (suite.get("tests"), suite.get("errors")) == ("3", "2")
    assert "hidden0.b has changed" in suite[2].find("error").text
    exact = ["verify", f"cases/{names[0]}", "--device=sim", "--passes=false", "--junit", "out.xml"]
    oarlock(*exact)
    assert '"chances" differs in' in oarlock(*exact, "--rtol=0", "--atol=0", status=1).stdout
    assert ElementTree.parse(tmp_path / "out.xml").find(".//failure") is not None


def test_record_replaces_only_a_case(oarlock, model, tmp_path):
    for _ in range(2):
        oarlock("record", model, "--feed", "in.npz", "--output", "case")
    (tmp_path / "case/notes.txt").write_text("mine")
    assert "notes.txt" in oarlock("record", model, "--feed", "in.npz", "--output", "case", status=1).stderr


def test_the_first_case_format_stays_readable(oarlock, tmp_path):
    shutil.copytree(Path(__file__).parent / "frozen/case_v1", tmp_path / "case")
    assert "passed case" in oarlock("verify", "case").stdout
    manifest = tmp_path / "case/oarlock_case.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 2'))
    assert "format version 2" in oarlock("verify", "case", status=1).stdout


def test_diff_names_the_first_op_that_parts(oarlock, model, tmp_path):
    words = ["diff", model, "--feed", "in.npz", "--report", "r.json", "--against"]
    agreed = oarlock(*words, "device=sim, passes=false,kernel=cuda").report
    assert agreed["first"] is None and agreed["compared"] >= 3
    assert "dropout (op 3 of block 0)" in oarlock(*words, "seed=1", status=1).stdout
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["first"]["variable"], list(report["outputs"])) == ("z", ["out"])
    for wrong in ("speed=1", "passes", "device=tpu:x", "kernel=best"):
        oarlock(*words, wrong, status=2)
