"""Compiles exported architectures once for ranges of sizes, and compares them with ONNX Runtime."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from tools.compare.architectures import ARCHITECTURES, Signature
from tools.compare.exporters import obtain

TOLERANCE = 1e-4


def describe_sizes(signature: Signature, exporter: str) -> list[str]:
    """tf2onnx makes up the names of its dimensions, so its inputs are given whole shapes."""
    flags = [f"--dim={name}={low}..{high}" for name, (low, high) in signature.ranges.items()]
    if exporter == "tf2onnx":
        flags += [f"--shape={x}={','.join(map(str, axes))}" for x, axes in signature.axes.items()]
    return flags


def call_ingot(*arguments: str | Path) -> None:
    subprocess.run([os.environ["INGOT"], *arguments], check=True, capture_output=True, text=True)


def compare(name: str, exporter: str, flags: list[str]) -> float:
    """The largest error in any run, as a share of that run's largest output."""
    path, signature = obtain(name, exporter), ARCHITECTURES[name].signature
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    first, second, *_ = session.run(None, signature.make_inputs(signature.runs[0]))[0]
    if np.abs(first - second).max() < 100 * TOLERANCE * np.abs(first).max():
        raise ValueError(f"the output of {name} hardly depends on its input")
    errors = []
    with tempfile.TemporaryDirectory() as temporary:
        artifact, given, taken = (Path(temporary, each) for each in ["net", "in.npz", "out.npz"])
        call_ingot("compile", path, *describe_sizes(signature, exporter), *flags, "-o", artifact)
        for run in signature.runs:
            inputs = signature.make_inputs(run)
            np.savez(given, **inputs)  # type: ignore[arg-type]
            call_ingot("run", artifact, f"--inputs={given}", f"--outputs={taken}")
            for got, want in zip(np.load(taken).values(), session.run(None, inputs), strict=True):
                fits = got.shape == want.shape
                errors.append(np.abs(got - want).max() / np.abs(want).max() if fits else np.inf)
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev exported", description=__doc__, epilog="Other flags go to `ingot compile`."
    )
    parser.add_argument("models", nargs="*", help=", ".join(ARCHITECTURES))
    options, flags = parser.parse_known_args()
    if unknown := set(options.models) - set(ARCHITECTURES):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    onnxruntime.set_default_logger_severity(3)
    agreements = []
    for name in options.models or ARCHITECTURES:
        for exporter in ARCHITECTURES[name].exporters:
            try:
                error = compare(name, exporter, flags)
                verdict = f"error {error:.1e}" + ("" if error <= TOLERANCE else " DIFFERS")
            except subprocess.CalledProcessError as failure:
                error, verdict = np.inf, f"status {failure.returncode}: {failure.stderr.strip()}"
            agreements.append(error <= TOLERANCE)
            print(f"{name:16} {exporter:8} {verdict}", flush=True)
    print(f"{sum(agreements)} of {len(agreements)} agree")
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
