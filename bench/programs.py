"""What recording and tracing cost a program."""

import json
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from harness import medians, report

HERE = Path(__file__).parent


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def against_nsight_compute(program: Path) -> None:
    results = json.loads(run("breakeven", "trace", "--json", "-", "--", program, "5"))["results"]
    flags = ["--clock-control", "none", "--cache-control", "none", "--print-units", "base"]
    profiled = subprocess.run(
        ["ncu", "--metrics", "gpu__time_duration.sum", *flags, program, "5"],
        capture_output=True,
        text=True,
    ).stdout
    times = re.findall(r"^  (\w+)\(.*?duration\.sum +\w+ +([\d,]+)", profiled, re.M | re.S)
    for result in results:
        theirs = [int(ns.replace(",", "")) / 1e9 for name, ns in times if name == result["op"]]
        if theirs:
            ours = result["seconds"]["median"]
            print(f"  {result['op']:<44}{ours / sum(theirs) - 1:+.2%} from Nsight Compute's time")


def on_gpu() -> None:
    with tempfile.TemporaryDirectory() as folder:
        three, careless = Path(folder, "three"), Path(folder, "careless")
        run("nvcc", "-arch=native", HERE / "three_kernels.cu", "-o", three)
        run("nvcc", "-arch=native", HERE.parent / "examples/programs/careless.cu", "-o", careless)

        alone, tuned = medians(
            partial(run, three), partial(run, "breakeven", "tune", "--", three), rounds=1
        )
        report("tune: three kernels, 1 GiB", tuned, "alone", alone, slack=15)
        for name, *command in [("long kernels", three, "500"), ("tiny launches", careless)]:
            traced = partial(run, "breakeven", "trace", "--json", "-", "--", *command)
            shares = [each for each in json.loads(traced())["results"] if "goes" in each["table"]]
            (alone,) = medians(partial(run, *command), rounds=1)
            seconds = sum(each["seconds"]["median"] for each in shares)
            report(f"under trace: {name}", seconds, "alone", alone, ratio=1 / 1.05, slack=0.3)
        if shutil.which("ncu"):
            against_nsight_compute(three)


def on_cpu() -> None:
    """A program without a GPU has nothing to observe."""
