"""Writes the files that the fuzzer starts from: MXNet's operators, and arrays of each format."""

import json
import sys
from pathlib import Path

from tests.e2e.files import test_array_files
from tests.e2e.operators import all_samples, test_sequences
from tests.e2e.operators.samples import mx
from tests.e2e.support import ingot

HUGE = 2**48


def extremes(case, graph):
    """Yields a node's attributes, a key and a value that is likely to break the operator."""
    *inputs, node = (node["attrs"] for node in graph["nodes"])
    arguments = mx.operator.get_operator_arguments(case.op)
    for name, kind in zip(arguments.names, arguments.types, strict=True):
        length = max(node.get(name, "").count(",") + 1, 2)
        for number in [HUGE, -HUGE, 2**31, 0, -1]:
            if kind.lower().startswith(("shape", "tuple")):
                yield node, name, (number,) * length
            elif kind.startswith(("int", "long", "float", "double")):
                yield node, name, number
    for variable, array in zip(inputs, case.arrays().values(), strict=True):
        rest, front = array.shape[1:], array.shape[:-1]
        for shape in [
            rest,
            (*array.shape, 2),
            (0, *rest),
            (*front, 0),
            (2**40, *rest),
            (*front, 2**40),
        ]:
            yield variable, "__shape__", shape
        for dtype in [2, 4, 7]:
            yield variable, "__dtype__", dtype


def write_extremes(case, path):
    graph = json.loads(path.read_text())
    graph["attrs"]["is_np_shape"] = ["int", 1]
    for i, (attributes, key, value) in enumerate(extremes(case, graph)):
        before = dict(attributes)
        attributes[key] = str(value)
        path.with_suffix(f".{i}.json").write_text(json.dumps(graph))
        attributes.clear()
        attributes |= before


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for i, case in enumerate(all_samples.SAMPLES):
        graph = case.save(folder / f"{i}-symbol.json", stores_shapes=True)
        write_extremes(case, graph)
        if i % 4 == 0:
            ingot("convert", graph, "--training", "-o", folder / f"{i}.json")
    for build in test_sequences.CONTROL_FLOW:
        inputs = [mx.sym.var(name, shape=shape) for name, shape in test_sequences.SHAPES.items()]
        mx.sym.Group(build(*inputs)).save(str(folder / f"{build.__name__}-symbol.json"))
    for i, kind in enumerate(test_array_files.FILES):
        test_array_files.write(folder, kind).rename(folder / f"{i}.arrays")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
