"""One runtime in a process of its own, on as many cores as it has threads.

It saves its outputs, reports the memory of a training step, and then answers each line of its
input, a number of seconds, with the milliseconds that the runs in that time took.
"""

import ctypes
import gc
import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import TextIO

import numpy as np

from tools.bench.runtimes import RUNTIMES, Run
from tools.bench.training import TRAINERS
from tools.bench.workloads import SHARED_MODELS, Workload


def read_memory(field: str) -> float:
    """In MiB."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def measure_memory(run: Run) -> float:
    """The peak over some runs, once all that loading left free has gone back to the system."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    for _ in range(3):
        run()
    return read_memory("VmHWM")


def open_answers() -> TextIO:
    """Keeps the runtime's own chatter out of the answers."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return answers


def answer_with_times(run: Run, answers: TextIO) -> None:
    for line in sys.stdin:
        samples: list[float] = []
        deadline = time.perf_counter() + float(line)
        while (start := time.perf_counter()) < deadline or not samples:
            list(run())
            samples.append((time.perf_counter() - start) * 1e3)
        print(json.dumps(samples), file=answers)


def serve(runtime: str, workload: Workload, threads: int) -> None:
    answers = open_answers()
    library = {"torch.compile": "torch._inductor.compile_fx"}.get(runtime, runtime)
    if workload.trains:
        importlib.import_module(library)
    idle = read_memory("VmRSS")
    run = (TRAINERS if workload.trains else RUNTIMES)[runtime](workload, threads)
    # The third step's scores show two updates, and so the momentum.
    for _ in range(2 * workload.trains):
        run()
    np.savez(workload.folder / f"{runtime}.npz", *(np.asarray(x).copy() for x in run()))
    print(json.dumps([measure_memory(run) - idle] if workload.trains else []), file=answers)
    answer_with_times(run, answers)


def write_weights(name: str, target: Path) -> None:
    from tools.compare.models import find_models

    model = next(model for model in find_models(SHARED_MODELS, {}) if model.name == name)
    np.savez(target, **model.weights(np.random.default_rng(1)))  # type: ignore[arg-type]


if __name__ == "__main__":
    if sys.argv[1] == "weights":
        write_weights(sys.argv[2], Path(sys.argv[3]))
    else:
        serve(sys.argv[1], Workload(Path(sys.argv[2])), int(sys.argv[3]))
