"""Variants hold one copy of the weights, and each gives the right numbers from it."""

import itertools
import json

import numpy as np
import pytest

from tests.e2e.onnx_models.models import write
from tests.e2e.support import ingot, inspect, normal, save
from tools.bench.networks import Network


def dense(*widths):
    net = Network(1, widths[0])
    for inputs, outputs in itertools.pairwise(widths):
        net.add("FullyConnected", net.weight(outputs, inputs), num_hidden=outputs, no_bias=True)
    return net


def convolution(op, channels, taps, **attributes):
    net = Network(1, channels)
    weight = net.weight(channels, channels // attributes.get("num_group", 1), taps, taps)
    geometry = {"kernel": (taps, taps), "pad": (taps // 2,) * 2, "num_filter": channels}
    net.add(op, weight, **geometry, no_bias=True, **attributes)
    return net


def images(channels, *sides):
    return [(1, channels, side, side) for side in sides]


#: Alone, the variants of each would pack its weights in different ways.
NETWORKS = {
    "streamed-and-tiled": (lambda: dense(768, 512, 100), [(n, 768) for n in (1, 2, 5, 16, 70)]),
    "sum-in-parts": (lambda: dense(2304, 96), [(n, 2304) for n in (1, 40)]),
    "sum-in-parts-or-whole": (lambda: dense(2304, 100), [(n, 2304) for n in (1, 40, 520)]),
    "winograd-or-direct": (lambda: convolution("Convolution", 96, 3), images(96, 1, 4, 7, 40)),
    "winograd-tiles": (lambda: convolution("Convolution", 64, 3), images(64, 6, 10, 24)),
    "windows-in-parts": (lambda: convolution("Convolution", 256, 3), images(256, 2, 5)),
    "groups": (lambda: convolution("Convolution", 160, 1, num_group=2), images(160, 1, 3, 9)),
    "transposed": (lambda: convolution("Deconvolution", 80, 3, stride=(2, 2)), images(80, 1, 6)),
}


def assert_shares_weights(folder, arguments, choices, compared=min):
    """Returns the artifact that has all the choices."""
    alone = [inspect(*arguments, choice)["weights_bytes"] for choice in choices]
    ingot("compile", *arguments, *choices, "-o", folder / "all")
    assert inspect(folder / "all")["weights_bytes"] <= 1.05 * compared(alone)
    return folder / "all"


def check_network(folder, name, *flags):
    make_network, shapes = NETWORKS[name]
    net = make_network()
    params = ["--params", save(folder / "w.npz", net.weights)]
    choices = [f"--shape=data={shape}" for shape in shapes]
    artifact = assert_shares_weights(
        folder, [net.save(folder / "g.json", net.top), *params, *flags], choices
    )
    assert "ok:" in ingot("check", artifact, *params)


@pytest.mark.parametrize("name", NETWORKS)
def test_one_packing(tmp_path, name):
    check_network(tmp_path, name)


@pytest.mark.parametrize(
    "name, flag",
    [
        ("streamed-and-tiled", "--cpu=x86-64"),
        ("streamed-and-tiled", "--weights=f16"),
        ("winograd-or-direct", "--cpu=x86-64"),
        ("winograd-or-direct", "--weights=f16"),
        ("sum-in-parts-or-whole", "--backend=onednn"),
    ],
)
def test_one_packing_with_other_flags(tmp_path, name, flag):
    check_network(tmp_path, name, flag)


def test_a_gpu_stores_a_weight_once_however_it_splits_the_sum(tmp_path):
    net = dense(512, 24)
    params = ["--params", save(tmp_path / "w.npz", net.weights)]
    arguments = [net.save(tmp_path / "g.json", net.top), *params, "--device=cuda:0"]
    choices = [f"--shape=data={rows},512" for rows in (1, 8)]
    artifact = assert_shares_weights(tmp_path, [*arguments, "--cuda-arch=sm_90"], choices)
    assert "ok:" in ingot("check", artifact, *params)


#: Its positions and its mask follow from the length alone.
ENCODER = """
net (float[n, 32] x) => (float[n, 32] y) <int64[1] zero = {0}, float low = {-1e4}> {
    n = Shape<end = 1>(x) rows = Slice(table, zero, n) placed = Add(x, rows)
    square = Concat<axis = 0>(n, n) all = Expand(low, square) one = Constant<value_int = 1>()
    mask = Trilu(all, one)
    q = MatMul(placed, wq) k = MatMul(placed, wk) v = MatMul(placed, wv) kt = Transpose(k)
    scores = MatMul(q, kt) masked = Add(scores, mask) p = Softmax(masked) y = MatMul(p, v)
}"""


def test_what_differs_between_many_lengths_is_not_stored_for_each(tmp_path):
    def write_encoder(seed):
        weights = {f"w{name}": normal(32, 32, seed=seed + ord(name)) / 6 for name in "qkv"}
        return write(tmp_path, ENCODER, table=normal(32, 32, seed=seed), **weights)

    model = write_encoder(0)
    lengths = [1, 2, 7, 16, 20, 25, 31, 32]
    choices = [f"--shape=x={n},32" for n in lengths]
    artifact = assert_shares_weights(tmp_path, [model], choices, compared=max)
    assert "ok:" in ingot("check", artifact, "--params", model)
    ingot("repack", artifact, "--params", write_encoder(1))
    assert "ok:" in ingot("check", artifact, "--params", model)


def test_equal_values_are_not_shared(tmp_path):
    """They may differ after `repack`."""
    nodes = [{"name": f"y{w}", "op": "matmul", "inputs": ["x", w]} for w in "ab"]
    graph = {"ingot": 1, "inputs": [{"name": "x"}], "weights": [{"name": w} for w in "ab"]}
    (tmp_path / "g.json").write_text(json.dumps(graph | {"nodes": nodes, "outputs": ["ya", "yb"]}))
    same = save(tmp_path / "same.npz", dict.fromkeys("ab", np.ones((32, 32), np.float32)))
    flags = ["--params", same, "--shape=x=1|40,32", "-o", tmp_path / "all"]
    ingot("compile", tmp_path / "g.json", *flags)
    params = ["--params", save(tmp_path / "w.npz", {w: normal(32, 32, seed=ord(w)) for w in "ab"})]
    ingot("repack", tmp_path / "all", *params)
    assert "ok:" in ingot("check", tmp_path / "all", *params)
