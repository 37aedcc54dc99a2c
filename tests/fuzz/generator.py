"""Seeded, valid random graphs that favour trouble: shared values, views of live values, repeated
heads, heads that are inputs, sizes of 1 and odd sizes, mixed gradient requests, several devices."""

import math
import random
from dataclasses import dataclass, field

from tools.support.graphs import Graph

SIZES = [1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33]
GROUPS = ["a", "b", "c"]
#: The devices that a graph's groups may go to.
PLACEMENTS = {
    "cpu": ["cpu:0", "cpu:1", "cpu:2"],
    "cuda": ["cuda:0"],
    "split": ["cpu:0", "cuda:0", "cuda:1"],
}
BACKENDS = {
    "cpu": ["auto", "generated", "generated", "onednn"],
    "cuda": ["auto", "generated", "cublas", "cudnn"],
    "split": ["auto", "cudnn", "cublas", "onednn,cudnn"],
}


@dataclass
class Value:
    entry: list[int]
    shape: tuple[int, ...]


@dataclass
class Case:
    graph: Graph
    heads: list[list[int]]
    #: The shape of every value, by (node, output).
    shapes: dict[tuple[int, int], tuple[int, ...]]
    #: By variable: "weight", "input", "grad" or "grad-add".
    roles: dict[str, str]
    dtype: str
    flags: list[str] = field(default_factory=list)
    #: The values of some variables. The others get mild ones.
    arrays: dict = field(default_factory=dict)


class Generator:
    most_elements = 20_000

    def __init__(self, seed, placement):
        self.placement = placement
        self.random = random.Random(seed)
        self.graph = Graph()
        self.values = []
        self.shapes = {}
        self.roles = {}
        self.arrays = {}
        self.more_heads = []
        self.has_devices = self.chance(0.3) or placement == "split"
        self.has_gradients = self.chance(0.6)
        self.dtype = self.random.choice(["f32", "f32", "f64"])

    def chance(self, probability):
        return self.random.random() < probability

    def size(self):
        return self.random.choice(SIZES)

    def pick(self, suits=lambda value: True):
        """Usually a recent value, so that chains form; sometimes an old one, which stays live."""
        values = [value for value in self.values if suits(value)]
        return self.random.choice(values[-2:] if self.chance(0.6) else values) if values else None

    def axis(self, value):
        return self.random.randrange(len(value.shape))

    def fixed_axis(self, value):
        """One that a weight may run along, if there is any."""
        return self.axis(value)

    def count(self, shape):
        return math.prod(shape)

    def add(self, op, inputs, shape, outputs=1, /, **attributes):
        if self.has_devices and self.chance(0.4):
            attributes["__ctx_group__"] = self.random.choice(GROUPS)
        node = self.graph.op(op, *(value.entry for value in inputs), **attributes)[0]
        for output in range(outputs):
            value = Value([node, output, 0], tuple(shape))
            self.shapes[node, output] = value.shape
            if self.count(shape) <= self.most_elements and op != "null":
                self.values.append(value)
        return value

    def variable(self, shape, role=None, prefix="v"):
        name = f"{prefix}{len(self.graph.nodes)}"
        roles = ["input", "weight"] + ["grad", "grad", "grad-add"] * self.has_gradients
        self.roles[name] = role or self.random.choice(roles)
        return self.add("null", [], shape, name=name)

    def like(self, shape):
        found = self.pick(lambda value: value.shape == tuple(shape))
        return found if found and self.chance(0.8) else self.variable(shape)

    def new_input(self):
        shape = [self.size() for _ in range(self.random.choice([1, 2, 2, 3, 4, 4]))]
        if self.chance(0.3):
            shape[-1] = shape[0]
        while math.prod(shape) > self.most_elements // 4:
            shape[shape.index(max(shape))] //= 2
        self.values.append(self.variable(shape))

    def unary(self):
        x = self.pick()
        op, attributes = self.random.choice(
            [(name, {}) for name in ["relu", "tanh", "sigmoid", "softsign", "negative", "abs"]]
            + [(name, {}) for name in ["erf", "_copy", "BlockGrad"]]
            + [
                ("Activation", {"act_type": "softrelu"}),
                ("LeakyReLU", {"act_type": "elu"}),
                ("_mul_scalar", {"scalar": -0.75}),
                ("_plus_scalar", {"scalar": 0.3}),
                ("clip", {"a_min": -0.41, "a_max": 0.63}),
                ("Dropout", {"p": 0.3}),
            ]
        )
        self.add(op, [x], x.shape, **attributes)

    def binary(self):
        x = self.pick()
        other = self.like([1 if self.chance(0.15) else size for size in x.shape])
        op = self.random.choice(["add", "add", "sub", "mul"])
        self.add(f"broadcast_{op}", self.random.sample([x, other], 2), x.shape)

    def reshape(self):
        x = self.pick()
        count, shape = math.prod(x.shape), []
        for _ in range(self.random.randrange(4)):
            shape.append(self.random.choice([n for n in range(1, 34) if count % n == 0]))
            count //= shape[-1]
        self.add("Reshape", [x], (*shape, count), shape=(*shape, count))

    def transpose(self):
        x = self.pick()
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        self.add("transpose", [x], [x.shape[axis] for axis in order], axes=tuple(order))

    def slice(self):
        x = self.pick()
        begins = [self.random.randrange(size) if self.chance(0.4) else None for size in x.shape]
        steps = [self.random.choice([1, 1, 1, 1, 2, -1]) for _ in x.shape]
        shape = [len(range(n)[b::s]) for n, b, s in zip(x.shape, begins, steps, strict=True)]
        self.add(
            "slice", [x], shape, begin=tuple(begins), end=(None,) * len(steps), step=tuple(steps)
        )

    def split(self):
        x = self.pick()
        axis = self.axis(x)
        parts = self.random.choice([n for n in range(1, 5) if x.shape[axis] % n == 0])
        shape = with_size(x.shape, axis, x.shape[axis] // parts)
        self.add("SliceChannel", [x], shape, parts, axis=axis, num_outputs=parts)

    def concat(self):
        x = self.pick()
        axis = self.axis(x) if self.chance(0.5) else 0
        others = with_size(x.shape, axis, 0)
        parts = [x] + [
            self.pick(
                lambda value: len(value.shape) > axis and with_size(value.shape, axis, 0) == others
            )
            for _ in range(self.random.randint(1, 3))
        ]
        shape = with_size(x.shape, axis, sum(part.shape[axis] for part in parts))
        self.add("Concat", parts, shape, dim=axis, num_args=len(parts))

    def reduce(self):
        x = self.pick()
        axes = {self.axis(x), self.axis(x)}
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        op = self.random.choice(["sum", "mean", "mean", "max", "min"])
        if op in ("max", "min"):
            x = self.break_ties(x)
        self.add(op, [x], shape, axis=tuple(axes), keepdims=True)

    def break_ties(self, x):
        """Rounding decides which of two nearly equal values wins, and so where a gradient goes."""
        return (
            self.add("broadcast_add", [x, self.variable(x.shape)], x.shape)
            if self.has_gradients
            else x
        )

    def softmax(self):
        x = self.pick()
        self.add(self.random.choice(["softmax", "log_softmax"]), [x], x.shape, axis=self.axis(x))

    def norm(self):
        x = self.pick()
        if (axis := self.fixed_axis(x)) is None:
            return
        inputs = [x] + [self.variable([x.shape[axis]]) for _ in range(2)]
        if self.chance(0.4):
            self.add("LayerNorm", inputs, x.shape, axis=axis, eps=0.1)
            return
        role = self.random.choice(["weight", "weight", "input"])
        inputs += [
            self.variable([x.shape[axis]], role),
            self.variable([x.shape[axis]], "weight", "var"),
        ]
        self.add("BatchNorm", inputs, x.shape, axis=axis, eps=0.1, fix_gamma=self.chance(0.3))

    def dense(self):
        if not (x := self.pick(lambda value: isinstance(value.shape[-1], int))):
            return
        hidden = self.size()
        inputs = [x, self.like([hidden, x.shape[-1]]), self.like([hidden])]
        self.add(
            "FullyConnected", inputs, (*x.shape[:-1], hidden), num_hidden=hidden, flatten=False
        )

    def batch_dot(self):
        if x := self.pick(lambda value: len(value.shape) == 3):
            flip_a, flip_b = self.chance(0.5), self.chance(0.5)
            batch, rows, depth = (x.shape[0], x.shape[2], x.shape[1]) if flip_a else x.shape
            columns = rows if self.chance(0.5) else self.size()
            other = self.like([batch, columns, depth] if flip_b else [batch, depth, columns])
            self.add(
                "batch_dot",
                [x, other],
                (batch, rows, columns),
                transpose_a=flip_a,
                transpose_b=flip_b,
            )

    def image(self):
        return self.pick(lambda value: len(value.shape) == 4)

    def convolution(self):
        if not (x := self.image()):
            return
        batch, channels, *size = x.shape
        groups = self.random.choice([1, 1, 1, channels, 2 if channels % 2 == 0 else 1])
        features = groups * (self.size() if groups < 3 else self.random.choice([1, 1, 2]))
        is_plain = self.chance(0.4)
        plain_taps = self.random.choice([3, 3, 5])
        kernel = [plain_taps if is_plain else self.random.randint(1, 4) for _ in size]
        stride = [1 if is_plain else self.random.choice([1, 1, 2, 3]) for _ in size]
        dilate = [1 if is_plain else self.random.choice([1, 1, 2]) for _ in size]
        pad = [self.random.choice([0, 1, 1, 2]) for _ in size]
        spans = [d * (k - 1) + 1 - 2 * p for k, d, p in zip(kernel, dilate, pad, strict=True)]
        axes = list(zip(size, spans, stride, strict=True))
        if self.chance(0.25):
            op, weight = "Deconvolution", [channels, features // groups]
            result = [(n - 1) * s + span for n, span, s in axes]
        else:
            op, weight = "Convolution", [features, channels // groups]
            result = [(n - span) // s + 1 for n, span, s in axes]
        if min(result) > 0:
            inputs = [x, self.variable([*weight, *kernel]), self.like([features])]
            self.add(
                op,
                inputs,
                (batch, features, *result),
                kernel=kernel,
                stride=stride,
                dilate=dilate,
                pad=pad,
                num_filter=features,
                num_group=groups,
                no_bias=False,
            )

    def pooling(self):
        if not (x := self.image()):
            return
        kernel, stride = self.random.randint(2, 3), self.random.randint(1, 2)
        pad, is_full = self.random.randint(0, kernel - 2), self.chance(0.5)
        if min(x.shape[2:]) + 2 * pad > kernel - 1:
            size = [
                (n + 2 * pad - kernel + (stride - 1) * is_full) // stride + 1 for n in x.shape[2:]
            ]
            kind = self.random.choice(["max", "avg"])
            self.add(
                "Pooling",
                [self.break_ties(x) if kind == "max" else x],
                (*x.shape[:2], *size),
                kernel=[kernel] * 2,
                stride=[stride] * 2,
                pad=[pad] * 2,
                pool_type=kind,
                pooling_convention="full" if is_full else "valid",
                count_include_pad=self.chance(0.5),
            )

    def pad(self):
        if (x := self.image()) and min(x.shape[2:]) > 0:
            limits = [next(k for k in (3, 2, 1) if n > k - 1) for n in x.shape[2:]]
            widths = [0] * 4 + [self.random.randrange(n) for n in limits for _ in "ab"]
            shape = [n + widths[2 * i] + widths[2 * i + 1] for i, n in enumerate(x.shape)]
            mode = self.random.choice(["constant", "edge", "reflect"])
            self.add("Pad", [x], shape, mode=mode, pad_width=widths, constant_value=0.25)

    def take(self):
        x = self.pick()
        axis, count = self.axis(x), self.size()
        if not x.shape[axis] > 0:
            return
        indices = self.variable([count], "weight", "index")
        self.add("take", [x, indices], with_size(x.shape, axis, count), axis=axis)

    def loss(self):
        if x := self.pick(lambda value: len(value.shape) == 2 and isinstance(value.shape[0], int)):
            self.add("SoftmaxOutput", [x, self.variable(x.shape[:1], "weight", "index")], x.shape)

    def list_steps(self):
        steps = [self.unary] * 4 + [self.binary] * 6 + [self.convolution, self.concat] * 2
        steps += [self.new_input, self.reshape, self.transpose, self.slice, self.split, self.reduce]
        steps += [self.softmax, self.norm, self.dense, self.batch_dot, self.pooling, self.pad]
        return [*steps, self.take, self.loss]

    def generate(self):
        steps = self.list_steps()
        self.new_input()
        for _ in range(self.random.randint(1, 24)):
            self.random.choice(steps)()
        heads = [self.values[-1], *self.more_heads] + [
            self.random.choice(self.values) for _ in range(self.random.randrange(5))
        ]
        flags = [f"--backend={self.random.choice(BACKENDS[self.placement])}"]
        flags += [f"--threads={self.random.choice([1, 2, 3])}"]
        flags += [flag for flag in ["--no-fuse", "--no-reuse"] if self.chance(0.05)]
        flags += ["--training"] * self.chance(0.4)
        devices = PLACEMENTS[self.placement]
        if self.placement == "split":
            chosen = self.random.sample(devices, len(GROUPS))
        else:
            chosen = [self.random.choice(devices) for _ in GROUPS if self.has_devices]
        flags += [
            f"--device={group}={device}" for group, device in zip(GROUPS, chosen, strict=False)
        ]
        if self.placement != "cpu":
            flags += [f"--device={self.random.choice(devices)}", "--cuda-arch=sm_90"]
        heads = [head.entry for head in heads]
        return Case(self.graph, heads, self.shapes, self.roles, self.dtype, flags, self.arrays)


def with_size(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def generate(seed, placement="cpu"):
    return Generator(seed, placement).generate()
