"""What a model keeps from one run to the next."""

import contextlib
import ctypes
import operator
from collections.abc import Mapping
from ctypes import c_int64, c_size_t, c_void_p
from typing import Any

from numpy.typing import NDArray

from ingot import _tensors
from ingot._errors import Error, ShapeError
from ingot._handles import Handles, release_with
from ingot._library import CShape, Shape, TensorInfo
from ingot._locks import Lock
from ingot._tensors import Arrays


def destroy(handles: Handles, state: c_void_p) -> None:
    handles.library.api.ingot_state_destroy(state)


def check_fits(info: TensorInfo, array: NDArray[Any]) -> None:
    """A cache may be shorter along its varying axis."""
    if not info.is_cache:
        return _tensors.check_shape(info, array.shape, info.shape)
    axes = zip(array.shape, info.shape, info.axis_names, strict=False)
    fits = all(size <= most if name else size == most for size, most, name in axes)
    if not fits or array.ndim != len(info.shape):
        limits = zip(info.shape, info.axis_names, strict=True)
        allowed = ", ".join(f"0..{most}" if name else str(most) for most, name in limits)
        raise ShapeError(f"'{info.name}' must have shape ({allowed}), not {array.shape}")


class State:
    """Caches and all else that `--state` keeps, trained weights, statistics and accumulated
    gradients. It comes from a model. Threads that use it at once take turns."""

    def __init__(self, handles: Handles) -> None:
        self._handles, self._library = handles, handles.library
        outputs = self._library.outputs
        #: By the names of their outputs.
        self.tensors = {info.name: info for info in outputs if info.is_state}
        self._indices = {info.name: c_size_t(i) for i, info in enumerate(outputs)}
        self._lock = Lock() if self.tensors else contextlib.nullcontext()
        self._pointer = self._library.create("ingot_state_create", handles.model)
        release_with(self, destroy, handles, self._pointer)

    def __repr__(self) -> str:
        return f"<ingot.State of {self._library.name}, length {self.length}>"

    @property
    def length(self) -> int:
        """How many positions the longest cache holds."""
        if not self._library.has_caches:
            return 0
        with self._lock:
            return int(self._library.function("ingot_state_length", c_int64)(self._pointer))

    def reset(self) -> None:
        """Makes it as it was when created."""
        with self._lock:
            self._library.call("ingot_state_reset", self._pointer)

    def truncate(self, length: int) -> None:
        """Forgets all but the first `length` positions. All of the state must be growing caches."""
        if (wanted := c_int64(operator.index(length))).value != length:
            raise Error(f"no cache holds {length} positions")
        with self._lock:
            self._library.call("ingot_state_truncate", self._pointer, wanted)

    def copy(self) -> "State":
        """A state with the same contents, which shares nothing with this one."""
        copy = State(self._handles)
        with self._lock:
            self._library.call("ingot_state_copy", copy._pointer, self._pointer)
        return copy

    def __copy__(self) -> "State":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "State":
        return self.copy()

    def save(self) -> bytes:
        with self._lock:
            size = self._library.function("ingot_state_saved_bytes", c_size_t)(self._pointer)
            saved = ctypes.create_string_buffer(size)
            self._library.call("ingot_state_save", self._pointer, saved, c_size_t(size))
        return saved.raw

    def restore(self, saved: bytes | bytearray | memoryview) -> None:
        """Takes what a state of the same artifact saved. A failure changes nothing."""
        data = saved if isinstance(saved, bytes) else memoryview(saved).tobytes()
        with self._lock:
            self._library.call("ingot_state_restore", self._pointer, data, c_size_t(len(data)))

    def read(self, name: str) -> NDArray[Any]:
        """A copy of one tensor. A cache has its present length."""
        _tensors.check_names("state", [name], self.tensors)
        with self._lock:
            return self._read(self.tensors[name])

    def read_all(self) -> Arrays:
        """Copies of all the tensors, as they were at one moment."""
        with self._lock:
            return {name: self._read(info) for name, info in self.tensors.items()}

    def write(self, values: Mapping[str, Any]) -> None:
        """Replaces the tensors of these names. A cache takes the length of its new value."""
        _tensors.check_names("state", values, self.tensors)
        arrays = {name: _tensors.as_input(self.tensors[name], values[name]) for name in values}
        for name, array in arrays.items():
            check_fits(self.tensors[name], array)
        with self._lock:
            for name, array in arrays.items():
                self._write(self.tensors[name], array)

    def _measure(self, info: TensorInfo) -> Shape:
        if not info.is_cache:
            return info.shape
        shape, index = CShape(), self._indices[info.name]
        self._library.call("ingot_state_shape", self._pointer, index, ctypes.byref(shape))
        return shape.to_tuple()

    def _read(self, info: TensorInfo) -> NDArray[Any]:
        array, index = _tensors.allocate(info, self._measure(info)), self._indices[info.name]
        self._library.call("ingot_state_read", self._pointer, index, c_void_p(array.ctypes.data))
        return _tensors.as_result(info, array)

    def _write(self, info: TensorInfo, array: NDArray[Any]) -> None:
        arguments = self._pointer, self._indices[info.name], c_void_p(array.ctypes.data)
        if info.is_cache:
            shape = CShape(array.ndim, array.shape)
            self._library.call("ingot_state_write_shaped", *arguments, ctypes.byref(shape))
        else:
            self._library.call("ingot_state_write", *arguments)
