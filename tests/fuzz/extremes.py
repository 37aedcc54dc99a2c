"""Random graphs with masks, infinities, huge integers and empty axes.

A huge finite float makes most graphs ill-conditioned, so it stays inside steps that can bear it.
"""

import numpy as np

from tests.fuzz.generator import Generator, with_size

INTEGERS = {"i64": "int64", "i32": "int32", "i8": "int8", "u8": "uint8"}
FLOATS = {"f32": "float32", "f64": "float64"}


class ExtremeGenerator(Generator):
    def __init__(self, seed, placement):
        super().__init__(seed, placement)
        self.numbers = np.random.default_rng(seed)

    def given(self, array):
        """An input or a weight with these values."""
        value = self.variable(array.shape, self.random.choice(["input", "input", "weight"]))
        self.arrays[self.graph.nodes[value.entry[0]]["name"]] = array
        return value

    def apart(self, first, steps):
        """Takes `steps` from the value `first` alone, and returns their last value."""
        values, self.values = self.values, [first]
        for step in steps:
            step()
        last, self.values = self.values[-1], values
        return last

    def sprinkled(self, array, extremes):
        for extreme in self.random.sample(extremes, self.random.randint(1, 3)):
            array[self.numbers.random(array.shape) < 2 / max(array.size, 4)] = extreme
        return array

    def masked_softmax(self):
        x, known = self.pick(), len(self.values)
        axis = self.axis(x) if self.chance(0.3) else len(x.shape) - 1
        shape = [1 if i != axis and self.chance(0.3) else n for i, n in enumerate(x.shape)]
        whole_rows = self.numbers.random(with_size(shape, axis, 1)) < 0.3
        fill = self.random.choice([-1e9, -1e9, -1e30, np.finfo("f4").min, -np.inf])
        # In float64, -1e9 would keep half the digits of what is added to it.
        fill = min(fill, -1e30) if self.dtype == "f64" else fill
        mask = np.where(whole_rows | (self.numbers.random(shape) < 0.3), fill, 0)
        scores = self.add("tanh", [x], x.shape)
        scores = self.add("broadcast_add", [scores, self.given(mask.astype("f4"))], x.shape)
        scores = self.add("_mul_scalar", [scores], x.shape, scalar=self.random.uniform(0.05, 1))
        del self.values[known:]
        y = self.add("softmax", [scores], x.shape, axis=axis)
        if len(x.shape) == 3 and self.chance(0.7):
            other = self.like([x.shape[0], x.shape[2], columns := self.size()])
            self.add("batch_dot", [y, other], (*x.shape[:2], columns))

    def special_values(self):
        x = self.pick()
        array = self.sprinkled(
            self.numbers.uniform(-1, 1, x.shape).astype("f4"), [np.inf, -np.inf, np.nan, 0.0, -0.0]
        )
        op = self.random.choice(["add", "sub", "maximum", "minimum"])
        self.add(f"broadcast_{op}", self.random.sample([x, self.given(array)], 2), x.shape)

    def saturation(self):
        x = self.pick()
        huge = [sign * size for size in (20, 89, 105, 1e19, 3e38, 1e-39) for sign in (1, -1)]
        other = self.given(self.sprinkled(np.zeros(x.shape, "f4"), huge))
        total = self.add("broadcast_add", [x, other], x.shape)
        self.values = [value for value in self.values if value is not total]
        self.add(self.random.choice(["tanh", "sigmoid", "erf", "softsign"]), [total], x.shape)

    def empty(self):
        x, known = self.pick(), len(self.values)
        axis = self.axis(x)
        shape = with_size(x.shape, axis, 0)
        ends = with_size([None] * len(shape), axis, 0)
        nothing = self.add("slice", [x], shape, begin=ends, end=ends)
        nothing = self.apart(nothing, self.random.choices([self.unary, self.softmax], k=2))
        del self.values[known:]
        if self.chance(0.5):
            self.add("Concat", self.random.sample([x, nothing], 2), x.shape, dim=axis, num_args=2)
        else:
            self.add("sum", [nothing], with_size(shape, axis, 1), axis=axis, keepdims=True)

    def integer_input(self, shape, dtype):
        limits = np.iinfo(dtype)
        bound = 2 ** self.random.randint(1, limits.bits)
        array = self.numbers.integers(max(limits.min, -bound), min(limits.max, bound), shape, dtype)
        odd = [n for n in (-1, 2**24 + 1, 2**53 + 1, -(2**53) - 1) if limits.min < n < limits.max]
        return self.given(self.sprinkled(array, [limits.min, limits.max, 0, 1, *odd]))

    def integers(self):
        """Their results are exact, so any steps may follow each other."""
        dtype = self.random.choice(list(INTEGERS.values()))

        def binary():
            x = self.pick()
            other = self.integer_input([1 if self.chance(0.2) else n for n in x.shape], dtype)
            ops = ["add", "sub", "mul", "div", "mod", "maximum", "minimum", "greater", "equal"]
            self.add(
                f"broadcast_{self.random.choice(ops)}", self.random.sample([x, other], 2), x.shape
            )

        def along_an_axis():
            x = self.pick()
            axis, op = self.axis(x), self.random.choice(["sum", "prod", "max", "min", "sort"])
            if op == "sort":
                self.add(op, [x], x.shape, axis=axis, is_ascend=self.chance(0.5))
            else:
                self.add(op, [x], with_size(x.shape, axis, 1), axis=axis, keepdims=True)

        def scan():
            x = self.pick()
            self.add("cumsum", [x], x.shape, axis=self.axis(x), dtype=dtype)

        def round_trip():
            x = self.pick()
            through = self.random.choice([*INTEGERS.values(), *FLOATS.values()])
            self.add("Cast", [self.add("Cast", [x], x.shape, dtype=through)], x.shape, dtype=dtype)
            del self.values[-2:-1]

        steps = [binary] * 4 + [along_an_axis, scan, round_trip]
        steps += [self.reshape, self.transpose, self.slice, self.concat]
        first = self.integer_input(self.pick().shape, dtype)
        chosen = self.random.choices(steps, k=self.random.randint(1, 8))
        self.more_heads.append(self.apart(first, chosen))

    def list_steps(self):
        extreme = [self.masked_softmax, self.special_values, self.integers, self.empty]
        return super().list_steps() + extreme * 2 + [self.saturation]

    def generate(self):
        case = super().generate()
        # Winograd's algorithm spreads an infinity over its tile.
        case.flags.append("--strict-math")
        # oneDNN leaves padding out of a weight's gradient, where others multiply its zeros by NaN.
        if self.has_gradients:
            case.flags = [flag.replace("=onednn", "=auto") for flag in case.flags]
        return case
