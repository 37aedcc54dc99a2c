"""Compiles random decoders with their caches as state, and compares them with the interpreter."""

import argparse
import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.random_decoders.generator import check


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz-decoders", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many decoders")
    parser.add_argument("--seed", type=int, default=0, help="of the first decoder")
    parser.add_argument("--flags", default="", help="for ingot, as in --flags='--cpu x86-64'")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz-decoders"), help="for them")
    options = parser.parse_args()

    def judge(seed):
        if problem := check(seed, options.folder / str(seed), *shlex.split(options.flags)):
            print(f"seed {seed}: {problem}", flush=True)
        return problem is None

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(judge, range(options.seed, options.seed + options.count)))
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
