"""Attention, the norms and GELU: their numbers, and the kernels that they become."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, write
from tests.e2e.support import ingot, inspect, normal, refusal, run
from tools.support.graphs import Graph

#: One encoder layer as early exporters spell it.
LAYER = """
net (float[2, 37, 64] x, float[2, 1, 1, 37] mask) => (float[2, 37, 64] y)
    <int64[4] heads = {0, 0, 4, 16}, int64[3] whole = {0, 0, 64}, float half = {0.5},
     float one = {1}, float two = {2}, float four = {4}, float root = {1.4142135},
     float epsilon = {1e-5}> {
    q0 = MatMul(x, wq) q1 = Add(bq, q0) q2 = Reshape(q1, heads)
    q = Transpose<perm = [0, 2, 1, 3]>(q2)
    k0 = MatMul(x, wk) k2 = Reshape(k0, heads) k = Transpose<perm = [0, 2, 3, 1]>(k2)
    v0 = MatMul(x, wv) v1 = Add(v0, bv) v2 = Reshape(v1, heads)
    v = Transpose<perm = [0, 2, 1, 3]>(v2)
    scores = MatMul(q, k) scaled = Div(scores, four) masked = Add(scaled, mask)
    weights = Softmax<axis = 3>(masked) mixed = MatMul(weights, v)
    m1 = Transpose<perm = [0, 2, 1, 3]>(mixed) m2 = Reshape(m1, whole)
    o0 = MatMul(m2, wo) o1 = Add(o0, bo) sum = Add(o1, x)
    mean = ReduceMean<axes = [-1]>(sum) centred = Sub(sum, mean) square = Pow(centred, two)
    variance = ReduceMean<axes = [-1]>(square) n1 = Add(variance, epsilon) n2 = Sqrt(n1)
    n3 = Div(centred, n2) n4 = Mul(n3, gamma) normal = Add(n4, beta)
    f0 = MatMul(normal, wf) f1 = Add(f0, bf)
    g1 = Div(f1, root) g2 = Erf(g1) g3 = Add(g2, one) g4 = Mul(f1, g3) y = Mul(g4, half)
}"""
INPUTS = {"x": normal(2, 37, 64), "mask": np.float32(-1e4) * (normal(2, 1, 1, 37) > 0.5)}


def write_layer(folder, text=LAYER, scale=1 / 8):
    matrices = {f"w{name}": normal(64, 64, seed=ord(name)) * scale for name in "qkvof"}
    vectors = {
        name: normal(64, seed=i) for i, name in enumerate(["bq", "bv", "bo", "bf", "gamma", "beta"])
    }
    return write(folder, text, opset=13, **matrices, **vectors)


def list_kernels(*arguments):
    return [set(step["nodes"]) for step in inspect(*arguments)["steps"]]


@pytest.mark.parametrize(
    "flags", ["", "--cpu=x86-64", "--no-fuse", "--backend=onednn", "--device=cuda:0"]
)
def test_a_layer_matches_onnx_runtime(tmp_path, flags):
    assert_matches_onnxruntime(write_layer(tmp_path), INPUTS, *flags.split())


def test_a_layer_is_five_kernels(tmp_path):
    model = write_layer(tmp_path)
    projections, attention, output, norm, dense = list_kernels(model)
    assert projections == {"q0", "k0", "v0"}
    assert attention == {"scores", "scaled", "masked", "weights", "mixed", "m1"}
    assert output == {"o0", "o1", "sum"}
    assert norm >= {"mean", "variance", "normal"}
    assert dense == {"f0", "f1", "y"}
    assert "ingot.gelu" in ingot("compile", model, "--emit=simplify")


def test_a_transposed_input_keeps_the_residual_in_its_product(tmp_path):
    text = LAYER.replace("float[2, 37, 64] x", "float[37, 2, 64] t")
    text = text.replace("q0 =", "x = Transpose<perm = [1, 0, 2]>(t) q0 =")
    assert {"o0", "o1", "sum"} in list_kernels(write_layer(tmp_path, text))


def test_the_gradients_of_a_layer(tmp_path):
    ingot("check", write_layer(tmp_path), "--grad=params,x")


def attention(folder, queries, keys, width, between="weights = Softmax(scores)", more=""):
    return write(
        folder,
        f"""net (float[3, {queries}, {width}] q, float[3, {keys}, {width}] k,
                 float[3, {keys}, {width + 3}] v, bool[{queries}, {keys}] allowed)
             => (float[3, {queries}, {width + 3}] y {more})
             <float zero = {{0}}, float two = {{2}}> {{
            kt = Transpose<perm = [0, 2, 1]>(k) scores = MatMul(q, kt) never = Log(zero)
            {between}
            y = MatMul(weights, v)
        }}""",
    )


def attention_inputs(queries, keys, width):
    inputs = {"q": normal(3, queries, width), "k": normal(3, keys, width, seed=1)}
    return inputs | {"v": normal(3, keys, width + 3), "allowed": normal(queries, keys) > -0.5}


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])
@pytest.mark.parametrize("size", [(4, 2, 1), (5, 3, 7), (16, 16, 32), (131, 77, 16), (9, 1100, 61)])
def test_attention_of_any_size_is_one_kernel(tmp_path, size, cpu):
    model = attention(tmp_path, *size)
    assert len(list_kernels(model)) == 1
    assert_matches_onnxruntime(model, attention_inputs(*size), f"--cpu={cpu}")


@pytest.mark.parametrize(
    "between",
    [
        "a = Where(allowed, scores, never) b = Softmax(a) n = IsNaN(b) weights = Where(n, zero, b)",
        "a = Div(scores, two) b = Tanh(a) c = Mul(b, two) weights = Softmax(c)",
        """last = Constant<value_ints = [2]>() top = ReduceMax(scores, last) a = Sub(scores, top)
           b = Exp(a) total = ReduceSum(b, last) weights = Div(b, total)""",
    ],
    ids=["masked rows", "soft cap", "spelt out"],
)
def test_what_lies_between_the_products_joins_them(tmp_path, between):
    model, inputs = attention(tmp_path, 19, 40, 8, between), attention_inputs(19, 40, 8)
    inputs["allowed"][7] = False
    assert inspect(model)["arena_bytes"] == 0
    assert_matches_onnxruntime(model, inputs)


def test_attention_keeps_nan_and_infinity_to_their_rows(tmp_path):
    between = "a = Where(allowed, scores, never) weights = Softmax(a)"
    model, inputs = attention(tmp_path, 19, 40, 8, between), attention_inputs(19, 40, 8)
    inputs["allowed"][7], inputs["q"][1, 3, 0], inputs["q"][2, 5, 1] = False, np.nan, np.inf
    inputs["q"][0, 9] *= 1e4
    fused, plain = (run(tmp_path, model, inputs, *flags)["y"] for flags in ([], ["--no-fuse"]))
    assert np.isnan(plain).any(2).sum() == 5
    np.testing.assert_allclose(fused, plain, atol=1e-5)


def test_weights_that_are_an_output_are_stored(tmp_path):
    model = attention(tmp_path, 19, 40, 8, more=", float[3, 19, 40] weights")
    assert_matches_onnxruntime(model, attention_inputs(19, 40, 8))


def test_mxnet_attention_and_rms_norm_fuse_too(tmp_path):
    g = Graph()
    x = g.variable("x")
    root = g.op("sqrt", g.op("mean", g.op("square", x), axis=-1, keepdims=True))
    scaled = g.op("broadcast_div", x, root)
    weights = g.op("softmax", g.op("batch_dot", scaled, scaled, transpose_b=True))
    graph = g.save(tmp_path / "g.json", g.op("batch_dot", weights, x))
    assert len(list_kernels(graph, "--shape=x=2,50,48")) == 2
    ingot("check", graph, "--shape=x=2,50,48")


@pytest.mark.parametrize("cpu", ["native", "x86-64"])
def test_gelu_over_the_whole_range(tmp_path, cpu):
    spread = np.arange(0, 2**32, 4093, dtype=np.uint64).astype(np.uint32).view(np.float32)
    x = np.concatenate(
        [spread, np.linspace(-7, 7, 10**5, dtype="f4"), np.float32([np.inf, -np.inf])]
    )
    model = write(tmp_path, "net (float[n] x) => (float[n] y) { y = Gelu(x) }", opset=20)
    y = run(tmp_path, model, {"x": x}, f"--cpu={cpu}")["y"]
    with np.errstate(all="ignore"):
        exact = x * np.vectorize(math.erfc)(-x.astype(float) / math.sqrt(2)) / 2
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(y[~finite], exact[~finite])
    assert (
        np.abs(y[finite] - exact[finite]) <= 3e-7 * np.abs(x[finite].astype(float)) + 2e-45
    ).all()


def test_what_only_resembles_gelu_is_left_alone(tmp_path):
    model = write_layer(tmp_path, LAYER.replace("{1.4142135}", "{1.414}"))
    assert "ingot.gelu" not in ingot("compile", model, "--emit=simplify")


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("flags", ["f16", "bf16", "f16 --cpu=x86-64", "bf16 --device=cuda:0"])
def test_narrow_weights_are_rounded_once_and_computed_in_float32(tmp_path, flags, rows):
    text = """net (int64[n] i) => (float[n, 100] y) {
        x = Gather(table, i) p = MatMul(x, w) y = Add(p, b) }"""
    table, w, b = normal(50, 2304), normal(2304, 100), normal(100)
    model, inputs = write(tmp_path, text, table=table, w=w, b=b), {"i": np.arange(rows)}
    kind, *others = flags.split()
    dtype = np.float16 if kind == "f16" else ml_dtypes.bfloat16
    y = run(tmp_path, model, inputs, f"--weights={kind}", *others)["y"]
    exact = table.astype(dtype).astype(float)[:rows] @ w.astype(dtype).astype(float) + b
    np.testing.assert_allclose(y, exact, atol=1e-5 * np.abs(exact).max())
    narrow, wide = (
        inspect(model, f"--dim=n={rows}", f"--weights={k}", *others) for k in (kind, "f32")
    )
    assert narrow["weights_bytes"] < 0.51 * wide["weights_bytes"]
    assert narrow["kernels"] == wide["kernels"]


def test_a_weight_that_f16_cannot_hold_is_refused(tmp_path):
    model = write_layer(tmp_path, scale=1e5)
    assert "node 'q0': a weight is too large for --weights f16" in refusal(
        "inspect", model, "--weights=f16"
    )
    assert inspect(model, "--weights=bf16")["kernels"] == 5
