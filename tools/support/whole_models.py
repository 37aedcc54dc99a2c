"""Models with loops, branches or sizes that the data decides, as ONNX files with sample inputs."""

import json
import shutil
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tools.support.looped_models import greedy_decoder, voice_detector
from tools.support.published import Arrays, cached

PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
SPOKEN = ["həlˈoʊ, hˈaʊ ɑːɹ juː tədˈeɪ? θˈæŋk juː.", "ɡˈʊd nˈaɪt.", "ðə sˈʌn ɪz ʃˈaɪnɪŋ."]  # noqa: RUF001


@dataclass
class WholeModel:
    write: Callable[[Path], None]
    #: The first is the one that is timed.
    samples: Callable[[], list[Arrays]]
    flags: str = ""
    #: The name and shape of an input that is the last output of the run before.
    state: tuple[str, tuple[int, ...]] | None = None


def download(repository: str, file: str, path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def export(module: Any, inputs: Arrays, outputs: list[str], path: Path, **options: Any) -> None:
    """Only the older exporter writes loops and torchvision's post-processing."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=17,
            dynamo=False,
            **options,
        )


def phonemes(count: int) -> Any:
    return np.random.default_rng(count).integers(14, 60, (1, count))


def download_piper(path: Path) -> None:
    repository, file = PIPER_VOICE
    download(repository, file, path)
    download(repository, f"{file}.json", path.with_suffix(".onnx.json"))


def piper_samples() -> list[Arrays]:
    """With the two scales of noise at 0, so that every runtime gives the same sound."""
    scales = np.array([0, 1, 0], np.float32)
    return [
        {"input": phonemes(count), "input_lengths": np.array([count]), "scales": scales}
        for count in (121, 5, 38)
    ]


def kokoro_samples() -> list[Arrays]:
    """The style is seeded, and not one of the published voices."""
    folder = cached(
        "kokoro-tokenizer", lambda to: download(KOKORO, "tokenizer.json", to / "t.json")
    )
    numbers = json.loads((folder / "t.json").read_bytes())["model"]["vocab"]
    style = np.random.default_rng(1).normal(0, 0.1, (1, 256)).astype(np.float32)
    return [
        {
            "input_ids": np.array([[0, *(numbers[sound] for sound in text), 0]]),
            "style": style,
            "speed": np.array([speed], np.float32),
        }
        for text, speed in zip(SPOKEN, (1, 1.2, 0.9), strict=True)
    ]


def write_kokoro_without_phases(path: Path) -> None:
    """Kokoro takes the phases of a spectrum whose bins are partly rounding errors, so no two
    runtimes give the same samples. With those phases at 0, they can be compared."""
    model = onnx.load(obtain("kokoro"))
    (angle,) = (node for node in model.graph.node if node.name.endswith("/generator/Where_1"))
    (size,) = (node for node in model.graph.node if node.name.endswith("/generator/Sqrt"))
    angle.CopyFrom(onnx.helper.make_node("Sub", [size.output[0]] * 2, angle.output))
    onnx.save(model, path)


def images(side: int) -> list[Arrays]:
    """Patches of colour, in which a detector finds more than in noise."""
    patches = np.random.default_rng(1).random((3, 1, 3, side // 32, side // 32), np.float32)
    return [{"image": each.repeat(32, 2).repeat(32, 3)} for each in patches]


def write_detector(name: str, side: int, outputs: str, path: Path, **settings: Any) -> None:
    """A pass in training gives the norms their statistics. Larger weights in the last layer of
    classes then lift some scores above the threshold."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights_backbone=None, **settings)
    samples = images(side)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = None
    with torch.no_grad():
        batch = torch.from_numpy(np.concatenate([sample["image"] for sample in samples]))
        model.backbone.train()(model.transform.eval()(batch)[0].tensors)
        for layer, weight in model.named_parameters():
            if layer.endswith("classification_head.cls_logits.weight"):
                weight *= 20
            elif layer.endswith(("cls_logits.weight", "cls_score.weight")):
                weight *= 3
        export(model.eval(), samples[0], outputs.split(), path)


def detector(name: str, side: int, outputs: str, flags: str = "", **settings: Any) -> WholeModel:
    write = partial(write_detector, name, side, outputs, **settings)
    return WholeModel(write, partial(images, side), flags)


def voice_samples() -> list[Arrays]:
    random = np.random.default_rng(1)
    return [
        {
            "input": random.normal(0, 0.1, (1, 576)).astype(np.float32),
            "rate": np.array(rate),
        }
        for rate in (16000, 16000, 8000, 16000)
    ]


def prompts() -> list[Arrays]:
    random = np.random.default_rng(1)
    return [
        {"prompt": random.integers(1, 8000, (1, length)), "most": np.array(most)}
        for length, most in [(16, 48), (1, 5), (9, 0), (32, 64)]
    ]


SIDES: dict[str, Any] = {"min_size": 512, "max_size": 512}
KOKORO_FLAGS = "--dim=sequence_length=3..256 --limit=4096"
WHOLE_MODELS = {
    "piper": WholeModel(
        download_piper,
        piper_samples,
        "--dim=batch_size=1 --dim=phonemes=1..512 --limit=4096",
    ),
    "kokoro": WholeModel(
        partial(download, KOKORO, "onnx/model.onnx"), kokoro_samples, KOKORO_FLAGS
    ),
    "kokoro-without-phases": WholeModel(write_kokoro_without_phases, kokoro_samples, KOKORO_FLAGS),
    "kokoro-quantized": WholeModel(
        partial(download, KOKORO, "onnx/model_quantized.onnx"), kokoro_samples, KOKORO_FLAGS
    ),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large", 320, "boxes scores labels"),
    "retinanet": detector("retinanet_resnet50_fpn", 512, "boxes scores labels", **SIDES),
    "faster-rcnn": detector("fasterrcnn_resnet50_fpn", 512, "boxes labels scores", **SIDES),
    "mask-rcnn": detector(
        "maskrcnn_resnet50_fpn", 512, "boxes labels scores masks", "--limit=1024", **SIDES
    ),
    "voice-detector": WholeModel(
        lambda path: onnx.save(voice_detector(), path),
        voice_samples,
        "--state=next_state=state",
        ("state", (2, 1, 128)),
    ),
    "greedy-decoder": WholeModel(
        lambda path: onnx.save(greedy_decoder(), path), prompts, "--dim=length=1..64 --limit=256"
    ),
}


def obtain(name: str) -> Path:
    return (
        cached(name, lambda folder: WHOLE_MODELS[name].write(folder / "model.onnx")) / "model.onnx"
    )


if __name__ == "__main__":
    print(obtain(sys.argv[1]))
