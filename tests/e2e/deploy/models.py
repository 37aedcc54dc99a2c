"""A small network with BatchNorm to fold and weights to pack, and its values by NumPy."""

import numpy as np

from tests.e2e.support import ingot, normal, save
from tools.support.graphs import Graph

SHAPE = "--shape=data=1|4,16,12,12"


def make_weights(seed=0):
    weights = {
        name: normal(32, seed=seed * 4 + i) for i, name in enumerate(["gamma", "beta", "mean"])
    }
    return weights | {
        "var": 1 + normal(32, seed=seed * 4 + 3) ** 2,
        "w": normal(32, 16, 3, 3, seed=seed) / 12,
        "v": normal(50, 3200, seed=seed) / 50,
    }


def predict(data, seed=0):
    w = {name: np.float64(value) for name, value in make_weights(seed).items()}
    windows = np.lib.stride_tricks.sliding_window_view(data, (3, 3), (2, 3))
    x = np.einsum("nchwij,fcij->nhwf", windows, w["w"], optimize=True)
    x = np.tanh((x - w["mean"]) / np.sqrt(w["var"] + 1e-3) * w["gamma"] + w["beta"])
    return x.transpose(0, 3, 1, 2).reshape(len(data), -1) @ w["v"].T


def assert_predicts(y, data, seed=0, tolerance=1e-4):
    np.testing.assert_allclose(y, predict(data, seed), atol=tolerance)


def write_sources(folder, seed=0):
    """The graph's file and the weights'."""
    g = Graph()
    x = g.op(
        "Convolution",
        g.variable("data"),
        g.variable("w"),
        kernel=(3, 3),
        num_filter=32,
        no_bias=True,
    )
    x = g.op("BatchNorm", x, *map(g.variable, ["gamma", "beta", "mean", "var"]), fix_gamma=False)
    y = g.op(
        "FullyConnected", g.op("tanh", x), g.variable("v"), name="y", num_hidden=50, no_bias=True
    )
    return g.save(folder / "net-symbol.json", y), save(folder / f"{seed}.npz", make_weights(seed))


def compile_net(folder, *flags, seed=0):
    graph, params = write_sources(folder, seed)
    ingot("compile", graph, "--params", params, SHAPE, *flags, "-o", folder / "net")
    return folder / "net"
