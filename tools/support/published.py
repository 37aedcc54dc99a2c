"""Published models as ONNX files: downloaded, or exported from their published weights."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "published"


def tokens(*names: str, length: int = 128) -> Arrays:
    """One sequence of random words, whose last quarter is padding."""
    ids = np.random.default_rng(1).integers(1000, 30000, (1, length))
    mask = (np.arange(length) < length * 3 // 4).astype(np.int64)[None]
    return dict(zip(names, (ids, mask, np.zeros_like(ids)), strict=False))


def signal(name: str, *shape: int) -> Arrays:
    return {name: np.random.default_rng(1).standard_normal(shape, np.float32)}


@dataclass
class Model:
    repository: str
    inputs: Callable[[], Arrays]
    #: The class in `transformers` that holds the weights.
    architecture: str = "AutoModel"
    output: str = "last_hidden_state"
    #: The file in the repository, if it is published as ONNX.
    file: str = ""
    #: The part of the model to take, if not all.
    part: str = ""
    settings: dict[str, Any] = field(default_factory=dict)

    def torch_module(self, names: list[str]) -> Any:
        """Takes the inputs in the order of `names`, and gives a tuple of one tensor."""
        import torch
        import transformers

        source = TORCH_SOURCES.get(self.repository, self.repository)
        whole = getattr(transformers, self.architecture).from_pretrained(source, **self.settings)
        output = self.output

        class Module(torch.nn.Module):  # type: ignore[misc]
            def __init__(self, inner: Any) -> None:
                super().__init__()
                self.inner = inner

            def forward(self, *inputs: Any) -> Any:
                return (self.inner(**dict(zip(names, inputs, strict=True)))[output],)

        return Module(getattr(whole, self.part) if self.part else whole).eval()

    def export(self, path: Path, dynamo: bool, varying: tuple[int, ...] = ()) -> None:
        import torch

        inputs = self.inputs()
        axes = {axis: f"axis{axis}" for axis in varying}
        if varying:
            # The exporter takes a size of 1 to be fixed.
            inputs = {name: np.concatenate([x, x]) for name, x in inputs.items()}
        torch.onnx.export(
            self.torch_module(list(inputs)),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=[self.output],
            dynamo=dynamo,
            dynamic_axes=dict.fromkeys(inputs, axes) if varying else None,
            verbose=False,
        )


#: Where the weights of a model that is published as ONNX came from.
TORCH_SOURCES = {"Xenova/all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2"}
BERT_INPUTS = "input_ids", "attention_mask", "token_type_ids"

MODELS = {
    "minilm": Model(
        "Xenova/all-MiniLM-L6-v2", lambda: tokens(*BERT_INPUTS), file="onnx/model.onnx"
    ),
    "distilbert": Model("distilbert/distilbert-base-uncased", lambda: tokens(*BERT_INPUTS[:2])),
    "bert-base": Model("google-bert/bert-base-uncased", lambda: tokens(*BERT_INPUTS)),
    "vit-base": Model(
        "google/vit-base-patch16-224",
        lambda: signal("pixel_values", 1, 3, 224, 224),
        "AutoModelForImageClassification",
        "logits",
    ),
    "distilgpt2": Model(
        "distilbert/distilgpt2",
        lambda: tokens(*BERT_INPUTS[:2], length=64),
        "AutoModelForCausalLM",
        "logits",
        settings={"use_cache": False},
    ),
    "resnet-50": Model(
        "microsoft/resnet-50",
        lambda: signal("pixel_values", 1, 3, 224, 224),
        "AutoModelForImageClassification",
        "logits",
    ),
    "whisper-tiny-encoder": Model(
        "openai/whisper-tiny", lambda: signal("input_features", 1, 80, 3000), part="encoder"
    ),
}


def cached(name: str, write: Callable[[Path], None]) -> Path:
    """A folder of the cache, which `write` fills the first time. It appears only when complete."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
            partial = Path(temporary, name)
            partial.mkdir()
            write(partial)
            partial.rename(folder)
    return folder


def obtain(name: str, dynamo: bool = True, varying: tuple[int, ...] = ()) -> Path:
    """The model's ONNX file. PyTorch has two exporters, and `dynamo` picks the newer. The older one
    exports a model whose inputs have `varying` axes."""
    model, dynamo = MODELS[name], dynamo and not varying
    suffix = "".join(f"-{axis}" for axis in varying)

    def write(folder: Path) -> None:
        if model.file:
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(model.repository, model.file), folder / "model.onnx")
        else:
            model.export(folder / "model.onnx", dynamo, varying)

    return cached(name if dynamo or model.file else f"{name}-traced{suffix}", write) / "model.onnx"
