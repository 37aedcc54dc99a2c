"""Writes MXNet graphs without MXNet."""

import json
from pathlib import Path
from typing import Any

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
