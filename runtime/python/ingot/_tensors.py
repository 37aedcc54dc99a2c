"""The memory of arrays and DLPack tensors, as a run needs it."""

import ctypes
import math
from collections.abc import Collection, Iterable
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._errors import ShapeError, TensorNameError, TensorTypeError
from ingot._library import Shape, TensorInfo

Arrays = dict[str, NDArray[Any]]

# From dlpack.h: the CPU, and memory that CUDA has pinned; two flags; the codes of element types.
HOST_DEVICES = (1, 3)
READ_ONLY_OR_COPIED = 0b11
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("dl_tensor", DLTensor),
    )


open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
get_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


class Borrowed:
    """Shows NumPy another library's memory, which lives as long as the capsule."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self.capsule, self.__array_interface__ = capsule, interface


def storage_type(dtype: str) -> str:
    """NumPy has no bfloat16, so that passes as its bits."""
    return "uint16" if dtype == "bfloat16" else dtype


def refuse_type(info: TensorInfo, dtype: object) -> TensorTypeError:
    return TensorTypeError(f"'{info.name}' must have type {info.dtype}, not {dtype}")


def open_tensor(capsule: object) -> tuple[DLTensor, bool]:
    """A capsule's tensor, and whether that must not be written. Only DLPack 1 can say so."""
    name = get_capsule_name(capsule)
    if name == b"dltensor":
        return DLTensor.from_address(open_capsule(capsule, name)), False
    managed = DLManagedTensorVersioned.from_address(open_capsule(capsule, b"dltensor_versioned"))
    return managed.dl_tensor, bool(managed.flags & READ_ONLY_OR_COPIED)


def export(value: Any, **options: int) -> tuple[object, DLTensor, bool]:
    """A capsule, and what `open_tensor` gives."""
    try:
        capsule = value.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = value.__dlpack__(**options)
    return capsule, *open_tensor(capsule)


def check_type(info: TensorInfo, tensor: DLTensor) -> None:
    dtype = f"{KINDS.get(tensor.code, 'another')}{tensor.bits}".replace("bool8", "bool")
    if dtype != info.dtype or tensor.lanes != 1:
        raise refuse_type(info, dtype)


def from_dlpack(info: TensorInfo, value: Any) -> NDArray[Any]:
    """numpy.from_dlpack would refuse bfloat16, and give an array that cannot be written."""
    if value.__dlpack_device__()[0] not in HOST_DEVICES:
        raise TensorTypeError(f"'{info.name}' must be in the CPU's memory")
    capsule, tensor, is_read_only = export(value)
    check_type(info, tensor)
    stored, shape = np.dtype(storage_type(info.dtype)), tuple(tensor.shape[: tensor.ndim])
    if 0 in shape:
        return np.empty(shape, stored)
    steps = tensor.strides[: tensor.ndim] if tensor.strides else []
    interface = {
        "version": 3,
        "data": (tensor.data + tensor.byte_offset, is_read_only),
        "typestr": stored.str,
        "shape": shape,
        "strides": tuple(step * stored.itemsize for step in steps) or None,
    }
    return np.asarray(Borrowed(capsule, interface))


def view(info: TensorInfo, value: Any) -> NDArray[Any]:
    """An array on the memory of `value`, which must have the tensor's type."""
    if not isinstance(value, np.ndarray):
        if not hasattr(value, "__dlpack__"):
            kind = type(value).__name__
            raise TensorTypeError(f"'{info.name}' must be an array or a DLPack tensor, not {kind}")
        return from_dlpack(info, value)
    if value.dtype == storage_type(info.dtype):
        return value
    if info.dtype == "bfloat16" == value.dtype.name:
        return value.view(np.uint16)
    raise refuse_type(info, value.dtype)


def from_numbers(info: TensorInfo, value: Any) -> NDArray[Any]:
    """Python's numbers have no width, so they take the tensor's if they fit."""
    given = np.asarray(value)
    if given.dtype.kind in "biuf" and info.dtype != "bfloat16":
        with np.errstate(all="ignore"):
            array = given.astype(info.dtype)
        is_rounded = array.dtype.kind == "f" and np.array_equal(np.isinf(array), np.isinf(given))
        if is_rounded or np.array_equal(array, given):
            return array
    raise TensorTypeError(
        f"'{info.name}' must have type {info.dtype}, which these values do not fit"
    )


def as_input(info: TensorInfo, value: Any) -> NDArray[Any]:
    """Copies only what is not dense and aligned."""
    is_plain = isinstance(value, (int, float, list, tuple, np.generic))
    array = from_numbers(info, value) if is_plain else view(info, value)
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def as_output(info: TensorInfo, value: Any, shape: Shape) -> NDArray[Any]:
    array = view(info, value)
    check_shape(info, array.shape, shape)
    if not array.flags.carray:
        raise TensorTypeError(f"'{info.name}' must be writable, dense and row-major")
    return array


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TensorNameError(f"there is no {kind} {name!r}; the model has {list(known)}")


def check_shape(info: TensorInfo, given: Shape, shape: Shape) -> None:
    if given != shape:
        raise ShapeError(f"'{info.name}' must have shape {shape}, not {given}")


def allocate(info: TensorInfo, shape: Shape) -> NDArray[Any]:
    return np.empty(shape, storage_type(info.dtype))


def shorten(room: NDArray[Any], shape: Shape, is_own: bool) -> NDArray[Any]:
    """The tensor that a run has written at the start of `room`."""
    if not is_own:
        return room.reshape(-1)[: math.prod(shape)].reshape(shape)
    room.resize(shape, refcheck=False)
    return room


def as_result(info: TensorInfo, array: NDArray[Any]) -> NDArray[Any]:
    """Bits would pass for numbers, so bfloat16 is widened."""
    if info.dtype != "bfloat16":
        return array
    return np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)
