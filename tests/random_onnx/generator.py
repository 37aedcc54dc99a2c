"""Seeded ONNX models: one operator in any version, behind a few nodes that it may fuse with."""

import random
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import onnx
from onnx import helper

from tests.random_onnx import layer_recipes  # noqa: F401
from tests.random_onnx.contrib_recipes import DOMAIN, find_contrib_schema
from tests.random_onnx.draft import Draft
from tests.random_onnx.recipes import RECIPES

#: The oldest that Ingot reads, and the newest that ONNX Runtime does.
OPSETS = range(7, 28)


@dataclass
class Case:
    operator: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    flags: list[str] = field(default_factory=list)


@cache
def list_versions(operator):
    """For each of its schemas, the opsets in which that one holds."""
    versions = {}
    for opset in OPSETS:
        if onnx.defs.has(operator, opset):
            versions.setdefault(onnx.defs.get_schema(operator, opset).since_version, []).append(
                opset
            )
    return list(versions.values())


class Assembly:
    def __init__(self, draft):
        self.d, self.nodes, self.inputs, self.weights = draft, [], {}, {}

    def add_array(self, array, is_weight):
        name = f"x{len(self.inputs) + len(self.weights)}"
        (self.weights if is_weight else self.inputs)[name] = array
        return name

    def add_node(self, operator, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def add_data(self, array, may_change):
        """The nodes before the operator round correctly, so all runtimes give it the same bits."""
        d = self.d
        order = d.random.sample(range(array.ndim), array.ndim)
        if array.ndim > 1 and d.chance(0.15):
            stored = self.add_array(array.transpose(np.argsort(order)).copy(), is_weight=False)
            name = self.add_node("Transpose", stored, perm=order)
        else:
            name = self.add_array(array, is_weight=d.chance(0.35 if self.inputs else 0.05))
        # ONNX Runtime does not round a float16 between two nodes.
        for operator, number in [("Mul", 128**-0.5), ("Add", 0.3)]:
            if may_change and array.dtype.name in ("float32", "float64") and d.chance(0.2):
                name = self.add_node(operator, name, self.add_array(array.dtype.type(number), True))
        return name

    def build(self):
        d, names = self.d, []
        for formal in d.schema.inputs:
            names += [
                self.add_array(array, is_weight=True)
                if formal.name in d.literals
                else self.add_data(array, may_change=not names and "Cast" not in d.schema.name)
                for array in d.inputs.get(formal.name, [])
            ] or [""]
        while names and not names[-1]:
            names.pop()
        subject = d.make_node(names)
        graph = helper.make_graph(
            [*self.nodes, subject],
            "random",
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in self.inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in subject.output],
            [onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in self.weights.items()],
        )
        opsets = [helper.make_opsetid("", d.opset)]
        opsets += [helper.make_opsetid(DOMAIN, 1)] if d.schema.domain else []
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        flags = [f"--threads={d.pick(1, 2)}"] + ["--cpu=x86-64"] * d.chance(0.15)
        return Case(f"{d.schema.domain}.{d.schema.name}".lstrip("."), model, self.inputs, flags)


def generate(seed, attempt, operators=()):
    """A seed fixes the operator. None if this attempt at it drew sizes that cannot fit together."""
    operators = operators or sorted(RECIPES)
    operator, chance = operators[seed % len(operators)], random.Random(f"{seed}.{attempt}")
    if operator.startswith(DOMAIN):
        draft = Draft(chance, find_contrib_schema(operator.rpartition(".")[2]), OPSETS[-1])
    else:
        opset = chance.choice(chance.choice(list_versions(operator)))
        draft = Draft(chance, onnx.defs.get_schema(operator, opset), opset)
    try:
        with np.errstate(all="ignore"):
            RECIPES[operator](draft)
    except (ValueError, OverflowError):
        return None
    draft.fill_attributes()
    return Assembly(draft).build()


def open_sizes(case, seed):
    """Gives ranges to some sizes of the inputs. A size of 1 stays, since it may broadcast."""
    chance = random.Random(seed)
    inputs = [value.type.tensor_type.shape.dim for value in case.model.graph.input]
    # An image often varies where its weights, which may have the same sizes by chance, cannot.
    is_image = inputs and len(inputs[0]) > 2 and chance.random() < 0.5
    axes = inputs[0][2:] if is_image else [axis for shape in inputs for axis in shape]
    sizes = sorted({axis.dim_value for axis in axes} - {1})
    chosen = [size for size in sizes if chance.random() < 0.7] or sizes[-1:]
    for axis in axes:
        if axis.dim_value in chosen:
            axis.dim_param = f"n{axis.dim_value}"
    for size in chosen:
        least, most = min(size, chance.choice([0, 1, size])), size + chance.choice([1, 5, 40])
        case.flags.append(f"--dim=n{size}={least}..{most}")
