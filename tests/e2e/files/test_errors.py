"""Bad input gets a message that names the file, the node and the cause, and loses nothing."""

import json
import random

import numpy as np
import pytest

from tests.e2e.support import (
    HERE,
    compiles_or_names_a_node,
    ingot,
    normal,
    refusal,
    run,
    save,
    shape_flags,
)
from tools.support.graphs import Graph

BAD_GRAPHS = json.loads((HERE / "bad-graphs" / "index.json").read_text())


@pytest.fixture
def dense(tmp_path):
    g = Graph()
    inputs = [g.variable(name) for name in ("data", "fc_weight", "fc_bias")]
    return g.save(tmp_path / "dense.json", g.op("FullyConnected", *inputs, name="fc", num_hidden=3))


@pytest.mark.parametrize("entry", BAD_GRAPHS, ids=lambda entry: entry["file"])
def test_bad_graph(tmp_path, entry):
    graph = HERE / "bad-graphs" / entry["file"]
    message = refusal("compile", graph, *shape_flags(entry["shapes"]), "-o", tmp_path / "out")
    assert entry["file"] in message
    for word in entry["must_mention"]:
        assert word in message.replace(str(graph), "")
    assert not (tmp_path / "out").exists()


def test_all_unsupported_operators_are_listed_at_once(tmp_path):
    g = Graph()
    head = g.op("Second", g.op("First", g.op("First", g.variable("x"), name="a")), name="c")
    message = refusal("inspect", g.save(tmp_path / "g.json", head), "--shape=x=2")
    assert "First, at node 'a' and 1 more" in message
    assert "Second, at node 'c'" in message


@pytest.mark.parametrize(
    "weights, flags, words",
    [
        ({"fc_weight": (3, 4)}, ["--shape=data=2,4"], ["fc_bias", "missing"]),
        (
            {"fc_weight": (3, 5), "fc_bias": (3,)},
            ["--shape=data=2,4"],
            ["fc_weight", "(3, 5)", "(3, 4)"],
        ),
        ({"fc_weight": (3, 4), "fc_bias": (3,)}, [], ["--shape data="]),
        (None, [], ["'data'", "--shape data="]),
        (None, ["--shape=date=2,4"], ["no variable 'date'", "data"]),
        (None, ["--shape=data=2,4", "--grad=nothing"], ["'nothing'"]),
        (None, ["--shape=data=2,4", "--grad=params"], ["--params"]),
        (None, ["--shape=data=2,4", "--dtype=data=i32"], ["'fc'", "i32"]),
        (None, ["--shape=data=2,4", "--device=tpu:0"], ["tpu:0"]),
        (None, ["--shape=data=2,4", "--cpu=z80"], ["z80"]),
        (None, ["--shape=data=2,4", "--name=../up"], ["../up"]),
    ],
)
def test_wrong_option(tmp_path, dense, weights, flags, words):
    if weights:
        arrays = {name: normal(*shape) for name, shape in weights.items()}
        flags = [*flags, "--params", save(tmp_path / "w.npz", arrays)]
    message = refusal("compile", dense, *flags, "-o", tmp_path / "out")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "flags", [[], ["-o", "x", "--shape=data=2x"], ["-o", "x", "--dtype=data=f8"], ["--nonsense"]]
)
def test_usage_errors_exit_with_2(dense, flags):
    assert refusal("compile", dense, *flags, status=2)


def test_group_without_a_device(tmp_path):
    g = Graph()
    head = g.op("relu", g.variable("x", ctx_group="front"), name="top", __ctx_group__="back")
    graph = g.save(tmp_path / "g.json", head)
    message = refusal("inspect", graph, "--shape=x=2", "--device=front=cpu:1")
    assert "'back'" in message and "'top'" in message


def test_wrong_inputs_are_named(tmp_path, dense):
    ingot("compile", dense, "--shape=data=2,4", "-o", tmp_path / "out")
    arrays = {"data": normal(2, 5), "fc_weight": normal(3, 4)}

    def message():
        inputs = save(tmp_path / "in.npz", arrays)
        return refusal("run", tmp_path / "out", "--inputs", inputs, "--outputs", tmp_path / "o.npz")

    assert (
        "no code for 'data' (2, 5); it was compiled for 'data' (2 or another batch size, 4)"
        in message()
    )
    arrays["data"] = normal(2, 4)
    assert "no array 'fc_bias'" in message()


def test_a_failed_compile_leaves_the_earlier_artifact(tmp_path, dense):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    ingot("compile", dense, "--shape=data=2,4", "-o", tmp_path / "out")
    (tmp_path / "out" / "other.h").write_text("mine")
    before = contents()
    refusal("compile", dense, "-o", tmp_path / "out")
    clash = refusal("compile", dense, "--shape=data=2,4", "--name=other", "-o", tmp_path / "out")
    assert "other.h is in the way" in clash
    assert contents() == before

    ingot("compile", dense, "--shape=data=2,4", "--name=third", "-o", tmp_path / "out")
    assert (tmp_path / "out" / "other.h").read_text() == "mine"
    assert not (tmp_path / "out" / "libdense.so").exists()


def test_a_weight_is_never_converted_with_loss(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("elemwise_add", g.variable("x"), g.variable("w")))
    flags = ["--shape=x=1", "--dtype=x=i32", "--params", tmp_path / "w.npz"]
    save(tmp_path / "w.npz", {"w": [2.5]})
    assert "cannot hold its value" in refusal("inspect", graph, *flags)
    save(tmp_path / "w.npz", {"w": [2.0]})
    assert next(iter(run(tmp_path, graph, {"x": np.int32([1])}, *flags).values())) == 3


def test_damaged_attributes_compile_or_name_a_node(tmp_path):
    values = [
        "0",
        "-1",
        "-7",
        "99",
        "None",
        "()",
        "(0, 0)",
        "(9,9,9,9,9)",
        "1099511627776",
        "nan",
        "x",
    ]
    chooser = random.Random(0)
    folders = sorted((HERE / "cases").iterdir())
    outcomes = []
    for _ in range(300):
        folder = chooser.choice(folders)
        graph = json.loads((folder / "graph.json").read_text())
        if nodes := [node for node in graph["nodes"] if node.get("attrs")]:
            attributes = chooser.choice(nodes)["attrs"]
            attributes[chooser.choice(list(attributes))] = chooser.choice(values)
        (tmp_path / "g.json").write_text(json.dumps(graph))
        names = {node["name"] for node in graph["nodes"]}
        shapes = {
            name: a.shape for name, a in np.load(folder / "inputs.npz").items() if name in names
        }
        outcomes.append(compiles_or_names_a_node(tmp_path / "g.json", *shape_flags(shapes)))
    assert 30 < sum(outcomes) < 270
