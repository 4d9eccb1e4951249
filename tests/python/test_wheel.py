import os
import subprocess
import sys

SCRIPT = """
import pyarrow.parquet  # which loads the system's C++ runtime first
import oarlock as ol
assert "site" in ol.__file__
with ol.Model() as model:
    x = ol.layers.fc(ol.input("x", 64), 256, "relu")
    model.minimize(ol.losses.squared_error(ol.layers.fc(x, 1), ol.input("y")), ol.optim.SGD(0.001))
first, second = model.fit(pyarrow.table({"x": [[1.0] * 64] * 512, "y": [3] * 512}), 2).epochs
assert second.loss < first.loss
model.export("served", x)
assert all("site" in line for line in open("/proc/self/maps") if "liboarlock" in line)
"""


def test_the_wheel_stands_alone(root, tmp_path):
    subprocess.run([sys.executable, root / "dev", "wheel"], check=True, capture_output=True)
    (wheel,) = (root / "dist").glob("oarlock-*-cp312-abi3-*.whl")
    assert wheel.stat().st_size < 40e6
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel], check=True
    )
    environment = {**os.environ, "PYTHONPATH": f"{site}{os.pathsep}{root / '.deps/test'}"}
    for command in ([sys.executable, "-c", SCRIPT], [site / "bin/oarlock", "check", "served"]):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert ".deps" not in subprocess.check_output(["ldd", site / "oarlock/bin/oarlock"], text=True)
