"""Compares Ingot with ONNX Runtime on published models, which this downloads.

Those that are not published as ONNX go through each of PyTorch's two exporters.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from tools.support.published import MODELS, Arrays, obtain

TOLERANCE = 1e-4


def compare(path: Path, inputs: Arrays, flags: list[str]) -> tuple[float, float]:
    """The error as a share of the largest output, and the seconds that compiling took."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    expected = session.run(None, inputs)
    shapes = [f"--shape={name}={','.join(map(str, x.shape))}" for name, x in inputs.items()]
    with tempfile.TemporaryDirectory() as temporary:
        folder, ingot, start = Path(temporary), os.environ["INGOT"], time.perf_counter()
        subprocess.run([ingot, "compile", path, *shapes, *flags, "-o", folder / "out"], check=True)
        seconds = time.perf_counter() - start
        np.savez(folder / "in.npz", **inputs)  # type: ignore[arg-type]
        files = [f"--inputs={folder}/in.npz", f"--outputs={folder}/out.npz"]
        subprocess.run([ingot, "run", folder / "out", *files], check=True)
        pairs = zip(np.load(folder / "out.npz").values(), expected, strict=True)
        return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs])), seconds


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev published", description=__doc__, epilog="Other flags go to `ingot compile`."
    )
    parser.add_argument("models", nargs="*", help=", ".join(MODELS))
    options, flags = parser.parse_known_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    errors = []
    for name in options.models or MODELS:
        for path in dict.fromkeys(obtain(name, dynamo) for dynamo in (True, False)):
            error, seconds = compare(path, MODELS[name].inputs(), flags)
            errors.append(error)
            print(
                f"{path.parent.name:28} error {error:.1e}, compiled in {seconds:.1f} s", flush=True
            )
    return int(not all(error <= TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
