"""Checks a random graph with `ingot check`, and shrinks one that fails."""

import copy
import math
import os
import shlex
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from tests.fuzz.ranges import is_fixed

TOLERANCES = {"f32": 1e-3, "f64": 1e-9}


def live_nodes(case):
    live = {head[0] for head in case.heads}
    for node in reversed(range(len(case.graph.nodes))):
        if node in live:
            live.update(entry[0] for entry in case.graph.nodes[node]["inputs"])
    return sorted(live)


def make_weight(name, shape):
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if name.startswith("index"):
        return random.integers(-1, 6, shape).astype(np.float32)
    if name.startswith("var"):
        return random.uniform(0.5, 2, shape).astype(np.float32)
    return (random.uniform(-1, 1, shape) / math.prod(shape[1:]) ** 0.25).astype(np.float32)


def write_files(case, folder):
    """Returns the arguments that compile them."""
    case.graph.save(folder / "graph.json", *case.heads)
    command = [str(folder / "graph.json"), *case.flags, f"--params={folder / 'weights.npz'}"]
    weights, inputs = {}, {}
    for node in live_nodes(case):
        name, shape = case.graph.nodes[node]["name"], case.shapes[node, 0]
        if case.graph.nodes[node]["op"] != "null":
            continue
        role, array = case.roles[name], case.arrays.get(name)
        if array is None or array.dtype.kind == "f":
            command.append(f"--dtype={name}={case.dtype}")
        if array is not None:
            (weights if role == "weight" else inputs)[name] = array
        # Some trained variables have a stored value, and the others come from the caller.
        elif role == "weight" or (role != "input" and node % 2 and is_fixed(*shape)):
            weights[name] = make_weight(name, shape)
        else:
            command.append(f"--shape={name}={','.join(map(str, shape))}")
            if case.arrays:
                inputs[name] = make_weight(name, shape)
        if role == "grad-add" and case.arrays:
            inputs[f"grad.{name}"] = make_weight(f"grad.{name}", shape)
        if role.startswith("grad"):
            command.append(f"--{role}={name}")
    np.savez(folder / "weights.npz", **weights)
    if not case.arrays:
        return command
    for i, (node, output, _) in enumerate(case.heads):
        inputs[f"head_grad.{i}"] = make_weight(f"head{i}", case.shapes[node, output])
    np.savez(folder / "inputs.npz", **inputs)
    return [*command, f"--inputs={folder / 'inputs.npz'}"]


def write(case, folder):
    """Writes the case's files, and returns the command that checks it."""
    limits = [f"--tolerance={TOLERANCES[case.dtype]}", "--least-scale=1"]
    return [os.environ["INGOT"], "check", *write_files(case, folder), *limits]


def check(case):
    """What went wrong, or None."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(
                write(case, Path(folder)), capture_output=True, text=True, timeout=120
            )
        except subprocess.TimeoutExpired:
            return "no answer in 120 s"
    return f"exit status {done.returncode}: {done.stderr[:600]}" if done.returncode else None


def smaller_cases(case):
    def changed():
        return copy.deepcopy(case)

    for i, head in enumerate(case.heads):
        for replacement in [[]] + [[entry] for entry in case.graph.nodes[head[0]]["inputs"]]:
            smaller = changed()
            smaller.heads[i : i + 1] = replacement
            if smaller.heads:
                yield smaller
    for node in live_nodes(case):
        name, inputs = case.graph.nodes[node]["name"], case.graph.nodes[node]["inputs"]
        can_be_input = all(is_fixed(size) or size.name for size in case.shapes[node, 0])
        if inputs and (node, 1) not in case.shapes and not case.arrays and can_be_input:
            smaller = changed()
            smaller.graph.nodes[node].update(op="null", inputs=[])
            smaller.roles[name] = "grad" if "grad" in case.roles.values() else "input"
            yield smaller
        elif not inputs and case.roles[name].startswith("grad"):
            smaller = changed()
            smaller.roles[name] = "input"
            yield smaller


def shrink(case, fails=check):
    """Drops heads, cuts the graph at a node and drops requests for as long as it still fails."""
    while smaller := next(filter(fails, smaller_cases(case)), None):
        case = smaller
    return case


def save_failure(case, folder):
    """Shrinks the case into `folder`, and describes it."""
    case = shrink(case)
    folder.mkdir(parents=True, exist_ok=True)
    return f"{check(case)}\n{len(live_nodes(case))} nodes: {shlex.join(write(case, folder))}"
