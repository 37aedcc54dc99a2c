"""Tensors in a GPU's memory, from Python."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

import ingot
from ingot._tensors import open_tensor
from tests.e2e.support import normal
from tools.support.graphs import Graph

X = normal(3, 8)


def call(name, *arguments):
    assert ctypes.CDLL("libcuda.so.1")[name](*arguments) == 0


class OnGpu:
    """As another library's tensor. NumPy makes the capsule, and never touches the memory."""

    def __init__(self, array, stream=None):
        self.array, self.address, self.stream = array, c_void_p(), stream
        call("cuMemAlloc_v2", byref(self.address), c_size_t(array.nbytes))
        self.copy(self.address, c_void_p(array.ctypes.data))
        self.__array_interface__ = array.__array_interface__ | {"data": (self.address.value, False)}

    def __del__(self):
        call("cuMemFree_v2", self.address)

    def copy(self, target, source):
        call("cuMemcpyAsync", target, source, c_size_t(self.array.nbytes), self.stream)
        call("cuStreamSynchronize", self.stream)

    def read(self):
        result = np.empty_like(self.array)
        self.copy(c_void_p(result.ctypes.data), self.address)
        return result

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.asked_for = stream
        return np.asarray(self).__dlpack__()


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    context, g = c_void_p(), Graph()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    folder = tmp_path_factory.mktemp("python")
    return g.save(folder / "g.json", g.op("negative", g.variable("x"), name="y"))


def load(graph, device):
    return ingot.load(
        ingot.compile(graph, graph.parent / "net", shapes={"x": X.shape}, device=device)
    )


def test_tensors_stay_on_the_gpu(graph):
    model, x, y = load(graph, "cuda:0"), OnGpu(X), OnGpu(np.zeros_like(X))
    assert model.inputs["x"].cuda_device == 0
    np.testing.assert_array_equal(model.run(x=x)["y"], -X)
    assert model.run_with({"x": x}, out={"y": y})["y"] is y
    np.testing.assert_array_equal(y.read(), -X)
    assert x.asked_for == y.asked_for == 1


@pytest.mark.parametrize("is_default", [False, True])
def test_a_run_goes_to_the_callers_stream(graph, is_default):
    stream = c_void_p() if is_default else make_stream()
    model, x, y = load(graph, "cuda:0"), OnGpu(X), OnGpu(np.zeros_like(X), stream)
    model.run_with({"x": x}, out={"y": y}, stream=stream.value or 0)
    np.testing.assert_array_equal(y.read(), -X)
    assert x.asked_for == (stream.value or 1)


def read(result, stream=None):
    """Takes it by DLPack, as another library would that works on `stream`."""
    capsule = result.__dlpack__(stream=stream.value if stream else None)
    tensor, _ = open_tensor(capsule)
    assert (tensor.device_type, tensor.device_id, tensor.code, tensor.bits) == (2, 0, 2, 32)
    array = np.empty(tensor.shape[: tensor.ndim], np.float32)
    target, source = c_void_p(array.ctypes.data), c_void_p(tensor.data)
    call("cuMemcpyAsync", target, source, c_size_t(array.nbytes), stream)
    call("cuStreamSynchronize", stream)
    return array


def make_stream():
    stream, non_blocking = c_void_p(), 1
    call("cuStreamCreate", byref(stream), non_blocking)
    return stream


def test_a_result_is_given_on_the_gpu(graph):
    model = load(graph, "cuda:0")
    y = model.run_with({"x": X}, on_gpu=True)["y"]
    assert (y.shape, y.dtype, y.cuda_device) == (X.shape, "float32", 0)
    np.testing.assert_array_equal(read(y), -X)
    np.testing.assert_array_equal(model.run(x=y)["y"], X)
    with pytest.raises(BufferError):
        y.__dlpack__(dl_device=(1, 0))
    assert isinstance(load(graph, "cpu:0").run_with({"x": X}, on_gpu=True)["y"], np.ndarray)


def test_the_takers_stream_waits_for_the_run(graph):
    model, x = load(graph, "cuda:0"), OnGpu(X)
    y = model.run_with({"x": x}, stream=make_stream().value, on_gpu=True)["y"]
    np.testing.assert_array_equal(read(y, make_stream()), -X)


def test_a_result_whose_size_the_data_decides(graph):
    g = Graph()
    kept = g.op("_contrib_boolean_mask", g.variable("x"), g.variable("keeps"), name="y")
    path = g.save(graph.parent / "mask.json", kept)
    shapes = {"x": X.shape, "keeps": (3,)}
    model = ingot.load(ingot.compile(path, graph.parent / "mask", shapes=shapes, device="cuda:0"))
    y = model.run_with({"x": OnGpu(X), "keeps": np.float32([1, 0, 1])}, on_gpu=True)["y"]
    np.testing.assert_array_equal(read(y), X[::2])


def test_refusals(graph):
    model = load(graph, "cuda:0")
    for array, error, words in [
        (np.float64(X), ingot.TensorTypeError, "must have type float32"),
        (np.asfortranarray(X), ingot.TensorTypeError, "dense and row-major"),
        (X[:2], ingot.ShapeError, r"\(2, 8\)"),
    ]:
        with pytest.raises(error, match=words):
            model.run_with({"x": X}, out={"y": OnGpu(array)})
    on_cpu = load(graph, "cpu:0")
    with pytest.raises(ingot.TensorTypeError, match="in the CPU's memory"):
        on_cpu.run(x=OnGpu(X))
    with pytest.raises(ingot.Error, match="on one GPU, not on 0"):
        on_cpu.run_with({"x": X}, stream=0)
