"""Seeded chains of convolutions, products and changes of layout, at the sizes where Winograd's and
Strassen's algorithms, narrow groups and staged reductions come in."""

import json
import math
import os
import random
import subprocess

import numpy as np

from tools.support.graphs import Graph
from tools.support.seeds import check_written
from tools.support.tuning import write_tuning

#: For each layer, since the interpreter is slow.
MOST_PRODUCTS = 25e6


class Chain:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.graph, self.weights = Graph(), {}
        pick = self.random.choice
        size = [pick([7, 9, 12, 14, 17, 24, 31]) for _ in range(2)]
        self.shape = [pick([1, 1, 2]), pick([3, 16, 24, 32, 48, 64, 128, 256])]
        self.shape += pick([size, size, size, [math.prod(size)]])
        self.flags = [f"--shape=x={','.join(map(str, self.shape))}"]
        self.top = self.graph.variable("x")
        self.convolve()
        layers = [self.convolve, self.project, self.normalise, self.shuffle, self.widen, self.gate]
        for _ in range(self.random.randint(0, 3)):
            pick(layers)()

    def add(self, op, *others, **attributes):
        self.top = self.graph.op(op, self.top, *others, **attributes)

    def weight(self, *shape):
        name = f"w{len(self.weights)}"
        self.weights[name] = np.float32(
            self.numbers.normal(size=shape) / math.prod(shape[1:]) ** 0.5
        )
        return self.graph.variable(name)

    def convolve(self):
        pick = self.random.choice
        batch, channels, *size = self.shape
        width = pick([n for n in (1, 2, 4, 8, 12, 16, 24, *[channels] * 7) if channels % n == 0])
        groups = channels // width
        features = groups * (
            pick([width, width, 2 * width]) if groups > 1 else pick([20, 32, 64, 128])
        )
        same = self.random.random() < 0.6
        taps, stride, dilate = (
            [pick(options)] * len(size) if same else [pick(options) for _ in size]
            for options in (
                [1, 2, 3, 3, 3, 4, 5, 7, 11],
                [1, 1, 1, 2, 2, 3],
                [1, 1, 1, 1, 2, 5, 16],
            )
        )
        spans = [d * (k - 1) + 1 for k, d in zip(taps, dilate, strict=True)]
        pad = [pick([span // 2, span // 2, 0, span // 2 + 1]) for span in spans]
        axes = zip(size, pad, spans, stride, strict=True)
        result = [(n + 2 * p - span) // s + 1 for n, p, span, s in axes]
        work = batch * features * width * math.prod(taps) * math.prod(result)
        if min(result) < 1 or work > MOST_PRODUCTS:
            return self.convolve() if self.random.random() < 0.9 else self.add("negative")
        window = {"kernel": taps, "stride": stride, "dilate": dilate, "pad": pad}
        weights = self.weight(features, width, *taps), self.weight(features)
        self.add("Convolution", *weights, num_filter=features, num_group=groups, **window)
        self.shape = [batch, features, *result]
        return self.add(pick(["relu", "sigmoid", "_copy"]))

    def project(self):
        """Pixels become tokens, pass two products, and become pixels again."""
        batch, channels, *size = self.shape
        hidden = self.random.choice([96, 128, 192])
        if batch * math.prod(size) * hidden * channels > MOST_PRODUCTS:
            return
        self.add("Reshape", shape=(batch, channels, -1))
        self.add("transpose", axes=(0, 2, 1))
        for depth, width in (channels, hidden), (hidden, channels):
            self.add(
                "FullyConnected",
                self.weight(width, depth),
                num_hidden=width,
                no_bias=True,
                flatten=False,
            )
            self.add("softsign")
        self.add("transpose", axes=(0, 2, 1))
        self.add("Reshape", shape=self.shape)

    def divisor(self):
        return self.random.choice([n for n in (1, 2, 3, 4, 8) if self.shape[1] % n == 0])

    def normalise(self):
        self.add("Reshape", shape=(self.shape[0], self.divisor(), -1))
        self.add("broadcast_sub", self.graph.op("mean", self.top, axis=2, keepdims=True))
        spread = self.graph.op("max", self.graph.op("abs", self.top), axis=2, keepdims=True)
        self.add("broadcast_div", self.graph.op("_plus_scalar", spread, scalar=1))
        self.add("Reshape", shape=self.shape)

    def shuffle(self):
        self.add("Reshape", shape=(self.shape[0], self.divisor(), -1, *self.shape[2:]))
        self.add("SwapAxis", dim1=1, dim2=2)
        self.add("Reshape", shape=self.shape)

    def widen(self):
        kept = self.random.randint(1, self.shape[1])
        part = self.graph.op("slice_axis", self.top, axis=1, begin=0, end=kept)
        self.top = self.graph.op("Concat", part, self.graph.op("tanh", self.top), num_args=2)
        self.shape[1] += kept

    def gate(self):
        pixels = range(2, len(self.shape))
        self.add(
            "broadcast_mul", self.graph.op("mean", self.top, axis=tuple(pixels), keepdims=True)
        )

    def write(self, folder, flags):
        np.savez(folder / "w.npz", **self.weights)
        flags = [str(self.graph.save(folder / "g.json", self.top)), *self.flags, *flags]
        flags += [f"--params={folder}/w.npz"] * bool(self.weights)

        def inspect(*more):
            command = [os.environ["INGOT"], "inspect", *flags, *more]
            return json.loads(subprocess.check_output(command))

        # Only one decision changes, since that changes which others there are.
        offered = inspect("--decisions") if self.random.random() < 0.7 else {}
        if subjects := list(offered):
            subject = self.random.choice(subjects)
            chosen = {subject: self.random.choice(offered[subject])}
            flags.append(
                f"--tuning={write_tuning(folder / 't.json', chosen, inspect('--json')['cpu'])}"
            )
        return [*flags, f"--threads={self.random.choice([1, 3, 7])}"]


def check(seed, folder, *flags):
    return check_written(folder, lambda: Chain(seed).write(folder, flags), 3e-5)
