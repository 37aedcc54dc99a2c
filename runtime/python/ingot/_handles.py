"""The runtime's model and its contexts."""

import ctypes
import os
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path

from ingot._library import Library, LoadOptions


def release_with(owner: object, release: Callable[..., None], *arguments: object) -> None:
    # At exit a daemon thread may still be using it.
    weakref.finalize(owner, release, *arguments).atexit = False  # type: ignore[misc]


def unload(api: ctypes.CDLL, model: c_void_p, contexts: list[c_void_p]) -> None:
    for context in contexts:
        api.ingot_context_destroy(context)
    api.ingot_unload(model)


class Handles:
    """They go with the last reference, so never during a run or before a state."""

    def __init__(self, library: Library, directory: Path, threads: int) -> None:
        options = LoadOptions(ctypes.sizeof(LoadOptions), os.fsencode(directory), threads)
        self.library = library
        self.model = library.create("ingot_load", library.program, ctypes.byref(options))
        self.idle_contexts: list[c_void_p] = []
        release_with(self, unload, library.api, self.model, self.idle_contexts)
