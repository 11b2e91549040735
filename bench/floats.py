"""Float products, against cuBLAS without TF32 (through CuPy) and NumPy."""

from typing import Any

import breakeven as be
import numpy as np
from harness import finished, medians, report


def random_floats(
    xp: Any, shape: tuple[int, int], dtype: str, kind: str = "normal", axis: int = 0
) -> Any:
    generator = xp.random.default_rng()
    values = generator.standard_normal(shape, dtype=dtype)
    if kind == "positive":
        return generator.random(shape, dtype=dtype)
    if kind.startswith("log-normal"):
        return xp.exp(int(kind[-1]) * values)
    if kind == "scaled lines":
        exponents = generator.integers(-40, 41, shape[axis])
        return values * xp.expand_dims(2.0**exponents, 1 - axis).astype(dtype)
    return values


def assert_close(a: Any, b: Any, ours: Any, theirs: Any) -> None:
    """Each may be k u |A||B| from the truth."""
    assert (abs(ours - theirs) <= a.shape[1] * np.finfo(a.dtype).eps * (abs(a) @ abs(b))).all()


def against_cublas(
    shape: tuple[int, int, int], dtype: str, kind: str = "normal", ratio: float | None = None
) -> None:
    import cupy

    m, k, n = shape
    a, b = random_floats(cupy, (m, k), dtype, kind, 0), random_floats(cupy, (k, n), dtype, kind, 1)
    assert_close(a, b, be.matmul(a, b), a @ b)
    seconds = 0.1 if m * k * n > 1e10 else 0.01
    ours, theirs = medians(lambda: be.matmul(a, b), finished(lambda: a @ b), seconds=seconds)
    why = be.explain("matmul", a, b)
    report(
        f"GPU {m if m == k == n else f'{m}x{k}x{n}'} {dtype}, {kind}",
        ours,
        "cuBLAS",
        theirs,
        ratio=ratio or 1 / 1.1,
        slack=0 if ratio else 30e-6,
        note=f"{why.int8_products} moduli" if why.int8_products else why.scheme,
    )


def on_gpu() -> None:
    for n, ratio in ((2048, 1.5), (4096, 2.2), (8192, 3.4), (10000, 3.2), (16384, 3.2)):
        against_cublas((n, n, n), "float32", ratio=ratio)
    for kind in ("positive", "log-normal 1", "scaled lines"):
        against_cublas((8192, 8192, 8192), "float32", kind, 2)
    against_cublas((8192, 8192, 8192), "float64", ratio=1.4)
    against_cublas((16384, 16384, 16384), "float64", ratio=1.4)
    for dtype in ("float32", "float64"):
        for n in (64, 512, 1024, 1500, 2048, 3001, 5000):
            against_cublas((n, n, n), dtype)
        for shape in (
            (8192, 8192, 1),
            (64, 2**20, 64),
            (16384, 64, 16384),
            (8192, 1000, 8192),
            (1000, 30000, 1000),
            (20000, 4096, 500),
        ):
            against_cublas(shape, dtype)
        for n in (2048, 3001, 8192):
            against_cublas((n, n, n), dtype, "log-normal 4")


def against_numpy(n: int, dtype: str) -> None:
    a, b = random_floats(np, (n, n), dtype), random_floats(np, (n, n), dtype)
    assert_close(a, b, be.matmul(a, b, device="cpu"), a @ b)
    ours, theirs = medians(
        lambda: be.matmul(a, b, device="cpu"), lambda: a @ b, seconds=0.05, pause=0.12
    )
    report(f"CPU {n} {dtype}", ours, "NumPy", theirs, ratio=1 / 1.05, slack=5e-6)


def on_cpu() -> None:
    for dtype in ("float32", "float64"):
        for n in (64, 128, 256, 1024, 4096):
            against_numpy(n, dtype)
