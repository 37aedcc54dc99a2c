"""MXNet's int8 operators, and the graphs that its own quantiser writes, against MXNet."""

import logging
import re

import numpy as np
import pytest

from tests.e2e.support import has_vnni, ingot, inspect, normal, wide
from tools.support.graphs import Graph

mx = pytest.importorskip("mxnet")
oracle = pytest.importorskip("tools.compare.oracle")
quantization = pytest.importorskip("mxnet.contrib.quantization")


def codes(dtype, *shape, most=60):
    least = -most * (dtype != np.uint8)
    return np.random.default_rng(shape).integers(least, most, shape).astype(dtype)


def ranges(*bounds):
    return [np.float32([bound]) for bound in bounds]


U8, I8, IMAGE = np.uint8, np.int8, (2, 8, 5, 6)
SIGNED, UNSIGNED = codes(I8, *IMAGE, most=127), codes(U8, *IMAGE, most=255)
CALIBRATED = {"min_calib_range": -1.7, "max_calib_range": 2.1}
POOL = {"kernel": (3, 3), "stride": (2, 1), "pad": (1, 1)}
LAYER = [*ranges(0, 3, -0.5, 0.4, -2, 2)]
STATISTICS = [normal(8), normal(8, seed=1), normal(8, seed=2), 1 + normal(8) ** 2]
SAMPLES = [
    ("quantize", [normal(*IMAGE), *ranges(-2, 3)], {"out_type": "int8"}),
    ("quantize", [normal(*IMAGE) ** 2, *ranges(0, 3)], {}),
    ("quantize_v2", [normal(*IMAGE)], {"out_type": "auto"}),
    ("quantize_v2", [normal(*IMAGE)], CALIBRATED),
    ("quantize_v2", [normal(*IMAGE)], CALIBRATED | {"min_calib_range": 0, "out_type": "auto"}),
    ("dequantize", [SIGNED, *ranges(-2, 3)], {}),
    ("dequantize", [UNSIGNED, *ranges(0, 3)], {}),
    ("requantize", [codes(np.int32, *IMAGE, most=10**6), *ranges(-5000, 5000)], {}),
    ("requantize", [codes(np.int32, *IMAGE, most=10**6), *ranges(-5000, 5000)], CALIBRATED),
    ("quantized_pooling", [SIGNED, *ranges(-2, 3)], POOL),
    ("quantized_pooling", [UNSIGNED, *ranges(0, 3)], POOL | {"pool_type": "avg"}),
    ("quantized_act", [SIGNED, *ranges(-2, 3)], {"act_type": "relu"}),
    ("quantized_flatten", [SIGNED, *ranges(-2, 3)], {}),
    ("quantized_concat", [SIGNED, UNSIGNED, *ranges(-2, 2, 0, 3)], {"num_args": 2, "dim": 1}),
    ("quantized_elemwise_add", [SIGNED, UNSIGNED, *ranges(-1.1, 1, 0, 0.7)], CALIBRATED),
    ("quantized_elemwise_add", [SIGNED, SIGNED[::-1], *ranges(-1.1, 1, -1, 0.7)], CALIBRATED),
    ("quantized_elemwise_mul", [SIGNED, SIGNED[::-1], *ranges(-1, 1, -2, 2)], CALIBRATED),
    ("quantized_elemwise_mul", [SIGNED, SIGNED[::-1], *ranges(-1, 1, -2, 2)], {}),
    ("quantized_batch_norm", [UNSIGNED, *STATISTICS, *ranges(0, 1)], CALIBRATED),
    (
        "quantized_embedding",
        [np.float32([[4, 0], [2, 2]]), codes(I8, 5, 3), *ranges(-1, 1)],
        {"input_dim": 5, "output_dim": 3},
    ),
    (
        "quantized_conv",
        [UNSIGNED, codes(I8, 4, 8, 3, 3), codes(I8, 4), *LAYER],
        {"kernel": (3, 3), "pad": (1, 1), "num_filter": 4},
    ),
    (
        "quantized_fully_connected",
        [UNSIGNED, codes(I8, 4, 240), codes(I8, 4), *LAYER],
        {"num_hidden": 4},
    ),
]
FUSED = {
    f"_sg_mkldnn_{name}" for name in ["conv", "fully_connected", "selfatt_qk", "selfatt_valatt"]
}
TESTED = {f"_contrib_{op}" for op, _, _ in SAMPLES} | FUSED


@pytest.mark.parametrize("op, inputs, attributes", SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_operators(tmp_path, op, inputs, attributes):
    g, arrays = Graph(), {f"x{i}": array for i, array in enumerate(inputs)}
    node = g.op(f"_contrib_{op}", *map(g.variable, arrays), **attributes)[0]
    graph = g.save(
        tmp_path / "g.json", *([node, i, 0] for i in range(1 if op == "dequantize" else 3))
    )
    expected = oracle.run_mxnet(mx.sym.load(str(graph)), arrays).heads
    for got, wanted in zip(oracle.run_ingot(graph, arrays, {}, []).heads, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, rtol=1e-6)


def convolve(x, name, features=16, norm=True, **window):
    x = mx.sym.Convolution(x, name=name, num_filter=features, kernel=(3, 3), pad=(1, 1), **window)
    return mx.sym.BatchNorm(x, name=f"{name}_norm", fix_gamma=False) if norm else x


def relu(x):
    return mx.sym.Activation(x, act_type="relu")


def residual_network(data):
    x = mx.sym.Pooling(relu(convolve(data, "stem")), pool_type="max", **POOL)
    x = mx.sym.clip(convolve(x, "depthwise", num_group=16), 0, 6)
    x = relu(convolve(x, "left") + convolve(x, "right", norm=False))
    x = relu(convolve(relu(convolve(x, "inner")), "outer") + x)
    x = mx.sym.concat(convolve(x, "first", 8), relu(convolve(x, "second", 8)))
    x = mx.sym.Pooling(x, pool_type="avg", global_pool=True, kernel=(1, 1))
    x = relu(mx.sym.FullyConnected(mx.sym.flatten(x), name="hidden", num_hidden=24))
    return mx.sym.FullyConnected(x, name="last", num_hidden=10)


def linear_bottlenecks(data):
    x = convolve(relu(convolve(data, "stem")), "narrow")
    x = convolve(mx.sym.LeakyReLU(convolve(x, "wide", 24)), "back") + x
    return convolve(x, "last", norm=False)


def attention(data):
    packed = mx.sym.FullyConnected(data, name="packed", num_hidden=48, flatten=False)
    scores = mx.sym.contrib.interleaved_matmul_selfatt_qk(packed, heads=2)
    mixed = mx.sym.contrib.interleaved_matmul_selfatt_valatt(
        packed, mx.sym.softmax(scores), heads=2
    )
    return mx.sym.FullyConnected(mixed, name="last", num_hidden=16, flatten=False)


def quantize(build, shape, **options):
    """The symbol and its arrays; with no options it is only fused."""
    symbol, arrays = build(mx.sym.var("data")), [{}, {}]
    names = symbol.list_arguments(), symbol.list_auxiliary_states()
    for held, group, shapes in zip(arrays, names, symbol.infer_shape(data=shape)[::2], strict=True):
        for name, size in zip(group, shapes, strict=True):
            values = (
                normal(*size, seed=len(held))
                * (2 / np.prod(size[1:])) ** 0.5
                / (1 + 4 * (len(size) == 1))
            )
            held[name] = mx.nd.array(values + name.endswith(("var", "gamma")))
    del arrays[0]["data"]
    if options:
        samples = mx.io.NDArrayIter(normal(*shape), batch_size=shape[0])
        defaults = {"calib_mode": "naive", "quantized_dtype": "auto", "label_names": ()}
        symbol, *arrays = quantization.quantize_model_mkldnn(
            symbol, *arrays, calib_data=samples, logger=logging, **defaults | options
        )
    else:
        symbol = symbol.get_backend_symbol("MKLDNN")
    return symbol, {name: array.asnumpy() for name, array in (arrays[0] | arrays[1]).items()}


@pytest.mark.parametrize(
    "build, options",
    [
        (residual_network, {}),
        (residual_network, {"quantize_mode": "smart"}),
        (residual_network, {"quantize_granularity": "channel-wise"}),
        wide(residual_network, {"quantize_mode": "full", "quantized_dtype": "int8"}),
        (linear_bottlenecks, {"quantize_mode": "smart"}),
        (linear_bottlenecks, {"calib_mode": "none"}),
        (attention, {}),
        (attention, {"quantize_mode": "full"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_networks(tmp_path, build, options):
    shape = (6, 2, 16) if build is attention else (2, 3, 10, 10)
    symbol, weights = quantize(build, shape, **options)
    symbol.save(str(graph := tmp_path / "net-symbol.json"))
    assert FUSED & set(re.findall(r'"op": "(\w+)"', graph.read_text()))
    inputs = {"data": normal(*shape, seed=1)}
    weights = {name: weights[name] for name in symbol.list_inputs() if name != "data"}
    (got,) = oracle.run_ingot(graph, inputs, weights, []).heads
    # Without VNNI, MXNet's sums saturate, so only its float network can be trusted.
    reference, arrays = (symbol, weights) if has_vnni() else quantize(build, shape)
    (wanted,) = oracle.run_mxnet(reference, inputs | arrays).heads
    tolerance = (2e-3 if has_vnni() else 0.15) if options else 1e-5
    assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted)

    np.savez(params := tmp_path / "net.npz", **weights)
    flags = [graph, f"--params={params}", f"--shape=data={','.join(map(str, shape))}"]
    ingot("check", *flags)
    assert any("word_matmul" in step["name"] for step in inspect(*flags)["steps"]) == bool(options)
