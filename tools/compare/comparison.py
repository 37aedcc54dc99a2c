"""One model in both frameworks."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import mxnet as mx
import numpy as np

from tools.compare.models import Model
from tools.compare.oracle import Arrays, largest_error, run_ingot, run_mxnet

ORDERING = {"_contrib_box_nms", "argsort", "sort", "topk"}
THRESHOLDS = {"_greater_scalar"}


def compare_in_stages(model: Model, inputs: Arrays, weights: Arrays, flags: Sequence[str]) -> float:
    """Rounding decides the order of nearly equal scores. It also decides whether one at a
    threshold passes. So here the input of each such operator is compared as an output, and both
    sides then go on from MXNet's values."""
    graph = json.loads(model.symbol().tojson())
    orderings = [node for node in graph["nodes"] if node["op"] in ORDERING | THRESHOLDS]
    cuts = [node["inputs"][0] for node in orderings]
    probe = mx.sym.load_json(json.dumps(graph | {"heads": cuts}))
    given = {f"cut{i}": cut for i, cut in enumerate(run_mxnet(probe, inputs | weights).heads)}
    for node, name in zip(orderings, given, strict=True):
        if node["op"] in ("argsort", "topk"):
            # MXNet's order among equal keys is arbitrary, and their ranks all differ.
            ranks = given[name].argsort(axis=None).argsort()
            given[name] = ranks.reshape(given[name].shape).astype(np.float32)

    graph["heads"] += [list(cut) for cut in cuts]
    for entry in [*graph["heads"], *(entry for node in graph["nodes"] for entry in node["inputs"])]:
        entry[0] += len(cuts)
    for i, node in enumerate(orderings):
        node["inputs"][0] = [i, 0, 0]
    graph["nodes"][:0] = [{"op": "null", "name": name, "inputs": []} for name in given]
    graph["arg_nodes"] = [i for i, node in enumerate(graph["nodes"]) if node["op"] == "null"]
    del graph["node_row_ptr"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stages-symbol.json"
        path.write_text(json.dumps(graph))
        actual = run_ingot(path, inputs | given, weights, flags)
        return largest_error(actual, run_mxnet(mx.sym.load(str(path)), inputs | given | weights))


def compare(model: Model, gradients: bool = False, flags: Sequence[str] = ()) -> float:
    """The largest error of any result, as a share of that result's largest value.

    With `gradients` the model trains, with each of its groups on a device of its own.
    """
    with mx.np_shape(model.has_numpy_shapes()):
        return compare_results(model, gradients, flags)


def compare_results(model: Model, gradients: bool, flags: Sequence[str]) -> float:
    random = np.random.default_rng(0)
    symbol = model.symbol()
    inputs, weights = model.inputs(random), model.weights(random)
    if not gradients and any(node["op"] in ORDERING for node in model.nodes()):
        return compare_in_stages(model, inputs, weights, flags)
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
    expected = run_mxnet(symbol, inputs | weights, trained, training=gradients)
    error = largest_error(actual, expected)
    # A probability that has rounded to 0 or 1 hides any error in its logit.
    if not gradients and np.isin(expected.heads[0], (0, 1)).all() and (logits := model.logits()):
        actual = run_ingot(
            model.graph, inputs, model.params or weights, [*flags, "--output", logits]
        )
        inner = symbol.get_internals()[f"{logits}_output"]
        error = max(error, largest_error(actual, run_mxnet(inner, inputs | weights)))
    return error
