"""One model in both frameworks."""

from collections.abc import Sequence

import numpy as np

from tools.compare.models import Model
from tools.compare.oracle import largest_error, run_ingot, run_mxnet


def compare(model: Model, gradients: bool = False, flags: Sequence[str] = ()) -> float:
    """The largest error of any result, as a share of that result's largest value.

    With `gradients` the model trains, with each of its groups on a device of its own.
    """
    random = np.random.default_rng(0)
    symbol = model.symbol()
    inputs, weights = model.inputs(random), model.weights(random)
    trained = []
    if gradients:
        trained = [name for name in symbol.list_arguments() if name in weights]
        arguments, heads, _ = symbol.infer_shape(**model.shapes)
        for name, shape in zip(symbol.list_arguments(), arguments, strict=True):
            if name not in weights and name not in inputs:
                inputs[name] = random.integers(0, 2, shape).astype(np.float32)
        for i, shape in enumerate(heads):
            inputs[f"head_grad.{i}"] = random.normal(size=shape).astype(np.float32)
        devices = [f"--device={group}=cpu:{i + 1}" for i, group in enumerate(model.groups())]
        flags = [*flags, "--training", "--grad=params", *devices]
    actual = run_ingot(model.graph, inputs, model.params or weights, flags)
    return largest_error(actual, run_mxnet(symbol, inputs | weights, trained, training=gradients))
