"""sum, against Python's integers and exactly rounded sums."""

import itertools
import math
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
    random_array,
    run_python,
    wrapped,
)

pytestmark = pytest.mark.simulated

layouts, seeds = st.sampled_from(LAYOUTS), st.integers(0, 2**32)


@st.composite
def shapes_with_axes(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=12))
    return shape, draw(st.none() | hnp.valid_tuple_axes(len(shape)))


@settings(max_examples=300)
@given(shapes_with_axes(), st.sampled_from(DTYPES), layouts, st.booleans(), seeds)
def test_wrapping_gives_numpys_result(device, case, dtype, layout, keepdims, seed):
    shape, axis = case
    a = random_array(np.random.default_rng(seed), shape, dtype)
    a = laid_out(np.asarray(np.rint(a * 100)) if dtype.kind == "f" else a, layout)
    expected = np.sum(a, axis, keepdims=keepdims)
    found = be.sum(a, axis, keepdims=keepdims, overflow="wrap", device=device)
    assert type(found) is type(expected)
    assert_same(found, expected)
    out = laid_out(np.ones_like(expected), "strided")
    be.sum(a, axis, None, out, keepdims, overflow="wrap", device=device)
    assert_same(out, np.asarray(expected))


@settings(max_examples=200)
@given(shapes_with_axes(), *[st.sampled_from(INTEGERS)] * 2, layouts, st.integers(0, 63), seeds)
def test_integers_are_exact_or_fail(device, case, dtype, result, layout, shift, seed):
    shape, axis = case
    a = laid_out(np.asarray(integers(np.random.default_rng(seed), shape, dtype) >> shift), layout)
    exact = np.asarray(as_python_integers(a).sum(axis), dtype=object)
    if first_overflow(exact, result) is None:
        assert_same(np.asarray(be.sum(a, axis, result, device=device)), wrapped(exact, result))
        return
    with pytest.raises(OverflowError) as error:
        be.sum(a, axis, result, device=device)
    index, value = re.search(
        r"(?:entry \((.*)\)|the result) is (-?\d+),", str(error.value)
    ).groups()
    assert exact[tuple(map(int, re.findall(r"\d+", index or "")))] == int(value)


SHAPES = [(1_300_021,), (3, 400_009), (400_009, 3), (1031, 1201), (40, 130, 257), (30_000, 40)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8"])
def test_large_shapes_along_every_axis(device, rng, shape, dtype):
    a = (
        integers(rng, shape, "i1", 0, 3).astype(dtype)
        if "f" in dtype
        else integers(rng, shape, dtype)
    )
    for count in range(1, len(shape) + 1):
        for axis in itertools.combinations(range(len(shape)), count):
            for part in (a, a[..., 1:], a[..., ::-2]):
                assert_same(be.sum(part, axis, overflow="wrap", device=device), part.sum(axis))


def test_partial_sums_that_overflow_and_cancel(device):
    a = np.repeat(np.int64([2**63 - 1, -(2**63)]), 1_000_000)
    assert be.sum(a, device=device) == -1_000_000
    assert be.sum(a[:3], dtype="f8", device=device) == float(3 * (2**63 - 1))
    with pytest.raises(OverflowError, match=f"is {-(2**63) * 1_000_000},"):
        be.sum(a[1_000_000:], device=device)


def test_sums_in_several_pieces(device):
    rows = np.broadcast_to(np.uint64([2**64 - 1, 2**40, 1]), (2**26 + 5, 3))
    expected = [float(int(value) * len(rows)) for value in rows[0]]
    assert be.sum(rows, 0, "f8", device=device).tolist() == expected
    tenths = np.broadcast_to(np.full(2**10, 0.1), (2**17 + 1, 2**10))
    assert be.sum(tenths, device=device) == 0.1 * tenths.size


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("family", ["normal", "positive", "wide", "cancelling"])
def test_floats_are_rounded_once(device, rng, dtype, family):
    a = rng.standard_normal((100_003, 4))
    a = {
        "normal": a,
        "positive": abs(a),
        "wide": a * 2.0 ** rng.integers(-30, 30, a.shape),
        "cancelling": np.concatenate([a * 1e3, a, -a * 1e3]),
    }[family].astype(dtype)
    exact = np.array([math.fsum(column) for column in a.T.tolist()])
    for found in (be.sum(a, 0, device=device), be.sum(a.T.copy(), 1, device=device)):
        assert (abs(found - exact) <= abs(exact) * np.finfo(dtype).eps * 0.501).all()
        assert (abs(found - exact) <= abs(a.T.copy().sum(1) - exact)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_floats(device, dtype):
    largest = np.finfo(dtype).max
    for ends, expected in [
        ((np.inf, 1), np.inf),
        ((np.inf, -np.inf), np.nan),
        ((np.nan, 1), np.nan),
        ((-largest, -largest), -np.inf),
        ((largest, -largest), 0),
    ]:
        a = np.zeros(5000, dtype)
        a[[0, -1]] = ends
        assert_same(be.sum(a, device=device), dtype.type(expected))


def test_bits_repeat_at_any_alignment(device, rng):
    a = rng.standard_normal(2_000_000) * 2.0 ** rng.integers(-200, 200, 2_000_000)
    a = np.concatenate([a, [1], -a[::-1]])
    moved = np.concatenate([[0], a])[1:]
    assert len({be.sum(each, device=device) for each in (a, a, moved, moved)}) == 1


def test_the_cpus_bits_depend_on_neither_threads_nor_instructions():
    script = """
        import numpy as np, breakeven as be
        rng = np.random.default_rng(1)
        a = rng.standard_normal(10**6) * 2.0 ** rng.integers(-200, 200, 10**6)
        a = np.concatenate([a, -a[::-1]])
        print(be.sum(a, device="cpu"), be.sum(a.reshape(-1, 4), 0, device="cpu").tolist())
        b = rng.integers(0, 60, 1003, "i1")
        assert (be.add(b, b) == b + b).all()
    """
    settings = [("1", "ALL"), ("3", "AVX2"), ("5", "SSE41")]
    assert (
        len({run_python(script, OMP_NUM_THREADS=n, ONEDNN_MAX_CPU_ISA=isa) for n, isa in settings})
        == 1
    )


def test_out_may_be_part_of_the_terms(device):
    a = np.arange(12).reshape(3, 4)
    be.sum(a, 0, out=a[1], device=device)
    assert a.tolist() == [[0, 1, 2, 3], [12, 15, 18, 21], [8, 9, 10, 11]]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"axis": 2}, ValueError, "no axis 2"),
        ({"axis": (1, -1)}, ValueError, "twice"),
        ({"axis": 0.5}, TypeError, "integer"),
        ({"dtype": "i8"}, TypeError, "cannot give"),
        ({"out": np.ones(2)}, ValueError, "out has shape"),
    ],
)
def test_refusals(keywords, error, message):
    with pytest.raises(error, match=message):
        be.sum(np.ones((2, 2)), **keywords)
