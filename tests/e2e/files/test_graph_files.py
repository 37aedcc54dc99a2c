"""Files as people have them give the clean file's result, or a message that names the cause."""

import json
import zipfile

import numpy as np
import pytest

from tests.e2e.support import normal, refusal, run, save
from tools.support.graphs import Graph

X, W, V = normal(2, 3), normal(4, 3), normal(5, 4)
NAME = "слой 1/вес"


@pytest.fixture
def graph(tmp_path):
    g = Graph()
    x = g.op(
        "FullyConnected", g.variable("x"), g.variable(NAME), name="fc", num_hidden=4, no_bias=True
    )
    x = g.op("SliceChannel", g.op("relu", x, name="act"), name="halves", num_outputs=2)
    save(tmp_path / "w.npz", {NAME: W})
    return g.save(tmp_path / "g.json", x)


def results(graph, *flags):
    return run(graph.parent, graph, {"x": X}, "--params", graph.with_name("w.npz"), *flags)


def with_plain_values(text):
    graph = json.loads(text)
    graph["nodes"][2]["attrs"] = {"num_hidden": 4.0, "no_bias": True, "mine": [1, 2]}
    graph["heads"] = [[4.0, 0]]
    return json.dumps(graph | {"comment": {"by": None}}, sort_keys=True).encode()


SPELLINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 LE, unmarked": lambda text: text.encode("utf-16-le"),
    "UTF-16 BE, unmarked": lambda text: text.encode("utf-16-be"),
    "plain values, other keys": with_plain_values,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling(graph, spelling):
    text = json.dumps(json.loads(graph.read_text()), indent=1, ensure_ascii=False)
    graph.write_bytes(SPELLINGS[spelling](text))
    np.testing.assert_allclose(
        results(graph)["halves_output0"], np.maximum(X @ W.T, 0)[:, :2], 1e-5
    )


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "empty input"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b'{"nodes": [], "nodes": []}', "key 'nodes' twice"),
        (b"[" * 1_000_000, "nested over 64 deep"),
        (b'{"hidden_size": 768}', "neither an MXNet symbol"),
        (b"\x08\x07\x12\xff\xfe", "ONNX model is damaged"),
        (b"\xff\xfe{", "invalid JSON"),
        (b'{"heads": [[0, 0]], "nodes": [' + b"0," * 1_000_000 + b"0]}", "over 1000000 nodes"),
    ],
    ids=range(8),
)
def test_not_a_graph(tmp_path, content, words):
    (tmp_path / "g.json").write_bytes(content)
    assert words in refusal("inspect", tmp_path / "g.json")


def test_too_long_a_file(tmp_path):
    with (tmp_path / "g.json").open("wb") as file:
        file.truncate(1 << 33)
    assert "over 256 MiB" in refusal("inspect", tmp_path / "g.json")


def test_too_much_memory(tmp_path):
    g = Graph()
    head = g.op("exp", g.op("tile", g.variable("w"), name="huge", reps=(1 << 20, 1 << 18)))
    graph = g.save(tmp_path / "g.json", head)
    message = refusal("inspect", graph, "--shape=w=2,2")
    assert "'exp2'" in message and "1 TiB" in message
    flags = ["--params", save(tmp_path / "w.npz", {"w": normal(2, 2)})]
    padded = g.op(
        "Pad",
        g.op("Reshape", [0, 0, 0], shape=(1, 1, 2, 2)),
        name="wide",
        mode="constant",
        pad_width=(0, 0, 0, 0, 0, 1 << 17, 0, 1 << 17),
    )
    message = refusal("inspect", g.save(tmp_path / "g.json", padded), *flags)
    assert "'wide'" in message and "16 GiB" in message


def test_a_zip_bomb(tmp_path, graph):
    with zipfile.ZipFile(tmp_path / "w.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("w.npy", bytes(1000))
        archive.filelist[0].file_size = 1 << 40
    assert "over 16 GiB" in refusal("inspect", graph, "--params", tmp_path / "w.npz")


def test_swapped_arguments(graph):
    weights = graph.with_name("w.npz")
    assert "the graph comes first" in refusal("inspect", weights, "--params", graph)
    assert "weights go after --params" in refusal("inspect", weights)


def test_a_stored_shape_does_not_make_a_lost_weight_an_input(tmp_path):
    g = Graph()
    head = g.op("broadcast_mul", g.variable("x"), g.variable("scale", __shape__=(1, 3)))
    flags = ["--shape=x=2,3", "--params", save(tmp_path / "w.npz", {"other": W})]
    assert "'scale': this variable has no value" in refusal(
        "inspect", g.save(tmp_path / "g.json", head), *flags
    )


def test_gluons_structural_names(tmp_path):
    def dense(g, x, name, units):
        weight = g.variable(f"{name}_weight", __shape__=(units, 0), __lr_mult__=1)
        return g.op("FullyConnected", x, weight, num_hidden=units, no_bias=True)

    g = Graph()
    graph = g.save(
        tmp_path / "g.json", dense(g, dense(g, g.variable("x"), "dense0", 4), "dense1", 5)
    )
    save(tmp_path / "w.npz", {"output.weight": V, "features.0.weight": W})
    np.testing.assert_allclose(*results(graph).values(), X @ W.T @ V.T, 1e-4)

    g = Graph()
    graph = g.save(
        tmp_path / "g.json", dense(g, dense(g, g.variable("x"), "dense0", 3), "dense1", 3)
    )
    weights = save(tmp_path / "w.npz", {"1.weight": V[:3, :3], "0.weight": W[:3]})
    message = refusal("inspect", graph, "--params", weights, "--shape=x=2,3")
    assert all(word in message for word in ["dense0_weight", "save_parameters", "export()"])


def test_output_cuts_the_graph(graph):
    cut = results(graph, "--output=fc_output", "--output=halves", "--output=halves_output1")
    assert list(cut) == ["fc", "halves_output0", "halves_output1", "halves_output1_2"]
    np.testing.assert_allclose(cut["fc"], X @ W.T, 1e-5)
    np.testing.assert_array_equal(cut["halves_output1_2"], np.maximum(cut["fc"], 0)[:, 2:])
    assert "the closest is 'act'" in refusal("inspect", graph, "--output=akt")


def test_output_leaves_out_what_cannot_be_compiled(tmp_path):
    g = Graph()
    x = g.op("negative", g.variable("x"), name="features")
    twins = [g.op("relu", x, name="twin") for _ in range(2)]
    graph = g.save(tmp_path / "g.json", g.op("Custom", *twins, g.variable("other")))
    np.testing.assert_array_equal(
        run(tmp_path, graph, {"x": X}, "--output=features")["features"], -X
    )
    assert "2 nodes are named 'twin'" in refusal("inspect", graph, "--output=twin")
