"""Writes the files that the fuzzer starts from: every operator, and arrays of each format."""

import sys
from pathlib import Path

from tests.e2e import test_array_files
from tests.e2e.operators import all_samples, test_sequences
from tests.e2e.operators.samples import mx
from tests.e2e.support import ingot


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for i, case in enumerate(all_samples.SAMPLES):
        graph = case.save(folder / f"{i}-symbol.json", stores_shapes=True)
        if i % 4 == 0:
            ingot("convert", graph, "--training", "-o", folder / f"{i}.json")
    for build in test_sequences.CONTROL_FLOW:
        inputs = [mx.sym.var(name, shape=shape) for name, shape in test_sequences.SHAPES.items()]
        mx.sym.Group(build(*inputs)).save(str(folder / f"{build.__name__}-symbol.json"))
    for i, kind in enumerate(test_array_files.FILES):
        test_array_files.write(folder, kind).rename(folder / f"{i}.arrays")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
