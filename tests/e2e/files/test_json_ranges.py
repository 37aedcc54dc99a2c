"""Ranges, expressions and requirements in Ingot JSON."""

import json
import re

import jsonschema
import numpy as np
import pytest

from tests.e2e.files.test_ingot_json import SCHEMA, node, write
from tests.e2e.support import ROOT, ingot, normal, refusal, run, save
from tools.support.graphs import Graph


def run_refusal(folder, source, inputs):
    files = ["--inputs", save(folder / "in.npz", inputs), "--outputs", folder / "out.npz"]
    return refusal("run", source, *files)


def test_the_manuals_example_with_a_range(tmp_path):
    text = re.findall(r"```json\n(.*?)```", (ROOT / "docs/graph-format.md").read_text(), re.DOTALL)[
        1
    ]
    jsonschema.validate(json.loads(text), SCHEMA)
    (graph := tmp_path / "g.json").write_text(text)
    ingot("compile", graph, "-o", tmp_path / "out")
    for source, length in [(tmp_path / "out", 2), (tmp_path / "out", 512), (graph, 6)]:
        x = normal(length, 8)
        expected = x[length // 2 :] / np.float32(length)
        np.testing.assert_allclose(run(tmp_path, source, {"x": x})["y"], expected, 1e-6)
    for source in [tmp_path / "out", graph]:
        assert "two halves" in run_refusal(tmp_path, source, {"x": normal(7, 8)})
        assert re.search("514.*512|512.*514", run_refusal(tmp_path, source, {"x": normal(514, 8)}))


def test_attributes_are_expressions(tmp_path):
    graph = write(
        tmp_path,
        node("back", "slice", "x", starts=["n - 1"], sizes=["n"], steps=[-1]),
        node("padded", "pad", "back", after=["(3 - n % 3) % 3"]),
        node("rows", "reshape", "padded", shape=[-1, 3]),
        node("order", "argsort", "x", count="min(n, 2)"),
        node("y", "iota", shape=["2*n + 1"]),
        inputs=[{"name": "x", "shape": ["n"]}],
        outputs=["rows", "order", "y"],
    )
    jsonschema.validate(json.loads(graph.read_text()), SCHEMA)
    ingot("compile", graph, "--shape=x=0..20", "-o", tmp_path / "out")
    for source, n in [*((tmp_path / "out", n) for n in [0, 1, 9, 20]), (graph, 0)]:
        x = normal(n)
        rows = np.pad(x[::-1], (0, -n % 3)).reshape(-1, 3)
        expected = {"rows": rows, "order": x.argsort()[:2], "y": np.arange(2 * n + 1)}
        np.testing.assert_equal(run(tmp_path, source, {"x": x}), expected)


def test_a_converted_graph_keeps_its_ranges_its_checks_and_its_open_batch(tmp_path):
    g = Graph()
    x = g.variable("the image")
    small = g.op("Pooling", x, kernel=(2, 2), stride=(2, 2), pool_type="avg")
    large = g.op("UpSampling", small, scale=2, sample_type="nearest", num_args=1)
    source = g.save(tmp_path / "net-symbol.json", g.op("elemwise_add", x, large, name="join"))
    shape, converted = "--shape=the image=1,2,2..40,4", tmp_path / "converted.json"
    ingot("convert", source, shape, "-o", converted)
    jsonschema.validate(json.loads(converted.read_text()), SCHEMA)
    ingot("compile", source, shape, "-o", tmp_path / "before")
    ingot("compile", converted, "-o", tmp_path / "after")
    inputs, odd = {"the image": normal(3, 2, 6, 4)}, {"the image": normal(1, 2, 7, 4)}
    before, after = (run(tmp_path, tmp_path / name, inputs) for name in ["before", "after"])
    np.testing.assert_equal(after, before)
    before, after = (run_refusal(tmp_path, tmp_path / name, odd) for name in ["before", "after"])
    assert "node 'join'" in after and after.replace("after", "before") == before
    assert "slice" not in ingot("compile", converted, "--emit=simplify")


@pytest.mark.parametrize(
    "attributes, others, words",
    [
        ({"shape": ["n +"]}, {}, ["'y'", '"n +" is not a size', "missing at the end"]),
        ({"shape": ["m"]}, {}, ["'y'", "add --dim m="]),
        ({"shape": ["n - 9"]}, {}, ["'y'", "out of range"]),
        ({"shape": ["m"]}, {"dimensions": {"m": "1..4"}}, ["'m'", "some input"]),
        ({}, {"dimensions": {"n": "5..2"}}, ["a range such as"]),
        ({}, {"dimensions": {"n": "9..12"}}, ["'n'", "from 9 to 12"]),
        ({}, {"size_requirements": [{"equal": ["n"]}]}, ["needs two sizes"]),
        ({}, {"size_requirements": [{"at_most": [9, "n"]}]}, ['9 must be at most "n"']),
        ({}, {"weights": [{"name": "w", "shape": ["n"]}]}, ["'w'", "a weight cannot vary"]),
    ],
)
def test_errors(tmp_path, attributes, others, words):
    y = node("y", "iota", **{"shape": ["n"]} | attributes)
    graph = write(tmp_path, y, inputs=[{"name": "x", "shape": ["n"]}], **others)
    message = refusal("inspect", graph, "--shape=x=1..8")
    assert all(word in message for word in ["g.json", *words]), message
