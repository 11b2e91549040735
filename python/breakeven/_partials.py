"""The tasks of breakeven.dask: partial results of one block, and how they meet.

None changes its arguments, since a scheduler may run a task again.
"""

import contextlib
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core

type Array = NDArray[Any]


@dataclass
class Wide:
    """Integers that have outgrown their type on the way, in the library's accumulator."""

    words: NDArray[np.uint64]

    @staticmethod
    def zeros(shape: tuple[int, ...]) -> "Wide":
        return Wide(np.zeros((*shape, _core._WORDS), np.uint64))

    def __sizeof__(self) -> int:
        return self.words.nbytes


@dataclass
class Compensated:
    """Float sums. Along the last axis lie each sum and what rounding took from it."""

    pairs: NDArray[np.float64]

    def __sizeof__(self) -> int:
        return self.pairs.nbytes


type Partial = Array | Wide | Compensated


@dataclass(frozen=True)
class Arithmetic:
    operation: str
    dtype: np.dtype[Any]
    device: str
    overflow: Literal["error", "wrap"]

    @property
    def _running_dtype(self) -> np.dtype[Any]:
        return np.dtype("float64") if self.dtype.kind == "f" else self.dtype

    def product(self, a: Array, b: Array) -> Partial:
        try:
            return np.asarray(
                _core.matmul(a, b, dtype=self.dtype, device=self.device, overflow=self.overflow)
            )
        except OverflowError:
            wide = Wide.zeros((*a.shape[:-1], b.shape[-1]))
            for index in np.ndindex(a.shape[:-2]):
                _core._add_product(wide.words[index], a[index], b[index])
            return wide

    def sum(self, axes: tuple[int, ...], terms: Array) -> Partial:
        if terms.dtype.kind == "f":
            return self._float_sum(np.moveaxis(terms, axes, range(-len(axes), 0)), len(axes))
        if self.dtype.kind != "f":
            with contextlib.suppress(OverflowError):
                return np.asarray(
                    _core.sum(terms, axes, self.dtype, device=self.device, overflow=self.overflow)
                )
        wide = Wide.zeros(tuple(n for axis, n in enumerate(terms.shape) if axis not in axes))
        _core._add_sums(wide.words, terms, axes)
        return wide

    def _float_sum(self, terms: Array, summed: int) -> Compensated:
        if not self.device.startswith("gpu"):
            return Compensated(_core._compensated_sums(terms, summed))
        # A GPU gives only rounded sums. With such a sum taken off, the terms give the rest.
        rows = terms.reshape(
            *terms.shape[: terms.ndim - summed], math.prod(terms.shape[terms.ndim - summed :])
        )
        main = _core.sum(rows, -1, np.float64, keepdims=True, device=self.device)
        rest = _core.sum(np.concatenate([rows, -main], -1), -1, keepdims=True, device=self.device)
        return Compensated(np.concatenate([main, np.where(np.isfinite(rest), rest, 0)], -1))

    def merge(self, first: Any, second: Any) -> Partial:
        if isinstance(first, Compensated):
            both = np.concatenate([first.pairs, second.pairs], -1)
            return Compensated(_core._compensated_sums(both, 1))
        if not isinstance(first, Wide) and not isinstance(second, Wide):
            try:
                return np.asarray(
                    _core.add(first, second, dtype=self._running_dtype, overflow=self.overflow)
                )
            except OverflowError:
                pass
        wide = Wide.zeros(first.words.shape[:-1] if isinstance(first, Wide) else first.shape)
        for part in (first, second):
            if isinstance(part, Wide):
                _core._add_totals(wide.words, part.words)
            else:
                _core._add_values(wide.words, part)
        return wide

    def finish(self, total: Partial, origin: tuple[int, ...], is_whole: bool) -> Array:
        if isinstance(total, Compensated):
            return np.asarray(_core.sum(total.pairs, -1, self.dtype, device="cpu"))
        if isinstance(total, Wide):
            return _core._narrow(total.words, self.dtype, self.operation, origin, is_whole)
        return total.astype(self.dtype, copy=False)

    def add(self, a: Any, b: Any, block_info: Any = None) -> Array:
        try:
            return np.asarray(
                _core.add(a, b, dtype=self.dtype, device=self.device, overflow=self.overflow)
            )
        except OverflowError as error:
            origin = tuple(int(start) for start, _ in block_info[None]["array-location"])
            raise OverflowError(f"in the chunk that starts at {origin}, {error}") from None
