"""MXNet's operators with sizes that a run chooses. `./dev sweep-ranges` tries all of them."""

import numpy as np
import pytest

from tests.e2e.operators.all_samples import SAMPLES
from tests.e2e.operators.samples import IMAGE, mx, sample
from tests.e2e.support import attempt, ingot, inspect, normal, refusal, run, save
from tests.ranged.sweep import Sweep, from_case, from_sample
from tools.support.cases import Case
from tools.support.graphs import Graph

RESIZE = "_contrib_BilinearResize2D"


def forward(op, *inputs, **attributes):
    return sample(op, *inputs, gradient=False, **attributes)


@pytest.mark.parametrize(
    "case",
    [
        # Each of these is built in another way when a size varies.
        sample("Pooling", IMAGE, kernel=(3, 2), stride=(2, 3), pooling_convention="full"),
        forward("Pooling", IMAGE, global_pool=True, pool_type="lp", p_value=2),
        forward("Deconvolution", (1, 1, 4, 5), (1, 1, 3, 3), kernel=(3, 3), num_filter=1,
                stride=(2, 2), target_shape=(8, 9)),
        forward(RESIZE, (1, 1, 7, 9), scale_height=0.7, scale_width=1.5, align_corners=False),
        forward("Correlation", (1, 1, 7, 9), (1, 1, 7, 9), max_displacement=2, stride2=2),
        forward("slice", (5, 6), begin=(2, -2), end=(-1, None), step=(2, -1)),
        forward("_np_roll", (5, 6), shift=(-7, 2), axis=(0, 1)),
        forward("diag", (5, 6), k=-1),
        forward("_contrib_MultiBoxPrior", (1, 1, 5, 6), sizes=(0.5, 0.2), ratios=(1, 2)),
    ],
)  # fmt: skip
def test_an_operator_agrees_with_fixed_compiles(tmp_path, case):
    verdict = Sweep(from_sample(case, tmp_path), tmp_path).check(runs=2)
    assert verdict.other_sizes == 2 and not verdict.stricter


@pytest.mark.parametrize("name", ["shape-reshape-special-codes", "grad-broadcast-both-sides"])
def test_a_case_agrees_after_converting(tmp_path, name):
    verdict = Sweep(from_case(Case(name)), tmp_path, converts=True).check(runs=1)
    assert verdict.other_sizes == 1


def test_a_first_state_and_a_label_follow_the_batch(tmp_path):
    steps = mx.sym.split(mx.sym.Variable("data"), num_outputs=2, squeeze_axis=True)
    outputs, _ = mx.rnn.GRUCell(4).unroll(2, [*steps])
    head = mx.sym.SoftmaxOutput(outputs[-1], name="top", normalization="batch")
    head.save(str(graph := tmp_path / "g.json"))
    shapes = dict(zip(head.list_arguments(), head.infer_shape(data=(3, 2, 5))[0], strict=True))
    inputs = {"data": normal(*shapes.pop("data")), "top_label": np.float32([3, 0, 1])}
    del shapes["top_label"]
    weights = save(tmp_path / "w.npz", {name: normal(*shape) for name, shape in shapes.items()})
    flags = ["--params", weights, "--grad=params"]
    ingot("compile", graph, *flags, "--shape=data=1..9,2,5", "-o", tmp_path / "out")
    actual = run(tmp_path, tmp_path / "out", inputs)
    for name, array in run(tmp_path, graph, inputs, *flags).items():
        np.testing.assert_allclose(actual[name], array, atol=1e-5)


def test_slicing_the_batch_beside_a_range_only_loses_the_open_batch(tmp_path):
    case = next(case for case in SAMPLES if case.op == "_slice_assign_scalar")
    assert not inspect(case.save(tmp_path / "g.json"), "--shape=x0=5,0..12")["any_batch"]


def test_sizes_that_must_agree_are_checked_in_each_run(tmp_path):
    g = Graph()
    total = g.op("elemwise_add", g.variable("a"), g.variable("b"), name="total")
    graph = g.save(tmp_path / "g.json", total)
    ingot("compile", graph, "--shape=a=1..8", "--shape=b=1..9", "-o", tmp_path / "out")
    a, b = normal(3), normal(3, seed=1)
    np.testing.assert_array_equal(run(tmp_path, tmp_path / "out", {"a": a, "b": b})["total"], a + b)
    inputs = save(tmp_path / "in.npz", {"a": a, "b": b[:1]})
    problem = refusal("run", tmp_path / "out", "--inputs", inputs, "--outputs", tmp_path / "o.npz")
    assert "node 'total'" in problem and "must be equal" in problem


@pytest.mark.parametrize(
    "op, shape, words",
    [
        ("CTCLoss", "2..9,3,5", "the number of steps of a CTC loss cannot vary"),
        ("squeeze", "1..5,1,3", "a size that may be 1 cannot vary"),
        ("Convolution", "2,1..8,7,9", "only 4 would work"),
    ],
)
def test_what_takes_no_range_says_why(tmp_path, op, shape, words):
    case = next(case for case in SAMPLES if case.op == op and "axis" not in case.attributes)
    others = [f"--shape={name}={array.shape}" for name, array in case.arrays().items()][1:]
    done = attempt("inspect", case.save(tmp_path / "g.json"), f"--shape=x0={shape}", *others)
    assert done.returncode == 1 and f"node '{op}" in done.stderr and words in done.stderr
