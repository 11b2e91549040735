"""Integer products of other shapes, against the peer's own wrapping product."""

from typing import Any, Literal

import breakeven as be
import numpy as np
from harness import finished, medians, report
from integers import random_integers

CASES = [("int32", 4), ("int32", None), ("int64", 16), ("int64", None)]


def against_peer(xp: Any, shape: tuple[int, int, int], dtype: str, bits: int | None) -> None:
    m, k, n = shape
    a, b = random_integers(xp, (m, k), dtype, bits), random_integers(xp, (k, n), dtype, bits)
    overflow: Literal["error", "wrap"] = "wrap" if bits is None else "error"
    device = "cpu" if xp is np else "gpu"

    def product() -> Any:
        return be.matmul(a, b, overflow=overflow, device=device)

    def peer() -> Any:
        return a @ b

    assert (product() == peer()).all()
    ours, theirs = medians(product, peer if xp is np else finished(peer), seconds=0.005)
    report(
        f"{device.upper()} {m}x{k}x{n} {dtype}, {f'{bits} bits' if bits else 'wrap'}",
        ours,
        "NumPy" if xp is np else "CuPy",
        theirs,
        ratio=1 / 1.1,
        slack=5e-6 if xp is np else 30e-6,
        note=be.explain("matmul", a, b, overflow=overflow, device=device).scheme,
    )


def on_gpu() -> None:
    import cupy

    cubes = [(n, n, n) for n in (16, 200, 600, 1501)]
    thin = [
        (8192, 8192, 1),
        (1, 8192, 8192),
        (64, 2**18, 64),
        (16384, 64, 16384),
        (10**6, 8, 8),
        (8192, 8192, 16),
    ]
    for shape in cubes + thin:
        for dtype, bits in CASES:
            against_peer(cupy, shape, dtype, bits)


def on_cpu() -> None:
    cubes = [(n, n, n) for n in (3, 16, 50, 301)]
    thin = [
        (2000, 2000, 1),
        (1, 2000, 2000),
        (1, 10**6, 1),
        (16, 2**15, 16),
        (2000, 4, 2000),
        (10**5, 3, 3),
    ]
    for shape in cubes + thin:
        for dtype, bits in CASES:
            against_peer(np, shape, dtype, bits)
