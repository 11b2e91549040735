"""breakeven neither disturbs the process around it, nor is misled by it."""

import os
import subprocess

import breakeven as be
import pytest
from support import run_python

PRODUCTS = """
    import breakeven as be, numpy as np, os
    for dtype in ("f4", "f8", "i4"):
        a = np.ones((500, 500), dtype)
        assert (be.matmul(a, a, device="cpu") == 500).all()
    cpu = be.devices().cpu
    names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
    print(cpu.cores, cpu.threads, names.count("breakeven\\n"))
"""


@pytest.mark.parametrize(
    "setting", [{"OMP_DYNAMIC": "true"}, {"OMP_PROC_BIND": "true"}, {"OMP_WAIT_POLICY": "active"}]
)
def test_the_settings_of_openmp_change_nothing(setting):
    cpu = be.devices().cpu
    cores, threads, started = map(int, run_python(PRODUCTS, OMP_NUM_THREADS="", **setting).split())
    assert cores == threads == cpu.cores
    assert started < threads


def test_a_thread_limit_holds():
    assert run_python(PRODUCTS, OMP_THREAD_LIMIT="1").split()[1:] == ["1", "0"]


def test_cores_are_counted_after_another_library_has_bound_this_thread():
    code = """
        import ctypes, os
        ctypes.CDLL("libgomp.so.1")
        import breakeven as be
        print(be.devices().cpu.cores)
    """
    assert int(run_python(code, OMP_PROC_BIND="true")) == be.devices().cpu.cores


@pytest.mark.parametrize(
    "call", ["be.matmul(a, a, device='cpu')", "be.compare('add', size=99, device='cpu', budget=1)"]
)
def test_python_exits_while_a_daemon_thread_is_in_a_call(call):
    code = f"""
        import breakeven as be, numpy as np, threading, time
        a = np.ones((600, 600))
        def work():
            while True:
                {call}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(code) == "done\n"


def test_a_thread_with_a_small_stack(device):
    code = f"""
        import breakeven as be, numpy as np, threading
        def work():
            for dtype in ("?", "i1", "i4", "i8", "f4", "f8"):
                for n in (3, 70, 600):
                    a = np.ones((n, n), dtype)
                    be.matmul(a, a, device="{device}", overflow="wrap")
                    be.sum(be.add(a, a.T, device="{device}"), axis=0, device="{device}")
            print("done")
        threading.stack_size(192 * 1024)
        threading.Thread(target=work).start()
    """
    assert run_python(code) == "done\n"


def test_a_deeply_nested_profile_is_set_aside(command, tmp_path):
    (tmp_path / "breakeven").mkdir()
    path = tmp_path / "breakeven/profile.json"
    path.write_text('{"profile": 1, "cpu": ' + "[" * 500_000 + "]" * 500_000 + "}")
    code = "import breakeven as be; print(be.explain('matmul', [[1.0]], [[2.0]]).rates)"
    assert "estimate" in run_python(code, XDG_CACHE_HOME=str(tmp_path))
    command("compare", "add", "--profile", path, status=2)
    path.rename(tmp_path / "deep.ipynb")
    assert "not a notebook" in command("tune", "deep.ipynb", "--list", status=2).stderr


def test_a_file_that_is_rewritten_while_it_is_read(tmp_path):
    code = f"""
        import breakeven as be, threading
        path, text = "{tmp_path}/a.csv", "10,20,30\\n" * 1_000_000
        open(path, "w").write(text)
        def rewrite():
            for _ in range(40):
                with open(path, "w") as file:
                    file.write(text)
        writer = threading.Thread(target=rewrite)
        writer.start()
        while writer.is_alive():
            try:
                assert (be.load(path)[:-1] == [10, 20, 30]).all()
            except (ValueError, OSError):
                pass
        print(be.load(path).shape)
    """
    assert run_python(code) == "(1000000, 3)\n"


def test_standard_output_is_appended_to(tmp_path):
    (tmp_path / "a.txt").write_text("1 2 3\n")
    (tmp_path / "log").write_text("before\n")
    subprocess.run(
        "breakeven sum a.txt -o /dev/stdout >> log", shell=True, cwd=tmp_path, check=True
    )
    assert (tmp_path / "log").read_text().startswith("before\n")
    assert (tmp_path / "log").read_text().split()[-1] == "6"


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "x,1\ny,2\n", "# why\n1,2\n", "1,2 # why\n3,4\n"])
def test_an_output_never_replaces_an_input_that_holds_more(command, tmp_path, text):
    (tmp_path / "s.csv").write_text(text)
    (tmp_path / "link.csv").symlink_to("s.csv")
    for output in ("s.csv", "link.csv"):
        command("increment", "s.csv", "-o", output, status=2)
        assert (tmp_path / "s.csv").read_text() == text


def test_a_replaced_file_keeps_its_owner_and_attributes(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("1\n")
    try:
        os.chown(path, 1234, 5678)
        os.setxattr(path, "user.origin", b"survey")
    except OSError as error:
        pytest.skip(f"needs the right to give a file away, and attributes: {error}")
    be.save(path, [[2]])
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
    assert os.getxattr(path, "user.origin") == b"survey"


@pytest.mark.parametrize("name", ["a.csv", "a.npy.gz"])
def test_ctrl_c_in_a_long_save_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    code = f"""
        import breakeven as be, numpy as np, signal
        values = np.broadcast_to(np.random.rand(10_000), (20_000, 10_000))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            be.save("{tmp_path / name}", values)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code) == "stopped\n"
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "old")]


def test_the_callers_cuda_context_stays_current(gpu):
    code = """
        import breakeven as be, ctypes, numpy as np
        cuda, own, now = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
        assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
        a = np.ones((1500, 1500), "f4")
        for call in (
            lambda: be.matmul(a, a, device="gpu"),
            lambda: be.sum(be.pinned_empty(99, "u1"), device="gpu"),
            lambda: be.compare("add", size=999, budget=0.1),
            be.release_memory,
            be.devices,
        ):
            call()
            cuda.cuCtxGetCurrent(ctypes.byref(now))
            print(now.value == own.value)
    """
    assert run_python(code).split() == ["True"] * 5


def test_a_signal_handler_releases_memory_during_a_product(device):
    code = f"""
        import breakeven as be, numpy as np, signal
        n = 9000 if "{device}" == "gpu" else 1500
        a, calls = np.ones((n, n), "i8"), []
        signal.signal(signal.SIGALRM, lambda *_: calls.append(be.release_memory()))
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        right = all((be.matmul(a, a, device="{device}", method="native") == n).all() for _ in "ab")
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(right, bool(calls))
    """
    assert run_python(code) == "True True\n"


def test_a_gpu_that_fails_under_auto_warns_once(cupy):
    code = """
        import breakeven as be, cupy, numpy as np, warnings
        a = np.ones((4000, 4000), "f4")
        be.matmul(a, a, device="gpu")
        cupy.RawKernel('extern "C" __global__ void k() { __trap(); }', "k")((1,), (1,), ())
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            print(all((be.matmul(a, a) == 4000).all() for _ in "abc"), len(seen), flush=True)
        import os; os._exit(0)
    """
    assert run_python(code) == "True 1\n"
