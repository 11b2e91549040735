"""CuPy and PyTorch arrays are used where they lie."""

import breakeven as be
import numpy as np
import pytest
from stand_in_hardware import steered_matmul
from support import DTYPES, assert_same, integers, run_python


@pytest.mark.parametrize("dtype", DTYPES)
def test_cupy_in_cupy_out(cupy, rng, dtype):
    a, b = rng.integers(0, 2, (70, 90)).astype(dtype), rng.integers(0, 2, (90, 50)).astype(dtype)
    for device in ("auto", "gpu", "cpu"):
        result = be.matmul(cupy.asarray(a), cupy.asarray(b), device=device)
        assert isinstance(result, cupy.ndarray)
        assert_same(result.get(), a @ b)
    assert_same(be.matmul(a, cupy.asarray(b)).get(), a @ b)


@pytest.mark.parametrize("place", ["cuda", "cpu"])
def test_torch_in_torch_out(torch, rng, place):
    a, b = integers(rng, (70, 90), "i4", -99, 99), integers(rng, (50, 90), "i4", -99, 99)
    result = be.matmul(
        torch.tensor(a, device=place), torch.tensor(b, device=place).T, dtype=torch.int64
    )
    assert result.device.type == place
    assert_same(result.cpu().numpy(), (a @ b.T).astype("i8"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_add_increment_and_sum_stay_on_the_gpu(cupy, rng, dtype):
    room = rng.integers(0, 2, (301, 1040)).astype(dtype)
    far = cupy.asarray(room)
    for part in (
        lambda x: x,
        lambda x: x[:, 1:],
        lambda x: x.T,
        lambda x: x[::-2, ::3],
        lambda x: x.ravel()[1:],
    ):
        a, b = part(far), part(room)
        assert_same(be.add(a, a).get(), b + b)
        assert_same(be.add(a, b[-1]).get(), b + b[-1])
        assert_same(be.add(a, a[-1], device="cpu").get(), b + b[-1])
        assert_same(be.sum(a).get(), np.asarray(b.sum()))
        assert_same(be.sum(a, 0).get(), np.asarray(b.sum(0)))
        assert be.increment(a, True) is a
        b += True
        assert_same(far.get(), room)


@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_failed_increment_on_the_gpu_changes_nothing(torch, device):
    a = torch.arange(3_000_000, dtype=torch.int32, device="cuda")
    for by in (2**31 - 2_000_000, np.full(len(a), 2**31 - 2_000_000, "i4")):
        with pytest.raises(OverflowError, match=r"entry \(2000000,\)"):
            be.increment(a, by, device=device)
        assert torch.equal(a, torch.arange(len(a), device="cuda"))
    assert be.add(a.view(1000, -1).T, 1).stride() == (1, 3000)


def test_more_than_2_to_the_32_elements_on_the_gpu(cupy):
    a = cupy.ones(2**32 + 70, "u1")
    a[-2] = 254
    assert int(be.sum(be.increment(a))) == 2 * a.size + 253
    with pytest.raises(OverflowError, match=rf"entry \({a.size - 2},\)"):
        be.add(a, a)


def test_tensors_that_cannot_be_read_as_they_are(torch):
    ones = torch.ones((2, 2), device="cuda")
    for tensor in (ones.clone().requires_grad_(), ones.to_sparse(), ones.bfloat16(), ones.cfloat()):
        with pytest.raises(TypeError):
            be.matmul(tensor, ones)


@pytest.mark.parametrize("scheme", ["direct", "float64", "digits", "residues"])
@pytest.mark.parametrize("device", ["gpu", "cpu"])
def test_strided_views_on_the_gpu(cupy, rng, scheme, device):
    room = integers(rng, (300, 300), "i4", -100, 100)
    views = [
        lambda x: x[1:97, 3:99],
        lambda x: x[5:197:2, 288::-3][:, :96],
        lambda x: x.T[:96, :96],
    ]
    for first, second, target in zip(
        views, views[1:] + views[:1], views[2:] + views[:2], strict=True
    ):
        whole, expected = cupy.zeros((300, 300), "i4"), np.zeros((300, 300), "i4")
        target(expected)[...] = first(room) @ second(room)
        on_gpu = cupy.asarray(room)
        steered_matmul(
            first(on_gpu), second(on_gpu), out=target(whole), scheme=scheme, device=device
        )
        assert_same(whole.get(), expected)


def test_overflow_on_the_gpu_then_a_call_that_works(cupy):
    a = cupy.ones((600, 600), "i4")
    a[411, 7] = 2**31 - 1
    with pytest.raises(OverflowError, match=rf"entry \(411, 0\) is {2**31 + 598}"):
        be.matmul(a, cupy.ones((600, 600), "i4"))
    assert int(be.matmul(a[:400], a[:400].T).max()) == 600


@pytest.mark.parametrize(("dtype", "high"), [("i4", 99), ("i4", None), ("i8", 65535), ("u8", None)])
@pytest.mark.parametrize(
    "shape",
    [
        (3000, 3001, 2999),
        (4096, 4096, 4096),
        (70_000, 300, 200),
        (200, 300, 70_000),
        (96, 300_000, 80),
        (17_000, 64, 17_008),
    ],
)
def test_large_shapes_against_cupy(cupy, shape, dtype, high):
    m, k, n = shape
    generator = cupy.random.default_rng(1)

    def operand(rows, cols):
        bits = generator.integers(
            0, 2**32, (rows, cols * np.dtype(dtype).itemsize // 4), dtype="u4"
        )
        return bits.view(dtype) if high is None else bits.view(dtype) % (high + 1)

    a, b = operand(m, k), operand(k, n)
    expected = a @ b
    for scheme in ("", "digits", "residues"):
        assert bool((steered_matmul(a, b, overflow="wrap", scheme=scheme)[0] == expected).all())


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.parametrize("k", [64, 4096], ids=["whole", "sliced"])
def test_rows_more_than_2_to_the_31_bytes_apart(cupy, rng, dtype, k):
    values = rng.integers(0, 9, (2, k))
    far, out = (cupy.full((2, 2**29 + 64), 7, dtype) for _ in range(2))
    far[:, :k] = cupy.asarray(values)
    ones = cupy.ones((k, 16), dtype)
    be.matmul(far[:, :k], ones, out=far[:, k : k + 16])
    steered_matmul(far[:, :k], ones, out=out[:, :16], scheme="digits")
    assert (values.sum(axis=1) == far[:, k : k + 16].get().T).all()
    assert (values.sum(axis=1) == out[:, :16].get().T).all()
    assert bool((out[:, 16:] == 7).all())


def test_work_queued_on_a_cupy_stream_comes_first(cupy):
    slow = cupy.ones((6000, 6000), "f4")
    with cupy.cuda.Stream(non_blocking=True):
        a = cupy.zeros((64, 64), "f4")
        be.matmul(a, a)
        a += (slow @ slow)[:64, :64]
        assert float(be.matmul(a, cupy.eye(64, dtype="f4")).min()) == 6000


def test_work_queued_on_a_torch_stream_comes_first(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        a = torch.zeros((64, 64), dtype=torch.int32, device="cuda")
        be.matmul(a, a)
        torch.cuda._sleep(100_000_000)
        a += 2
        assert int(be.matmul(a, a).min()) == 256
        for finish, expected in (
            (be.increment, 5),
            (lambda x: be.add(x, x), 14),
            (be.sum, 9 * 4096),
        ):
            torch.cuda._sleep(100_000_000)
            a += 2
            assert int(finish(a).min()) == expected


def test_smaller_tiles_when_others_hold_the_memory(cupy):
    script = """
        import cupy, breakeven as be
        from stand_in_hardware import steered_matmul
        a = cupy.random.default_rng(1).integers(0, 2**32, (4096, 8192), dtype="u4").view("i8")
        out = cupy.empty_like(a)
        expected = a @ a
        be.matmul(a[:999, :999], a[:999, :999], overflow="wrap")
        be.release_memory()
        hog = cupy.empty(cupy.cuda.runtime.memGetInfo()[0] - 600 * 2**20, "u1")
        _, explanation = steered_matmul(a, a, out=out, overflow="wrap")
        del hog
        print(explanation.tiles > 1, explanation.scratch_bytes < 600 * 2**20)
        print(bool((out == expected).all()))
    """
    assert run_python(script).split() == ["True"] * 3
