"""Is the GPU worth it, do streams pay, and which launch settings are best?"""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._kernels import KernelOptions, ask_about_kernel
from ._report import Report

type Size = int | float | str | Sequence[int] | Mapping[str, int]
type Overflow = Literal["error", "wrap"]


def _size_text(size: Size | None) -> str:
    if isinstance(size, Mapping):
        return ",".join(f"{name}={value}" for name, value in size.items())
    if isinstance(size, tuple | list):
        return "x".join(map(str, size))
    return "" if size is None else str(size)


def _is_kernel(what: object, options: KernelOptions) -> bool:
    is_operation = isinstance(what, str) and _core._is_op(what)
    if is_operation and options:
        raise TypeError(f"{next(iter(options))} is for your own kernel, not for {what}")
    return not is_operation


def kernels(
    source: str | os.PathLike[str],
    *arguments: ArrayLike,
    size: Size | None = None,
    **kernel: Unpack[KernelOptions],
) -> Report:
    """The kernels in CUDA source or a file, with what tune would assume. It needs no GPU."""
    setup = _core._Setup("cpu", "", None)
    return ask_about_kernel("list", setup, source, arguments, _size_text(size), kernel)


def compare(
    what: str | os.PathLike[str] | None = None,
    *arrays: ArrayLike,
    experiment: int | None = None,
    size: Size | None = None,
    dtype: DTypeLike | None = None,
    overflow: Overflow = "error",
    device: str = "auto",
    profile: str | os.PathLike[str] = "",
    budget: float | None = None,
    **kernel: Unpack[KernelOptions],
) -> Report:
    """Whether the GPU is worth it for "add", "increment", "sum" or "matmul", and from what size.

    The data are `arrays`, which stay as they are, or else random ones of `size` and `dtype`. A size
    is N, (width, height) or (m, k, n). With no operation it runs the six classic experiments, or
    the one numbered `experiment`. `profile` ("h100", or a file) predicts the GPU's side. `budget`
    is in seconds. `what` may also be your own kernel, as for tune.
    """
    setup = _core._Setup(device, os.fspath(profile), budget)
    if what is None:
        if arrays or kernel or size is not None or dtype is not None:
            raise ValueError("the experiments have their own sizes and types; name an operation")
        return Report(_core._experiments(setup, experiment or 0))
    if experiment is not None:
        raise ValueError("give either an experiment or something to compare, not both")
    if _is_kernel(what, kernel):
        return ask_about_kernel("compare", setup, what, arrays, _size_text(size), kernel)
    return Report(_core._compare(setup, str(what), arrays, _size_text(size), dtype, overflow))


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
    what: str | os.PathLike[str],
    *arrays: ArrayLike,
    size: Size | None = None,
    dtype: DTypeLike | None = None,
    overflow: Overflow = "error",
    device: str = "auto",
    budget: float | None = None,
    **kernel: Unpack[KernelOptions],
) -> Report:
    """The best launch settings for an operation's textbook kernel, or for your own.

    Your own is CUDA source, or a path to it, and its code is run. `arrays` are then its arguments,
    in order. KernelOptions lists what else may be said of it. See compare for the rest.
    """
    setup = _core._Setup(device, "", budget)
    if _is_kernel(what, kernel):
        return ask_about_kernel("tune", setup, what, arrays, _size_text(size), kernel)
    return Report(_core._tune(setup, str(what), arrays, _size_text(size), dtype, overflow))
