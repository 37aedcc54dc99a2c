"""Compiles random ONNX models, and compares them with ONNX Runtime and ONNX's own evaluator.

A model counts only if those two agree on it. One that fails is saved with their result.
"""

import argparse
import os
import shlex
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.random_onnx.generator import open_sizes
from tests.random_onnx.judge import NO_RANGE, check, find_case, save_failure
from tests.random_onnx.programs import check_program
from tests.random_onnx.recipes import RECIPES


def judge(options, seed):
    found = find_case(seed, operators=options.operators)
    if not found:
        return "had no model that the oracles agree on"
    case, expected = found
    case.flags += shlex.split(options.flags)
    if options.ranges:
        open_sizes(case, seed)
    if not (problem := check(case, expected)):
        return "passed"
    if options.ranges and NO_RANGE.search(problem):
        return "could not take their ranges"
    command = save_failure(case, expected, options.failures / str(seed))
    opset = case.model.opset_import[0].version
    print(f"seed {seed}: {case.operator} {opset}: {problem.strip()}\n  {command}", flush=True)
    return "failed"


def judge_program(options, seed):
    flags = shlex.split(options.flags)
    if problem := check_program(seed, options.failures, *flags, devices=options.devices):
        print(problem, flush=True)
    return "failed" if problem else "passed"


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz-onnx", description=__doc__)
    parser.add_argument("operators", nargs="*", help="all, unless some are named")
    parser.add_argument("--count", type=int, default=1000, help="how many models")
    parser.add_argument("--seed", type=int, default=0, help="of the first model")
    parser.add_argument("--ranges", action="store_true", help="compile for ranges of sizes")
    parser.add_argument(
        "--programs", action="store_true", help="with loops, branches and sizes from the data"
    )
    parser.add_argument(
        "--devices", nargs="+", default=[], help="to scatter the nodes of programs over"
    )
    parser.add_argument("--flags", default="", help="for ingot, as in --flags=--no-fuse")
    parser.add_argument(
        "--failures", type=Path, default=Path("build/fuzz-onnx"), help="their place"
    )
    options = parser.parse_args()
    if unknown := set(options.operators) - set(RECIPES):
        parser.error(f"there is no recipe for {', '.join(sorted(unknown))}")
    seeds = range(options.seed, options.seed + options.count)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = Counter(
            pool.map(partial(judge_program if options.programs else judge, options), seeds)
        )
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int("failed" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
