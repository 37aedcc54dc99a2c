"""A folder of artifacts for cuda:0, each with its inputs and expected values."""

import gzip
import json
import os
import shutil
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from tests.e2e.support import ingot, run

HERE = Path(__file__).resolve().parent
DTYPES = {"f32": np.float32, "f64": np.float64, "f16": np.float16}
#: These keep the folder small. Both are primes, so as to fall in step with no shape.
INPUT_PERIOD, SAMPLE_STEP = 10007, 101
MOST_VALUES_STORED = 200_000


@dataclass
class Tolerance:
    """An element may be off by the sum of these."""

    relative: float = 0
    absolute: float = 0
    of_largest: float = 0


def run_on_cpu(inputs, graph, *flags):
    """Without the flags that place a graph."""
    flags = [flag for flag in flags if not str(flag).startswith(("--device", "--backend"))]
    with tempfile.TemporaryDirectory() as folder:
        return run(Path(folder), graph, inputs, *flags, "--strict-math")


def describe(inputs):
    """The flags that give a graph's own inputs their shapes and types."""
    return [
        flag
        for name, array in inputs.items()
        if not name.startswith(("grad.", "head_grad."))
        for flag in (f"--shape={name}={array.shape}", f"--dtype={name}={array.dtype}")
    ]


class Bundle:
    def __init__(self, folder, architectures):
        self.folder, self.architectures = folder, architectures
        if (folder / "artifacts.txt").exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        shutil.copy(Path(os.environ["INGOT"]).parents[1] / "tools/runner", folder)
        shutil.copy(HERE / "run.sh", folder)

    def add_peers(self):
        shutil.copy(HERE / "peers.py", self.folder)
        unneeded = shutil.ignore_patterns("__pycache__", "*.cpp")
        shutil.copytree(HERE.parents[1] / "tools", self.folder / "tools", ignore=unneeded)

    def add(self, name, arguments, inputs, expected, tolerance, seconds=0):
        """Times the artifact too, if for any `seconds`."""
        manifest = self.compile(name, arguments)
        self.store(name, manifest, inputs, expected, tolerance, seconds)

    def add_against_cpu(self, name, arguments, inputs, tolerance, weights=None):
        """Makes up the inputs that neither `inputs` nor `weights` holds."""
        manifest, random = self.compile(name, arguments), np.random.default_rng(0)
        stored, inputs = (weights or {}) | inputs, dict(inputs)
        added_to = [
            tensor
            for tensor in manifest["outputs"]
            if tensor["role"] == "state"
            or f"--grad-add={tensor['name'].removeprefix('grad.')}" in arguments
        ]
        for tensor in manifest["inputs"] + added_to:
            if (key := tensor["name"].removeprefix("state.")) not in stored:
                period = random.uniform(-1, 1, INPUT_PERIOD).astype(DTYPES[tensor["dtype"]])
                inputs[key] = np.resize(period, tensor["shape"])
                stored[key] = inputs[key].ravel()[:INPUT_PERIOD]
        self.store(name, manifest, stored, run_on_cpu(inputs, *arguments), tolerance, 0)

    def compile(self, name, arguments):
        folder = self.folder / name
        flags = [f"--cuda-arch={self.architectures}", "--cpu=x86-64"]
        if not any(str(flag).startswith(("--device=cpu:", "--device=cuda:")) for flag in arguments):
            flags.append("--device=cuda:0")
        ingot("compile", *arguments, *flags, "--name=model", "-o", folder)
        weights = folder / "model.weights"
        weights.with_suffix(".weights.gz").write_bytes(gzip.compress(weights.read_bytes(), 4))
        for unneeded in [
            weights,
            folder / "libmodel.a",
            folder / "graph.mlir",
            *folder.glob("*.h"),
        ]:
            unneeded.unlink()
        shutil.rmtree(folder / "dlpack")
        return json.loads((folder / "manifest.json").read_text())

    def store(self, name, manifest, inputs, expected, tolerance, seconds):
        folder = self.folder / name
        for i, tensor in enumerate(manifest["inputs"] + manifest["outputs"]):
            if (given := inputs.get(tensor["name"].removeprefix("state."))) is not None:
                given.astype(DTYPES.get(tensor["dtype"], given.dtype)).tofile(folder / f"{i}.in")
        for i, tensor in enumerate(manifest["outputs"], len(manifest["inputs"])):
            values = expected[tensor["name"]].astype(np.float64).ravel()
            if values.size > MOST_VALUES_STORED:
                values[::SAMPLE_STEP].tofile(folder / f"{i}.some")
            else:
                values.tofile(folder / f"{i}.out")
        with (self.folder / "artifacts.txt").open("a") as listing:
            listing.write(" ".join(map(str, [name, *astuple(tolerance), seconds])) + "\n")
