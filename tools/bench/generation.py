"""Times SmolLM2-135M-Instruct reading a prompt and the tokens after it, beside other runtimes.

Ingot and ONNX Runtime read the same files of onnxruntime-genai's builder, which give logits for all
positions of a prompt. llama.cpp gives only the last, and so do the runtimes that end in "-last".
Ingot is compared with those that compute as many as it does, each at the best of its settings.

"Of bandwidth" counts the weights and the filled part of the cache once for each token. Memory is
what a process gains by loading and running, the logits included. "Cold" is from loading to the
first token after a prompt of 16, in a new process that has imported its runtime's Python package;
the files are in the page cache.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import tokenizers

from tools.bench import generation_report as report
from tools.bench.generation_runtimes import FILES, HEAD_SIZE, MODEL, RUNTIMES
from tools.bench.generation_worker import FOLLOWING_TOKENS
from tools.bench.machine import measure_bandwidth
from tools.bench.measure import Worker
from tools.bench.report import Row
from tools.support import language_models, llama_cpp
from tools.support.conversation import CAPACITY, compile_command

TEXT = "A compiler reads a program once, so that the machine need not read it again and again. "
#: Of a difference in logits, as a share of the largest. llama.cpp rounds the weights its own way.
TOLERANCES = {"float32": 1e-3, "int4": 0.1, "requantised": 0.5}
#: A child's peak starts at its parent's size, so a small process stands between.
PRINT_PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass
class Entry:
    """A runtime with the file or artifact that it loads."""

    name: str
    model: Path
    weight_bytes: int

    def start(self, threads: int, folder: Path) -> Worker:
        arguments = self.name, self.model, str(threads), folder
        command = [sys.executable, "-m", "tools.bench.generation_worker"]
        return Worker([*command, *arguments], threads, folder / f"{self.name}.log")


def count_onnx_bytes(path: Path) -> int:
    """Without the rotary tables, of which a token reads one row."""
    return sum(
        math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in onnx.load(path, load_external_data=False).graph.initializer
        if not tensor.name.startswith(("cos_cache", "sin_cache"))
    )


def count_gguf_bytes(path: Path) -> int:
    llama = llama_cpp.bindings()
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    size: int = llama.llama_model_size(model)
    llama.llama_model_free(model)
    return size


def prepare(name: str, weights: str, folder: Path, compiles: list[Row]) -> Entry:
    runtime = RUNTIMES[name]
    form = runtime.forms[weights]
    if runtime.family == "llama.cpp":
        path = llama_cpp.obtain(MODEL, pure=form.endswith("pure"))
        return Entry(name, path, count_gguf_bytes(path))
    path = language_models.obtain(MODEL, form)
    weight_bytes = count_onnx_bytes(path)
    if runtime.family != "ingot":
        return Entry(name, path, weight_bytes)
    artifact = folder / f"{name}-{weights}"
    command = compile_command(path, HEAD_SIZE, artifact) + ["--last=logits"] * runtime.last_only
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KIB, *command])) / 1024
    facts = {"seconds": time.perf_counter() - start, "peak_mib": peak, "weight_bytes": weight_bytes}
    compiles.append({"runtime": name, "weights": weights} | facts)
    print(report.format_compile(compiles[-1]), flush=True)
    return Entry(name, artifact, weight_bytes)


def write_tokens(folder: Path) -> None:
    file = language_models.checkpoint(MODEL) / "tokenizer.json"
    tokens = tokenizers.Tokenizer.from_file(str(file)).encode(TEXT * CAPACITY).ids
    np.save(folder / "tokens.npy", np.array(tokens[:CAPACITY], np.int64))


def measure(
    entries: list[Entry], prompts: list[int], threads: int, rounds: int, folder: Path
) -> dict[str, Row]:
    """By runtime, its medians and its memory."""
    cold: dict[str, list[float]] = {entry.name: [] for entry in entries}
    answers: dict[tuple[str, int], list[list[float]]] = {}
    for _ in range(rounds - 1):
        for entry in entries:
            with closing(entry.start(threads, folder)) as worker:
                cold[entry.name] += worker.answer()
    with ExitStack() as cleanup:
        workers = {}
        for entry in entries:
            workers[entry.name] = cleanup.enter_context(closing(entry.start(threads, folder)))
            cold[entry.name] += workers[entry.name].answer()
        for _ in range(rounds):
            for prompt in prompts:
                for name, worker in workers.items():
                    answers.setdefault((name, prompt), []).append(worker.time(prompt))

    def summarise(entry: Entry, prompt: int) -> Row:
        samples = np.array(answers[entry.name, prompt])
        cache_bytes = RUNTIMES[entry.name].cache_bytes(prompt + FOLLOWING_TOKENS / 2)
        return {
            "prompt_ms": float(np.median(samples[:, 2])),
            "token_ms": float(np.median(samples[:, 3:])),
            "token_bytes": entry.weight_bytes + cache_bytes,
        }

    return {
        entry.name: {
            "cold_ms": statistics.median(cold[entry.name]),
            "resident_mib": answers[entry.name, prompts[-1]][-1][0],
            "peak_mib": answers[entry.name, prompts[-1]][-1][1],
            "needed_bytes": entry.weight_bytes + RUNTIMES[entry.name].cache_bytes(CAPACITY),
            "prompts": {prompt: summarise(entry, prompt) for prompt in prompts},
        }
        for entry in entries
    }


def compare_logits(results: dict[str, Row], weights: str, folder: Path) -> None:
    """Adds each runtime's difference from ONNX Runtime, or else from the first."""
    reference = min(results, key=lambda name: RUNTIMES[name].family != "onnxruntime")
    for name, result in results.items():
        is_llama = "llama.cpp" in (RUNTIMES[name].family, RUNTIMES[reference].family)
        tolerance = TOLERANCES["requantised" if is_llama else weights]
        for prompt, timing in result["prompts"].items():
            got, want = (np.load(folder / f"{each}-{prompt}.npy") for each in (name, reference))
            timing["difference"] = float(np.abs(got - want).max() / np.abs(want).max())
            timing["agrees"] = timing["difference"] <= tolerance


def parse_options() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    def numbers(text: str) -> list[int]:
        return sorted(map(int, names(text)))

    parser = argparse.ArgumentParser(prog="./dev bench-generation", description=__doc__)
    defaults = ",".join(name for name, runtime in RUNTIMES.items() if runtime.is_default)
    others = ", ".join(name for name, runtime in RUNTIMES.items() if not runtime.is_default)
    parser.add_argument("--runtimes", type=names, default=defaults, help=f"{defaults}; or {others}")
    parser.add_argument("--weights", type=names, default=",".join(FILES), help="%(default)s")
    parser.add_argument("--prompts", type=numbers, default="128,900", help="%(default)s")
    parser.add_argument("--threads", type=numbers, default="1,2", help="%(default)s")
    parser.add_argument("--rounds", type=int, default=3, help="%(default)s")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="%(default)s")
    options = parser.parse_args()
    if unknown := {*options.runtimes} - {*RUNTIMES} | {*options.weights} - {*FILES}:
        parser.error(f"there is no runtime or type of weights {', '.join(sorted(unknown))}")
    if not 1 <= options.prompts[0] <= options.prompts[-1] <= CAPACITY - FOLLOWING_TOKENS:
        parser.error(f"a prompt has 1 to {CAPACITY - FOLLOWING_TOKENS} tokens")
    if min(options.rounds, *options.threads) < 1:
        parser.error("rounds and threads start at 1")
    return options


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    output = options.output / "generation.json"
    compiles: list[Row] = []
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_tokens(folder)
        bandwidths = {threads: measure_bandwidth(threads) for threads in options.threads}
        for weights in options.weights:
            names = [name for name in options.runtimes if weights in RUNTIMES[name].forms]
            entries = [prepare(name, weights, folder, compiles) for name in names]
            for threads in options.threads if entries else []:
                results = measure(entries, options.prompts, threads, options.rounds, folder)
                compare_logits(results, weights, folder)
                facts = {"weights": weights, "threads": threads, "gb_per_s": bandwidths[threads]}
                rows.append(facts | {"runtimes": results})
                print(report.format_row(rows[-1]), flush=True)
                output.write_text(json.dumps({"compiles": compiles, "rows": rows}, indent=1))
    print(f"the results are in {output}")
    results_of_all = [result for row in rows for result in row["runtimes"].values()]
    timings = [timing for result in results_of_all for timing in result["prompts"].values()]
    return int(not all(timing["agrees"] for timing in timings))


if __name__ == "__main__":
    sys.exit(main())
