"""Small networks and data, and `ingot train` on them."""

import csv
import json

import mxnet as mx
import numpy as np

from tests.e2e.support import ingot, normal, save


def mlp(hidden=24, classes=5, head=mx.sym.SoftmaxOutput, dropout=0):
    x = mx.sym.FullyConnected(mx.sym.Variable("data"), num_hidden=hidden, name="fc1")
    x = mx.sym.Activation(x, act_type="tanh", name="squash")
    x = mx.sym.Dropout(x, p=dropout, name="drop") if dropout else x
    x = mx.sym.FullyConnected(x, num_hidden=classes, name="fc2")
    return head(x, name="top") if head else x


def lenet():
    x = mx.sym.Variable("data")
    for i, width in enumerate([20, 50]):
        x = mx.sym.Convolution(x, kernel=(5, 5), num_filter=width, name=f"conv{i}")
        x = mx.sym.Pooling(mx.sym.tanh(x), kernel=(2, 2), stride=(2, 2), pool_type="max")
    x = mx.sym.tanh(mx.sym.FullyConnected(x, num_hidden=500, name="fc1"))
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=10, name="fc2"), name="top")


def normalised():
    x = mx.sym.Convolution(mx.sym.Variable("data"), kernel=(3, 3), num_filter=8, name="conv")
    x = mx.sym.Dropout(mx.sym.relu(mx.sym.BatchNorm(x, name="norm")), p=0.2)
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(x, num_hidden=5, name="fc"), name="top")


def samples(count, *shape, classes=5):
    """Each class is a direction, so there is something to learn."""
    data = normal(count, *(shape or [12]))
    return {"data": data, "label": data.reshape(count, -1)[:, :classes].argmax(1)}


def prepare(folder, symbol, data):
    """The arguments of `ingot train` but for its folder."""
    symbol.save(str(folder / "net-symbol.json"))
    return ["train", folder / "net-symbol.json", "--data", save(folder / "data.npz", data)]


def train(output, *arguments, **options):
    ingot(*arguments, "-o", output, **options)
    return load_weights(output)


def load_weights(folder):
    stored = mx.nd.load(str(folder / "weights.params"))
    return {name.split(":", 1)[1]: array.asnumpy() for name, array in stored.items()}


def read_log(folder):
    """By column, without the speed. An empty cell is None."""
    rows = list(csv.DictReader((folder / "log.csv").read_text().splitlines()))
    names = [name for name in rows[0] if name != "samples_per_second"]
    return {name: [float(row[name]) if row[name] else None for row in rows] for name in names}


def read_checkpoint(folder):
    """Its metadata, and the bytes of its arrays."""
    content = (folder / "checkpoint.safetensors").read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end])["__metadata__"], content[end:]


def assert_close(actual, expected, tolerance=1e-5):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, rtol=0, atol=tolerance, err_msg=name)
