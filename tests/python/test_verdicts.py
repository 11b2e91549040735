"""A verdict claims no more than was measured."""

import json
import subprocess
import sys

import breakeven as be
import pytest
from kernel_support import ADD, I

TWIN = "void twin(float* a, float* b, float* c, int n) { for (int i = 0; i < n; ++i) c[i] = a[i] + b[i]; }"


@pytest.fixture
def background():
    """Starts Python scripts, each of which prints a line when it is at work."""
    started = []

    def start(code):
        started.append(subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE))
        started[-1].stdout.readline()

    yield start
    for process in started:
        process.kill()
        process.communicate()


SPIN = "import time; print(flush=True); end = time.time() + 60\nwhile time.time() < end: %s"


def test_a_busy_machine_is_named(background):
    for _ in range(2 * be.devices().cpu.cores):
        background(SPIN % "pass")
    (section,) = be.compare("add", size=1e5, profile="h100", budget=0.5).sections
    assert section["busy"]
    assert "busy" in section["verdict"]


def test_a_busy_gpu_is_named(cupy, background):
    background("import cupy; a = cupy.ones((9999, 9999)); a @ a; " + SPIN % "(a @ a)[0, 0].item()")
    assert "of its GPU" in be.tune("add", size=1e5, budget=0.5).verdict


def test_a_part_has_several_samples_and_the_verdict_its_baseline():
    report = be.compare("matmul", size=5000, dtype="f8", profile="h100", budget=0.5)
    parts = [each for each in report if each["device"] == "cpu" and each["predicted"]]
    assert parts
    assert all(each["seconds"]["samples"] >= 3 and each["verified"] for each in parts)
    assert "on all cores of the CPU" in report.verdict


@pytest.mark.parametrize(("operation", "size"), [("add", 1e6), ("sum", 3e7), ("matmul", 700)])
def test_no_share_passes_its_ceiling(device, operation, size):
    report = be.compare(operation, size=size, device=device, budget=3)
    shares = [each["ceiling"]["share"] for each in report if "ceiling" in each]
    assert shares or report.sections[0]["busy"]
    assert all(0 < share <= 1 for share in shares)


def test_a_budget_that_cannot_hold_says_so_first(command):
    done = command("compare", "--budget", 0.01, "--device", "cpu", "--json", "-")
    assert done.stderr.startswith("The budget of 0.01 s cannot hold: ")
    ending = " ".join(done.stderr.rpartition("The verdicts\n")[2].split())
    sections = json.loads(done.stdout)["sections"]
    assert len(sections) == 6
    assert all(section["verdict"] in ending for section in sections)


@pytest.mark.usefixtures("_nvcc")
def test_a_baseline_on_one_core_is_named_and_bounded():
    verdict = be.compare(ADD + TWIN, cpu="twin", size=1e6, profile="h100", budget=3).verdict
    assert "as fast as twin on one core" in verdict
    assert f"On all cores ({be.devices().cpu.cores}), twin could at best take" in verdict


@pytest.mark.usefixtures("_nvcc")
def test_a_prediction_counts_the_arithmetic():
    def predictions(limit):
        step = f"float x = a[i]; for (int j = 0; {limit}; ++j) x = x * 0.5f + 1; a[i] = x;"
        source = f"""__global__ void k(float* a, int n) {{ {I} if (i < n) {{ {step} }} }}
            void twin(float* a, int n) {{ for (int i = 0; i < n; ++i) a[i] = 2; }}"""
        report = be.compare(source, cpu="twin", size=1e6, profile="h100", budget=3)
        return [r["seconds"] for r in report if r["includes"] == "kernel" and "size" not in r]

    assert predictions("j < 1000")[0]["low"] > 1e9 / 33.5e12
    assert predictions("x < 1.999f") == []


@pytest.mark.usefixtures("_nvcc")
def test_what_nothing_checked_is_neither_verified_nor_best(gpu):
    zeros = f"__global__ void k(float* c, int n) {{ {I} if (i < n) c[i] = 0; }}"
    for report in (
        be.tune(ADD, size=999, block=256),
        be.tune(zeros, size=999, block=[64, 256]),
        be.compare(ADD, size=999, block=256, budget=5),
    ):
        assert report.best is None
        assert not any(each["verified"] for each in report)
        assert "nothing has checked its result" in " ".join(repr(report).split())
