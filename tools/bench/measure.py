"""Times the runtimes on one workload, in interleaved rounds."""

import json
import os
import signal
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.low_precision import allowed_distance, distance_from_float
from tools.bench.workloads import Workload

ROOT = Path(__file__).resolve().parents[2]
MXNET_PYTHON = ROOT / ".peers" / "mxnet" / "bin" / "python"
TOLERANCE = 1e-4
#: Shorter runs of Ingot are timed from C, as a service makes them; Python's call would dominate.
SHORTEST_FROM_PYTHON_MS = 0.05


#: The levels of x86-64 that a newer CPU can pass for, and how `older_cpu.c` is compiled for each.
OLDER_CPUS = {"x86-64-v3": ["-DNO_AVX512"], "x86-64-v4": []}


def pass_for(cpu: str, workload: Workload) -> None:
    """Holds every runtime to the instructions of an older CPU."""
    source = Path(__file__).with_name("older_cpu.c")
    command = ["clang", "-shared", "-fPIC", *OLDER_CPUS[cpu], str(source)]
    subprocess.run([*command, "-o", workload.folder / "older_cpu.so"], check=True)
    (workload.folder / "cpu").write_text(cpu)


def pinned(threads: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:threads]))]


class Worker:
    """Stopped between its turns, so that its spinning threads cannot slow the others."""

    def __init__(self, command: list[str | Path], threads: int, log: Path) -> None:
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [*pinned(threads), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)},
            )

    def answer(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(" ".join(self.log.read_text().strip().splitlines()[-1:]))
        self.process.send_signal(signal.SIGSTOP)
        return list(json.loads(line))

    def time(self, amount: float) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(amount, file=self.process.stdin, flush=True)
        return self.answer()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def start_worker(runtime: str, workload: Workload, threads: int) -> Worker:
    python = MXNET_PYTHON if runtime == "mxnet" else sys.executable
    arguments = runtime, workload.folder, str(threads)
    log = workload.folder / f"{runtime}.log"
    older = ["env", f"LD_PRELOAD={workload.folder}/older_cpu.so"] * (workload.cpu != "native")
    return Worker([*older, python, "-m", "tools.bench.worker", *arguments], threads, log)


def difference(workload: Workload, runtime: str) -> float:
    """From Ingot's outputs, as a share of each one's largest value."""
    ours, theirs = (
        np.load(workload.folder / f"{name}.npz").values() for name in ("ingot", runtime)
    )
    return float(
        np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in zip(ours, theirs, strict=True)])
    )


def judge(workload: Workload, runtime: str) -> dict[str, Any]:
    """Two right results in low precision differ, so those are held against the float model's."""
    if workload.precision == "f32":
        found = difference(workload, runtime)
        is_right, problem = found <= TOLERANCE, f"differs from Ingot by {found:.1e}"
        return {"difference": found} | ({} if is_right else {"problem": problem})
    found, allowed = distance_from_float(workload, runtime), allowed_distance(workload)
    is_right = runtime != "ingot" or found <= allowed
    problem = f"is {found:.2%} from the float model, where {allowed:.2%} is allowed"
    return {"difference": found, "from_float": found} | ({} if is_right else {"problem": problem})


def time_from_c(workload: Workload, threads: int, seconds: float) -> list[float]:
    command = [os.environ["INGOT"], "bench", str(workload.folder / "artifact"), "--json"]
    command += [
        f"--inputs={workload.folder}/inputs.npz",
        f"--threads={threads}",
        f"--seconds={seconds}",
    ]
    report = json.loads(subprocess.check_output(pinned(threads) + command))
    return [report["min_ms"], report["median_ms"], report["median_ms"]]


def measure(
    workload: Workload, peers: list[str], threads: int, rounds: int, seconds: float
) -> dict[str, dict[str, Any]]:
    """By runtime, `min_ms` and `median_ms`, or a `problem`. A peer that disagrees is not timed."""
    results: dict[str, dict[str, Any]] = {}
    workers: dict[str, Worker] = {}
    with ExitStack() as cleanup:
        for runtime in ["ingot", *peers]:
            worker = start_worker(runtime, workload, threads)
            cleanup.callback(worker.close)
            try:
                memory = worker.answer()
            except RuntimeError as problem:
                if runtime == "ingot":
                    raise
                results[runtime] = {"problem": str(problem)}
                continue
            results[runtime] = judge(workload, runtime)
            if memory:
                results[runtime]["peak_mib"] = memory[0]
            if runtime == "ingot" or "problem" not in results[runtime]:
                workers[runtime] = worker

        is_short = min(workers["ingot"].time(0.01)) < SHORTEST_FROM_PYTHON_MS
        samples: dict[str, list[float]] = {runtime: [] for runtime in workers}
        for _ in range(rounds):
            best = min((min(times) for times in samples.values() if times), default=np.inf)
            for runtime, times in samples.items():
                if runtime == "ingot" and is_short:
                    times += time_from_c(workload, threads, seconds)
                # A long run that is far behind cannot become the best.
                elif not times or min(times) < max(5 * best, seconds * 1e3):
                    times += workers[runtime].time(seconds)
    for runtime, times in samples.items():
        results[runtime] |= {"min_ms": min(times), "median_ms": statistics.median(times)}
    return results
