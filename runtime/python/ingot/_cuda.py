"""Tensors in a GPU's memory, which a run uses where they lie."""

import math
from typing import Any

from ingot._errors import TensorTypeError
from ingot._library import Shape, TensorInfo
from ingot._tensors import check_shape, check_type, export

# From dlpack.h: device memory and managed memory.
CUDA_DEVICES = (2, 13)
#: What DLPack and the driver both call the default stream, which most libraries call 0.
LEGACY_STREAM = 1


def is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in CUDA_DEVICES


class CudaTensor:
    """Asking for it on `stream` makes its library order its earlier work before that stream's."""

    def __init__(self, info: TensorInfo, value: Any, stream: int | None) -> None:
        if info.cuda_device is None:
            raise TensorTypeError(f"'{info.name}' must be in the CPU's memory")
        self.value = value
        self._capsule, tensor, self._is_read_only = export(value, stream=stream or LEGACY_STREAM)
        check_type(info, tensor)
        self.address: int = (tensor.data or 0) + tensor.byte_offset
        self.shape: Shape = tuple(tensor.shape[: tensor.ndim])
        for axis, size in enumerate(self.shape if tensor.strides and 0 not in self.shape else ()):
            if size > 1 and tensor.strides[axis] != math.prod(self.shape[axis + 1 :]):
                raise TensorTypeError(f"'{info.name}' must be dense and row-major on a GPU")

    def as_output(self, info: TensorInfo, shape: Shape) -> "CudaTensor":
        check_shape(info, self.shape, shape)
        if self._is_read_only:
            raise TensorTypeError(f"'{info.name}' must be writable")
        return self
