"""Times Ingot beside other runtimes, on the same graphs and weights in float32, int8 or bfloat16.

Outputs are compared before anything is timed. "Of peak" counts a convolution as the direct
algorithm does it, so Winograd's can pass 100%.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools.bench import low_precision, report, workloads
from tools.bench.machine import measure_peak
from tools.bench.measure import MXNET_PYTHON, OLDER_CPUS, measure, pass_for
from tools.bench.runtimes import RUNTIMES, can_run
from tools.bench.training import TRAINERS


def write_weights(name: str, target: Path) -> None:
    command = [MXNET_PYTHON, "-m", "tools.bench.worker", "weights", name, target]
    subprocess.run(list(map(str, command)), check=True)


def write_workload(name: str, folder: Path) -> workloads.Workload:
    if name not in workloads.LOW_PRECISION:
        return workloads.write(name, folder, write_weights)
    model, _, precision = name.rpartition("-")
    workload = workloads.write(model, folder)
    low_precision.lower(workload, precision)
    return workload


def compile_artifact(arguments: list[str], artifact: Path) -> dict[str, float]:
    start = time.perf_counter()
    subprocess.run([os.environ["INGOT"], "compile", *arguments, "-o", artifact], check=True)
    seconds = time.perf_counter() - start
    steps = json.loads((artifact / "manifest.json").read_text())["steps"]
    return {
        "compile_seconds": seconds,
        "library_bytes": next(artifact.glob("lib*.so")).stat().st_size,
        "flops": sum(step["flops"] for step in steps),
    }


def compile_workload(name: str, workload: workloads.Workload) -> report.Row:
    """A mix also gets an artifact for each sample, and is compared with their median."""
    facts: report.Row = compile_artifact(workload.ingot_arguments(), workload.folder / "artifact")
    if workload.precision == "int8":
        print(report.format_sizes(name, workload.folder / "artifact", workload.onnx), flush=True)
    if workload.mix:
        static = [
            compile_artifact(workload.ingot_arguments(sample), workload.folder / f"static{i}")
            for i, sample in enumerate(workload.samples())
        ]
        facts["flops"] = sum(each["flops"] for each in static)
        for key in "compile_seconds", "library_bytes":
            facts[f"static_{key}"] = statistics.median(each[key] for each in static)
        print(report.format_compile(name, facts), flush=True)
    return facts | {"workload": name}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(workloads.available()))
    parser.add_argument("--peers", default=",".join(list(RUNTIMES)[1:]), help="%(default)s")
    parser.add_argument("--threads", default="1,2", help="%(default)s")
    parser.add_argument("--cpu", choices=OLDER_CPUS, help="hide newer instructions from all")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each runtime in a round")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="%(default)s")
    options = parser.parse_args()
    options.peers = [peer for peer in options.peers.split(",") if peer]
    if unknown := {*options.workloads, *options.peers} - {*workloads.available(), *RUNTIMES}:
        parser.error(f"there is no workload or peer {', '.join(sorted(unknown))}")
    return options


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    peak = measure_peak(options.cpu)
    print(f"peak: {peak:.1f} GFLOP/s on one core\n{report.HEADING}")
    rows: list[report.Row] = []
    for name in options.workloads or workloads.available():
        with tempfile.TemporaryDirectory() as folder:
            workload = write_workload(name, Path(folder))
            if options.cpu:
                pass_for(options.cpu, workload)
            facts = compile_workload(name, workload)
            for threads in map(int, options.threads.split(",")):
                peers = [peer for peer in options.peers if can_run(peer, workload)]
                peers = [peer for peer in peers if peer in TRAINERS or not workload.trains]
                results = measure(workload, peers, threads, options.rounds, options.seconds)
                rows.append(facts | {"threads": threads, "runtimes": results})
                print(report.format_row(rows[-1], peak), flush=True)
        (options.output / "results.json").write_text(
            json.dumps({"peak_gflops": peak, "rows": rows}, indent=1)
        )
    report.draw_chart(rows, options.output / "chart.png")
    print(f"results.json and chart.png are in {options.output}")
    return int(report.has_disagreement(rows))


if __name__ == "__main__":
    sys.exit(main())
