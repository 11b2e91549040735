"""be.matmul as its users meet it: shapes, types, out, and errors."""

import itertools

import breakeven as be
import numpy as np
import pytest
from support import DTYPES, assert_same, integers

pytestmark = pytest.mark.simulated


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f4"])
def test_sizes_of_zero_and_one(device, dtype):
    for m, k, n in itertools.product([0, 1, 20], repeat=3):
        a, b = np.ones((m, k), dtype), np.ones((k, n), dtype)
        assert_same(be.matmul(a, b, out=np.ones((m, n), dtype), device=device), a @ b)


def test_result_types_are_numpys(device):
    for first, second in itertools.product(DTYPES, repeat=2):
        a, b = np.array([[1, 0, 3]]).astype(first), np.array([[4], [5], [6]]).astype(second)
        assert_same(be.matmul(a, b, device=device), a @ b)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((4,), (4,)),
        ((3, 4), (4,)),
        ((4,), (4, 5)),
        ((2, 3, 4), (4,)),
        ((4,), (2, 4, 5)),
        ((2, 1, 3, 4), (6, 4, 5)),
        ((0, 3, 4), (4, 5)),
    ],
)
def test_vectors_and_stacks(device, rng, first, second):
    a, b = integers(rng, first, "i4", -9, 9), integers(rng, second, "i4", -9, 9)
    result = be.matmul(a, b, device=device)
    assert_same(result, a @ b)
    assert type(result) is type(a @ b)


def test_overflow_names_the_entry_and_the_ways_out(device):
    a = np.array([175702, 173294], "i4")
    with pytest.raises(
        OverflowError, match=r'the result is 60902003240.*int32.*dtype int64.*"wrap"'
    ):
        be.matmul(a, a, device=device)
    assert be.matmul(a, a, dtype="int64", device=device) == 60902003240
    assert be.matmul(a, a, overflow="wrap", device=device) == a @ a

    stack = np.ones((3, 2, 2), "i1")
    stack[2, 1, 0] = 100
    with pytest.raises(OverflowError, match=r"entry \(2, 1, 0\) is 200"):
        be.matmul(stack, stack, device=device)


def test_operands_in_awkward_forms(device, rng):
    a, b = integers(rng, (5, 7), "i4", -99, 99), integers(rng, (7, 3), "i4", -99, 99)
    unaligned = np.zeros(a.nbytes + 1, "u1")[1:].view("i4").reshape(a.shape)
    unaligned[...] = a
    for form in (a.astype(">i4"), unaligned, memoryview(a)):
        assert_same(be.matmul(form, b, device=device), a @ b)
    assert_same(be.matmul(a.tolist(), b.tolist(), device=device), (a @ b).astype("i8"))
    repeated = np.broadcast_to(a[0], (40, 7))
    assert_same(be.matmul(repeated, b, device=device), repeated @ b)


def test_out_is_returned_and_may_be_of_another_type(device):
    a = np.full((2, 2), 100, "i1")
    for dtype in ("i4", ">i2", "u8"):
        out = np.zeros((2, 2), dtype)
        assert be.matmul(a, a, out=out, device=device) is out
        assert (out == 20000).all()
    for dtype in ("i4", "f4"):
        found = be.matmul(a, a, out=np.zeros((2, 2), dtype), overflow="wrap", device=device)
        assert_same(found, np.matmul(a, a, out=np.zeros((2, 2), dtype)))


def test_out_may_be_an_operand_which_a_failure_leaves_alone(device, rng):
    a = integers(rng, (150, 150), "i4", 0, 99)
    expected = a @ a
    assert_same(be.matmul(a, a, out=a, device=device), expected)
    with pytest.raises(OverflowError):
        be.matmul(a, a, out=a, device=device)
    assert_same(a, expected)


ONES = np.ones((2, 2), "i4")


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        (
            (np.ones((2, 3)), np.ones((4, 5))),
            {},
            ValueError,
            r"\(2, 3\) and \(4, 5\).*3 columns.*4 rows",
        ),
        ((np.ones((2, 1, 1)), np.ones((3, 1, 1))), {}, ValueError, "do not broadcast"),
        ((3, ONES), {}, ValueError, "scalar"),
        ((ONES.astype("c8"), ONES), {}, TypeError, "complex64"),
        ((ONES.astype("f2"), ONES), {}, TypeError, "float16"),
        (([[2**70]], [[1]]), {}, TypeError, "object"),
        ((None, ONES), {}, TypeError, "object"),
        ((np.ma.masked_equal(ONES, 1), ONES), {}, TypeError, "masked"),
        ((ONES * 0.5, ONES), {"dtype": "i8"}, TypeError, "float64 operands.*int64"),
        ((ONES, ONES), {"dtype": bool}, TypeError, "int32 operands.*bool"),
        ((ONES, ONES), {"dtype": "nonsense"}, TypeError, "nonsense"),
        ((ONES * 0.5, ONES), {"out": ONES.copy()}, TypeError, "float64.*int32"),
        ((ONES, ONES), {"out": np.ones(4, "i4")}, ValueError, r"\(4,\).*\(2, 2\)"),
        ((ONES, ONES), {"out": np.broadcast_to(ONES, (2, 2))}, ValueError, "read-only"),
        ((ONES, ONES), {"out": [[0, 0], [0, 0]]}, TypeError, "list"),
        ((ONES, ONES), {"device": "tpu"}, ValueError, "'tpu'"),
        ((ONES, ONES), {"device": "gpu:-1"}, ValueError, "gpu:N"),
        ((ONES, ONES), {"device": "gpu:99"}, be.DeviceError, "no GPU|no gpu:99"),
        ((ONES, ONES), {"overflow": "clip"}, ValueError, "'clip'"),
        ((ONES, ONES), {"method": "fast"}, ValueError, "'fast'"),
        ((np.broadcast_to(1, (2**22, 1)), np.broadcast_to(1, (1, 2**22))), {}, MemoryError, "TiB"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        be.matmul(*arguments, **keywords)


def test_explain_follows_the_values_and_the_shape(device, rng):
    small = integers(rng, (2048, 2048), "i4", 0, 99)
    explanation = be.explain("matmul", small, small, device=device)
    assert (explanation.scheme, explanation.int8_products) == ("digits", 1)
    assert "A holds 0..99" in repr(explanation)
    assert "no entry can overflow int32" in explanation.scheme_reason
    assert explanation.scratch_bytes <= 4 * 3 * small.nbytes
    assert be.explain("matmul", small[:8, :8], small[:8, :8], device=device).scheme == "direct"
    assert be.explain("matmul", small, small, device=device, method="native").scheme == "direct"
