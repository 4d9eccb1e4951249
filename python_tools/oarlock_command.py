"""The `oarlock` command of a wheel. It stands outside the package, so that it starts without NumPy."""

import os
import sys


def main() -> None:
    binary = os.path.join(os.path.dirname(__file__), "oarlock", "bin", "oarlock")
    os.execv(binary, ["oarlock", *sys.argv[1:]])
