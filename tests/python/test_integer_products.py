"""Every scheme gives the exact product, or the same OverflowError, on every device."""

import re

import breakeven as be
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in_hardware import steered_matmul
from support import (
    INTEGERS,
    LAYOUTS,
    assert_same,
    exact_product,
    first_overflow,
    integers,
    laid_out,
    limits,
    wrapped,
)

pytestmark = pytest.mark.simulated

SCHEMES = ["direct", "float64", "digits", "residues"]


def check(a, b, dtype, exact, **keywords):
    """Checks both overflow modes against the exact product, and returns the last explanation."""
    if index := first_overflow(exact, dtype):
        with pytest.raises(OverflowError, match=re.escape(f"entry {index} is {exact[index]},")):
            steered_matmul(a, b, dtype=dtype, **keywords)
    else:
        assert_same(steered_matmul(a, b, dtype=dtype, **keywords)[0], exact.astype(dtype))
    result, explanation = steered_matmul(a, b, dtype=dtype, overflow="wrap", **keywords)
    assert_same(result, wrapped(exact, dtype))
    return explanation


@st.composite
def operands(draw, shape, max_bits):
    dtype = draw(st.sampled_from([*INTEGERS, np.dtype(bool)]))
    least, most = limits(dtype)
    least, most = max(least, -(2**max_bits)), min(most, 2**max_bits)
    span = 2 ** draw(st.integers(0, 64)) - draw(st.integers(0, 1))
    low = draw(st.sampled_from([0, -span // 2, least, most - span]) | st.integers(least, most))
    low = min(max(low, least), most)
    high = min(low + span, most)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    values = integers(rng, shape, dtype, low, high)
    if draw(st.booleans()):
        values = np.where(rng.random(shape) < 0.5, dtype.type(low), dtype.type(high))
    return laid_out(values, draw(st.sampled_from(LAYOUTS)))


extents = st.integers(1, 9) | st.integers(10, 70)


@pytest.mark.parametrize("scheme", SCHEMES)
@settings(max_examples=250)
@given(data=st.data(), m=extents, k=extents | st.integers(120, 300), n=extents)
def test_any_types_ranges_and_layouts(device, scheme, data, m, k, n):
    max_bits = 22 if scheme == "float64" else 64
    a = data.draw(operands((m, k), max_bits))
    b = data.draw(operands((k, n), max_bits))
    dtype = data.draw(st.sampled_from(INTEGERS))
    out = laid_out(np.zeros((m, n), dtype), data.draw(st.sampled_from(LAYOUTS)))
    explanation = check(a, b, dtype, exact_product(a, b), out=out, device=device, scheme=scheme)
    assert explanation.scheme == scheme


@pytest.mark.parametrize("scheme", SCHEMES[1:])
@pytest.mark.parametrize("low", [-(2**20), 5 * 2**17])
@pytest.mark.parametrize("shape", [(150, 70, 130), (40, 2500, 33)])
def test_tiles_when_memory_is_short(device, rng, scheme, low, shape):
    m, k, n = shape
    a, b = integers(rng, (m, k), "i4", low, 2**20), integers(rng, (k, n), "i8", low, 2**20)
    exact = (a.astype("i8") @ b).astype(object)
    for dtype in ("i8", "i4"):
        explanation = check(a, b, dtype, exact, device=device, scheme=scheme, scratch_limit=130_000)
        assert explanation.tiles > 1
        assert explanation.scratch_bytes <= 130_000


@pytest.mark.parametrize("scheme", ["", *SCHEMES])
@pytest.mark.parametrize("value", [-128, 127, -32768])
def test_inner_size_past_an_int32_accumulator(device, scheme, value):
    k = 2**18 + 77
    a, b = np.full((5, k), value, "i2"), np.full((k, 18), value, "i2")
    a[1], b[:, 2] = 1, -value - 1
    check(a, b, "i8", (a.astype("i8") @ b).astype(object), device=device, scheme=scheme)


@pytest.mark.parametrize("scheme", ["direct", "digits", "residues"])
@pytest.mark.parametrize("k", [2, 2**17])
def test_partial_sums_that_overflow_and_cancel(device, rng, scheme, k):
    half = integers(rng, (3, k), "i8", -(2**63) + 1)
    other = integers(rng, (k, 2), "i8")
    a = np.hstack([half, -half, np.full((3, 1), 7)])
    b = np.vstack([other, other, np.full((1, 2), -6)])
    result, _ = steered_matmul(a, b, dtype="i1", device=device, scheme=scheme)
    assert_same(result, np.full((3, 2), -42, "i1"))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("bits", [20, 29, 31, 32, 64])
def test_dot_products_that_leave_a_word_anywhere(device, rng, dtype, bits):
    low, high = limits(dtype)
    a, b = integers(rng, (2, 1, 700), dtype, max(low, -(2**bits)), min(high, 2**bits))
    for layout in ("c", "strided", "reversed"):
        x, y = laid_out(a, layout), laid_out(b.T, "reversed")
        for result in ("i8", "u8"):
            check(x, y, result, exact_product(x, y), device=device, scheme="direct")


@pytest.mark.parametrize("scheme", ["direct", "digits", "residues"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_ends_of_each_type_fit_and_one_more_does_not(device, scheme, dtype):
    low, high = limits(dtype)
    for end, beyond in ((low, -1), (high, 1)):
        for step in (0, beyond):
            a, b = np.array([[end, 1]], dtype), np.array([[1], [step]], "i1")
            check(a, b, dtype, exact_product(a, b), device=device, scheme=scheme)


@pytest.mark.parametrize("scheme", ["", "digits", "residues"])
@pytest.mark.parametrize(
    "shape", [(300, 1030, 272), (1, 5000, 700), (513, 2100, 1), (64, 20000, 64)]
)
def test_int8_products_do_not_saturate_or_round(device, rng, scheme, shape):
    m, k, n = shape
    a = rng.choice(np.array([-128, 127, 126], "i1"), (m, k), p=[0.02, 0.9, 0.08])
    b = rng.choice(np.array([-128, 127, -127], "i1"), (k, n), p=[0.9, 0.02, 0.08])
    result, _ = steered_matmul(a, b, dtype="i4", device=device, scheme=scheme)
    assert_same(result, (a.astype("f8") @ b.astype("f8")).astype("i4"))


@pytest.mark.parametrize("dtype", ["i4", "u8"])
@pytest.mark.parametrize("layout", ["c", "fortran"])
@pytest.mark.parametrize(
    "shape",
    [
        (1, 300_000, 1),
        (3000, 500, 1),
        (2, 700, 3001),
        (9, 70_000, 10),
        (70_000, 3, 20),
        (800, 290, 830),
    ],
)
def test_direct_kernels_on_every_kind_of_shape(device, rng, shape, layout, dtype):
    m, k, n = shape
    a, b = (
        laid_out(integers(rng, (m, k), dtype), layout),
        laid_out(integers(rng, (k, n), dtype), layout),
    )
    assert_same(be.matmul(a, b, device=device, overflow="wrap", method="native"), a @ b)
    a, b = a % 100, b % 50
    assert_same(be.matmul(a, b, device=device, method="native"), a @ b)


@pytest.mark.parametrize("scheme", ["", *SCHEMES])
def test_bool_is_or_of_ands(device, rng, scheme):
    a, b = rng.random((40, 512)) < 0.05, rng.random((512, 50)) < 0.05
    a[0], b[:, 0] = True, True  # a count of 512, whose low byte is zero
    odd_bytes = (a.view("u1") * 6).view(bool)
    assert_same(steered_matmul(odd_bytes, b, device=device, scheme=scheme)[0], a @ b)
    counts, _ = steered_matmul(odd_bytes, b, dtype="i4", device=device, scheme=scheme)
    assert_same(counts, a.astype("i4") @ b)


@pytest.mark.parametrize(
    ("low", "high", "products"),
    [(0, 99, 1), (0, 255, 1), (10**6, 10**6 + 255, 1), (-32768, 32767, 4), (0, 65535, 4)],
)
def test_offsets_keep_the_digits_few(device, rng, low, high, products):
    a, b = integers(rng, (64, 64), "i8", low, high), integers(rng, (64, 64), "i8", low, high)
    result, explanation = steered_matmul(a, b, device=device, scheme="digits")
    assert_same(result, a @ b)
    assert explanation.int8_products == products


def test_one_large_value_outside_the_sampled_corner(device, rng):
    a, b = integers(rng, (700, 700), "i4", 0, 9), integers(rng, (700, 700), "i4", 0, 9)
    a[-1, -1] = -(2**27)
    assert_same(be.matmul(a, b, device=device), (a.astype("f8") @ b).astype("i4"))


@pytest.mark.large
def test_more_than_2_to_the_31_entries_in_the_result(device):
    n = 46341
    a = np.ones((n, 2), "i1")
    a[-1] = 3
    result = be.matmul(a, np.ones((2, n), "i1"), device=device)
    assert (result[:-1].min(), result[:-1].max()) == (2, 2)
    assert (result[-1] == 6).all()


@pytest.mark.large
def test_more_than_2_to_the_31_entries_in_an_operand(device):
    a = np.ones((2**15 + 1, 2**16), "i1")
    a[-1, -1] = 100
    result = be.matmul(a, np.ones(2**16, "i1"), dtype="i4", device=device)
    assert (result[:-1] == 2**16).all()
    assert result[-1] == 2**16 + 99
