"""One operator against MXNet itself, forward and backward."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from tests.e2e.support import normal
from tools.support.graphs import Graph

mx = pytest.importorskip("mxnet")
oracle = pytest.importorskip("tools.compare.oracle")

IMAGE, MATRIX = (2, 4, 7, 9), (5, 6)
POSITIVE = np.abs(normal(*MATRIX)) + 0.5
LABELS = np.float32([1, 0, 5, 2, 0])


@dataclass
class Varied:
    """An array that gets a gradient."""

    array: np.ndarray


@dataclass
class Sample:
    op: str
    inputs: tuple
    attributes: dict
    gradient: bool
    training: bool
    outputs: int

    def arrays(self):
        def array_of(i, given):
            if isinstance(given, tuple):
                return normal(*given, seed=i)
            return given.array if isinstance(given, Varied) else given

        return {f"x{i}": array_of(i, given) for i, given in enumerate(self.inputs)}

    def differentiated(self):
        def is_varied(i, given):
            if isinstance(given, np.ndarray):
                return i == 0 and given.ndim > 1 and given.dtype.kind == "f"
            return True

        return [
            f"x{i}" for i, given in enumerate(self.inputs) if self.gradient and is_varied(i, given)
        ]

    def is_numpy(self):
        return self.op.startswith("_np")

    def save(self, path, stores_shapes=False):
        g = Graph()
        inputs = [
            g.variable(name, **({"__shape__": array.shape} if stores_shapes else {}))
            for name, array in self.arrays().items()
        ]
        node = g.op(self.op, *inputs, **self.attributes)[0]
        graph = json.loads(g.save(path, *([node, i, 0] for i in range(self.outputs))).read_text())
        graph["attrs"]["is_np_shape"] = ["int", int(self.is_numpy())]
        path.write_text(json.dumps(graph))
        return path


def sample(op, *inputs, gradient=True, training=False, outputs=None, **attributes):
    """An input is a shape, which gets a gradient, or an array. A leading matrix gets one too."""
    outputs = outputs or attributes.get("num_outputs", 1)
    return pytest.param(Sample(op, inputs, attributes, gradient, training, outputs), id=op)


def uniform(low, high, *shape):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(np.float32)


def compare_graph(graph, arrays, differentiated, training):
    symbol = mx.sym.load(str(graph))
    heads = oracle.run_mxnet(symbol, arrays).heads
    differentiated = differentiated if any(head.dtype.kind == "f" for head in heads) else []
    arrays = arrays | {
        f"head_grad.{i}": normal(*head.shape, seed=9).astype(head.dtype)
        for i, head in enumerate(heads)
    }
    # MXNet keeps what its backward pass needs only while training.
    training = training or bool(differentiated)
    expected = oracle.run_mxnet(symbol, arrays, differentiated, training)
    flags = [f"--grad={name}" for name in differentiated] + ["--training"] * training
    assert oracle.largest_error(oracle.run_ingot(graph, arrays, {}, flags), expected) < 2e-5


def compare(folder, case):
    with mx.np_shape(case.is_numpy()):
        compare_graph(
            case.save(folder / "g.json"), case.arrays(), case.differentiated(), case.training
        )
