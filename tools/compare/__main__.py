"""Compares Ingot with MXNet 1.9.1 on a folder of models.

Each `NAME-symbol.json` below the folder runs with its latest `NAME-NNNN.params`, or with seeded
weights if it has none. A manifest.json in the folder may list the models and their shapes.
"""

import argparse
import shlex
import sys
from pathlib import Path

from mxnet import MXNetError

from tools.compare.comparison import compare
from tools.compare.models import find_models
from tools.compare.oracle import IngotError


def parse_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(int(size) for size in sizes.split(","))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="compare only these models")
    parser.add_argument(
        "--shape", type=parse_shape, action="append", default=[], metavar="NAME=1,3,224,224"
    )
    parser.add_argument("--gradients", action="store_true", help="train, and compare gradients too")
    parser.add_argument("--tolerance", type=float, default=1e-4, help="of the largest value")
    parser.add_argument("--flags", default="", help="for ingot, as in --flags='--backend onednn'")
    options = parser.parse_intermixed_args()

    models = {model.name: model for model in find_models(options.folder, dict(options.shape))}
    if missing := [name for name in options.names if name not in models]:
        parser.error(f"{options.folder} has no model {', '.join(missing)}")
    if not models or not all(model.shapes for model in models.values()):
        parser.error("the folder needs models, and their inputs a --shape")

    chosen = options.names or list(models)
    passed = 0
    for name in chosen:
        try:
            error = compare(models[name], options.gradients, shlex.split(options.flags))
        except (IngotError, MXNetError) as problem:
            print(f"{name:32} not compared: {problem}", flush=True)
            continue
        passed += error <= options.tolerance
        print(
            f"{name:32} {error:.1e} {'' if error <= options.tolerance else 'DIFFERS'}", flush=True
        )
    print(f"{passed} passed, {len(chosen) - passed} failed")
    return 0 if passed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
