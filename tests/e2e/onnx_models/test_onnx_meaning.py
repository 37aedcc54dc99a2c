"""What ONNX's operators mean in each version, at their extremes, and on empty tensors."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, parse, write
from tests.e2e.support import HERE, attempt, normal, refusal, run, wide
from tests.random_onnx.generator import open_sizes
from tests.random_onnx.judge import NO_RANGE, check, find_case, save_failure
from tests.random_onnx.recipes import RECIPES

ATTENTION = """net (float[1, 1, 3, 4] q, float[1, 1, 5, 4] k) => (float[1, 1, 3, 4] y) {
    y = Attention(q, k, k, mask)
}"""
HEADS = {"q": normal(1, 1, 3, 4), "k": normal(1, 1, 5, 4)}


@pytest.mark.parametrize("case", sorted((HERE / "onnx-cases").iterdir()), ids=lambda x: x.name)
def test_case(tmp_path, case):
    settings = json.loads((case / "case.json").read_text())
    outputs = run(tmp_path, case / "model.onnx", np.load(case / "inputs.npz"))
    for got, want in zip(outputs.values(), np.load(case / "expected.npz").values(), strict=True):
        if settings["rtol"] == 0:
            np.testing.assert_array_equal(got, want, strict=True)
        np.testing.assert_allclose(got, want, settings["rtol"], settings["atol"], strict=True)


@pytest.mark.parametrize("first", [0, wide(len(RECIPES))])
def test_random_models(tmp_path, first):
    """One of each operator, as `./dev fuzz-onnx` makes them."""
    found = {seed: find_case(seed) for seed in range(first, first + len(RECIPES))}
    judged = {seed: pair for seed, pair in found.items() if pair}
    assert len(judged) > 0.9 * len(found)
    for seed, pair in judged.items():
        assert check(*pair) is None, f"seed {seed}: {save_failure(*pair, tmp_path)}"


@pytest.mark.parametrize("operator", ["AveragePool", "Pad", "Resize", "ScatterND", "Slice"])
def test_random_models_with_ranges(operator):
    problems = []
    for seed in range(3):
        case, expected = find_case(seed, operators=[operator])
        open_sizes(case, seed)
        problems.append(check(case, expected))
    assert None in problems
    assert all(NO_RANGE.search(problem) for problem in filter(None, problems)), problems


@pytest.mark.parametrize("opset, keys", [(23, 5), (24, 1)])
def test_a_short_mask_is_broadcast_in_one_version_and_padded_in_the_next(tmp_path, opset, keys):
    model = write(tmp_path, ATTENTION, opset, mask=np.ones((3, 1), bool))
    seen = HEADS["k"][0, 0, :keys]
    scores = np.exp(HEADS["q"] @ seen.T / 2)
    expected = scores / scores.sum(-1, keepdims=True) @ seen
    np.testing.assert_allclose(run(tmp_path, model, HEADS)["y"], expected, atol=1e-6)


@pytest.mark.parametrize("opset", [23, 24])
def test_a_mask_without_axes_is_no_crash(tmp_path, opset):
    done = attempt("inspect", write(tmp_path, ATTENTION, opset, mask=np.float32(0)))
    assert done.returncode == 0 or (done.returncode == 1 and "Attention" in done.stderr)


@pytest.mark.parametrize("opsets", [(13, 11), (11, 13)])
def test_the_highest_import_of_a_domain_binds(tmp_path, opsets):
    model = parse("net (float[2, 3, 4] x) => (float[] y) { y = Softmax<axis = 1>(x) }", opsets[0])
    model.opset_import.append(helper.make_opsetid("ai.onnx", opsets[1]))
    onnx.save(model, tmp_path / "model.onnx")
    y = run(tmp_path, tmp_path / "model.onnx", {"x": normal(2, 3, 4)})["y"]
    np.testing.assert_allclose(y.sum(1), 1, rtol=1e-6)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(tmp_path, indices):
    model = parse("net (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    values, places = numpy_helper.from_array(np.float32([7, 9]), "w"), np.int64(indices)
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(places), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    onnx.save(model, tmp_path / "model.onnx")
    y = run(tmp_path, tmp_path / "model.onnx", {"x": np.zeros((2, 3), "f4")})["y"]
    assert y.tolist() == [[0, 7, 0], [0, 0, 9]]


def test_an_empty_batch(tmp_path):
    text = """net (float[n, 3, 8, 8] x) => (float[n, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w)
        b = BatchNormalization(a, v, v, v, v)
        c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
        d = GlobalAveragePool(c)
        e = Flatten(d)
        f = LayerNormalization(e, v)
        g = Gemm(f, u)
        y = Softmax(g)
    }"""
    model = write(tmp_path, text, w=normal(4, 3, 3, 3), v=normal(4) ** 2, u=normal(4, 5))
    assert_matches_onnxruntime(model, {"x": normal(0, 3, 8, 8)})


def test_the_side_of_an_if_that_does_not_fit_fails_only_the_run_that_takes_it(tmp_path):
    text = """net (float[6] x, bool wide) => (float[?] y) {
        y = If(wide) <then_branch = a () => (float[?] t) { t = Add(x, seven) },
                      else_branch = b () => (float[?] e) { e = Neg(x) }>
    }"""
    model, inputs = write(tmp_path, text, seven=normal(7)), {"x": normal(6), "wide": False}
    assert (run(tmp_path, model, inputs)["y"] == -inputs["x"]).all()
    np.savez(tmp_path / "wide.npz", **inputs | {"wide": True})
    files = ["--inputs", tmp_path / "wide.npz", "--outputs", tmp_path / "out.npz"]
    assert "(7)" in refusal("run", model, *files)


@pytest.mark.parametrize("mode", ["border", "reflection"])
def test_a_sample_past_the_edge_reads_no_other_pixel(tmp_path, mode):
    text = f"""net (float[1, 1, 1, 3] x, float[1, 1, 2, 2] grid) => (float[1, 1, 1, 2] y) {{
        y = GridSample<padding_mode = "{mode}">(x, grid)
    }}"""
    least = np.finfo("f4").min
    x, grid = np.float32([[[[2, -np.inf, least]]]]), np.float32([[[[-1.1, 0.3], [0.9, -0.3]]]])
    y = run(tmp_path, write(tmp_path, text, 22), {"x": x, "grid": grid})["y"]
    assert y.ravel().tolist() == [2, least]
