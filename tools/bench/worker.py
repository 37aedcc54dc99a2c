"""One runtime in a process of its own, on as many cores as it has threads.

It saves its outputs, and then answers each line of its input, a number of seconds, with the
milliseconds that the runs in that time took.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from tools.bench.runtimes import RUNTIMES
from tools.bench.workloads import SHARED_MODELS, Workload


def serve(runtime: str, workload: Workload, threads: int) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Keeps the runtime's own chatter out of the answers.
    run = RUNTIMES[runtime](workload, threads)
    np.savez(workload.folder / f"{runtime}.npz", *map(np.asarray, run()))
    print("[]", file=answers)
    for line in sys.stdin:
        samples: list[float] = []
        deadline = time.perf_counter() + float(line)
        while (start := time.perf_counter()) < deadline or not samples:
            run()
            samples.append((time.perf_counter() - start) * 1e3)
        print(json.dumps(samples), file=answers)


def write_weights(name: str, target: Path) -> None:
    from tools.compare.models import find_models

    model = next(model for model in find_models(SHARED_MODELS, {}) if model.name == name)
    np.savez(target, **model.weights(np.random.default_rng(1)))  # type: ignore[arg-type]


if __name__ == "__main__":
    if sys.argv[1] == "weights":
        write_weights(sys.argv[2], Path(sys.argv[3]))
    else:
        serve(sys.argv[1], Workload(Path(sys.argv[2])), int(sys.argv[3]))
