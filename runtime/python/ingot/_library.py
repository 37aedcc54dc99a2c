"""An artifact's library, through ctypes, which releases the GIL in every call."""

import ctypes
import functools
import itertools
import json
import os
import platform
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ingot._errors import CacheFullError, Error, LimitError, ShapeError
from ingot._locks import Lock

Shape = tuple[int, ...]

# From ingot.h.
DTYPES = ["float16", "bfloat16", "float32", "float64", "bool"]
DTYPES += ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
MAX_RANK = 32
ERRORS = {14: ShapeError, 17: CacheFullError, 18: LimitError}
TENSOR_STATE, TENSOR_STORED, TENSOR_CACHE, TENSOR_MEASURED = 1, 4, 32, 64


class CTensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int64),
        ("rank", c_int64),
        ("shape", POINTER(c_int64)),
        ("bytes", c_int64),
        ("flags", c_int64),
        ("cuda_device", c_int64),
    )


class CShape(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("sizes", c_int64 * MAX_RANK))

    def to_tuple(self) -> Shape:
        return tuple(self.sizes[: self.rank])


#: The inputs' shapes, completed, and by name those of the outputs that are not state.
Resolved = tuple["ctypes.Array[CShape]", dict[str, Shape]]


class CRange(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("least", c_int64), ("most", c_int64))


class LoadOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("directory", c_char_p), ("threads", c_int))


class ContextOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("arena", c_void_p),
        ("arena_bytes", c_size_t),
        ("pool", c_void_p),
        ("cuda_streams", POINTER(c_void_p)),
        ("cuda_stream_count", c_size_t),
    )


class RunOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("which_pass", c_int),
        ("seed", c_uint64),
        ("step_seconds", c_void_p),
        ("shapes", POINTER(CShape)),
    )


@dataclass(frozen=True)
class TensorInfo:
    name: str
    #: As NumPy names it.
    dtype: str
    #: In the first variant, at its greatest.
    shape: Shape
    #: The artifact has a value for it, so a run may leave it out.
    is_stored: bool = False
    is_state: bool = False
    #: For each axis, from its least size in any variant to its greatest.
    ranges: tuple[range, ...] = field(default=(), compare=False)
    #: For each axis, the dimension or the formula that is its size; None if no variant has one.
    axis_names: tuple[str | None, ...] = field(default=(), compare=False)
    #: State with an axis whose length varies. `shape` is the most that it holds.
    is_cache: bool = False
    #: The number of the GPU that reads or writes it; None for a CPU.
    cuda_device: int | None = None
    #: An output whose sizes the data decides. `shape` is the most that a run may give.
    is_measured: bool = False


def read_name(directory: Path) -> str:
    path = directory / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
        name, target = str(manifest["name"]), str(manifest.get("target", "x86_64-linux-gnu"))
    except OSError as error:
        raise Error(f"{directory} is not a compiled model: {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise Error(f"{path} is not the manifest of a compiled model") from None
    if not target.startswith(platform.machine()):
        raise Error(f"{directory} is for {target}, but this machine is {platform.machine()}")
    return name


_opened: dict[tuple[int, int], ctypes.CDLL] = {}
_opening = Lock()


def open_library(path: Path) -> ctypes.CDLL:
    """The file that is at `path` now. By its name, dlopen would find one that has been replaced.

    As with extension modules, each stays loaded. A descriptor of its folder stays open to keep the
    name unique, and the libraries that it needs are found through that too.
    """
    with _opening:
        status = path.stat()
        if (identity := (status.st_dev, status.st_ino)) not in _opened:
            folder = os.open(path.parent, os.O_PATH | os.O_CLOEXEC)
            try:
                _opened[identity] = ctypes.CDLL(f"/proc/self/fd/{folder}/{path.name}")
            except OSError:
                os.close(folder)
                raise
        return _opened[identity]


class Library:
    """The C API, on one artifact's program."""

    def __init__(self, directory: Path) -> None:
        self.name = read_name(directory)
        path = directory / f"lib{self.name}.so"
        try:
            self.api = open_library(path)
            self.program = c_void_p(self.function(f"{self.name}_program", c_void_p)())
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load {path}: {error}") from None
        self.inputs, self.outputs = self.describe("ingot_input"), self.describe("ingot_output")
        self.dimensions = self.list_dimensions()
        self.gpus = {t.cuda_device for t in self.inputs + self.outputs if t.cuda_device is not None}
        self.measured = [(i, info.name) for i, info in enumerate(self.outputs) if info.is_measured]
        self.has_caches = any(info.is_cache for info in self.outputs)
        # Resolving takes longer than a small model's run.
        self.resolve = functools.lru_cache(
            functools.partial(self._resolve, self.api.ingot_resolve_shapes, self.program)
        )

    def function(self, name: str, result: Any) -> Any:
        if name.startswith("ingot_") and not hasattr(self.api, name):
            raise Error(f"an earlier release compiled {self.name}; compile it again to use {name}")
        function = self.api[name]
        function.restype = result
        return function

    def describe(self, name: str) -> tuple[TensorInfo, ...]:
        find, tensors = self.function(name, POINTER(CTensorInfo)), list[TensorInfo]()
        while pointer := find(self.program, c_size_t(len(tensors))):
            info = pointer.contents
            flags = bool(info.flags & TENSOR_STORED), bool(info.flags & TENSOR_STATE)
            shape = tuple(info.shape[: info.rank])
            axes = [self.measure(f"{name}_range", len(tensors), axis) for axis in range(info.rank)]
            ranges, names = tuple(each for each, _ in axes), tuple(each for _, each in axes)
            dtype, is_cache = DTYPES[info.dtype], bool(info.flags & TENSOR_CACHE)
            gpu = info.cuda_device if info.cuda_device >= 0 else None
            is_measured = bool(info.flags & TENSOR_MEASURED)
            fields = info.name.decode(), dtype, shape, *flags, ranges, names, is_cache, gpu
            tensors.append(TensorInfo(*fields, is_measured))
        return tuple(tensors)

    def count_variants(self) -> int:
        return int(self.function("ingot_variant_count", c_size_t)(self.program))

    def measure(self, function: str, tensor: int, axis: int) -> tuple[range, str | None]:
        """An axis in all the variants that have it. An earlier release's library cannot tell."""
        found = []
        for variant in range(self.count_variants() if hasattr(self.api, function) else 0):
            place, sizes = map(c_size_t, [variant, tensor, axis]), CRange()
            if getattr(self.api, function)(self.program, *place, ctypes.byref(sizes)) == 0:
                found.append(sizes)
        least = min((sizes.least for sizes in found), default=0)
        most = max((sizes.most for sizes in found), default=-1)
        names = (sizes.name.decode(errors="replace") for sizes in found if sizes.name)
        return range(least, most + 1), next(names, None)

    def list_dimensions(self) -> dict[str, range]:
        """Each has the range of the first axis that has it, so that `1|2..512` begins at 1."""
        dimensions: dict[str, range] = {}
        if not hasattr(self.api, "ingot_dimension"):
            return dimensions
        find = self.function("ingot_dimension", POINTER(CRange))
        axes = [pair for t in self.inputs for pair in zip(t.axis_names, t.ranges, strict=True)]
        for variant in range(self.count_variants()):
            for index in itertools.count():
                if not (pointer := find(self.program, c_size_t(variant), c_size_t(index))):
                    break
                own = pointer.contents
                name = own.name.decode(errors="replace")
                held = (sizes for axis_name, sizes in axes if axis_name == name)
                dimensions.setdefault(name, next(held, range(own.least, own.most + 1)))
        return dimensions

    def check(self, status: int) -> None:
        if status != 0:
            message = self.function("ingot_last_error", c_char_p)().decode(errors="replace")
            raise ERRORS.get(status, Error)(message, status)

    def call(self, name: str, *arguments: Any) -> None:
        self.check(self.function(name, c_int)(*arguments))

    def create(self, name: str, *arguments: Any) -> c_void_p:
        """For a function whose last argument receives a handle."""
        handle = c_void_p()
        self.call(name, *arguments, ctypes.byref(handle))
        return handle

    def find_output_shape(self, context: c_void_p, output: int) -> Shape:
        shape = CShape()
        self.check(self.api.ingot_output_shape(context, c_size_t(output), ctypes.byref(shape)))
        return shape.to_tuple()

    def resolve_on(self, state: c_void_p, *given: Shape | None) -> Resolved:
        """As `resolve`, for a run on what a state holds now."""
        if not self.has_caches:
            return self.resolve(*given)
        return self._resolve(self.api.ingot_resolve_shapes_with_state, state, *given)

    def _resolve(self, function: Any, subject: c_void_p, *given: Shape | None) -> Resolved:
        inputs, outputs = (CShape * len(self.inputs))(), (CShape * len(self.outputs))()
        for info, shape, slot in zip(self.inputs, given, inputs, strict=True):
            if shape and len(shape) > MAX_RANK:
                raise ShapeError(f"'{info.name}' has {len(shape)} axes, not {len(info.shape)}")
            slot.rank = -1 if shape is None else len(shape)
            slot.sizes[: len(shape or ())] = shape or ()
        self.check(function(subject, inputs, outputs))
        results = enumerate(self.outputs)
        return inputs, {
            info.name: outputs[i].to_tuple() for i, info in results if not info.is_state
        }
