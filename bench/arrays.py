"""add, increment and sum where the data already lies, against PyTorch and NumPy."""

import importlib.util
from typing import Any

import breakeven as be
import numpy as np
from harness import finished, medians, report

N = 2**28


def random_values(count: int, dtype: str) -> Any:
    rng = np.random.default_rng()
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(count, np.float32).astype(dtype, copy=False)
    return rng.integers(0, 256, count, np.uint8).astype(dtype)


def against_torch(name: str) -> None:
    import torch

    dtype = getattr(torch, name)
    a, b = ((torch.rand(N, device="cuda") * 256).to(dtype) for _ in range(2))
    assert torch.equal(be.add(a, b), a + b)
    assert torch.equal(be.increment(a.clone()), a + 1)
    assert torch.allclose(be.sum(a).double(), a.double().sum(), rtol=1e-7)
    for case, work, peer in [
        ("add", lambda: be.add(a, b), lambda: a + b),
        ("increment", lambda: be.increment(a), lambda: a.add_(1)),
        ("sum", lambda: be.sum(a), a.sum),
    ]:
        ours, theirs = medians(work, finished(peer))
        report(f"GPU {case} 2^28 {name}", ours, "PyTorch", theirs, ratio=0.95)


def on_gpu() -> None:
    against_torch("int32")
    against_torch("float32")


def large_on_cpu(dtype: str) -> None:
    a, b = random_values(N, dtype), random_values(N, dtype)
    out = be.add(a, b)
    assert (out == a + b).all()
    peer: Any = np
    x, y, z = a, b, out
    if importlib.util.find_spec("torch"):
        peer = importlib.import_module("torch")
        x, y, z = map(peer.from_numpy, (a, b, out))
    for case, work, peer_work in [
        ("add into out", lambda: be.add(a, b, out=out), lambda: peer.add(x, y, out=z)),
        ("increment", lambda: be.increment(out), lambda: peer.add(z, 1, out=z)),
        ("sum", lambda: be.sum(a), x.sum),
    ]:
        ours, theirs = medians(work, peer_work, pause=0.02)
        report(f"CPU {case} 2^28 {dtype}", ours, "NumPy" if peer is np else "PyTorch", theirs)


def small_on_cpu(dtype: str) -> None:
    a, b = random_values(1000, dtype), random_values(1000, dtype)
    assert (be.add(a, b) == a + b).all()

    def hundred(add: Any) -> None:
        for _ in range(100):
            add(a, b)

    ours, theirs = medians(lambda: hundred(be.add), lambda: hundred(np.add), seconds=0.03)
    report(f"CPU add 1000 {dtype}", ours / 100, "NumPy", theirs / 100, ratio=0.5)


def on_cpu() -> None:
    for dtype in ("int32", "float32"):
        large_on_cpu(dtype)
        small_on_cpu(dtype)
