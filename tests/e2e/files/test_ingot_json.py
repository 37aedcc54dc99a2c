"""Ingot's own graph format, and converting to it."""

import json
import re

import jsonschema
import numpy as np
import pytest

from tests.e2e.support import ROOT, ingot, inspect, normal, refusal, run, save
from tools.support.graphs import Graph

SCHEMA = json.loads((ROOT / "docs" / "graph.schema.json").read_text())
OPS = SCHEMA["$defs"]["node"]["properties"]["op"]["enum"]
X = normal(2, 3, 4)


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "inputs": list(inputs), "attributes": attributes}


def write(folder, *nodes, **others):
    graph = {"ingot": 1, "inputs": [{"name": "x"}], "nodes": nodes, "outputs": [nodes[-1]["name"]]}
    (folder / "g.json").write_text(json.dumps(graph | others))
    return folder / "g.json"


def test_the_schema_and_the_manual_are_current():
    assert json.loads(ingot("schema")) == SCHEMA
    manual = (ROOT / "docs" / "graph-format.md").read_text()
    assert [op for op in OPS if f"`{op}`" not in manual] == []


def test_the_format_has_every_op_of_the_dialect():
    """The unit tests make sure that the samples have every op."""
    sampled = set(re.findall(r"= ingot\.(\w+)", (ROOT / "tests/unit/samples.mlir").read_text()))
    assert sampled - {"copy", "in_memory", "winograd"} == set(OPS) - {"suppress", "scatter_add"}


def test_the_manuals_example(tmp_path):
    page = (ROOT / "docs/graph-format.md").read_text()
    text = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    jsonschema.validate(json.loads(text), SCHEMA)
    (tmp_path / "net.json").write_text(text)
    x, w, b = normal(5, 64), normal(64, 10), normal(10)
    flags = ["--params", save(tmp_path / "w.npz", {"w": w, "b": np.float64(b)})]
    assert "add --dim batch=" in refusal("inspect", tmp_path / "net.json", *flags)
    ingot("compile", tmp_path / "net.json", *flags, "--dim=batch=1|16", "-o", tmp_path / "out")
    powers = np.exp(np.float64(x) @ w + b)
    (y,) = run(tmp_path, tmp_path / "out", {"x": x}).values()
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    "nodes, expected",
    [
        ([node("y", "sub", 1, "x")], 1 - X),
        ([node("y", "reshape", "x", shape=[-1, 2])], X.reshape(-1, 2)),
        ([node("y", "transpose", "x")], X.T),
        ([node("y", "reduce", "x", kind="max", axes=[-1, 0])], X.max((0, 2), keepdims=True)),
        ([node("y", "reduce", "x", kind="sum")], X.sum(keepdims=True)),
        ([node("y", "slice", "x", sizes=[1, 2, 3])], X[:1, :2, :3]),
        ([node("y", "concat", "x", "x", axis=-1)], np.concatenate([X, X], -1)),
        ([node("y", "argsort", "x", axis=1)], X.argsort(1)),
        ([node("y", "cast", "x", dtype="f64")], np.float64(X)),
        (
            [node("y", "pad", "x", after=[1, 0, 0], fill="-inf")],
            np.pad(X, [(0, 1), (0, 0), (0, 0)], constant_values=-np.inf),
        ),
        (
            [node("c", "compare", "x", 0, predicate="gt"), node("y", "select", "c", "x", -1)],
            np.where(X > 0, X, -1),
        ),
        (
            [node("i", "iota", shape=[2, 2]), node("y", "gather", "x", "i", axis=1)],
            X[:, [[0, 1], [2, 2]]],
        ),
        (
            [node("w", "constant", value=2, shape=[4, 5]), node("y", "matmul", "x", "w")],
            X @ np.full((4, 5), 2, np.float32),
        ),
        (
            [node("w", "constant", value=1, shape=[3, 4, 1]), node("y", "conv", "x", "w")],
            X.sum((1, 2), keepdims=True),
        ),
        ([node("y", "constant", value=2**62 + 1, dtype="i64")], np.int64(2**62 + 1)),
    ],
)
def test_defaults_and_conveniences(tmp_path, nodes, expected):
    graph = write(tmp_path, *nodes)
    jsonschema.validate(json.loads(graph.read_text()), SCHEMA)
    y = run(tmp_path, graph, {"x": X})["y"]
    assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(y, expected, rtol=1e-5 * (y.dtype.kind == "f"))


RELU = node("y", "relu", "x")


@pytest.mark.parametrize(
    "nodes, others, words",
    [
        ([RELU], {"ingot": 2}, ["version is 2"]),
        ([node("y", "Relu", "x")], {}, ["'y'", '"Relu"', "relu"]),
        ([node("y", "add", "x")], {}, ["'y'", "2 inputs"]),
        ([node("y", "relu", "z"), node("z", "relu", "y")], {}, ["'y'", '"z"', "earlier"]),
        ([node("x", "relu", "x")], {}, ["'x'", "twice"]),
        ([node("y", "softmax", "x", axis=1)], {}, ["'y'", "no attribute 'axis'"]),
        ([node("y", "softmax", "x") | {"axes": [0]}], {}, ["'y'", "'axes' among"]),
        ([node("y", "softmax", "x", axes=[3])], {}, ["'y'", "no axis 3"]),
        ([node("y", "softmax", "x", axes=1)], {}, ["'y'", "list of integers"]),
        ([node("y", "reduce", "x", kind="mean")], {}, ["'y'", "sum, product"]),
        ([node("y", "reshape", "x", shape=[5, -1])], {}, ["'y'", "(2, 3, 4)"]),
        ([node("y", "matmul", "x", "x")], {}, ["'y'", "4 columns"]),
        ([RELU], {"outputs": ["z"]}, ['"z"']),
        (
            [RELU],
            {"inputs": [{"name": "x", "shape": ["n", 3, "n"]}]},
            ["'x'", "(2, 3, 4)", "(2, 3, 2)"],
        ),
        ([node("y", "transpose", "x")], {"updates": {"x": "y"}}, ["'x'", "(4, 3, 2)"]),
        ([RELU], {"mode": "training"}, ["--training"]),
    ],
)
def test_errors(tmp_path, nodes, others, words):
    message = refusal("inspect", write(tmp_path, *nodes, **others), "--shape=x=2,3,4")
    assert all(word in message for word in ["g.json", *words]), message


def test_weights_are_checked_against_their_declarations(tmp_path):
    graph = write(tmp_path, node("y", "add", "x", "w"), weights=[{"name": "w", "shape": [4]}])
    flags = ["--shape=x=4", "--params", tmp_path / "w.npz"]
    save(tmp_path / "w.npz", {"w": normal(1)})
    assert "'w': it is given shape (1), but the graph needs (4)" in refusal(
        "inspect", graph, *flags
    )
    save(tmp_path / "w.npz", {"v": normal(4)})
    assert "'w': this weight is missing" in refusal("inspect", graph, *flags)


@pytest.fixture
def classifier(tmp_path):
    g = Graph()
    x = g.op(
        "FullyConnected", g.variable("data"), g.variable("w"), name="fc", num_hidden=4, no_bias=True
    )
    names = ["gamma", "beta", "mean", "var"]
    x = g.op("BatchNorm", x, *map(g.variable, names), name="bn", __ctx_group__="back")
    x = g.op("SoftmaxOutput", g.op("Dropout", x), g.variable("label"), normalization="batch")
    weights = {name: abs(normal(4, seed=i)) for i, name in enumerate(names)} | {"w": normal(4, 12)}
    return [g.save(tmp_path / "net-symbol.json", x), "--params", save(tmp_path / "w.npz", weights)]


def convert(folder, source, *flags):
    ingot("convert", *source, *flags, "-o", folder / "new")
    graph = folder / "new" / "net.json"
    jsonschema.validate(json.loads(graph.read_text()), SCHEMA)
    return [graph, "--params", graph.with_suffix(".safetensors")]


def results(folder, source, inputs, *flags):
    return run(folder, source[0], inputs, *source[1:], *flags)


def test_a_converted_graph_keeps_its_batch_open_and_its_names(tmp_path, classifier):
    converted = convert(tmp_path, classifier, "--shape=data=1,3,4")
    assert inspect(*converted)["outputs"][0]["shape"] == [1, 4]
    for flags in [[], ["--output=fc", "--output=bn"]]:
        before, after = (
            results(tmp_path, graph, {"data": X}, *flags) for graph in [classifier, converted]
        )
        np.testing.assert_equal(after, before)
    assert "convert its source with --training" in refusal("inspect", *converted, "--training")
    assert "(1, 3, 4)" in refusal("inspect", *converted, "--shape=data=1,4,3")


def test_a_graph_converted_for_training_trains_alike(tmp_path, classifier):
    converted = convert(tmp_path, classifier, "--shape=data=2,3,4", "--training")
    flags = ["--training", "--grad=params", "--seed=3", "--device=back=cpu:1"]
    inputs = {"data": X, "label": np.float32([3, 1])}
    before, after = (results(tmp_path, graph, inputs, *flags) for graph in [classifier, converted])
    assert {"grad.w", "state.mean"} < set(after)
    np.testing.assert_equal(after, before)
    assert [tensor["name"] for tensor in inspect(*converted, "--training")["inputs"]] == ["data"]
    assert "'back' has no device" in refusal(
        "inspect", *converted, "--training", "--device=a=cpu:1"
    )


def test_converting_never_overwrites_its_source(classifier):
    before = classifier[0].read_text()
    assert "being converted" in refusal(
        "convert", *classifier, "--shape=data=1,12", "-o", classifier[0]
    )
    assert classifier[0].read_text() == before
