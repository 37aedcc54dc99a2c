"""Results that stay in a GPU's memory, for other libraries to take by DLPack."""

import contextlib
import ctypes
import functools
import math
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from ingot._cuda import CUDA_DEVICES, LEGACY_STREAM
from ingot._errors import Error
from ingot._handles import release_with
from ingot._library import Shape, TensorInfo
from ingot._tensors import KINDS, Borrowed, open_tensor, storage_type

#: What a consumer passes for a stream if it orders its own work, and a flag of cuda.h.
NO_STREAM, EVENT_WITHOUT_TIMING = -1, 2


@functools.cache
def load_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if result := getattr(load_driver(), name)(*arguments):
        cause = ctypes.c_char_p()
        load_driver().cuGetErrorString(result, byref(cause))
        raise Error(f"{name} failed: {(cause.value or b'unknown cause').decode()}")


@contextlib.contextmanager
def entered(context: c_void_p) -> Iterator[None]:
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", byref(c_void_p()))


def free(device: ctypes.c_int, context: c_void_p, allocation: c_void_p) -> None:
    # The driver first waits for all that may still use it, on any stream.
    if allocation:
        with entered(context):
            call("cuMemFree_v2", allocation)
    call("cuDevicePrimaryCtxRelease_v2", device)


class CudaArray:
    """An output in a GPU's memory. `torch.from_dlpack` and its like take it without a copy."""

    def __init__(
        self, info: TensorInfo, shape: Shape, stream: int | None, within: Any = None
    ) -> None:
        """It has memory of its own, unless it is the start of the `CudaTensor` `within`."""
        assert info.cuda_device is not None
        self.shape, self.dtype, self.cuda_device = shape, info.dtype, info.cuda_device
        self._stream, self._within, self._context = stream, within, c_void_p()
        device, allocation = ctypes.c_int(), c_void_p()
        call("cuDeviceGet", byref(device), self.cuda_device)
        call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        release_with(self, free, device, self._context, allocation)
        size = math.prod(shape) * np.dtype(storage_type(self.dtype)).itemsize
        if within is None:
            with entered(self._context):
                call("cuMemAlloc_v2", byref(allocation), c_size_t(max(size, 1)))
        self.address: int = allocation.value or within.address

    def __repr__(self) -> str:
        return f"<ingot.CudaArray {self.dtype}{list(self.shape)} on cuda:{self.cuda_device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICES[0], self.cuda_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a CudaArray is handed over only where it lies")
        self._finish_before(stream or LEGACY_STREAM)
        # NumPy makes a capsule that keeps this array alive, and never touches the memory.
        layout = {"version": 3, "data": (self.address, False), "shape": self.shape}
        stored = "uint8" if self.dtype == "bool" else storage_type(self.dtype)
        borrowed = Borrowed(self, layout | {"typestr": np.dtype(stored).str})
        capsule = np.asarray(borrowed).__dlpack__()
        tensor, _ = open_tensor(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        tensor.code = next(code for code, kind in KINDS.items() if self.dtype.startswith(kind))
        return capsule

    def _finish_before(self, stream: int) -> None:
        """A run without a stream has ended already."""
        if self._stream is None or stream in (NO_STREAM, self._stream):
            return
        event = c_void_p()
        with entered(self._context):
            call("cuEventCreate", byref(event), EVENT_WITHOUT_TIMING)
            try:
                call("cuEventRecord", event, c_void_p(self._stream))
                call("cuStreamWaitEvent", c_void_p(stream), event, 0)
            finally:
                call("cuEventDestroy_v2", event)
