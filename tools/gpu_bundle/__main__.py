"""Makes a folder that checks and times the CUDA back end on a machine with a GPU.

It needs only NVIDIA's driver and cuBLAS there. The cases' values are their own, and the models'
come from the CPU back end.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tools import cases
from tools.bench import networks
from tools.bench.workloads import SHARED_MODELS, Array, Workload

ROOT = Path(__file__).resolve().parents[2]
TRAINED = ["mtcnn-det1", "lenet-module", "cifar-resnet20-v1", "cifar-resnet56-v2"]
#: Far more than a GPU's cache holds, so that a kernel's speed is that of its memory.
ROWS_FOR_BANDWIDTH = 65536
TOLERANCE = 1e-4

Arrays = dict[str, Array]


def ingot(*arguments: object) -> None:
    subprocess.run([os.environ["INGOT"], *map(str, arguments)], check=True)


def run_on_cpu(inputs: Arrays, *arguments: object) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", **inputs)  # type: ignore[arg-type]
        files = [f"--inputs={folder}/in.npz", f"--outputs={folder}/out.npz"]
        ingot("run", *arguments, "--strict-math", *files)
        return dict(np.load(f"{folder}/out.npz"))


class Bundle:
    def __init__(self, folder: Path, architectures: str) -> None:
        self.folder, self.architectures = folder, architectures

    def add(
        self, name: str, arguments: list[object], inputs: Arrays, expected: Arrays, *settings: float
    ) -> None:
        """`settings` are the runner's: rtol, atol and perhaps seconds."""
        folder = self.folder / name
        flags = ["--device=cuda:0", f"--cuda-arch={self.architectures}", "--cpu=x86-64"]
        ingot("compile", *arguments, *flags, "--name=model", "-o", folder)
        manifest = json.loads((folder / "manifest.json").read_text())
        for i, tensor in enumerate(manifest["inputs"] + manifest["outputs"]):
            key, is_output = tensor["name"], i >= len(manifest["inputs"])
            source = key.removeprefix("state.")
            if source in inputs:
                inputs[source].tofile(folder / f"{i}.in")
            if is_output:
                expected[key].astype(np.float64).tofile(folder / f"{i}.out")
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
        with (self.folder / "artifacts.txt").open("a") as listing:
            print(name, *settings, file=listing)

    def add_case(self, case: cases.Case, backend: str) -> None:
        inputs = case.inputs()
        flags = [case.graph, *case.flags(has_groups=False)]
        results = run_on_cpu(inputs, *flags)
        stored = case.expected()
        expected = {
            name: stored.get(name, stored.get(f"output.{i}", array))
            for i, (name, array) in enumerate(results.items())
        }
        for name, array in inputs.items():
            if not name.startswith(("grad.", "head_grad.")):
                flags += [f"--shape={name}={array.shape}", f"--dtype={name}={array.dtype}"]
        self.add(
            f"cases-{backend}/{case.name}",
            [*flags, f"--backend={backend}"],
            inputs,
            expected,
            *case.tolerances(),
        )

    def add_model(
        self,
        name: str,
        graph: Path,
        params: Path,
        data: Array,
        shape: tuple[int, ...],
        *seconds: float,
    ) -> None:
        """`data` repeats along the first axis to fill `shape`."""
        arguments: list[object] = [graph, f"--params={params}"]
        expected = run_on_cpu({"data": data}, *arguments)
        scale = min(float(np.abs(array).max()) for array in expected.values())
        arguments.append(f"--shape=data={shape}")
        self.add(name, arguments, {"data": data}, expected, TOLERANCE, TOLERANCE * scale, *seconds)

    def add_timed(self, name: str, net: networks.Network, rows: int) -> None:
        workload = Workload(self.folder / "timed" / name)
        workload.folder.mkdir(parents=True)
        data = np.random.default_rng(1).standard_normal((min(rows, 8), *net.shape[1:]), np.float32)
        np.savez(workload.folder / "inputs.npz", data=data)
        np.savez_compressed(workload.weights, **net.weights)  # type: ignore[arg-type]
        net.save(workload.graph, net.top)
        self.add_model(
            f"timed/{name}", workload.graph, workload.weights, data, (rows, *net.shape[1:]), 1
        )


def compressible_resnet50() -> networks.Network:
    """Two values for each tensor of weights, also after folding: 100 MB would not fit."""
    net = networks.resnet((3, 4, 6, 3), 1)
    for name, array in net.weights.items():
        is_vector = array.ndim == 1
        net.weights[name] = (
            np.full_like(array, array.mean()) if is_vector else np.sign(array) * array.std()
        )
    return net


def row_kernel(op: str, weights: int) -> networks.Network:
    net = networks.Network(1, 1024)
    net.add(op, *(net.weight(1024, mean=1) for _ in range(weights)))
    return net


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/gpu-bundle"), help="%(default)s")
    parser.add_argument("--cuda-arch", default="sm_80,sm_90", help="%(default)s")
    parser.add_argument("--only", default="", help="only the cases whose names hold this")
    options = parser.parse_args()
    if (options.output / "artifacts.txt").exists():
        shutil.rmtree(options.output)
    options.output.mkdir(parents=True)
    bundle = Bundle(options.output, options.cuda_arch)

    shutil.copy(Path(os.environ["INGOT"]).parents[1] / "tools/runner", bundle.folder)
    shutil.copy(Path(__file__).with_name("run.sh"), bundle.folder)
    for case in cases.find_cases():
        has_products = any(op in case.graph.read_text() for op in ["FullyConnected", "dot"])
        for backend in (
            ["generated", "cublas"][: 1 + has_products] if options.only in case.name else []
        ):
            bundle.add_case(case, backend)
    if not options.only:
        manifest = SHARED_MODELS / "manifest.json"
        for entry in json.loads(manifest.read_text()) if manifest.exists() else []:
            if entry["name"] in TRAINED:
                source, shape = SHARED_MODELS / entry["name"], tuple(entry["inputs"]["data"])
                data = np.random.default_rng(1).random(shape, np.float32)
                bundle.add_model(
                    f"models/{entry['name']}",
                    source / entry["symbol"],
                    source / entry["params"],
                    data,
                    shape,
                )
        bundle.add_timed("gelu-chain", networks.gelu_chain(), ROWS_FOR_BANDWIDTH)
        bundle.add_timed("softmax", row_kernel("softmax", 0), ROWS_FOR_BANDWIDTH)
        bundle.add_timed("layer-norm", row_kernel("LayerNorm", 2), ROWS_FOR_BANDWIDTH)
        bundle.add_timed("mlp", networks.small_mlp(), 1)
        bundle.add_timed("resnet50", compressible_resnet50(), 1)
        shutil.copytree(
            ROOT / "tools",
            bundle.folder / "tools",
            ignore=shutil.ignore_patterns("__pycache__", "*.cpp"),
        )

    size = sum(path.stat().st_size for path in bundle.folder.rglob("*") if path.is_file())
    print(f"{bundle.folder}: {size / 2**20:.1f} MiB; on a machine with a GPU, run its run.sh")


if __name__ == "__main__":
    main()
