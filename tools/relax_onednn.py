"""Lets conda-forge's oneDNN load beside the libstdc++ of GCC 12, so that packages can carry it.

It wants one function from that of GCC 14, which cmake/older_libstdcxx.cpp supplies instead.
"""

import io
import struct
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

FUNCTION = "__cxa_call_terminate"
NEWER, OLDER = "CXXABI_1.3.15", "CXXABI_1.3.13"


def main(library: Path) -> None:
    # A new file, because the old one is shared with the package cache.
    relaxed = library.with_suffix(".part")
    subprocess.run(
        ["patchelf", "--clear-symbol-version", FUNCTION, "--output", relaxed, library], check=True
    )
    image = relaxed.read_bytes()
    section = ELFFile(io.BytesIO(image)).get_section_by_name(".gnu.version_r")
    assert isinstance(section, GNUVerNeedSection)
    needs = {each.name: each for _, versions in section.iter_versions() for each in versions}
    if NEWER in needs:
        newer, older = needs[NEWER], needs[OLDER]
        entries = [
            struct.pack("<IHHI", named["vna_hash"], 0, newer["vna_other"], named["vna_name"])
            for named in (newer, older)
        ]
        image = image.replace(section.data(), section.data().replace(entries[0], entries[1]))
    relaxed.write_bytes(image)
    relaxed.replace(library)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
