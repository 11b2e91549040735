"""Reading and writing 4000 x 4000 matrices, against NumPy, pandas, pyarrow, SciPy and fprintf."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import breakeven as be
import numpy as np
import pandas
import pyarrow.csv
import scipy
from harness import medians, native_peer, report

N = 4000


def peak_bytes(path: Path) -> int:
    """What reading adds to a new process's peak memory."""
    peak = "int([line for line in open('/proc/self/status') if 'VmHWM' in line][0].split()[1])"
    code = f"import breakeven, sys; old = {peak}; breakeven.load(sys.argv[1]); print({peak} - old)"
    return 1024 * int(subprocess.check_output([sys.executable, "-c", code, path]))


def against(case: str, path: Path, a: Any, ratio: float, peers: dict[str, Any]) -> None:
    assert (be.load(path) == a).all()
    ours, *theirs = medians(lambda: be.load(path), *peers.values(), pause=0.05)
    memory = f"memory {peak_bytes(path) / (path.stat().st_size + 2 * a.nbytes):.0%} of the limit"
    report(
        f"read {case}, {a.dtype}",
        ours,
        list(peers)[theirs.index(min(theirs))],
        min(theirs),
        ratio=ratio,
        note=memory,
    )


def read_text(path: Path, a: Any, delimiter: str) -> None:
    be.save(path.with_suffix(".csv"), a)
    path.write_text(path.with_suffix(".csv").read_text().replace(",", delimiter))
    # pyarrow's default blocks are far too small for rows this long.
    reading = pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=2**23)
    peers = {
        "NumPy": lambda: np.loadtxt(path, a.dtype, delimiter=delimiter),
        "pandas": lambda: pandas.read_csv(path, sep=delimiter, header=None, dtype=a.dtype),
        "pyarrow": lambda: pyarrow.csv.read_csv(
            path, reading, pyarrow.csv.ParseOptions(delimiter=delimiter)
        ),
    }
    against("CSV" if delimiter == "," else "text", path, a, 3 if a.dtype.kind == "i" else 2, peers)


def read_market(path: Path, a: Any, layout: str) -> None:
    scipy.io.mmwrite(path, a if layout == "array" else scipy.sparse.coo_array(a))
    against(
        f"Matrix Market {layout}",
        path,
        a,
        2 if a.dtype.kind == "i" else 1,
        {"SciPy": lambda: scipy.io.mmread(path)},
    )


def write_text(path: Path, a: Any) -> None:
    fprintf = getattr(native_peer("fprintf_peer.cpp"), f"write_{a.dtype}")
    times = []
    for write in [
        lambda: be.save(path, a),
        lambda: fprintf(bytes(path), a.ctypes, ctypes.c_int64(N)),
    ]:
        times += medians(write, before=lambda: path.unlink(missing_ok=True))
        assert (be.load(path) == a).all()
    report(f"write text, {a.dtype}", times[0], "fprintf", times[1], ratio=5)


def whole_process(path: Path) -> None:
    path.write_text("1 2 3\n4 5 6\n7 8 9\n")
    (ours,) = medians(
        lambda: subprocess.run(["breakeven", "matmul", path, path], capture_output=True, check=True)
    )
    report("the command on two 3 x 3 files", ours, "limit", 0.03)


def on_cpu() -> None:
    rng = np.random.default_rng()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.txt"
        whole_process(path)
        for a in (rng.integers(-(10**5), 10**5, (N, N)), rng.standard_normal((N, N))):
            for delimiter in ", ":
                read_text(path, a, delimiter)
            for layout in ("array", "coordinate"):
                read_market(path.with_suffix(".mtx"), a, layout)
            write_text(path, a)


def on_gpu() -> None:
    """Files are the CPU's work."""
