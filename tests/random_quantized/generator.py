"""Random quantised networks in Ingot JSON. Their sums are exact, and so must their results be."""

import json
import random

import numpy as np

from tools.support.seeds import check_written

RANGES = {"u8": (0, 255), "i8": (-128, 127)}
DTYPES = {"u8": np.uint8, "i8": np.int8, "f32": np.float32}


class Network:
    """Layers on a channels-last image, each followed by a `quantize` and a `dequantize`."""

    def __init__(self, seed, is_ranged=None):
        self.random, self.values = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.weights = [], {}
        self.is_ranged = self.random.random() < 0.4 if is_ranged is None else is_ranged
        self.channels = self.random.choice([1, 3, 4, 6, 16, 24])
        #: The batch, the height and the width of the latest image.
        self.sizes = [self.random.randint(1, 2), self.random.randint(1, 9), 11]
        self.sizes = ["n", "h", "w"] if self.is_ranged else self.sizes
        self.inputs = [{"name": "x", "shape": [*self.sizes, self.channels]}]
        layers = [self.conv, self.conv, self.depthwise, self.dense, self.residual, self.pool]
        self.top = self.round("x")
        for _ in range(self.random.randint(2, 4)):
            self.top = self.random.choice([*layers, self.branches, self.mix])(self.top)
            if self.random.random() < 0.3:
                self.top = self.activate(self.top)
        if self.random.random() < 0.3:
            self.top = self.spread(self.top)

    def add(self, op, *inputs, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs, "attributes": attributes})
        return name

    def weight(self, array, dtype):
        self.weights[name := f"w{len(self.weights)}"] = (np.asarray(array, DTYPES[dtype]), dtype)
        return name

    def round(self, x):
        """The zero point may be a weight, whose value no pass sees."""
        dtype = self.random.choice(list(RANGES))
        least, most = RANGES[dtype]
        zero = self.random.choice([least, least + 128, self.random.randint(least, most - 64)])
        scale = self.add("constant", value=self.random.uniform(0.01, 0.04))
        if self.random.random() < 0.2:
            zero = self.weight([zero], dtype)
        else:
            zero = self.add("constant", value=zero, dtype=dtype)
        return self.add("dequantize", self.add("quantize", x, scale, zero), scale, zero)

    def codes(self, *shape):
        """Some are small enough for `vpmaddubsw`, and some are the extremes that saturate it."""
        dtype = self.random.choice(["i8", "i8", "u8"])
        middle, count = RANGES[dtype][0] + 128, self.random.choice([1, shape[-1]])
        steps = self.random.choice([np.arange(-64, 65), np.arange(-128, 128), [-128, 127]])
        zero = self.add("constant", value=middle, dtype=dtype)
        if self.random.random() < 0.3:
            zero = self.weight(middle + self.values.integers(-9, 9, count), dtype)
        scale = self.values.uniform(0.5, 1.5, count) / 80 / np.prod(shape[:-1]) ** 0.5
        codes = self.weight(middle + self.values.choice(steps, shape), dtype)
        return self.add("dequantize", codes, self.weight(scale, "f32"), zero)

    def finish(self, sums, features):
        self.channels = features
        if self.random.random() < 0.7:
            sums = self.add("add", sums, self.weight(self.values.normal(0, 0.3, features), "f32"))
        if self.random.random() < 0.5:
            sums = self.add("relu", sums)
        if self.random.random() < 0.2:
            sums = self.add("min", sums, self.random.choice([1.5, 60]))
        return self.round(sums)

    def choose_features(self):
        return self.random.choice([1, 2, 7, 8, 16, 20, 48, 65])

    def conv(self, x, features=None, groups=None):
        """With `features`, the image keeps its size."""
        taps = [self.random.choice([1, 1, 2, 3, 5]) for _ in range(2)]
        strides = [1 if features else self.random.randint(1, 2) for _ in range(2)]
        dilations = [self.random.choice([1, 1, 2]) for _ in range(2)]
        spans = [(size - 1) * gap for size, gap in zip(taps, dilations, strict=True)]
        before = [self.random.randint(0, span) for span in spans]
        after = [span - part for span, part in zip(spans, before, strict=True)]
        if not groups:
            fitting = [each for each in (1, 1, 2, 3) if self.channels % each == 0]
            groups = 1 if features else self.random.choice(fitting)
        features = features or groups * self.choose_features()
        for axis, stride in enumerate(strides, 1):
            if stride == 2:
                size = self.sizes[axis]
                self.sizes[axis] = f"({size} + 1) / 2" if self.is_ranged else (size + 1) // 2
        window = {"strides": strides, "dilations": dilations, "groups": groups}
        codes = self.codes(*taps, self.channels // groups, features)
        sums = self.add("conv", x, codes, pad_before=before, pad_after=after, **window)
        return self.finish(sums, features)

    def depthwise(self, x):
        return self.conv(x, self.channels, self.channels)

    def spread(self, x):
        """A transposed convolution, whose scales run along the filter's channels."""
        groups = self.random.choice([1, 2]) if self.channels % 2 == 0 < self.channels - 2 else 1
        channels = self.random.choice([2, 7, 16])
        taps, stride = self.random.choice([(2, 2), (3, 2), (4, 2), (3, 1)])
        scales = self.values.uniform(0.001, 0.002, (self.random.choice([1, channels]), 1))
        codes = self.values.integers(-128, 128, (taps, taps, channels, self.channels))
        zero = self.add("constant", value=self.random.choice([0, 0, 3]), dtype="i8")
        weights = self.add("dequantize", self.weight(codes, "i8"), self.weight(scales, "f32"), zero)
        self.sizes[1:] = [f"({size}) * {stride}" for size in self.sizes[1:]]
        window = {"strides": [stride] * 2, "pad_before": [taps - stride] * 2, "groups": groups}
        shape = [*self.sizes, groups * channels]
        return self.finish(self.add("conv_transpose", x, weights, shape=shape, **window), shape[-1])

    def activate(self, x):
        """Hard swish, once or more. The longer chains become tables on every CPU."""
        for _ in range(self.random.randint(1, 3)):
            gate = self.add("min", self.add("relu", self.add("add", x, 3)), 6)
            gate = self.round(self.add("mul", gate, 0.17))
            x = self.round(self.add("mul", x, gate))
        return x

    def dense(self, x):
        features = self.choose_features()
        return self.finish(self.add("matmul", x, self.codes(self.channels, features)), features)

    def mix(self, x):
        """Both factors are activations, and the second sum runs along a size that may vary."""
        scores = self.round(self.add("mul", self.add("matmul", x, x, transpose_rhs=True), 0.1))
        return self.round(self.add("mul", self.add("matmul", scores, x), 0.2))

    def residual(self, x):
        channels = self.channels
        left = self.conv(x, channels)
        right = self.conv(x, channels) if self.random.random() < 0.4 else x
        return self.round(self.add("add", left, right))

    def branches(self, x):
        channels = self.channels
        left, self.channels = self.conv(x, 5), channels
        right, self.channels = self.conv(x, 12), 17
        return self.round(self.add("concat", left, right, axis=3))

    def pool(self, x):
        padding = {"before": [0, 1, 1, 0], "after": [0, 1, 1, 0]}
        padded = self.add("pad", x, fill=self.random.choice([0, -1e30]), **padding)
        windows = self.add("windows", padded, sizes=[1, 3, 3, 1])
        largest = self.add("reduce", windows, kind="max", axes=[4, 5, 6, 7])
        return self.round(self.add("reshape", largest, shape=[*self.sizes, self.channels]))

    def write(self, folder):
        """The graph's file, and the flags that it needs."""
        weights = [
            {"name": name, "shape": array.shape, "dtype": dtype}
            for name, (array, dtype) in self.weights.items()
        ]
        graph = {"ingot": 1, "inputs": self.inputs, "weights": weights, "nodes": self.nodes}
        (folder / "net.json").write_text(json.dumps(graph | {"outputs": [self.top]}))
        np.savez(folder / "net.npz", **{name: array for name, (array, _) in self.weights.items()})
        flags = ["--dim=n=1..2", "--dim=h=1..9", "--dim=w=1..19"] * self.is_ranged
        return [f"{folder}/net.json", *[f"--params={folder}/net.npz"] * bool(weights), *flags]


def check(seed, folder, *flags):
    network = Network(seed)
    return check_written(folder, lambda: [*network.write(folder), *flags], 1e-30)
