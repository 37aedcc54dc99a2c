"""Whisper-tiny as two ONNX files: an encoder, and a decoder with a cache.

The encoder ends with the keys and values that the decoder's layers attend to. So they are computed
once, and one decoder serves the first tokens and the later ones.
"""

import shutil
from pathlib import Path
from typing import Any

import torch
import transformers

from tools.support.decoder_export import (
    SAMPLE_LENGTH,
    SAMPLE_PAST,
    cache_names,
    from_cache,
    to_cache,
)
from tools.support.language_models import download
from tools.support.published import cached

REPOSITORY = "openai/whisper-tiny"


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.model = whisper.model

    def forward(self, features: Any) -> list[Any]:
        states = self.model.encoder(features).last_hidden_state
        return [
            project(states).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
            for attention in (layer.encoder_attn for layer in self.model.decoder.layers)
            for project in (attention.k_proj, attention.v_proj)
        ]


class Decoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, whisper: Any) -> None:
        super().__init__()
        self.decoder, self.head = whisper.model.decoder, whisper.proj_out

    def forward(self, ids: Any, cross: list[Any], past: list[Any]) -> tuple[Any, ...]:
        cache = transformers.EncoderDecoderCache(to_cache(past), to_cache(cross))
        # Without the encoder's states a layer skips cross attention. With a cache it reads none.
        unread = cross[0].transpose(1, 2).flatten(2)
        states = self.decoder(ids, encoder_hidden_states=unread, past_key_values=cache)[0]
        return self.head(states), *from_cache(cache.self_attention_cache)


def write(folder: Path) -> None:
    checkpoint = download(REPOSITORY)
    whisper = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint)
    config, encoder = whisper.config, Encoder(whisper).eval()
    features = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    cross_names = cache_names("cross", config.decoder_layers)
    torch.onnx.export(
        encoder,
        (features,),
        folder / "encoder.onnx",
        input_names=["input_features"],
        output_names=cross_names,
        verbose=False,
    )
    with torch.no_grad():
        cross = [tensor.contiguous() for tensor in encoder(features)]
    past = [tensor[:, :, :SAMPLE_PAST].clone() for tensor in cross]
    past_names = cache_names("past_key_values", config.decoder_layers)
    torch.onnx.export(
        Decoder(whisper).eval(),
        (torch.arange(SAMPLE_LENGTH)[None], cross, past),
        folder / "decoder.onnx",
        input_names=["input_ids", *cross_names, *past_names],
        output_names=["logits", *cache_names("present", config.decoder_layers)],
        dynamic_shapes=(
            {1: "sequence_length"},
            [{}] * len(cross),
            [{2: "past_sequence_length"}] * len(past),
        ),
        verbose=False,
    )
    for name in "tokenizer.json", "generation_config.json":
        shutil.copyfile(checkpoint / name, folder / name)


def obtain() -> Path:
    """The folder with `encoder.onnx` and `decoder.onnx`."""
    return cached("whisper-tiny", write)


if __name__ == "__main__":
    print(obtain())
