"""Running a user's code in the worker: results, crashes, time-outs and interruptions."""

import json
import os
import shlex
import signal
import subprocess
import time

import breakeven as be
import numpy as np
import pytest
from kernel_support import ADD, EXAMPLES, I

pytestmark = pytest.mark.usefixtures("_nvcc")

TWIN = "void twin(float* a, float* b, float* c, int n) { %s for (int i = 0; i < n; ++i) c[i] = a[i] + b[i]; }\n"
HEADERS = "#include <cstdio>\n#include <cstdlib>\n#include <unistd.h>\n"


def faults(report):
    return {r["launch"]["block"][0]: r.get("fault", "") for r in report if "launch" in r}


def test_without_a_gpu_the_cpu_function_runs(command, tmp_path):
    (tmp_path / "k.cu").write_text(HEADERS + ADD + TWIN % 'puts("noise"); fflush(stdout);')
    done = command(
        "compare",
        "k.cu",
        "--cpu",
        "twin",
        "--size",
        5000,
        "--profile",
        "h100",
        "--budget",
        3,
        "--json",
        "-",
    )
    report = json.loads(done.stdout)
    assert [report["results"][0][key] for key in ("variant", "shape", "verified")] == [
        "twin",
        [5000],
        False,
    ]
    assert all(each["predicted"] for each in report["results"] if each["device"] == "gpu")
    assert len(report["sections"][0]["break_even"]) == 3
    assert (
        "--list needs none"
        in command("tune", "k.cu", status=1, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("*(volatile int*)0 = 1;", "twin crashed: Segmentation fault"),
        ("throw 1;", "twin crashed: Aborted"),
        ("exit(0);", "twin crashed: it called exit"),
        ("sleep(20);", "twin was stopped after 0.3 s"),
    ],
)
def test_a_cpu_function_that_fails(command, tmp_path, code, message):
    (tmp_path / "k.cu").write_text(HEADERS + ADD + TWIN % code)
    (tmp_path / "temporary").mkdir()
    done = command(
        "compare",
        "k.cu",
        "--cpu",
        "twin",
        "--size",
        99,
        "--timeout",
        0.3,
        "--device",
        "cpu",
        status=1,
        env={"TMPDIR": str(tmp_path / "temporary")},
    )
    assert message in done.stderr
    assert not list((tmp_path / "temporary").iterdir())


def test_a_crash_at_another_size_costs_only_the_sweep():
    report = be.compare(
        HEADERS + ADD + TWIN % "if (n > 2000) abort();", cpu="twin", size=99, device="cpu", budget=5
    )
    assert report[0]["seconds"]["median"] > 0
    assert "at another size the code crashed: Aborted" in report.sections[0]["notes"][-1]


def run_example(command, name, *more):
    _, _, *arguments = shlex.split((EXAMPLES / name).read_text().splitlines()[0])
    arguments[1] = EXAMPLES / name
    return json.loads(command(*arguments, *more, "--json", "-").stdout)


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.cu")))
def test_examples_are_understood(command, name):
    assert run_example(command, name, "--list")["sections"][0]["verdict"].endswith(
        "settings to try."
    )


@pytest.mark.parametrize(
    ("name", "wrong_blocks"),
    [
        ("add.cu", set()),
        ("increment.cu", {96, 192, 384, 768}),
        ("product.cu", set()),
        ("row_product.cu", set()),
        ("tiled_product.cu", set()),
        ("reduction.cu", {96, 192, 384, 768}),
        ("stencil.cu", set()),
    ],
)
def test_examples_run(command, gpu, name, wrong_blocks):
    report = run_example(command, name)
    (section,) = report["sections"]
    assert {block for block, fault in faults(report["results"]).items() if fault} == wrong_blocks
    assert all(each["verified"] or "fault" in each for each in report["results"])
    assert "<<<" in section["launch_line"]
    assert bool(section["break_even"]) == (name in ("add.cu", "stencil.cu"))
    if name == "increment.cu":
        assert "values[1031423], and the length is 1,031,168" in faults(report["results"])[384]
        assert "divide the size are safe: 32, 64, 128, 256, 512, 1024" in section["notes"][0]


def test_every_way_to_fail_is_told_and_none_wins(gpu):
    # The spin reads the one clock that all multiprocessors share.
    source = f"""
        __device__ long long nanoseconds() {{
          long long now;
          asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
          return now;
        }}
        __global__ void k(const int* a, int* c, int n) {{
          {I}
          if (i >= n || (blockDim.x == 32 && i == 77)) return;
          c[i] = a[i] + (blockDim.x == 64 && i == 5);
          if (blockDim.x == 96 && i == 500) c[i] = a[n];
          if (blockDim.x == 160 && i == 500) c[n] = 0;
          if (blockDim.x == 192) __trap();
          if (blockDim.x == 224 && i == 0) for (auto start = nanoseconds(); nanoseconds() - start < 8e9;) {{}}
        }}
        void twin(const int* a, int* c, int n) {{ for (int i = 0; i < n; ++i) c[i] = a[i]; }}
    """
    blocks = [32, 64, 96, 128, 160, 192, 224, 256, 2048]
    report = be.tune(
        source,
        cpu="twin",
        size=1001,
        block=blocks,
        timeout=5,
        args={"a": "len:n", "c": "len:n"},
        budget=60,
    )
    expected = [
        "c[77] is unwritten",
        "c[5] is",
        "outside its buffers",
        "",
        "outside its buffers",
        "crashed",
        "stopped after 5 s",
        "",
        "at most 1024 threads",
    ]
    for block, words in zip(blocks, expected, strict=True):
        assert words in faults(report)[block]
        assert bool(words) == bool(faults(report)[block])
    assert report.best["launch"]["block"][0] in (128, 256)


def test_agreement_outlives_a_crash_and_prefers_the_fullest_result(gpu):
    source = f"""__global__ void k(float* c, int n) {{
        {I} if (blockDim.x == 64) __trap(); if (i < n - (blockDim.x > 128)) c[i] = i; }}"""
    report = be.tune(
        source,
        size=999,
        block=[256, 32, 64, 512, 128, 1024],
        args={"c": "len:n"},
        grid="ceil(n/block.x)",
    )
    assert {block for block, fault in faults(report).items() if not fault} == {32, 128}
    assert "c[998] is unwritten" in faults(report)[256]
    lone = be.tune(
        f"__global__ void k(int* c, int n) {{ {I} if (i < n) c[i] = blockDim.x; }}",
        size=99,
        block=[32, 64],
    )
    assert (lone.failed, lone.best) == (True, None)


def test_arrays_and_expected_values(gpu, rng):
    a, b = rng.standard_normal((2, 3000), "f4")
    c = np.zeros_like(a)
    report = be.tune(ADD, a, b, c, np.int32(3000), expect={"c": a + b}, block=[128, 256])
    assert report.sections[0]["launch_line"].startswith("add<<<(n + ")
    assert not c.any()
    assert be.tune(ADD, a, b, expect={"c": a - b}, block=256).failed
    alone = be.compare(ADD, a, b, block=[64, 256], budget=4)
    assert {each["includes"] for each in alone if each["verified"]} == {
        "kernel",
        "resident",
        "pinned",
        "ordinary",
    }


def test_a_parameter_that_does_not_compile_is_skipped(gpu):
    report = be.tune(
        "static_assert(BAD != 1);\n" + ADD.replace("a[i]", "a[i] + 0 * BAD"),
        params={"BAD": [1, 2, 3]},
        block=256,
        size=999,
    )
    assert ["does not compile" in each.get("fault", "") for each in report] == [True, False, False]
    assert "// with BAD=" in report.sections[0]["launch_line"]


def test_an_interrupted_run_resumes_unless_a_header_changes(command, gpu, tmp_path):
    (tmp_path / "pause.h").write_text("#define CYCLES 3e8")
    (tmp_path / "k.cu").write_text(
        '#include "pause.h"\n'
        + ADD.replace("if (", "for (auto t = clock64(); clock64() - t < CYCLES;) {} if (")
    )
    arguments = [
        "tune",
        "k.cu",
        "--size",
        "64",
        "--block",
        "32,64,96,128,160,192",
        "--arg",
        "a=len:n",
        "--arg",
        "b=len:n",
        "--arg",
        "c=len:n",
        "--grid",
        "2",
    ]
    env = {"XDG_CACHE_HOME": str(tmp_path)}

    def journals():
        return list(tmp_path.glob("breakeven/tuning/*"))

    with subprocess.Popen(
        ["breakeven", *arguments], cwd=tmp_path, env={**os.environ, **env}
    ) as run:
        while run.poll() is None and not any(
            path.read_text().count('"journal":1') >= 2 for path in journals()
        ):
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
    assert run.returncode == -signal.SIGINT
    (tmp_path / "pause.h").write_text("#define CYCLES 3e3")
    assert "Resumed" not in command(*arguments, env=env).stdout
    (tmp_path / "pause.h").write_text("#define CYCLES 3e8")
    assert "Resumed with" in command(*arguments, env=env).stdout
    assert not journals()
