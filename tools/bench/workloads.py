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

from tools.bench import encoders, networks
from tools.bench.mixes import MIXES, Mix
from tools.support.published import MODELS, obtain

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
    "train-mlp": networks.digits_mlp,
    "train-resnet20": networks.resnet20,
}
RATE, MOMENTUM = 0.001, 0.9
#: Other people's models, timed where they are at hand.
SHARED = ["mobileface-id-v1", "lffd-head", "mtcnn-det1", encoders.GLUON_BERT]
#: Each is the workload before its last hyphen, in the precision after it.
LOW_PRECISION = [
    f"{name}-{precision}"
    for precision in ("int8", "bf16")
    for name in ("resnet50", "mobilenet-v2", "minilm-128", "bert-base-128")
]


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

    @property
    def encoder(self) -> str:
        """Its name, if it is one of the transformers."""
        marker = self.folder / "encoder"
        return marker.read_text() if marker.exists() else ""

    @property
    def precision(self) -> str:
        marker = self.folder / "precision"
        return marker.read_text() if marker.exists() else "f32"

    @property
    def cpu(self) -> str:
        marker = self.folder / "cpu"
        return marker.read_text() if marker.exists() else "native"

    @property
    def trains(self) -> bool:
        return "label" in self.inputs()

    def inputs(self) -> dict[str, Array]:
        return dict(np.load(self.folder / "inputs.npz"))

    @property
    def mix(self) -> Mix | None:
        marker = self.folder / "mix"
        return MIXES[marker.read_text()] if marker.exists() else None

    def samples(self) -> list[dict[str, Array]]:
        return self.mix.samples() if self.mix else [self.inputs()]

    def data(self) -> Array:
        return self.inputs()["data"]

    def ingot_arguments(self, sample: dict[str, Array] | None = None) -> list[str]:
        """For the sizes of `sample`, or else for all that the workload has."""
        source = [self.graph, f"--params={self.weights}"] if self.graph.exists() else [self.onnx]
        inputs = sample or self.inputs()
        shapes = [f"--shape={name}={','.join(map(str, x.shape))}" for name, x in inputs.items()]
        if self.mix and not sample:
            ranges = {f"axis{i}": bounds for i, bounds in enumerate(self.mix.ranges)}
            shapes = [f"--shape={name}={','.join(ranges)}" for name in inputs]
            shapes += [f"--dim={name}={least}..{most}" for name, (least, most) in ranges.items()]
        step = ["--optimizer=sgd", f"--momentum={MOMENTUM}", "--loss=cross-entropy"]
        flags = step if self.trains else []
        if self.cpu != "native":
            flags.append(f"--cpu={self.cpu}")
        if self.precision == "bf16":
            flags.append("--precision=bf16")
        return [*map(str, source), *shapes, *flags]


def available() -> list[str]:
    missing = [] if SHARED_MODELS.is_dir() else SHARED
    fixed = [name for name in [*NETWORKS, *encoders.PUBLISHED, *SHARED] if name not in missing]
    mixes = [name for name, mix in MIXES.items() if mix.model not in missing]
    return [*fixed, *mixes, *LOW_PRECISION]


def write(
    name: str, folder: Path, write_weights: Callable[[str, Path], object] | None = None
) -> Workload:
    """`write_weights` saves a shared model's weights, trained or seeded, as an .npz file."""
    folder.mkdir(parents=True, exist_ok=True)
    workload = Workload(folder)
    if mix := MIXES.get(name):
        if mix.model in MODELS:
            (folder / "encoder").write_text(mix.model)
            shutil.copytree(obtain(mix.model, varying=(0, 1)).parent, folder, dirs_exist_ok=True)
        else:
            write(mix.model, folder, write_weights)
        (folder / "mix").write_text(name)
        np.savez(folder / "inputs.npz", **mix.samples()[0])  # type: ignore[arg-type]
        return workload
    if name in (*encoders.PUBLISHED, encoders.GLUON_BERT):
        (folder / "encoder").write_text(name)
    if name in encoders.PUBLISHED:
        model, make_inputs = encoders.PUBLISHED[name]
        shutil.copytree(obtain(model).parent, folder, dirs_exist_ok=True)
        np.savez(folder / "inputs.npz", **make_inputs())
        return workload
    if name in NETWORKS:
        network = NETWORKS[name]()
        network.save(workload.graph, network.top)
        np.savez(workload.weights, **network.weights)  # type: ignore[arg-type]
        shape = network.shape
    else:
        assert write_weights
        manifest = json.loads((SHARED_MODELS / "manifest.json").read_text())
        entry = next(entry for entry in manifest if entry["name"] == name)
        shutil.copyfile(SHARED_MODELS / name / entry["symbol"], workload.graph)
        write_weights(name, workload.weights)
        if name == encoders.GLUON_BERT:
            inputs = encoders.gluon_bert_inputs(entry["inputs"]["data0"][1])
            np.savez(folder / "inputs.npz", **inputs)  # type: ignore[arg-type]
            return workload
        shape = entry["inputs"]["data"]
    random = np.random.default_rng(1)
    inputs = {"data": random.standard_normal(shape, np.float32)}
    labels = {"label": random.integers(0, 10, shape[0])} if name.startswith("train-") else {}
    np.savez(folder / "inputs.npz", **inputs, **labels)  # type: ignore[arg-type]
    return workload
