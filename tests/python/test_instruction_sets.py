"""Products are exact on every instruction set that this machine can stand in for."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import run_python

FLAGS = Path("/proc/cpuinfo").read_text().split()


def run_product_tests(device, environment):
    files = ["test_integer_products.py"]
    chosen = "saturate or accumulator or tiles or cancel or offsets or ends or direct_kernels"
    if device == "cpu":
        files.append("test_product_layouts.py")
        chosen += " or narrow_float or each_shape_of_tile"
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qx",
            "-p",
            "no:cacheprovider",
            *map(Path(__file__).with_name, files),
            "-k",
            f"{device} and ({chosen})",
        ],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("limit", "flag", "expected"),
    [
        ("SSE41", "sse4_1", "SSE2 none"),
        ("AVX2", "avx2", "AVX2 none"),
        ("AVX2_VNNI", "avx_vnni", "AVX2 VNNI"),
        ("AVX512_CORE", "avx512bw", "AVX-512 none"),
        ("AVX512_CORE_VNNI", "avx512_vnni", "AVX-512 VNNI"),
    ],
)
def test_products_are_exact(limit, flag, expected):
    if flag not in FLAGS:
        pytest.skip(f"this CPU has no {flag}")
    report = """
        import breakeven as be
        print(be.devices().cpu.vector_instructions, be.devices().cpu.matrix_instructions)
    """
    environment = {"ONEDNN_MAX_CPU_ISA": limit, "CUDA_VISIBLE_DEVICES": ""}
    assert run_python(report, **environment).strip() == expected

    run_product_tests("cpu", environment)


def test_cublas_stands_in_for_our_kernel(gpu):
    run_product_tests("gpu", {"BREAKEVEN_INT8": "cublas"})
