"""compare, streams and tune, through the command and Python."""

import csv
import io
import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import breakeven as be
import numpy as np
import pytest
from support import DTYPES

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
OPERATIONS = ["add", "increment", "sum", "matmul"]


def check_results(results):
    assert results
    for result in results:
        assert {"op", "dtype", "shape", "variant", "device", "verified", "predicted"} <= set(result)
        seconds = result["seconds"]
        assert 0 < seconds["low"] <= seconds["median"] <= seconds["high"], result
        assert result["verified"] or result["predicted"]
        assert ("phases" in result) == (result["device"] == "gpu")


def check_text(text):
    assert max(map(len, text.splitlines())) <= 100
    assert "\033" not in text


def rows(report):
    return {(result["variant"], result["includes"]) for result in report if "size" not in result}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.simulated
def test_every_variant_of_every_operation_is_right(device, operation, dtype):
    size = (37, 150, 21) if operation == "matmul" else (131, 77)
    report = be.compare(operation, size=size, dtype=dtype, device=device, budget=0.02)
    check_results(report.results)
    check_text(repr(report))
    assert not report.failed
    assert {"textbook loop", "NumPy", "breakeven"} <= {variant for variant, _ in rows(report)}
    if device == "gpu":
        for variant in ("textbook kernel", "breakeven"):
            assert {(variant, start) for start in ("resident", "pinned", "ordinary")} <= rows(
                report
            )
        assert (("cuBLAS", "resident") in rows(report)) == (
            operation == "matmul" and dtype.kind == "f"
        )


@pytest.mark.simulated
def test_the_users_arrays_are_measured_and_left_alone(device, rng):
    a = rng.integers(0, 99, (60, 50), "i4").T[::-1]
    before = a.copy()
    for operation, operands in [
        ("increment", (a, -3)),
        ("matmul", (a, a.T)),
        ("add", (a, a[0] / 2)),
    ]:
        report = be.compare(operation, *operands, device=device, budget=0.05)
        check_results(report.results)
        assert report[0]["shape"][:2] == [50, 60]
    assert "textbook versions are left out" in repr(report)
    assert (a == before).all()
    with pytest.raises(OverflowError):
        be.compare("add", a, a, dtype="i1", device=device, budget=0.05)


def test_without_a_gpu_the_cpu_runs_and_the_report_says_why(command, tmp_path):
    (tmp_path / "a").write_text("1 2 3\n4 5 6\n")
    done = command(
        "compare", "add", "a", "a", "--dtype", "int16", "--budget", 0.2, "--csv", "-", env=NO_GPU
    )
    assert "No GPU side: " in done.stderr
    first = next(csv.DictReader(io.StringIO(done.stdout)))
    assert (first["dtype"], first["shape"], first["verified"]) == ("int16", "2x3", "true")
    assert 0 < float(first["seconds_median"]) < 1
    assert (
        "Only the CPU was timed"
        in command("streams", "--size", 999, "--budget", 0.1, env=NO_GPU).stdout
    )
    assert "no GPU: " in command("tune", "add", status=1, env=NO_GPU).stderr


def test_a_profile_predicts_the_gpu_and_says_so_everywhere(command):
    done = command(
        "compare", "matmul", "--size", 700, "--profile", "h100", "--budget", 1, "--json", "-"
    )
    report = json.loads(done.stdout)
    check_results(report["results"])
    check_text(done.stderr)
    on_gpu = [result for result in report["results"] if result["device"] == "gpu"]
    assert {(result["predicted"], result["verified"]) for result in on_gpu} == {(True, False)}
    (section,) = report["sections"]
    assert [found["from"] for found in section["break_even"]] == ["resident", "pinned", "ordinary"]
    assert all(each["predicted"] for each in section["speed_ups"] + section["break_even"])
    assert "(predicted)" in section["verdict"]
    assert "H100" in report["predicted_gpu"]


def test_a_sweep_that_is_short_of_time_does_not_say_never():
    def break_evens(size):
        report = be.compare("matmul", size=size, profile="h100", budget=0.001)
        return [found["text"] for found in report.sections[0]["break_even"]]

    for text in break_evens(2000) + break_evens(8):
        assert re.match("from|not up to .* where the budget", text)


def test_a_slow_baseline_is_timed_on_a_part():
    report = be.compare("matmul", size=1500, dtype="i8", device="cpu", budget=0.5)
    loop = next(result for result in report if result["variant"] == "textbook loop")
    assert (loop["predicted"], loop["verified"], loop["shape"]) == (True, True, [1500] * 3)


def test_sizes_are_cut_to_the_free_memory(any_gpu, monkeypatch):
    monkeypatch.setenv("BREAKEVEN_GPU_MEMORY", "100M")
    report = be.compare("add", size=1e12, budget=0.1)
    assert "cut from 1,000,000,000,000 to" in repr(report)
    assert report[0]["bytes"] < 100 * 2**20
    check_results(report.results)


@pytest.mark.parametrize("number", [1, 3, 5, 6])
def test_experiments(command, device, number):
    done = command(
        "compare", "--experiment", number, "--device", device, "--budget", 0.5, "--json", "-"
    )
    check_text(done.stderr)
    report = json.loads(done.stdout)
    check_results(report["results"])
    (section,) = report["sections"]
    assert section["experiment"] == number
    assert section["verdict"].endswith(".")
    if device == "gpu":
        assert {1: "occupancy", 3: "whole inputs", 5: "no wait", 6: "CUDA cores"}[
            number
        ] in done.stderr


@pytest.mark.parametrize(
    ("operation", "size"),
    [("add", 100_003), ("increment", (333, 70)), ("sum", (50, 999)), ("matmul", (65, 33, 129))],
)
def test_tune_ranks_every_setting(gpu, operation, size):
    report = be.tune(operation, size=size, dtype="i4", budget=3)
    check_results(report.results)
    check_text(repr(report))
    launches = [result["launch"] for result in report if "launch" in result]
    assert {launch["per_thread"] for launch in launches} == {1, 2, 4, 8}
    assert any(launch["block"][1] > 1 for launch in launches) == isinstance(size, tuple)
    assert all(0 < launch["occupancy"] <= 1 for launch in launches)
    assert report.best["seconds"]["median"] == min(
        r["seconds"]["median"] for r in report if "launch" in r
    )


def test_streams_sweeps_counts_memory_and_waits(any_gpu):
    report = be.streams(size=1_000_003, streams=[1, 3, 7], budget=1)
    check_results(report.results)
    tried = {(r["streams"], r["includes"], r["wait"]) for r in report if "streams" in r}
    assert {(3, "ordinary", "auto"), (7, "pinned", "block"), (1, "pinned", "yield")} <= tried
    spans = report.sections[0]["timeline"]
    assert len(spans) == 3 * (1 + 7)
    assert all(0 <= span["start"] <= span["end"] for span in spans)
    assert not be.streams(np.ones(5), np.ones(5), streams=10, wait="spin", budget=0.1).failed


def test_a_report_is_saved_and_shown_in_a_notebook(tmp_path):
    report = be.compare("sum", size=1000, device="cpu", budget=0.05)
    report.save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["results"] == list(report)
    assert "<td" in report._repr_html_()
    assert report.verdict in report._repr_html_()
    with pytest.raises(ValueError, match=r"\.csv"):
        report.save(tmp_path / "r.pdf")
    with pytest.raises(OSError, match="cannot write"):
        report.save(tmp_path / "absent/r.csv")


def test_colour_and_progress_are_for_terminals():
    ours, theirs = pty.openpty()
    arguments = [
        "breakeven",
        "compare",
        "sum",
        "--size",
        "99",
        "--budget",
        "0.1",
        "--device",
        "cpu",
    ]
    subprocess.run(
        arguments, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True
    )
    shown = os.read(ours, 65536).decode()
    assert "\033[1m" in shown
    assert "\r[" in shown


def test_the_page_draws_its_charts_offline(command, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    command(
        "compare", "add", "--size", "1e5", "--profile", "h100", "--budget", 0.5, "--html", "r.html"
    )
    flags = [
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/browser",
        "--enable-logging=stderr",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    done = subprocess.run(
        [browser, *flags, "--dump-dom", tmp_path / "r.html"],
        capture_output=True,
        text=True,
        timeout=120,
        env={**os.environ, "LD_PRELOAD": ""},  # it hangs under a sanitizer
    )
    assert "CONSOLE" not in done.stderr
    page = re.sub(r"<script>.*?</script>", "", done.stdout, flags=re.DOTALL)
    assert page.index('class="verdict') < page.index("<svg") < page.index("<table")
    assert page.count('class="js-plotly-plot"') == 2
    assert len(re.findall(r"<text[^>]*>\d+[nµm]?s<", page)) >= 4
    for words in ("Time against size", "GPU, pinned memory (predicted)", "whole trip"):
        assert re.search(rf"<text[^>]*>{re.escape(words)}", page)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "add", "--size", "lots"], '"lots" is not a whole number'),
        (["compare", "matmul", "--size", "3x4"], "MxKxN"),
        (["compare", "--size", "9"], "name an operation"),
        (["compare", "--experiment", "7"], "--experiment"),
        (["compare", "add", "--experiment", "1"], "not both"),
        (["compare", "add", "--profile", "h900"], "'h900' is neither"),
        (["compare", "add", "--budget", "0"], "--budget"),
        (["compare", "add", "--html", "no/r.html"], "cannot write"),
        (["compare", "add", "--json", "r", "--csv", "./r"], "same place"),
        (["compare", "sum", "a", "--csv", "a"], "same place"),
        (["streams", "--streams", "1,0"], "from 1 to 128"),
        (["streams", "--wait", "nap"], "'nap'"),
        (["tune"], "tune needs an operation"),
    ],
)
def test_bad_arguments(command, arguments, message):
    assert message in command(*arguments, status=2).stderr


def test_reports_keep_every_field_of_schema_one():
    def fields(tree, path=""):
        if isinstance(tree, list):
            return {field for each in tree for field in fields(each, path)}
        if not isinstance(tree, dict):
            return {path}
        return {field for key, each in tree.items() for field in fields(each, f"{path}.{key}")}

    stored = json.loads((Path(__file__).parents[1] / "stored/report-1.json").read_text())
    report = be.compare("add", size=1e4, profile="h100", budget=1)
    kept = fields({"results": report.results, "sections": report.sections})
    lost = fields({name: stored[name] for name in ("results", "sections")}) - kept
    # The stored one is of a user's kernel, on a quiet machine.
    assert all(re.search("launch|assumed|rank|notes|ceiling|warm", field) for field in lost)
