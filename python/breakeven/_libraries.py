"""The libraries whose arrays are used where they lie. Only the user imports them."""

import sys
from typing import Any, Protocol


class Library(Protocol):
    def export(self, array: Any) -> object:
        """A DLPack capsule. It orders nothing: the operation waits for `stream`."""

    def empty(self, like: Any, shape: list[int], dtype: str, column_major: bool) -> tuple[Any, int]:
        """A new array on the same device as `like`, and its address."""

    def stream(self, like: Any) -> int:
        """The current CUDA stream on the device of `like`."""


class CuPy:
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)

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
        if array.requires_grad:
            raise TypeError("breakeven computes no gradients; pass tensor.detach()")
        if array.layout is not self._torch.strided or array.is_neg() or array.is_meta:
            raise TypeError("breakeven takes only dense tensors whose values are in memory")
        return self._torch.utils.dlpack.to_dlpack(array)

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
_by_type: dict[type, Library] = {}


def library_of(array: object) -> Library | None:
    """The library of an array, or None for whatever NumPy should convert."""
    if library := _by_type.get(type(array)):
        return library
    for module, name, kind in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), name, ())):
            return _by_type.setdefault(type(array), kind())
    if isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError("breakeven does not take masked arrays; pass array.filled(value)")
    return None
