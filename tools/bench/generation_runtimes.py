"""The ways to run SmolLM2 that the benchmark of generation compares."""

import ctypes
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tools.support import llama_cpp
from tools.support.conversation import (
    CAPACITY,
    LONGEST_PART,
    Conversation,
    IngotConversation,
    Logits,
    Tokens,
    step_inputs,
)

MODEL = "smollm2"
LAYERS, CACHE_HEADS, HEAD_SIZE = 30, 3, 64


class OnnxRuntimeConversation:
    """Past and present share one buffer, as they do in onnxruntime-genai."""

    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.caches = np.zeros((2 * LAYERS, 1, CACHE_HEADS, CAPACITY, HEAD_SIZE), np.float32)
        logits, *presents = self.session.get_outputs()
        for present, cache in zip(presents, self.caches, strict=True):
            buffer = "cpu", 0, np.float32, cache.shape, cache.ctypes.data
            self.binding.bind_input(present.name.replace("present", "past_key_values"), *buffer)
            self.binding.bind_output(present.name, *buffer)
        rows = 1 if logits.shape[1] == 1 else CAPACITY
        self.logits = np.empty((rows, logits.shape[2]), np.float32)
        self.length = 0

    def reset(self) -> None:
        self.length = 0

    def read(self, tokens: Tokens) -> Logits:
        inputs = step_inputs(("input_ids", "attention_mask"), tokens, self.length)
        for name, tensor in inputs.items():
            self.binding.bind_cpu_input(name, tensor)
        logits = self.logits[: len(tokens)]
        shape = 1, *logits.shape
        self.binding.bind_output("logits", "cpu", 0, np.float32, shape, logits.ctypes.data)
        self.session.run_with_iobinding(self.binding)
        self.length += len(tokens)
        return logits


class LlamaConversation:
    """Calls the C interface, since the bindings' own class copies the logits."""

    def __init__(self, path: Path, threads: int, flash_attention: bool = True) -> None:
        self.llama = llama = llama_cpp.bindings()
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        if not model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        settings = llama.llama_context_default_params()
        settings.n_ctx = CAPACITY
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        self.context = llama.llama_init_from_model(model, settings)
        self.words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def reset(self) -> None:
        self.llama.llama_memory_clear(self.llama.llama_get_memory(self.context), False)

    def read(self, tokens: Tokens) -> Logits:
        narrow = tokens.astype(np.int32)
        pointer = narrow.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
        batch = self.llama.llama_batch_get_one(pointer, len(tokens))
        if status := self.llama.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode gave {status}")
        logits = self.llama.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (1, self.words))


@dataclass
class Runtime:
    #: What is compared with Ingot is the best of a family's settings.
    family: str
    load: Callable[[Path, int], Conversation]
    #: By type of weights, the form of the model that it reads.
    forms: dict[str, str]
    #: Whether a prompt gets logits only for its last position.
    last_only: bool = False
    #: The most tokens that it is given at once.
    part: int = CAPACITY
    cache_element_bytes: int = 4
    is_default: bool = True

    def import_package(self) -> None:
        if self.family == "llama.cpp":
            llama_cpp.bindings()
        else:
            importlib.import_module(self.family)

    def cache_bytes(self, positions: float) -> float:
        return 2 * LAYERS * CACHE_HEADS * HEAD_SIZE * self.cache_element_bytes * positions


FILES = {"float32": "builder-fp32", "int4": "builder-int4"}
through_ingot = partial(Runtime, "ingot", IngotConversation, part=LONGEST_PART)
through_onnxruntime = partial(Runtime, "onnxruntime", OnnxRuntimeConversation)
through_llama = partial(Runtime, "llama.cpp", last_only=True, cache_element_bytes=2)
without_flash = partial(LlamaConversation, flash_attention=False)

RUNTIMES = {
    "ingot": through_ingot(FILES),
    "onnxruntime": through_onnxruntime(FILES),
    "onnxruntime-parts": through_onnxruntime(FILES, part=LONGEST_PART),
    "ingot-last": through_ingot({"int4": FILES["int4"]}, last_only=True),
    "onnxruntime-last": through_onnxruntime(
        {"int4": "builder-int4-last"}, last_only=True, is_default=False
    ),
    "llama.cpp": through_llama(LlamaConversation, {"int4": "q4_0"}),
    "llama.cpp-no-flash": through_llama(without_flash, {"int4": "q4_0"}),
    "llama.cpp-pure": through_llama(LlamaConversation, {"int4": "q4_0-pure"}, is_default=False),
}
