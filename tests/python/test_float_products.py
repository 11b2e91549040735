"""The promises for floats, with the int8 engine forced wherever the guard lets it run."""

import breakeven as be
import numpy as np
import pytest
from float_families import FAMILIES, Reference, make
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in_hardware import steered_matmul
from support import FLOATS, LAYOUTS, assert_same, laid_out

pytestmark = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def emulate(a, b, device, **keywords):
    return steered_matmul(a, b, device=device, scheme="residues", **keywords)


def check(a, b, device, **keywords):
    """Checks the bound that applies, and returns whether the engine ran."""
    reference, k = Reference(a, b), a.shape[1]
    result, explanation = emulate(a, b, device, **keywords)
    error = reference.error(result)
    if explanation.scheme == "native":
        assert error <= k
        return False
    assert error <= np.sqrt(k)
    assert error <= max(4, 2 * reference.error(be.matmul(a, b, device=device, method="native")))
    return True


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("k", [1, 2, 3, 17, 64, 1000, 8192])
def test_families(device, rng, dtype, family, k):
    check(*make(family, rng, (37, k, 41), dtype), device)


@pytest.mark.parametrize(
    "family", ["normal", "positive", "log-normal 1", "opposed 2^40", "whole numbers"]
)
def test_an_inner_size_of_a_million(device, rng, dtype, family):
    ran = check(*make(family, rng, (2, 2**20, 3), dtype), device)
    assert ran == (family != "opposed 2^40")


@pytest.mark.parametrize(
    ("family", "moduli"),
    [
        ("normal", (7, 15)),
        ("positive", (7, 15)),
        ("scaled lines", (7, 15)),
        ("zero rows", (7, 15)),
        ("log-normal 1", (8, 15)),
        ("whole numbers", (3, 3)),
    ],
)
def test_benign_data_takes_few_moduli(device, rng, dtype, family, moduli):
    _, explanation = emulate(*make(family, rng, (64, 8192, 64), dtype), device)
    assert explanation.scheme == "residues"
    assert explanation.int8_products <= moduli[FLOATS.index(dtype)]


@pytest.mark.parametrize(
    "family",
    [
        "log-normal 4",
        "opposed 2^40",
        "opposed 2^40 positive",
        "tiny among huge",
        "identity",
    ],
)
def test_the_checks_fail_without_the_guard(device, rng, dtype, family):
    a, b = make(family, rng, (64, 1000, 64), dtype)
    check(a, b, device)
    with pytest.raises(AssertionError):
        check(a, b, "cpu", guard=False)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 400), st.integers(1, 40)),
    spread=st.floats(0, 3),
    bits=st.integers(1, 53),
    density=st.sampled_from([1, 0.95, 0.7, 0.2]),
    layouts=st.tuples(*[st.sampled_from(LAYOUTS)] * 3),
)
@pytest.mark.simulated
def test_the_proved_bound_on_any_mixture(
    device, dtype, seed, shape, spread, bits, density, layouts
):
    rng = np.random.default_rng(seed)
    m, k, n = shape

    def operand(size, layout):
        mantissas = np.rint(rng.uniform(-1, 1, size) * 2.0**bits) / 2.0**bits
        values = np.ldexp(mantissas, np.rint(rng.normal(0, spread, size)).astype(int))
        return laid_out((values * (rng.random(size) < density)).astype(dtype), layout)

    a, b = operand((m, k), layouts[0]), operand((k, n), layouts[1])
    result, explanation = emulate(a, b, device, out=laid_out(np.zeros((m, n), dtype), layouts[2]))
    assert Reference(a, b).error(result) <= (k if explanation.scheme == "native" else np.sqrt(k))


def test_rounding_errors_that_all_point_one_way(device, dtype):
    a, b = np.full((3, 4096), 0.1, dtype), np.full((4096, 3), 1 / 3, dtype)
    assert check(a, b, device)


@pytest.mark.parametrize("family", ["normal", "log-normal 4", "opposed 2^40", "whole numbers"])
def test_a_times_identity_is_a(device, rng, dtype, family):
    a, _ = make(family, rng, (50, 200, 1), dtype)
    eye = np.eye(200, dtype=dtype)
    assert_same(emulate(a, eye, device)[0], a)
    assert_same(emulate(eye, a.T, device)[0], a.T)


def test_whole_numbers_are_exact_up_to_the_last_bit(device, rng, dtype):
    top = 2 ** (np.finfo(dtype).nmant + 1)
    for k, b_most in ((1, 1), (64, 1), (500, 30)):
        a = rng.integers(0, top // (k * b_most), (20, k))
        b = rng.integers(0, b_most + 1, (k, 20))
        result, explanation = emulate(a.astype(dtype), b.astype(dtype), device)
        assert explanation.scheme == "residues"
        assert_same(result, (a @ b).astype(dtype))


def test_subnormals(device, rng, dtype):
    info = np.finfo(dtype)
    a, b = make("normal", rng, (20, 300, 20), dtype)
    a *= info.smallest_normal / 16
    check(a, np.ldexp(b, 60), device)
    assert_same(emulate(a, np.eye(300, dtype=dtype), device)[0], a)
    # Results that underflow may lose half a subnormal step in each term.
    assert (
        abs(emulate(a, b, device)[0] - Reference(a, b).truth).max() <= 300 * info.smallest_subnormal
    )


def test_values_near_the_largest(device, rng, dtype):
    largest = np.finfo(dtype).max
    a, b = make("positive", rng, (20, 300, 20), dtype)
    check(a * largest, b / 2**12, device)
    result, explanation = emulate(a * np.sqrt(largest), b * np.sqrt(largest), device)
    assert "could overflow" in explanation.scheme_reason
    assert np.isposinf(result).all()


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("operand", [0, 1])
def test_nan_and_infinity_go_to_the_native_routine(device, rng, dtype, special, operand):
    pair = make("normal", rng, (70, 300, 70), dtype)
    pair[operand][-1, -1] = special
    result, explanation = emulate(*pair, device)
    assert "NaN or infinity" in explanation.scheme_reason
    assert_same(result, be.matmul(*pair, device=device, method="native"))
    assert np.count_nonzero(~np.isfinite(result)) == 70


@pytest.mark.simulated
def test_bits_repeat_whatever_the_tiles(device, rng, dtype):
    a, b = make("normal", rng, (100, 3000, 90), dtype)
    whole, _ = emulate(a, b, device)
    tiled, explanation = emulate(a, b, device, scratch_limit=250_000)
    assert (explanation.scheme, explanation.tiles > 1) == ("residues", True)
    assert_same(tiled, whole)
    assert_same(emulate(a, b, device)[0], whole)


def test_operands_of_other_types_are_cast_first(device, rng, dtype):
    a, b = rng.integers(-99, 99, (40, 300)).astype("i2"), rng.standard_normal((300, 50))
    reference = Reference(a.astype(dtype), b.astype(dtype))
    result, explanation = emulate(a, b, device, dtype=dtype)
    assert (result.dtype, explanation.scheme) == (dtype, "residues")
    assert reference.error(result) <= 4
    assert reference.error(be.matmul(a, b, dtype=dtype, device=device)) <= 300


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "shape", [(1, 900, 1), (70, 900, 1), (1, 900, 70), (70, 1, 70), (70, 900, 80)]
)
@pytest.mark.simulated
def test_the_native_routine_on_any_layout_and_in_tiles(device, rng, dtype, layout, shape):
    a, b = (laid_out(x, layout) for x in make("whole numbers", rng, shape, dtype))
    for limit in (None, 80_000):
        out = laid_out(np.full(shape[::2], np.nan, dtype), layout)
        steered_matmul(a, b, out=out, device=device, scheme="native", scratch_limit=limit)
        assert_same(out, a @ b)


def test_the_planner_takes_the_engine_where_it_wins(cupy, dtype):
    generator = cupy.random.default_rng(1)
    a, b = (generator.standard_normal((8192, 8192), dtype=dtype) for _ in range(2))
    assert be.explain("matmul", a[:200, :200], b[:200, :200]).scheme == "native"
    assert be.explain("matmul", a, b, method="native").scheme == "native"
    result, explanation = steered_matmul(a, b)
    assert explanation.scheme == "residues"
    rows, cols = slice(0, None, 511), slice(3, None, 389)
    assert Reference(a[rows].get(), b[:, cols].get()).error(result[rows, cols].get()) <= 4
    assert bool((be.matmul(a, b) == result).all())
