"""ONNX models that are compiled once for ranges, and run at every size in them."""

import itertools

import numpy as np
import onnxruntime
import pytest

import ingot as runtime
from tests.e2e.onnx_models.models import assert_matches_onnxruntime, parse, write
from tests.e2e.onnx_models.test_transformers import LAYER, list_kernels, write_layer
from tests.e2e.support import ingot, inspect, normal, refusal

NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "rest": -1, "back": -3, "last": 2**63 - 1}
CONSTANTS = {name: [value] for name, value in NUMBERS.items()} | {
    "first": np.int64(0),
    "step": np.int64(1),
    "before": [-(2**63)],
    "tenths": np.float32([0.7]),
    "third": np.float32([3]),
}


def write_graph(folder, inputs, nodes, outputs="y", opset=18, **weights):
    """`size` is the first size of `x`. The outputs are floats of any shape."""
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    text = f"net ({inputs}) => ({results}) {{ size = Shape<end = 1>(x) {nodes} }}"
    return write(folder, text, opset, **CONSTANTS, **weights)


def compare_runs(path, flags, runs):
    ingot("compile", path, *flags.split(), "-o", path.parent / "net")
    model, session = runtime.load(path.parent / "net"), onnxruntime.InferenceSession(path)
    for inputs in runs:
        expected = session.run(None, inputs)
        for (name, got), want in zip(model.run(**inputs).items(), expected, strict=True):
            where = f"{name} of {[x.shape for x in inputs.values()]}"
            assert got.shape == want.shape, where
            np.testing.assert_allclose(got, want, 1e-4, 1e-4, err_msg=where)
    return model


def vectors(sizes):
    return [{"x": normal(n)} for n in sizes]


#: Each gives the vector `length`, which then decides a shape.
ARITHMETIC = {
    "polynomial": "a = Mul(size, size) b = Sub(a, size) length = Add(b, two)",
    "truncated": "a = Sub(three, size) b = Div(a, two) length = Abs(b)",
    "remainders": "a = Neg(size) b = Mod(a, three) c = Mod<fmod = 1>(a, three) length = Sub(b, c)",
    "divisor": "length = Div(three, size)",
    "extremes": "a = Min(size, last) b = Max(a, three) c = Less(b, last) length = Where(c, b, one)",
    "choice": "a = Equal(size, two) b = Not(a) length = Where(b, size, three)",
    "product": "a = Concat<axis = 0>(size, two, size) length = ReduceProd(a)",
    "square": "length = Pow(size, two)",
    "scaled": "a = Cast<to = 1>(size) b = Mul(a, tenths) c = Floor(b) length = Cast<to = 7>(c)",
    "ceiling": "a = Cast<to = 1>(size) b = Div(a, third) c = Ceil(b) length = Cast<to = 7>(c)",
    "rounded": "a = Cast<to = 1>(size) b = Div(a, third) c = Round(b) length = Cast<to = 7>(c)",
    "narrow": "a = Cast<to = 6>(size) b = Add(a, a) length = Cast<to = 7>(b)",
    "position": "a = Squeeze(size) b = Range(first, a, step) length = Gather(b, rest)",
    "scattered": "a = Concat<axis = 0>(one, two) b = ScatterElements(a, one, size)"
    " c = CumSum(b, first) length = Slice(c, one, two)",
}


def test_shape_arithmetic_costs_a_run_nothing(tmp_path):
    nodes = ""
    for name, text in ARITHMETIC.items():
        for value in ("a", "b", "c", "length"):
            for pattern in (" {} =", "({},", "({})", " {},", " {})"):
                text = f" {text}".replace(pattern.format(value), pattern.format(f"{name}_{value}"))
        nodes += f"{text} {name} = ConstantOfShape({name}_length)"
    path = write_graph(tmp_path, "float[n] x", nodes, " ".join(ARITHMETIC))
    assert "ingot.size " not in ingot("compile", path, "--dim=n=1..40", "--emit=infer")
    compare_runs(path, "--dim=n=1..40", vectors(range(1, 41)))


def test_sizes_as_data(tmp_path):
    nodes = """real = Cast<to = 1>(size) root = Sqrt(real) scaled = Div(x, root)
        count = Squeeze(size) places = Range(first, count, step) looked = Gather(table, places)
        down = Unsqueeze(places, one) apart = Sub(down, places) relative = Gather(table, apart)
        square = Concat<axis = 0>(size, size) full = Expand(x, square) causal = Trilu(full)"""
    outputs = "scaled looked relative causal"
    path = write_graph(tmp_path, "float[n] x", nodes, outputs, table=normal(20))
    model = compare_runs(path, "--dim=n=0..30", vectors(range(21)))
    with pytest.raises(runtime.ShapeError, match="node 'looked'"):
        model.run(x=normal(21))


def test_slices_and_pads_clamp_as_they_do_for_fixed_sizes(tmp_path):
    nodes = """head = Slice(x, zero, three) tail = Slice(x, back, last)
        inner = Slice(x, one, rest, zero, two) mirrored = Slice(x, rest, before, zero, back)
        start = Sub(size, three) late = Slice(x, start, last)
        a, b = Split<num_outputs = 2>(padded) odd = Mod(size, two)
        pads = Concat<axis = 0>(odd, two) padded = Pad(x, pads)
        wrapped = Pad<mode = "wrap">(padded, pads) edged = Pad<mode = "edge">(padded, pads)
        both = Concat<axis = 0>(one, one) reflected = Pad<mode = "reflect">(padded, both)
        tiled = Tile(x, size) sums = CumSum<exclusive = 1, reverse = 1>(x, first)
        few = Min(size, three) best, places = TopK(x, few)"""
    outputs = "head tail inner mirrored late a b wrapped edged reflected tiled sums best"
    path = write_graph(tmp_path, "float[n] x", nodes, outputs, opset=19)
    compare_runs(path, "--dim=n=1..12", vectors(range(1, 13)))


def test_windows_and_resizing_at_every_size(tmp_path):
    nodes = """same = Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(x, w)
        most = MaxPool<kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1>(x)
        mean = AveragePool<kernel_shape = [2, 3], strides = [2, 2], auto_pad = "SAME_UPPER">(x)
        whole = GlobalAveragePool(x) grown = ConvTranspose<strides = [2, 2]>(same, w)
        sizes = Shape(x) near = Resize(same, , , sizes) small = Shape(most)
        scaled = Resize<mode = "linear">(x, , scales)
        corners = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">
            (x, , , small)
        smooth = Resize<mode = "linear", antialias = 1>(x, , , small)"""
    outputs = "same most mean whole grown near scaled corners smooth"
    weights = {"w": normal(2, 2, 3, 3), "scales": np.float32([1, 1, 0.75, 1.5])}
    path = write_graph(tmp_path, "float[1, 2, h, w] x", nodes, outputs, **weights)
    runs = [{"x": normal(1, 2, h, w)} for h, w in itertools.product(range(3, 11), repeat=2)]
    compare_runs(path, "--dim=h=3..10 --dim=w=3..10", runs)


def test_a_layer_has_the_kernels_of_a_fixed_size(tmp_path):
    fixed = list_kernels(write_layer(tmp_path))
    path = write_layer(tmp_path, LAYER.replace("[2, ", "[b, ").replace("37", "n"))
    flags = ["--dim=b=1..4", "--dim=n=1..64"]
    assert "requirement" not in ingot("compile", path, *flags, "--emit=infer")
    assert list_kernels(path, *flags) == fixed


def branch(then, otherwise):
    return f"""holds = Greater(size, three)
        y = If(holds) <then_branch = a () => (float[] t) {{ {then} }},
                       else_branch = b () => (float[] e) {{ {otherwise} }}>"""


def test_a_branch_on_sizes(tmp_path):
    path = write_graph(tmp_path, "float[n] x", branch("t = Tanh(x)", "e = Neg(x)"))
    compare_runs(path, "--dim=n=1..6", vectors(range(1, 7)))
    path = write_graph(tmp_path, "float[n] x", branch("t = Tanh(x)", "e = Unsqueeze(x, one)"))
    assert_matches_onnxruntime(path, {"x": normal(5)}, "--dim=n=4..9")


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        (
            branch("t = Tanh(x)", "e = Unsqueeze(x, one)"),
            "f32 (n) one way and f32 (n, 1) the other",
        ),
        ("y = Squeeze(x)", "would drop the axis of size n only in some runs"),
        ("y = Unsqueeze(x, size)", "'size' cannot vary from run to run"),
    ],
)
def test_what_cannot_take_a_range_says_why(tmp_path, nodes, reason):
    complaint = refusal("inspect", write_graph(tmp_path, "float[n] x", nodes), "--dim=n=1..200")
    assert "node 'y'" in complaint
    assert reason in complaint


@pytest.mark.parametrize(
    "nodes",
    [
        branch("t = Gather(x, three)", "e = Tile(x, two)"),
        "a = Cast<to = 1>(size) b = Sqrt(a) c = Cast<to = 7>(b) y = Expand(tenths, c)",
        "a = Cast<to = 1>(size) b = Div(tenths, a) c = Div(tenths, b) d = Cast<to = 7>(c)"
        " y = Expand(tenths, d)",
        "a = Cast<to = 3>(size) b = Cast<to = 7>(a) y = Expand(tenths, b)",
    ],
    ids=["branch", "root", "rounding", "bytes"],
)
def test_a_size_that_no_formula_gives_is_measured(tmp_path, nodes):
    path = write_graph(tmp_path, "float[n] x", nodes)
    compare_runs(path, "--dim=n=1..200 --limit=200", vectors(range(1, 120)))


def test_a_size_cannot_grow_without_bound(tmp_path):
    nodes = "s0 = Identity(size)"
    for i in range(60):
        nodes += f" a{i} = Div(s{i}, two) b{i} = Div(s{i}, three) s{i + 1} = Add(a{i}, b{i})"
    path = write_graph(tmp_path, "float[n] x", nodes + " y = ConstantOfShape(s60)")
    assert "from the data" in ingot("inspect", path, "--dim=n=1..1000000")
    nodes = "x0 = Identity(x)"
    for i in range(60):
        nodes += f""" a{i} = Slice(x{i}, one, last, zero, two)
            b{i} = Slice(x{i}, two, last, zero, three)
            x{i + 1} = Concat<axis = 0>(a{i}, b{i})"""
    path = write_graph(tmp_path, "float[n] x", nodes, "x60")
    assert "over 1000 parts" in refusal("inspect", path, "--dim=n=1..1000000")


def test_sizes_that_are_named_by_formulas(tmp_path):
    names = ["past + n", "2*n", "(n//2)", "floor(n/2 + 1/2)", "3*other + 1", ""]
    inputs = ", ".join(f"float[?] v{i}" for i in range(len(names)))
    parts = ", ".join(f"v{i}" for i in range(len(names)))
    text = f"""net (float[n] x, float[past] old, {inputs}) => (float[7] y) {{
        y = Concat<axis = 0>(x, old, {parts}) }}"""
    model, path = parse(text), tmp_path / "model.onnx"
    for value, name in zip(model.graph.input[2:], names, strict=True):
        value.type.tensor_type.shape.dim[0].dim_param = name
    path.write_bytes(model.SerializeToString())
    assert refusal("inspect", path).endswith(
        "add --dim n=... --dim past=... --dim '3*other + 1=...' --shape v5=?\n"
    )

    def make(n, past, other, unnamed):
        sizes = [past + n, 2 * n, n // 2, (n + 1) // 2, other, unnamed]
        return {"x": normal(n), "old": normal(past)} | {
            f"v{i}": normal(k) for i, k in enumerate(sizes)
        }

    flags = "--dim=n=1..9 --dim=past=0..5 --dim=other=1..4 --dim=v5[0]=1..3"
    compiled = compare_runs(path, flags, [make(1, 0, 4, 1), make(9, 5, 13, 3), make(4, 2, 7, 2)])
    for wrong in (make(4, 2, 8, 2), make(4, 2, 7, 2) | {"v1": normal(10)}):
        with pytest.raises(runtime.ShapeError):
            compiled.run(**wrong)


@pytest.mark.parametrize(
    ("nodes", "is_proved"),
    [
        ("rows = Mul(size, length) flat = Reshape(x, rows) y = Reshape(flat, shape)", True),
        ("a = Cast<to = 1>(length) y = Div(x, a)", True),
        ("a = Mul(size, length) b = Cast<to = 1>(a) y = Div(x, b)", False),
        ("a = Min(size, length) b = Cast<to = 1>(a) y = Div(x, b)", False),
        ("a = Less(length, size) b = Cast<to = 1>(a) y = Mul(x, b)", False),
        ("a = Mul(size, length) b = Mod(a, two) y = Slice(x, b, last, one)", False),
        ("y = Slice(x, zero, size, one)", False),
        ("y = Slice(x, zero, length, zero)", False),
    ],
)
def test_any_batch_beside_a_range(tmp_path, nodes, is_proved):
    nodes = f"shape = Shape(x) length = Shape<start = 1>(x) {nodes}"
    path = write_graph(tmp_path, "float[b, n] x", nodes)
    assert inspect(path, "--dim=b=4", "--dim=n=1..3")["any_batch"] == is_proved
    if is_proved:
        compare_runs(path, "--dim=b=4 --dim=n=1..3", [{"x": normal(b, 3)} for b in (1, 7)])
