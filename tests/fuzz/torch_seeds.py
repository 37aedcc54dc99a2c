"""Writes programs of PyTorch for the fuzzer to start from: one for each node that is tested."""

import json
import sys
import tempfile
from pathlib import Path

from torch import nn

from tests.e2e.torch_models.programs import AUTO, export, randn
from tests.random_torch import damage


def describe(members):
    """As the JSON that ReaderFuzzer.cpp zips."""

    def read(name, data):
        if name.endswith(".json"):
            return json.loads(
                data, object_hook=lambda part: {k: v for k, v in part.items() if k != "metadata"}
            )
        return len(data) if "/data/" in name else data.decode()

    return {name: read(name, data) for name, data in members.items()}


def list_tensors(arguments):
    places = damage.list_places(arguments)
    names = [part[key]["name"] for part, key in places if key == "as_tensor"]
    names += [
        each["name"]
        for part, key in damage.list_places(arguments)
        if key == "as_tensors"
        for each in part[key]
    ]
    return list(dict.fromkeys(names))


def isolate(program, node):
    """The program of that node alone."""
    graph = program["graph_module"]["graph"]
    inputs, outputs = (
        [name for name in list_tensors(node[key]) if name in graph["tensor_values"]]
        for key in ["inputs", "outputs"]
    )
    given, taken = (
        [{"as_tensor": {"name": name}} for name in names] for names in [inputs, outputs]
    )
    values = {name: graph["tensor_values"][name] for name in inputs + outputs}
    signature = {
        "input_specs": [{"user_input": {"arg": each}} for each in given],
        "output_specs": [{"user_output": {"arg": each}} for each in taken],
    }
    alone = {"inputs": given, "outputs": taken, "nodes": [node], "tensor_values": values}
    return program | {"graph_module": {"graph": alone, "signature": signature}}


def main(folder):
    seeds = []
    for members in map(describe, damage.list_programs()):
        [name] = (name for name in members if name.endswith("models/model.json"))
        rest = {other: each for other, each in members.items() if "/data/" not in other}
        seeds += [
            rest | {name: isolate(members[name], node)}
            for node in members[name]["graph_module"]["graph"]["nodes"]
        ]
    with tempfile.TemporaryDirectory() as temporary:
        whole = export(
            Path(temporary),
            nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)),
            randn(4, 3),
            name="whole",
        )
        ranged = export(
            Path(temporary), lambda x: x.view(-1, 2)[1:].mul_(2), randn(8), varying=[{0: AUTO}]
        )
        seeds += [describe(damage.read_members(path)) for path in [whole, ranged]]
        (folder / "whole.pt2").write_bytes(whole.read_bytes())
    for i, members in enumerate(seeds):
        (folder / f"{i}-torch.json").write_text(json.dumps({"zip": members}, separators=",:"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
