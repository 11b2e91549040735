"""add and increment, against NumPy for bits and Python's integers for overflow."""

import re

import breakeven as be
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    as_python_integers,
    assert_same,
    first_overflow,
    integers,
    laid_out,
    limits,
    random_array,
    wrapped,
)

pytestmark = pytest.mark.simulated

dtypes, layouts, seeds = st.sampled_from(DTYPES), st.sampled_from(LAYOUTS), st.integers(0, 2**32)
shapes = hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_dims=4, max_side=9)


@settings(max_examples=300)
@given(shapes, st.tuples(dtypes, dtypes), st.tuples(layouts, layouts, layouts), seeds)
def test_wrapping_gives_numpys_bits(device, shapes, types, forms, seed):
    rng = np.random.default_rng(seed)
    a, b = (laid_out(random_array(rng, shapes.input_shapes[i], types[i]), forms[i]) for i in (0, 1))
    expected = np.add(a, b)
    assert_same(be.add(a, b, overflow="wrap", device=device), expected)
    out = laid_out(np.zeros_like(expected), forms[2])
    assert be.add(a, b, out=out, overflow="wrap", device=device) is out
    assert_same(out, np.asarray(expected))


@settings(max_examples=300)
@given(shapes, st.tuples(*[st.sampled_from(INTEGERS)] * 3), layouts, st.integers(0, 63), seeds)
def test_integers_are_exact_or_fail(device, shapes, types, form, shift, seed):
    rng = np.random.default_rng(seed)
    a, b = (integers(rng, shapes.input_shapes[i], types[i]) >> shift for i in (0, 1))
    a = laid_out(np.asarray(a), form)
    exact = np.asarray(as_python_integers(a) + as_python_integers(b), dtype=object)
    if first_overflow(exact, types[2]) is None:
        assert_same(
            np.asarray(be.add(a, b, dtype=types[2], device=device)), wrapped(exact, types[2])
        )
        return
    with pytest.raises(OverflowError) as error:
        be.add(a, b, dtype=types[2], device=device)
    index, value = re.search(
        r"(?:entry \((.*)\)|the result) is (-?\d+),", str(error.value)
    ).groups()
    assert exact[tuple(map(int, re.findall(r"\d+", index or "")))] == int(value)
    assert not limits(types[2])[0] <= int(value) <= limits(types[2])[1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_length_and_alignment(device, rng, dtype):
    room = random_array(rng, (3, 70_100), dtype)
    for start, length in [(0, 1), (0, 63), (1, 64), (3, 257), (0, 4096), (16, 70_001), (5, 70_001)]:
        a, b, out = room[0, start:][:length], room[1, start:][:length], room[2].copy()
        expected = out.copy()
        expected[start:][:length] = a + b
        be.add(a, b, out=out[start:][:length], overflow="wrap", device=device)
        assert_same(out, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_first_overflow_is_found_at_any_place(device, dtype):
    low, high = limits(dtype)
    for place in (0, 31, 64, 200_002):
        a = np.full(200_003, 5, dtype)
        a[[place, -1]] = high
        for b in (np.ones_like(a), 1):
            with pytest.raises(OverflowError, match=rf"entry \({place},\) is {high + 1},"):
                be.add(a, b, device=device)
        a[[place, -1]] = low
        with pytest.raises(OverflowError, match=rf"entry \({place},\) is {low - 1},"):
            be.add(a, -1, device=device)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("number", [True, 3, 0.1, np.int16(3), np.float64(0.1)])
def test_numbers_promote_as_in_numpy(device, dtype, number):
    a = np.array([0, 1, 1], dtype)
    assert_same(be.add(a, number, device=device), a + number)
    assert_same(be.add(number, a, device=device), a + number)


def test_numbers_outside_the_type_are_exact_too(device):
    assert_same(be.add(np.int8([-100]), 200, device=device), np.int8([100]))
    assert_same(be.add(np.uint64([2**64 - 1]), -1, device=device), np.uint64([2**64 - 2]))
    assert_same(be.add(np.int64([-2]), 2**63 + 1, device=device), np.int64([2**63 - 1]))
    assert_same(be.add(np.int8([1]), 2**70 + 2, overflow="wrap", device=device), np.int8([3]))
    assert be.add(np.ones(1), 10**30, device=device) == 1e30
    assert be.add(1, 2.5) == 3.5
    with pytest.raises(OverflowError, match="is 872"):
        be.add(np.int8([-128]), 1000, device=device)
    with pytest.raises(OverflowError, match="64 bits"):
        be.add(np.int8([1]), 2**70)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_floats(device, dtype):
    info = np.finfo(dtype)
    values = np.array([np.nan, np.inf, -np.inf, -0.0, info.max, info.smallest_subnormal], dtype)
    with np.errstate(all="ignore"):
        expected = values[:, None] + values
    found = be.add(values[:, None], values, device=device)
    assert_same(found, expected)
    assert np.signbit(found[3, 3])


def test_any_byte_but_zero_is_true(device):
    odd = np.uint8([0, 2, 128, 255] * 20).view(bool)
    assert be.add(odd, odd, device=device).view("u1").tolist() == [0, 1, 1, 1] * 20
    assert be.add(odd, odd, dtype="i1", device=device).tolist() == [0, 2, 2, 2] * 20


OVERLAPS = {
    "a": lambda x: (x[:900], x[900:1800], x[:900]),
    "b": lambda x: (x[900:1800], x[:900], x[:900]),
    "both": lambda x: (x, x, x),
    "shifted": lambda x: (x[:-1], x[:-1], x[1:]),
    "reversed": lambda x: (x, x[::-1], x),
    "own element": lambda x: (x, x[:1], x),
    "own row": lambda x: (x.reshape(50, -1), x[:40], x.reshape(50, -1)),
    "transposed": lambda x: (x[:1600].reshape(40, 40).T, x[1600:1640], x[:1600].reshape(40, 40)),
}


@pytest.mark.parametrize("parts", OVERLAPS.values(), ids=OVERLAPS)
def test_out_may_overlap_and_a_failure_changes_nothing(device, rng, parts):
    found = integers(rng, 2000, "i4", 1, 999)
    expected = found.copy()
    np.add(*parts(expected))
    be.add(*parts(found), device=device)
    assert_same(found, expected)

    found[500] = 2**31 - 1
    before = found.copy()
    with pytest.raises(OverflowError):
        be.add(*parts(found), device=device)
    assert_same(found, before)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_increment_is_in_place_or_changes_nothing(device, rng, dtype, layout):
    start = integers(rng, (300, 301), dtype, 0, 100)
    a = laid_out(start, layout)
    assert be.increment(a, device=device) is a
    be.increment(a, (np.arange(301) % 5).astype("u1"), device=device)
    assert_same(a, (start + 1 + np.arange(301) % 5).astype(dtype))
    a[123, 45] = limits(dtype)[1] - 1
    before = a.copy()
    with pytest.raises(OverflowError, match=r"increment: entry \(123, 45\)"):
        be.increment(a, 2, device=device)
    assert_same(a, before)


def test_unaligned_and_byte_swapped_arrays(device):
    unaligned = np.zeros(41, "u1")[1:].view("i4")
    for a in (unaligned, np.zeros(10, ">i4")):
        be.increment(a, 7, device=device)
        assert be.add(a, a, device=device).tolist() == [14] * 10
        with pytest.raises(OverflowError):
            be.increment(a, 2**31 - 1, device=device)
        assert a.tolist() == [7] * 10


def test_results_keep_fortran_order_and_operands_fill_out():
    a = np.ones((5, 6), order="F")
    assert be.add(a, a[0]).flags.f_contiguous
    assert be.add(a, a.copy()).flags.c_contiguous
    assert be.add(np.ones(6), 2, out=a).tolist() == [[3] * 6] * 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: be.add(np.ones(3), np.ones(4)), ValueError, r"\(3,\) and \(4,\)"),
        (lambda: be.add(np.ones(3), 1, out=np.ones(4)), ValueError, "out has shape"),
        (lambda: be.add(np.ones(3), 1j), TypeError, "complex"),
        (lambda: be.increment(np.ones(3, "i4"), 0.5), TypeError, "int32 cannot hold"),
        (lambda: be.increment(np.broadcast_to(1, 3)), ValueError, "read-only"),
        (lambda: be.increment([1, 2]), TypeError, "list"),
        (lambda: be.increment(3, np.ones(2)), TypeError, "int"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.large
def test_more_than_2_to_the_31_elements(device):
    a = np.zeros(2**31 + 70, "i1")
    a[-3] = 126
    be.increment(a, device=device)
    assert be.sum(a, device=device) == a.size + 126
    with pytest.raises(OverflowError, match=rf"entry \({a.size - 3},\)"):
        be.add(a, a[:1], device=device)
