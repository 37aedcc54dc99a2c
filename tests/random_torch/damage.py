"""Changes a few values in a program's JSON. Each must compile or be refused, and never crash."""

import copy
import functools
import json
import random
import tempfile
import zipfile
from pathlib import Path

from tests.e2e.support import attempt
from tests.e2e.torch_models import programs

NUMBERS = [0, 0, 1, 1, 2, 3, 5, -1, -2, -7, 33, 65536, 2**31, 2**48, 2**63 - 1, -(2**63), 0.5]
ARGUMENTS = [
    {"as_none": True},
    {"as_ints": []},
    {"as_ints": [1, 1, 1]},
    {"as_int": 0},
    {"as_float": "NaN"},
    {"as_tensors": []},
    None,
    [],
    "x",
]


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@functools.cache
def list_programs():
    """Each as its archive's members, by name."""
    from tests.e2e.torch_models import test_torch_operators as operators
    from tests.e2e.torch_models import test_torch_programs

    names = "reductions movement indexing products layers images spectra backward"
    examples = [(getattr(operators, name), (operators.X, operators.Y)) for name in names.split()]
    examples.append((test_torch_programs.control, (programs.randn(20, 3),)))
    with tempfile.TemporaryDirectory() as folder:
        return [
            read_members(programs.export(Path(folder), function, *inputs))
            for function, inputs in examples
        ]


def list_places(part):
    for key, value in part.items() if isinstance(part, dict) else enumerate(part):
        if key != "metadata":
            yield part, key
            yield from list_places(value) if isinstance(value, (dict, list)) else ()


def damage(program, chance):
    graph = program["graph_module"]["graph"]
    node, tensors = chance.choice(graph["nodes"]), list(graph["tensor_values"])
    if chance.random() < 0.1:
        part, key = chance.choice(list(list_places(program)))
        part[key] = copy.deepcopy(chance.choice(NUMBERS + ARGUMENTS))
        return
    # The file's own sizes would stop most changes at once, but only after the node is built.
    places = list(list_places(node["inputs"]))
    for part, key in chance.sample(places, min(len(places), chance.randint(1, 12))):
        if isinstance(part[key], (int, float)):
            part[key] = chance.choice(NUMBERS)
        elif key == "arg" and chance.random() < 0.5:
            other = {"as_tensor": {"name": chance.choice(tensors)}}
            part[key] = other if chance.random() < 0.7 else copy.deepcopy(chance.choice(ARGUMENTS))


def judge(seed, folder):
    """What went wrong, or None. What fails stays in `folder`."""
    chance = random.Random(seed)
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{seed}.pt2", "w") as archive:
        for name, data in chance.choice(list_programs()).items():
            if name.endswith("model.json"):
                damage(program := json.loads(data), chance)
                data = json.dumps(program)
            archive.writestr(name, data)
    done = attempt("compile", path, "--emit=infer", timeout=60)
    if done.returncode not in (0, 1) or "' op " in done.stderr:
        return f"{path}: status {done.returncode}: {done.stderr[:600]}"
    path.unlink()
    return None
