"""Each row of each back end's table of product kernels, forced by its name."""

import itertools

import breakeven as be
import numpy as np
import pytest
from stand_in_hardware import kernel_names, steered_matmul
from support import assert_same, fetched, random_array

# name: stack, m, k, n, type, scheme
CPU = {
    "narrow stack": ((50,), 7, 9, 11, "i4", "direct"),
    "tiny stack": ((50,), 3, 2, 3, "u8", "direct"),
    "first true term": ((), 700, 300, 2, "?", "direct"),
    "axpy": ((), 2, 21, 999, "i2", "direct"),
    "register tiles": ((), 67, 130, 45, "i8", "direct"),
    "dot products": ((), 19, 700, 3, "i4", "direct"),
    "tiny float stack": ((50,), 3, 4, 3, "f4", "native"),
    "one pass": ((), 301, 17, 29, "f8", "native"),
    "OpenBLAS": ((), 67, 300, 145, "f4", "native"),
    "int8 AMX": ((), 67, 1100, 145, "i4", "digits"),
    "int8 VNNI": ((), 67, 1100, 145, "i4", "digits"),
    "int8 as int16 pairs": ((), 67, 1100, 145, "i8", "residues"),
}
GPU = {
    "int8 wgmma": ((), 300, 700, 272, "i4", "digits"),
    "int8 cuBLAS": ((), 300, 700, 272, "i8", "residues"),
    "cuBLAS": ((3,), 67, 300, 145, "f4", "native"),
    "an entry a thread": ((50,), 7, 9, 11, "i4", "direct"),
    "shallow, four lines": ((), 9, 7, 999, "u1", "direct"),
    "shallow": ((), 999, 3, 41, "i8", "direct"),
    "dots, four lines": ((), 3, 700, 999, "i4", "direct"),
    "dots": ((), 999, 700, 1, "i8", "direct"),
    "64 x 64 tiles": ((), 723, 35, 777, "i8", "direct"),
    "128 x 32 tiles": ((), 9001, 19, 29, "i4", "direct"),
    "32 x 32 tiles": ((3,), 45, 33, 47, "u2", "direct"),
}
NEEDS = {"int8 AMX": ["AMX"], "int8 VNNI": ["AMX", "VNNI"]}


@pytest.mark.simulated
def test_every_kernel_has_a_case(device):
    assert set(kernel_names(device)) <= {*(CPU if device == "cpu" else GPU), "flagged stack"}


@pytest.mark.parametrize(
    ("side", "kernel"), [*itertools.product(["cpu"], CPU), *itertools.product(["gpu"], GPU)]
)
def test_a_kernel_runs_when_named_and_is_right(device, place, rng, kernel):
    has = be.devices().cpu.matrix_instructions
    if kernel not in kernel_names(device) or has not in NEEDS.get(kernel, [has]):
        pytest.skip("needs other hardware")
    stack, m, k, n, dtype, scheme = (CPU | GPU)[kernel]
    a, b = (random_array(rng, (*stack, *shape), dtype) for shape in [(m, k), (k, n)])
    if scheme == "native":
        a, b = np.rint(9 * a), np.rint(9 * b)
    found, ran = steered_matmul(
        place(a, "c"), place(b, "c"), overflow="wrap", scheme=scheme, kernel=kernel
    )
    assert ran.kernels == [kernel]
    assert_same(fetched(found), a @ b)


def test_a_stack_whose_sums_may_leave_a_word(rng):
    a, b = (rng.integers(-(2**29), 2**29, (50, 3, 3)) for _ in "ab")
    a[0, 0, 0], b[0, 0] = 2**62, 0
    found, ran = steered_matmul(a, b, device="cpu", scheme="direct", kernel="flagged stack")
    assert ran.kernels == ["flagged stack"]
    assert_same(found, a @ b)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["?", "i1", "i4", "i8", "f4"])
def test_explain_names_the_kernel_that_then_runs(device, rng, dtype):
    for m, k, n in itertools.product([1, 6, 300], repeat=3):
        for stack in [(), (5,)]:
            a, b = (rng.integers(0, 9, (*stack, *s)).astype(dtype) for s in [(m, k), (k, n)])
            options = {"device": device, "overflow": "wrap"}
            _, ran = steered_matmul(a, b, **options)
            if dtype != "?":  # their first terms may settle them
                assert be.explain("matmul", a, b, **options).kernels == ran.kernels
            assert set(ran.kernels) <= set(kernel_names(device))
            assert ran.kernels
