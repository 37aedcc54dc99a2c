"""Runs the regression cases and the samples of MXNet's operators with ranges for their sizes.

Each is compiled once. At its own size it must give its expected values, and at other sizes what a
compile for that size gives.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.e2e.operators.all_samples import SAMPLES
from tests.ranged.sweep import RUNS, Sweep, from_case, from_sample
from tools.support.cases import find_cases


def judge(sweep, runs):
    """The outcome, and lines that tell more."""
    try:
        verdict = sweep.check(runs)
    except AssertionError as error:
        return "FAILED", [str(error)]
    notes = [verdict.refusal.strip(), *verdict.stricter]
    if not verdict.shapes:
        return "refused" if verdict.refusal else "with no axis to vary", notes
    if verdict.other_sizes == 0:
        return "agree at their own size, and took no other", notes
    return "agree, with some axes fixed" if verdict.refusal else "agree", notes


def main():
    parser = argparse.ArgumentParser(prog="./dev sweep-ranges", description=__doc__)
    parser.add_argument("words", nargs="*", help="only those with one of these in their name")
    parser.add_argument("--only", choices=["cases", "samples"])
    parser.add_argument("--least", type=int, default=1, help="where the ranges start")
    parser.add_argument("--runs", type=int, default=RUNS, help="how many other sizes")
    parser.add_argument("--convert", action="store_true", help="go through Ingot JSON")
    parser.add_argument("--verbose", action="store_true", help="say why ranges were refused")
    options = parser.parse_args()
    kinds = {
        "cases": (find_cases(), lambda case, _: from_case(case)),
        "samples": (SAMPLES, from_sample),
    }
    has_failed = False
    for kind in [options.only] if options.only else kinds:
        items, make_subject = kinds[kind]
        outcomes = Counter()
        for item in items:
            with tempfile.TemporaryDirectory() as folder:
                subject = make_subject(item, Path(folder))
                if options.words and not any(word in subject.name for word in options.words):
                    continue
                sweep = Sweep(subject, Path(folder), options.least, options.convert)
                outcome, notes = judge(sweep, options.runs)
            outcomes[outcome] += 1
            if outcome == "FAILED" or (options.verbose and any(notes)):
                print(f"{subject.name}: {outcome}", *filter(None, notes), sep="\n  ", flush=True)
        print(f"{kind}: " + "; ".join(f"{n} {outcome}" for outcome, n in outcomes.most_common()))
        has_failed |= "FAILED" in outcomes
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
