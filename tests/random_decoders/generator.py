"""One layer of a decoder in Ingot JSON, with seeded choices of all that its kernels depend on."""

import random

import numpy as np

from tools.support.graphs import JsonGraph
from tools.support.seeds import check_written


class Decoder(JsonGraph):
    def __init__(self, seed):
        super().__init__()
        self.random, self.values = random.Random(seed), np.random.default_rng(seed)
        pick = self.random.choice
        self.batch, self.groups = pick([1, 1, 2]), pick([1, 2, 3])
        self.sharing, self.width = pick([1, 2, 3, 4, 7, 9]), pick([1, 6, 8, 20, 32, 40])
        self.features = pick([32, 48, 75])
        self.flags = [
            "--state=present_*=past_*",
            f"--dim=new={pick(['1', '3', '1..4', '1..20', '1|2..9', '6..13'])}",
            f"--dim=old=0..{pick([5, 40, 70])}",
            *pick([[], [], ["--last=y"]]),
        ]

    def project(self, x, depth, columns, may_round=False):
        """By float weights, or by codes in blocks."""
        bits, block = self.random.choice([0, 2, 4, 8]), self.random.choice([16, 32, 64])
        if bits == 0:
            weight = self.values.normal(size=(depth, columns)).astype("f") / depth**0.5
            return self.add("matmul", x, self.weight(weight))
        blocks = -(-depth // block)
        parts = [
            self.values.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8),
            (self.values.normal(size=(columns, blocks)) * 2 / 2**bits / depth**0.5).astype("f"),
            self.values.integers(0, 2**bits, (columns, blocks), np.uint8),
        ][: self.random.choice([2, 3])]
        x = self.add("pad", x, after=[0, blocks * block - depth])
        if may_round and self.random.random() < 0.7:
            x = self.add("round_blocks", x, block=block)
        weights = self.add("decode", *map(self.weight, parts), bits=bits)
        return self.add("matmul", x, weights, transpose_rhs=True)

    def heads(self, x, count):
        """Only the input is rounded, which is the same to the last bit for the interpreter."""
        flat = self.project(x, self.features, count * self.width, may_round=True)
        split = self.add("reshape", flat, shape=[self.batch, "new", count, self.width])
        return self.add("transpose", split, order=[0, 2, 1, 3])

    def cache(self, x, kind):
        past = self.input(f"past_{kind}", self.batch, self.groups, "old", self.width)
        all_ = self.add("concat", past, self.heads(x, self.groups), axis=2, name=f"present_{kind}")
        rest = ["old + new", self.width]
        all_ = self.add("reshape", all_, shape=[self.batch, self.groups, 1, *rest])
        all_ = self.add("broadcast", all_, shape=[self.batch, self.groups, self.sharing, *rest])
        return self.add("reshape", all_, shape=[self.batch, self.groups * self.sharing, *rest])

    def hide(self, scores):
        key = self.add("iota", shape=[1, "old + new"])
        own = self.add(
            "slice", self.add("iota", shape=["old + new", 1]), starts=["old", 0], sizes=["new", 1]
        )
        age = self.add("sub", own, key)
        # With a youngest age of 2, the first queries see no key at all.
        youngest, oldest = self.random.choice([(0, 999), (0, 0), (0, 5), (0, 19), (2, 30)])
        hidden = self.random.choice([-3e38, -1e4] if youngest else [-3e38, "-inf"])
        hidden = (
            self.add("log", self.add("constant", value=0, shape=[1]))
            if hidden == "-inf"
            else hidden
        )
        is_added = self.random.random() < 0.5 and hidden != -1e4
        value = self.add("constant", value=0, shape=[1]) if is_added else scores
        for predicate, bound in [("ge", youngest), ("le", oldest)]:
            value = self.add(
                "select", self.add("compare", age, bound, predicate=predicate), value, hidden
            )
        return self.add("add", scores, value) if is_added else value

    def generate(self):
        count = self.groups * self.sharing
        rows = f"{self.batch} * new"
        x = self.add(
            "reshape",
            self.input("x", self.batch, "new", self.features),
            shape=[rows, self.features],
        )
        scores = self.add("matmul", self.heads(x, count), self.cache(x, "k"), transpose_rhs=True)
        if self.random.random() < 0.3:
            scores = self.add("mul", self.add("tanh", self.add("div", scores, 5)), 5)
        if self.random.random() < 0.9:
            scores = self.hide(scores)
        mixed = self.add("matmul", self.add("softmax", scores), self.cache(x, "v"))
        mixed = self.add("transpose", mixed, order=[0, 2, 1, 3])
        mixed = self.add("reshape", mixed, shape=[rows, count * self.width])
        y = self.add("add", self.project(mixed, count * self.width, self.features), x)
        self.add("reshape", self.add("tanh", y), shape=[self.batch, "new", self.features], name="y")

    def write(self, folder):
        """The graph's file, and the flag for its weights."""
        self.generate()
        return self.save(folder, "y", "present_k", "present_v")


def check(seed, folder, *flags):
    decoder = Decoder(seed)
    return check_written(folder, lambda: [*decoder.write(folder), *decoder.flags, *flags], 1e-4)
