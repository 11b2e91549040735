"""Tuning a user's kernel, against Kernel Tuner. BREAKEVEN_T4 names a folder of measured spaces."""

import gzip
import importlib.util
import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import report
from stand_in_hardware import replay_search

ROOT = Path(__file__).parents[1]
# Its best single strategy over the same files, median of 31 starts.
KERNEL_TUNER = {"pnpoly_RTX3090": 40, "convolution_RTX3090": 45, "convolution_milo_A4000": 138}
N = 4096


def kernel_tuner_times(source: str) -> dict[tuple[int, int], float]:
    import kernel_tuner

    a, b = np.random.default_rng().standard_normal((2, N, N), np.float32)
    sides = [2**power for power in range(11)]
    results, _ = kernel_tuner.tune_kernel(
        "product",
        source,
        (N, N),
        [a, b, np.zeros_like(a), np.int32(N)],
        {"block_size_x": sides, "block_size_y": sides},
        restrictions=["32 <= block_size_x * block_size_y <= 1024"],
        lang="cupy",
        quiet=True,
    )
    return {(each["block_size_x"], each["block_size_y"]): each["time"] for each in results}


def on_gpu() -> None:
    if not importlib.util.find_spec("kernel_tuner"):
        print("  The peer is missing: ./dev python -m pip install kernel_tuner")
        return
    path = ROOT / "examples/kernels/product.cu"
    start = time.perf_counter()
    done = subprocess.run(
        ["breakeven", "tune", path, "--size", str(N), "--json", "-"],
        capture_output=True,
        check=True,
    )
    ours = time.perf_counter() - start
    results = json.loads(done.stdout)["results"]
    assert [each["verified"] for each in results] == [True] * 51
    winner = next(tuple(each["launch"]["block"][:2]) for each in results if each["rank"] == "best")

    importlib.import_module("kernel_tuner")
    start = time.perf_counter()
    times = kernel_tuner_times(path.read_text())
    theirs = time.perf_counter() - start
    behind = times[winner[0], winner[1]] / min(times.values()) - 1
    report(
        f"51 blocks, product {N}",
        ours,
        "K. Tuner",
        theirs,
        ratio=4,
        note=f"{winner} is {behind:.1%} from its best",
    )


def read_t4(path: Path) -> tuple[list[list[float]], list[float]]:
    """Each setting's coordinates, and its time, which is 0 where it failed."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        results = json.load(file)["results"]
    words: dict[str, float] = {}

    def number(value: Any) -> float:
        return value if isinstance(value, int | float) else words.setdefault(str(value), len(words))

    def seconds(result: Any) -> float:
        value = next(each["value"] for each in result["measurements"] if each["name"] == "time")
        return 0 if result["invalidity"] != "correct" or isinstance(value, str) else value

    return [[number(value) for value in each["configuration"].values()] for each in results], [
        seconds(each) for each in results
    ]


def on_cpu() -> None:
    ratios = []
    for path in sorted(
        Path(os.environ.get("BREAKEVEN_T4", ROOT.parent / "shared/data/tuning")).glob("*.json*")
    ):
        points, times = read_t4(path)
        replay = partial(replay_search, points, times, 1.05 * min(filter(None, times)))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            ours = statistics.median(pool.map(replay, range(101)))
        theirs = KERNEL_TUNER.get(path.name.split("_T4")[0])
        print(
            f"  {path.name:<40}{ours:5} runs to come within 5%",
            f"(Kernel Tuner {theirs})" if theirs else "",
            flush=True,
        )
        ratios += [ours / theirs] if theirs else []
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(
            f"  {mean:.2f} of its runs in geometric mean:",
            "met" if mean <= 0.75 and max(ratios) <= 1.1 else "MISSED",
        )
