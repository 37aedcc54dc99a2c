"""Compiles random graphs and compares them with the reference interpreter.

Each runs twice, as one call and as two, on an arena and outputs filled with garbage. A graph that
fails is shrunk and saved with the command that repeats it.
"""

import argparse
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.extremes import ExtremeGenerator
from tests.fuzz.generator import PLACEMENTS, Generator
from tests.fuzz.ranges import RangeGenerator
from tests.fuzz.runner import check, save_failure


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--count", type=int, help="how many graphs; 1000 without --seconds")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="for how long")
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    parser.add_argument("--placement", choices=PLACEMENTS, default="cpu", help="GPUs are emulated")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--extreme", action="store_true", help="masks, infinities, huge integers")
    kind.add_argument("--ranges", action="store_true", help="sizes that vary, each at many values")
    parser.add_argument("--flags", default="", help="for ingot, as in --flags='--cpu x86-64'")
    parser.add_argument("--failures", type=Path, default=Path("build/fuzz"), help="where they go")
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    count = options.count or (1000 if deadline == float("inf") else sys.maxsize)
    seeds = iter(range(options.seed, min(options.seed + count, sys.maxsize)))
    generator = ExtremeGenerator if options.extreme else Generator
    generator, verdicts = RangeGenerator if options.ranges else generator, []

    def work(_):
        while time.monotonic() < deadline and (seed := next(seeds, None)) is not None:
            case = generator(seed, options.placement).generate()
            case.flags += shlex.split(options.flags)
            verdicts.append(passed := check(case) is None)
            if not passed:
                print(
                    f"seed {seed}: {save_failure(case, options.failures / str(seed))}", flush=True
                )

    workers = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))
    print(f"{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
