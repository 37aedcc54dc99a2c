"""The graphs in cases/, each aimed at a kind of fault that some compiler has shipped."""

import json

import jsonschema
import numpy as np
import pytest

from tests.e2e.support import ROOT, ingot, run, save, shape_flags
from tools.support.cases import find_cases

VARIANTS = {
    "generated": ["--backend=generated"],
    "onednn": ["--backend=onednn"],
    "baseline-cpu": ["--cpu=x86-64"],
    "unoptimised": ["--no-fuse", "--no-reuse"],
}
SCHEMA = json.loads((ROOT / "docs" / "graph.schema.json").read_text())
SPLIT = ["cuda:0", "cpu:0", "cuda:1"]
each_case = pytest.mark.parametrize("case", find_cases(), ids=lambda case: case.name)


def check(folder, case, graph, flags, tries_weights=True):
    inputs = case.inputs()
    runs = [(inputs, [])]
    if tries_weights and "grad" not in case.settings and len(inputs) > 1:
        first, *others = inputs
        weights = save(folder / "weights.npz", {other: inputs[other] for other in others})
        runs.append(({first: inputs[first]}, ["--params", weights]))

    for given, params in runs:
        outputs = run(folder, graph, given, *flags, *params)
        outputs |= {f"output.{i}": array for i, array in enumerate(outputs.values())}
        for key, expected in case.expected().items():
            assert (outputs[key].shape, outputs[key].dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(outputs[key], expected, *case.tolerances(), err_msg=key)


@pytest.mark.parametrize("variant", VARIANTS)
@each_case
def test_case(tmp_path, case, variant):
    check(tmp_path, case, case.graph, [*case.flags(), *VARIANTS[variant]])


@each_case
def test_case_converted_to_ingot_json(tmp_path, case):
    inputs = case.variables()
    flags = shape_flags({name: array.shape for name, array in inputs.items()})
    flags += [f"--dtype={name}={array.dtype}" for name, array in inputs.items()]
    # Only a graph for training keeps its labels.
    training = ["--training"] * (
        "--training" in case.flags() or any("label" in name for name in inputs)
    )
    ingot("convert", case.graph, *flags, *training, "-o", tmp_path / "g.json")
    jsonschema.validate(json.loads((tmp_path / "g.json").read_text()), SCHEMA)
    check(tmp_path, case, tmp_path / "g.json", case.flags(), tries_weights=False)


@each_case
def test_case_on_an_emulated_gpu(tmp_path, case):
    flags = [*case.flags(has_groups=False), "--device=cuda:0", "--cuda-arch=sm_90"]
    check(tmp_path, case, case.graph, flags)


@each_case
def test_case_with_each_node_on_the_next_device(tmp_path, case):
    graph = json.loads(case.graph.read_text())
    for i, node in enumerate(graph["nodes"]):
        attributes = node.setdefault("attr" if "attr" in node else "attrs", {})
        attributes.pop("ctx_group", None)
        attributes["__ctx_group__"] = f"g{i % len(SPLIT)}"
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    devices = [f"--device=g{i}={device}" for i, device in enumerate(SPLIT)]
    check(
        tmp_path,
        case,
        tmp_path / "graph.json",
        [*case.flags(has_groups=False), *devices, "--cuda-arch=sm_90"],
    )
