"""State that no decoder has, and state beside the other flags, against the interpreter."""

import pytest

from tests.e2e.onnx_models.models import write
from tests.e2e.support import attempt, ingot, inspect, normal

RANGES = ["--dim=p=0..20", "--dim=s=0..5"]
ROWS = "(float[2, s, 3] x, float[2, p, 3] old) => (float[2, t, 3] new, float[a, b, c] y)"
FIXED = "(float[4] x, float[4] old, float[4] old2) => (float[4] new, float[4] new2)"
SCATTER = """(float[1, 2, 3] x, int64[1] at, float[1, 9, 3] old)
  => (float[1, 9, 3] new, float[1, 9, 3] y)"""

#: A graph, and whether its cache grows in place.
GRAPHS = {
    "three parts": (f"{ROWS} {{ new = Concat<axis=1>(old, x, x)  y = Tanh(new) }}", True),
    "two steps": (
        f"{ROWS} {{ m = Concat<axis=1>(old, x)  new = Concat<axis=1>(m, x)  y = Tanh(x) }}",
        True,
    ),
    "an output too": (f"{ROWS} {{ new = Concat<axis=1>(old, x)  y = Identity(new) }}", True),
    "a convolution reads it": (
        """(float[1, 2, s] x, float[1, 2, p] old) => (float[1, 2, t] new, float[1, 4, t] y) {
          new = Concat<axis=2>(old, x)  y = Conv<pads=[2, 1]>(new, filter) }""",
        True,
    ),
    "a product reads it": (
        f'{ROWS} {{ new = Concat<axis=1>(old, x)  y = Einsum<equation="bsk,btk->bst">(x, new) }}',
        True,
    ),
    "a product sums along it": (
        """(float[2, s, 3] x, float[2, p, 3] old) => (float[2, t, 3] new, float[2, 3, 3] y) {
          new = Concat<axis=1>(old, x)  turned = Transpose<perm=[0, 2, 1]>(new)
          y = MatMul(turned, new) }""",
        True,
    ),
    "the past is read too": (f"{ROWS} {{ new = Concat<axis=1>(old, x)  y = Tanh(old) }}", False),
    "the past is an output": (
        f"{ROWS} {{ new = Concat<axis=1>(old, x)  y = Identity(old) }}",
        False,
    ),
    "it doubles": (f"{ROWS} {{ new = Concat<axis=1>(old, old)  y = Tanh(x) }}", False),
    "it stays": (f"{ROWS} {{ new = Identity(old)  y = Tanh(x) }}", False),
    "it is the latest input": (f"{ROWS} {{ new = Identity(x)  y = Tanh(old) }}", False),
    **{
        f"of {type_}": (
            f"({type_}[s] x, {type_}[p] old) => ({type_}[t] new){{ new = Concat<axis=0>(old, x) }}",
            True,
        )
        for type_ in ["bool", "int64", "float16"]
    },
    "a swap": (f"{FIXED} {{ new = Identity(old2)  new2 = Identity(old) }}", None),
    "a shift": (f"{FIXED} {{ new = Identity(x)  new2 = Identity(old) }}", None),
    "one value for two": (f"{FIXED} {{ new = Add(old, old2)  new2 = Identity(new) }}", None),
    "a scatter": (f"{SCATTER} {{ new = TensorScatter(old, x, at)  y = Tanh(new) }}", None),
    "a ring": (
        f'{SCATTER} {{ new = TensorScatter<mode="circular">(old, x, at)  y = Tanh(new) }}',
        None,
    ),
    "a scatter whose table is read": (
        f"{SCATTER} {{ new = TensorScatter(old, x, at)  y = Sub(new, old) }}",
        None,
    ),
}


def write_graph(folder, name):
    text, grows = GRAPHS[name]
    model = write(folder, f"g {text}", 24, filter=normal(4, 2, 3))
    return [model, "--state=new*=old*", *(RANGES if grows is not None else [])]


@pytest.mark.parametrize("name", GRAPHS)
def test_a_graph(tmp_path, name):
    done = attempt("compile", *write_graph(tmp_path, name), "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    grows = GRAPHS[name][1]
    assert inspect(tmp_path / "out")["outputs"][0].get("grows") == grows
    assert ("cannot be shortened" in done.stderr) == (grows is False)
    ingot("check", *write_graph(tmp_path, name))


@pytest.mark.parametrize(
    "flag",
    [
        "--no-fuse",
        "--no-reuse",
        "--backend=onednn",
        "--device=cpu:1",
        "--cpu=x86-64,x86-64-v2",
        "--embed-weights",
    ],
)
def test_beside_another_flag(tmp_path, flag):
    ingot("check", *write_graph(tmp_path, "a product sums along it"), flag)


@pytest.mark.parametrize(
    "name", ["a swap", "a ring", "three parts", "a product sums along it", "it doubles", "of bool"]
)
def test_on_a_gpu(tmp_path, name):
    assert "ok:" in ingot("check", *write_graph(tmp_path, name), "--device=cuda:0")
