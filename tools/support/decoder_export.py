"""Exports a decoder of `transformers` with its cache as plain inputs and outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

#: The exporter takes a size of 1 to be fixed, and equal sizes to be the same.
SAMPLE_LENGTH, SAMPLE_PAST = 3, 5


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def to_cache(tensors: Sequence[Any]) -> Any:
    """From each layer's keys and values in turn. It keeps all positions, even beyond a window."""
    cache = transformers.DynamicCache()
    for keys, values in zip(tensors[::2], tensors[1::2], strict=True):
        layer = transformers.cache_utils.DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def from_cache(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


class Step(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = to_cache(past)
        result = self.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        )
        return result.logits, *from_cache(cache)


def export_decoder(model: Any, path: Path, opset: int | None) -> None:
    total = SAMPLE_PAST + SAMPLE_LENGTH
    positions = torch.arange(total)[None]
    cache = transformers.DynamicCache()
    with torch.no_grad():
        model(positions[:, :SAMPLE_PAST], past_key_values=cache, use_cache=True)
    past, layers = from_cache(cache), len(cache.layers)
    new = positions[:, SAMPLE_PAST:]
    torch.onnx.export(
        Step(model).eval(),
        (new.clone(), torch.ones_like(positions), new.clone(), past),
        path,
        input_names=[
            *("input_ids", "attention_mask", "position_ids"),
            *cache_names("past_key_values", layers),
        ],
        output_names=["logits", *cache_names("present", layers)],
        dynamic_shapes=(
            {1: "sequence_length"},
            {1: "total_sequence_length"},
            {1: "sequence_length"},
            [{2: "past_sequence_length"}] * len(past),
        ),
        opset_version=opset,
        verbose=False,
    )
