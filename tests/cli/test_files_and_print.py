"""The ops that act outside the program: save, load and print."""

import numpy as np
import pytest
from program_text import ProgramText

X = np.array([[1, 2.5], [3, 1 + 2**-12], [5, 6]], np.float32)


@pytest.fixture
def run(oarlock, tmp_path):
    """Runs (type, inputs, outputs, attributes) ops, where x is fed and y and z may be fetched."""

    def run(*ops, fetch="x", status=0, dims=(-1, -1), allow="."):
        program = ProgramText()
        program.var("x", [-1, 2], lod=1)
        program.var("y", dims)
        for kind, inputs, outputs, attrs in ops:
            program.op(kind, inputs, outputs, **attrs)
        np.savez(tmp_path / "in.npz", **{"x": X, "x.lod0": np.array([0, 1, 3])})
        path = program.save(tmp_path / "program")
        flags = f"--fetch={fetch}", "--output=out.npz", f"--allow_files={allow}"
        done = oarlock("run", path, "--feed=in.npz", *flags, status=status)
        if status == 0:
            done.values = dict(np.load(tmp_path / "out.npz"))
        return done

    return run


def save(path, **attrs):
    return "save", {"X": "x"}, {}, {"file_path": path, **attrs}


def load(path, **attrs):
    return "load", {}, {"Out": "y"}, {"file_path": path, **attrs}


def test_load_reads_what_an_earlier_op_saved(run):
    values = run(save("a/b/x"), load("a/b/x"), fetch="y").values
    assert np.array_equal(values["y"], X)
    assert values["y.lod0"].tolist() == [0, 1, 3]


def test_part_of_a_tensor(run):
    run(save("x"))
    assert run(load("x", seek=3, shape=[1, 2]), fetch="y").values["y"].tolist() == [[X[1, 1], 5]]
    assert '"y"' in run(load("x", seek=5, shape=[1, 2]), fetch="y", status=1).stderr


@pytest.mark.parametrize("saved_as_half", [False, True])
def test_half_precision(run, saved_as_half):
    y = run(save("x", save_as_fp16=saved_as_half), load("x", load_as_fp16=True), fetch="y").values["y"]
    assert y.dtype == np.float16
    assert np.array_equal(y, X.astype(np.float16))


def test_combined_files(run):
    double = "scale", {"X": "x"}, {"Out": "z"}, {"scale": 2.0}
    run(double, ("save_combine", {"X": ["z", "x"]}, {}, {"file_path": "all"}))
    values = run(("load_combine", {}, {"Out": ["y", "z"]}, {"file_path": "all"}), fetch="y,z").values
    assert np.array_equal(values["y"], 2 * X)
    assert np.array_equal(values["z"], X)
    assert "bytes after the last variable" in run(load("all"), fetch="y", status=1).stderr


def test_a_file_must_fit_the_declaration(run):
    assert "the program declares" in run(save("x"), load("x"), fetch="y", dims=[3, 5], status=1).stderr


def test_a_file_is_kept_unless_it_may_be_overwritten(run, tmp_path):
    (tmp_path / "x").write_text("mine")
    assert "overwrite is false" in run(save("x", overwrite=False), status=1).stderr
    assert "may not replace it" in run(save("x"), status=1).stderr
    assert "hidden" in run(save(".git/x"), status=1).stderr
    run(save("y"), save("y"))
    assert (tmp_path / "x").read_text() == "mine"


def test_no_file_is_reached_until_its_folder_is_named(run, tmp_path):
    assert "--allow_files" in run(save("a/x"), allow="", status=1).stderr
    assert "--allow_files" in run(save("ab/x"), allow="a", status=1).stderr
    assert not list(tmp_path.glob("a*"))
    run(save("a/x"), save(f"{tmp_path}/.b/x"), allow="a,.b/")
    assert "--allow_files" in run(load("a/x"), fetch="y", allow="", status=1).stderr
    assert np.array_equal(run(load(".b/x"), fetch="y", allow=".b").values["y"], X)


@pytest.mark.parametrize("op", [save, load])
def test_paths_stay_in_the_allowed_folder(run, tmp_path, tmp_path_factory, op):
    outside = tmp_path_factory.mktemp("outside")
    (tmp_path / "away").symlink_to(outside)
    (tmp_path / "dangling").symlink_to(outside / "x")
    fetch = "y" if op is load else "x"
    for path in (
        f"{outside}/x",
        f"../{outside.name}/x",
        f"a/../../{outside.name}/x",
        "away/x",
        "a/../away/x",
    ):
        assert "in no allowed folder" in run(op(path), fetch=fetch, status=1).stderr
    assert "broken link" in run(op("dangling"), fetch=fetch, status=1).stderr
    assert not list(outside.iterdir())


def test_a_reader_op_needs_its_folder_named_and_never_runs_code(oarlock, tmp_path):
    def read(settings, *flags, status):
        desc = settings + ' multi_slot_desc { slots { name: "x" type: "float" is_used: true } }'
        program = ProgramText()
        program.op("create_data_feed_reader", {}, {"Out": "reader"}, feed_desc=desc, files=["rows"])
        program.op("read", {"Reader": "reader"}, {"Out": "x"}, feed_desc=desc)
        return oarlock("run", program.save(tmp_path / "program"), "--fetch=x", *flags, status=status)

    (tmp_path / "rows").write_text("1 4.5\n")
    assert "--allow_files" in read("", status=1).stderr
    assert "4.5" in read("", "--allow_files=.", status=0).stdout
    for settings in ('pipe_command: "touch ran"', 'so_parser_name: "rows"'):
        assert "runs code" in read(settings, "--allow_files=.", "--allow_exec", status=1).stderr
    assert not (tmp_path / "ran").exists()


def test_a_link_within_the_folder_is_followed(run, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    run(save("link/x"))
    assert (tmp_path / "real/x").exists()


def test_print(run):
    done = run(("print", {"In": "x"}, {"Out": "y"}, {"message": "a\nb", "summarize": 3}), fetch="y")
    assert np.array_equal(done.values["y"], X)
    heading, values = done.stderr[done.stderr.index("print ") :].splitlines()[:2]
    assert heading.endswith('"x" float32 [3, 2] with LoD [[0, 1, 3]]:')
    assert [float(word) for word in values.strip("[]").replace(",", " ").split()] == [1, 2.5, 3]
    assert "print " not in run(("print", {"In": "x"}, {}, {"print_phase": "BACKWARD"})).stderr


@pytest.mark.parametrize("kind", ["gen_nccl_id", "c_gen_nccl_id", "c_comm_init", "c_comm_init_all"])
def test_setting_up_communication_does_nothing(run, kind):
    assert np.array_equal(run((kind, {"X": "id"}, {}, {"nranks": 8})).values["x"], X)
