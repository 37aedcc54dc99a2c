"""New weights for compiled code."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ingot as runtime
from tests.e2e.deploy.models import assert_predicts, compile_net, make_weights, write_sources
from tests.e2e.support import ingot, normal, refusal, run, save
from tools.support.graphs import Graph

DATA = normal(5, 16, 12, 12)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--cpu=x86-64,native",
        "--weights=f16",
        "--backend=onednn",
        "--embed-weights",
        "--device=cuda:0",
    ],
)
def test_repacked_weights_are_those_of_a_fresh_compile(tmp_path, flags):
    fresh = run(tmp_path, compile_net(tmp_path, *flags.split(), seed=1), {"data": DATA})["y"]
    net = compile_net(tmp_path, *flags.split())
    before, running = contents(net), runtime.load(net)
    old = running.run(data=DATA)["y"]

    ingot("repack", net, "--params", tmp_path / "1.npz")
    changed = {name for name, data in contents(net).items() if before[name] != data}
    assert changed == ({"libnet.so", "libnet.a"} if "embed" in flags else {"net.weights"})
    new = runtime.load(net).run(data=DATA)["y"]
    np.testing.assert_array_equal(new, fresh)
    assert_predicts(new, DATA, seed=1, tolerance=1e-2 if "f16" in flags else 1e-4)
    np.testing.assert_array_equal(running.run(data=DATA)["y"], old)

    ingot("repack", net, "--params", tmp_path / "0.npz")
    assert contents(net) == before


def test_a_training_step_starts_from_the_new_weights(tmp_path):
    net = compile_net(tmp_path, "--optimizer=sgd", "--loss=mse", "--freeze=v")
    ingot("repack", net, "--params", write_sources(tmp_path, seed=1)[1])
    np.testing.assert_array_equal(runtime.load(net).read_state()["state.w"], make_weights(1)["w"])


def test_later_files_replace_a_part(tmp_path):
    net, head = compile_net(tmp_path, seed=1), save(tmp_path / "v.npz", {"v": make_weights()["v"]})
    base = save(tmp_path / "base.npz", make_weights() | {"v": make_weights(2)["v"]})
    ingot("repack", net, "--params", base, "--params", head)
    assert_predicts(run(tmp_path, net, {"data": DATA})["y"], DATA)


def test_wrong_weights_change_nothing(tmp_path):
    net, weights = compile_net(tmp_path, "--weights=f16"), make_weights(1)
    before = contents(net)
    for wrong, message in [
        ({"w": weights["w"]}, "missing from --params"),
        (weights | {"v": weights["v"].T}, "(3200, 50) in --params, but the model needs (50, 3200)"),
        (weights | {"v": weights["v"] * 1e9}, "too large for --weights f16"),
    ]:
        error = refusal("repack", net, "--params", save(tmp_path / "wrong.npz", wrong))
        assert message in error and "wrong.npz" in error
    assert "cannot read" in refusal("repack", net, "--params", tmp_path / "none.npz")
    assert "not an artifact" in refusal("repack", tmp_path, "--params", tmp_path / "0.npz")
    assert contents(net) == before

    recipe = before["prepare.mlir"]
    for damaged in [
        recipe[: len(recipe) // 2],
        b"",
        recipe.replace(b"array<i64: 64", b"array<i64: 0"),
    ]:
        (net / "prepare.mlir").write_bytes(damaged)
        assert "damaged" in refusal("repack", net, "--params", tmp_path / "0.npz")


def test_the_names_of_gluon(tmp_path):
    g = Graph()
    y = g.op(
        "FullyConnected",
        g.variable("x"),
        g.variable("dense0_weight", __lr_mult__=1),
        name="y",
        num_hidden=1,
        no_bias=True,
    )
    old, new = (save(tmp_path / f"{n}.npz", {"body.0.weight": np.float32([[n]])}) for n in (2, 3))
    ingot(
        "compile",
        g.save(tmp_path / "g.json", y),
        "--params",
        old,
        "--shape=x=1,1",
        "-o",
        tmp_path / "g",
    )
    ingot("repack", tmp_path / "g", "--params", new)
    assert run(tmp_path, tmp_path / "g", {"x": np.float32([[5]])})["y"] == 15


def write_onnx(path, w=2.0, scale=3.0, bias=4.0, axis=(1, 2)):
    """(x * w * scale + bias), reshaped: a weight, a scalar, a Constant node, and a shape."""
    values = {"w": np.full(2, w, np.float32), "scale": np.float32(scale), "shape": np.float32(axis)}
    nodes = [
        helper.make_node("Constant", [], ["bias"], value_floats=[bias, 0.0]),
        helper.make_node("Mul", ["x", "w"], ["a"]),
        helper.make_node("Mul", ["a", "scale"], ["b"]),
        helper.make_node("Add", ["b", "bias"], ["c"]),
        helper.make_node("Cast", ["shape"], ["sizes"], to=onnx.TensorProto.INT64),
        helper.make_node("Reshape", ["c", "sizes"], ["y"]),
    ]
    x, y = (
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)
        for n, s in [("x", [2]), ("y", None)]
    )
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors)), path)
    return path


def test_an_onnx_model_whose_code_would_change_is_refused(tmp_path):
    net, new = tmp_path / "net", tmp_path / "new.onnx"
    ingot("compile", write_onnx(tmp_path / "old.onnx"), "-o", net)
    ingot("repack", net, "--params", write_onnx(new, w=5))
    assert run(tmp_path, net, {"x": np.float32([1, 2])})["y"].tolist() == [[19, 30]]
    for name, change in [
        ("scale", {"scale": 1}),
        ("bias", {"bias": 1.0}),
        ("shape", {"axis": (2, 1)}),
    ]:
        assert f"'{name}' has changed" in refusal(
            "repack", net, "--params", write_onnx(new, **change)
        )
    arrays = save(tmp_path / "new.npz", {"w": np.float32([1, 1]), "scale": np.float32(7)})
    assert "'scale' has changed" in refusal("repack", net, "--params", arrays)
