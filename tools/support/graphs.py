"""Writes MXNet graphs without MXNet, and graphs in Ingot JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: `[node, output, 0]`.
Entry = list[int]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []

    def op(self, op: str, *inputs: Entry, name: str | None = None, **attributes: object) -> Entry:
        self.nodes.append(
            {
                "op": op,
                "name": f"{op}{len(self.nodes)}" if name is None else name,
                "inputs": list(inputs),
                "attrs": {key: str(value) for key, value in attributes.items()},
            }
        )
        return [len(self.nodes) - 1, 0, 0]

    def variable(self, name: str, **attributes: object) -> Entry:
        return self.op("null", name=name, **attributes)

    def save(self, path: Path, *heads: Entry) -> Path:
        graph = {
            "nodes": self.nodes,
            "arg_nodes": [i for i, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": heads,
            "attrs": {"mxnet_version": ["int", 10901]},
        }
        path.write_text(json.dumps(graph))
        return path


class JsonGraph:
    """Each value is its name."""

    def __init__(self) -> None:
        self.inputs: list[dict[str, Any]] = []
        self.nodes: list[dict[str, Any]] = []
        self.weights: dict[str, NDArray[Any]] = {}

    def add(self, op: str, *inputs: str | float, name: str | None = None, **attributes: Any) -> str:
        name = name or f"n{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs, "attributes": attributes})
        return name

    def input(self, name: str, *shape: int | str, dtype: str = "f32") -> str:
        self.inputs.append({"name": name, "shape": shape, "dtype": dtype})
        return name

    def weight(self, array: NDArray[Any]) -> str:
        self.weights[name := f"w{len(self.weights)}"] = array
        return name

    def save(self, folder: Path, *outputs: str) -> list[str]:
        """The graph's file, and the flag for its weights."""
        weights = [
            {"name": name, "shape": x.shape, "dtype": f"{x.dtype.kind}{8 * x.itemsize}"}
            for name, x in self.weights.items()
        ]
        parts = {"inputs": self.inputs, "weights": weights, "nodes": self.nodes}
        (graph := folder / "graph.json").write_text(
            json.dumps({"ingot": 1, **parts, "outputs": outputs})
        )
        np.savez(params := folder / "weights.npz", **self.weights)  # type: ignore[arg-type]
        return [str(graph), *[f"--params={params}"] * bool(weights)]
