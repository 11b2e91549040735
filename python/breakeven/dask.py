"""matmul, add and sum of Dask arrays. Each worker runs them on its own best device.

Integers stay exact or fail across chunks, as they do within one.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from . import _core
from ._libraries import require_plain
from ._partials import Arithmetic, Partial

__all__ = ["add", "matmul", "sum"]

type Index = tuple[int, ...]
type Overflow = Literal["error", "wrap"]

# With fewer blocks in the result, each is summed in several chains, so that workers stay busy.
_CHAINS = 16


def _array(value: Any) -> Any:
    if not isinstance(value, da.Array):
        require_plain(value)
    array = da.asarray(value)
    if any(math.isnan(extent) for extent in array.shape):
        raise ValueError("the chunks' sizes are unknown; call compute_chunk_sizes() first")
    return array


def _sample(value: Any) -> Any:
    """An empty stand-in, from which the library itself gives the result's type or refuses."""
    if type(value) in (bool, int, float):
        return value
    return value._meta.reshape((0,) * value.ndim) if value.ndim else np.zeros((), value.dtype)


def _step(
    merge: Callable[..., Partial], part: Callable[..., Partial], total: Partial, *blocks: Any
) -> Partial:
    return merge(total, part(*blocks))


def _fold(
    arithmetic: Arithmetic,
    part: Callable[..., Partial],
    arrays: Sequence[Any],
    chunks: tuple[Index, ...],
    terms: Callable[[Index], Iterable[Sequence[Index]]],
) -> Any:
    """Each block of the result is the sum of part(blocks) over terms(its index).

    The sums run in chains, so the partial results alive at once do not grow with their count.
    """
    name = f"breakeven-{arithmetic.operation}-{tokenize(arithmetic, part, *arrays)}"
    indices = list(itertools.product(*(range(len(axis)) for axis in chunks)))
    starts = [list(itertools.accumulate(axis, initial=0)) for axis in chunks]
    chains = math.ceil(_CHAINS / len(indices))
    step = functools.partial(_step, arithmetic.merge, part)
    graph: dict[Any, Task] = {}

    def add_task(key: Any, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        graph[key] = Task(key, function, *arguments)
        return TaskRef(key)

    for index in indices:
        all_terms = list(terms(index))
        length = max(4, math.ceil(len(all_terms) / chains))
        ends: list[TaskRef] = []
        for number, places in enumerate(all_terms):
            blocks = [
                TaskRef((array.name, *place)) for array, place in zip(arrays, places, strict=True)
            ]
            key = (f"partial-{name}", *index, number)
            ends.append(
                add_task(key, step, ends.pop(), *blocks)
                if number % length
                else add_task(key, part, *blocks)
            )
        total = ends[0]
        for number, end in enumerate(ends[1:]):
            total = add_task((f"merge-{name}", *index, number), arithmetic.merge, total, end)
        origin = tuple(axis[i] for axis, i in zip(starts, index, strict=True))
        add_task(
            (name, *index),
            functools.partial(arithmetic.finish, origin=origin, is_whole=len(indices) == 1),
            total,
        )
    layers = HighLevelGraph.from_collections(name, graph, dependencies=arrays)
    return da.Array(layers, name, chunks, dtype=arithmetic.dtype)


def matmul(
    a: Any,
    b: Any,
    *,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    overflow: Overflow = "error",
) -> Any:
    """The matrix product, by NumPy's rules. Chunks of a few thousand a side suit a GPU."""
    a, b = _array(a), _array(b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(-2, -b.ndim)]:
        raise ValueError(f"matmul: cannot multiply shapes {a.shape} and {b.shape}")
    result_dtype = _core.matmul(_sample(a), _sample(b), dtype=dtype, overflow=overflow).dtype
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left, right = (da.broadcast_to(each, (*stack, *each.shape[-2:])) for each in (left, right))
    axes = range(len(stack))
    _, (left, right) = da.core.unify_chunks(left, (*axes, -1, -2), right, (*axes, -2, -3))

    def terms(index: Index) -> Iterable[Sequence[Index]]:
        *outer, row, col = index
        return (((*outer, row, k), (*outer, k, col)) for k in range(left.numblocks[-1]))

    arithmetic = Arithmetic("matmul", result_dtype, device, overflow)
    product = _fold(
        arithmetic, arithmetic.product, [left, right], (*left.chunks[:-1], right.chunks[-1]), terms
    )
    return product[..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None)]


def add(
    a: Any,
    b: Any,
    *,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    overflow: Overflow = "error",
) -> Any:
    """a + b, by NumPy's rules for broadcasting and types."""
    a, b = (b, a) if type(a) in (bool, int, float) else (a, b)
    a, b = _array(a), b if type(b) in (bool, int, float) else _array(b)
    result_dtype = _core.add(_sample(a), _sample(b), dtype=dtype, overflow=overflow).dtype
    if isinstance(b, da.Array):
        a, b = da.broadcast_arrays(a, b)
    arithmetic = Arithmetic("add", result_dtype, device, overflow)
    return da.map_blocks(arithmetic.add, a, b, meta=np.empty((0,) * a.ndim, result_dtype))


def sum(
    a: Any,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    device: str = "auto",
    overflow: Overflow = "error",
) -> Any:
    """The sum over an axis, a tuple of axes, or all of them."""
    a = _array(a)
    result_dtype = _core.sum(_sample(a), dtype=dtype, overflow=overflow).dtype
    summed = tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)
    kept = [each for each in range(a.ndim) if each not in summed]

    def terms(index: Index) -> Iterable[Sequence[Index]]:
        own = dict(zip(kept, index, strict=True))
        choices = (
            [own[each]] if each in own else range(count) for each, count in enumerate(a.numblocks)
        )
        return ([place] for place in itertools.product(*choices))

    arithmetic = Arithmetic("sum", result_dtype, device, overflow)
    sums = _fold(
        arithmetic,
        functools.partial(arithmetic.sum, summed),
        [a],
        tuple(a.chunks[each] for each in kept),
        terms,
    )
    if keepdims:
        return sums[tuple(None if each in summed else slice(None) for each in range(a.ndim))]
    return sums
