"""Runs on plain NumPy arrays with little Python, which would be most of a small model's run."""

import ctypes
from collections.abc import Iterator, Mapping
from ctypes import c_void_p
from typing import Any

import numpy as np

from ingot._library import Library, RunOptions, Shape
from ingot._state import State
from ingot._tensors import Arrays

# NumPy's C interface has an array's address right after the object's header. `array.ctypes` would
# take longer than all the rest.
ADDRESS_OFFSET = object.__basicsize__
DENSE_AND_ALIGNED = 0x101
pointer_at = c_void_p.from_address


class Frame:
    """The arguments of a run, which one thread uses at a time."""

    def __init__(self, library: Library) -> None:
        self.sources = (c_void_p * len(library.inputs))()
        self.targets = (c_void_p * len(library.outputs))()
        self.options = RunOptions(ctypes.sizeof(RunOptions))
        self.reference = ctypes.byref(self.options)
        self.shapes: list[Shape] | None = None
        self.results: list[tuple[int, str, Shape, np.dtype[Any]]] = []

    def resolve(self, library: Library, shapes: list[Shape]) -> None:
        self.options.shapes, by_name = library.resolve(*shapes)
        outputs = enumerate(library.outputs)
        self.results = [(i, t.name, by_name[t.name], np.dtype(t.dtype)) for i, t in outputs]
        self.shapes = shapes


class QuickRunner:
    def __init__(self, library: Library, seeds: Iterator[int]) -> None:
        self.library, self.seeds, self.idle = library, seeds, list[Frame]()
        self.inputs = [(i, t.name, np.dtype(t.dtype)) for i, t in enumerate(library.inputs)]
        self.call = library.api.ingot_run_with_state

    @staticmethod
    def suits(library: Library) -> bool:
        tensors = library.inputs + library.outputs
        return not any(t.is_state or t.is_measured or t.dtype == "bfloat16" for t in tensors)

    def run(self, state: State, given: Mapping[str, Any]) -> Arrays | None:
        """None unless `given` has just the inputs, each as the run can read it."""
        if len(given) != len(self.inputs):
            return None
        try:
            frame = self.idle.pop()
        except IndexError:
            frame = Frame(self.library)
        shapes, sources, targets, results = [], frame.sources, frame.targets, {}
        for i, name, dtype in self.inputs:
            array = given.get(name)
            if (
                type(array) is not np.ndarray
                or array.dtype is not dtype
                or array.flags.num & DENSE_AND_ALIGNED != DENSE_AND_ALIGNED
            ):
                self.idle.append(frame)
                return None
            sources[i] = pointer_at(id(array) + ADDRESS_OFFSET).value
            shapes.append(array.shape)
        if shapes != frame.shapes:
            frame.resolve(self.library, shapes)
        for i, name, shape, dtype in frame.results:
            results[name] = array = np.empty(shape, dtype)
            targets[i] = pointer_at(id(array) + ADDRESS_OFFSET).value
        frame.options.seed = next(self.seeds)

        contexts = state._handles.idle_contexts[None]
        try:
            context = contexts.pop()
        except IndexError:
            context = state._handles.create_context(None)
        try:
            if status := self.call(context, state._pointer, sources, targets, frame.reference):
                self.library.check(status)
        finally:
            contexts.append(context)
            self.idle.append(frame)
        return results
