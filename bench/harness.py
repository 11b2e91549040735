"""Side-by-side timing."""

import ctypes
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import breakeven as be

type Work = Callable[[], object]


@cache
def has_gpu_peers() -> bool:
    if be.devices().no_gpu_reason:
        return False
    if importlib.util.find_spec("cupy") and importlib.util.find_spec("torch"):
        return True
    print("The GPU's cases need CuPy and PyTorch: ./dev python -m pip install cupy-cuda13x torch")
    return False


def finished(work: Work) -> Work:
    """A peer's GPU call, waited for as ours is."""
    import cupy

    def run() -> object:
        result = work()
        cupy.cuda.runtime.deviceSynchronize()
        return result

    return run


def medians(
    *works: Work,
    seconds: float = 0.1,
    rounds: int = 3,
    pause: float = 0,
    before: Work = lambda: None,
) -> list[float]:
    """The median time of each. They take turns, in runs of about `seconds`, after a warm-up.

    On the CPU, `pause` lets one library's idle threads stop spinning before the next starts.
    `before` runs ahead of each call, untimed.
    """
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, times in zip(works, samples, strict=True):
            time.sleep(pause)
            if not times or times[-1] < seconds:
                before()
                work()
            end = time.perf_counter() + seconds
            while True:
                before()
                start = time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
                if start + times[-1] >= end:
                    break
    return [statistics.median(times) for times in samples]


def show_time(seconds: float) -> str:
    return f"{seconds * 1e3:8.5g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:8.4g} µs"


def report(
    case: str,
    ours: float,
    peer: str,
    theirs: float,
    *,
    ratio: float = 1,
    slack: float = 0,
    note: str = "",
) -> None:
    """The target is `ratio` times the peer's speed, less `slack` seconds."""
    verdict = "met" if ours <= theirs / ratio + slack else "MISSED"
    target = f"{ratio:.3g}x" + (f"+{slack * 1e6:.0f}µs" if slack else "")
    times = f"{show_time(ours)}  {peer:<8}{show_time(theirs)}"
    print(f"  {case:<44}{times} {theirs / ours:7.2f}x  {target} {verdict}  {note}", flush=True)


def native_peer(name: str) -> ctypes.CDLL:
    """Compiles a peer from this folder for this very CPU, and loads it."""
    own_compiler = Path(sys.prefix) / "bin/x86_64-conda-linux-gnu-g++"
    eigen = os.environ.get("BREAKEVEN_EIGEN", Path(sys.prefix) / "include/eigen3")
    flags = ["-O3", "-DNDEBUG", "-march=native", "-fopenmp", "-std=c++20", "-shared", "-fPIC", "-w"]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "peer.so"
        compiler = own_compiler if own_compiler.exists() else "g++"
        subprocess.run(
            [compiler, *flags, f"-I{eigen}", Path(__file__).with_name(name), "-o", library],
            check=True,
        )
        return ctypes.CDLL(str(library))
