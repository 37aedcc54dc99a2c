"""Writes small MXNet graphs without MXNet."""

import json
from pathlib import Path


class Graph:
    """Each method gives an entry, `[node, output, 0]`, for later nodes to read."""

    def __init__(self, numpy_shapes=False):
        self.nodes = []
        self.numpy_shapes = numpy_shapes

    def op(self, op, *inputs, name=None, **attributes):
        self.nodes.append(
            {
                "op": op,
                "name": f"{op}{len(self.nodes)}" if name is None else name,
                "inputs": list(inputs),
                "attrs": {key: str(value) for key, value in attributes.items()},
            }
        )
        return [len(self.nodes) - 1, 0, 0]

    def variable(self, name, **attributes):
        return self.op("null", name=name, **attributes)

    def to_json(self, heads):
        attributes = {"mxnet_version": ["int", 10901]}
        if self.numpy_shapes:
            attributes["is_np_shape"] = ["int", 1]
        variables = [i for i, node in enumerate(self.nodes) if node["op"] == "null"]
        return json.dumps(
            {"nodes": self.nodes, "arg_nodes": variables, "heads": list(heads), "attrs": attributes}
        )

    def save(self, path, *heads):
        Path(path).write_text(self.to_json(heads))
        return path
