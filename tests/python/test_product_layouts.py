"""Products of every layout that already lie on their device, and reach each kernel."""

import itertools
import math
import re

import breakeven as be
import numpy as np
import pytest
from stand_in_hardware import steered_matmul
from support import (
    LAYOUTS,
    assert_same,
    exact_product,
    fetched,
    first_overflow,
    integers,
    laid_out,
    limits,
)


def assert_a_late_overflow_is_named(place, a, b):
    a[-2, 0] = b[0, -1] = math.isqrt(limits(a.dtype)[1]) + 1
    with pytest.raises(OverflowError, match=re.escape(f"entry {(len(a) - 2, b.shape[1] - 1)}")):
        be.matmul(place(a, "c"), place(b, "c"), method="native")


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("stack", [(), (3,)])
def test_products_with_thin_sides(place, rng, stack, dtype):
    for m, k, n in itertools.product([1, 2, 7, 300], repeat=3):
        a, b = (rng.integers(-9, 9, (*stack, *shape)).astype(dtype) for shape in [(m, k), (k, n)])
        expected = (a.astype("f8") @ b).astype(dtype)
        for first, second in zip(LAYOUTS * 2, LAYOUTS + LAYOUTS[2:] + LAYOUTS[:2], strict=True):
            assert_same(fetched(be.matmul(place(a, first), place(b, second))), expected)


@pytest.mark.parametrize("scheme", ["digits", "residues"])
@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8"])
@pytest.mark.parametrize("shape", [(1, 1, 16), (129, 130, 272), (257, 700, 33), (2400, 40, 528)])
def test_wrapped_products_at_the_edges_of_tiles(place, rng, shape, dtype, scheme):
    m, k, n = shape
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    found, _ = steered_matmul(place(a, "c"), place(b, "c"), overflow="wrap", scheme=scheme)
    assert_same(fetched(found), a @ b)


@pytest.mark.parametrize("false_entries", [[], [(0, 0)], [(30, 17)]])
def test_bools_that_the_first_terms_do_not_settle(place, rng, false_entries):
    a, b = rng.random((40, 900)) < 0.7, rng.random((900, 30)) < 0.7
    a[20, :-1], a[20, -1], b[-1] = False, True, True
    for row, col in false_entries:
        a[row] = ~b[:, col]
    for rows in (slice(0, 15), slice(None)):
        assert_same(fetched(be.matmul(place(a[rows], "c"), place(b, "c"))), a[rows] @ b)


@pytest.mark.parametrize("dtype", ["?", "i4", "i8"])
@pytest.mark.parametrize("stack", [(), (5,)])
@pytest.mark.parametrize(
    "shape",
    [
        (28, 28, 28),
        (700, 5, 31),
        (65, 40, 17),
        (19, 9000, 38),
        (9001, 3, 5),
        (7, 8, 300),
        (200, 900, 6),
    ],
)
def test_direct_products_in_each_shape_of_tile(place, rng, stack, shape, dtype):
    m, k, n = shape
    a, b = integers(rng, (*stack, m, k), dtype), integers(rng, (*stack, k, n), dtype)
    for layout in ("c", "fortran"):
        found = be.matmul(place(a, layout), place(b, "offset"), overflow="wrap", method="native")
        assert_same(fetched(found), a @ b)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "shape",
    [
        (2, 1, 16),
        (3, 32, 33),
        (301, 256, 29),
        (37, 129, 9),
        (525, 1000, 13),
        (71, 700, 23),
        (519, 9001, 5),
        (79, 18, 2),
        (65, 9, 3),
        (4099, 7, 7),
        (71, 32, 15),
        (99, 5, 31),
        (7, 5, 20_001),
        (4, 32, 2050),
        (9001, 3, 47),
        (1031, 64, 1029),
    ],
)
def test_shallow_and_narrow_float_products_on_the_cpu(rng, shape, dtype):
    m, k, n = shape
    a, b = (rng.integers(-9, 9, each).astype(dtype) for each in [(m, k), (k, n)])
    a[-1, 0], b[0, -1] = np.inf, 0
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", a, b)
    for first, second in itertools.product(["c", "fortran", "offset"], repeat=2):
        for margin in (0, 1):
            room = np.full((m + 8, n + margin), 7, dtype)
            be.matmul(laid_out(a, first), laid_out(b, second), out=room[:m, :n], device="cpu")
            padded = np.pad(expected, [(0, 8), (0, margin)], constant_values=7)
            np.testing.assert_array_equal(room, padded)


@pytest.mark.parametrize("shape", [(200, 1000, 13), (200, 5000, 30), (100, 131_000, 2)])
def test_narrow_float_products_are_as_accurate_as_blas(rng, shape):
    m, k, n = shape
    a, b = rng.random((m, k), "f4"), rng.random((k, n), "f4")
    exact = a.astype("f8") @ b
    # What sums in parts of 256 terms lose, as BLAS takes them. One long sum would lose far more.
    allowed = 2**-24 * (1 + math.sqrt(k / 256)) / 2
    error = np.linalg.norm(be.matmul(a, b, device="cpu") - exact)
    assert error <= max(allowed * np.linalg.norm(exact), np.linalg.norm(a @ b - exact))


@pytest.mark.parametrize("shape", [(3, 3, 3), (7, 7, 1), (1, 256, 1), (24, 24, 1), (9, 9, 9)])
def test_stacks_of_bools_in_any_bytes_on_the_cpu(rng, shape):
    m, k, n = shape
    a, b = (
        rng.choice(np.uint8([0, 1, 16, 128]), each, p=[0.85, 0.05, 0.05, 0.05])
        for each in [(90, m, k), (90, k, n)]
    )
    for layout in ("c", "fortran"):
        found = be.matmul(laid_out(a, layout).view(bool), b.view(bool), device="cpu")
        assert_same(found.view("u1"), ((a != 0) @ (b != 0)).view("u1"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_whose_lines_start_anywhere(place, rng, dtype):
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(2048, 33), (33, 2052)])
    for first, second in [("offset", "c"), ("c", "offset"), ("reversed", "fortran")]:
        assert_same(fetched(be.matmul(place(a, first), place(b, second))), a @ b)
    x = a.ravel()
    for layout in LAYOUTS:
        assert fetched(be.matmul(place(x, layout), place(x, "strided"))) == x @ x


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u8"])
@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 5, 7), (64, 96, 128), (131, 70, 45), (5, 8, 8)])
def test_strassens_rule_wraps_as_numpy_does(place, rng, shape, dtype):
    m, k, n = shape
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    triples = itertools.islice(itertools.permutations(LAYOUTS, 3), 0, None, 7)
    for steps, (first, second, third) in enumerate(triples):
        out = place(np.zeros((m, n), dtype), third)
        _, plan = steered_matmul(
            place(a, first),
            place(b, second),
            out=out,
            overflow="wrap",
            # Smaller planes are all padding, so halving them saves nothing.
            scheme="digits" if steps % 2 and m >= 64 else "direct",
            least_strassen_half=max(1, min(shape) // (4 if steps % 7 == 0 else 2)),
        )
        assert "Strassen" in plan.scheme_reason
        assert_same(fetched(out), a @ b)


def test_strassens_rule_hides_no_overflow(place):
    a = place(np.full((4, 4), 2**15, "i4"), "c")
    with pytest.raises(OverflowError, match=f"is {2**32}"):
        steered_matmul(a, a, least_strassen_half=1)


@pytest.mark.parametrize("scratch_limit", [None, 150_000])
@pytest.mark.parametrize("scheme", ["digits", "float64"])
@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
@pytest.mark.parametrize("ends", [(0, 99), (0, 255), (-128, 127), (-30_000, 30_000), (0, 65_535)])
def test_a_wrong_guess_at_the_range_is_noticed(place, rng, ends, dtype, scheme, scratch_limit):
    low, high = max(ends[0], limits(dtype)[0]), ends[1]
    outliers = [
        None,
        128,
        256,
        32_640,
        2**16,
        *([2**32] if dtype != "i4" and scheme == "digits" else []),
    ]
    outliers += [-1, -129, -32_897] if dtype != "u8" else []
    for outlier, side in itertools.product(outliers, range(2)):
        a, b = (integers(rng, shape, dtype, low, high) for shape in [(70, 300), (300, 90)])
        if outlier is not None:
            (a, b)[side][rng.integers(32, 70), rng.integers(90)] = outlier
        found, plan = steered_matmul(
            place(a, "c"),
            place(b, "c"),
            dtype="i8",
            scheme=scheme,
            scratch_limit=scratch_limit,
            guesses=True,
        )
        assert_same(fetched(found), a.astype("i8") @ b.astype("i8"))
        assert outlier is not None or "stays within" in plan.scheme_reason


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8"])
def test_stacks_of_small_values_are_exact_and_checked(place, rng, dtype):
    a, b = (rng.integers(0, 2, (300, 100, 100)).astype(dtype) for _ in "ab")
    a[:, 3] = 0
    expected = (a.astype("f4") @ b.astype("f4")).astype(dtype)
    assert_same(fetched(be.matmul(place(a, "c"), place(b, "offset"))), expected)
    if dtype in ("u1", "i4"):
        a[211, 5], b[211, :, 0] = limits(dtype)[1] // 100 + 1, 1
        with pytest.raises(OverflowError, match=re.escape("entry (211, 5, 0)")):
            be.matmul(place(a, "c"), place(b, "c"))


def test_an_outer_product_of_more_rows_than_a_grid_has(cupy):
    a = cupy.arange(2**26, dtype="u4")[:, None] * cupy.uint32(2654435761)
    b = cupy.array([[3, 4_000_000_001]], "u4")[:, ::-1]
    assert (be.matmul(a, b, overflow="wrap") == a * b).all()


@pytest.mark.parametrize("k", [32, 45, 260, 5000])
def test_thin_bools_find_a_single_true_term_anywhere(place, rng, k):
    a = np.zeros((1100, k), "u1")
    a[np.arange(1100), np.linspace(0, k - 1, 1100).astype(int)] = rng.integers(1, 256, 1100)
    b = rng.integers(0, 3, (k, 7), "u1")
    for rows, cols in itertools.product([slice(None), slice(-1, None)], [slice(None), 0]):
        x, y = a[rows].view(bool), b.view(bool)[:, cols]
        expected = (a[rows] != 0).astype("f4") @ (b[:, cols] != 0) > 0
        for layout in ("c", "strided", "reversed"):
            assert_same(fetched(be.matmul(place(x, layout), place(y, "c"))), expected)
        assert_same(fetched(be.matmul(place(y.T, "c"), place(x.T, "fortran"))), expected.T)


@pytest.mark.parametrize("shape", [(1, 9000), (3000, 2), (700, 7), (40, 63), (9, 40_000)])
@pytest.mark.parametrize("layout", [*LAYOUTS, "mirrored"])
def test_the_scan_finds_a_single_large_value_anywhere(place, rng, shape, layout):
    b = np.ones((shape[1], 2), "i8")
    for number in [0, shape[1] - 1, -shape[1], -1, int(rng.integers(np.prod(shape)))]:
        a = rng.integers(0, 9, shape)
        a.flat[number] = rng.choice([2**40, -(2**40)])
        x = place(a[:, ::-1], "c")[:, ::-1] if layout == "mirrored" else place(a, layout)
        found, _ = steered_matmul(x, place(b, "c"), scheme="digits")
        assert_same(fetched(found), a @ b)


@pytest.mark.parametrize("k", [45, 256, 700])
def test_unsigned_dot_products_may_fill_all_64_bits(place, k):
    largest = math.isqrt((2**64 - 1) // k)
    a = place(np.full((50, k), largest, "u8"), "c")
    assert_same(fetched(be.matmul(a, a[0])), np.full(50, k * largest**2, "u8"))
    with pytest.raises(OverflowError, match=f"is {k * (largest + 1) ** 2}"):
        be.matmul(a + 1, a[0] + 1)


@pytest.mark.parametrize("dtypes", ["ll", "LL", "lL", "Li", "il", "Hl"])
@pytest.mark.parametrize("shape", [(2100, 5, 1), (3, 300, 1100), (1500, 31, 3)])
def test_thin_products_widen_their_sums_where_a_value_needs_it(place, rng, shape, dtypes):
    m, k, n = shape
    a, b = integers(rng, (m, k), dtypes[0], 0, 99), integers(rng, (k, n), dtypes[1], 0, 99)
    for operand, index in [(a, (-1, -1)), (b, (0, -1))]:
        operand[index] = limits(operand.dtype)[1] // 4
        for dtype in ("i8", "u8"):
            exact = exact_product(a, b)
            x, y = place(a, "c"), place(b, "c")
            if (first := first_overflow(exact, dtype)) is None:
                assert_same(fetched(be.matmul(x, y, dtype=dtype)), exact.astype(dtype))
                continue
            with pytest.raises(OverflowError, match=re.escape(f"{first} is {exact[first]}")):
                be.matmul(x, y, dtype=dtype)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "u8"])
@pytest.mark.parametrize(
    "shape",
    [(300_001, 1, 31), (40, 8, 300), (3, 2, 9001), (5801, 1, 5800), (5, 7, 2), (70, 12, 299)],
)
def test_shallow_products_wrap_and_are_checked(place, rng, shape, dtype):
    m, k, n = shape
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    for first, second in [("c", "offset"), ("reversed", "fortran")]:
        found = be.matmul(place(a, first), place(b, second), overflow="wrap", method="native")
        assert_same(fetched(found), a @ b)
    if dtype != "?":
        a, b = a % 2, b % 2
        assert_same(fetched(be.matmul(place(a, "c"), place(b, "c"), method="native")), a @ b)
        assert_a_late_overflow_is_named(place, a, b)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8"])
@pytest.mark.parametrize("shape", [(1501, 17, 1403), (523, 35, 577), (9001, 19, 29), (45, 33, 47)])
def test_tiles_of_each_shape_wrap_and_are_checked(place, rng, shape, dtype):
    m, k, n = shape
    a, b = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
    out = place(np.zeros((m, n), dtype), "strided")
    be.matmul(place(a, "fortran"), place(b, "offset"), out=out, overflow="wrap", method="native")
    assert_same(fetched(out), a @ b)
    if dtype != "?":
        a, b = a % 2, b % 2
        assert_a_late_overflow_is_named(place, a, b)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("outlier", [2**31, 2**32 - 1, -(2**31) - 1, 2**40])
def test_one_long_factor_among_those_of_32_bits(place, rng, dtype, outlier):
    a, b = (integers(rng, shape, "i4").astype("i8") for shape in [(100, 50), (50, 90)])
    a[0, 0], b[0, 0] = -(2**31), 2**31 - 1
    a[70, 20] = b[40, 33] = outlier
    a, b = a.astype(dtype), b.astype(dtype)
    found = be.matmul(place(a, "c"), place(b, "c"), overflow="wrap", method="native")
    assert_same(fetched(found), a @ b)


@pytest.mark.parametrize("scheme", ["digits", "residues"])
@pytest.mark.parametrize(("dtype", "high"), [("i4", 99), ("i4", None), ("u1", None), ("i8", 9999)])
@pytest.mark.parametrize("shape", [(33, 2049, 48), (259, 4999, 17)])
def test_deep_products_of_few_lines_fill_only_their_result(place, rng, shape, dtype, high, scheme):
    m, k, n = shape
    low = None if high is None else -high
    a, b = integers(rng, (m, k), dtype, low, high), integers(rng, (k, n), dtype, low, high)
    expected = np.full((m + 2, n + 32), 7, dtype)
    room = place(expected, "c")
    expected[1:-1, 16:-16] = a @ b
    steered_matmul(
        place(a, "c"), place(b, "c"), out=room[1:-1, 16:-16], overflow="wrap", scheme=scheme
    )
    assert_same(fetched(room), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "shapes",
    [[(1001, 300), 300], [(1001, 90), (90, 10)], [(9, 80), (80, 999)], [(7, 20_001), (20_001, 9)]],
)
def test_small_float_products_that_threads_share(place, rng, shapes, dtype):
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in shapes)
    for first, second in itertools.product(LAYOUTS, repeat=2):
        out = place(np.zeros_like(a @ b), second)
        assert_same(fetched(be.matmul(place(a, first), place(b, second), out=out)), a @ b)
