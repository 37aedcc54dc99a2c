"""MXNet models on disk, with seeded values for whatever they do not store."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

from tools.compare.oracle import Array, Arrays, Shapes


@dataclass
class Model:
    name: str
    graph: Path
    params: Path | None
    shapes: Shapes

    def nodes(self) -> list[dict[str, Any]]:
        return list(json.loads(self.graph.read_text())["nodes"])

    def symbol(self) -> Any:
        """Without the stored shapes of inputs, which may be stale."""
        graph = json.loads(self.graph.read_text())
        for node in graph["nodes"]:
            if node["op"] == "null" and node["name"] in self.shapes:
                for era in ("attr", "attrs"):
                    node.get(era, {}).pop("__shape__", None)
        return mx.sym.load_json(json.dumps(graph))

    def has_numpy_shapes(self) -> bool:
        return any(node["op"].startswith("_np") for node in self.nodes())

    def logits(self) -> str | None:
        """The node before the last softmax or sigmoid."""
        nodes = self.nodes()
        for node in reversed(nodes):
            kind = node["op"] + node.get("attrs", {}).get("act_type", "")
            if re.search("softmax|sigmoid", kind, re.IGNORECASE):
                return str(nodes[node["inputs"][0][0]]["name"])
        return None

    def groups(self) -> list[str]:
        attributes = [node.get("attr", {}) | node.get("attrs", {}) for node in self.nodes()]
        names = {held.get("ctx_group") or held.get("__ctx_group__") for held in attributes}
        return sorted(name for name in names if name)

    def inputs(self, random: np.random.Generator) -> Arrays:
        """Numbers from 0 to 2, or where the graph has embeddings, ids that all of them know."""
        attributes = [node.get("attr", {}) | node.get("attrs", {}) for node in self.nodes()]
        limit = min(
            (int(held["input_dim"]) for held in attributes if "input_dim" in held), default=2
        )
        return {
            name: random.uniform(0, limit, shape).astype(np.float32)
            for name, shape in self.shapes.items()
        }

    def stretched_shapes(self) -> Shapes:
        """For the weights that MXNet cannot infer because they are only broadcast: one row."""
        nodes, values = self.nodes(), self.symbol().get_internals()
        shapes: dict[str, tuple[int, ...]] = {}
        for node in nodes:
            if not node["op"].startswith("broadcast_") or len(node["inputs"]) != 2:
                continue
            first, second = (nodes[entry[0]] for entry in node["inputs"])
            if first["op"] != "null" or second["op"] == "null" or first["name"] in self.shapes:
                continue
            known = values.infer_shape_partial(**self.shapes, **shapes)[1]
            by_name = dict(zip(values.list_outputs(), known, strict=True))
            if not by_name[first["name"]]:
                shapes[first["name"]] = (1, *by_name[f"{second['name']}_output"][1:])
        return shapes

    def weights(self, random: np.random.Generator) -> Arrays:
        if self.params:
            stored = mx.nd.load(str(self.params))
            return {name.split(":", 1)[-1]: array.asnumpy() for name, array in stored.items()}
        symbol = self.symbol()
        arguments, _, statistics = symbol.infer_shape(**self.shapes, **self.stretched_shapes())
        names = symbol.list_arguments() + symbol.list_auxiliary_states()
        return {
            name: seeded_weight(name, shape, random).astype(np.float32)
            for name, shape in zip(names, arguments + statistics, strict=True)
            if name not in self.shapes and not name.endswith("label")
        }


def seeded_weight(name: str, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Keeps activations near 1 through deep networks, so that a softmax does not saturate."""
    if name.endswith("var"):
        return random.uniform(1.5, 2.5, shape)
    if name.endswith("gamma"):
        return random.uniform(0.8, 1.2, shape)
    if len(shape) == 1:
        return random.normal(0, 0.1, shape)
    return random.standard_normal(shape, np.float32) * math.sqrt(2 / math.prod(shape[1:]))


def find_models(folder: Path, shapes: Shapes) -> list[Model]:
    """Those that the folder's manifest.json lists, or else every `*-symbol.json` below it."""
    manifest = folder / "manifest.json"
    if manifest.exists():
        return [
            Model(
                entry["name"],
                folder / entry["name"] / entry["symbol"],
                folder / entry["name"] / entry["params"] if entry.get("params") else None,
                shapes or {name: tuple(shape) for name, shape in entry["inputs"].items()},
            )
            for entry in json.loads(manifest.read_text())
        ]
    models = []
    for graph in sorted(folder.rglob("*-symbol.json")):
        stem = graph.name.removesuffix("-symbol.json")
        latest = max(graph.parent.glob(f"{stem}-[0-9]*.params"), default=None)
        models.append(Model(str(graph.relative_to(folder).with_name(stem)), graph, latest, shapes))
    return models
