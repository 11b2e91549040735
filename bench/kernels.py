"""What each special kernel of the products gains, against the whole call without it."""

import importlib
from functools import partial
from typing import Any

import numpy as np
from harness import medians, report
from stand_in_hardware import kernel_names, steered_matmul

type Case = tuple[tuple[int, ...], tuple[int, ...], str, int | None]

# The shapes of A and B, their type, and the largest value or else None for wrapping.
CPU: dict[str, Case] = {
    "narrow stack": ((20_000, 8, 8), (20_000, 8, 8), "i4", None),
    "tiny stack": ((200_000, 2, 2), (200_000, 2, 2), "i4", None),
    "flagged stack": ((200_000, 3, 3), (200_000, 3, 3), "i8", 2**30),
    "first true term": ((20_000, 2000), (2000, 1), "?", 1),
    "axpy": ((1, 3000), (3000, 3000), "i4", None),
    "register tiles": ((2000, 24), (24, 2000), "i8", None),
    "tiny float stack": ((200_000, 3, 3), (200_000, 3, 3), "f4", 9),
    "one pass": ((2000, 8), (8, 2000), "f4", 9),
    "int8 AMX": ((2048, 2048), (2048, 2048), "i4", 99),
    "int8 VNNI": ((2048, 2048), (2048, 2048), "i4", 99),
}
GPU: dict[str, Case] = {
    "int8 wgmma": ((8192, 2048), (2048, 8192), "i4", None),
    "an entry a thread": ((1_000_000, 4, 4), (1_000_000, 4, 4), "i4", None),
    "shallow, four lines": ((16384, 2), (2, 16384), "u1", None),
    "shallow": ((4_000_000, 1), (1, 7), "i8", None),
    "dots, four lines": ((16384, 8192), (8192, 4), "i4", None),
    "dots": ((16384, 8192), (8192, 1), "i4", None),
    "64 x 64 tiles": ((1700, 40, 31), (1700, 31, 290), "i4", None),
    "128 x 32 tiles": ((2_000_000, 32), (32, 32), "i4", None),
}


def run(xp: Any, device: str, cases: dict[str, Case]) -> None:
    rng = np.random.default_rng()
    for name in kernel_names(device):
        if name not in cases:
            continue
        *shapes, dtype, largest = cases[name]
        high = np.iinfo(dtype).max if largest is None else largest
        a, b = (
            xp.asarray(rng.integers(0, high, shape, endpoint=True).astype(dtype))
            for shape in shapes
        )
        call = partial(steered_matmul, a, b, device=device, overflow="error" if largest else "wrap")
        out, ran = call()
        other, instead = call(without=name)
        assert (out == other).all()
        if ran.kernels != [name]:
            print(f"  {name:<44}is not chosen here, but {ran.kernels[0]}")
            continue
        timed = partial(call, out=out, explains=False)
        ours, theirs = medians(timed, partial(timed, without=name))
        report(name, ours, "without", theirs, ratio=1.25, note=f"then {instead.kernels[0]}")


def on_gpu() -> None:
    run(importlib.import_module("cupy"), "gpu", GPU)


def on_cpu() -> None:
    run(np, "cpu", CPU)
