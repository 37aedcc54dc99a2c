"""The node tests with extreme attributes, shapes and constants. As a program, it tries many."""

import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from tests.e2e.support import attempt
from tools.compare import conformance

NUMBERS = [0, 0, 1, 1, 2, 3, 5, -1, -2, -7, 33, 2**24 - 1, 2**31, 2**48, 2**63 - 1, -(2**63)]


def originals():
    """Those that pass, with short lists as initializers so that they can decide shapes."""
    for name in conformance.PASSING.read_text().split():
        if "_expanded" in name:
            continue
        test, model = conformance.list_tests()[name], onnx.ModelProto()
        model.CopyFrom(test.model)
        given = conformance.name_tensors(model.graph.input, test.data_sets[0][0])
        for value in list(model.graph.input):
            array = given[value.name]
            if array.ndim <= 1 and array.size <= 8 and value.type.tensor_type.elem_type != 16:
                model.graph.input.remove(value)
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
        yield name, model


def change_list(numbers, chance):
    numbers, place = list(numbers), chance.randint(0, len(numbers))
    numbers[place : place + chance.randint(0, 1)] = chance.choices(NUMBERS, k=chance.randint(0, 1))
    return numbers


def change(model, chance):
    graph, node = model.graph, chance.choice(model.graph.node)
    part = chance.choice([node, *graph.input, *graph.initializer, *node.attribute])
    if isinstance(part, onnx.ValueInfoProto):
        tensor = part.type.tensor_type
        shape = change_list([size.dim_value for size in tensor.shape.dim], chance)
        shape = [] if chance.random() < 0.15 else shape
        kind = chance.choice([tensor.elem_type] * 6 + [1, 7, 9, 10])
        part.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, shape))
    elif isinstance(part, onnx.TensorProto):
        old = onnx.numpy_helper.to_array(part)
        with np.errstate(all="ignore"):
            new = np.array(change_list(old.ravel().tolist(), chance)).astype(old.dtype)
        new = new.reshape(old.shape) if new.size == old.size else new
        part.CopyFrom(onnx.numpy_helper.from_array(new, part.name))
    elif isinstance(part, onnx.NodeProto):
        if part.input and chance.random() < 0.3:
            part.input[chance.randrange(len(part.input))] = chance.choice([*part.input, ""])
        elif chance.random() < 0.3:
            model.opset_import[0].version = chance.randint(7, 29)
        elif onnx.defs.has(part.op_type) and (
            known := onnx.defs.get_schema(part.op_type).attributes
        ):
            name = chance.choice(sorted(known))
            part.attribute.add(name=name, type=int(known[name].type), i=chance.choice(NUMBERS))
    elif part.type == onnx.AttributeProto.INTS:
        part.ints[:] = change_list(part.ints, chance)
    elif part.type == onnx.AttributeProto.INT:
        part.i = chance.choice(NUMBERS)
    elif part.type == onnx.AttributeProto.GRAPH and part.g.output:
        del part.g.output[-1]


def find_crashes(folder, seeds):
    """The models that are neither compiled nor refused. They stay in `folder`."""
    models = list(originals())
    by_operator = {}
    for name, model in models:
        by_operator.setdefault(model.graph.node[-1].op_type, []).append((name, model))
    groups = list(by_operator.values())

    def try_one(seed):
        chance, model = random.Random(seed), onnx.ModelProto()
        # Operators with many tests have many ways to go wrong, but should not crowd out the rest.
        name, original = chance.choice(chance.choice([models, chance.choice(groups)]))
        model.CopyFrom(original)
        for _ in range(chance.randint(1, 3)):
            change(model, chance)
        path = folder / f"{name}-{seed}.onnx"
        path.write_bytes(model.SerializeToString())
        try:
            done = attempt("compile", path, "--emit=simplify", timeout=120)
        except subprocess.TimeoutExpired:
            return path
        if done.returncode == 0 or (done.returncode == 1 and f"{path}: " in done.stderr):
            return path.unlink()
        return path

    with ThreadPoolExecutor(2) as pool:
        return [path for path in pool.map(try_one, seeds) if path]


if __name__ == "__main__":
    crashes = find_crashes(Path(tempfile.mkdtemp()), range(*map(int, sys.argv[1:])))
    sys.exit("\n".join(map(str, crashes)) or None)
