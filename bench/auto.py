"""device="auto" against the better of the two forced devices, on NumPy arrays."""

import math
from functools import partial
from typing import Any

import breakeven as be
from arrays import random_values
from harness import medians, report, show_time

COUNTS = [10**3, 10**4, 10**5, 4 * 10**5, 10**6, 4 * 10**6, 2**24, 2**26, 2**28]
# One product beyond this takes seconds on the CPU, where auto is never in doubt.
LARGEST_CPU_PRODUCT = 2**24


def against_forced(name: str, operands: list[Any]) -> None:
    work = partial(getattr(be, name), *operands)
    count = operands[0].size
    devices = ["gpu"] if name == "matmul" and count > LARGEST_CPU_PRODUCT else ["gpu", "cpu"]
    *forced, ours = medians(*(partial(work, device=each) for each in devices), work, seconds=0.01)
    why = be.explain(name, *operands)
    times = ", ".join(
        f"{device} {show_time(seconds).strip()} ({show_time(predicted or 0).strip()} predicted)"
        for device, seconds, predicted in zip(
            devices, forced, (why.gpu_seconds, why.cpu_seconds), strict=False
        )
    )
    case = f"{name} {count} {operands[0].dtype}"
    report(
        case, ours, "forced", min(forced), ratio=1 / 1.15, slack=5e-6, note=f"{why.device}; {times}"
    )


def on_gpu() -> None:
    for dtype in ("int32", "float32"):
        a, b = (random_values(COUNTS[-1], dtype) for _ in range(2))
        for count in COUNTS:
            n = math.isqrt(count)
            against_forced("matmul", [each[: n * n].reshape(n, n) for each in (a, b)])
        for count in COUNTS[::2]:
            against_forced("add", [a[:count], b[:count]])
            against_forced("sum", [a[:count]])
            against_forced("increment", [b[:count]])


def on_cpu() -> None:
    """With one device there is no choice."""
