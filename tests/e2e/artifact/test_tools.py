"""check, inspect, bench and --emit."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.support import HERE, ingot, inspect, normal, refusal, save, shape_flags
from tools.support.graphs import Graph

STEPS = ["import", "infer", "differentiate", "simplify", "select", "hoist", "place", "fuse", "plan"]


@pytest.fixture
def network(tmp_path):
    g = Graph()
    x = g.op("negative", g.variable("x"), name="exact")
    x = g.op("FullyConnected", x, g.variable("w"), name="dense", num_hidden=300, no_bias=True)
    x = g.op("softmax", g.op("tanh", x, name="squash"), name="top")
    params = save(tmp_path / "w.npz", {"w": normal(300, 200) / 20})
    return [g.save(tmp_path / "g.json", x), "--params", params, "--shape=x=40,200"]


def test_check_names_the_first_node_that_differs(network):
    assert "ok: within 1e-04" in ingot("check", *network).lower()
    assert "node 'dense' is the first to differ" in refusal("check", *network, "--tolerance=1e-12")


def test_check_notices_an_artifact_of_other_weights(tmp_path, network):
    ingot("compile", *network, "-o", tmp_path / "out")
    assert "ok:" in ingot("check", tmp_path / "out", *network[1:3])
    assert "add --params" in refusal("check", tmp_path / "out")
    others = save(tmp_path / "others.npz", {"w": normal(300, 200, seed=1) / 20})
    assert "other weights" in refusal("check", tmp_path / "out", "--params", others)


@pytest.mark.parametrize("step", STEPS)
def test_emitted_ir_parses_back(network, step):
    text = ingot("compile", *network, "--grad=x", f"--emit={step}")
    opt = [
        Path(os.environ["INGOT"]).with_name("ingot-opt"),
        "--mlir-print-debuginfo",
        "--mlir-print-local-scope",
    ]
    assert subprocess.check_output(opt, input=text, text=True).strip() == text.strip()


@pytest.mark.parametrize(
    "cpu, register", [("x86-64", "%xmm"), ("x86-64-v3", "%ymm"), ("x86-64-v4", "%zmm")]
)
def test_code_is_vectorised_for_the_cpu(network, cpu, register):
    lines = ingot("compile", *network, f"--cpu={cpu}", "--emit=asm").splitlines()
    assert any(("fmadd" in line or "mulps" in line) and register in line for line in lines)


def test_no_fuse_and_no_reuse(network):
    usual, unfused, unshared = (
        inspect(*network, *flags) for flags in ([], ["--no-fuse"], ["--no-fuse", "--no-reuse"])
    )
    assert usual["kernels"] < unfused["kernels"]
    assert unfused["peak_live_bytes"] <= unfused["arena_bytes"] < unshared["arena_bytes"]
    assert ["dense", "squash"] in [step["nodes"] for step in usual["steps"]]


def test_inspect_shows_devices_and_copies():
    graph = HERE / "cases/device-add-before-loss-batch-1/graph.json"
    flags = [
        *shape_flags({"left": (1, 200)}),
        "--grad=left,right",
        "--device=front=cpu:1",
        "--device=back=cpu:2",
    ]
    manifest = inspect(graph, *flags)
    assert [device["device"] for device in manifest["devices"]] == ["cpu:1", "cpu:2"]
    assert (manifest["copies"], manifest["copied_bytes"]) == (2, 1600)
    summary = ingot("inspect", graph, *flags)
    assert "cpu:1 -> cpu:2" in summary and "cpu:2 -> cpu:1" in summary


def test_bench(tmp_path, network):
    flags = ["--seconds=0.05", "--json", "--profile", "--trace", tmp_path / "trace.json"]
    report = json.loads(ingot("bench", *network, *flags))
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert sum(step["flops"] for step in report["steps"]) == 2 * 40 * 200 * 300
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == len(
        report["steps"]
    )
