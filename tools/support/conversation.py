"""Feeds tokens to a decoder that remembers them."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

import ingot

Tokens = NDArray[np.int64]
Logits = NDArray[np.float32]

#: The positions that a cache has room for, and the most tokens that Ingot reads in one run.
CAPACITY, LONGEST_PART = 1024, 256


class Conversation(Protocol):
    def reset(self) -> None: ...

    def read(self, tokens: Tokens) -> Logits:
        """A row for each token, or only for the last. The next call may overwrite them."""


def step_inputs(names: Collection[str], tokens: Tokens, past: int) -> dict[str, Any]:
    total = past + len(tokens)
    inputs = {
        "input_ids": tokens[None],
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(past, total)[None],
    }
    return {name: tensor for name, tensor in inputs.items() if name in names}


def compile_command(path: Path, head_size: int, artifact: Path) -> list[str]:
    import onnx

    sizes = {
        "batch_size": "1",
        "kv_cache_dim": str(head_size),
        "sequence_length": f"1..{LONGEST_PART}",
        "past_sequence_length": f"0..{CAPACITY - 1}",
        "total_sequence_length": f"1..{CAPACITY}",
    }
    inputs = onnx.load(path, load_external_data=False).graph.input
    named = {axis.dim_param for each in inputs for axis in each.type.tensor_type.shape.dim}
    flags = [f"--dim={name}={size}" for name, size in sizes.items() if name in named]
    flags.append("--state=present.*=past_key_values.*")
    return [os.environ["INGOT"], "compile", str(path), *flags, "-o", str(artifact)]


class IngotConversation:
    def __init__(self, artifact: Path, threads: int) -> None:
        self.model = ingot.load(artifact, threads=threads)
        self.logits = np.empty(self.model.outputs["logits"].shape, np.float32)
        self.length = 0

    def reset(self) -> None:
        self.model.reset_state()
        self.length = 0

    def read(self, tokens: Tokens) -> Logits:
        logits = self.logits[:, : len(tokens)]
        inputs = step_inputs(self.model.inputs, tokens, self.length)
        self.model.run_with(inputs, out={"logits": logits})
        self.length += len(tokens)
        rows: Logits = logits[0]
        return rows
