"""The choice of device, and the stored profile behind it."""

import json
import re

import breakeven as be
import numpy as np
import pytest
from support import run_python


def test_a_small_job_never_starts_cuda():
    script = """
        import numpy as np, breakeven as be
        a = np.ones((200, 200), "f4")
        for _ in range(300):
            be.sum(be.increment(be.add(be.matmul(a, a), a)))
        be.explain("add", a, a)
        print("libcuda.so" in open("/proc/self/maps").read())
    """
    assert run_python(script) == "False\n"


@pytest.mark.parametrize("operation", ["add", "increment", "sum", "matmul"])
def test_explain_shows_both_predictions(operation):
    script = f"""
        import numpy as np, breakeven as be
        a = np.ones((30, 30))
        for device in ("auto", "cpu"):
            operands = [a] * {2 if operation in ("add", "matmul") else 1}
            why = be.explain("{operation}", *operands, device=device)
            assert why.device == "cpu" and 0 < why.cpu_seconds < why.gpu_seconds
            assert "CPU" in repr(why) and "GPU" in repr(why)
        print(a.sum())
    """
    assert run_python(script) == "900.0\n"


def test_a_large_product_goes_to_a_started_gpu(any_gpu):
    a = np.ones((6000, 6000), "f4")
    be.sum(a[0], device="gpu")
    why = be.explain("matmul", a, a)
    assert (why.device, why.gpu_seconds < why.cpu_seconds) == ("gpu:0", True)


def test_calibrate_stores_a_profile_and_a_bad_one_stops_no_job(command, tmp_path):
    env = {"XDG_CACHE_HOME": str(tmp_path)}
    path = tmp_path / "breakeven/profile.json"
    (tmp_path / "a").write_text("1 2 3\n")

    def rates():
        done = command("sum", "a", "--explain", env=env)
        assert done.stdout == "6\n"
        return done.stderr

    assert "there is no profile" in rates()
    assert "GB/s" in command("calibrate", env=env).stdout
    text = path.read_text()
    assert json.loads(text)["profile"] == 1
    assert bool(json.loads(text)["gpus"]) == (not be.devices().no_gpu_reason)
    for gpu in json.loads(text)["gpus"]:
        assert gpu["fuses_planes"] == bool(re.search("H[128]00|H20", gpu["name"]))
    assert f"measured, in {path}" in " ".join(rates().split())

    for changed, message in [
        (text[: len(text) // 2], "damaged"),
        ("[]", "damaged"),
        ("", "damaged"),
        (text.replace('"profile": 1', '"profile": 99'), "version 99"),
        (text.replace('"memory": ', '"memory": -'), "'memory' cannot be"),
        (text.replace('"name": "', '"name": "Other '), "other hardware"),
        (text.replace('"threads": ', '"threads": 9'), "other threads"),
    ]:
        path.write_text(changed)
        assert message in rates()
    path.unlink()
    path.mkdir()
    assert "estimated" in rates()
    assert "cannot write" in command("calibrate", env=env, status=2).stderr
