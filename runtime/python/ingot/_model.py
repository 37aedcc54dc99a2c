"""A loaded model."""

import contextlib
import ctypes
import itertools
import os
import weakref
from collections.abc import Collection, Iterable, Mapping, Sequence
from ctypes import c_size_t, c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ingot import _tensors
from ingot._errors import Error, TensorNameError
from ingot._library import Library, LoadOptions, RunOptions, Shape, TensorInfo
from ingot._locks import Lock

Arrays = dict[str, NDArray[Any]]


def release(api: ctypes.CDLL, model: c_void_p, state: c_void_p, contexts: list[c_void_p]) -> None:
    for context in contexts:
        api.ingot_context_destroy(context)
    if state:
        api.ingot_state_destroy(state)
    api.ingot_unload(model)


class Handles:
    """The runtime's objects. They go with the last reference, so never during a run."""

    def __init__(self, library: Library, directory: Path, threads: int) -> None:
        options = LoadOptions(ctypes.sizeof(LoadOptions), os.fsencode(directory), threads)
        self.model = library.create("ingot_load", library.program, ctypes.byref(options))
        self.state = c_void_p()
        self.idle_contexts: list[c_void_p] = []
        owned = library.api, self.model, self.state, self.idle_contexts
        # At exit a daemon thread may still be running it.
        weakref.finalize(self, release, *owned).atexit = False  # type: ignore[misc]
        if any(info.is_state for info in library.outputs):
            self.state.value = library.create("ingot_state_create", self.model).value


def check_names(kind: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TensorNameError(f"there is no {kind} {name!r}; the model has {list(known)}")


def spell_sizes(info: TensorInfo) -> str:
    axes = zip(info.axis_names, info.shape, strict=True)
    return ", ".join(name or str(size) for name, size in axes)


def list_addresses(arrays: Sequence[NDArray[Any] | None]) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(arrays))(*[None if a is None else a.ctypes.data for a in arrays])


class Model:
    """A compiled model with its weights. Any number of threads may run it at once."""

    def __init__(self, directory: str | os.PathLike[str], *, threads: int = 0) -> None:
        self.directory = Path(directory).resolve()
        self._library = Library(self.directory)
        self.name = self._library.name
        self.inputs = {info.name: info for info in self._library.inputs}
        self.outputs = {info.name: info for info in self._library.outputs if not info.is_state}
        self.dimensions = self._library.dimensions
        self._state = {
            info.name: (c_size_t(i), info)
            for i, info in enumerate(self._library.outputs)
            if info.is_state
        }
        self._handles: Handles | None = Handles(self._library, self.directory, threads)
        self._seeds = itertools.count()
        self._state_lock = Lock() if self._state else contextlib.nullcontext()

    def __repr__(self) -> str:
        def describe(tensors: dict[str, TensorInfo]) -> str:
            return ", ".join(f"{t.name}: {t.dtype}[{spell_sizes(t)}]" for t in tensors.values())

        return f"<ingot.Model {self.name}({describe(self.inputs)}) -> {describe(self.outputs)}>"

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the weights and the threads, once the runs that have begun are done."""
        self._handles = None

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Arrays:
        """The outputs by name, in order, from arrays or DLPack tensors by name."""
        return self.run_with({**(inputs or {}), **named})

    def run_with(
        self,
        inputs: Mapping[str, Any],
        *,
        out: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> Arrays:
        """As `run`. The outputs in `out` are written there. Seeds count up from 0 by default."""
        out = out or {}
        check_names("input", inputs, self.inputs)
        check_names("output", out, self.outputs)
        sources = [self._take_input(info, inputs) for info in self._library.inputs]
        shapes, result_shapes = self._library.resolve(
            *[a if a is None else a.shape for a in sources]
        )
        targets = [
            self._take_output(info, shape, out)
            for info, shape in zip(self._library.outputs, result_shapes, strict=True)
        ]
        seed = next(self._seeds) if seed is None else seed
        self._call(sources, targets, RunOptions(ctypes.sizeof(RunOptions), 0, seed, None, shapes))
        return {
            info.name: _tensors.as_result(info, array)
            for info, array in zip(self._library.outputs, targets, strict=True)
            if array is not None
        }

    def read_state(self) -> Arrays:
        """Copies of what runs update: trained weights, statistics and accumulated gradients."""
        handles, arrays = self._open(), {}
        with self._state_lock:
            for name, (index, info) in self._state.items():
                array = _tensors.allocate(info, info.shape)
                read = self._library.api.ingot_state_read
                self._library.check(read(handles.state, index, c_void_p(array.ctypes.data)))
                arrays[name] = _tensors.as_result(info, array)
        return arrays

    def write_state(self, values: Mapping[str, Any]) -> None:
        """Replaces the state of these names."""
        check_names("state", values, self._state)
        handles, arrays = self._open(), []
        for name, value in values.items():
            index, info = self._state[name]
            arrays.append((index, _tensors.as_input(info, value)))
            _tensors.check_shape(info, arrays[-1][1], info.shape)
        with self._state_lock:
            for index, array in arrays:
                write = self._library.api.ingot_state_write
                self._library.check(write(handles.state, index, c_void_p(array.ctypes.data)))

    def _open(self) -> Handles:
        if (handles := self._handles) is None:
            raise Error(f"{self.name} is closed")
        return handles

    @staticmethod
    def _take_input(info: TensorInfo, inputs: Mapping[str, Any]) -> NDArray[Any] | None:
        if info.name in inputs:
            return _tensors.as_input(info, inputs[info.name])
        if info.is_stored or 0 in info.shape:
            return None
        shape = f"({spell_sizes(info)})" if any(info.axis_names) else info.shape
        raise TensorNameError(f"the input '{info.name}' is missing: {info.dtype} {shape}")

    @staticmethod
    def _take_output(info: TensorInfo, shape: Shape, out: Mapping[str, Any]) -> NDArray[Any] | None:
        if info.name in out:
            return _tensors.as_output(info, out[info.name], shape)
        return None if info.is_state else _tensors.allocate(info, shape)

    def _call(
        self,
        sources: Sequence[NDArray[Any] | None],
        targets: Sequence[NDArray[Any] | None],
        options: RunOptions,
    ) -> None:
        handles, library = self._open(), self._library
        arguments = list_addresses(sources), list_addresses(targets), ctypes.byref(options)
        try:
            context = handles.idle_contexts.pop()
        except IndexError:
            context = library.create("ingot_context_create", handles.model, None)
        try:
            if not handles.state:
                return library.check(library.api.ingot_run(context, *arguments))
            with self._state_lock:
                library.check(library.api.ingot_run_with_state(context, handles.state, *arguments))
        finally:
            handles.idle_contexts.append(context)


def load(directory: str | os.PathLike[str], *, threads: int = 0) -> Model:
    """Loads what `ingot compile` wrote. By default a run uses all the cores that it may."""
    return Model(directory, threads=threads)
