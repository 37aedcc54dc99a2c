"""What the benchmark times, and the folder through which every runtime receives it."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench import networks

Array = NDArray[Any]
SHARED_MODELS = Path(__file__).resolve().parents[3] / "shared" / "models"

NETWORKS: dict[str, Callable[[], networks.Network]] = {
    "resnet50": partial(networks.resnet, (3, 4, 6, 3), 1),
    "resnet50-batch16": partial(networks.resnet, (3, 4, 6, 3), 16),
    "resnet152": partial(networks.resnet, (3, 8, 36, 3), 1),
    "resnet152-batch16": partial(networks.resnet, (3, 8, 36, 3), 16),
    "vgg16": networks.vgg16,
    "conv3x3": networks.wide_convolution,
    "mobilenet-v2": networks.mobilenet_v2,
    "alexnet": networks.alexnet,
    "lstm": networks.lstm,
    "gelu-chain": networks.gelu_chain,
    "mlp": networks.small_mlp,
}
#: Other people's trained models, timed where they are at hand.
TRAINED = ["mobileface-id-v1", "lffd-head", "mtcnn-det1"]


@dataclass
class Workload:
    folder: Path

    @property
    def graph(self) -> Path:
        return self.folder / "model-symbol.json"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.npz"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    def data(self) -> Array:
        return np.asarray(np.load(self.folder / "inputs.npz")["data"])

    def ingot_arguments(self) -> list[str]:
        shape = ",".join(map(str, self.data().shape))
        return [str(self.graph), f"--params={self.weights}", f"--shape=data={shape}"]


def available() -> list[str]:
    return [*NETWORKS, *(TRAINED if SHARED_MODELS.is_dir() else [])]


def write(
    name: str, folder: Path, convert_params: Callable[[Path, Path], object] | None = None
) -> Workload:
    """`convert_params` turns a trained model's .params file into an .npz file."""
    folder.mkdir(parents=True, exist_ok=True)
    workload = Workload(folder)
    if name in NETWORKS:
        network = NETWORKS[name]()
        network.save(workload.graph, network.top)
        np.savez(workload.weights, **network.weights)  # type: ignore[arg-type]
        shape = network.shape
    else:
        assert convert_params
        manifest = json.loads((SHARED_MODELS / "manifest.json").read_text())
        entry = next(entry for entry in manifest if entry["name"] == name)
        shutil.copyfile(SHARED_MODELS / name / entry["symbol"], workload.graph)
        convert_params(SHARED_MODELS / name / entry["params"], workload.weights)
        shape = entry["inputs"]["data"]
    data = np.random.default_rng(1).standard_normal(shape, np.float32)
    np.savez(folder / "inputs.npz", data=data)
    return workload
