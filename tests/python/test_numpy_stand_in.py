"""matmul in the place of NumPy's, and cases that other libraries have got wrong."""

import os
import re

import breakeven as be
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import (
    DTYPES,
    INTEGERS,
    LAYOUTS,
    assert_same,
    exact_product,
    first_overflow,
    integers,
    laid_out,
    run_python,
    wrapped,
)

pytestmark = pytest.mark.simulated

shapes = hnp.mutually_broadcastable_shapes(
    signature=np.matmul.signature, min_side=0, max_side=5, max_dims=3
)
layouts, seeds = st.sampled_from(LAYOUTS), st.integers(0, 2**32)
FORMS = {
    "list": lambda x: x.tolist() if x.size and x.dtype in ("i8", "f8", "?") else x,
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    **{name: lambda x, name=name: laid_out(x, name) for name in LAYOUTS},
}


@settings(max_examples=400)
@given(
    shapes, *[st.sampled_from(DTYPES)] * 2, *[st.sampled_from(sorted(FORMS))] * 2, layouts, seeds
)
def test_wrapping_gives_numpys_result(device, shapes, first, second, a_form, b_form, layout, seed):
    rng = np.random.default_rng(seed)
    is_real = np.result_type(first, second).kind == "f"
    a, b = (
        integers(rng, shape, "i1", 0, 9).astype(dtype) if is_real else integers(rng, shape, dtype)
        for shape, dtype in zip(shapes.input_shapes, (first, second), strict=True)
    )
    expected = a @ b
    a, b = FORMS[a_form](a), FORMS[b_form](b)
    assert_same(be.matmul(a, b, overflow="wrap", device=device), expected)
    out = laid_out(np.ones_like(expected), layout)
    assert_same(be.matmul(a, b, out, overflow="wrap", device=device), np.asarray(expected))


@settings(max_examples=300)
@given(shapes, *[st.sampled_from(INTEGERS)] * 2, layouts, st.integers(0, 63), seeds)
def test_stacks_are_exact_or_fail(device, shapes, dtype, result, layout, shift, seed):
    rng = np.random.default_rng(seed)
    a, b = (laid_out(integers(rng, shape, dtype) >> shift, layout) for shape in shapes.input_shapes)
    exact = exact_product(a, b)
    if (index := first_overflow(exact, result)) is None:
        assert_same(
            np.asarray(be.matmul(a, b, dtype=result, device=device)), wrapped(exact, result)
        )
    else:
        with pytest.raises(
            OverflowError, match=re.escape(f"{index or 'result'} is {exact[index]},")
        ):
            be.matmul(a, b, dtype=result, device=device)


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8"])
@pytest.mark.parametrize("shape", [(7, 7, 1), (3, 5, 3), (5, 200, 1)])
def test_a_few_matrices_of_a_stack_need_more_than_a_word(rng, dtype, shape):
    m, k, n = shape
    a, b = integers(rng, (900, m, k), dtype, 0, 99), integers(rng, (900, k, n), dtype, 0, 99)
    most = np.iinfo(dtype).max
    a[300, 1], b[300] = 0, 1
    if dtype == "u8":
        a[300, 1, 2] = most
    else:
        a[300, 1, :4], b[300, :4] = [most, most, -most, -most], most
        a[300, ::2], a[300, 3::2] = 0, 0
    for layout in ("c", "offset"):
        found = be.matmul(laid_out(a, layout), b, device="cpu")
        assert_same(found, exact_product(a, b).astype(dtype))
    for matrix in (700, 500):
        a[matrix] = 0
        a[matrix, 2], b[matrix] = most, 2 if matrix == 500 else most
        with pytest.raises(OverflowError, match=re.escape(f"entry {(matrix, 2, 0)}")):
            be.matmul(a, b, device="cpu")


@pytest.mark.parametrize("dtype", ["?", "i2", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize(
    "shape",
    [(70_000, 3, 3, 3), (900, 9, 17, 1), (300, 33, 20, 70), (5, 130, 90, 140), (3, 400, 300, 350)],
)
def test_long_stacks_of_every_size(device, rng, dtype, shape):
    count, m, k, n = shape
    a, b = (rng.integers(0, 9, size).astype(dtype) for size in ((count, m, k), (count, n, k)))
    for x, y in [(a, b.mT), (a[::-1], b.mT.copy()), (a, b[0].T), (a[0], b.mT)]:
        expected = (x.astype("f8") @ y.astype("f8")).astype(dtype)
        assert_same(be.matmul(x, y, device=device), expected)
    assert_same(be.matmul(x, y, np.empty((count, m, n), dtype, "F"), device=device), expected)


def test_what_others_have_got_wrong(device):
    def product(a, b, **options):
        return be.matmul(a, b, device=device, **options)

    pair = np.int32([175702, 173294])
    with pytest.raises(OverflowError):
        product(pair, pair)
    assert product(pair, pair, dtype="i8") == 60902003240
    assert_same(product(np.int8([[30]]), np.int8([[5]]), dtype="i2"), np.int16([[150]]))
    stack = product(np.uint16([[[51307]]] * 3), np.uint16([[[327]]] * 3), overflow="wrap")
    assert_same(stack, np.uint16([[[173]]] * 3))
    start = power = np.array([[True, False], [True, True]])
    for _ in range(8):
        power = product(power, power)
    assert_same(power, start)
    assert_same(product(np.float32([[1024.5]]), np.float32([[1]])), np.float32([[1024.5]]))
    ones = np.ones((46341, 2), "i1")
    twos = product(ones, ones.T)
    assert (twos[-1].min(), twos[-1].max(), be.sum(twos)) == (2, 2, 2 * 46341**2)


def test_a_transposed_operand_takes_the_same_scheme(device):
    tall = np.ones((4000, 2))
    plans = [be.explain("matmul", a, tall, device=device) for a in (tall.T, tall.T.copy())]
    assert [(plan.scheme, plan.scratch_bytes) for plan in plans] == [("native", 0)] * 2


@pytest.mark.parametrize("call", [be.matmul, be.add, lambda x, _: be.sum(x)])
def test_what_is_not_supported_is_a_type_error(call):
    ones = np.ones((2, 2))
    for array in (
        ones * 1j,
        np.ma.array(ones),
        ones.astype("f2"),
        ones.astype("m8[s]"),
        [[2**70]],
        "text",
    ):
        with pytest.raises(TypeError):
            call(array, array)


def test_threads_follow_the_environment_and_the_affinity():
    script = """
        import os
        %s
        import breakeven as be, numpy as np
        before = len(os.listdir("/proc/self/task"))
        a = np.ones((900, 900), "i4")
        be.sum(be.matmul(a, a, device="cpu")), be.matmul(a / 1, a, device="cpu")
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(script % "", OMP_NUM_THREADS="1") == "0\n"
    assert run_python(script % "", OMP_NUM_THREADS="3") == "2\n"
    core = min(os.sched_getaffinity(0))
    one_core = f"os.environ.pop('OMP_NUM_THREADS', 0); os.sched_setaffinity(0, [{core}])"
    assert run_python(script % one_core) == "0\n"


@pytest.mark.parametrize(
    "order",
    [
        "breakeven, numpy, torch, cupy",
        "torch, cupy, numpy, breakeven",
        "cupy, breakeven, torch, numpy",
    ],
)
@pytest.mark.usefixtures("cupy", "torch")
def test_any_order_of_imports(order):
    script = f"""
        import {order}
        ones = numpy.ones((900, 900), "f4")
        for a in (ones, cupy.array(ones), torch.tensor(ones), torch.tensor(ones).cuda()):
            print(bool((breakeven.matmul(a, a) == a @ a).all()), bool(breakeven.sum(a) == a.sum()))
    """
    assert run_python(script).split() == ["True"] * 8
