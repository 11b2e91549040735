"""The worst error over |A||B| in units of u: the int8 engine's beside the native routine's."""

import importlib
import sys
from pathlib import Path

import breakeven as be
import numpy as np
from stand_in_hardware import steered_matmul

sys.path.append(str(Path(__file__).parents[1] / "tests/python"))
families = importlib.import_module("float_families")


def table(device: str) -> None:
    shape = (48, 8192, 48)
    print(f"  {device.upper()} {shape}: float32, then float64; moduli, engine, native")
    for family in families.FAMILIES:
        cells = []
        for dtype in ("float32", "float64"):
            a, b = families.make(family, np.random.default_rng(), shape, dtype)
            reference = families.Reference(a, b)
            result, why = steered_matmul(a, b, device=device, scheme="residues")
            native = reference.error(be.matmul(a, b, device=device, method="native"))
            engine = f"{why.int8_products:2} {reference.error(result):6.2f}"
            cells.append(f"{engine if why.int8_products else 'refused':>9} {native:6.2f}")
        print(f"  {family:<24}{'    '.join(cells)}", flush=True)


def on_gpu() -> None:
    table("gpu")


def on_cpu() -> None:
    table("cpu")
