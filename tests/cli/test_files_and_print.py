"""The ops that act outside the program: save, load and print."""

import numpy as np
import pytest
from program_text import ProgramText

X = np.array([[1, 2.5], [3, 1 + 2**-12], [5, 6]], np.float32)


@pytest.fixture
def run(oarlock, tmp_path):
    """Runs (type, inputs, outputs, attributes) ops, where x is fed and y and z may be fetched."""

    def run(*ops, fetch="x", status=0, dims=(-1, -1)):
        program = ProgramText()
        program.var("x", [-1, 2], lod=1)
        program.var("y", dims)
        for kind, inputs, outputs, attrs in ops:
            program.op(kind, inputs, outputs, **attrs)
        np.savez(tmp_path / "in.npz", **{"x": X, "x.lod0": np.array([0, 1, 3])})
        path = program.save(tmp_path / "program")
        done = oarlock("run", path, "--feed=in.npz", f"--fetch={fetch}", "--output=out.npz", status=status)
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


@pytest.mark.parametrize("op", [save, load])
def test_paths_stay_in_the_current_folder(run, tmp_path, tmp_path_factory, op):
    outside = tmp_path_factory.mktemp("outside")
    (tmp_path / "away").symlink_to(outside)
    (tmp_path / "dangling").symlink_to(outside / "x")
    for path in (f"{outside}/x", f"../{outside.name}/x", f"a/../../{outside.name}/x", "away/x", "dangling"):
        message = run(op(path), fetch="y" if op is load else "x", status=1).stderr
        assert "file_path" in message
        assert "current folder" in message
    assert not list(outside.iterdir())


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
