"""Compares whole models with ONNX Runtime on several inputs, and times them beside it and OpenVINO.

These have loops, branches or sizes that the data decides. Each is compiled once.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tools.bench.measure import Worker
from tools.bench.whole_worker import LOADERS
from tools.compare.whole_outputs import JUDGES, compare_numbers
from tools.support.whole_models import WHOLE_MODELS, obtain


def judge(name: str, folder: Path, runtime: str) -> tuple[bool, str]:
    """Whether it agrees with ONNX Runtime, and how well."""

    def read(whose: str) -> list[list[np.ndarray]]:
        numbers = range(len(WHOLE_MODELS[name].samples()))
        return [list(np.load(folder / f"{whose}{i}.npz").values()) for i in numbers]

    return JUDGES.get(name, compare_numbers)(read(runtime), read("onnxruntime"))


def measure(name: str, folder: Path, threads: int, options: argparse.Namespace) -> bool:
    """Prints a line. A peer is timed even if it disagrees, and one that fails is named."""
    workers, cells = {}, []
    with ExitStack() as cleanup:
        for runtime in LOADERS:
            command = [sys.executable, "-m", "tools.bench.whole_worker", runtime, name, str(folder)]
            worker = Worker([*command, str(threads)], threads, folder / f"{runtime}.log")
            cleanup.callback(worker.close)
            try:
                worker.answer()
                workers[runtime] = worker
            except RuntimeError as problem:
                if runtime != "openvino":
                    raise
                cells.append(f"{runtime} fails: {str(problem)[:80]}")
        times: dict[str, list[float]] = {runtime: [] for runtime in workers}
        for _ in range(options.rounds):
            for runtime, worker in workers.items():
                times[runtime] += worker.time(options.seconds)
    medians = {runtime: statistics.median(each) for runtime, each in times.items()}
    for runtime, median in reversed(medians.items()):
        verdict = "" if runtime == "onnxruntime" else f" ({judge(name, folder, runtime)[1]})"
        cells.insert(0, f"{runtime} {median:.4g} ms{verdict}")
    ours = medians.pop("ingot")
    print(
        f"  {threads} threads: {min(medians.values()) / ours:.2f}x;", "; ".join(cells), flush=True
    )
    return judge(name, folder, "ingot")[0]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-whole", description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(WHOLE_MODELS))
    parser.add_argument("--threads", default="1,2", help="%(default)s")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each runtime in a round")
    options = parser.parse_args()
    if unknown := set(options.models) - set(WHOLE_MODELS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    verdicts = []
    for name in options.models or WHOLE_MODELS:
        with tempfile.TemporaryDirectory() as temporary:
            folder, path, start = Path(temporary), obtain(name), time.perf_counter()
            command = [os.environ["INGOT"], "compile", str(path), *WHOLE_MODELS[name].flags.split()]
            subprocess.run([*command, "-o", folder / "artifact"], check=True)
            print(f"{name}: compiled in {time.perf_counter() - start:.1f} s", flush=True)
            verdicts += [measure(name, folder, int(n), options) for n in options.threads.split(",")]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
