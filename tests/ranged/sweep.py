"""Compiles a graph with ranges in place of its sizes, and compares it with fixed compiles."""

import json
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tests.e2e.support import attempt, ingot, inspect, normal, run, save, shape_flags

#: How many other sizes a graph is run at.
RUNS = 3


@dataclass
class Subject:
    name: str
    graph: Path
    #: Its variables, and perhaps gradients, at its own size.
    arrays: dict
    flags: list[str]
    #: Results at that size, by name or as `output.<i>`. Without them a fixed compile gives them.
    expected: dict | None = None
    tolerances: tuple[float, float] = (1e-4, 1e-5)

    def variables(self):
        names = {node["name"] for node in json.loads(self.graph.read_text())["nodes"]}
        return {name: array for name, array in self.arrays.items() if name in names}


@dataclass
class Verdict:
    #: The `--shape` of each variable; none if no axis could take a range.
    shapes: dict | None = None
    #: Why the first axis that could not was refused.
    refusal: str = ""
    other_sizes: int = 0
    #: Sizes that a fixed compile takes, and a run refused.
    stricter: list = field(default_factory=list)


def from_case(case):
    return Subject(
        case.name, case.graph, case.inputs(), case.flags(), case.expected(), case.tolerances()
    )


def from_sample(sample, folder):
    flags = [f"--grad={name}" for name in sample.differentiated()]
    flags += ["--training"] * sample.training
    name = f"{sample.op} {sample.attributes}"
    return Subject(name, sample.save(folder / "sample.json"), sample.arrays(), flags)


def resize(array, shape):
    """Repeats its values, so that indices and labels stay valid."""
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size) % max(array.shape[axis], 1), axis)
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        array = array * (1 - np.abs(normal(*shape)).clip(0, 2) / 50).astype(array.dtype)
    return array


class Sweep:
    """Axes of one size share a dimension, named after that size."""

    def __init__(self, subject, folder, least=1, converts=False):
        self.subject, self.folder, self.least, self.converts = subject, folder, least, converts
        self.variables = subject.variables()
        self.types = [f"--dtype={name}={array.dtype}" for name, array in self.variables.items()]
        self.verdict = Verdict()

    def range_flags(self, shapes):
        sizes = sorted({int(size[1:]) for size in names_in(shapes)})
        ranges = [f"--dim=d{size}={self.least}..{2 * size + 3}" for size in sizes]
        return [*shape_flags(shapes), *ranges, *self.types]

    def imports(self, flags):
        done = attempt("compile", self.subject.graph, *flags, *self.subject.flags, "--emit=infer")
        assert done.returncode in (0, 1) and "' op " not in done.stderr, done.stderr
        return done.returncode == 0, done.stderr

    def choose_shapes(self):
        """As many ranges as the graph takes, leaving out sizes, then variables, then axes."""

        def opened(shapes, size, names, only=None):
            return {
                name: [
                    f"d{size}" if each == size and name in names and only in (None, axis) else each
                    for axis, each in enumerate(shape)
                ]
                for name, shape in shapes.items()
            }

        def takes(shapes):
            for name, shape in shapes.items():
                if f"--grad-add={name}" in self.subject.flags and names_in({name: shape}):
                    self.verdict.refusal = f"grad.{name} is state, whose sizes cannot vary"
                    return False
            is_taken, problem = self.imports(self.range_flags(shapes))
            assert is_taken or "node '" in problem, problem
            self.verdict.refusal = self.verdict.refusal or problem
            return is_taken

        shapes = whole = {name: array.shape for name, array in self.variables.items()}
        sizes = sorted({size for shape in shapes.values() for size in shape if size > 1})
        for size in sizes:
            whole = opened(whole, size, shapes)
        if sizes and takes(whole):
            return whole
        data = next(iter(shapes.values()), ())
        alike = [name for name, shape in shapes.items() if shape == data]
        for size in sizes:
            choices = [opened(shapes, size, shapes), opened(shapes, size, alike)]
            choices += [opened(shapes, size, alike, i) for i, n in enumerate(data) if n == size]
            shapes = next(filter(takes, choices), shapes)
        return shapes if names_in(shapes) else None

    def compile(self, shapes):
        graph, flags = self.subject.graph, self.range_flags(shapes)
        if self.converts:
            has_labels = re.search(r'"op": "\w*(Output|Softmax)"', graph.read_text())
            is_training = "--training" in self.subject.flags or has_labels
            converted = self.folder / "converted.json"
            ingot("convert", graph, *flags, *["--training"] * bool(is_training), "-o", converted)
            mode = json.loads(converted.read_text()).get("mode")
            graph, flags = converted, ["--training"] * (mode == "training")
        ingot("compile", graph, *flags, *self.subject.flags, "-o", self.folder / "ranged")

    def list_other_shapes(self, shapes):
        own = {name: int(name[1:]) for name in sorted(names_in(shapes))}
        chooser = random.Random(self.subject.name)
        choices = [
            dict.fromkeys(own, self.least),
            {name: 2 * size + 3 for name, size in own.items()},
            {name: chooser.randint(2, 2 * size + 2) for name, size in own.items()},
            {name: 2 * size for name, size in own.items()},
            *(
                own | {name: f(own[name])}
                for name in own
                for f in [lambda n: n + 1, lambda n: 2 * n]
            ),
        ]
        for i, sizes in enumerate(choices):
            if sizes != own and sizes not in choices[:i]:
                yield {
                    name: [sizes.get(size, size) for size in shape]
                    for name, shape in shapes.items()
                }

    def run_fixed(self, arrays):
        """Also makes up the gradients that the graph takes."""
        shapes = shape_flags({name: array.shape for name, array in arrays.items()})
        fixed = self.folder / "fixed"
        ingot("compile", self.subject.graph, *shapes, *self.types, *self.subject.flags, "-o", fixed)
        # With a range a head may take a gradient that it does not at some one size.
        for i, port in enumerate(inspect(fixed)["outputs"]):
            name = port["name"] if port["name"].startswith("grad.") else f"head_grad.{i}"
            if port["dtype"].startswith("f"):
                arrays[name] = normal(*port["shape"]).astype(f"float{port['dtype'][1:]}")
        return run(self.folder, fixed, arrays)

    def run_ranged(self, arrays):
        """The results, or what the run says of its sizes."""
        files = [
            "--inputs",
            save(self.folder / "in.npz", arrays),
            "--outputs",
            self.folder / "o.npz",
        ]
        done = attempt("run", self.folder / "ranged", *files)
        assert done.returncode in (0, 1), done.stderr
        return done.stderr if done.returncode else dict(np.load(self.folder / "o.npz"))

    def compare(self, actual, expected, arrays):
        where = f" at { ({name: array.shape for name, array in arrays.items()}) }"
        assert isinstance(actual, dict), actual + where
        actual |= {f"output.{i}": array for i, array in enumerate(actual.values())}
        relative, absolute = self.subject.tolerances
        for name, array in expected.items():
            assert (actual[name].shape, actual[name].dtype) == (array.shape, array.dtype), where
            # Sums are in another order, so their error follows the largest terms.
            scale = np.abs(array[np.isfinite(array)], dtype=float).max(initial=1)
            scale = 1 if expected is self.subject.expected else scale
            np.testing.assert_allclose(
                actual[name], array, relative, absolute * scale, err_msg=name + where
            )

    def check_size(self, shapes):
        arrays = {name: resize(self.variables[name], shape) for name, shape in shapes.items()}
        if not self.imports([*shape_flags(shapes), *self.types])[0]:
            # With an empty axis, a run may still give what a fixed compile refuses.
            is_empty = any(0 in shape for shape in shapes.values())
            assert is_empty or isinstance(self.run_ranged(arrays), str), f"it runs at {shapes}"
            return
        expected, actual = self.run_fixed(arrays), self.run_ranged(arrays)
        if isinstance(actual, str):
            self.verdict.stricter.append(actual.strip())
        else:
            self.compare(actual, expected, arrays)
            self.verdict.other_sizes += 1

    def check(self, runs=RUNS):
        """Raises AssertionError for a wrong result, a crash, or a refusal that names no node."""
        self.verdict.shapes = shapes = self.choose_shapes()
        if not shapes:
            return self.verdict
        self.compile(shapes)
        arrays = dict(self.subject.arrays)
        expected = self.subject.expected or self.run_fixed(arrays)
        self.compare(self.run_ranged(arrays), expected, arrays)
        for other in self.list_other_shapes(shapes):
            if self.verdict.other_sizes < runs:
                self.check_size(other)
        return self.verdict


def names_in(shapes):
    return {size for shape in shapes.values() for size in shape if isinstance(size, str)}
