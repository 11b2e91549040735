"""Random cases, fresh on each run, beside the best peer that gives the right answer.

BREAKEVEN_SEED repeats a run, and BREAKEVEN_SECONDS sets its length on each side.
"""

import contextlib
import ctypes
import functools
import importlib
import importlib.util
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from typing import Any

import breakeven as be
import numpy as np
from harness import Work, finished, medians, show_time
from wide_cases import Case, draw, operand

SHOWN = 25
CUPY_DEPTH = 2**13
CUPY_ROWS = 2**22


@dataclass
class Outcome:
    case: Case
    ours: float
    peer: str
    theirs: float
    slack: float

    @property
    def excess(self) -> float:
        """Above 1 where the target is missed."""
        return self.ours / (1.1 * self.theirs + self.slack)

    def __str__(self) -> str:
        times = f"{show_time(self.ours)}  {self.peer:<18}{show_time(self.theirs)}"
        verdict = "met" if self.excess <= 1 else "MISSED"
        return f"  {self.theirs / self.ours:5.2f}x {verdict:<6} {times}  {self.case}"


def call_of(module: Any, case: Case, arrays: list[Any], out: Any, **options: Any) -> Work:
    if case.op == "increment" and module is not be:
        return functools.partial(arrays[0].__iadd__, 1)
    if case.axis is not None:
        options["axis"] = case.axis
    if out is not None:
        options["out"] = out
    return functools.partial(getattr(module, case.op), *arrays, **options)


def from_cpp(case: Case, arrays: list[Any], out: Any) -> Work:
    library = ctypes.CDLL(os.path.join(os.path.dirname(be.__file__), "../../lib/libfrom_cpp.so"))
    for which, array in [*enumerate(arrays), *([] if out is None else [(2, out)])]:
        on_host = isinstance(array, np.ndarray)
        dims = ctypes.c_int64 * array.ndim
        library.set_array(
            which,
            ctypes.c_void_p(array.ctypes.data if on_host else array.data.ptr),
            array.dtype.name.encode(),
            array.ndim,
            dims(*array.shape),
            dims(*(stride // array.itemsize for stride in array.strides)),
            -1 if on_host else 0,
        )
    library.set_options(case.overflow.encode(), -1 if case.axis is None else case.axis)
    run = getattr(library, f"run_{case.op}")
    return lambda: (run(), arrays[0] if out is None else out)[1]


def as_processes(case: Case, arrays: list[Any], folder: str) -> tuple[Work, dict[str, Work]]:
    """The command, against a script that does the same with NumPy."""
    *files, out = (f"{folder}/{name}.npy" for name in [*range(len(arrays)), "out"])
    for file, array in zip(files, arrays, strict=True):
        np.save(file, array)

    def process(*command: str) -> Work:
        return lambda: (subprocess.run(command, check=True), np.load(out, mmap_mode="r"))[1]

    def script(expression: str) -> Work:
        loads = f"x = [np.load(file, mmap_mode='r') for file in {files}]"
        return process(
            sys.executable, "-c", f"import numpy as np; {loads}; np.save({out!r}, {expression})"
        )

    native = {"increment": "x[0] + 1", "sum": f"x[0].sum({case.axis})"}
    peers = {"NumPy": script(native.get(case.op, f"np.{case.op}(*x)"))}
    if has_detour(case):
        detour = f"np.matmul(*[a.astype('f8') for a in x]).astype('i8').astype('{case.dtype}')"
        peers = {"NumPy, float64": script(detour)} | ({} if is_hopeless(case) else peers)
    axis = [] if case.axis is None else ["--axis", str(case.axis)]
    return process(
        "breakeven", case.op, *files, *axis, "--overflow", case.overflow, "-o", out
    ), peers


def is_integer_product(case: Case) -> bool:
    return case.op == "matmul" and not case.dtype.startswith("float")


def has_detour(case: Case) -> bool:
    return is_integer_product(case) and case.largest_entry < 2**53


def multiply_adds(case: Case) -> int:
    a, b = case.shapes
    return math.prod(a) * (b[-1] if len(b) > 1 else 1)


def is_hopeless(case: Case) -> bool:
    """For a CPU peer's own integer product, beside its detour."""
    return has_detour(case) and multiply_adds(case) > 1e8


def is_too_deep_for_cupy(case: Case) -> bool:
    """One block of its integer product walks all of k, and at 25,530,870 it reads out of bounds."""
    return (
        is_integer_product(case) and case.terms > 16 * CUPY_DEPTH and max(map(len, case.shapes)) > 1
    )


def in_parts(a: Any, b: Any) -> Any:
    """As a stack of products along the inner axis."""
    lines, columns = a.reshape(-1, len(b)), b.reshape(len(b), -1)
    whole = len(b) // CUPY_DEPTH * CUPY_DEPTH
    stack = lines[:, :whole].reshape(len(lines), -1, CUPY_DEPTH).transpose(1, 0, 2)
    parts = stack @ columns[:whole].reshape(len(stack), CUPY_DEPTH, -1)
    total = parts.sum(0, a.dtype) + lines[:, whole:] @ columns[whole:]
    return total.reshape(a.shape[:-1] + b.shape[1:])


def is_too_tall_for_cupy(case: Case) -> bool:
    """Its integer product cannot launch so many blocks."""
    return is_integer_product(case) and len(case.shapes[0]) == 2 and case.shapes[0][0] > CUPY_ROWS


def in_bands(xp: Any, a: Any, b: Any) -> Any:
    return xp.concatenate([a[row : row + CUPY_ROWS] @ b for row in range(0, len(a), CUPY_ROWS)])


def peers_of(xp: Any, case: Case, arrays: list[Any], out: Any) -> dict[str, Work]:
    libraries = {"NumPy" if xp is np else "CuPy": (xp, arrays, out)}
    if importlib.util.find_spec("torch") and "reversed" not in case.layouts:
        torch = importlib.import_module("torch")
        tensors = [torch.from_dlpack(each) for each in arrays]
        libraries["PyTorch"] = (torch, tensors, None if out is None else torch.from_dlpack(out))

    def detour(module: Any, operands: list[Any], target: Any) -> Any:
        def cast(array: Any, dtype: Any) -> Any:
            return array.astype(dtype, copy=False) if module is xp else array.to(dtype)

        whole = cast(operands[0], module.float64) @ cast(operands[1], module.float64)
        whole = cast(whole, module.int64) if case.overflow == "wrap" else whole
        if target is None:
            return cast(whole, operands[0].dtype)
        target[...] = module.asarray(whole)
        return target

    peers: dict[str, Work] = {}
    for name, (module, operands, target) in libraries.items():
        if name == "CuPy" and is_too_deep_for_cupy(case):
            peers["CuPy, in parts"] = functools.partial(in_parts, *operands)
        elif name == "CuPy" and is_too_tall_for_cupy(case):
            peers["CuPy, in parts"] = functools.partial(in_bands, xp, *operands)
        elif not (xp is np and is_hopeless(case)):
            peers[name] = call_of(module, case, operands, target)
        if has_detour(case):
            peers[f"{name}, float64"] = functools.partial(detour, module, operands, target)
    return peers


def agreeing(
    xp: Any, case: Case, arrays: list[Any], ours: Work, peers: dict[str, Work]
) -> dict[str, Work]:
    is_in_place = case.op == "increment" and case.front != "command"
    before = arrays[0].copy() if is_in_place else None

    def result_of(work: Work) -> Any:
        if is_in_place:
            arrays[0][...] = before
        return xp.asarray(work()).copy()

    expected, allowed = result_of(ours), 0
    if case.dtype.startswith("float") and case.op in ("sum", "matmul"):
        sizes = call_of(xp, case, [abs(each) for each in arrays], None)()
        allowed = sizes * (case.terms * np.finfo(case.dtype).eps)
    right = {}
    for name, work in peers.items():
        with contextlib.suppress(RuntimeError, TypeError):  # PyTorch lacks many types
            found = result_of(work).astype(expected.dtype, copy=False)
            if xp.all(found == expected) or (
                case.dtype.startswith("float") and xp.all(abs(found - expected) <= allowed)
            ):
                right[name] = work if xp is np else finished(work)
    assert right, f"no peer agrees on {case}"
    return right


def measure(xp: Any, case: Case, folder: str) -> Outcome:
    arrays = [operand(xp, case, *each) for each in zip(case.shapes, case.layouts, strict=True)]
    ours = call_of(be, case, arrays, None, overflow=case.overflow)
    out = None
    if case.has_out:
        out = xp.empty_like(xp.asarray(ours()))
        ours = call_of(be, case, arrays, out, overflow=case.overflow)
    if case.front == "command":
        ours, peers = as_processes(case, arrays, folder)
    else:
        ours = from_cpp(case, arrays, out) if case.front == "C++" else ours
        peers = peers_of(xp, case, arrays, out)
    peers = agreeing(xp, case, arrays, ours, peers)

    def timed(seconds: float, rounds: int, pause: float) -> Outcome:
        mine, *others = medians(ours, *peers.values(), seconds=seconds, rounds=rounds, pause=pause)
        theirs, peer = min(zip(others, peers, strict=True))
        return Outcome(case, mine, peer, theirs, 5e-6 if xp is np else 30e-6)

    # NumPy's BLAS spins for 0.1 s after a call, which would slow the next in turn.
    pause = (
        0
        if xp is not np
        else 0.12
        if case.op == "matmul" and multiply_adds(case) > 2**16
        else 0.004
    )
    outcome = timed(0.002, 1, pause)
    # What is near the target is timed again with more care, and that time counts.
    outcome = outcome if outcome.excess < 0.8 else timed(0.005, 3, pause)
    time.sleep(pause)
    return outcome


def run(xp: Any) -> None:
    seed = int(os.environ.get("BREAKEVEN_SEED", random.SystemRandom().randrange(10**6)))
    random.seed(seed)
    warnings.filterwarnings("ignore", "An output with one or more")  # PyTorch, on a vector's `out`
    end = time.monotonic() + float(os.environ.get("BREAKEVEN_SECONDS", 60))
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            case = draw(on_gpu=xp is not np)
            try:
                outcomes.append(measure(xp, case, folder))
            except Exception as error:
                error.add_note(f"seed {seed}: {case}")
                raise
    outcomes.sort(key=lambda each: -each.excess)
    missed = sum(each.excess > 1 for each in outcomes)
    mean = statistics.geometric_mean(each.theirs / each.ours for each in outcomes)
    print(
        f"  {'Host' if xp is np else 'GPU'} data, seed {seed}: {missed} of {len(outcomes)} missed;",
        f"{mean:.2f}x the best peer in geometric mean. The worst:",
    )
    print(*outcomes[: max(SHOWN, missed)], sep="\n", flush=True)


def on_gpu() -> None:
    run(importlib.import_module("cupy"))


def on_cpu() -> None:
    run(np)
