"""An artifact takes any batch only if that is proved."""

import pytest

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, write
from tests.e2e.support import ingot, inspect, normal

BRANCH = """y = If(holds) <then_branch = a () => (float[n, 4] t) { t = Tanh(x) },
                           else_branch = b () => (float[n, 4] e) { e = Neg(x) }>"""
NUMBERS = {"zero": 0, "one": 1, "two": 2, "seven": 7, "rest": -1, "many": 5000, "last": 2**63 - 1}
SCALE = "factor = Cast<to = 1>(number) y = Mul(x, factor)"


def compile_for_four(folder, nodes):
    numbers = {name: [value] for name, value in NUMBERS.items()}
    text = f"net (float[n, 4] x) => (float[?, ?] y) {{ size = Shape<end = 1>(x) {nodes} }}"
    ingot("compile", write(folder, text, **numbers), "--dim=n=4", "-o", folder / "net")
    return inspect(folder / "net")["any_batch"]


@pytest.mark.parametrize(
    "nodes",
    [
        f"holds = Equal(size, one) {BRANCH}",
        f"holds = Equal(size, seven) {BRANCH}",
        f"holds = Less(size, seven) {BRANCH}",
        f"left = Mod(size, many) holds = Equal(left, zero) {BRANCH}",
        f"number = Identity(size) {SCALE}",
        f"number = Equal(size, seven) {SCALE}",
        f"number = Min(size, two) {SCALE}",
        "y = Slice(x, zero, many, zero)",
        "flat = Squeeze(x) y = Softmax<axis = -1>(flat)",
    ],
)
def test_a_graph_that_looks_at_its_batch(tmp_path, nodes):
    assert not compile_for_four(tmp_path, nodes)


@pytest.mark.parametrize(
    "nodes",
    [
        "shape = Concat<axis = 0>(size, rest) y = Reshape(x, shape)",
        "rows = Mul(size, two) shape = Concat<axis = 0>(rows, two) y = Reshape(x, shape)",
        "y = Slice(x, zero, last, zero)",
        "y = Slice(x, zero, size, zero)",
        # How PyTorch spells `expand(n, -1)`.
        """asked = Concat<axis = 0>(size, rest) open = Equal(asked, rest)
           shape = Where(open, one, asked) y = Expand(x, shape)""",
        f"holds = Greater(size, zero) {BRANCH}",
    ],
)
def test_a_graph_that_only_follows_its_batch(tmp_path, nodes):
    assert compile_for_four(tmp_path, nodes)
    for rows in (1, 7):
        inputs = {"x": normal(rows, 4)}
        assert_matches_onnxruntime(tmp_path / "model.onnx", inputs, source=tmp_path / "net")
