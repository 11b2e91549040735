"""Whole programs: `tune -- COMMAND`, `tune FILE --run` and `trace`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import breakeven as be
import pytest

PROGRAMS = Path(__file__).parents[2] / "examples/programs"
HEAD = f"""
#include "{PROGRAMS}/common.cuh"
#define I (blockIdx.x * blockDim.x + threadIdx.x)
"""
needs_cuda_build = pytest.mark.skipif(
    "without CUDA" in (be.devices().no_gpu_reason or ""), reason="needs a build with CUDA"
)


@pytest.fixture
def ask(command, tmp_path, gpu, _nvcc):
    """The report, once it is known that no recording is left."""

    def run(question, *arguments, status=0):
        (tmp_path / "tmp").mkdir(exist_ok=True)
        env = {"TMPDIR": str(tmp_path / "tmp")}
        done = command(question, "--json", "-", *arguments, env=env, status=status)
        assert not list(tmp_path.glob("tmp/breakeven*"))
        report = json.loads(done.stdout)
        report["errors"] = done.stderr
        report["verdicts"] = {s["title"].split(":")[0]: s["verdict"] for s in report["sections"]}
        report["launches"] = [each for each in report["results"] if "launch" in each]
        return report

    return run


@pytest.fixture
def written(tmp_path):
    def write(code):
        (tmp_path / "a program's.cu").write_text(HEAD + code)
        return "a program's.cu"

    return write


@pytest.mark.parametrize(
    ("name", "least"), [("sparse_product", 10), ("convolution", 51), ("gelu", 40)]
)
def test_every_block_of_a_free_kernel_is_verified(ask, name, least):
    report = ask("tune", PROGRAMS / f"{name}.cu", "--run")
    assert "the first entry is" in report["errors"]
    assert len(report["launches"]) >= least
    assert all(each["verified"] for each in report["launches"])
    assert "Its kernels take" in report["sections"][-1]["verdict"]


def test_a_macro_that_fixes_the_block_is_suggested_and_then_swept(ask):
    report = ask("tune", PROGRAMS / "tiled_product.cu", "--run")
    assert "Its block is fixed at 8 x 8" in report["verdicts"]["tiled_product"]
    assert "--param TILE=4,16" in report["verdicts"]["tiled_product"]
    assert len(report["launches"]) == 1

    report = ask("tune", PROGRAMS / "tiled_product.cu", "--run", "--param", "TILE=16,24,64,x")
    tiles = {each["launch"]["parameters"].get("TILE"): each for each in report["launches"]}
    assert (tiles["16"]["verified"], tiles["16"]["launch"]["block"]) == (True, [16, 16, 1])
    assert [tiles[tile]["verified"] for tile in ("24", "64", "x")] == [False] * 3
    assert "does not compile" in tiles["x"]["fault"]


def test_a_reduction_in_two_kernels(ask):
    report = ask("tune", PROGRAMS / "reduction.cu", "--run")
    assert "depends on its grid" in report["verdicts"]["sum_blocks"]
    last = {e["launch"]["block"][0]: e for e in report["launches"] if e["op"] == "sum_partial"}
    assert {tuple(each["launch"]["grid"]) for each in last.values()} == {(1, 1, 1)}
    assert (last[1024]["verified"], last[192]["verified"]) == (True, False)


@pytest.mark.usefixtures("cupy")
def test_a_script_in_a_child_process(ask):
    script = PROGRAMS / "transpose.py"
    report = ask(
        "tune",
        "--kernel",
        "transpose",
        "--",
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        sys.executable,
        script,
    )
    assert "the second entry is 4096" in report["errors"]
    assert [each["verified"] for each in report["launches"]] == [True] * 51


@pytest.mark.usefixtures("torch")
def test_arrays_that_share_an_allocation(ask):
    script = """if True:
        import cupy, torch
        x = torch.rand(100_001, device="cuda", dtype=torch.half)
        y, after = torch.empty_like(x), torch.ones_like(x)
        code = '''#include <cuda_fp16.h>
            extern "C" __global__ void twice(half* x, half* y, int n) {
              int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = x[i] + x[i]; }'''
        for _ in range(5):
            cupy.RawKernel(code, "twice")((391,), (256,), (x.data_ptr(), y.data_ptr(), 100_001))
        assert torch.equal(y, 2 * x)
    """
    report = ask("tune", "--kernel", "twice", "--", sys.executable, "-c", script)
    assert [each["verified"] for each in report["launches"]] == [True] * 10


def test_what_is_wrong_with_a_kernel_is_said_and_the_rest_goes_on(ask, written):
    source = written("""
        __device__ void pause() { for (long long end = clock64() + 200000; clock64() < end;) {} }
        __global__ void racy(int* out, int* next) { pause(); out[atomicAdd(next, 1) % 9000] = I; }
        __global__ void overrun(float* out) { pause(); out[I] = I; }
        __global__ void zeros(float* out) { pause(); if (I < 1000) out[I] = 0; }
        __global__ void together(float* out) { pause(); out[I] = 1; }
        __global__ void in_graph(float* out) { pause(); out[I] = 2; }
        __global__ void sums(const float* x, float* out) {
          pause(); if (I < 99999) atomicAdd(out, x[I]); }
        int main() {
          float* out = on_gpu<float>(1000);
          racy<<<900, 128>>>(on_gpu<int>(9000), on_gpu(std::vector<int>(1)));
          overrun<<<4, 256>>>(out);
          zeros<<<4, 256>>>(out);
          void* arguments[] = {&out};
          check(cudaLaunchCooperativeKernel((void*)together, 2, 64, arguments));
          cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t ready;
          check(cudaStreamCreate(&stream));
          check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
          in_graph<<<2, 64, 0, stream>>>(out);
          check(cudaStreamEndCapture(stream, &graph));
          check(cudaGraphInstantiate(&ready, graph));
          check(cudaGraphLaunch(ready, stream));
          sums<<<391, 256>>>(on_gpu(random_floats(99999)), on_gpu(std::vector<float>(1)));
          print_first(out);
          return 3;
        }""")
    report = ask("tune", source, "--run")
    assert "the first entry is 2" in report["errors"]
    for kernel, words in {
        "racy": "it races",
        "overrun": "overruns: it writes 24 entries",
        "zeros": "too trivial",
        "together": "cannot be replayed, because its blocks cooperate",
        "in_graph": "CUDA graph",
        "sums": "For sums, ",
    }.items():
        assert words in report["verdicts"][kernel]
    assert report["sections"][-1]["notes"][0] == "The program failed: exit status 3."


def test_a_block_that_crashes_or_hangs_costs_one_setting(ask, written):
    source = written("""
        __global__ void touchy(float* out) {
          if (blockDim.x == 64) for (long long end = clock64() + 6000000000; clock64() < end;) {}
          if (I < 4096) out[blockDim.x == 32 ? 1L << 36 : I] = I; }
        int main() { float* out; check(cudaMallocManaged(&out, 4 * 4096));
          touchy<<<16, 256>>>(out); print_first(out); }""")
    blocks = {e["launch"]["block"][0]: e for e in ask("tune", source, "--run")["launches"]}
    assert "was stopped" in blocks.pop(64)["fault"]
    assert "illegal address" in blocks.pop(32)["fault"]
    assert [each["verified"] for each in blocks.values()] == [True] * 8


def test_trace_finds_what_a_careless_program_wastes(ask, tmp_path):
    subprocess.run(["nvcc", PROGRAMS / "careless.cu", "-o", tmp_path / "careless"], check=True)
    report = ask("trace", "--html", "page.html", "--", "./careless")
    rows = {each["op"]: each for each in report["results"]}
    assert (rows["relax"]["count"], rows["upload"]["count"]) == (20 * 1024, 40)
    assert rows["download"]["bytes"] == 20 * 2**26
    shares = [each["share"] for each in report["results"] if each["op"] != "relax"]
    assert sum(shares) == pytest.approx(1)
    changes = " ".join(each["change"] for each in report["sections"][0]["savings"])
    for words in ("19 times an array is down", "19 times an array is up", "38 alloc", "pinned"):
        assert words in changes
    phases = {span["phase"] for span in report["sections"][0]["timeline"]}
    assert phases >= {"start-up", "allocation", "upload", "kernels", "download"}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_recording_and_no_program(gpu, tmp_path, ending):
    asked = subprocess.Popen(
        ["breakeven", "tune", "--", "sh", "-c", "echo $$; exec sleep 60"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
    )
    program = int(asked.stderr.readline())
    assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [0o700]
    start = time.monotonic()
    asked.send_signal(ending)
    assert (asked.wait(), list(tmp_path.iterdir())) == (-ending, [])
    assert time.monotonic() - start < 30
    assert not Path(f"/proc/{program}").exists()


def test_programs_that_give_nothing_to_observe(gpu, command):
    assert "launched no kernel" in command("tune", "--", "true", status=1).stderr
    assert "never used CUDA, and failed" in command("trace", "--", "false", status=1).stderr
    assert "cannot start ./absent" in command("trace", "--", "./absent", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune", "or -- and a program"),
        ("trace ./program", "after --"),
        ("tune file.cu -- ./program", "either"),
        ("tune --run", "either"),
        ("tune --block 64 -- ./program", "--block does not apply"),
        ("tune --param N=1,2 -- ./program", "need the source"),
        ("trace --html ./program -- ./program", "same place"),
    ],
)
def test_misuse_is_named(command, arguments, message):
    assert message in command(*arguments.split(), status=2).stderr


@needs_cuda_build
@pytest.mark.parametrize("question", ["tune", "trace"])
def test_nothing_runs_under_another_profiler_or_without_a_gpu(command, tmp_path, question):
    for env, message in [
        ({"CUDA_INJECTION64_PATH": "/no/other.so"}, "another profiler"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "no GPU"),
    ]:
        assert message in command(question, "--", "touch", "ran", env=env, status=1).stderr
    assert not (tmp_path / "ran").exists()
