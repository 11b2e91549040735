"""Exact, fast array operations on whichever of the CPU and the GPU wins."""

from ._core import (
    CpuInfo,
    DeviceError,
    Explanation,
    GpuInfo,
    Machine,
    __version__,
    add,
    devices,
    explain,
    increment,
    load,
    matmul,
    pinned_empty,
    release_memory,
    save,
    sum,
)
from ._kernels import KernelOptions
from ._questions import compare, kernels, streams, tune
from ._report import Report

__all__ = [
    "CpuInfo",
    "DeviceError",
    "Explanation",
    "GpuInfo",
    "KernelOptions",
    "Machine",
    "Report",
    "__version__",
    "add",
    "compare",
    "devices",
    "explain",
    "increment",
    "kernels",
    "load",
    "matmul",
    "pinned_empty",
    "release_memory",
    "save",
    "streams",
    "sum",
    "tune",
]
