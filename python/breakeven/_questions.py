"""Is the GPU worth it, do streams pay, and which launch settings are best?"""

import os
from collections.abc import Mapping, Sequence
from typing import Literal

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._report import Report

type Size = int | float | str | Sequence[int] | Mapping[str, int]
type Overflow = Literal["error", "wrap"]


def _size_text(size: Size | None) -> str:
    if isinstance(size, Mapping):
        return ",".join(f"{name}={value}" for name, value in size.items())
    if isinstance(size, tuple | list):
        return "x".join(map(str, size))
    return "" if size is None else str(size)


def compare(
    what: str | None = None,
    *arrays: ArrayLike,
    experiment: int | None = None,
    size: Size | None = None,
    dtype: DTypeLike | None = None,
    overflow: Overflow = "error",
    device: str = "auto",
    profile: str | os.PathLike[str] = "",
    budget: float | None = None,
) -> Report:
    """Whether the GPU is worth it for "add", "increment", "sum" or "matmul", and from what size.

    The data are `arrays`, which stay as they are, or else random ones of `size` and `dtype`. A size
    is N, (width, height) or (m, k, n). With no operation it runs the six classic experiments, or the
    one numbered `experiment`. `profile` ("h100", or a file) predicts the GPU's side. `budget` is in
    seconds.
    """
    setup = _core._Setup(device, os.fspath(profile), budget)
    if what is None:
        if arrays or size is not None or dtype is not None:
            raise ValueError("the experiments have their own sizes and types; name an operation")
        return Report(_core._experiments(setup, experiment or 0))
    if experiment is not None:
        raise ValueError("give either an experiment or something to compare, not both")
    return Report(_core._compare(setup, what, arrays, _size_text(size), dtype, overflow))


def streams(
    *arrays: ArrayLike,
    size: Size | None = None,
    dtype: DTypeLike | None = None,
    streams: int | Sequence[int] = (1, 2, 4, 10),
    wait: Literal["auto", "spin", "yield", "block"] | None = None,
    overflow: Overflow = "error",
    device: str = "auto",
    budget: float | None = None,
) -> Report:
    """Whether streams pay for the sum of two arrays. See compare for the data."""
    setup = _core._Setup(device, "", budget)
    counts = [streams] if isinstance(streams, int) else list(streams)
    return Report(
        _core._streams(setup, "add", arrays, _size_text(size), dtype, overflow, counts, wait)
    )


def tune(
    what: str,
    *arrays: ArrayLike,
    size: Size | None = None,
    dtype: DTypeLike | None = None,
    overflow: Overflow = "error",
    device: str = "auto",
    budget: float | None = None,
) -> Report:
    """The best launch settings for an operation's textbook kernel. See compare for the data."""
    setup = _core._Setup(device, "", budget)
    return Report(_core._tune(setup, what, arrays, _size_text(size), dtype, overflow))
