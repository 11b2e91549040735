"""Sources and helpers for the tests of users' kernels."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples/kernels"
I = "int i = blockIdx.x * blockDim.x + threadIdx.x;"  # noqa: E741
XY = "int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;"
ADD = f"__global__ void add(float* a, float* b, float* c, int n) {{ {I} if (i < n) c[i] = a[i] + b[i]; }}\n"


def assumed(section):
    """A section's assumptions, by the last word of each declaration."""
    return {key.split()[-1].lstrip("*"): text for key, text in section["assumed"].items()}
