"""Draws the wide benchmark's cases, and makes their operands."""

import math
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

type Shape = tuple[int, ...]

DTYPES = ["bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))]
DTYPES += 2 * ["int32", "int64"] + 3 * ["float32", "float64"]
LAYOUTS = 4 * ["C"] + ["Fortran", "sliced", "every other", "reversed"]
PRIMES = [2, 3, 7, 31, 127, 509, 1021, 2039, 4093, 8191, 65521, 1048573, 16777213]


@dataclass
class Case:
    op: str
    shapes: list[Shape]
    layouts: list[str]
    dtype: str
    values: str
    front: str
    has_out: bool
    axis: int | None = None

    @property
    def terms(self) -> int:
        """That are added for an entry."""
        if self.op == "sum":
            return math.prod(self.shapes[0]) if self.axis is None else self.shapes[0][self.axis]
        return self.shapes[0][-1] if self.op == "matmul" else 2

    @property
    def largest(self) -> int:
        """Of integer values."""
        if self.dtype == "bool":
            return 1
        most = int(np.iinfo(self.dtype).max)
        fitting = (2**63 - 1 if self.op == "sum" else most) // self.terms
        fitting = math.isqrt(fitting) if self.op == "matmul" else fitting
        return {"0..99": 99, "fitting": max(1, min(most, fitting)), "full range": most}[self.values]

    @property
    def largest_entry(self) -> int:
        return self.terms * (self.largest**2 if self.op == "matmul" else self.largest)

    @property
    def overflow(self) -> str:
        if not self.dtype.startswith(("int", "uint")):
            return "error"
        most = 2**63 - 1 if self.op == "sum" else np.iinfo(self.dtype).max
        # An array that is incremented again and again would overflow a narrow type.
        headroom = 10**6 if self.op == "increment" else 0
        return "wrap" if self.largest_entry + headroom > most else "error"

    def __str__(self) -> str:
        operands = [
            "x".join(map(str, shape)) + ("" if layout == "C" else f" {layout}")
            for shape, layout in zip(self.shapes, self.layouts, strict=True)
        ]
        extras = {"wrap": self.overflow == "wrap", "out": self.has_out}
        extras[f"axis {self.axis}"] = self.axis is not None
        details = [f"{self.dtype} {self.values}", *filter(extras.__getitem__, extras), self.front]
        return f"{self.op} {' and '.join(operands)}; {', '.join(details)}"


def extent(most: float, least: float = 1) -> int:
    """Even in its logarithm, and often a prime or a power of two."""
    size = least * (max(most, least) / least) ** random.random()
    prime = max([1, *(each for each in PRIMES if each <= size)])
    return int(random.choice([size, size, prime, 2 ** int(math.log2(size))]))


def array_shape(elements: int) -> Shape:
    shape = [extent(elements, random.choice([1, 2**12, 2**18]))]
    for _ in range(random.choice([0, 1, 1, 1, 2])):
        shape[-1:] = [part := extent(shape[-1]), shape[-1] // part]
    random.shuffle(shape)
    return tuple(shape)


def product_shapes(elements: int, work: float) -> list[Shape]:
    while True:
        n, few, many = extent(8192), extent(64), extent(elements)
        m, k, stack = extent(16384), extent(16384), (extent(2**20, 2),)
        shapes: list[Shape] = random.choice(
            [
                [(n, n), (n, n)],
                [(m, k), (k, n)],
                [(m, k), (k, n)],
                random.choice([[(m, k), (k,)], [(k,), (k, m)], [(many,), (many,)]]),
                random.choice([[(few, many), (many, few)], [(many, few), (few, extent(64))]]),
                [(*stack, few, few), (*stack, few, random.choice([few, few, 1]))],
                random.choice([[(64, 2**20), (2**20, 64)], [(16384, 64), (64, 16384)]]),
            ]
        )
        a, b = shapes
        cols = b[-1] if len(b) > 1 else 1
        sizes = math.prod(a), math.prod(b), math.prod(a[:-1]) * cols
        if max(sizes) <= elements and math.prod(a) * cols <= work:
            return shapes


def draw(on_gpu: bool) -> Case:
    op = random.choice(["add", "increment", "sum", "matmul", "matmul"])
    dtype = random.choice(DTYPES[op == "increment" :])
    kinds = ["0..99", "fitting", "full range"]
    if dtype.startswith("float"):
        kinds = ["normal", "normal", "positive", "log-normal"]
    front = random.choice(7 * ["Python"] + 2 * ["C++"] + ["Python" if on_gpu else "command"])
    has_out = op != "increment" and (
        front == "C++" or (front == "Python" and random.random() < 0.2)
    )
    elements = 2**28 if on_gpu or random.random() < 0.1 else 2**25
    shapes = [array_shape(min(elements, 2**28 if on_gpu else 2**26))]
    axis = random.choice([None, *range(len(shapes[0]))]) if op == "sum" else None
    if op == "add":
        broadcast = tuple(random.choice([1, each]) for each in shapes[0])
        shapes.append(random.choice([shapes[0], shapes[0], broadcast]))
    values = random.choice(kinds)
    if op == "matmul":
        # On a CPU the peers take seconds for each 10^9 integer products that float64 cannot do.
        is_slow = not dtype.startswith("float") and values != "0..99"
        shapes = product_shapes(elements, 1e12 if on_gpu else 1e8 if is_slow else 7e10)
    layouts = ["C" if front == "command" else random.choice(LAYOUTS) for _ in shapes]
    return Case(op, shapes, layouts, dtype, values, front, has_out, axis)


def operand(xp: Any, case: Case, shape: Shape, layout: str) -> Any:
    last = {"sliced": shape[-1] + 3, "every other": 2 * shape[-1]}.get(layout, shape[-1])
    whole = shape[::-1] if layout == "Fortran" else (*shape[:-1], last)
    generator = xp.random.default_rng()
    if case.values == "positive":
        values = generator.random(whole, dtype=case.dtype)
    elif case.dtype.startswith("float"):
        values = generator.standard_normal(whole, dtype=case.dtype)
        values = xp.exp(2 * values) if case.values == "log-normal" else values
    else:
        words = math.prod(whole) * np.dtype(case.dtype).itemsize // 8 + 1
        values = generator.integers(0, 2**32, 2 * words, dtype="u4")
        values = values.view(f"u{np.dtype(case.dtype).itemsize}")[: math.prod(whole)].reshape(whole)
        if case.largest < np.iinfo(values.dtype).max and (
            case.values != "full range" or case.dtype == "bool"
        ):
            values %= values.dtype.type(case.largest + 1)
        values = values.view(case.dtype)
    part = {
        "sliced": slice(1, -2),
        "every other": slice(0, None, 2),
        "reversed": slice(None, None, -1),
    }
    return values.T if layout == "Fortran" else values[..., part.get(layout, slice(None))]
