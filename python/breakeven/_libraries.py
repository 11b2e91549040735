"""The libraries whose arrays are used where they lie. Only the user imports them."""

import sys
from typing import Any, Protocol

import numpy as np


class Library(Protocol):
    def export(self, array: Any) -> object:
        """A DLPack capsule. It orders nothing: the operation waits for `stream`."""

    def will_write(self, array: Any) -> None:
        """Tells the library that the array's values are about to change."""

    def empty(self, like: Any, shape: list[int], dtype: str, column_major: bool) -> tuple[Any, int]:
        """A new array on the same device as `like`, and its address."""

    def stream(self, like: Any) -> int:
        """The current CUDA stream on the device of `like`."""


class CuPy:
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)

    def will_write(self, array: Any) -> None:
        pass

    def empty(self, like: Any, shape: list[int], dtype: str, column_major: bool) -> tuple[Any, int]:
        if like.data.device_id != self._cupy.cuda.runtime.getDevice():
            with like.device:
                return self.empty(like, shape, dtype, column_major)
        array = self._cupy.ndarray(shape, dtype, None, None, "F" if column_major else "C")
        return array, array.data.ptr

    def stream(self, like: Any) -> int:
        return int(self._cupy.cuda.get_current_stream(like.data.device_id).ptr)


class PyTorch:
    def __init__(self) -> None:
        self._torch = sys.modules["torch"]

    def export(self, array: Any) -> object:
        duals = self._torch.autograd.forward_ad
        if array.requires_grad or (
            duals._current_level >= 0 and duals.unpack_dual(array).tangent is not None
        ):
            raise TypeError("breakeven computes no gradients; pass tensor.detach()")
        if array.layout is not self._torch.strided or array.is_neg() or array.is_meta:
            raise TypeError("breakeven takes only dense tensors whose values are in memory")
        return self._torch.utils.dlpack.to_dlpack(array)

    def will_write(self, array: Any) -> None:
        # Autograd may have saved it, and must then refuse to use the new values.
        self._torch.autograd.graph.increment_version(array)

    def empty(self, like: Any, shape: list[int], dtype: str, column_major: bool) -> tuple[Any, int]:
        if column_major:
            turned, address = self.empty(like, shape[::-1], dtype, False)
            return turned.permute(*reversed(range(len(shape)))), address
        try:
            array = like.new_empty(shape, dtype=getattr(self._torch, dtype))
        except self._torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return array, array.data_ptr()

    def stream(self, like: Any) -> int:
        # The public call builds a Stream object, which takes as long as a launch.
        return int(self._torch._C._cuda_getCurrentRawStream(like.get_device()))


_KINDS: list[tuple[str, str, type[Library]]] = [
    ("cupy", "ndarray", CuPy),
    ("torch", "Tensor", PyTorch),
]
_by_type: dict[type, Library | None] = {}

# The ways in which a subclass changes what its base class's functions give.
_HOOKS = [
    "__array_ufunc__", "__array_function__", "__array_wrap__", "__torch_function__",
    "__torch_dispatch__", "__add__", "__matmul__", "sum",
]  # fmt: skip

_CONVERSIONS = {
    "dask": "use breakeven.dask, or pass x.compute()",
    "pandas": "align the labels and fill the gaps, then pass x.to_numpy()",
    "polars": "fill the gaps, then pass x.to_numpy()",
    "xarray": "align the dimensions and fill the gaps, then pass x.to_numpy()",
    "pint": "convert to one unit, then pass x.magnitude",
    "astropy": "convert to one unit, then pass np.asarray(x)",
    "unyt": "convert to one unit, then pass np.asarray(x)",
    "sparse": "pass x.todense()",
    "torch": "pass a plain torch.Tensor",
}


def _has_own_arithmetic(kind: type) -> bool:
    for module, name in [("numpy", "ndarray"), *(each[:2] for each in _KINDS)]:
        base = getattr(sys.modules.get(module), name, None)
        if base is None or not issubclass(kind, base):
            continue
        # These change only what breakeven keeps, or what does not touch the values.
        plain = (np.memmap, np.matrix, getattr(sys.modules.get("torch.nn"), "Parameter", base))
        own = [each for each in kind.__mro__ if each not in plain and not issubclass(base, each)]
        return any(hook in vars(each) for each in own for hook in _HOOKS)
    return hasattr(kind, "__array_ufunc__") or hasattr(kind, "__array_function__")


def require_plain(array: object, *, computes: bool = True) -> None:
    """Refuses what is more than its values, or, if it `computes`, what NumPy would treat so."""
    kind = type(array)
    if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError("breakeven does not take masked arrays; pass array.filled(value)")
    if not isinstance(array, np.ndarray) and hasattr(kind, "toarray"):
        raise TypeError(f"breakeven does not take a sparse {kind.__name__}; pass x.toarray()")
    if computes and _has_own_arithmetic(kind):
        package = kind.__module__.partition(".")[0]
        remedy = _CONVERSIONS.get(package, "for plain arithmetic on its values, pass np.asarray(x)")
        raise TypeError(
            f"{package}.{kind.__name__} has its own arithmetic, which breakeven does not follow; "
            + remedy
        )


def library_of(array: object, computes: bool) -> Library | None:
    """The library of an array, or None for whatever NumPy should convert."""
    kind = type(array)
    if kind in _by_type:
        return _by_type[kind]
    require_plain(array, computes=computes)
    library = next(
        (
            make()
            for module, name, make in _KINDS
            if isinstance(array, getattr(sys.modules.get(module), name, ()))
        ),
        None,
    )
    if computes:
        _by_type[kind] = library
    return library
