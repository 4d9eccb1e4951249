"""Makes an installed tree stand alone: copies in the libraries that it needs, under private names.

usage: bundle_libraries.py TREE LIBRARY_FOLDER PATCHELF STRIP

The names are private because a process may already have loaded an older libstdc++ or another
libgomp. libgcc_s stays the system's, since an exception cannot cross two unwinders.
"""

from __future__ import annotations

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

DYNAMIC_SYMBOLS, SYMBOL_BYTES, GLOBAL, UNIQUE = 11, 24, 1, 10


def keep_symbols_private(library: Path) -> None:
    """The loader joins unique symbols of one name across a whole process. Two copies of libstdc++ would
    then share the numbers of their locale facets, and crash in the first stream."""
    elf = bytearray(library.read_bytes())
    (headers,), (header_bytes, count) = (
        struct.unpack_from("<Q", elf, 0x28),
        struct.unpack_from("<HH", elf, 0x3A),
    )
    for index in range(count):
        kind, start, size = struct.unpack_from("<4xI16xQQ", elf, headers + index * header_bytes)
        for info in range(start + 4, start + size, SYMBOL_BYTES) if kind == DYNAMIC_SYMBOLS else ():
            if elf[info] >> 4 == UNIQUE:
                elf[info] = GLOBAL << 4 | elf[info] & 0xF
    library.write_bytes(elf)


def bundle(tree: Path, source: Path, patchelf: str, strip: str) -> None:
    def patch(file: Path, *words: str) -> str:
        return subprocess.check_output([patchelf, *words, file], text=True)

    lib = tree / "lib"
    pending = [*tree.glob("*.so"), *tree.glob("bin/*"), *lib.glob("*.so")]
    while pending:
        file = pending.pop()
        subprocess.run([strip, "--strip-unneeded", file], check=True)
        renames = []
        for name in patch(file, "--print-needed").split():
            if not (source / name).exists() or name.startswith("libgcc_s"):
                continue
            copy = lib / name.replace(".so", "-oarlock.so", 1)
            renames += ["--replace-needed", name, copy.name]
            if not copy.exists():
                shutil.copyfile(source / name, copy)
                if name.startswith("libstdc++"):
                    keep_symbols_private(copy)
                pending.append(copy)
        if "-oarlock" in file.name:
            patch(file, "--set-soname", file.name)
        if renames:
            patch(file, *renames)
        # The system's own folders stay, for CUDA's libraries.
        kept = [
            folder
            for folder in patch(file, "--print-rpath").strip().split(":")
            if folder.startswith("/") and not Path(folder).resolve().is_relative_to(source.parent)
        ]
        folders = [f"$ORIGIN/{os.path.relpath(lib, file.parent)}", *kept]
        patch(file, "--force-rpath", "--set-rpath", ":".join(folders))


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
