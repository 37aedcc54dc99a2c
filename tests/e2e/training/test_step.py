"""The compiled step: its plan, and its C API."""

import subprocess

import numpy as np
import pytest

from tests.e2e.support import (
    HERE,
    ROOT,
    build_and_run,
    ingot,
    inspect,
    link_flags,
    normal,
    refusal,
    run,
    save,
)
from tools.bench.networks import Network


@pytest.fixture
def deep(tmp_path):
    """Its weights are far larger than its activations."""
    net = Network(4, 256)
    net.dense(*[256] * 9)
    graph, weights = net.save(tmp_path / "net.json", net.top), save(tmp_path / "w.npz", net.weights)
    return [graph, "--params", weights, "--shape=data=4,256", "--loss=cross-entropy"]


def test_gradients_are_never_all_in_memory(deep):
    layer = 256 * 256 * 4
    assert inspect(*deep, "--optimizer=adam")["arena_bytes"] < 1.5 * layer
    assert inspect(*deep, "--optimizer=adam", "--clip-norm=1")["arena_bytes"] > 8 * layer
    assert inspect(*deep, "--optimizer=adam")["copies"] == 0


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw"])
def test_filters_change_in_place_though_kernels_read_them_transposed(tmp_path, optimizer):
    net = Network(2, 3, 8, 8)
    net.conv(8, 3)
    net.dense(8 * 8 * 8, 4)
    graph, weights = net.save(tmp_path / "net.json", net.top), save(tmp_path / "w.npz", net.weights)
    flags = ["--shape=data=2,3,8,8", "--loss=cross-entropy", f"--optimizer={optimizer}", "--wd=0.1"]
    assert inspect(graph, "--params", weights, *flags)["copies"] == 0


def test_sums_over_ranks_overlap_the_backward_pass(deep):
    steps = inspect(*deep, "--optimizer=sgd", "--distributed")["steps"]
    sums = [i for i, step in enumerate(steps) if step["implementation"] == "all-reduce"]
    waits = [i for i, step in enumerate(steps) if step["implementation"] == "wait"]
    assert len(sums) == len(waits) >= 4
    assert all(any(step["flops"] for step in steps[a:b]) for a, b in zip(sums[:-1], waits))  # noqa: B905


@pytest.mark.parametrize(
    "flags", [[], ["--accumulate=2", "--distributed"], ["--no-fuse", "--backend=onednn"]]
)
def test_a_step_matches_the_interpreter(deep, flags):
    assert "ok:" in ingot("check", *deep, "--optimizer=sgd", "--momentum=0.9", "--wd=0.1", *flags)


def test_a_step_with_a_range_divides_by_each_batch(tmp_path):
    net = Network(4, 6)
    net.dense(6, 5)
    graph, weights = net.save(tmp_path / "net.json", net.top), save(tmp_path / "w.npz", net.weights)
    flags = ["--params", weights, "--loss=cross-entropy", "--optimizer=sgd"]
    ingot("compile", graph, *flags, "--shape=data=1..8,6", "-o", tmp_path / "step")
    inputs = {"data": normal(3, 6), "label": np.arange(3), "train.rate": np.float32(0.5)}
    actual = run(tmp_path, tmp_path / "step", inputs)
    for name, array in run(tmp_path, graph, inputs, *flags).items():
        np.testing.assert_allclose(actual[name], array, atol=1e-6, err_msg=name)


def test_a_loss_without_an_optimiser(tmp_path, deep):
    inputs = {"data": normal(4, 256), "label": np.arange(4)}
    results = run(tmp_path, deep[0], inputs, *deep[1:], "--grad=w15")
    scores = next(iter(results.values()))
    p = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    assert results["train.loss"] == pytest.approx(-np.log(p.diagonal()).mean(), 1e-5)
    np.testing.assert_allclose(results["grad.w15"], (p - np.eye(4, 256)).mean(0), atol=1e-6)


def test_options_that_do_not_go_together(tmp_path, deep):
    for flags in (
        ["--optimizer=sgd", "--grad=params"],
        ["--momentum=0.9"],
        ["--optimizer=adam", "--momentum=0.9"],
    ):
        assert refusal("compile", *deep, *flags, "-o", tmp_path / "out", status=2)
    assert "add --params" in refusal(
        "compile", deep[0], *deep[3:], "--optimizer=sgd", "-o", tmp_path / "out"
    )


@pytest.mark.parametrize("device", ["cpu:0", "cuda:0"])
def test_training_from_c(tmp_path, device):
    net = Network(4, 2)
    net.dense(2, 1)
    net.nodes[net.top[0]]["name"] = "y"
    graph, weights = (
        net.save(tmp_path / "line.json", net.top),
        save(tmp_path / "w.npz", net.weights),
    )
    flags = [
        "--shape=data=4,2",
        "--loss=mse",
        "--optimizer=sgd",
        "--momentum=0.5",
        "--accumulate=2",
    ]
    out = tmp_path / "line"
    ingot(
        "compile",
        graph,
        "--params",
        weights,
        *flags,
        "--distributed",
        f"--device={device}",
        "-o",
        out,
    )
    libraries = link_flags(out, "line")
    assert (
        build_and_run(tmp_path, "gcc", HERE / "programs/training.c", *libraries)
        == "2.000 -3.000 1.000\n"
    )


def test_the_demo(tmp_path):
    printed = subprocess.check_output([ROOT / "examples/stripes/run.sh", tmp_path], text=True)
    assert "all as expected" in printed
