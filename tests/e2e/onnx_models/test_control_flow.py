"""Loops and branches that a run goes through."""

import numpy as np
import pytest

import ingot as package
from tests.e2e.onnx_models.models import assert_one_artifact_matches, write
from tests.e2e.support import ingot, inspect, normal, refusal, run, save, wide
from tests.random_onnx.programs import check_program

BRANCH = """net (bool c, float[n] x, int64 i) => (float[?] y) {
    y = If(c) <
        then_branch = a () => (float[?] t) { e = Gather(x, i) t = Add(x, e) },
        else_branch = b () => (float[?] u) { u = Concat<axis = 0>(x, x, x) }>
}"""
HALVING = """net (float x) => (float y, float[?] trail) {
    starts = Greater(x, one)
    [halve] y, trail = Loop("", starts, x)
    <body = b (int64 i, bool c, float v) => (bool d, float w, float r) {
        w = Mul(v, half)
        d = Greater(w, one)
        r = Identity(w)
    }>
}"""
CONSTANTS = {"one": np.float32(1), "half": np.float32(0.5)}
COUNTED = """net (int64 n, float[3] x) => (float[?] y) {{
    [outer] y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w) {{
        d = Identity(c)
        {}
    }}>
}}"""
NESTED = """[inner] w = Loop(i, "", v)
<body = e (int64 j, bool f, float[?] p) => (bool g, float[?] q) {
    g = Identity(f)
    k = Cast<to = 1>(j)
    s = Add(p, k)
    q = Sin(s)
}>"""
SCAN = """net (float[n, 4] x, float[4] h) => (float[4] last, float[n, 4] all) {
    last, all = Scan<num_scan_inputs = 1, scan_input_directions = [1],
        body = b (float[4] s, float[4] e) => (float[4] t, float[4] r) {
            m = MatMul(s, weights)
            a = Add(m, e)
            t = Tanh(a)
            r = Neg(t)
        }>(h, x)
}"""
SEQUENCE = """net (int64 n, float[2] x) => (float[?] y, int64 length) {
    none = SequenceEmpty()
    list = Loop(n, "", none) <body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
        d = Identity(c)
        k = Cast<to = 1>(i)
        item = Mul(x, k)
        t = SequenceInsert(s, item)
    }>
    y = ConcatFromSequence<axis = 0>(list)
    length = SequenceLength(list)
}"""


def counts(*numbers, size=3):
    return [{"n": np.array(n), "x": normal(size)} for n in numbers]


def test_only_the_side_that_is_taken_runs(tmp_path):
    cases = [(True, 4, 3), (False, 4, 99), (False, 1, -99), (True, 1, 0)]
    samples = [{"c": np.array(c), "x": normal(n), "i": np.array(i)} for c, n, i in cases]
    model = assert_one_artifact_matches(write(tmp_path, BRANCH), samples, "--dim=n=1..9")
    with pytest.raises(package.Error, match="an index is outside"):
        model.run(samples[0] | {"i": np.array(99)})


def test_a_loop_ends_when_the_data_says(tmp_path):
    samples = [{"x": np.array(x, np.float32)} for x in (100, 0.5, 1.5, 1024)]
    path = write(tmp_path, HALVING, **CONSTANTS)
    model = assert_one_artifact_matches(path, samples, "--limit=halve=10")
    with pytest.raises(package.LimitError, match=r"'halve'.*10"):
        model.run({"x": np.array(np.inf, np.float32)})
    assert model.run(samples[0])["trail"].shape == (7,)


def test_each_node_that_needs_a_limit_is_named_at_once(tmp_path):
    message = refusal("inspect", write(tmp_path, COUNTED.format("w = Concat<axis = 0>(v, x)")))
    assert "node 'outer'" in message and "--limit" in message


@pytest.mark.parametrize(
    "body", ["w = Cos(v)", "w = Concat<axis = 0>(v, x)", NESTED], ids=["plain", "growing", "nested"]
)
def test_a_count_from_the_data(tmp_path, body):
    path = write(tmp_path, COUNTED.format(body))
    model = assert_one_artifact_matches(path, counts(5, 0, 1, 20, -2), "--limit=70")
    with pytest.raises(package.LimitError, match="70"):
        model.run(*counts(71))
    ingot("check", tmp_path / "out", "--inputs", save(tmp_path / "in.npz", *counts(6)))


def test_a_scan_over_a_range(tmp_path):
    samples = [{"x": normal(n, 4), "h": normal(4)} for n in (1, 50, 7)]
    assert_one_artifact_matches(
        write(tmp_path, SCAN, weights=normal(4, 4) / 4), samples, "--dim=n=1..50"
    )


def test_a_sequence_that_grows(tmp_path):
    assert_one_artifact_matches(write(tmp_path, SEQUENCE), counts(4, 1, 30, size=2), "--limit=64")


def write_layer(folder, kind, gates, steps, direction="forward", lengths=False):
    sides = 1 + (direction == "bidirectional")
    text = f"""net (float[{steps}, 2, 5] x {", int32[2] lengths" * lengths}) => (y, h) {{
        y, h = {kind}<hidden_size = 6, direction = "{direction}">
            (x, w, r, b {", lengths" * lengths})
    }}"""
    weights = {"w": normal(sides, 6 * gates, 5), "r": normal(sides, 6 * gates, 6) / 4}
    return write(folder, text, b=normal(sides, 12 * gates), **weights)


@pytest.mark.parametrize(
    "kind, gates, direction, lengths",
    [("LSTM", 4, "bidirectional", True), ("GRU", 3, "reverse", False), ("RNN", 1, "forward", True)],
)
def test_recurrent_layers_over_a_range(tmp_path, kind, gates, direction, lengths):
    samples = [
        {"x": normal(n, 2, 5)} | ({"lengths": np.int32([n, (n + 1) // 2])} if lengths else {})
        for n in (1, 40, 3)
    ]
    path = write_layer(tmp_path, kind, gates, "n", direction, lengths)
    assert_one_artifact_matches(path, samples, "--dim=n=1..4096")


def test_the_code_does_not_grow_with_the_steps(tmp_path):
    path = write_layer(tmp_path, "LSTM", 4, "n")
    short, long = (inspect(path, f"--dim=n={sizes}") for sizes in ("1..20", "1..4096"))
    assert len(short["steps"]) == len(long["steps"]) < 20
    assert {"loop", "repeat"} <= {step["implementation"] for step in long["steps"]}


def test_gradients_pass_through_a_long_layer(tmp_path):
    path, x = write_layer(tmp_path, "GRU", 3, 20), normal(20, 2, 5)
    weights = {"y": normal(20, 1, 2, 6), "h": normal(1, 2, 6)}
    heads = {f"head_grad.{i}": each for i, each in enumerate(weights.values())}
    gradient = list(run(tmp_path, path, {"x": x} | heads, "--grad=x").values())[-1]
    step = normal(20, 2, 5, seed=1) * 0.01
    above, below = (run(tmp_path, path, {"x": x + each}) for each in (step, -step))
    change = sum(((above[name] - below[name]) * each).sum() for name, each in weights.items())
    assert (gradient * step).sum() == pytest.approx(change / 2, rel=0.02)


def test_gradients_refuse_an_open_loop(tmp_path):
    message = refusal("inspect", write(tmp_path, HALVING, **CONSTANTS), "--limit=9", "--grad=x")
    assert "'halve'" in message


@pytest.mark.parametrize("first", [0, wide(40)])
def test_random_programs(tmp_path, first):
    assert not [*filter(None, (check_program(seed, tmp_path) for seed in range(first, first + 40)))]
