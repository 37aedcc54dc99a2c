"""The package in runtime/python."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from tests.e2e import support
from tests.e2e.deploy.models import assert_predicts, write_sources
from tests.e2e.support import normal, save
from tools.support.graphs import Graph

DATA = normal(4, 16, 12, 12)


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array, device=1):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: (device, 0)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    graph, params = write_sources(folder)
    shapes = {"data": [(1, 16, 12, 12), (4, 16, 12, 12)]}
    return ingot.compile(graph, folder / "net", params=params, shapes=shapes, strict_math=True)


def compile_op(folder, op, name="x", **options):
    g = Graph()
    graph = g.save(folder / "g.json", g.op(op, g.variable(name), name="y"))
    return ingot.compile(graph, folder / "g", **{"shapes": {name: [2]}} | options)


def test_arrays_of_any_batch_and_layout(net):
    model = ingot.load(net, threads=2)
    assert model.inputs == {"data": ingot.TensorInfo("data", "float32", (1, 16, 12, 12))}
    assert repr(model) == "<ingot.Model net(data: float32[1, 16, 12, 12]) -> y: float32[1, 50]>"
    for data in [DATA, DATA[:3], DATA[::2], np.asfortranarray(DATA)]:
        assert_predicts(model.run(data=data)["y"], data)
        assert_predicts(model.run({"data": Foreign(data)})["y"], data)


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_nothing_is_copied(tmp_path, wrap):
    model, x, y = (
        ingot.load(compile_op(tmp_path, "negative")),
        np.float32([1, 2]),
        np.float32([0, 0]),
    )
    references = sys.getrefcount(x)
    assert np.shares_memory(model.run_with({"x": wrap(x)}, out={"y": wrap(y)})["y"], y)
    assert y.tolist() == [-1, -2] and sys.getrefcount(x) == references
    # The runtime can only see this if both are the caller's own memory.
    with pytest.raises(ingot.Error, match="output 'y' overlaps 'x'"):
        model.run_with({"x": wrap(x)}, out={"y": wrap(x)})


@pytest.mark.parametrize(
    "inputs, out, error, message",
    [
        ({"dat": DATA}, {}, ingot.TensorNameError, "no input 'dat'; the model has ['data']"),
        ({}, {}, ValueError, "'data' is missing: float32 (1, 16, 12, 12)"),
        (
            {"data": DATA[0]},
            {},
            ingot.ShapeError,
            "compiled for 'data' (1 or another batch size, 16,",
        ),
        ({"data": np.float64(DATA)}, {}, TypeError, "'data' must have type float32, not float64"),
        ({"data": DATA.astype(">f4")}, {}, TypeError, "must have type float32, not >f4"),
        ({"data": Foreign(np.int32(DATA))}, {}, TypeError, "must have type float32, not int32"),
        ({"data": Foreign(DATA, device=2)}, {}, TypeError, "in the CPU's memory"),
        ({"data": "text"}, {}, TypeError, "an array or a DLPack tensor, not str"),
        ({"data": DATA}, {"z": DATA}, ValueError, "no output 'z'; the model has ['y']"),
        ({"data": DATA}, {"y": normal(1, 50)}, ValueError, "must have shape (4, 50), not (1, 50)"),
        ({"data": DATA}, {"y": normal(50, 4).T}, TypeError, "dense and row-major"),
    ],
)
def test_errors_say_what_was_expected(net, inputs, out, error, message):
    with pytest.raises(error) as raised:
        ingot.load(net).run_with(inputs, out=out)
    assert message in str(raised.value)


def test_numbers_half_precision_and_odd_names(tmp_path):
    model = ingot.load(compile_op(tmp_path, "negative", "self", dtype={"self": "i8"}))
    assert model.run(self=[1, -2])["y"].tolist() == [-1, 2]
    for unfit in [[1, 200], [0.5, 1]]:
        with pytest.raises(TypeError, match="int8"):
            model.run(self=unfit)
    model = ingot.load(compile_op(tmp_path, "negative", dtype={"x": "bf16"}))
    assert model.run(x=np.uint16([0x3FC0, 0xC000]))["y"].tolist() == [-1.5, 2]


def test_a_recompiled_folder_loads_anew(tmp_path):
    first = ingot.load(compile_op(tmp_path, "negative", embed_weights=True))
    second = ingot.load(compile_op(tmp_path, "square", embed_weights=True))
    assert [model.run(x=[2, 3])["y"].tolist() for model in (first, second)] == [[-2, -3], [4, 9]]


def test_many_threads(net):
    model = ingot.load(net, threads=2)
    expected = model.run(data=DATA)["y"]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda i: model.run(data=DATA[i % 4 :])["y"], range(200))
        for i, y in enumerate(results):
            np.testing.assert_allclose(y, expected[i % 4 :], atol=1e-5)


def test_a_run_releases_the_gil(net):
    """Another thread sees the output while only a part of its rows are written."""
    model, data = ingot.load(net, threads=1), np.tile(DATA, (500, 1, 1, 1))

    def is_seen_half_done():
        y = np.zeros((len(data), 50), np.float32)
        runner = threading.Thread(
            target=model.run_with, args=[{"data": data}], kwargs={"out": {"y": y}}
        )
        runner.start()
        seen = False
        while runner.is_alive():
            seen |= y[0, 0] != 0 and y[-1, 0] == 0
        return seen

    assert any(is_seen_half_done() for _ in range(20))


def test_closing_frees_the_weights(net):
    def count_mappings():
        with open("/proc/self/maps") as maps:
            return maps.read().count(str(net / "net.weights"))

    before, files = count_mappings(), None
    for _ in range(3):
        with ingot.load(net) as model:
            assert count_mappings() == before + 1
        files = files or len(os.listdir("/proc/self/fd"))
        assert count_mappings() == before and len(os.listdir("/proc/self/fd")) == files
    with pytest.raises(ingot.Error, match="closed"):
        model.run(data=DATA)


def test_training(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("broadcast_mul", g.variable("x"), g.variable("w")))
    options = {"params": save(tmp_path / "w.npz", {"w": np.float32([1])}), "shapes": {"x": [2]}}
    model = ingot.load(ingot.compile(graph, tmp_path / "g", optimizer="sgd", loss="mse", **options))
    model.write_state({"state.w": [2]})
    assert model.run({"train.rate": 0.25}, x=[1, 1], label=[4, 4])["train.loss"] == 4
    assert model.read_state()["state.w"] == 3


def test_what_cannot_be_loaded_or_compiled(tmp_path, monkeypatch):
    with pytest.raises(ingot.Error, match="is not a compiled model"):
        ingot.load(tmp_path)
    with pytest.raises(ingot.CompileError, match="no variable 'z'"):
        compile_op(tmp_path, "negative", shapes={"z": "1|2"})
    with pytest.raises(ingot.Error, match="is for aarch64-linux-gnu"):
        ingot.load(compile_op(tmp_path, "negative", target="aarch64-linux-gnu"))
    (compile_op(tmp_path, "negative") / "g.weights").unlink()
    with pytest.raises(ingot.Error, match="cannot open"):
        ingot.load(tmp_path / "g")
    monkeypatch.setenv("INGOT", "no-such-program")
    with pytest.raises(ingot.CompileError, match="cannot find the compiler"):
        compile_op(tmp_path, "negative")


def test_the_version_is_the_compilers():
    assert support.ingot("--version").split() == ["ingot", ingot.__version__]
