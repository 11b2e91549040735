"""Runs clang-tidy on C++ and CUDA files, skipping those that passed and have not changed.

One set of flags serves every file: the build's own are for GCC and nvcc, and do not cover the
files of other presets.
"""

import hashlib
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy


def flags_for(file: str, env: Path, stubs: Path) -> list[str]:
    toolkit = env / "targets/x86_64-linux"
    standard = next(env.glob("lib/gcc/*/*/include/c++"))
    system_headers = [
        env / "include",
        env / "include/eigen3",
        toolkit / "include",
        toolkit / "include/cccl",
        sysconfig.get_path("include"),
        Path(sysconfig.get_path("purelib")) / "nanobind/include",
        Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include",
        numpy.get_include(),
    ]
    flags = [
        "-std=c++20",
        "--target=x86_64-conda-linux-gnu",
        "--no-default-config",
        f"-stdlib++-isystem{standard}",
        f"-stdlib++-isystem{standard}/x86_64-conda-linux-gnu",
        f"--sysroot={env}/x86_64-conda-linux-gnu/sysroot",
        "-Iinclude",
        "-Isrc",
        "-Ipython",
        "-Itests",
        "-Wall",
        '-DBREAKEVEN_VERSION=""',
        "-DHWY_COMPILE_ONLY_STATIC",
        *(f"-isystem{folder}" for folder in system_headers),
    ]
    if file.endswith(".cu"):
        flags += ["-xcuda", "--cuda-host-only", "--cuda-gpu-arch=sm_90", "-nocudalib"]
        flags += [f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version", f"-isystem{stubs}"]
    return flags


def tidy(file: str, env: Path, passed: Path) -> bool:
    flags = flags_for(file, env, passed)
    # Comments stay in the fingerprint, because they can switch checks off.
    text = subprocess.run(["clang", "-E", "-C", *flags, file], capture_output=True).stdout
    stamp = passed / hashlib.sha256(text + Path(".clang-tidy").read_bytes()).hexdigest()
    if text and stamp.exists():
        return True
    run = subprocess.run(
        ["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True
    )
    if run.returncode == 0:
        stamp.touch()
    else:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main(build: str, env: str, *files: str) -> int:
    passed = Path(build) / "tidy"
    passed.mkdir(parents=True, exist_ok=True)
    # Clang's CUDA prelude includes this header of cuRAND, which is neither used nor installed.
    (passed / "curand_mtgp32_kernel.h").touch()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: tidy(file, Path(env), passed), files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
