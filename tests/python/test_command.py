"""The breakeven command, run as a user would."""

import json
import os
import pty
import resource
import signal
import subprocess

import numpy as np
import pytest

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
PRODUCT = "2 2\n58 64 \n139 154 \n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "matrix_A.txt").write_text("2 3\n1 2 3\n4 5 6\n")
    (tmp_path / "matrix_B.txt").write_text("3 2 7 8 9\n10\t11 12")
    (tmp_path / "a").write_text("1 2 3\n4 5 6\n")
    (tmp_path / "b").write_text("7 8\n9 10\n11 12\n")
    return tmp_path


def test_the_classic_files(command, files, device):
    assert command("matmul", "--device", device).stdout == ""
    assert (files / "result.txt").read_bytes() == PRODUCT.encode()


def test_named_files_go_to_standard_output_or_a_file(command, files):
    assert command("matmul", "a", "b").stdout == PRODUCT
    assert command("matmul", "-", "b", input="1 2 3\n4 5 6").stdout == PRODUCT
    assert command("matmul", "a", "b", "-o", "/dev/stdout").stdout == PRODUCT
    assert command("matmul", "a", "b", "-o", "a").stdout == ""
    assert (files / "a").read_text() == PRODUCT
    assert not (files / "result.txt").exists()


def test_integers_are_int64_and_exact(command, files):
    (files / "big").write_text(f"{2**62 + 1}")
    (files / "one").write_text("-1")
    assert command("matmul", "big", "one").stdout == f"1 1\n{-(2**62) - 1} \n"
    assert (
        f"entry (0, 0) is {(2**62 + 1) ** 2}," in command("matmul", "big", "big", status=1).stderr
    )
    assert command("matmul", "big", "big", "--overflow", "wrap").stdout == f"1 1\n{-(2**63) + 1} \n"
    assert "does not fit int8" in command("matmul", "a", "b", "--dtype", "int8", status=1).stderr


def test_add_increment_and_sum(command, files, device):
    def run(*arguments):
        return command(*arguments, "--device", device).stdout

    (files / "row").write_text("10 20 30\n")
    assert run("add", "a", "row") == "2 3\n11 22 33 \n14 25 36 \n"
    assert run("increment", "row") == "1 3\n11 21 31 \n"
    assert run("increment", "row", "--by", "-0.5") == "1 3\n9.5 19.5 29.5 \n"
    assert run("sum", "a") == "21\n"
    assert run("sum", "a", "--axis", "1") == "2 1\n6 \n15 \n"
    assert run("sum", "a", "--axis", "0", "--dtype", "float32") == "1 3\n5.0 7.0 9.0 \n"
    assert f"is {2**63 + 9}," in command("increment", "row", "--by", 2**63 - 1, status=1).stderr
    assert (files / "row").read_text() == "10 20 30\n"


@pytest.mark.parametrize("arguments", [["add", "a", "a"], ["increment", "a"], ["sum", "a"]])
def test_every_operation_compares_and_explains(command, files, arguments):
    done = command(*arguments, "--compare", "--explain", "--budget", "0.1")
    assert done.stdout == command(*arguments).stdout
    assert "verified" in done.stderr
    assert "predicted: CPU" in done.stderr


def test_reals(command, files):
    (files / "reals").write_text("0.5 1e1 -.25\n")
    assert command("matmul", "reals", "b").stdout == "1 2\n90.75 101.0 \n"


def test_an_existing_output_survives_failures(command, files):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    (files / "result.txt").write_text("precious")
    before = sorted(files.iterdir())
    command("matmul", "--dtype", "int8", status=1)
    assert "cannot write result.txt" in command("matmul", status=2, preexec_fn=fill_disk).stderr
    assert (files / "result.txt").read_text() == "precious"
    assert sorted(files.iterdir()) == before


def test_an_output_keeps_its_link_and_its_mode(command, files):
    (files / "private").touch(0o600)
    (files / "link").symlink_to("private")
    command("matmul", "-o", "link")
    assert (files / "link").is_symlink()
    assert (files / "private").read_text() == PRODUCT
    assert (files / "private").stat().st_mode & 0o777 == 0o600


def test_a_terminal_gets_a_summary_of_a_large_result(files):
    np.savetxt(files / "wide", np.arange(900).reshape(30, 30), fmt="%d")
    ours, theirs = pty.openpty()
    subprocess.run(["breakeven", "matmul", "wide", "wide"], cwd=files, stdout=theirs, check=True)
    lines = os.read(ours, 65536).decode().splitlines()
    assert lines[0].startswith("30 x 30, int64")
    assert lines[1].split()[:4] == ["256650", "257085", "257520", "..."]
    assert len(lines) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["matmul", "a", "a"], "A has 3 columns but B has 2 rows"),
        (["matmul", "a", "absent"], "cannot read absent: No such file"),
        (["matmul", "a", "."], "cannot read .: Is a directory"),
        (["matmul", "a"], "two files"),
        (["sum"], "one file"),
        (["add", "a", "b"], "(2, 3) and (3, 2) do not broadcast"),
        (["sum", "a", "--axis", "2"], "has no axis 2"),
        (["increment", "a", "--by", "two"], '"two" is not a number'),
        (["matmul", "-o", "nowhere/c"], "cannot write nowhere/c"),
        (["matmul", "--dtype", "int7"], "'int7'"),
        (["matmul", "--device", "fpga"], "'fpga'"),
        (["matmul", "a", "b", "--json", "-"], "same place"),
        (["matmul", "--frobnicate"], "--frobnicate"),
        (["multiply"], "multiply"),
        ([], "matmul"),
    ],
)
def test_bad_arguments(command, files, arguments, message):
    done = command(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("2 3\n1 2 3\n4 5", "6 values, but the file holds 5"),
        ("2 3\n1 2 3\n4 five 6", 'matrix_A.txt:3:3: "five" is not a number'),
        ("99999999999 99999999999\n1", "but the file holds 1"),
    ],
)
def test_bad_files(command, files, text, message):
    (files / "matrix_A.txt").write_text(text)
    assert message in command("matmul", status=2).stderr
    assert not (files / "result.txt").exists()


def test_gpu_is_refused_where_there_is_none(command, files):
    assert "no GPU: " in command("matmul", "--device", "gpu", status=1, env=NO_GPU).stderr


def test_explain_goes_to_standard_error(command, files):
    done = command("matmul", "a", "b", "--explain", "--json", "why.json")
    assert done.stdout == PRODUCT
    assert "scheme  direct" in done.stderr
    assert json.loads((files / "why.json").read_text())["explanation"]["device"] == "cpu"


def test_compare_without_a_gpu_says_why(command, files):
    done = command("matmul", "--compare", "--budget", "0.2", env=NO_GPU)
    assert "CPU, " in done.stdout
    assert "No GPU side: " in done.stdout
    assert (files / "result.txt").read_text() == PRODUCT
    assert command("matmul", "a", "b", "--compare", "--budget", "0.2", env=NO_GPU).stdout == PRODUCT


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_compare_on_both_devices(command, files, gpu, dtype):
    done = command(
        "matmul", "--compare", "--budget", "0.5", "--dtype", dtype, "--json", "times.json"
    )
    for word in ("start-up", "upload", "compute", "download", "already on the GPU", "verified"):
        assert word in done.stdout
    cpu, *_, on_gpu = json.loads((files / "times.json").read_text())["results"]
    assert (cpu["device"], on_gpu["device"]) == ("cpu", "gpu")
    assert on_gpu["verified"]
    assert set(on_gpu["phases"]) == {"start_up", "allocation", "upload", "compute", "download"}


def test_compare_as_json(command, files):
    report = json.loads(
        command("matmul", "--compare", "--budget", "0.2", "--json", "-", env=NO_GPU).stdout
    )
    assert report["schema"] == 1
    assert report["machine"]["no_gpu_reason"]
    (result,) = report["results"]
    assert (result["op"], result["dtype"], result["shape"]) == ("matmul", "int64", [2, 3, 2])
    assert (result["verified"], result["predicted"]) == (True, False)
    assert 0 < result["seconds"]["low"] <= result["seconds"]["median"] <= result["seconds"]["high"]


def test_devices_counts_the_cores_that_the_process_may_use(command):
    one_core = {min(os.sched_getaffinity(0))}
    done = command("devices", "--json", "-", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert json.loads(done.stdout)["machine"]["cpu"]["cores"] == 1
    assert "No GPU: " in command("devices", env=NO_GPU).stdout


def test_devices_describes_the_gpu(command, gpu):
    text = command("devices").stdout
    for word in ("gpu:0", "compute capability", "CUDA cores", "peak bandwidth", "1024 threads"):
        assert word in text


@pytest.mark.parametrize(
    "names",
    [
        ("lepov", "matrix_A.txt", "matrix_B.txt", "matrix_C.txt"),
        ("petrarka", "matrixA.txt", "matrixB.txt", "matrixC_C.txt"),
    ],
)
def test_public_products_equal_their_authors(command, shared, device, names):
    a, b, c = (shared / "matrices/text" / names[0] / name for name in names[1:])
    lines = command("matmul", a, b, "--device", device).stdout.splitlines()
    np.testing.assert_array_equal(np.loadtxt(lines[1:], dtype="i8"), np.loadtxt(c, dtype="i8"))
