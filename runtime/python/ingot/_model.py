"""A loaded model."""

import ctypes
import itertools
import os
from collections.abc import Mapping, Sequence
from ctypes import c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ingot import _tensors
from ingot._cuda import LEGACY_STREAM, CudaTensor, is_on_gpu
from ingot._cuda_array import CudaArray
from ingot._errors import Error, TensorNameError
from ingot._handles import Handles
from ingot._library import Library, RunOptions, Shape, TensorInfo
from ingot._quick import QuickRunner
from ingot._state import State
from ingot._tensors import Arrays, check_names

Tensor = NDArray[Any] | CudaTensor | CudaArray


def spell_sizes(info: TensorInfo) -> str:
    axes = zip(info.axis_names, info.shape, strict=True)
    return ", ".join(name or str(size) for name, size in axes)


def address_of(tensor: Tensor) -> int:
    return tensor.address if isinstance(tensor, (CudaTensor, CudaArray)) else tensor.ctypes.data


def list_addresses(tensors: Sequence[Tensor | None]) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(tensors))(*[None if t is None else address_of(t) for t in tensors])


def shorten(
    info: TensorInfo, room: Tensor, shape: Shape, is_own: bool, stream: int | None
) -> Tensor:
    """The tensor that a run has written at the start of `room`."""
    if isinstance(room, (CudaTensor, CudaArray)):
        return CudaArray(info, shape, stream, within=room)
    return _tensors.shorten(room, shape, is_own)


def as_result(info: TensorInfo, tensor: Tensor) -> Any:
    if isinstance(tensor, CudaArray):
        return tensor
    return tensor.value if isinstance(tensor, CudaTensor) else _tensors.as_result(info, tensor)


class Model:
    """A compiled model with its weights. Any number of threads may run it at once."""

    def __init__(self, directory: str | os.PathLike[str], *, threads: int = 0) -> None:
        self.directory = Path(directory).resolve()
        self._library = Library(self.directory)
        self.name = self._library.name
        self.inputs = {info.name: info for info in self._library.inputs}
        self.outputs = {info.name: info for info in self._library.outputs if not info.is_state}
        self.dimensions = self._library.dimensions
        # It holds the runtime's objects, so they go when it does.
        self._state: State | None = State(Handles(self._library, self.directory, threads))
        self._seeds = itertools.count()
        is_plain = QuickRunner.suits(self._library)
        self._quick = QuickRunner(self._library, self._seeds) if is_plain else None

    def __repr__(self) -> str:
        def describe(tensors: dict[str, TensorInfo]) -> str:
            return ", ".join(f"{t.name}: {t.dtype}[{spell_sizes(t)}]" for t in tensors.values())

        return f"<ingot.Model {self.name}({describe(self.inputs)}) -> {describe(self.outputs)}>"

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the weights and the threads, once no run and no `State` of yours needs them."""
        self._state = None

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Arrays:
        """The outputs by name, in order, from arrays or DLPack tensors by name."""
        given = {**inputs, **named} if inputs and named else inputs or named
        quick, state = self._quick, self._state
        return (quick and state and quick.run(state, given)) or self.run_with(given)

    def run_with(
        self,
        inputs: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        seed: int | None = None,
        state: State | None = None,
        stream: int | None = None,
        on_gpu: bool = False,
    ) -> Arrays:
        """As `run`. The outputs in `out` are written there. Seeds count up from 0 by default.
        `state` takes the place of the model's own. `stream` is the handle of a CUDA stream. With
        `on_gpu`, each other output that a GPU computes stays there, as a `CudaArray`."""
        stream = LEGACY_STREAM if stream == 0 else stream
        out, own = out or {}, self.state
        state = own if state is None else state
        if not isinstance(state, State) or state._handles is not own._handles:
            raise Error("the state must come from this model's new_state()")
        check_names("input", inputs, self.inputs)
        check_names("output", out, self.outputs)
        sources = [self._take_input(info, inputs, stream) for info in self._library.inputs]
        # The shapes follow from the caches' lengths, which must hold until the run.
        with state._lock:
            shapes, result_shapes = self._library.resolve_on(
                state._pointer, *[a if a is None else a.shape for a in sources]
            )
            targets = {
                name: self._take_output(self.outputs[name], shape, out, stream, on_gpu)
                for name, shape in result_shapes.items()
            }
            seed = next(self._seeds) if seed is None else seed
            options = RunOptions(ctypes.sizeof(RunOptions), 0, seed, None, shapes)
            measured = self._call(state, sources, targets, options, stream)
        for name, shape in measured.items():
            targets[name] = shorten(
                self.outputs[name], targets[name], shape, name not in out, stream
            )
        return {name: as_result(self.outputs[name], a) for name, a in targets.items()}

    @property
    def state(self) -> State:
        """What a run reads and updates, unless it is given another."""
        if (state := self._state) is None:
            raise Error(f"{self.name} is closed")
        return state

    def new_state(self) -> State:
        """A fresh one, for `run_with`. Runs on different states do not wait for one another."""
        return State(self.state._handles)

    def reset_state(self) -> None:
        """Starts afresh."""
        self.state.reset()

    def read_state(self) -> Arrays:
        """Copies of all the tensors of the model's own state."""
        return self.state.read_all()

    def write_state(self, values: Mapping[str, Any]) -> None:
        """Replaces the state of these names."""
        self.state.write(values)

    @staticmethod
    def _take_input(
        info: TensorInfo, inputs: Mapping[str, Any], stream: int | None
    ) -> Tensor | None:
        if info.name in inputs:
            if is_on_gpu(value := inputs[info.name]):
                return CudaTensor(info, value, stream)
            return _tensors.as_input(info, value)
        if info.is_stored or 0 in info.shape:
            return None
        shape = f"({spell_sizes(info)})" if any(info.axis_names) else info.shape
        raise TensorNameError(f"the input '{info.name}' is missing: {info.dtype} {shape}")

    @staticmethod
    def _take_output(
        info: TensorInfo, shape: Shape, out: Mapping[str, Any], stream: int | None, on_gpu: bool
    ) -> Tensor:
        if info.name not in out and on_gpu and info.cuda_device is not None:
            return CudaArray(info, shape, stream)
        if info.name not in out:
            return _tensors.allocate(info, shape)
        if is_on_gpu(value := out[info.name]):
            return CudaTensor(info, value, stream).as_output(info, shape)
        return _tensors.as_output(info, value, shape)

    def _call(
        self,
        state: State,
        sources: Sequence[Tensor | None],
        targets: dict[str, Tensor],
        options: RunOptions,
        stream: int | None,
    ) -> dict[str, Shape]:
        """Gives the shapes that the data has decided."""
        handles, library = state._handles, self._library
        outputs = [targets.get(info.name) for info in library.outputs]
        arguments = list_addresses(sources), list_addresses(outputs), ctypes.byref(options)
        try:
            context = handles.idle_contexts[stream].pop()
        except IndexError:
            context = handles.create_context(stream)
        try:
            library.check(library.api.ingot_run_with_state(context, state._pointer, *arguments))
            return {name: library.find_output_shape(context, i) for i, name in library.measured}
        finally:
            handles.idle_contexts[stream].append(context)


def load(directory: str | os.PathLike[str], *, threads: int = 0) -> Model:
    """Loads what `ingot compile` wrote. By default a run uses all the cores that it may."""
    return Model(directory, threads=threads)
