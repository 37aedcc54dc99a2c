"""The benchmark's results as a table and a chart."""

from pathlib import Path
from typing import Any

Row = dict[str, Any]

HEADING = f"{'workload':20} threads {'runtime':14}     min ms  median ms  of peak  x best peer"


def best_peer(row: Row) -> str | None:
    timed = [
        name
        for name, result in row["runtimes"].items()
        if not name.startswith("ingot") and "min_ms" in result
    ]
    return min(timed, key=lambda name: row["runtimes"][name]["min_ms"], default=None)


def speed_up(row: Row, runtime: str) -> float:
    peer = best_peer(row)
    return float(
        row["runtimes"][peer]["min_ms"] / row["runtimes"][runtime]["min_ms"] if peer else "nan"
    )


def has_disagreement(rows: list[Row]) -> bool:
    results = (result for row in rows for result in row["runtimes"].values())
    return any("difference" in result and "problem" in result for result in results)


def format_compile(name: str, facts: Row) -> str:
    def describe(prefix: str) -> str:
        seconds, size = facts[f"{prefix}compile_seconds"], facts[f"{prefix}library_bytes"]
        return f"{seconds:.2f} s to {size / 1024:.0f} KiB"

    return f"{name:20} compiles in {describe('')}; for one size, in {describe('static_')}"


def format_sizes(name: str, artifact: Path, source: Path) -> str:
    def ratio(*patterns: str) -> str:
        files = [file for pattern in patterns for file in artifact.glob(pattern)]
        return f"{sum(file.stat().st_size for file in files) / source.stat().st_size:.2f}"

    deployed, whole = ratio("*.so", "*.weights"), ratio("*.*")
    return f"{name:20} library and weights are {deployed} times the file, and the folder {whole}"


def format_row(row: Row, peak_gflops: float) -> str:
    lines = []
    for runtime, result in row["runtimes"].items():
        line = f"{row['workload']:20} {row['threads']:7} {runtime:14} "
        if "problem" in result:
            lines.append(line + result["problem"])
            continue
        share = row["flops"] / result["min_ms"] / 1e6 / (peak_gflops * row["threads"])
        line += f"{result['min_ms']:10.4f} {result['median_ms']:10.4f} {share:8.0%} "
        memory = f"  {result['peak_mib']:.0f} MiB" if "peak_mib" in result else ""
        error = f"  {result['from_float']:.2%} from float" if "from_float" in result else ""
        lines.append(f"{line}{speed_up(row, runtime):12.2f}{memory}{error}")
    return "\n".join(lines)


def draw_chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["workload"] for row in rows))
    counts = sorted({row["threads"] for row in rows})
    figure = Figure(figsize=(7, 1.2 + 0.22 * len(counts) * len(names)), layout="constrained")
    axes, height = figure.add_subplot(), 0.8 / len(counts)
    for i, threads in enumerate(counts):
        chosen = [row for row in rows if row["threads"] == threads]
        places = [names.index(row["workload"]) - 0.4 + (i + 0.5) * height for row in chosen]
        bars = axes.barh(
            places, [speed_up(row, "ingot") for row in chosen], height, label=f"threads: {threads}"
        )
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("Ingot's speed, as a multiple of the best peer's")
    axes.legend()
    figure.savefig(path)
