"""Random graphs whose inputs have ranges. `ingot check` picks the sizes to try."""

import math

import numpy as np

from tests.fuzz.generator import Generator, with_size

RANGES = [(0, 9), (0, 35), (1, 2), (1, 7), (1, 18), (1, 40), (1, 70), (2, 33), (3, 20), (8, 37)]


class Varying:
    """A size, as its value for each choice of the dimensions. It compares as its least value."""

    def __init__(self, values, name=None):
        self.values, self.name = values, name

    @staticmethod
    def of(values):
        return int(values.flat[0]) if np.all(values == values.flat[0]) else Varying(values)

    def __add__(self, other):
        return Varying.of(self.values + values_of(other))

    def __mul__(self, other):
        return Varying.of(self.values * values_of(other))

    def __sub__(self, other):
        return self + other * -1

    def __floordiv__(self, number):
        return Varying.of(self.values // number)

    def __eq__(self, other):
        return bool(np.all(self.values == values_of(other)))

    def __lt__(self, other):
        return least(self) < least(other)

    def __gt__(self, other):
        return least(self) > least(other)

    def __str__(self):
        return self.name

    __radd__, __rmul__, __hash__ = __add__, __mul__, None


def values_of(size):
    return size.values if isinstance(size, Varying) else np.array(size)


def least(size):
    return int(values_of(size).min())


def is_fixed(*sizes):
    return not any(isinstance(size, Varying) for size in sizes)


class RangeGenerator(Generator):
    def __init__(self, seed, placement):
        super().__init__(seed, placement)
        self.ranges = {name: self.random.choice(RANGES) for name in "mn"}
        m, n = np.meshgrid(*(np.arange(low, high + 1) for low, high in self.ranges.values()))
        self.dimensions = [Varying(m, "m"), Varying(n, "n")]

    def count(self, shape):
        return int(values_of(math.prod(shape)).max())

    def any_size(self):
        return self.random.choice(self.dimensions) if self.chance(0.5) else self.size()

    def variable(self, shape, role=None, prefix="v"):
        """Of the sizes that vary, an input can only have the dimensions themselves."""
        if is_fixed(*shape):
            return super().variable(shape, role, prefix)
        shape = [
            size if is_fixed(size) else next((d for d in self.dimensions if d == size), 1)
            for size in shape
        ]
        return super().variable(
            shape, self.random.choice(["input", "grad"][: 1 + self.has_gradients])
        )

    def new_input(self):
        shape = [self.any_size() for _ in range(self.random.choice([1, 2, 2, 3, 3, 4, 4, 4]))]
        if len(shape) == 4:
            shape[1] = self.size()
        while self.count(shape) > self.most_elements // 2:
            shape[self.random.randrange(len(shape))] = self.random.choice([1, 2, 3])
        self.values.append(self.variable(shape))

    def reshape(self):
        """Joins two axes, or splits one."""
        x = self.pick()
        axis = self.axis(x)
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        parts = self.random.choice([n for n in range(1, 9) if size // n * n == size])
        if after and self.chance(0.6):
            codes, shape = (-3,), (*before, size * after[0], *after[1:])
        elif len(x.shape) < 5 and size > 0:
            codes, shape = (-4, -1, parts), (*before, size // parts, parts, *after)
        else:
            return
        self.add("Reshape", [x], shape, shape=(0,) * axis + codes + (-2,))

    def slice(self):
        x = self.pick()
        begins, steps, shape = [], [], []
        for size in x.shape:
            begin = self.random.randrange(least(size)) if size > 0 and self.chance(0.4) else None
            step = self.random.choice([1, 1, 1, 1, 2, -1])
            if step < 0:
                shape.append(size if begin is None else begin + 1)
            else:
                shape.append((size - (begin or 0) + step - 1) // step)
            begins.append(begin)
            steps.append(step)
        ends = (None,) * len(steps)
        self.add("slice", [x], shape, begin=tuple(begins), end=ends, step=tuple(steps))

    def split(self):
        x = self.pick()
        axis = self.axis(x)
        size = x.shape[axis]
        parts = self.random.choice([n for n in range(1, 5) if size // n * n == size])
        shape = with_size(x.shape, axis, size // parts)
        self.add("SliceChannel", [x], shape, parts, axis=axis, num_outputs=parts)

    def fixed_axis(self, value):
        axes = [axis for axis, size in enumerate(value.shape) if is_fixed(size)]
        return self.random.choice(axes) if axes else None

    def batch_dot(self):
        """Of a value with itself, which gives every size of a product a chance to vary."""
        if x := self.pick(lambda value: len(value.shape) == 3):
            flips = self.chance(0.5)
            other = self.pick(lambda value: value.shape == x.shape)
            side = x.shape[2 if flips else 1]
            shape = (x.shape[0], side, side)
            self.add("batch_dot", [x, other], shape, transpose_a=flips, transpose_b=not flips)

    def attention(self):
        batch, queries, keys = self.random.choice([1, 2, self.any_size()]), *self.dimensions
        queries, keys = self.random.choice(
            [(queries, keys), (keys, keys), (7, keys), (queries, 19)]
        )
        width, mixed = self.random.choice([4, 8, 16]), self.size()
        if self.count((batch, queries + 16, keys + 16)) > self.most_elements:
            return
        operands = [self.like((batch, rows, width)) for rows in (queries, keys)]
        scores = self.add("batch_dot", operands, (batch, queries, keys), transpose_b=True)
        scores = self.add("broadcast_add", [scores, self.like((batch, 1, keys))], scores.shape)
        weights = self.add("softmax", [scores], scores.shape, axis=2)
        self.add("batch_dot", [weights, self.like((batch, keys, mixed))], (batch, queries, mixed))

    def ordering(self):
        x = self.pick()
        if self.chance(0.5):
            self.add("_np_cumsum", [x], x.shape, axis=self.axis(x))
        elif not self.has_gradients:
            self.add("sort", [x], x.shape, axis=self.axis(x), is_ascend=self.chance(0.5))

    def image(self):
        return self.pick(lambda value: len(value.shape) == 4 and is_fixed(value.shape[1]))

    def list_steps(self):
        return [*super().list_steps(), self.attention, self.ordering, self.convolution]

    def generate(self):
        case = super().generate()
        case.flags += [f"--dim={name}={low}..{high}" for name, (low, high) in self.ranges.items()]
        return case
