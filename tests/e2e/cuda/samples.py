"""Graphs that reach the branches of attention, ordering, bytes and the libraries on a GPU."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tests.e2e.support import normal, save
from tools.support.graphs import JsonGraph


@dataclass
class Sample:
    #: Gives the outputs, and may leave arrays for the inputs in the graph's `arrays`.
    build: Callable
    #: Words that the CUDA source or the plan must hold.
    expected: str
    flags: str = ""
    #: For `ingot check` alone.
    checking: list = field(default_factory=list)

    def write(self, folder):
        """The arguments that compile it, and those that only checking it takes."""
        graph = JsonGraph()
        graph.arrays = {}
        outputs = self.build(graph)
        arguments = graph.save(folder, *([outputs] if isinstance(outputs, str) else outputs))
        inputs = [f"--inputs={save(folder / 'inputs.npz', graph.arrays)}"] if graph.arrays else []
        return [*arguments, *self.flags.split()], [*inputs, *self.checking]


def given(g, name, array):
    g.arrays[name] = array
    dtype = "bool" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
    return g.input(name, *array.shape, dtype=dtype)


def attention(g, queries, keys, width=8, value_width=8, after=None, bias=None, dtype="f32"):
    q, k = g.input("q", 2, queries, width, dtype=dtype), g.input("k", 2, keys, width, dtype=dtype)
    scores = g.add("mul", g.add("matmul", q, k, transpose_rhs=True), 3)
    if bias is not None:
        scores = g.add("add", scores, g.weight(bias(queries, keys)))
    shares = g.add("softmax", scores)
    shares = after(g, shares) if after else shares
    mixed = g.add("matmul", shares, g.input("v", 2, keys, value_width, dtype=dtype))
    return g.add("transpose", mixed, order=[1, 0, 2])


def blind(queries, keys):
    """The first query sees nothing, the second only the last key, and the third meets a NaN."""
    bias = np.zeros((queries, keys), "f")
    bias[:2], bias[1, -1], bias[2, keys // 2] = -np.inf, 0, np.nan
    return bias


def zero_nan(g, shares):
    return g.add("select", g.add("compare", shares, shares, predicate="ne"), 0, shares)


def root(g, shares):
    return g.add("sqrt", shares)


def attends(expected, *sizes, flags="", **choices):
    return Sample(
        lambda g: attention(g, *sizes, **choices), expected, flags, checking=["--least-scale=1"]
    )


def sort(g, shape, dtype="f", **attributes):
    """With many ties, and each kind of float."""
    keys = np.round(normal(*shape) * 20).astype(dtype)
    if keys.dtype.kind == "f":
        keys[..., 1::7], keys[..., 2::11], keys[..., 3::13] = np.nan, -np.inf, -0.0
    return g.add("argsort", given(g, "x", keys), **attributes)


def boxes(g, count):
    low = np.round(normal(2, 2, count) * 8) / 4
    corners = np.concatenate([low, low + 1 + np.round(abs(normal(2, 2, count, seed=1)) * 4) / 4], 1)
    classes = np.float32(normal(2, count) > 0)
    inputs = {"corners": corners, "classes": classes, "candidates": normal(2, count, seed=2) > -1}
    return g.add("nms", *(given(g, *each) for each in inputs.items()), threshold=0.3)


def find(g, length, count):
    return g.add("find", given(g, "flags", normal(length) > 0.5), shape=[count])


def codes(*shape):
    return np.random.default_rng(shape).integers(-128, 128, shape, np.int8)


def byte_product(g, rows, depth, columns, dtype="u8"):
    return g.add("matmul", g.input("x", rows, depth, dtype=dtype), g.weight(codes(depth, columns)))


def misaligned_bytes(g):
    x = g.add("slice", g.input("x", 1 + 24 * 32, dtype="i8"), starts=[1], sizes=[24 * 32])
    return g.add("matmul", g.add("reshape", x, shape=[24, 32]), g.weight(codes(32, 16)))


def byte_conv(g, channels, features, size=9):
    x, window = g.input("x", 1, size, size, channels, dtype="u8"), {"pad_before": [1, 1]}
    return g.add("conv", x, g.weight(codes(3, 3, channels, features)), zero_point=7, **window)


def weight(g, *shape, dtype="f32"):
    array = normal(*shape) / math.prod(shape[:-1]) ** 0.5
    stored = g.weight(array.astype(np.float16 if dtype == "f16" else np.float32))
    return g.add("cast", stored, dtype=dtype) if dtype == "bf16" else stored


def dense(g, rows=64, dtype="f32", widens=False):
    """A layer with a bias and a shortcut. PyTorch's graphs widen each operator's tensors."""
    x = g.input("x", rows, 128, dtype=dtype)
    parts = [x, weight(g, 128, 128, dtype=dtype), weight(g, 128, dtype=dtype)]
    left, right, bias = (g.add("cast", each, dtype="f32") if widens else each for each in parts)
    y = g.add("add", g.add("matmul", left, right), bias)
    return g.add("add", g.add("cast", y, dtype=dtype), x)


def conv(g, image, taps, features, dtype="f32", groups=1, **window):
    w = weight(g, *taps, image[-1] // groups, features, dtype=dtype)
    y = g.add("conv", g.input("x", *image, dtype=dtype), w, groups=groups, **window)
    return g.add("relu", g.add("add", y, weight(g, features, dtype=dtype)))


def convolves(expected, flags, *sizes, **choices):
    return Sample(lambda g: conv(g, *sizes, **choices), expected, flags)


def activations(g):
    x = normal(5, 9) * 3
    x[0, :3] = np.nan, np.inf, -np.inf
    x = given(g, "x", x)
    kinds = ["relu", "sigmoid", "tanh", "softplus", "softsign"]
    for i in range(len(kinds)):
        g.arrays[f"head_grad.{i}"] = normal(5, 9, seed=i)
    return [g.add(kind, g.add("mul", x, i + 2)) for i, kind in enumerate(kinds)]


def misaligned_floats(g):
    """A library reads a part of one tensor, and writes a part of another."""
    x = g.add("slice", g.input("x", 1 + 4 * 4 * 8), starts=[1], sizes=[4 * 4 * 8])
    y = g.add("conv", g.add("reshape", x, shape=[1, 4, 4, 8]), weight(g, 1, 1, 8, 8))
    z = g.add("matmul", g.add("reshape", y, shape=[16, 8]), weight(g, 8, 3))
    return g.add("concat", g.add("exp", g.input("first", 1, 3)), z)


def blocks(g, rows, bits):
    parts = [codes(40, 3, 4 * bits).view(np.uint8), normal(40, 3), codes(40, 3).view(np.uint8) % 4]
    weights = g.add("decode", *map(g.weight, parts), bits=bits)
    return g.add("matmul", g.input("x", rows, 96), weights, transpose_rhs=True)


SAME = {"pad_before": [1, 1], "pad_after": [1, 1]}
WIDE = (2, 6, 7, 16), (3, 3), 24
GRADIENTS = "--backend=cudnn --grad=x,w0"
ROUNDED = ["--tolerance=3e-3"]

SAMPLES = {
    "attention-tiles": attends("attendInTiles<Head<20, 70, true>", 37, 130, 20, 70),
    "attention-half": attends("attendInTiles<Head<8, 8, true>", 9, 9, dtype="f16"),
    "attention-twice": attends("attendInTiles<Head<8, 8, false>", 9, 70, after=root),
    "attention-blind": attends("attendInTiles<Head<8, 8, true>", 9, 70, bias=blind, after=zero_nan),
    "attention-split": attends("attendEachQuery<Head<6, 130, true>", 1, 401, 6, 130),
    "attention-split-nan": attends("attendEachQuery<Head<8, 8, true>", 4, 300, bias=blind),
    "attention-split-blind": attends("attendEachQuery", 4, 300, bias=blind, after=zero_nan),
    "attention-few-twice": attends("attendEachQuery<Head<8, 8, false>", 2, 300, after=root),
    "attention-ranges": attends("attendEachQuery", "m", "n", flags="--dim=m=1..9 --dim=n=0..300"),
    "sort-short": Sample(partial(sort, shape=(3, 77), descending=True), "sortRows<64, 77"),
    "sort-long": Sample(partial(sort, shape=(2, 2500), dtype="i8"), "sortRows<512, 2048"),
    "top-k": Sample(partial(sort, shape=(2, 4500), count=5), "sortRows<32, 15"),
    "nms": Sample(partial(boxes, count=100), "suppressBoxes<128>"),
    "find-few": Sample(partial(find, length=70, count=9), "findFlags<128>"),
    "find-all": Sample(partial(find, length=12_345, count=5000), "findFlags<512>"),
    "bytes-tiles": Sample(partial(byte_product, rows=9, depth=37, columns=11), "multiplyTiles<u32"),
    "bytes-library": Sample(partial(byte_product, rows=64, depth=130, columns=128), "ingot.gemm"),
    "bytes-misaligned": Sample(misaligned_bytes, "multiplyTiles<u32", "--backend=cublas"),
    "bytes-conv": Sample(partial(byte_conv, channels=8, features=12), "multiplyTiles<u32"),
    "bytes-conv-odd": Sample(partial(byte_conv, channels=3, features=12), "multiplyTiles<u32"),
    "bytes-conv-library": Sample(partial(byte_conv, channels=32, features=64), "ingot.gemm"),
    "blocks-4": Sample(partial(blocks, rows="n", bits=4), "unpack_blocks", "--dim=n=1..9"),
    "blocks-2": Sample(partial(blocks, rows=1, bits=2), "unpack_blocks"),
    "dense-tf32": Sample(dense, "ingot.gemm", "--tf32", ROUNDED),
    "dense-bf16": Sample(dense, "xbf16>, tensor<128xf32>, tensor<64x128xf32>)", "--precision=bf16"),
    "dense-f16": Sample(partial(dense, dtype="f16"), "tensor<128xf16>, tensor<64x128xf16>)"),
    "dense-widened": Sample(
        partial(dense, dtype="bf16", widens=True), "tensor<128xbf16>, tensor<64x128xbf16>)"
    ),
    "dense-ranges": Sample(partial(dense, rows="n"), "ingot.gemm", "--backend=cublas --dim=n=0..9"),
    "conv-tf32": Sample(lambda g: conv(g, *WIDE, **SAME), "dnn_conv", "--tf32", ROUNDED),
    "conv-bf16": convolves("dnn_conv", "--precision=bf16", *WIDE, **SAME),
    "conv-f16": convolves("dnn_conv", "--grad=x", *WIDE, dtype="f16", strides=[2, 1]),
    "conv-windows": convolves(
        "ingot.gemm", "--precision=bf16 --dim=n=2..3", ("n", 10, 10, 16), (3, 3), 64
    ),
    "conv-groups": convolves(
        "dnn_conv", GRADIENTS, *WIDE, groups=4, strides=[2, 3], dilations=[2, 1], **SAME
    ),
    "conv-uneven": convolves("dnn_conv", GRADIENTS, *WIDE, pad_before=[0, 4], pad_after=[1, 4]),
    "conv-1d": convolves("dnn_conv", GRADIENTS, (2, 9, 3), (4,), 5, pad_before=[1], strides=[2]),
    "conv-3d": convolves("dnn_conv", GRADIENTS, (1, 4, 5, 6, 2), (2, 3, 2), 3),
    "conv-ranges": convolves(
        "dnn_conv", f"{GRADIENTS} --dim=n=1..2 --dim=h=3..6", ("n", "h", 5, 2), (3, 3), 3, **SAME
    ),
    "activations": Sample(activations, "dnn_activation", "--backend=cudnn --grad=x"),
    "misaligned": Sample(misaligned_floats, "dnn_conv", "--backend=cudnn --tf32", ROUNDED),
}
