"""Arrays that are more than their values get NumPy's answer, or a TypeError with the remedy."""

import breakeven as be
import numpy as np
import pytest
from support import assert_same, fetched


class Modular(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords) % 7


class Tagged(np.ndarray):
    tag = "no arithmetic of its own"


def test_labelled_frames_are_refused():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[1, 2], [3, 4]], columns=["a", "b"])
    series = pandas.Series({"b": 10, "a": 1})
    gap = pandas.array([1, None], "Int64")
    for call in (
        lambda: be.matmul(frame, series),
        lambda: be.add(series, series[::-1]),
        lambda: be.sum(gap),
        lambda: be.compare("sum", frame),
    ):
        with pytest.raises(TypeError, match="to_numpy"):
            call()


def test_subclasses_are_told_apart():
    a = np.arange(4).reshape(2, 2) + 3
    for call in (be.matmul, be.add, lambda x, y: be.add(y, y, out=x), lambda x, _: be.increment(x)):
        with pytest.raises(TypeError, match=r"np\.asarray"):
            call(a.view(Modular), a)
    assert_same(np.asarray(be.matmul(a.view(Tagged), a)), a @ a)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_stays_one():
    a = np.matrix([[1, 2], [3, 4]])
    for ours, numpys in [(be.matmul(a, a), a @ a), (be.sum(a, axis=1), np.sum(a, axis=1))]:
        assert type(ours) is np.matrix
        assert_same(ours, numpys)


def test_what_is_unsupported_is_named():
    a = np.arange(3)
    out = np.empty(3, int)
    assert be.add(a, a, out=(out,)) is out
    for keyword in ("where", "initial"):
        with pytest.raises(TypeError, match=keyword) as caught:
            be.sum(a, **{keyword: True})
        assert "incompatible function arguments" not in str(caught.value)
    with pytest.raises(TypeError, match="toarray"):
        be.matmul(pytest.importorskip("scipy.sparse").eye_array(3), a)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "shape", [(5, 3), (301, 500), (33, 7), (1100, 40), (700, 1300), (3, 65, 130), (50, 9, 20)]
)
@pytest.mark.parametrize("method", ["auto", "native"])
def test_a_product_with_its_own_transpose_is_symmetric(device, place, rng, dtype, shape, method):
    values = rng.standard_normal(shape, dtype)
    for x in (values, place(values, "c"), place(values, "strided")):
        turned = x.swapaxes(-1, -2)
        for a, b in ((x, turned), (turned, x)):
            found = fetched(be.matmul(a, b, device=device, method=method))
            assert_same(found, found.swapaxes(-1, -2))
            left, right = fetched(a).astype("f8"), fetched(b).astype("f8")
            bound = 2 * a.shape[-1] * np.finfo(dtype).eps * (abs(left) @ abs(right))
            assert (abs(found - left @ right) <= bound).all()


def test_a_symmetric_product_in_tiles(gpu, rng, monkeypatch):
    monkeypatch.setenv("BREAKEVEN_GPU_MEMORY", "16M")
    x = rng.standard_normal((2500, 900))
    found = be.matmul(x, x.T, device="gpu")
    assert_same(found, found.T)
    np.testing.assert_allclose(found, x @ x.T, atol=1e-10)


def test_autograd_notices_a_change(torch):
    for change in (be.increment, lambda x: be.add(x, x, out=x)):
        weights, x = torch.ones(3, device="cuda", requires_grad=True), torch.ones(3, device="cuda")
        loss = (weights * x).sum()
        change(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("largest", [2**20, 2**29 - 2**26, 998244353])
def test_the_advice_on_an_overflow_works(rng, largest):
    a = rng.integers(largest // 2, largest, (64, 64), "i4")
    with pytest.raises(OverflowError) as caught:
        be.matmul(a, a)
    exact = a.astype(object) @ a.astype(object)
    advised = [name for name in ("uint64", " int64") if name in str(caught.value)]
    assert bool(advised) == (exact.max() < 2**64)
    for name in advised:
        assert (be.matmul(a, a, dtype=name.strip()) == exact).all()
