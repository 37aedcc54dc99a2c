"""A workload's graph as a PyTorch or JAX function. Inference gets BatchNorm folded."""

import ast
import json
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tools.bench.workloads import Array, Workload

BINARY = {
    "elemwise_add": operator.add,
    "broadcast_add": operator.add,
    "_plus_scalar": operator.add,
    "_minus_scalar": operator.sub,
    "elemwise_mul": operator.mul,
    "broadcast_mul": operator.mul,
    "_mul_scalar": operator.mul,
    "_div_scalar": operator.truediv,
}


@dataclass
class Layer:
    op: str
    #: The numbers of layers, or the names of variables.
    inputs: list[int | str]
    attributes: dict[str, Any]

    def pair(self, key: str, fallback: int) -> tuple[int, int]:
        return self.attributes.get(key) or (fallback, fallback)


def parse(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


class Translation:
    def __init__(self, workload: Workload) -> None:
        graph = json.loads(workload.graph.read_text())
        nodes = graph["nodes"]
        self.weights: dict[str, Array] = dict(np.load(workload.weights))
        self.heads: list[int] = [head[0] for head in graph["heads"]]
        self.layers: dict[int, Layer] = {}
        self.statistics: list[str] = []
        for number, node in enumerate(nodes):
            if node["op"] != "null":
                texts = node.get("param", {}) | node.get("attr", {}) | node.get("attrs", {})
                inputs = [
                    nodes[i]["name"] if nodes[i]["op"] == "null" else i for i, *_ in node["inputs"]
                ]
                self.layers[number] = Layer(
                    node["op"], inputs, {k: parse(v) for k, v in texts.items()}
                )
        for layer in list(self.layers.values()):
            if layer.op == "BatchNorm" and workload.trains:
                self.statistics += map(str, layer.inputs[3:])
            elif layer.op == "BatchNorm":
                self.fold(layer)
            elif layer.op == "RNN":
                self.split_parameters(layer)
        self.readers = Counter(source for layer in self.layers.values() for source in layer.inputs)
        self.weights = {name: array for name, array in self.weights.items() if self.readers[name]}

    def fold(self, norm: Layer) -> None:
        gamma, beta, mean, variance = (self.weights[str(name)] for name in norm.inputs[1:])
        scale = 1 if norm.attributes.get("fix_gamma", True) else gamma
        scale = scale / np.sqrt(variance + np.float32(norm.attributes.get("eps", 1e-3)))
        source = self.layers[int(norm.inputs[0])]
        assert source.op in ("Convolution", "FullyConnected")
        weight, *bias = (self.weights[str(name)] for name in source.inputs[1:])
        names = [f"{source.inputs[1]}_folded_{kind}" for kind in ("weight", "bias")]
        self.weights[names[0]] = (weight.T * scale).T.copy()
        self.weights[names[1]] = (sum(bias) - mean) * scale + beta
        source.inputs[1:] = names
        norm.op, norm.inputs = "identity", norm.inputs[:1]

    def split_parameters(self, lstm: Layer) -> None:
        """Into two matrices and two biases for each layer, all of one width."""
        name = lstm.inputs.pop(1)
        hidden, layers = lstm.attributes["state_size"], lstm.attributes["num_layers"]
        matrices, biases = np.split(self.weights[str(name)], [layers * 8 * hidden * hidden])
        by_layer = zip(
            matrices.reshape(layers, 2, -1, hidden), biases.reshape(layers, 2, -1), strict=True
        )
        for i, part in enumerate(part for pairs in by_layer for pair in pairs for part in pair):
            self.weights[f"{name}_{i}"] = part
            lstm.inputs.append(f"{name}_{i}")

    def run(self, apply: Callable[..., Any], weights: dict[str, Any], data: Any) -> list[Any]:
        """`apply(layer, *inputs)` does the layers that are not plain Python."""
        values: dict[int | str, Any] = dict([("data", data), *weights.items()])
        unread = dict(self.readers)
        for number, layer in self.layers.items():
            inputs, get = [values[source] for source in layer.inputs], layer.attributes.get
            x = inputs[0]
            for source in layer.inputs:
                unread[source] -= 1
                if not unread[source] and source not in self.heads:
                    del values[source]
            if layer.op in BINARY:
                y = BINARY[layer.op](x, inputs[1] if len(inputs) > 1 else get("scalar"))
            elif layer.op == "identity":
                y = x
            elif layer.op == "Flatten":
                y = x.reshape(x.shape[0], -1)
            elif layer.op == "slice_axis":
                y = x[
                    (slice(None),) * layer.attributes["axis"] + (slice(get("begin"), get("end")),)
                ]
            elif layer.op in ("_maximum_scalar", "_minimum_scalar", "clip"):
                least = get("scalar") if layer.op == "_maximum_scalar" else get("a_min")
                y = x.clip(least, get("scalar") if layer.op == "_minimum_scalar" else get("a_max"))
            else:
                y = apply(layer, *inputs)
            values[number] = y
        return [values[head] for head in self.heads]


def apply_torch(layer: Layer, x: Any, *others: Any) -> Any:
    import torch
    import torch.nn.functional as f

    get = layer.attributes.get
    stride, pad = layer.pair("stride", 1), layer.pair("pad", 0)
    match layer.op:
        case "Convolution":
            return f.conv2d(x, *others, stride=stride, padding=pad, groups=get("num_group", 1))
        case "FullyConnected":
            return f.linear(x.flatten(1), *others)
        case "Activation" if get("act_type") == "relu":
            return f.relu(x)
        case "LeakyReLU" if get("act_type") == "prelu":
            return f.prelu(x, *others)
        case "Pooling" if get("global_pool") and get("pool_type") == "avg":
            return f.adaptive_avg_pool2d(x, 1)
        case "Pooling" if get("pool_type") == "max":
            return f.max_pool2d(
                x, get("kernel"), stride, pad, ceil_mode=get("pooling_convention") == "full"
            )
        case "softmax" | "SoftmaxActivation":
            return f.softmax(x, get("axis", 1))
        case "RNN":
            # With biases, and no dropout, training, second direction or leading batch.
            settings = True, get("num_layers"), 0.0, False, False, False
            return torch.lstm(x, others[:2], others[2:], *settings)[0]
        case "LayerNorm":
            return f.layer_norm(x, others[0].shape, *others)
        case "L2Normalization":
            return x / ((x * x).sum(1, keepdim=True) + get("eps", 1e-10)).sqrt()
        case "tanh":
            return x.tanh()
    raise NotImplementedError(layer)


def run_jax_lstm(x: Any, hidden: Any, cell: Any, *parameters: Any) -> Any:
    import jax
    import jax.numpy as jnp

    def run_layer(x: Any, state: Any, weight: Any, recurrent: Any, *biases: Any) -> Any:
        def step(state: Any, from_input: Any) -> Any:
            admit, keep, fresh, show = jnp.split(from_input + state[0] @ recurrent.T, 4, axis=-1)
            cell = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(fresh)
            hidden = jax.nn.sigmoid(show) * jnp.tanh(cell)
            return (hidden, cell), hidden

        return jax.lax.scan(step, state, x @ weight.T + sum(biases))[1]

    for i, state in enumerate(zip(hidden, cell, strict=True)):
        x = run_layer(x, state, *parameters[4 * i : 4 * i + 4])
    return x


def apply_jax(layer: Layer, x: Any, *others: Any) -> Any:
    """Windows work channels-last; XLA cancels the transposes between them."""
    import jax
    import jax.numpy as jnp

    get = layer.attributes.get
    stride, pad = layer.pair("stride", 1), [(width, width) for width in layer.pair("pad", 0)]
    match layer.op:
        case "Convolution":
            y = jax.lax.conv_general_dilated(
                x.transpose(0, 2, 3, 1),
                others[0],
                stride,
                pad,
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
                feature_group_count=get("num_group", 1),
            )
            return sum(others[1:], y).transpose(0, 3, 1, 2)
        case "FullyConnected":
            return sum(others[1:], x.reshape(x.shape[0], -1) @ others[0].T)
        case "Activation" if get("act_type") == "relu":
            return jax.nn.relu(x)
        case "LeakyReLU" if get("act_type") == "prelu":
            return jnp.where(x > 0, x, x * others[0][:, None, None])
        case "Pooling" if get("global_pool") and get("pool_type") == "avg":
            return x.mean((2, 3), keepdims=True)
        case "Pooling" if get("pool_type") == "max":
            kernel = layer.attributes["kernel"]
            if get("pooling_convention") == "full":
                axes = zip(x.shape[2:], kernel, stride, pad, strict=True)
                pad = [(p, p + (k - n - 2 * p) % s) for n, k, s, (p, _) in axes]
            y = jax.lax.reduce_window(
                x.transpose(0, 2, 3, 1),
                -np.inf,
                jax.lax.max,
                (1, *kernel, 1),
                (1, *stride, 1),
                [(0, 0), *pad, (0, 0)],
            )
            return y.transpose(0, 3, 1, 2)
        case "RNN":
            return run_jax_lstm(x, *others)
        case "softmax" | "SoftmaxActivation":
            return jax.nn.softmax(x, get("axis", 1))
        case "L2Normalization":
            return x / jnp.sqrt((x * x).sum(1, keepdims=True) + get("eps", 1e-10))
        case "tanh":
            return jnp.tanh(x)
    raise NotImplementedError(layer)
