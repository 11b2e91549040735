"""Exact, fast array operations on whichever of the CPU and the GPU wins."""

from ._core import (
    CpuInfo,
    DeviceError,
    Explanation,
    GpuInfo,
    Machine,
    __version__,
    devices,
    explain,
    matmul,
    release_memory,
)

__all__ = [
    "CpuInfo",
    "DeviceError",
    "Explanation",
    "GpuInfo",
    "Machine",
    "__version__",
    "devices",
    "explain",
    "matmul",
    "release_memory",
]
