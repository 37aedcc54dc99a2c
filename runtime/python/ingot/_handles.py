"""The runtime's model and its contexts."""

import ctypes
import os
import weakref
from collections import defaultdict
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path

from ingot._errors import Error
from ingot._library import ContextOptions, Library, LoadOptions


def release_with(owner: object, release: Callable[..., None], *arguments: object) -> None:
    # At exit a daemon thread may still be using it.
    weakref.finalize(owner, release, *arguments).atexit = False  # type: ignore[misc]


def unload(api: ctypes.CDLL, model: c_void_p, idle: dict[int | None, list[c_void_p]]) -> None:
    for contexts in idle.values():
        for context in contexts:
            api.ingot_context_destroy(context)
    api.ingot_unload(model)


class Handles:
    """They go with the last reference, so never during a run or before a state."""

    def __init__(self, library: Library, directory: Path, threads: int) -> None:
        options = LoadOptions(ctypes.sizeof(LoadOptions), os.fsencode(directory), threads)
        self.library = library
        self.model = library.create("ingot_load", library.program, ctypes.byref(options))
        #: By their CUDA stream.
        self.idle_contexts = defaultdict[int | None, list[c_void_p]](list)
        release_with(self, unload, library.api, self.model, self.idle_contexts)

    def create_context(self, stream: int | None) -> c_void_p:
        if stream is None:
            return self.library.create("ingot_context_create", self.model, None)
        if len(gpus := self.library.gpus) != 1:
            raise Error(f"a stream is for a model whose tensors are on one GPU, not on {len(gpus)}")
        streams = (c_void_p * (max(gpus) + 1))(*[None] * max(gpus), stream)
        options = ContextOptions(
            ctypes.sizeof(ContextOptions), None, 0, None, streams, len(streams)
        )
        return self.library.create("ingot_context_create", self.model, ctypes.byref(options))
