"""What holds for all operators, and for the few that MXNet cannot be compared on."""

import json
import random

import numpy as np
import pytest

from tests.e2e.operators import test_quantized, test_version2
from tests.e2e.operators.all_samples import SAMPLES
from tests.e2e.support import ROOT, compiles_or_names_a_node, ingot, normal, refusal, run
from tools.dev import operator_table
from tools.support.graphs import Graph

CONTROL_FLOW = {"_foreach", "_while_loop", "_cond"}
# MXNet cannot infer their shapes.
STACKS = ["hstack", "dstack", "column_stack"]
RANDOM = {
    "_random_uniform": ({"low": 2, "high": 8}, 5, 3**0.5),
    "_random_normal": ({"loc": -1, "scale": 3}, -1, 3),
}


def test_every_operator_has_a_sample():
    tested = (
        {case.op for case in SAMPLES}
        | CONTROL_FLOW
        | test_quantized.TESTED
        | test_version2.TESTED
        | {"amp_multicast"}
        | {f"_npi_{name}" for name in STACKS}
    )
    tested |= {op + suffix for op in RANDOM for suffix in ["", "_like"]}
    groups = [line.split() for line in ingot("operators").splitlines()]
    assert [names for names in groups if tested.isdisjoint(names)] == []


def test_the_manuals_table_is_current():
    assert (ROOT / "docs" / "mxnet-operators.md").read_text() == operator_table.write_page()
    assert "no such operator" not in operator_table.write_page()


@pytest.mark.parametrize("op", RANDOM)
def test_distributions(tmp_path, op):
    attributes, mean, deviation = RANDOM[op]
    g = Graph()
    heads = (
        g.op(op, shape=(40_000,), **attributes),
        g.op(f"{op}_like", g.variable("x"), **attributes),
    )
    draws = list(run(tmp_path, g.save(tmp_path / "g.json", *heads), {"x": normal(40_000)}).values())
    np.testing.assert_allclose(
        [np.mean(draws, 1), np.std(draws, 1)], [[mean] * 2, [deviation] * 2], atol=0.06
    )
    assert abs(np.corrcoef(draws)[0, 1]) < 0.03


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
@pytest.mark.parametrize("name", STACKS)
def test_stacks_against_numpy(tmp_path, name, shape):
    g = Graph()
    graph = g.save(
        tmp_path / "g.json", g.op(f"_npi_{name}", g.variable("a"), g.variable("b"), num_args=2)
    )
    arrays = {"a": normal(*shape), "b": normal(*shape, seed=1)}
    np.testing.assert_array_equal(
        *run(tmp_path, graph, arrays).values(), getattr(np, name)([*arrays.values()])
    )


@pytest.mark.parametrize("narrows, dtype", [(False, np.float32), (True, np.float16)])
def test_multicast(tmp_path, narrows, dtype):
    """MXNet's MKLDNN build refuses it on anything but float32 and bfloat16."""
    g = Graph()
    node = g.op(
        "amp_multicast", g.variable("a"), g.variable("b"), num_outputs=2, cast_narrow=narrows
    )[0]
    arrays = {"a": np.float16(normal(3)), "b": normal(4)}
    outputs = run(tmp_path, g.save(tmp_path / "g.json", [node, 0, 0], [node, 1, 0]), arrays)
    for actual, given in zip(outputs.values(), arrays.values(), strict=True):
        assert actual.dtype == dtype
        np.testing.assert_array_equal(actual, dtype(given))


@pytest.mark.parametrize(
    "flags", [["--cpu=x86-64"], ["--device=cuda:0", "--cuda-arch=sm_90"]], ids=str
)
def test_other_targets_agree_with_the_interpreter(tmp_path, flags):
    for case in random.Random(0).sample(SAMPLES, 40):
        np.savez(tmp_path / "in.npz", **case.arrays())
        ingot("check", case.save(tmp_path / "g.json"), "--inputs", tmp_path / "in.npz", *flags)


def test_damaged_samples_compile_or_name_a_node(tmp_path):
    values = [
        "0",
        "-1",
        "-7",
        "2",
        "99",
        "None",
        "()",
        "(0,)",
        "(0, 0)",
        "(9,9,9,9,9)",
        "1099511627776",
        "nan",
    ]
    chooser, outcomes = random.Random(0), []
    for case in SAMPLES:
        path = case.save(tmp_path / "g.json", stores_shapes=True)
        graph = json.loads(path.read_text())
        attributes = chooser.choice([node["attrs"] for node in graph["nodes"] if node["attrs"]])
        attributes[chooser.choice(list(attributes))] = chooser.choice(values)
        path.write_text(json.dumps(graph))
        outcomes.append(compiles_or_names_a_node(path))
    assert 0.1 < np.mean(outcomes) < 0.9


@pytest.mark.parametrize(
    "op, flags, words",
    [
        ("LayerNorm", ["--dtype=x0=i32"], "not defined for i32"),
        ("khatri_rao", ["--shape=x0=3"], "matrices of one width"),
    ],
)
def test_an_error_inside_an_expansion_is_reported(tmp_path, op, flags, words):
    graph = next(case for case in SAMPLES if case.op == op).save(tmp_path / "g.json", True)
    assert words in refusal("inspect", graph, *flags)
