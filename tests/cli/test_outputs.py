"""Users' text stays text in what is written, and a failed write leaves nothing that looks complete."""

import csv
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from program_text import ProgramText
from training import OARLOCK

ODD = b'a"]; x -> y \\N \\" <&amp;>\t\n\x01\x00\xff\xc3\xa9\\'


def run(folder, *words, before=(), stdout=subprocess.PIPE):
    command = [*before, OARLOCK, *words]
    return subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, timeout=120)


def write_model(folder, name=b"x", result=b"y"):
    program = ProgramText()
    program.op("relu", {"X": program.var("INPUT", [-1, 1])}, {"Out": "RESULT"})
    program.mark_ends(["INPUT"], ["RESULT"])
    text = program.save(folder / "model").read_text()
    for mark, spelled in (("INPUT", name), ("RESULT", result)):
        text = text.replace(mark, "".join(f"\\{byte:03o}" for byte in spelled))
    (folder / "model").write_text(text)
    np.savez(folder / "in.npz", x=np.ones((2, 1), np.float32))


def test_names_in_a_graph(tmp_path):
    write_model(tmp_path, ODD + b"z" * 20000)
    graph = run(tmp_path, "explain", "model", "--dot").stdout.decode()
    assert graph.replace("\n", "").isprintable()
    assert re.sub(r'"(?:[^"\\]|\\.)*"', "", graph).count("->") == 1
    if not shutil.which("dot"):
        pytest.skip("Graphviz, which would draw the graph, is not installed")
    drawn = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=graph.encode()))
    shown = 'a"]; x -> y \\N \\" <&amp;>\\x09\\x0a\\x01\\x00\\xffé\\zzz'
    assert any(text.startswith(shown) for text in drawn.itertext())


def test_names_in_a_trace_and_a_report(tmp_path):
    write_model(tmp_path, result=ODD)
    done = run(tmp_path, "run", "model", "--feed=in.npz", "--output=o.tsv", "--profile=trace.json")
    assert done.returncode == 0
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"][0]["name"] == "relu"
    (tmp_path / "desc").write_text(r'multi_slot_desc { slots { name: "\"\\\n\377" type: "float" } }')
    (tmp_path / "rows").write_text("1 2\n")
    run(tmp_path, "scan", "--data=rows", "--feed_desc=desc", "--report=r.json")
    assert list(json.loads((tmp_path / "r.json").read_text())["slots"]) == ['"\\\n\ufffd']


def test_names_in_junit(tmp_path):
    case = tmp_path / "cases" / os.fsdecode(b'"<&]]>\t\r\n\x01\xff\xef\xbf\xbf')
    case.mkdir(parents=True)
    (case / "expected.npz").touch()
    assert run(tmp_path, "verify", "cases", "--junit=j.xml").returncode == 1
    found = ElementTree.parse(tmp_path / "j.xml").find(".//testcase")
    assert found.get("name") == '"<&]]>\\x09\\x0d\n\\x01\\xff?'
    assert found.get("name") in found.find("error").text


@pytest.mark.parametrize("name", [ODD, b"\xff", b"../y", b"/y"])
def test_a_name_that_no_archive_can_hold(tmp_path, name):
    write_model(tmp_path, result=name)
    done = run(tmp_path, "run", "model", "--feed=in.npz", "--output=out.npz")
    assert done.returncode == 1
    assert "cannot be a key" in done.stderr.decode()
    assert not (tmp_path / "out.npz").exists()


def test_a_long_name_in_an_archive(tmp_path):
    write_model(tmp_path, name=b"x" * 600, result="é/".encode() * 300)
    np.savez(tmp_path / "in.npz", **{"x" * 600: np.ones((1, 1), np.float32)})
    run(tmp_path, "run", "model", "--feed=in.npz", "--output=out.npz")
    assert np.load(tmp_path / "out.npz")["é/" * 300] == 1


def test_instance_ids_and_rejected_rows_in_a_table(tmp_path):
    def table(name):
        with (tmp_path / name).open(encoding="latin-1", newline="") as file:
            return list(csv.reader(file, delimiter="\t"))

    write_model(tmp_path)
    ids = ['"open', 'a"b', '"both"', "back\\t", "a\tb", "\x01\xff"]
    lines = ['"{}"\t{}\n'.format(name.replace('"', '""'), i) for i, name in enumerate(ids)]
    (tmp_path / "a\nb").write_text("".join(lines) + '"bad\trow\n', encoding="latin-1")
    (tmp_path / "desc").write_text(
        'format: "table" parse_ins_id: true'
        ' multi_slot_desc { slots { name: "x" type: "float" is_dense: true is_used: true } }'
    )
    flags = "--feed_desc=desc", "--max_bad_rows=1", "--rejected=bad.tsv", "--output=out.tsv"
    assert run(tmp_path, "run", "model", "--data=a\nb", *flags).returncode == 0
    assert table("out.tsv") == [[name, str(i)] for i, name in enumerate(ids)]
    ((place, _, text),) = table("bad.tsv")
    assert (place, text) == ("a\\nb:7", '"bad\trow')


WRITERS = [
    "run model --feed=in.npz --output=out.npz",
    "run model --feed=in.npz --output=out.tsv",
    "run model --feed=in.npz --profile=out",
    "run model --feed=in.npz --report=out",
    "run JOB/test_program --params=trained --data=JOB/eval.txt --fetch=label --output=out.tsv",
    "record model --feed=in.npz --output=out",
    "verify case --junit=out",
    "convert model --output=out",
    "convert model --output=out.pbtxt",
    "convert --data=JOB/eval.txt --feed_desc=JOB/data_feed.prototxt --output=out",
    "scan --data=JOB/eval.txt --feed_desc=JOB/data_feed.prototxt --ids_output=out",
    "scan --data=model --feed_desc=JOB/data_feed.prototxt --max_bad_rows=99 --rejected=out",
    "export JOB --params=trained --output=out",
    "train JOB --data=JOB/eval.txt --save=out",
    "train JOB --data=JOB/eval.txt --save=trained",
    "train JOB --data=JOB/eval.txt --dump=out --dump_fields=label",
    "train JOB --data=JOB/eval.txt --checkpoint=out",
]
PRINTERS = [
    "--help",
    "ops",
    "check model",
    "explain model --dot",
    "inspect in.npz",
    "run model --feed=in.npz",
    "bench model --feed=in.npz --seconds=0.01",
    "verify case",
    "diff model --feed=in.npz --against=passes=false",
    "scan --data=JOB/eval.txt --feed_desc=JOB/data_feed.prototxt",
    "convert --data=JOB/eval.txt --feed_desc=JOB/data_feed.prototxt --output=/dev/stdout",
    "train JOB --data=JOB/eval.txt",
    "rank_slots JOB --params=trained --data=JOB/eval.txt",
]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, job):
    folder = tmp_path_factory.mktemp("prepared")
    write_model(folder)
    (folder / "JOB").symlink_to(job)
    run(folder, "record", "model", "--feed=in.npz", "--output=case").check_returncode()
    run(folder, "train", "JOB", "--data=JOB/eval.txt", "--save=trained").check_returncode()
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_changes_no_file(prepared, tmp_path, line):
    folder = shutil.copytree(prepared, tmp_path / "here", symlinks=True)
    before = contents(folder)
    done = run(folder, *line.split(), before=["prlimit", "--fsize=16"])
    assert done.returncode == 1
    assert re.search(r"cannot write (out|trained)\S*: File too large", done.stderr.decode())
    assert contents(folder) == before


@pytest.mark.parametrize("line", PRINTERS)
def test_a_closed_pipe_is_a_failure(prepared, line):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(prepared, *line.split(), stdout=writer)
    os.close(writer)
    assert done.returncode == 1
    assert b"cannot write" in done.stderr


def test_what_a_killed_process_left_stays_out_of_a_folder(tmp_path):
    write_model(tmp_path)
    same_id = ["sh", "-c", 'mkdir .out.partial-$$-0 && touch .out.partial-$$-0/stale && exec "$@"', "sh"]
    assert run(tmp_path, "convert", "model", "--output=out", before=same_id).returncode == 0
    assert os.listdir(tmp_path / "out") == ["model.pdmodel"]
    assert not list(tmp_path.glob(".out*"))
