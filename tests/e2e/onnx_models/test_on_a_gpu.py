"""What the host does for a GPU's ranges, caches and loops, by the stand-in's trace of calls."""

from collections import Counter

import numpy as np
import pytest

import ingot as package
from tests.e2e.onnx_models.models import assert_one_artifact_matches, write
from tests.e2e.onnx_models.test_control_flow import BRANCH, CONSTANTS, HALVING, write_layer
from tests.e2e.support import ingot, inspect, normal, wide
from tests.random_onnx.programs import check_program

GPU = ["--device=cuda:0", "--cuda-arch=sm_90"]
LAYERS = """net (float[n, 8] x) => (float[n, 8] y) {
    a = MatMul(x, w)  b = Tanh(a)  y = MatMul(b, w)
}"""
DECODER = """net (float[1, 8] x, float[p, 8] old) => (float[t, 8] new, float[1, 8] y) {
    new = Concat<axis = 0>(old, x)
    turned = Transpose(new)
    scores = MatMul(x, turned)  shares = Softmax(scores)  mixed = MatMul(shares, new)
    a = MatMul(mixed, w)  b = Tanh(a)  y = MatMul(b, w)
}"""


@pytest.fixture
def trace(monkeypatch, capfd):
    """Runs a model, and gives its result and the driver's calls."""

    def run(model, **inputs):
        capfd.readouterr()
        with monkeypatch.context() as patch:
            patch.setenv("STANDIN_CUDA_TRACE", "1")
            y = model.run(**inputs)["y"]
        return y, Counter(capfd.readouterr().err.split())

    return run


def load(path, name, *flags):
    ingot("compile", path, *flags, "-o", path.parent / name)
    return package.load(path.parent / name)


def test_a_graph_is_replayed_only_at_equal_sizes(tmp_path, trace):
    path = write(tmp_path, LAYERS, w=normal(8, 8))
    model, on_cpu = load(path, "gpu", "--dim=n=1..9", *GPU), load(path, "cpu", "--dim=n=1..9")
    replays = []
    for seed, rows in enumerate([3, 3, 3, 5, 3, 5, 5]):
        y, calls = trace(model, x=(x := normal(rows, 8, seed=seed)))
        np.testing.assert_allclose(y, on_cpu.run(x=x)["y"], atol=1e-5)
        assert (calls["cuLaunchKernel"] == 0) == (calls["cuGraphLaunch"] == 1)
        replays.append(calls["cuGraphLaunch"])
    assert replays == [0, 1, 1, 0, 0, 0, 1]


def test_a_cache_stays_on_the_gpu(tmp_path, trace):
    path, flags = write(tmp_path, DECODER, w=normal(8, 8)), ["--state=new=old", "--dim=p=0..99"]
    model, on_cpu = load(path, "gpu", *flags, *GPU), load(path, "cpu", *flags)
    for seed in range(4):
        y, calls = trace(model, x=(x := normal(1, 8, seed=seed)))
        np.testing.assert_allclose(y, on_cpu.run(x=x)["y"], atol=1e-5)
    # Only `x` and `y` are copied, and the kernels that do not read the cache are replayed.
    assert (calls["cuMemcpyAsync"], calls["cuGraphLaunch"]) == (2, 1)
    np.testing.assert_equal(model.read_state(), on_cpu.read_state())


def test_a_counted_loop_waits_no_more_for_more_steps(tmp_path, trace):
    path, samples = write_layer(tmp_path, "LSTM", 4, "n"), [{"x": normal(n, 2, 5)} for n in (2, 9)]
    model = assert_one_artifact_matches(path, samples, "--dim=n=1..99", *GPU)
    short, long = (trace(model, **sample)[1]["cuStreamSynchronize"] for sample in samples)
    assert 0 < short == long


def test_an_open_loop_waits_once_for_each_condition(tmp_path, trace):
    samples = [{"x": np.array(x, np.float32)} for x in (3, 24, 0.5)]
    path = write(tmp_path, HALVING, **CONSTANTS)
    model = assert_one_artifact_matches(path, samples, "--limit=10", *GPU)
    short, long = (trace(model, **sample)[1]["cuStreamSynchronize"] for sample in samples[:2])
    assert long - short == 3
    with pytest.raises(package.LimitError, match=r"'halve'.*10"):
        model.run(x=np.array(np.inf, np.float32))


def test_only_the_side_that_is_taken_runs(tmp_path):
    cases = [(True, 4, 3), (False, 4, 99)]
    samples = [{"c": np.array(c), "x": normal(n), "i": np.array(i)} for c, n, i in cases]
    model = assert_one_artifact_matches(write(tmp_path, BRANCH), samples, "--dim=n=1..9", *GPU)
    with pytest.raises(package.Error, match="an index is outside"):
        model.run(samples[0] | {"i": np.array(99)})
    assert "cuda:0" in {step["device"] for step in inspect(tmp_path / "out")["steps"]}


@pytest.mark.parametrize("devices", [["cuda:0"], ["cpu:0", "cuda:0", "cuda:1"]], ids=len)
@pytest.mark.parametrize("seeds", [range(3), wide(range(3, 40))], ids=len)
def test_random_programs(tmp_path, seeds, devices):
    for seed in seeds:
        assert not (problem := check_program(seed, tmp_path, GPU[1], devices=devices)), problem
