"""One operator against MXNet itself, forward and backward."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from tests.e2e.support import normal
from tools.graphs import Graph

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


def compare(folder, case, numpy_mode=False):
    arrays, differentiated = {}, []
    for i, given in enumerate(case.inputs):
        if isinstance(given, tuple):
            given = Varied(normal(*given, seed=i))
        elif isinstance(given, np.ndarray) and i == 0 and given.ndim > 1:
            given = Varied(given) if given.dtype.kind == "f" else given
        arrays[f"x{i}"] = given.array if isinstance(given, Varied) else given
        if case.gradient and isinstance(given, Varied):
            differentiated.append(f"x{i}")
    g = Graph()
    node = g.op(case.op, *map(g.variable, arrays), **case.attributes)[0]
    graph = g.save(folder / "g.json", *([node, i, 0] for i in range(case.outputs)))
    if numpy_mode:
        saved = json.loads(graph.read_text())
        saved["attrs"]["is_np_shape"] = ["int", 1]
        graph.write_text(json.dumps(saved))
    with mx.np_shape(numpy_mode):
        compare_graph(graph, arrays, differentiated, case.training)
