"""Times single ONNX operators on 100,000 elements, beside ONNX Runtime on one core."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import ingot
from tools.bench.operator_samples import Sample, list_samples

MOST_RATIO = 2

onnxruntime.set_default_logger_severity(3)


def build_model(sample: Sample) -> tuple[Any, dict[str, Any]]:
    """Arrays are inputs, and lists and numbers are initializers."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(sample.inputs)]
    given = {name: x for name, x in zip(names, sample.inputs, strict=True) if name}
    inputs = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    outputs = [f"y{i}" for i in range(sample.outputs)]
    helper = onnx.helper
    graph = helper.make_graph(
        [helper.make_node(sample.operator, names, outputs, **sample.attributes)],
        "sample",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [
            onnx.numpy_helper.from_array(as_constant(x), name)
            for name, x in given.items()
            if name not in inputs
        ],
    )
    opsets = [helper.make_opsetid("", sample.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def as_constant(numbers: Any) -> Any:
    array = np.asarray(numbers)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def time_in_turns(runs: list[Callable[[], Any]], seconds: float) -> list[float]:
    """The shortest time of each, in microseconds."""
    best, deadline = [float("inf")] * len(runs), time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for i, run in enumerate(runs):
            for _ in range(5):
                start = time.perf_counter()
                run()
                best[i] = min(best[i], (time.perf_counter() - start) * 1e6)
    return best


def measure(sample: Sample, folder: Path, seconds: float) -> list[float]:
    model, inputs = build_model(sample)
    onnx.save(model, folder / "model.onnx")
    command = [os.environ["INGOT"], "compile", str(folder / "model.onnx")]
    subprocess.run([*command, "-o", folder / "artifact"], check=True)
    own = ingot.load(folder / "artifact", threads=1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for got, want in zip(own.run(inputs).values(), peer.run(None, inputs), strict=True):
        scale = np.abs(want).max() * 1e-3 if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, rtol=0, atol=scale, err_msg=sample.title)
    return time_in_turns([lambda: own.run(inputs), lambda: peer.run(None, inputs)], seconds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-operators", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for titles")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each operator")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(f"{'operator':64}{'Ingot µs':>10}{'ORT µs':>10}{'ratio':>8}")
    ratios = []
    for sample in list_samples():
        if re.search(options.pattern, sample.title):
            with tempfile.TemporaryDirectory() as folder:
                own, peer = measure(sample, Path(folder), options.seconds)
            ratios.append(own / peer)
            print(f"{sample.title[:63]:64}{own:10.0f}{peer:10.0f}{own / peer:8.2f}", flush=True)
    slow = sum(ratio > MOST_RATIO for ratio in ratios)
    print(f"{slow} of {len(ratios)} take over {MOST_RATIO} times as long as in ONNX Runtime")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
