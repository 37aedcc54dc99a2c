"""The results of the benchmark of generation as tables."""

from collections.abc import Iterator

from tools.bench.generation_runtimes import RUNTIMES
from tools.bench.report import Row

MIB = 2**20


def format_compile(facts: Row) -> str:
    return (
        f"\n{facts['runtime']} compiles {facts['weights']} in {facts['seconds']:.1f} s and "
        f"{facts['peak_mib']:.0f} MiB, {facts['peak_mib'] * MIB / facts['weight_bytes']:.2f} times "
        "the weights"
    )


def format_speed_ups(results: dict[str, Row], name: str, prompt: int) -> Iterator[str]:
    """Of one of Ingot's, over the best of each family's that compute the same logits."""
    families: dict[str, list[Row]] = {}
    for peer, result in results.items():
        runtime = RUNTIMES[peer]
        if runtime.family != "ingot" and runtime.last_only == RUNTIMES[name].last_only:
            families.setdefault(runtime.family, []).append(result["prompts"][prompt])
    ours = results[name]["prompts"][prompt]
    for family, timings in families.items():
        for_prompt, for_token = (
            min(timing[key] for timing in timings) / ours[key] for key in ("prompt_ms", "token_ms")
        )
        yield f"{for_prompt:.2f} and {for_token:.2f} times {family}"


def format_times(row: Row) -> Iterator[str]:
    results = row["runtimes"]
    yield f"{'runtime':20} logits  prompt  prompt ms  token ms  of bandwidth  difference"
    for prompt in next(iter(results.values()))["prompts"]:
        for name, result in results.items():
            runtime, timing = RUNTIMES[name], result["prompts"][prompt]
            share = timing["token_bytes"] / timing["token_ms"] / 1e6 / row["gb_per_s"]
            remarks = [] if timing["agrees"] else ["DIFFERS"]
            if runtime.family == "ingot":
                remarks += format_speed_ups(results, name, prompt)
            yield (
                f"{name:20} {'last' if runtime.last_only else 'all':6} {prompt:7} "
                f"{timing['prompt_ms']:10.1f} {timing['token_ms']:9.2f} {share:13.0%} "
                f"{timing['difference']:11.1e}  {'; '.join(remarks)}"
            ).rstrip()


def format_costs(row: Row) -> Iterator[str]:
    yield f"{'runtime':20} cold ms  peak MiB  resident MiB  weights + cache  ratio"
    for name, result in row["runtimes"].items():
        resident, needed = result["resident_mib"], result["needed_bytes"] / MIB
        yield (
            f"{name:20} {result['cold_ms']:7.0f} {result['peak_mib']:9.0f} {resident:13.0f} "
            f"{needed:16.0f} {resident / needed:6.2f}"
        )


def format_row(row: Row) -> str:
    title = f"{row['weights']}, threads: {row['threads']}, bandwidth: {row['gb_per_s']:.1f} GB/s"
    return "\n".join(["", title, *format_times(row), *format_costs(row)])
