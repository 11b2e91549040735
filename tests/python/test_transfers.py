"""Arrays in host memory on their way through a GPU, in pieces and under a memory cap."""

import breakeven as be
import numpy as np
import pytest
from float_families import Reference
from support import assert_same, integers, laid_out


@pytest.fixture(params=[None, "6M"])
def _cap(request, any_gpu, monkeypatch):
    if request.param:
        monkeypatch.setenv("BREAKEVEN_GPU_MEMORY", request.param)


def pinned(array):
    copy = be.pinned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def test_pinned_arrays_are_ordinary_arrays():
    a = be.pinned_empty((3, 4), "i2")
    assert (type(a), a.shape, a.dtype, a.flags.carray) == (np.ndarray, (3, 4), "i2", True)
    row = a[1]
    del a
    row[:] = 5
    assert be.sum(row) == 20
    assert be.pinned_empty(0).dtype == "f8"
    with pytest.raises(MemoryError):
        be.pinned_empty(2**45)


@pytest.mark.usefixtures("_cap")
@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "pinned"])
def test_add_increment_and_sum(rng, layout):
    def make(array):
        return pinned(array) if layout == "pinned" else laid_out(array, layout)

    a, b = (make(integers(rng, (3001, 2003), "i4", 0, 2**29)) for _ in range(2))
    assert_same(be.add(a, b, out=make(np.zeros_like(a)), device="gpu"), a + b)
    assert_same(be.add(a, b[0], device="gpu"), a + b[0])
    for axis in (None, 0, 1):
        assert_same(be.sum(a, axis, device="gpu"), a.sum(axis))
    assert be.sum(a / 2, device="gpu") == a.sum() / 2

    expected = a + 7
    assert_same(be.increment(a, 7, device="gpu"), expected)
    a[2999, 2001] = expected[2999, 2001] = 2**31 - 1
    with pytest.raises(OverflowError, match=r"entry \(2999, 2001\)"):
        be.increment(a, device="gpu")
    assert_same(a, expected)


@pytest.mark.usefixtures("_cap")
@pytest.mark.parametrize("shape", [(1500, 1100, 1300), (40, 200_000, 30), (30_000, 50, 70)])
def test_products(rng, shape):
    m, k, n = shape
    a, b = integers(rng, (m, k), "i8", -999, 999), integers(rng, (k, n), "i8", -999, 999)
    expected = (a.astype("f8") @ b.astype("f8")).astype("i8")
    assert_same(be.matmul(a, b, device="gpu"), expected)
    assert_same(be.matmul(pinned(a), b, out=np.empty((m, n), "i8", "F"), device="gpu"), expected)
    x, y = rng.standard_normal((m, k), "f4"), rng.standard_normal((k, n), "f4")
    assert Reference(x[-20:], y[:, -20:]).error(be.matmul(x, y, device="gpu")[-20:, -20:]) < k**0.5


@pytest.mark.usefixtures("_cap")
def test_parts_of_the_inner_axis_may_overflow_and_cancel():
    a = np.repeat(np.int64([[2**62, -(2**62)]] * 3), 300_000, axis=1)
    b = np.ones((600_000, 2), "i8")
    assert not be.matmul(a, b, device="gpu").any()
    a[2, -3:] = 0
    with pytest.raises(OverflowError, match=rf"entry \(2, 0\) is {3 * 2**62},"):
        be.matmul(a, b, device="gpu")


def test_no_memory_fails_clearly_or_falls_back(any_gpu, monkeypatch):
    a = np.ones((3000, 3000), "i4")
    be.add(a, a, device="gpu")
    monkeypatch.setenv("BREAKEVEN_GPU_MEMORY", "1K")
    for call in (be.add, be.matmul, lambda x, _, **options: be.increment(x, **options)):
        with pytest.raises(MemoryError, match="BREAKEVEN_GPU_MEMORY"):
            call(a, a, device="gpu")
    assert (be.matmul(a, a) == 3000).all()
    monkeypatch.setenv("BREAKEVEN_GPU_MEMORY", "lots")
    with pytest.raises(ValueError, match="not a size"):
        be.add(a, a, device="gpu")
    monkeypatch.delenv("BREAKEVEN_GPU_MEMORY")
    assert be.sum(a, device="gpu") == a.size
