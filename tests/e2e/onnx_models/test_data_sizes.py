"""Sizes that the data decides."""

import numpy as np
import pytest

import ingot as package
from tests.e2e.onnx_models.models import assert_one_artifact_matches, write
from tests.e2e.support import HERE, build_and_run, ingot, normal, refusal

LITERALS = {
    "zero": np.float32(0),
    "first": np.int64([0]),
    "origin": np.int64(0),
    "one": np.int64(1),
}
LITERALS |= {"four": np.int64([4])}
POSITIVE = """net (float[12] x) => (float[?] y) {
    keeps = Greater(x, zero)
    [pick] y = Compress(x, keeps)
}"""
#: `k` is a list of one size, and `n` is that size.
COMPUTED = {
    "TopK": "y, at = TopK<axis = 0>(x, k)",
    "Slice": "y = Slice(x, first, k)",
    "Range": "r = Range(origin, n, one) y = Cast<to = 1>(r)",
    "Tile": "times = Concat<axis = 0>(k, k) y = Tile(x, times)",
    "Expand": "shape = Concat<axis = 0>(k, four) s = ReduceSum(x, first) y = Expand(s, shape)",
    "Pad": "pads = Concat<axis = 0>(k, first, first, k) y = Pad(x, pads)",
    "Resize": 'shape = Concat<axis = 0>(k, four) y = Resize<mode = "linear">(x, "", "", shape)',
    "Reshape": "rest = Constant<value_ints = [-1]>()"
    " shape = Concat<axis = 0>(k, rest) y = Reshape(x, shape)",
    "ConstantOfShape": "z = ConstantOfShape(k) y = Exp(z)",
}
BOXES = """net (float[2, n, 4] boxes, float[2, 3, n] scores, int64[1] most, float[1] overlap)
        => (int64[?, 3] y) {
    y = NonMaxSuppression(boxes, scores, most, overlap, least)
}"""


def write_model(folder, text):
    return write(folder, text, **{name: x for name, x in LITERALS.items() if name in text})


def write_computed(folder, body):
    return write_model(
        folder, f"net (float[6, 4] x, int64 n) => (y) {{ k = Unsqueeze(n, first) {body} }}"
    )


@pytest.mark.parametrize("operator", COMPUTED)
def test_a_computed_size(tmp_path, operator):
    samples = [{"x": normal(6, 4), "n": np.array(n)} for n in (3, 6, 1)]
    assert_one_artifact_matches(write_computed(tmp_path, COMPUTED[operator]), samples, "--limit=24")


@pytest.mark.parametrize(
    "body",
    [
        "r = Relu(x) y = NonZero(r)",
        "r = Round(x) y, a, b, c = Unique(r)",
        "r = Round(x) a, b, y = Unique<sorted = 0>(r)",
    ],
)
def test_the_graph_gives_the_bound(tmp_path, body):
    samples = [{"x": x} for x in (normal(5, 7) * 3, -np.ones((1, 7), "f"), np.ones((9, 7), "f"))]
    path = write_model(tmp_path, f"net (float[n, 7] x) => (y) {{ {body} }}")
    assert_one_artifact_matches(path, samples, "--dim=n=1..9")


def test_boxes(tmp_path):
    def sample(count, most, overlap):
        corner = normal(2, count, 2)
        boxes = np.concatenate([corner, corner + 1 + abs(normal(2, count, 2, seed=1))], 2)
        settings = {"most": np.int64([most]), "overlap": np.float32([overlap])}
        return {"boxes": boxes, "scores": normal(2, 3, count)} | settings

    samples = [sample(40, 5, 0.3), sample(1, 9, 0.5), sample(64, 99, 0.1), sample(7, 0, 0.5)]
    assert_one_artifact_matches(
        write(tmp_path, BOXES, least=np.float32([0.1])), samples, "--dim=n=1..64"
    )


def test_one_message_names_every_node_without_a_bound(tmp_path):
    body = """[fill] z = ConstantOfShape(k)
        s = ReduceSum<keepdims = 0>(x) m = Cast<to = 7>(s)
        [count] r = Range(origin, m, one) c = Cast<to = 1>(r)
        y = Concat<axis = 0>(z, c)"""
    path = write_computed(tmp_path, body)
    message = refusal("inspect", path)
    assert "'fill'" in message and "'count'" in message
    message = refusal("inspect", path, "--limit=fill=5")
    assert "'fill'" not in message and "'count'" in message

    samples = [{"x": np.full((6, 4), x, "f"), "n": np.array(4)} for x in (0.5, 1, 0)]
    model = assert_one_artifact_matches(path, samples[::2], "--limit=fill=5", "--limit=20")
    with pytest.raises(package.LimitError, match=r"'count'.*24.*20"):
        model.run(samples[1])
    assert model.run(samples[0])["y"].shape == (16,)


def test_inspect_lists_what_the_data_decides(tmp_path):
    assert "0..12, from the data" in ingot("inspect", write_model(tmp_path, POSITIVE))


def test_c_and_cpp_get_the_shape(tmp_path):
    out = tmp_path / "out"
    ingot("compile", write_model(tmp_path, POSITIVE), "--name=positive", "-o", out)
    flags = ["-std=c++20", f"-I{out}", f"-L{out}", "-lpositive", f"-Wl,-rpath,{out}"]
    printed = build_and_run(tmp_path, "g++", HERE / "programs" / "measured.cpp", *flags)
    assert printed == "at most 12\n3: 2 5 7\n0:\n"
    assert "#define POSITIVE_OUT_Y_COUNT_MAX 12\n" in (out / "positive.h").read_text()


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["inspect", "--grad=x"], "'pick': a graph with gradients cannot have"),
        (["inspect", "--state=y=x"], "'y'"),
        (["convert", "-o", "graph.json"], "size(pick)"),
    ],
)
def test_what_cannot_take_such_a_size_says_so(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    assert words in refusal(arguments[0], write_model(tmp_path, POSITIVE), *arguments[1:])
