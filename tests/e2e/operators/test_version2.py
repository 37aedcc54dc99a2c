"""What MXNet 2.0 added, and masks. MXNet 1.9.1 cannot run these in a graph, so NumPy judges."""

import json

import numpy as np
import pytest

from tests.e2e.support import normal, run
from tools.support.graphs import Graph

X, Y = normal(4, 5) * 3, normal(5, seed=1)
HOLES = np.where(X > 1, np.nan, X)
WHOLE, COUNTS = np.int32(X * 9), np.int32([1, 2, 3, 5, 7])
SHOWS = np.int32([[0], [1], [1], [1]]) * (X < 2) > 0


def masked_softmax(x, shows):
    powers = np.exp(x / 2) * shows
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30)


def mish(x):
    return x * np.tanh(np.logaddexp(0, x))


def binary(name, x, y, function=None, reversible=False):
    function = function or getattr(np, name)
    yield f"_npi_{name}", [x, y], {}, function(x, y)
    yield f"_npi_{name}_scalar", [x], {"scalar": 3}, function(x, x.dtype.type(3))
    if reversible:
        yield f"_npi_r{name}_scalar", [y], {"scalar": 3}, function(y.dtype.type(3), y)


with np.errstate(divide="ignore"):
    CASES = [
        *binary("floor_divide", WHOLE, -COUNTS, reversible=True),
        *binary("fmod", X, Y, reversible=True),
        *binary("fmax", HOLES, Y),
        *binary("fmin", HOLES, Y),
        *binary("logaddexp", X, Y),
        *(
            case
            for name in ["and", "or", "xor"]
            for case in binary(f"logical_{name}", X // 2, Y // 1)
        ),
        *(
            case
            for name in ["and", "or", "xor"]
            for case in binary(f"bitwise_{name}", WHOLE, COUNTS)
        ),
        *binary("bitwise_left_shift", WHOLE, COUNTS, np.left_shift, reversible=True),
        *binary("bitwise_right_shift", WHOLE, COUNTS, np.right_shift, reversible=True),
        ("_npi_bitwise_not", [WHOLE], {}, ~WHOLE),
        ("masked_softmax", [X, SHOWS], {"temperature": 2}, masked_softmax(X, SHOWS)),
        ("masked_log_softmax", [X, SHOWS], {"temperature": 2}, np.log(masked_softmax(X, SHOWS))),
        ("log_sigmoid", [X], {}, -np.logaddexp(0, -X)),
        ("mish", [X], {}, mish(X)),
        ("Activation", [X], {"act_type": "mish"}, mish(X)),
        (
            "LeakyReLU",
            [X],
            {"act_type": "gelu_tanh"},
            X / 2 * (1 + np.tanh(0.79788456 * (X + 0.044715 * X**3))),
        ),
        ("_npi_triu", [X], {"k": 1}, np.triu(X, 1)),
        ("_npi_tri", [], {"N": 3, "M": 4, "k": -1}, np.tri(3, 4, -1, "f")),
        ("_npi_rollaxis", [X[None]], {"axis": 0, "start": 2}, np.rollaxis(X[None], 0, 2)),
        ("_npi_repeats", [X], {"repeats": [2]}, X.repeat(2)),
        ("_npi_repeats", [X], {"repeats": [2, 0, 1, 3], "axis": 0}, X.repeat([2, 0, 1, 3], 0)),
        ("_npi_concatenate", [X, X], {"dim": 1, "num_args": 2}, np.hstack([X, X])),
        ("_npi_sum", [X], {"axis": 1}, X.sum(1)),
        ("_contrib_boolean_mask", [X, np.float32([1, 0, 0, 2])], {}, X[[0, 3]]),
        ("_npx_nonzero", [SHOWS], {}, np.argwhere(SHOWS)),
        ("_npi_advanced_indexing", [X, SHOWS[:, 1]], {}, X[SHOWS[:, 1]]),
        ("_npi_advanced_indexing", [X, np.int64([[-1, 2]])], {}, X[np.int64([[-1, 2]])]),
    ]
TESTED = {case[0] for case in CASES}


@pytest.mark.parametrize("op, inputs, attributes, expected", CASES, ids=[case[0] for case in CASES])
def test_against_numpy(tmp_path, op, inputs, attributes, expected):
    g, arrays = Graph(), {f"x{i}": array for i, array in enumerate(inputs)}
    path = g.save(tmp_path / "g.json", g.op(op, *map(g.variable, arrays), **attributes))
    graph = json.loads(path.read_text())
    graph["attrs"] = {"mxnet_version": ["int", 20000], "is_np_shape": ["int", 1]}
    path.write_text(json.dumps(graph))
    (got,) = run(tmp_path, path, arrays).values()
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)
