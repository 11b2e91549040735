"""The tasks of breakeven.dask: partial results of one block, and how they meet.

None changes its arguments, since a scheduler may run a task again.
"""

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


type Partial = Array | Wide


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
        try:
            return np.asarray(
                _core.sum(
                    terms, axes, self._running_dtype, device=self.device, overflow=self.overflow
                )
            )
        except OverflowError:
            wide = Wide.zeros(tuple(n for axis, n in enumerate(terms.shape) if axis not in axes))
            _core._add_sums(wide.words, terms, axes)
            return wide

    def merge(self, first: Partial, second: Partial) -> Partial:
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

    def finish(self, total: Partial, origin: tuple[int, ...]) -> Array:
        if isinstance(total, Wide):
            return _core._narrow(total.words, self.dtype, self.operation, origin)
        return total.astype(self.dtype, copy=False)

    def add(self, a: Any, b: Any, block_info: Any = None) -> Array:
        try:
            return np.asarray(
                _core.add(a, b, dtype=self.dtype, device=self.device, overflow=self.overflow)
            )
        except OverflowError as error:
            origin = tuple(int(start) for start, _ in block_info[None]["array-location"])
            raise OverflowError(f"in the chunk that starts at {origin}, {error}") from None
