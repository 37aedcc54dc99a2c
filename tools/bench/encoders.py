"""The transformers of the benchmark. Peers get them as the `transformers` package builds them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tools.support.published import BERT_INPUTS, MODELS, Arrays, tokens

#: By workload: the published model, and its inputs.
PUBLISHED: dict[str, tuple[str, Callable[[], dict[str, Any]]]] = {
    "minilm-128": ("minilm", lambda: tokens(*BERT_INPUTS, length=128)),
    "minilm-16": ("minilm", lambda: tokens(*BERT_INPUTS, length=16)),
    "bert-base-128": ("bert-base", MODELS["bert-base"].inputs),
    "vit-base": ("vit-base", MODELS["vit-base"].inputs),
}
GLUON_BERT = "gluonnlp-bert-qa"

#: From the ends of GluonNLP's names for the parts of a layer to those in `transformers`.
LAYER_PARTS = {
    "multiheadattentioncell0_query": "attention.self.query",
    "multiheadattentioncell0_key": "attention.self.key",
    "multiheadattentioncell0_value": "attention.self.value",
    "proj": "attention.output.dense",
    "bertlayernorm0": "attention.output.LayerNorm",
    "bertpositionwiseffn0_ffn_1": "intermediate.dense",
    "bertpositionwiseffn0_ffn_2": "output.dense",
    "bertpositionwiseffn0_bertlayernorm0": "output.LayerNorm",
}
OTHER_PARTS = {
    "staticbertmodel0_word_embed_embedding0": "bert.embeddings.word_embeddings",
    "staticbertmodel0_token_type_embed_embedding0": "bert.embeddings.token_type_embeddings",
    "staticbertencoder0_position": "bert.embeddings.position_embeddings",
    "staticbertencoder0_bertlayernorm0": "bert.embeddings.LayerNorm",
    "staticbertforqa0_dense0": "qa_outputs",
}


def gluon_bert_inputs(length: int) -> Arrays:
    ids, mask, types = (x.astype(np.float32) for x in tokens(*BERT_INPUTS, length=length).values())
    return {"data0": ids, "data1": types, "data2": mask.sum(1)}


def rename(name: str) -> str:
    part, _, kind = name.rpartition("_")
    if layer := re.fullmatch(r"staticbertencoder0_transformer(\d+)_(.*)", part):
        part = f"bert.encoder.layer.{layer[1]}.{LAYER_PARTS[layer[2]]}"
    else:
        part = OTHER_PARTS[part]
    return f"{part}.{'bias' if kind in ('bias', 'beta') else 'weight'}"


def gluon_bert_module(weights: Path) -> Any:
    import torch
    import transformers

    class Module(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = transformers.BertForQuestionAnswering(transformers.BertConfig())
            self.inner.load_state_dict(
                {rename(name): torch.from_numpy(x) for name, x in np.load(weights).items()}
            )

        def forward(self, ids: Any, types: Any, length: Any) -> Any:
            mask = torch.arange(ids.shape[1]) < length[:, None]
            states = self.inner.bert(ids.long(), mask.long(), types.long())[0]
            return (self.inner.qa_outputs(states * mask[..., None]),)

    return Module().eval()


def torch_module(name: str, weights: Path, inputs: Arrays) -> Any:
    if name == GLUON_BERT:
        return gluon_bert_module(weights)
    return MODELS[PUBLISHED[name][0]].torch_module(list(inputs))
