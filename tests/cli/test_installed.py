"""The examples, built against the installed package as a user would."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from program_text import ProgramText


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(root):
    folder = root / "build/installed"
    shutil.rmtree(folder, ignore_errors=True)
    call("cmake", "--install", root / "build", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def examples(root, prefix):
    folder = root / "build/examples"
    cuda = "ON" if (prefix / "lib/liboarlock_cuda.so").exists() else "OFF"
    settings = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DOARLOCK_CUDA={cuda}",
        "--toolchain",
        root / "cmake/deps-toolchain.cmake",
    ]
    call("cmake", "-S", root / "examples", "-B", folder, "-G", "Ninja", *settings)
    call("cmake", "--build", folder)
    return folder


def compile_plugin(root, prefix, path, text, *flags):
    path.with_suffix(".cc").write_text(text)
    compiler = root / ".deps/build/bin/x86_64-conda-linux-gnu-g++"
    call(
        compiler,
        "-std=c++20",
        "-shared",
        "-fPIC",
        *flags,
        f"-I{prefix}/include/oarlock",
        path.with_suffix(".cc"),
        "-o",
        path,
    )
    return path


def test_the_examples_pass_their_own_tests(examples):
    assert "100% tests passed" in call("ctest", "--test-dir", examples, "--output-on-failure")


def test_the_ragged_example_is_under_80_lines(root):
    assert (
        sum(len(path.read_text().splitlines()) for path in (root / "examples/sequence_decay").iterdir()) < 80
    )


def test_a_plug_in_makes_a_model_with_a_custom_op_run(oarlock, examples, shared, tmp_path):
    model = shared / "corpus/custom_gap"
    assert "gap (op 7 of block 0)" in oarlock("check", model, status=1).stderr
    np.savez(tmp_path / "in.npz", x=np.ones((32, 3, 7, 7), np.float32))
    fetch = "conv2d_1.tmp_1,_generated_var_0"
    oarlock(
        "run",
        model,
        "--op_library",
        examples / "libgap.so",
        "--feed",
        "in.npz",
        "--fetch",
        fetch,
        "--output",
        "out.npz",
    )
    images, means = (np.load(tmp_path / "out.npz")[name] for name in fetch.split(","))
    assert means == pytest.approx(images.mean((2, 3), keepdims=True), rel=1e-5)


def test_a_plug_ins_kernel_and_fusion_win_and_the_predictor_runs(oarlock, examples, tmp_path):
    program = ProgramText()
    program.op("mul", {"X": program.var("x", [2, 2]), "Y": "x"}, {"Out": "product"})
    program.op("relu", {"X": "product"}, {"Out": "positive"})
    program.op("sigmoid", {"X": "positive"}, {"Out": "gate"})
    program.op("elementwise_mul", {"X": "positive", "Y": "gate"}, {"Out": "y"})
    program.mark_ends(["x"], ["y"])
    model = program.save(tmp_path / "model")
    np.savez(tmp_path / "in.npz", x=np.eye(2, dtype=np.float32))

    def steps(*words):
        return [
            step["step"] for step in oarlock("explain", model, "--report", "r.json", *words).report["plan"]
        ]

    plug_in = ["--op_library", examples / "libfaster.so"]
    assert steps() == ["fused_dense", "sigmoid", "elementwise_mul"]
    assert steps(*plug_in) == ["mul", "relu", "silu"]
    assert oarlock("run", model, "--feed", "in.npz", *plug_in).stdout.count("0.731059") == 2
    assert call(examples / "predict", model, tmp_path / "in.npz").count("0.731059") == 8


def test_bad_plug_ins_are_refused_in_words(oarlock, root, prefix, tmp_path):
    def refusal(name, text, *flags):
        return oarlock(
            "ops", "--op_library", compile_plugin(root, prefix, tmp_path / name, text, *flags), status=1
        ).stderr

    gap = (root / "examples/gap/gap.cc").read_text()
    assert "registers no op" in refusal("empty.so", "int answer = 42;")
    assert '"relu" is already registered' in refusal("clash.so", gap.replace('"gap"', '"relu"'))
    header = tmp_path / "old/framework/base/version.h"
    header.parent.mkdir(parents=True)
    header.write_text(re.sub(r'"[\d.]+"', '"0.0.1"', (root / "framework/base/version.h").read_text()))
    assert "built for Oarlock 0.0.1, but this is Oarlock" in refusal("old.so", gap, f"-I{tmp_path}/old")


def test_public_headers_need_no_other_library_and_no_new_compiler(prefix, tmp_path):
    compiler = shutil.which("g++-12")
    if compiler is None:
        pytest.skip("g++-12 is absent")
    folder = prefix / "include/oarlock"
    headers = [path.relative_to(folder) for path in folder.rglob("*.h") if "cuda" not in path.parts]
    (tmp_path / "all.cc").write_text("".join(f'#include "{header}"\n' for header in headers))
    used = call(
        compiler, "-std=c++20", "-fsyntax-only", "-MD", "-MF", "-", f"-I{folder}", tmp_path / "all.cc"
    )
    assert not re.search("protobuf|absl/|dnnl|hwy/", used)
