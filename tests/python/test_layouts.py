"""Adds and sums of every layout that already lie on their device, and reach each loop."""

import itertools
import re

import breakeven as be
import numpy as np
import pytest
from support import (
    LAYOUTS,
    assert_same,
    fetched,
    integers,
    laid_out,
    limits,
)

SHAPES = [(70_001,), (2, 33_333), (5000, 3), (300, 17), (37, 1100), (41, 5, 23), (3, 2, 2)]


@pytest.mark.parametrize("dtypes", ["??", "bb", "HH", "ii", "ib", "ll", "ff", "dh"])
@pytest.mark.parametrize("shape", SHAPES)
def test_add_and_sum(place, rng, shape, dtypes):
    a, b = (rng.integers(0, 50, shape).astype(dtype) for dtype in dtypes)
    for first, second in itertools.product(LAYOUTS, repeat=2):
        x, y = place(a, first), place(b, second)
        assert_same(fetched(be.add(x, y)), a + b)
        assert_same(fetched(be.add(x[..., :1], y)), a[..., :1] + b)
        assert_same(fetched(be.add(x, y[:1])), a + b[:1])
        assert_same(fetched(be.increment(x, y[..., :1])), a + b[..., :1])
    for layout, axis in itertools.product(LAYOUTS, [None, 0, -1]):
        assert_same(fetched(be.sum(place(a, layout), axis)), a.sum(axis))


def test_windows_that_overlap(rng):
    line = rng.integers(0, 99, 9000, "i1")
    windows = np.lib.stride_tricks.sliding_window_view(line, 2100)[::2048]
    assert_same(be.add(windows, windows.astype("i4"), device="cpu"), 2 * windows.astype("i4"))


@pytest.mark.parametrize("by", [1, "array", "wider array"])
@pytest.mark.parametrize("shape", SHAPES)
def test_an_overflow_is_found_where_it_is_and_undone(place, rng, shape, by):
    for first, second in itertools.product(LAYOUTS, repeat=2):
        a = integers(rng, shape, "i2", -99, 99)
        index = tuple(int(rng.integers(extent)) for extent in shape)
        a[index] = 32767
        x = place(a, first)
        ones = by if by == 1 else place(np.ones(shape, "i2" if by == "array" else "u4"), second)
        with pytest.raises(OverflowError, match=re.escape(f"entry {index} is 32768")):
            be.add(x, ones, dtype="i2")
        with pytest.raises(OverflowError, match=re.escape(f"entry {index} is 32768")):
            be.add(x, ones, out=x, dtype="i2")
        assert_same(fetched(x), a)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("shape", [(16, 16), (17, 31), (45, 2100), (1024, 70), (1201, 509)])
def test_transposed_and_strided_adds_on_the_cpu(rng, shape, dtype):
    low, high = limits(dtype)
    a, b = (integers(rng, shape, dtype, low // 2, high // 2) for _ in range(2))
    index = tuple(int(rng.integers(extent)) for extent in shape)
    for layouts in itertools.product(["c", "fortran", "strided"], repeat=3):
        x, y, out = map(laid_out, (a, b, np.zeros_like(a)), layouts)
        assert_same(be.add(x, y, out=out, device="cpu"), a + b)
        x[index], y[index] = high, 1
        with pytest.raises(OverflowError, match=re.escape(f"entry {index} is {high + 1}")):
            be.add(x, y, out=out, device="cpu")


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(300_007, 3), (1, 9, 70_001), (70_001, 5, 4), (120, 70, 301)])
def test_many_short_sums_and_sums_over_several_axes(place, rng, shape, dtype):
    a = rng.integers(0, 99, shape).astype(dtype)
    for layout in LAYOUTS:
        x = place(a, layout)
        for axis in [None, 0, 1, -1, (0, -1)]:
            expected = a.sum(axis, "f8").astype(dtype) if dtype[0] == "f" else a.sum(axis)
            assert_same(fetched(be.sum(x, axis)), expected)


def test_sums_of_one_term(place):
    a = place(np.array([[7], [-300], [9]]), "c")
    assert_same(fetched(be.sum(a, 1, "f4")), np.array([7, -300, 9], "f4"))
    assert_same(fetched(be.sum(a[:1], 1)), np.array([7]))
    assert fetched(be.sum(a[1:2])) == -300
    with pytest.raises(OverflowError, match=re.escape("entry (1,) is -300")):
        be.sum(a, 1, "i1")


@pytest.mark.parametrize("axis", [0, 1])
def test_the_first_of_many_short_sums_to_overflow_is_named(place, axis):
    a = np.full((300_007, 2), 2**62 - 1)
    a[[123_456, 250_000]] += 1
    with pytest.raises(OverflowError, match=rf"entry \(123456,\) is {2**63}"):
        be.sum(place(a if axis else a.T, "c"), axis)


@pytest.mark.parametrize("dtypes", ["??", "bb", "ih", "ll", "fd"])
@pytest.mark.parametrize("shape", [(700, 7, 4), (3, 300, 2, 3), (90, 20, 9)])
def test_operands_that_repeat_along_any_axes(place, rng, shape, dtypes):
    a = rng.integers(0, 50, shape).astype(dtypes[0])
    for other in itertools.product(*[(1, extent) for extent in shape]):
        b = rng.integers(0, 50, other).astype(dtypes[1])
        for first, second in zip(LAYOUTS, np.roll(LAYOUTS, sum(other)), strict=True):
            x, y = place(a, first), place(b, second)
            assert_same(fetched(be.add(x, y)), a + b)
            assert_same(fetched(be.add(y, x)), a + b)


@pytest.mark.parametrize("other", [(1, 7, 1), (700, 1, 4)])
def test_the_first_overflow_among_small_blocks_is_named_and_undone(place, other):
    a = np.zeros((700, 7, 4), "i4")
    a[300, 5, 2] = a[301, 0, 0] = 2**31 - 1
    x = place(a, "c")
    with pytest.raises(OverflowError, match=re.escape("entry (300, 5, 2)")):
        be.increment(x, place(np.ones(other, "i4"), "c"))
    assert_same(fetched(x), a)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f4", "i8"])
def test_dense_operands_that_start_anywhere(place, rng, dtype):
    values = rng.integers(0, 50, 5000).astype(dtype)
    x = place(values, "c")
    for start, length in itertools.product(range(17), [1, 40, 4100]):
        first, second, third = (
            slice(at, at + length) for at in (start, 3 * start % 16, start // 2)
        )
        out, expected = place(values, "c"), values.copy()
        be.add(x[first], x[second], out=out[third])
        np.add(values[first], values[second], out=expected[third])
        be.increment(out[first], True)
        expected[first] += True
        assert_same(fetched(out), expected)
