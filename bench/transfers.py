"""From NumPy arrays to a NumPy array by way of the GPU, against CuPy and the link itself."""

from typing import Any

import breakeven as be
import numpy as np
from arrays import N, random_values
from harness import finished, medians, report


def against_cupy(case: str, name: str, a: Any, b: Any, ratio: float, device: str) -> None:
    import cupy

    def work() -> Any:
        return getattr(be, name)(a, b, device=device)

    def peer() -> Any:
        return getattr(cupy, name)(cupy.asarray(a), cupy.asarray(b)).get()

    assert cupy.allclose(cupy.asarray(work()), cupy.asarray(peer()), rtol=0, atol=0.1)
    ours, theirs = medians(work, peer, seconds=0.2)
    report(case, ours, "CuPy", theirs, ratio=ratio)


def against_the_link(a: Any, b: Any) -> None:
    """The limit is both inputs going up while a result comes down, with no arithmetic."""
    import cupy

    x, y, out = (be.pinned_empty(N, a.dtype) for _ in range(3))
    x[:], y[:] = a, b
    far = [cupy.empty(N, a.dtype) for _ in range(3)]
    up, down = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)

    def copies() -> None:
        far[0].set(x, up)
        far[1].set(y, up)
        far[2].get(down, out=out, blocking=False)

    assert (be.add(x, y, out=out, device="gpu") == a + b).all()
    ours, theirs = medians(lambda: be.add(x, y, out=out, device="gpu"), finished(copies))
    report("add 2^28 int32, pinned", ours, "link", theirs, ratio=1 / 1.15)


def on_gpu() -> None:
    a, b = random_values(N, "int32"), random_values(N, "int32")
    against_cupy("add 2^28 int32", "add", a, b, 5, "gpu")
    against_the_link(a, b)
    a, b = (np.random.default_rng().integers(0, 100, (8192, 8192), np.int32) for _ in range(2))
    against_cupy("matmul 8192 int32, 0..99", "matmul", a, b, 8, "auto")
    a, b = (random_values(10**8, "float32").reshape(10000, -1) for _ in range(2))
    against_cupy("matmul 10000 float32", "matmul", a, b, 8, "auto")


def on_cpu() -> None:
    """Nothing crosses a link."""
