"""Operands and independent references."""

import os
import subprocess
import sys
import textwrap

import numpy as np

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("float32"), np.dtype("float64")]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
LAYOUTS = ["c", "fortran", "strided", "reversed", "offset"]


def limits(dtype):
    return (0, 1) if np.dtype(dtype).kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def integers(rng, shape, dtype, low=None, high=None):
    least, most = limits(dtype)
    low, high = least if low is None else low, most if high is None else high
    return rng.integers(low, high, shape, dtype=dtype, endpoint=True)


def random_array(rng, shape, dtype):
    is_float = np.dtype(dtype).kind == "f"
    return np.asarray(
        rng.standard_normal(shape, dtype) if is_float else integers(rng, shape, dtype)
    )


def laid_out(array, layout, move=np.asarray):
    """The same values, in memory of another form, which `move` may put on a GPU."""
    if layout == "c" or array.ndim == 0:
        return move(array.copy())
    if layout == "fortran":
        return move(array.T.copy()).T
    if layout == "reversed":
        return move(np.flip(array).copy())[(slice(None, None, -1),) * array.ndim]
    step = 2 if layout == "strided" else 1
    room = np.ones([step * extent + 3 for extent in array.shape], array.dtype)
    part = tuple(slice(1, 1 + step * extent, step) for extent in array.shape)
    room[part] = array
    return move(room)[part]


def fetched(array):
    return array if isinstance(array, np.ndarray | np.generic) else array.get()


def as_python_integers(array):
    array = np.asarray(array)
    return (array.astype(np.uint8) if array.dtype == bool else array).astype(object)


def exact_product(a, b):
    return np.asarray(as_python_integers(a) @ as_python_integers(b), dtype=object)


def wrapped(exact, dtype):
    return np.asarray(exact % 2**64, dtype=object).astype(np.uint64).astype(dtype)


def first_overflow(exact, dtype):
    """The index of the first entry that does not fit, or None."""
    low, high = limits(dtype)
    outside = np.argwhere(np.asarray((exact < low) | (exact > high), dtype=bool))
    return tuple(int(i) for i in outside[0]) if len(outside) else None


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def run_python(code, **environment):
    """Runs a script in a new process, and returns what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, **environment},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
