"""Times Ingot beside ONNX Runtime and OpenVINO on many architectures, in float32 on one thread.

It also holds each kernel's time against a bound from this machine's measured arithmetic peak and
bandwidths, and ranks the kinds of kernel by the time that they lose. sweep.json has every kernel.
"""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.bench import bounds, report, sweep_models
from tools.bench.measure import OLDER_CPUS, measure, pass_for, pinned
from tools.bench.workloads import Workload

PEERS = ["onnxruntime", "openvino"]


def profile(workload: Workload, seconds: float) -> list[bounds.Step]:
    command = [os.environ["INGOT"], "bench", str(workload.folder / "artifact"), "--threads=1"]
    command += [f"--inputs={workload.folder}/inputs.npz", f"--seconds={seconds}"]
    printed = subprocess.check_output([*pinned(1), *command, "--profile", "--json"])
    return list(json.loads(printed)["steps"])


def time_model(name: str, options: argparse.Namespace) -> report.Row:
    with tempfile.TemporaryDirectory() as folder:
        workload = Workload(Path(folder))
        sweep_models.write(name, workload.folder)
        if options.cpu:
            pass_for(options.cpu, workload)
        command = [os.environ["INGOT"], "compile", *workload.ingot_arguments()]
        subprocess.run([*command, "-o", workload.folder / "artifact"], check=True)
        runtimes = measure(workload, PEERS, 1, options.rounds, options.seconds)
        steps = profile(workload, options.seconds)
    return {"workload": name, "threads": 1, "runtimes": runtimes, "steps": steps}


def format_row(row: report.Row) -> str:
    times = (row["runtimes"][runtime].get("min_ms", float("nan")) for runtime in ["ingot", *PEERS])
    bound = sum(step["bound_ms"] for step in row["steps"])
    figures = "".join(f"{each:10.2f}" for each in (bound, *times, report.speed_up(row, "ingot")))
    problems = (
        f"  {name} {each['problem']}" for name, each in row["runtimes"].items() if "problem" in each
    )
    return f"{row['workload']:30}{figures}{''.join(problems)}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench-sweep", description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(sweep_models.ARCHITECTURES))
    parser.add_argument("--cpu", choices=OLDER_CPUS, help="hide newer instructions from all")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each runtime in a round")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="%(default)s")
    options = parser.parse_args()
    if unknown := {*options.models} - {*sweep_models.ARCHITECTURES}:
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    return options


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    limits = bounds.Limits.measure(options.cpu)
    print(limits)
    headings = "bound ms", "Ingot", "ORT", "OpenVINO", "ratio"
    print(f"{'model':30}" + "".join(f"{heading:>10}" for heading in headings))
    rows: list[report.Row] = []
    for name in options.models or sweep_models.ARCHITECTURES:
        rows.append(time_model(name, options))
        bounds.add_bounds(rows[-1]["steps"], limits)
        print(format_row(rows[-1]), flush=True)
        results = {"limits": dataclasses.asdict(limits), "rows": rows}
        (options.output / "sweep.json").write_text(json.dumps(results))
    ratios = [report.speed_up(row, "ingot") for row in rows if report.best_peer(row)]
    mean = statistics.geometric_mean(ratios)
    print(f"\ngeometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}\n")
    print(*bounds.rank_kinds({row["workload"]: row["steps"] for row in rows}), sep="\n")
    report.draw_chart(rows, options.output / "sweep.png")
    print(f"\nsweep.json and sweep.png are in {options.output}")
    return int(report.has_disagreement(rows))


if __name__ == "__main__":
    sys.exit(main())
