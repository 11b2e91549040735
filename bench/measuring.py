"""How far breakeven's own measurements and predictions can be trusted."""

import csv
import json
import shutil
import statistics
import subprocess
from typing import Any

import breakeven as be
from harness import show_time


def results_of(*arguments: str) -> Any:
    done = subprocess.run(["breakeven", *arguments, "--json", "-"], capture_output=True, check=True)
    return json.loads(done.stdout)["results"]


def against_nsight(operation: str, size: str) -> None:
    arguments = ["tune", operation, "--size", size, "--budget", "0.5"]
    ours = results_of(*arguments)[0]  # the first launches are of this setting
    flags = "--csv --clock-control none --metrics gpu__time_duration.sum --print-units base"
    filters = "--kernel-name regex:textbook --launch-count 2 --kill yes"
    profiled = subprocess.run(
        ["ncu", *flags.split(), *filters.split(), "breakeven", *arguments],
        capture_output=True,
        text=True,
    )
    lines = [line for line in profiled.stdout.splitlines() if line.startswith('"')]
    theirs = 1e-9 * statistics.median(
        float(row["Metric Value"].replace(",", "")) for row in csv.DictReader(lines)
    )
    error = ours["seconds"]["median"] / theirs - 1
    print(
        f"  {operation} {size:<8} events {show_time(ours['seconds']['median'])},",
        f"Nsight Compute {show_time(theirs)}",
        f"{error:+.1%}",
        "met" if abs(error) <= 0.05 else "MISSED",
    )


def ties_of_experiment_1() -> None:
    runs = [
        {
            (r["shape"][0], r["launch"]["block"][0], r["launch"]["per_thread"]): r
            for r in be.compare(experiment=1)
        }
        for _ in range(5)
    ]
    winners = [key for key, result in runs[0].items() if result["rank"] == "best"]
    is_stable = all(run[key]["rank"] != "slower" for run in runs for key in winners)
    print(
        f"  five runs keep the first winners {winners} among the ties:",
        "met" if is_stable else "MISSED",
    )
    is_apart = all(
        run[2**28, 128, 1]["seconds"]["low"] > 1.01 * run[2**28, 256, 1]["seconds"]["high"]
        for run in runs
    )
    print("  at 2^28, blocks of 128 and 256 are never tied:", "met" if is_apart else "MISSED")


def prediction_error() -> None:
    print("  predicted over measured, --profile h100: data there, pinned, ordinary memory")
    cases = [
        (name, size, "float32") for name in ("add", "sum") for size in (10**4, 10**6, 10**7, 10**8)
    ]
    cases += [("matmul", n, dtype) for dtype in ("float32", "int32") for n in (256, 1024, 4096)]
    for operation, size, dtype in cases:
        times = [
            [
                r["seconds"]["median"]
                for r in be.compare(
                    operation, size=size, dtype=dtype, profile=profile, budget=budget
                )
                if r["variant"] == "breakeven" and r["device"] == "gpu" and "size" not in r
            ]
            for profile, budget in (("h100", 0.01), ("", 0.8))
        ]
        cells = (
            f"{guess / truth:5.2f} of {show_time(truth)}"
            for guess, truth in zip(*times, strict=True)
        )
        print(f"  {operation:<7}{size:>10} {dtype:<8}", "  ".join(cells), flush=True)


def on_gpu() -> None:
    if shutil.which("ncu"):
        for operation, size in [("add", "3e7"), ("add", "2^27"), ("matmul", "1024")]:
            against_nsight(operation, size)
    ties_of_experiment_1()
    prediction_error()


def on_cpu() -> None:
    """All of these are about a GPU."""
