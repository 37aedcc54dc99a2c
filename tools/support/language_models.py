"""Decoders as ONNX files with a cache: published ones, and tiny seeded ones of other families."""

import argparse
import os
import runpy
import shutil
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from tools.support.published import cached

#: By onnxruntime-genai's builder.
BUILT = "builder-fp32", "builder-int4"
#: By PyTorch: at its default opset, and at the first that has an Attention operator.
EXPORTED = "torch", "torch-opset23"


@dataclass
class Decoder:
    #: Where it is published. Without one, it is made from `family` and `settings`.
    repository: str = ""
    #: Its `model_type` in `transformers`.
    family: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    forms: tuple[str, ...] = BUILT + EXPORTED


def seeded(family: str, forms: tuple[str, ...] = BUILT + EXPORTED, **settings: Any) -> Decoder:
    common = {
        "vocab_size": 320,
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "intermediate_size": 160,
        "num_attention_heads": 4,
        "max_position_embeddings": 1024,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "pad_token_id": 0,
    }
    return Decoder(family=family, settings=common | settings, forms=forms)


DECODERS = {
    "smollm2": Decoder("HuggingFaceTB/SmolLM2-135M-Instruct"),
    # The builder does not know GPT-2.
    "distilgpt2": Decoder("distilbert/distilgpt2", forms=(*EXPORTED, "optimised")),
    "llama-grouped": seeded("llama", num_key_value_heads=2, tie_word_embeddings=True),
    "llama-multi-query": seeded("llama", num_key_value_heads=1),
    "llama-head-48": seeded("llama", hidden_size=288, num_attention_heads=6, num_key_value_heads=2),
    # ONNX Runtime refuses the builder's files if the head size is no multiple of 16.
    "llama-head-40": seeded("llama", EXPORTED, hidden_size=160, num_key_value_heads=4),
    # The builder ignores a window unless `layer_types` says which layers have it.
    "mistral-window": seeded(
        "mistral",
        num_key_value_heads=2,
        head_dim=16,
        sliding_window=8,
        layer_types=["sliding_attention"] * 2,
    ),
    # It takes any layer that is as wide as the vocabulary for the last one, and gives Phi this
    # epsilon whatever its configuration says.
    "phi-partial": seeded(
        "phi", vocab_size=331, layer_norm_eps=1e-6, hidden_size=320, partial_rotary_factor=0.4
    ),
    "phi3": seeded(
        "phi3", vocab_size=331, num_key_value_heads=2, original_max_position_embeddings=1024
    ),
    "neox-partial": seeded("gpt_neox", EXPORTED, hidden_size=96, rotary_pct=0.25),
    "gptj-interleaved": seeded("gptj", EXPORTED[:1], hidden_size=80, rotary_dim=8),
    "glm-interleaved": seeded("glm", EXPORTED, num_key_value_heads=2, head_dim=32),
    "ernie-interleaved": seeded("ernie4_5", num_key_value_heads=2, head_dim=32),
    "gemma2-softcap": seeded(
        "gemma2",
        (*BUILT, "torch"),
        num_key_value_heads=2,
        head_dim=32,
        query_pre_attn_scalar=24,
        sliding_window=8,
        attn_logit_softcapping=2.0,
        final_logit_softcapping=5.0,
    ),
    "qwen2": seeded("qwen2", num_key_value_heads=2),
    "qwen3": seeded("qwen3", num_key_value_heads=2, head_dim=32),
}


def download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.safetensors", "*.txt"]
    return Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns=["*/*"]))


def write_seeded(decoder: Decoder, folder: Path) -> None:
    import tokenizers
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(decoder.family, **decoder.settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    torch.manual_seed(1)
    # As initialised, attention is nearly uniform, and biases and gains do nothing.
    for weight in model.parameters():
        if weight.ndim == 1:
            weight.data += 0.1 * torch.randn_like(weight)
        else:
            weight.data = 1.5 * torch.randn_like(weight) / weight.shape[1] ** 0.5
    model.save_pretrained(folder)
    # The builder insists on a tokenizer.
    words = tokenizers.models.BPE({f"<{i}>": i for i in range(config.vocab_size)}, [])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    tokenizer.save_pretrained(folder)


def checkpoint(name: str) -> Path:
    """The folder that `transformers` loads the model from."""
    decoder = DECODERS[name]
    if decoder.repository:
        return download(decoder.repository)
    return cached(f"{name}-checkpoint", partial(write_seeded, decoder))


def torch_model(name: str) -> Any:
    import transformers

    # Only the plain implementation of attention caps its scores.
    is_capped = "attn_logit_softcapping" in DECODERS[name].settings
    return transformers.AutoModelForCausalLM.from_pretrained(
        checkpoint(name), dtype="float32", attn_implementation="eager" if is_capped else None
    ).eval()


def build(precision: str, name: str, folder: Path, extra_options: tuple[str, ...] = ()) -> None:
    """Runs the builder's command line in this process, as its imports take long."""
    arguments = ["builder", "-e", "cpu", "-p", precision, "-i", str(checkpoint(name))]
    arguments += ["-o", str(folder), "-c", str(folder / "cache")]
    # By default, a layer with a window gets a cache that forgets what lies beyond it.
    arguments += ["--extra_options", "hf_token=false", "windowed_kv_cache=false", *extra_options]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with mock.patch("sys.argv", arguments), redirect_stdout(sys.stderr):
        runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")


def export(opset: int | None, name: str, folder: Path) -> None:
    from tools.support.decoder_export import export_decoder

    export_decoder(torch_model(name), folder / "model.onnx", opset)


def optimise(name: str, folder: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    # At level 0 the result does not depend on this machine's CPU.
    optimised = optimize_model(str(obtain(name, "torch")), "gpt2", opt_level=0)
    optimised.save_model_to_file(str(folder / "model.onnx"))


WRITERS: dict[str, Callable[[str, Path], None]] = {
    "builder-fp32": partial(build, "fp32"),
    "builder-int4": partial(build, "int4"),
    "builder-int4-last": partial(build, "int4", extra_options=("prune_lm_head=true",)),
    "torch": partial(export, None),
    "torch-opset23": partial(export, 23),
    "optimised": optimise,
}


def obtain(name: str, form: str) -> Path:
    """The model's ONNX file, with `tokenizer.json` beside it."""

    def write(folder: Path) -> None:
        WRITERS[form](name, folder)
        shutil.copyfile(checkpoint(name) / "tokenizer.json", folder / "tokenizer.json")

    return cached(f"{name}-{form}", write) / "model.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=DECODERS)
    parser.add_argument("form", choices=WRITERS)
    options = parser.parse_args()
    print(obtain(options.model, options.form))


if __name__ == "__main__":
    main()
