"""The C library, inside a program that the system's own compiler built."""

import glob
import shutil
import subprocess
import sys

import numpy as np
import pytest
from test_installed import call


def test_the_c_library_scores_raw_rows_and_hides_its_dependencies(root, oarlock, tmp_path):
    compiler = shutil.which("g++", path="/usr/bin")
    if compiler is None:
        pytest.skip("the system has no g++")
    lib, tools = tmp_path / "tree/lib", root / ".deps/build"
    lib.mkdir(parents=True)
    for name in ("liboarlock.so", "liboarlock_c.so", "liboarlock_engine.so"):
        shutil.copy(root / "build" / name, lib)
    patchelf = root / ".deps/test/bin/patchelf"
    strip = tools / "bin/x86_64-conda-linux-gnu-strip"
    call(
        sys.executable, root / "python_tools/bundle_libraries.py", lib.parent, tools / "lib", patchelf, strip
    )
    needed = call(patchelf, "--print-needed", lib / "liboarlock_c.so").split()
    assert {name.split(".")[0] for name in needed} <= {"libc", "libdl", "libpthread"}

    protobuf = glob.glob("/usr/lib/*/libprotobuf.so.*")[:1]
    flags = [f"-I{root}", f"-L{lib}", f"-Wl,-rpath,{lib},--no-as-needed", "-rdynamic", "-pthread"]
    call(
        compiler,
        "-std=c++17",
        root / "tests/cli/host.cc",
        *flags,
        *protobuf,
        "-loarlock_c",
        "-ldl",
        "-o",
        tmp_path / "host",
    )
    served = root / "tests/cli/frozen/export_v1"
    rows = "1 0 1 5\r\n1 0 2 5 18446744073709551615\r\n1 0 1 6"
    *answers, error = call(tmp_path / "host", served, rows).splitlines()
    (tmp_path / "rows.txt").write_text(rows)
    oarlock("run", served, "--data", "rows.txt", "--output", "out.npz")
    expected = np.load(tmp_path / "out.npz")["pooled"].ravel().tolist()
    assert [np.array(answer.split(), np.float32).tolist() for answer in answers] == [expected] * 5
    assert error.startswith('line 2: slot "ids"')
    absent = subprocess.run([tmp_path / "host", "nowhere", rows], capture_output=True, text=True)
    assert (absent.returncode, absent.stderr) == (1, "nowhere: no such file, folder or model prefix")
