"""breakeven.dask, on Dask's own scheduler and on a cluster of processes on loopback."""

import os
import signal
import time

import breakeven as be
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import DTYPES, INTEGERS, assert_same, integers

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
bd = pytest.importorskip("breakeven.dask")


def outcome(call):
    try:
        result = call()
        return np.asarray(
            result.compute(scheduler="sync") if isinstance(result, da.Array) else result
        )
    except OverflowError:
        return np.array("overflow")


@settings(max_examples=120)
@given(
    hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=5, max_dims=1),
    st.sampled_from([bool, *INTEGERS]),
    st.sampled_from(["error", "wrap"]),
    st.integers(0, 63),
    st.integers(1, 3),
    st.integers(0, 2**32),
)
def test_chunks_change_no_result(shapes, dtype, overflow, shift, chunk, seed):
    rng = np.random.default_rng(seed)
    a, b = (
        (integers(rng, shape, dtype) >> shift % (8 * np.dtype(dtype).itemsize)).astype(dtype)
        for shape in shapes.input_shapes
    )
    x, y = da.from_array(a, chunk), da.from_array(b, 2)
    for name, whole, chunked, more in [
        ("matmul", (a, b), (x, y), {}),
        ("add", (a, a[..., :1]), (x, a[..., :1]), {}),
        ("add", (3, a), (3, x), {}),
        ("sum", (a,), (x,), {}),
        ("sum", (a,), (x,), {"axis": -1, "keepdims": True, "dtype": dtype}),
    ]:
        found, expected = (
            outcome(lambda: getattr(module, name)(*operands, overflow=overflow, **more))  # noqa: B023
            for module, operands in ((bd, chunked), (be, whole))
        )
        assert_same(found, expected)


@pytest.mark.parametrize("dtype", DTYPES[-2:])
def test_floats_keep_their_type_and_their_bound(rng, dtype):
    a = rng.standard_normal((40, 500), dtype)
    x, exact = da.from_array(a, (25, 7)), a.astype("g")
    product, total = bd.matmul(x, x.T).compute(), bd.sum(x).compute()
    assert product.dtype == total.dtype == dtype
    assert (
        abs(product - exact @ exact.T) <= 250 * np.finfo(dtype).eps * (abs(exact) @ abs(exact.T))
    ).all()
    assert abs(total - exact.sum()) <= np.finfo(dtype).eps * abs(exact).sum()


def test_refusals_come_before_any_work():
    ones = da.ones((3, 4))
    with pytest.raises(ValueError, match=r"\(3, 4\) and \(3, 4\)"):
        bd.matmul(ones, ones)
    with pytest.raises(TypeError, match="complex"):
        bd.add(ones, ones * 1j)
    with pytest.raises(TypeError, match="masked"):
        bd.sum(da.ma.masked_equal(ones, 0))


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 3,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as connected:
        yield connected


@pytest.mark.usefixtures("client")
def test_partial_products_overflow_and_cancel_across_workers():
    pair = da.from_array(np.int32([50000, 50000]), 1)
    assert_same(bd.matmul(pair, pair, overflow="wrap").compute(), np.int32(705032704))
    with pytest.raises(OverflowError, match="is 5000000000,"):
        bd.matmul(pair, pair).compute()
    huge = da.from_array(np.int64([[0] * 41, [2**62] * 40 + [5]]), (1, 3))
    signs = np.int64([[2**62]] * 20 + [[-(2**62)]] * 20 + [[7]])
    assert bd.matmul(huge, signs).compute().tolist() == [[0], [35]]
    with pytest.raises(OverflowError, match=rf"entry \(1, 0\) is {40 * 2**124 + 35},"):
        bd.matmul(huge, abs(signs)).compute()


def slowly(block):
    time.sleep(0.03)
    return block


def test_a_worker_is_killed_mid_job(client, rng):
    a = integers(rng, (60, 600), "i4", -99, 99)
    x = da.from_array(a, (30, 10)).map_blocks(slowly, dtype=a.dtype)
    future = client.compute(bd.matmul(x, x.T))
    while not (
        busy := [
            name
            for name, keys in client.has_what().items()
            if any("partial" in str(key) for key in keys)
        ]
    ):
        assert not future.done()
    os.kill(client.run(os.getpid, workers=busy[:1])[busy[0]], signal.SIGKILL)
    assert not future.done()
    assert_same(future.result(timeout=120), a @ a.T)


def test_memory_does_not_grow_with_the_chunks_along_k(client):
    def peak_after(chunks):
        x = da.ones((1000, 2 * chunks), dtype="i8", chunks=(1000, 2))
        assert bd.sum(bd.matmul(x, x.T)).compute() == 2 * chunks * 10**6
        return max(
            client.run(lambda: __import__("resource").getrusage(0).ru_maxrss * 1024).values()
        )

    few = peak_after(64)
    assert peak_after(640) - few < 20 * 8 * 10**6  # all 640 partial products would be 5 GB


def test_float_sums_are_compensated_across_chunks():
    values = da.from_array(np.array([1e16, 1, -1e16]), chunks=2)
    assert bd.sum(values).compute() == 1


def test_keepdims_over_an_empty_chunk():
    values = da.from_array(np.arange(6.0).reshape(3, 2), chunks=((2, 0, 1), 2))
    for axis in (None, 0, 1):
        found = bd.sum(values, axis=axis, keepdims=True).compute()
        np.testing.assert_array_equal(found, values.sum(axis, keepdims=True).compute(), strict=True)
