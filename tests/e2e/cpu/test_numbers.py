"""Accuracy, element types and random numbers."""

import math

import numpy as np
import pytest

from tests.e2e.support import ingot, normal, run, save
from tools.support.graphs import Graph

FUNCTIONS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "arctan": np.arctan,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
}
MOST_ULPS = 6
DTYPES = ["f16", "bf16", "f32", "f64", "i8", "u8", "i16", "u16", "i32", "u32", "i64"]


@pytest.mark.parametrize("cpu", ["native", "x86-64"])
def test_inline_functions_over_the_whole_range(tmp_path, cpu):
    spread = np.arange(0, 2**32, 1021, dtype=np.uint64).astype(np.uint32).view(np.float32)
    x = np.concatenate(
        [spread, np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.72, 88.73])]
    )
    g = Graph()
    variable = g.variable("x")
    graph = g.save(tmp_path / "g.json", *(g.op(name, variable, name=name) for name in FUNCTIONS))
    outputs = run(tmp_path, graph, {"x": x}, f"--cpu={cpu}")
    for name, function in FUNCTIONS.items():
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.float64))
            rounded = exact.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(outputs[name][~finite], rounded[~finite], err_msg=name)
        ulps = np.abs(outputs[name][finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
        assert ulps.max() <= MOST_ULPS, (name, x[finite][ulps.argmax()])
        assert (np.signbit(outputs[name]) == np.signbit(rounded))[x == 0].all(), name
    np.testing.assert_array_equal(outputs["tanh"][abs(x) > 9], np.sign(x[abs(x) > 9]))


@pytest.mark.parametrize("cpu", ["native", "x86-64"])
def test_inline_functions_of_float64(tmp_path, cpu):
    random, names = np.random.default_rng(0), ["exp", "expm1", "tanh", "sin", "cos"]
    spread = random.normal(size=200_000) * 2.0 ** random.uniform(-60, 30, 200_000)
    roots = np.pi / 2 * random.integers(1, 2**22, 100_000)
    x = np.concatenate([spread, roots, [0, -0.0, 5e-324, 1e300, -745, np.inf, -np.inf, np.nan]])
    g = Graph()
    variable = g.variable("x")
    graph = g.save(tmp_path / "g.json", *(g.op(name, variable, name=name) for name in names))
    for name, y in run(tmp_path, graph, {"x": x}, f"--cpu={cpu}").items():
        with np.errstate(all="ignore"):
            rounded = FUNCTIONS[name](x.astype(np.longdouble)).astype(np.float64)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(y[~finite], rounded[~finite], err_msg=name)
        np.testing.assert_array_max_ulp(y[finite], rounded[finite], MOST_ULPS)
        assert (np.signbit(y) == np.signbit(rounded))[x == 0].all(), name


def save_arithmetic(dtype, path):
    g = Graph()
    x, y = (g.op("Cast", g.variable(name), dtype=dtype) for name in "xy")
    heads = [
        g.op(f"broadcast_{op}", x, y) for op in ["add", "sub", "div", "mod", "maximum", "lesser"]
    ]
    heads += [g.op(op, x) for op in ["abs", "relu", "transpose"]]
    heads += [g.op(op, x, axis=axis) for op in ["sum", "max", "min"] for axis in (0, 1)]
    heads += [g.op("Cast", x, dtype=other) for other in [*DTYPES, "bool"]]
    return g.save(path, *heads)


def operands_for(dtype):
    inputs = {"x": normal(5, 37) * 300, "y": normal(1, 37) * 3}
    if dtype[0] in "iu":
        inputs["x"][0, :6] = [np.nan, np.inf, -np.inf, 3e9, -(2.0**31), -(2.0**63)]
        inputs["y"][0, 4:6] = -1
    return inputs


@pytest.mark.parametrize("target", ["--cpu=native", "--cpu=x86-64", "--device=cuda:0"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_element_type(tmp_path, dtype, target):
    graph = save_arithmetic(dtype, tmp_path / "g.json")
    inputs = save(tmp_path / "in.npz", operands_for(dtype))
    assert "ok:" in ingot("check", graph, "--inputs", inputs, target)


def test_long_sums_do_not_stall(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("mean", g.variable("x"), axis=0, name="y"))
    y = run(tmp_path, graph, {"x": np.full((2_000_000, 8), 0.1, np.float32)})["y"]
    np.testing.assert_allclose(y, 0.1, rtol=1e-6)


def test_strict_math_keeps_an_infinity_to_its_own_windows(tmp_path):
    g = Graph()
    inputs = g.variable("x"), g.variable("w")
    head = g.op(
        "Convolution", *inputs, name="y", kernel=(3, 3), pad=(1, 1), num_filter=32, no_bias=True
    )
    graph = g.save(tmp_path / "g.json", head)
    x = normal(1, 32, 16, 16)
    x[0, 0, 5, 5] = np.inf
    params = ["--params", save(tmp_path / "w.npz", {"w": normal(32, 32, 3, 3)})]
    assert (
        ~np.isfinite(run(tmp_path, graph, {"x": x}, *params, "--strict-math")["y"])
    ).sum() == 9 * 32


def test_dropout_agrees_with_its_gradient_and_follows_the_seed(tmp_path):
    g = Graph()
    x = g.variable("x")
    graph = g.save(tmp_path / "g.json", *(g.op("Dropout", x, name=name, p=0.25) for name in "ab"))
    ones = np.ones((200, 500), np.float32)
    inputs = {"x": ones, "head_grad.0": ones, "head_grad.1": 0 * ones}
    first, again, other = (
        run(
            tmp_path,
            graph,
            inputs,
            "--training",
            "--grad=x",
            f"--seed={seed}",
            f"--threads={threads}",
        )
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert set(np.unique(first["a"])) == {0, np.float32(4 / 3)}
    np.testing.assert_array_equal(first["grad.x"], first["a"])
    np.testing.assert_array_equal(first["a"], again["a"])
    dropped = first["a"] == 0
    assert dropped.mean() == pytest.approx(0.25, abs=0.005)
    for independent in (first["b"], other["a"], np.roll(first["a"], 1)):
        assert (dropped & (independent == 0)).mean() == pytest.approx(0.25**2, abs=0.005)
