"""The least time that each kernel could take on this machine, and the kinds that lose most."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tools.bench import machine

#: A step of `ingot bench --profile --json`.
Step = dict[str, Any]


@dataclass
class Limits:
    """Those of one core, in GFLOP/s and GB/s."""

    peak: float
    own_cache: float
    shared_cache: float
    memory: float

    @staticmethod
    def measure(cpu: str | None) -> "Limits":
        sizes = machine.OWN_CACHE, machine.SHARED_CACHE, machine.MEMORY
        bandwidths = (machine.measure_bandwidth(1, size) for size in sizes)
        return Limits(machine.measure_peak(cpu), *bandwidths)

    def bandwidth(self, footprint: int) -> float:
        """That of the nearest cache that can hold so many bytes."""
        caches = {2: self.own_cache, 3: self.shared_cache}
        fitting = (rate for level, rate in caches.items() if footprint <= cache_size(level))
        return next(fitting, self.memory)

    def bound(self, step: Step, all_weights: int) -> float:
        """In milliseconds. A weight is read once in a run, after all the others."""
        weights = step.get("weight_bytes", 0)
        others = step["bytes"] - weights
        moving = weights / self.bandwidth(all_weights) + others / self.bandwidth(others)
        return float(max(step.get("done_flops", 0) / self.peak, moving) / 1e6)


def cache_size(level: int) -> int:
    # Python has no names for glibc's _SC_LEVEL2_CACHE_SIZE and _SC_LEVEL3_CACHE_SIZE.
    return os.sysconf({2: 191, 3: 194}[level])


def add_bounds(steps: list[Step], limits: Limits) -> None:
    all_weights = sum(step.get("weight_bytes", 0) for step in steps)
    for step in steps:
        step["bound_ms"] = limits.bound(step, all_weights)


def rank_kinds(profiles: dict[str, list[Step]]) -> Iterator[str]:
    """Every model counts alike, so a kernel's time is taken as a share of its model's."""
    taken: dict[str, float] = defaultdict(float)
    lost: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for model, steps in profiles.items():
        total = sum(step["ms"] for step in steps)
        for step in steps:
            kind = str(step.get("kind", step["implementation"]))
            taken[kind] += step["ms"] / total
            lost[kind][model] += max(step["ms"] - step["bound_ms"], 0) / total
    yield f"{'kind of kernel':16}   takes   loses  most in"
    for kind, by_model in sorted(lost.items(), key=lambda each: -sum(each[1].values())):
        worst = sorted(by_model.items(), key=lambda each: -each[1])[:4]
        shares = (f"{x / len(profiles):7.1%}" for x in (taken[kind], sum(by_model.values())))
        models = ", ".join(f"{model} {share:.0%}" for model, share in worst)
        yield f"{kind:16} {' '.join(shares)}  {models}"
