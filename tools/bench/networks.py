"""Standard networks as MXNet graphs, with seeded weights."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.support.graphs import Entry, Graph


class Network(Graph):
    """A chain of layers: each method reads `self.top` and replaces it."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.shape = shape
        self.channels = shape[1]
        self.top = self.variable("data")
        self.weights: dict[str, NDArray[Any]] = {}
        self.random = np.random.default_rng(0)

    def weight(self, *shape: int, mean: float = 0, spread: float = 0.1) -> Entry:
        name = f"w{len(self.weights)}"
        self.weights[name] = self.random.standard_normal(shape, np.float32) * np.float32(
            spread
        ) + np.float32(mean)
        return self.variable(name)

    def add(self, op: str, *others: Entry, **attributes: Any) -> Entry:
        self.top = self.op(op, self.top, *others, **attributes)
        return self.top

    def conv(
        self,
        features: int,
        size: int,
        stride: int = 1,
        groups: int = 1,
        pad: int | None = None,
        normalised: bool = False,
    ) -> None:
        depth, pad = self.channels // groups, size // 2 if pad is None else pad
        inputs = [self.weight(features, depth, size, size, spread=(2 / depth) ** 0.5 / size)]
        inputs += [] if normalised else [self.weight(features)]
        self.add(
            "Convolution",
            *inputs,
            kernel=(size, size),
            stride=(stride, stride),
            pad=(pad, pad),
            num_filter=features,
            num_group=groups,
            no_bias=normalised,
        )
        self.channels = features
        if normalised:
            statistics = [self.weight(features, mean=mean) for mean in (1, 0, 0, 2)]
            self.add("BatchNorm", *statistics, eps=1e-5, fix_gamma=False)

    def relu(self) -> None:
        self.add("Activation", act_type="relu")

    def max_pool(self, size: int, pad: int = 0) -> None:
        self.add("Pooling", kernel=(size, size), stride=(2, 2), pad=(pad, pad), pool_type="max")

    def dense(self, *widths: int) -> None:
        """From the first width to the last, with ReLU between the layers."""
        for i in range(1, len(widths)):
            if i > 1:
                self.relu()
            weight = self.weight(widths[i], widths[i - 1], spread=(2 / widths[i - 1]) ** 0.5)
            self.add("FullyConnected", weight, self.weight(widths[i]), num_hidden=widths[i])

    def classify(self, classes: int = 1000) -> None:
        self.add("Pooling", kernel=(1, 1), pool_type="avg", global_pool=True)
        self.dense(self.channels, classes)


def resnet(blocks: tuple[int, ...], batch: int) -> Network:
    """With the stride on the 3x3 convolution, as in torchvision."""
    net = Network(batch, 3, 224, 224)
    net.conv(64, 7, 2, normalised=True)
    net.relu()
    net.max_pool(3, pad=1)
    for stage, count in enumerate(blocks):
        for block in range(count):
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            start = net.top, net.channels
            if block == 0:
                net.conv(4 * width, 1, stride, normalised=True)
            shortcut = net.top
            net.top, net.channels = start
            net.conv(width, 1, normalised=True)
            net.relu()
            net.conv(width, 3, stride, normalised=True)
            net.relu()
            net.conv(4 * width, 1, normalised=True)
            net.add("elemwise_add", shortcut)
            net.relu()
    net.classify()
    return net


def resnet20() -> Network:
    """For CIFAR, with projections where the size halves, as in GluonCV."""
    net = Network(32, 3, 32, 32)
    net.conv(16, 3, normalised=True)
    net.relu()
    for stage, block in itertools.product(range(3), repeat=2):
        width, stride = 16 << stage, 2 if stage > 0 and block == 0 else 1
        start = net.top, net.channels
        if stride > 1:
            net.conv(width, 1, stride, normalised=True)
        shortcut = net.top
        net.top, net.channels = start
        net.conv(width, 3, stride, normalised=True)
        net.relu()
        net.conv(width, 3, normalised=True)
        net.add("elemwise_add", shortcut)
        net.relu()
    net.classify(10)
    return net


def digits_mlp() -> Network:
    net = Network(64, 784)
    net.dense(784, 512, 512, 10)
    return net


def vgg16() -> Network:
    net = Network(1, 3, 224, 224)
    for width, count in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]:
        for _ in range(count):
            net.conv(width, 3)
            net.relu()
        net.max_pool(2)
    net.dense(512 * 7 * 7, 4096, 4096, 1000)
    return net


def mobilenet_v2() -> Network:
    net = Network(1, 3, 224, 224)

    def clipped(features: int, size: int, stride: int = 1, groups: int = 1) -> None:
        net.conv(features, size, stride, groups, normalised=True)
        net.add("clip", a_min=0, a_max=6)

    clipped(32, 3, 2)
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for stage, (width, count, stride) in enumerate(stages):
        for block in range(count):
            shortcut = net.top
            if stage > 0:
                clipped(6 * net.channels, 1)
            clipped(net.channels, 3, stride if block == 0 else 1, net.channels)
            net.conv(width, 1, normalised=True)
            if block > 0:
                net.add("elemwise_add", shortcut)
    clipped(1280, 1)
    net.classify()
    return net


def alexnet() -> Network:
    net = Network(1, 3, 224, 224)
    layers = [(64, 11, True), (192, 5, True), (384, 3, False), (256, 3, False), (256, 3, True)]
    for width, size, pools in layers:
        net.conv(width, size, stride=4 if size == 11 else 1, pad=min(size // 2, 2))
        net.relu()
        if pools:
            net.max_pool(3)
    net.dense(256 * 6 * 6, 4096, 4096, 1000)
    return net


def wide_convolution() -> Network:
    net = Network(1, 256, 200, 233)
    net.conv(256, 3)
    net.relu()
    return net


def gelu_chain() -> Network:
    """gelu(x * a + b) + x, in the tanh form."""
    net = Network(4096, 1024)
    x = net.top
    net.add("broadcast_mul", net.weight(1, 1024, mean=1))
    u = net.add("broadcast_add", net.weight(1, 1024))
    net.add("elemwise_mul", u)
    net.add("elemwise_mul", u)
    net.add("_mul_scalar", scalar=0.044715)
    net.add("elemwise_add", u)
    net.add("_mul_scalar", scalar=0.7978845608)
    net.add("tanh")
    net.add("_plus_scalar", scalar=1)
    net.add("elemwise_mul", u)
    net.add("_mul_scalar", scalar=0.5)
    net.add("elemwise_add", x)
    return net


def lstm() -> Network:
    steps, hidden, layers = 35, 256, 2
    net = Network(steps, 1, hidden)
    weight = net.weight(layers * 8 * hidden * (hidden + 1), spread=hidden**-0.5)
    states = [net.weight(layers, 1, hidden, spread=0) for _ in ("hidden", "cell")]
    net.add("RNN", weight, *states, mode="lstm", state_size=hidden, num_layers=layers)
    return net


def small_mlp() -> Network:
    net = Network(1, 64)
    net.dense(64, 128, 128, 10)
    return net
