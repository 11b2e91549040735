from os import PathLike
from typing import Any, Literal, final

from numpy.typing import ArrayLike, DTypeLike, NDArray

type _Overflow = Literal["error", "wrap"]
type _Method = Literal["auto", "native"]

__version__: str

class DeviceError(RuntimeError): ...

@final
class CpuInfo:
    name: str
    cores: int
    threads: int
    vector_instructions: str
    matrix_instructions: str
    memory_bytes: int

@final
class GpuInfo:
    index: int
    name: str
    compute_capability: tuple[int, int]
    multiprocessors: int
    cuda_cores: int | None
    memory_bytes: int
    peak_bytes_per_second: float
    max_threads_per_block: int
    max_block: list[int]
    max_grid: list[int]
    max_shared_bytes_per_block: int
    problem: str

@final
class Machine:
    cpu: CpuInfo
    gpus: list[GpuInfo]
    no_gpu_reason: str

@final
class Explanation:
    device: str
    device_reason: str
    cpu_seconds: float | None
    gpu_seconds: float | None
    rates: str
    scheme: str
    scheme_reason: str
    kernels: list[str]
    int8_products: int
    tiles: int
    scratch_bytes: int

def devices() -> Machine: ...
def release_memory() -> None: ...
def load(
    path: str | PathLike[str],
    *,
    size_line: bool | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    labels: bool | None = None,
    delimiter: str | None = None,
    empty_rows: bool | None = None,
    mmap: bool = False,
) -> NDArray[Any]: ...
def save(path: str | PathLike[str], a: ArrayLike) -> None: ...
def pinned_empty(shape: int | tuple[int, ...], dtype: DTypeLike = "float64") -> NDArray[Any]: ...
def add(
    a: ArrayLike,
    b: ArrayLike,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    overflow: _Overflow = "error",
    method: _Method = "auto",
) -> Any: ...
def increment[T](
    a: T,
    by: ArrayLike = 1,
    *,
    device: str = "auto",
    overflow: _Overflow = "error",
    method: _Method = "auto",
) -> T: ...
def sum(
    a: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    device: str = "auto",
    overflow: _Overflow = "error",
    method: _Method = "auto",
) -> Any: ...
def matmul(
    a: ArrayLike,
    b: ArrayLike,
    out: Any = None,
    *,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    overflow: _Overflow = "error",
    method: _Method = "auto",
) -> Any: ...
def explain(
    operation: str,
    *operands: ArrayLike,
    axis: int | tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    device: str = "auto",
    overflow: _Overflow = "error",
    method: _Method = "auto",
) -> Explanation: ...

@final
class _Setup:
    def __init__(self, device: str, profile: str, budget: float | None, /) -> None: ...

@final
class _Report:
    def text(self) -> str: ...
    def json(self) -> str: ...
    def save(self, path: str, /) -> None: ...
    def html_tables(self) -> str: ...

def _is_op(name: str, /) -> bool: ...
def _ask_about_kernel(question: str, setup: _Setup, fields: dict[str, Any], /) -> _Report: ...
def _experiments(setup: _Setup, number: int, /) -> _Report: ...
def _compare(
    setup: _Setup,
    op: str,
    arrays: tuple[ArrayLike, ...],
    size: str,
    dtype: DTypeLike | None,
    overflow: str,
    /,
) -> _Report: ...
def _tune(
    setup: _Setup,
    op: str,
    arrays: tuple[ArrayLike, ...],
    size: str,
    dtype: DTypeLike | None,
    overflow: str,
    /,
) -> _Report: ...
def _streams(
    setup: _Setup,
    op: str,
    arrays: tuple[ArrayLike, ...],
    size: str,
    dtype: DTypeLike | None,
    overflow: str,
    counts: list[int],
    wait: str | None,
    /,
) -> _Report: ...

_WORDS: int

def _add_values(totals: NDArray[Any], values: NDArray[Any], /) -> None: ...
def _add_totals(totals: NDArray[Any], others: NDArray[Any], /) -> None: ...
def _add_product(totals: NDArray[Any], a: NDArray[Any], b: NDArray[Any], /) -> None: ...
def _add_sums(totals: NDArray[Any], terms: NDArray[Any], axes: tuple[int, ...], /) -> None: ...
def _narrow(
    totals: NDArray[Any],
    dtype: DTypeLike,
    operation: str,
    origin: tuple[int, ...],
    is_whole: bool,
    /,
) -> NDArray[Any]: ...
def _compensated_sums(terms: NDArray[Any], summed: int, /) -> NDArray[Any]: ...
