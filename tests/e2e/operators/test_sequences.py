"""Recurrent layers, sequences of different lengths, and control flow."""

import numpy as np
import pytest

from tests.e2e.operators.samples import Varied, compare, mx, oracle, sample
from tests.e2e.support import inspect, normal, run

STEPS, BATCH, INPUTS, HIDDEN = 4, 3, 5, 6
LENGTHS = np.float32([4, 1, 2])


def rnn(mode, layers, directions, gradient=True, **attributes):
    shown = attributes.get("projection_size", HIDDEN)
    attributes |= {"mode": mode, "state_size": HIDDEN, "num_layers": layers}
    attributes |= {"bidirectional": directions == 2}
    data, cells = (STEPS, BATCH, INPUTS), layers * directions
    weight = mx.sym.RNN(mx.sym.var("x"), **attributes).infer_shape(x=data)[0][1]
    states = [(cells, BATCH, shown)] + [(cells, BATCH, HIDDEN)] * (mode == "lstm")
    outputs = 1 + len(states) * attributes.get("state_outputs", False)
    inputs = data, Varied(normal(*weight) / 3), *states
    return sample("RNN", *inputs, outputs=outputs, gradient=gradient, **attributes)


SAMPLES = [
    *[rnn(mode, 1, 1) for mode in ["lstm", "gru", "rnn_tanh", "rnn_relu"]],
    *[rnn(mode, 2, 2, state_outputs=True) for mode in ["lstm", "gru", "rnn_tanh"]],
    rnn("lstm", 2, 2, gradient=False, state_outputs=True, projection_size=4),
    *[
        sample(op, (STEPS, BATCH, 2), LENGTHS, use_sequence_length=True)
        for op in ["SequenceLast", "SequenceReverse"]
    ],
    *[sample(op, (STEPS, BATCH)) for op in ["SequenceLast", "SequenceReverse", "SequenceMask"]],
    *[
        sample(op, (BATCH, STEPS, 2), LENGTHS, use_sequence_length=True, axis=1)
        for op in ["SequenceLast", "SequenceMask"]
    ],
    sample("CTCLoss", (7, 3, 5), np.float32([[1, 1, 2], [4, 0, 0], [3, 2, 0]])),
    sample("CTCLoss", (7, 2, 5), np.float32([[0, 3, 3], [2, -1, -1]]), blank_label="last"),
    sample(
        "CTCLoss",
        *[(7, 2, 5), np.float32([[1, 3, 3], [2, 4, 1]]), np.float32([7, 4]), np.float32([3, 2])],
        use_data_lengths=True,
        use_label_lengths=True,
    ),
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)


def for_each(x, state, weight):
    def step(row, states):
        following = mx.sym.tanh(mx.sym.dot(states[0], weight) + row)
        return following * 2, [following]

    outputs, states = mx.sym.contrib.foreach(step, x, [state])
    return [outputs, *states]


def nested_for_each(x, state, weight):
    def inner(row, states):
        return row * states[0], [states[0] + mx.sym.sum(weight, axis=0)]

    def outer(matrix, states):
        return mx.sym.contrib.foreach(inner, matrix, states)

    outputs, states = mx.sym.contrib.foreach(outer, x, [mx.sym.sum(state, axis=0)])
    return [outputs, *states]


def while_loop(x, state, weight):
    """It stops early. MXNet leaves the later steps' outputs undefined, so they are cut off."""
    outputs, states = mx.sym.contrib.while_loop(
        lambda count, _: count < 3,
        lambda count, held: (held + 1, [count + 1, mx.sym.tanh(mx.sym.dot(held, weight))]),
        [mx.sym.zeros(1), state + x.sum(axis=0)],
        max_iterations=6,
    )
    return [outputs.slice_axis(axis=0, begin=0, end=3), states[1]]


CONTROL_FLOW = [for_each, nested_for_each, while_loop]
SHAPES = {"x": (4, 3, 5), "state": (3, 5), "weight": (5, 5)}


@pytest.mark.parametrize("build", CONTROL_FLOW)
@pytest.mark.filterwarnings("ignore:Cannot decide type")
def test_control_flow(tmp_path, build):
    arrays = {name: normal(*shape) for name, shape in SHAPES.items()}
    variables = [mx.sym.var(name) for name in arrays]
    symbol = mx.sym.Group(build(*variables))
    symbol.save(str(tmp_path / "g.json"))

    # Only Gluon runs graphs whose shapes MXNet cannot infer ahead.
    inputs = [mx.nd.array(array) for array in arrays.values()]
    for held in inputs:
        held.attach_grad()
    with mx.autograd.record():
        heads = mx.gluon.SymbolBlock(symbol, variables)(*inputs)
    heads = heads if isinstance(heads, list) else [heads]
    seeds = {f"head_grad.{i}": normal(*head.shape, seed=9) for i, head in enumerate(heads)}
    mx.autograd.backward(heads, [mx.nd.array(seed) for seed in seeds.values()])
    expected = oracle.Results(
        [head.asnumpy() for head in heads],
        {f"grad.{name}": held.grad.asnumpy() for name, held in zip(arrays, inputs, strict=True)},
    )
    actual = oracle.run_ingot(tmp_path / "g.json", arrays | seeds, {}, ["--grad=x,state,weight"])
    assert oracle.largest_error(actual, expected) < 2e-5

    # With a range for the steps and no gradients, the loops are not written out.
    flags = ["--shape=x=1..40,3,5", "--shape=state=3,5", "--shape=weight=5,5"]
    assert "loop" in {
        step["implementation"] for step in inspect(tmp_path / "g.json", *flags)["steps"]
    }
    looped = run(tmp_path, tmp_path / "g.json", arrays, *flags).values()
    for got, want in zip(looped, expected.heads, strict=True):
        np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("threshold, taken", [(0, 0), (1000, 1)])
def test_condition(tmp_path, threshold, taken):
    """Against the taken branch alone: MXNet's gradients through `_cond` read undefined memory."""
    x, state, weight = map(mx.sym.var, SHAPES)
    excess = mx.sym.sum(x * x) - threshold
    # The second branch is NaN wherever the first is taken.
    branches = [
        lambda: mx.sym.dot(state, weight),
        lambda: mx.sym.broadcast_mul(state, mx.sym.sqrt(-excess)),
    ]
    mx.sym.contrib.cond(excess > 0, *branches).save(str(tmp_path / "g.json"))

    arrays = {name: normal(*shape) for name, shape in SHAPES.items()}
    seed = {"head_grad.0": normal(*SHAPES["state"], seed=9)}
    branch = branches[taken]()
    read = branch.list_arguments()
    expected = oracle.run_mxnet(branch, {name: arrays[name] for name in read} | seed, read, True)
    for name in arrays.keys() - read:
        expected.named[f"grad.{name}"] = np.zeros_like(arrays[name])
    (inferred,) = run(tmp_path, tmp_path / "g.json", arrays).values()
    np.testing.assert_allclose(inferred, expected.heads[0], rtol=2e-5, atol=2e-5)
    actual = oracle.run_ingot(tmp_path / "g.json", arrays | seed, {}, ["--grad=x,state,weight"])
    assert oracle.largest_error(actual, expected) < 2e-5


@pytest.mark.parametrize("mode, gates", [("lstm", 4), ("gru", 3)])
def test_a_long_layer_is_a_loop(tmp_path, mode, gates):
    arrays = {"x": normal(30, 2, 3), "w": normal(2 * gates * 4 * 9) / 3, "h": normal(2, 2, 4)}
    arrays |= {"c": normal(2, 2, 4, seed=1)} if mode == "lstm" else {}
    settings = {"mode": mode, "state_size": 4, "num_layers": 1, "bidirectional": True}
    mx.sym.RNN(*map(mx.sym.var, arrays), state_outputs=True, **settings).save(
        str(tmp_path / "g.json")
    )
    expected = mx.nd.RNN(*map(mx.nd.array, arrays.values()), state_outputs=True, **settings)
    outputs = run(tmp_path, tmp_path / "g.json", arrays, "--shape=x=1..4096,2,3")
    for got, want in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(got, want.asnumpy(), atol=2e-5)
