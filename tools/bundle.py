"""Packs a build for a machine that has Python 3.12 with NumPy, CUDA 13 and no network."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENV = Path(sys.prefix)
SOURCES = [
    "bench",
    "docs",
    "examples",
    "tests/python",
    "tests/stored",
    "tools/test.sh",
    "pyproject.toml",
    "LICENSE",
    "README.md",
]

RUN = """#!/usr/bin/env bash
# Runs a command with breakeven on PATH and PYTHONPATH. `run test` and `run bench` do as ./dev does.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
tree=$here/unpacked
if ! cmp -s "$here/version" "$tree/version"; then
  rm -rf "$tree"
  mkdir "$tree"
  for archive in "$here"/*.tar.xz; do xz -dc -T0 "$archive" | tar -x -C "$tree"; done
  cp "$here/version" "$tree/version"
fi
export PATH=$tree/bin:$PATH PYTHONPATH=$tree/python${PYTHONPATH:+:$PYTHONPATH}
export BREAKEVEN_EIGEN=$tree/eigen3
case ${1:?usage: run COMMAND [ARGS]} in
  test) exec bash "$tree/tools/test.sh" "${@:2}" ;;
  bench) exec python3 "$tree/bench" "${@:2}" ;;
  *) exec "$@" ;;
esac
"""


def libraries_of(binaries: list[Path]) -> dict[str, Path]:
    """Those from the environment, by the name under which they are asked for."""
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    found = re.findall(r"^\s*(\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if Path(path).is_relative_to(ENV)}


def add_binary(source: Path, tree: Path, name: str) -> None:
    target = tree / name
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", target, source], check=True
    )
    to_libraries = (tree / "lib").relative_to(target.parent, walk_up=True)
    subprocess.run(["patchelf", "--set-rpath", f"$ORIGIN/{to_libraries}", target], check=True)


def pack(tree: Path, archive: Path, level: int) -> None:
    partial = archive.with_suffix(".part")
    subprocess.run(
        ["tar", "-c", "-I", f"xz -T0 -{level}", "-f", partial, "-C", tree, "."], check=True
    )
    partial.rename(archive)


def dependencies_archive(libraries: dict[str, Path], build: Path) -> Path:
    """Kept in the build folder, because it is most of the bundle and rarely changes."""
    state = [(name, path.stat().st_mtime) for name, path in sorted(libraries.items())]
    archive = build / f"dependencies-{hashlib.sha256(repr(state).encode()).hexdigest()[:12]}.tar.xz"
    if not archive.exists():
        with tempfile.TemporaryDirectory() as folder:
            for name, path in libraries.items():
                add_binary(path, Path(folder), f"lib/{name}")
            shutil.copytree(ENV / "include/eigen3/Eigen", Path(folder) / "eigen3/Eigen")
            pack(Path(folder), archive, 5)
    return archive


def main(build: Path, bundle: Path) -> None:
    package = build / "python/breakeven"
    binaries = [*build.glob("bin/*"), *build.glob("lib/*.so"), *build.glob("python/**/*.so")]
    if bundle.exists() and any(bundle.iterdir()) and not (bundle / "breakeven.tar.xz").exists():
        sys.exit(f"bundle: {bundle} holds other files; name a new or empty folder")
    bundle.mkdir(parents=True, exist_ok=True)
    shutil.copy(dependencies_archive(libraries_of(binaries), build), bundle / "dependencies.tar.xz")

    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        shutil.copytree(
            package, tree / "python/breakeven", ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
        for binary in binaries:
            add_binary(binary, tree, str(binary.relative_to(build)))
        for cupti in build.glob("lib/libcupti.so.*"):
            shutil.copy(cupti, tree / "lib")
        for name in SOURCES:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            if (ROOT / name).is_dir():
                shutil.copytree(
                    ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / name, tree / name)
        pack(tree, bundle / "breakeven.tar.xz", 3)

    archives = [archive.read_bytes() for archive in sorted(bundle.glob("*.tar.xz"))]
    (bundle / "version").write_text(hashlib.sha256(b"".join(archives)).hexdigest() + "\n")
    (bundle / "run").write_text(RUN)
    (bundle / "run").chmod(0o755)
    print(f"{bundle}: {sum(map(len, archives)) / 2**20:.1f} MiB. Run commands with {bundle}/run.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
