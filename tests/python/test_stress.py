"""Threads, forks, interruptions and long runs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import breakeven as be
import numpy as np
import pytest
from support import assert_same, run_python


def test_many_threads_at_once(device):
    def work(seed):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(2, 500))
        a = rng.integers(0, 99, (n, n), "i4")
        assert_same(be.matmul(a, a, device=device), (a.astype("f8") @ a).astype("i4"))
        assert_same(be.add(a, a, device=device), a + a)
        assert be.sum(a, device=device) == a.sum()
        a[-1, -1] = 2**31 - 1
        with pytest.raises(OverflowError, match=rf"\({n - 1}, {n - 1}\)"):
            be.increment(a, device=device)
        if seed % 16 == 0:
            be.release_memory()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(64)))


def test_pythons_lock_is_released():
    """Another thread changes the terms while they are summed, which it can only without it."""
    row = np.zeros(2**12, "i8")
    terms = np.broadcast_to(row, (2**16, len(row)))
    done = threading.Event()

    def toggle():
        while not done.is_set():
            row[0] ^= 1

    thread = threading.Thread(target=toggle)
    thread.start()
    try:
        assert any(np.ptp(be.sum(terms, 1, device="cpu")) > 0 for _ in range(20))
    finally:
        done.set()
        thread.join()


def test_a_forked_child_is_right(device):
    script = f"""
        import os, numpy as np, breakeven as be
        a = np.ones((700, 700), "i4")
        def check(**options):
            assert (be.matmul(a, a, **options) == 700).all()
            assert (be.matmul(a / 1, a, **options) == 700).all()
            assert be.sum(be.add(a, a, **options), **options) == 2 * a.size
        check(device="cpu")
        check(device="{device}")
        pinned = be.pinned_empty(10)
        if os.fork() == 0:
            check()
            del pinned
            print(be.explain("matmul", a, a).device, be.pinned_empty(3).shape, flush=True)
            os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(script).split() == ["cpu", "(3,)", "0"]


@pytest.mark.parametrize(
    "job",
    [
        "be.sum(np.broadcast_to(np.ones(2**20), (2**26, 2**20)), device=device)",
        "be.matmul(a := np.broadcast_to(np.ones(1), (4096, 2**26)), a.T, device=device)",
    ],
    ids=["sum", "matmul"],
)
def test_ctrl_c_ends_a_job_that_would_take_minutes(device, job):
    script = f"""
        import os, signal, threading, numpy as np, breakeven as be
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = "{device}"
        be.matmul(np.ones((99, 99)), np.ones((99, 99)), device=device)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {job}
        except KeyboardInterrupt:
            print(be.sum([1, 2], device=device))
    """
    assert run_python(script) == "3\n"


def test_ten_thousand_calls_leak_nothing(device):
    script = f"""
        import contextlib, sys, numpy as np, breakeven as be
        a, full = np.ones((40, 40), "i4"), np.full(9, 127, "i1")
        def resident_bytes(rounds):
            for _ in range(rounds):
                for call in (be.add, be.matmul):
                    call(a, a, device="{device}")
                be.sum(be.increment(a, 0, device="{device}"), 0, device="{device}")
                with contextlib.suppress(OverflowError):
                    be.increment(full, device="{device}")
            return int(open("/proc/self/statm").read().split()[1]) * 4096, sys.getrefcount(a)
        before, after = resident_bytes({2000 if device == "cpu" else 200}), resident_bytes(2000)
        print(after[0] - before[0] < 2**18, after[1] == before[1])
    """
    # AddressSanitizer would hold freed memory back.
    at_once = "detect_leaks=0:quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
    assert run_python(script, ASAN_OPTIONS=at_once).split() == ["True", "True"]


def test_gpu_memory_is_given_back_when_others_hold_the_rest(cupy):
    script = """
        import cupy, numpy as np, breakeven as be
        free = lambda: cupy.cuda.runtime.memGetInfo()[0]
        a = np.ones((4000, 4000), "i4")
        def work(**options):
            assert (be.matmul(a, a, **options) == 4000).all()
            assert be.sum(be.add(a, a, **options)) == 2 * a.size
        work(device="gpu")
        be.release_memory()
        before = free()
        for _ in range(20):
            work(device="gpu")
        be.release_memory()
        print(before - free() <= 2**21)

        hogs = []
        for size in (2**30, 2**25, 2**21):
            try:
                while True:
                    hogs.append(cupy.cuda.Memory(size))
            except cupy.cuda.runtime.CUDARuntimeError:
                pass
        work()
        try:
            work(device="gpu")
        except MemoryError as error:
            print("out of memory" in str(error))
        hogs.clear()
        work(device="gpu")
    """
    assert run_python(script).split() == ["True", "True"]
