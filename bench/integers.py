"""Exact integer products, against CuPy, NumPy and Eigen."""

import ctypes
from typing import Any, Literal

import breakeven as be
import numpy as np
from harness import finished, medians, native_peer, report


def random_integers(xp: Any, shape: tuple[int, int], dtype: str, bits: int | None) -> Any:
    """Over the type's whole range, or 0..99 for 7 bits, or 0..2^bits - 1."""
    words = (shape[0], shape[1] * np.dtype(dtype).itemsize // 4)
    values = xp.random.default_rng().integers(0, 2**32, words, dtype="u4").view(dtype)
    return values if bits is None else values % (100 if bits == 7 else 2**bits)


def against_cupy(label: str, dtype: str, bits: int | None, ratio: float, n: int = 8192) -> None:
    import cupy

    a, b = (random_integers(cupy, (n, n), dtype, bits) for _ in range(2))
    overflow: Literal["error", "wrap"] = "wrap" if bits is None else "error"
    assert (be.matmul(a, b, overflow=overflow) == a @ b).all()
    ours, theirs = medians(lambda: be.matmul(a, b, overflow=overflow), finished(lambda: a @ b))
    report(f"GPU {n} {dtype}, {label}", ours, "CuPy", theirs, ratio=ratio)


def on_gpu() -> None:
    against_cupy("0..99, checked", "int32", 7, 40)
    against_cupy("full range, wrap", "int32", None, 6.7)
    against_cupy("full range, wrap", "int32", None, 6.7, n=16384)
    against_cupy("full range, wrap", "int64", None, 13)
    against_cupy("16 bits, checked", "int64", 16, 40)


def against_eigen(eigen: ctypes.CDLL, dtype: str, n: int) -> None:
    a, b = (random_integers(np, (n, n), dtype, None) for _ in range(2))

    def peer() -> Any:
        c = np.empty_like(a)
        getattr(eigen, f"multiply_{dtype}")(a.ctypes, b.ctypes, c.ctypes, ctypes.c_int64(n))
        return c

    def product() -> Any:
        return be.matmul(a, b, device="cpu", overflow="wrap")

    assert (product() == peer()).all()
    ours, theirs = medians(product, peer, seconds=0.2)
    scheme = be.explain("matmul", a, b, device="cpu", overflow="wrap").scheme
    report(f"CPU {n} {dtype}, full range, wrap", ours, "Eigen", theirs, note=scheme)


def on_cpu() -> None:
    n = 2048
    a, b = (random_integers(np, (n, n), "int32", 7) for _ in range(2))

    def through_float64() -> Any:
        return (a.astype("f8") @ b.astype("f8")).astype("i4")

    assert (be.matmul(a, b, device="cpu") == through_float64()).all()
    ours, theirs = medians(lambda: be.matmul(a, b, device="cpu"), through_float64, pause=0.2)
    ratio = 2 if be.devices().cpu.matrix_instructions == "none" else 4
    report(
        f"CPU {n} int32, 0..99, checked", ours, "NumPy", theirs, ratio=ratio, note="through float64"
    )
    eigen = native_peer("eigen_peer.cpp")
    against_eigen(eigen, "int32", n)
    against_eigen(eigen, "int64", n)
