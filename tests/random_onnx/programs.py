"""Seeded ONNX models with loops, branches and sizes that the data decides.

Every value is a matrix of small whole numbers, so no comparison hangs on a rounding. Its width is
fixed, and the number of its rows varies.
"""

import random
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from tests.e2e.support import attempt, save

MOST_ROWS, MOST_STEPS, MODULUS = 6, 3, 11


@dataclass
class Matrix:
    name: str
    #: A bound on its rows.
    rows: int


class Block:
    """A graph, or the body of a node in one."""

    def __init__(self, program, visible, depth):
        self.program, self.random = program, program.random
        self.visible, self.depth, self.nodes = list(visible), depth, []

    def node(self, operator, *inputs, outputs=1, **attributes):
        inputs = [x if isinstance(x, str) else self.program.literal(x) for x in inputs]
        names = [self.program.fresh() for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, names[0], **attributes))
        return names[0] if outputs == 1 else names

    def pick(self):
        return self.random.choice(self.visible[-4:] if self.random.random() < 0.7 else self.visible)

    def wrap(self, name):
        return self.node("Mod", name, np.float32(MODULUS), fmod=1)

    def number(self, most):
        """From 0 to `most`, as the data says."""
        total = self.node("ReduceSum", self.pick().name, keepdims=0)
        return self.node("Mod", self.node("Cast", total, to=TensorProto.INT64), np.int64(most + 1))

    def as_list(self, number):
        return self.node("Reshape", number, np.int64([1]))

    def summary(self):
        """One row."""
        return self.wrap(self.node("ReduceSum", self.pick().name, np.int64([0])))

    def shift(self):
        x = self.pick()
        return Matrix(self.wrap(self.node("Add", x.name, self.summary())), x.rows)

    def multiply(self):
        x, width = self.pick(), self.program.width
        weights = self.program.numbers.integers(0, 3, (width, width)).astype(np.float32)
        return Matrix(self.wrap(self.node("MatMul", x.name, weights)), x.rows)

    def join(self):
        x, y = self.pick(), self.pick()
        return Matrix(self.node("Concat", x.name, y.name, axis=0), x.rows + y.rows)

    def mask(self):
        x = self.pick()
        column = self.node("Gather", x.name, np.int64(0), axis=1)
        keeps = self.node("Greater", column, np.float32(self.random.randint(1, 6)))
        if self.random.random() < 0.5:
            return Matrix(self.node("Compress", x.name, keeps, axis=0), x.rows)
        rows = self.node("Squeeze", self.node("NonZero", keeps), np.int64([0]))
        return Matrix(self.node("Gather", x.name, rows), x.rows)

    def cut(self):
        x = self.pick()
        start, end = self.as_list(self.number(2)), self.as_list(self.number(9))
        return Matrix(self.node("Slice", x.name, start, end, np.int64([0])), x.rows)

    def per_axis(self, rows, other):
        return self.node("Concat", self.as_list(rows), np.int64(other), axis=0)

    def tile(self):
        x = self.pick()
        return Matrix(self.node("Tile", x.name, self.per_axis(self.number(2), [1])), 2 * x.rows)

    def pad(self):
        x = self.pick()
        return Matrix(
            self.node("Pad", x.name, self.per_axis(self.number(3), [0, 0, 0])), x.rows + 3
        )

    def expand(self):
        return Matrix(self.node("Expand", self.summary(), self.per_axis(self.number(4), [1])), 4)

    def body(self, arguments=()):
        block = Block(self.program, [*self.visible, *arguments], self.depth + 1)
        block.grow(self.random.randint(1, 3))
        return block

    def graph(self, inputs, outputs):
        """Each is a name, an element type and a shape."""
        outputs = [(self.node("Identity", name), *rest) for name, *rest in outputs]
        declared = ([helper.make_tensor_value_info(*x) for x in each] for each in (inputs, outputs))
        return helper.make_graph(self.nodes, self.program.fresh(), *declared)

    def branch(self):
        condition, sides = (
            self.node("Less", self.number(1), np.int64(1)),
            [self.body(), self.body()],
        )
        graphs = [side.graph([], [self.program.declare(side.visible[-1].name)]) for side in sides]
        name = self.node("If", condition, then_branch=graphs[0], else_branch=graphs[1])
        return Matrix(name, max(side.visible[-1].rows for side in sides))

    def loop(self):
        """It carries a matrix, which may grow by a row in each step, and collects rows."""
        first, grows = self.pick(), self.random.random() < 0.5
        step, goes = self.program.fresh(), self.program.fresh()
        carried = Matrix(self.program.fresh(), first.rows + grows * MOST_STEPS)
        body = self.body([carried])
        row = body.wrap(
            body.node("Add", body.summary(), body.node("Cast", step, to=TensorProto.FLOAT))
        )
        after = (
            body.node("Concat", carried.name, row, axis=0)
            if grows
            else body.wrap(body.node("Add", carried.name, row))
        )
        again = (
            body.node("Less", np.int64(0), body.number(3)) if self.random.random() < 0.5 else goes
        )
        graph = body.graph(
            [
                (step, TensorProto.INT64, []),
                (goes, TensorProto.BOOL, []),
                self.program.declare(carried.name),
            ],
            [
                (again, TensorProto.BOOL, []),
                self.program.declare(after),
                (row, TensorProto.FLOAT, [1, self.program.width]),
            ],
        )
        count = self.number(MOST_STEPS) if self.random.random() < 0.7 else np.int64(MOST_STEPS)
        last, rows = self.node("Loop", count, np.bool_(True), first.name, outputs=2, body=graph)
        self.visible.append(Matrix(self.node("Squeeze", rows, np.int64([1])), MOST_STEPS))
        return Matrix(last, carried.rows)

    def grow(self, count):
        kinds = [
            self.shift,
            self.multiply,
            self.join,
            self.mask,
            self.cut,
            self.tile,
            self.pad,
            self.expand,
        ]
        kinds += [self.branch, self.loop] * (2 - self.depth)
        for _ in range(count):
            self.visible.append(self.random.choice(kinds)())


class Program:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.width, self.literals, self.names = self.random.choice([1, 3, 20]), [], 0
        main = Block(self, [Matrix("x", MOST_ROWS)], 0)
        main.grow(self.random.randint(2, 5))
        graph = main.graph(
            [("x", TensorProto.FLOAT, ["rows", self.width])],
            [self.declare(x.name) for x in main.visible[-2:]],
        )
        graph.initializer.extend(self.literals)
        self.model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10
        )
        #: Sizes that the graph leaves open come from loops that grow a value.
        self.flags = [
            f"--dim=rows=1..{MOST_ROWS}",
            f"--limit={max(200, *(x.rows for x in main.visible))}",
        ]
        self.flags += self.random.choice([[], [], ["--no-fuse"], ["--no-reuse"]])

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def literal(self, array):
        self.literals.append(onnx.numpy_helper.from_array(np.asarray(array), self.fresh()))
        return self.literals[-1].name

    def declare(self, name):
        return name, TensorProto.FLOAT, [None, self.width]

    def samples(self):
        shapes = [(rows, self.width) for rows in (1, 3, MOST_ROWS, MOST_ROWS)]
        return [
            {"x": self.numbers.integers(0, MODULUS, each).astype(np.float32)} for each in shapes
        ]


def compare_runs(program, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    done = attempt(
        "compile", folder / "model.onnx", *program.flags, "-o", folder / "out", timeout=60
    )
    if done.returncode != 0:
        return done.stderr
    for number, inputs in enumerate(program.samples()):
        files = [f"--inputs={save(folder / 'in.npz', inputs)}", f"--outputs={folder / 'out.npz'}"]
        done = attempt("run", folder / "out", *files, timeout=60)
        if done.returncode != 0:
            return f"sample {number}: {done.stderr}"
        pairs = zip(np.load(folder / "out.npz").values(), session.run(None, inputs), strict=True)
        if not all(np.array_equal(got, expected) for got, expected in pairs):
            return f"sample {number} differs from ONNX Runtime"
    done = attempt("check", folder / "out", files[0], "--params", folder / "model.onnx")
    return None if done.returncode == 0 else done.stdout + done.stderr


def scatter_nodes(program, seed, devices):
    """Gives each node one of `devices`, inside loops and branches too."""
    pick = random.Random(seed).choice

    def name_nodes(graph):
        for node in graph.node:
            node.name = f"/{pick(range(len(devices)))}/{node.output[0]}"
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    name_nodes(attribute.g)

    name_nodes(program.model.graph)
    used = sorted({node.name.split("/")[1] for node in program.model.graph.node})
    program.flags += [f"--device=/{number}/={devices[int(number)]}" for number in used]


def check_program(seed, failures, *flags, devices=()):
    """None, or what went wrong. The model is then kept in the folder `failures`."""
    program = Program(seed)
    program.flags += flags
    if devices:
        scatter_nodes(program, seed, devices)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(program.model, Path(folder, "model.onnx"))
        try:
            problem = compare_runs(program, Path(folder))
        except subprocess.TimeoutExpired as timeout:
            problem = str(timeout)
    if problem is None:
        return None
    failures.mkdir(parents=True, exist_ok=True)
    onnx.save(program.model, failures / f"{seed}.onnx")
    return f"{failures / f'{seed}.onnx'} {' '.join(program.flags)}: {problem.strip()}"
