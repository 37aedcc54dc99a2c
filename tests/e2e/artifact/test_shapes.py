"""Several shapes in one artifact, and batches of any size."""

import numpy as np
import pytest

from tests.e2e.support import (
    HERE,
    build_and_run,
    ingot,
    inspect,
    link_flags,
    normal,
    refusal,
    run,
    save,
)
from tools.support.graphs import Graph


@pytest.fixture
def net(tmp_path):
    """The arguments for a convolutional network that takes images of any size."""
    g = Graph()
    x = g.op(
        "Convolution",
        g.variable("data"),
        g.variable("w"),
        kernel=(2, 2),
        num_filter=8,
        no_bias=True,
    )
    x = g.op("Pooling", g.op("tanh", x), kernel=(1, 1), pool_type="avg", global_pool=True)
    x = g.op("FullyConnected", x, g.variable("v"), num_hidden=3, no_bias=True)
    graph = g.save(tmp_path / "net.json", g.op("softmax", x, name="y"))
    weights = {"w": normal(8, 2, 2, 2), "v": normal(3, 8) * 9}
    return [graph, "--params", save(tmp_path / "w.npz", weights)]


def assert_runs(folder, net, shape):
    inputs = {"data": normal(*shape)}
    actual, expected = run(folder, folder / "out", inputs), run(folder, net[0], inputs, *net[1:])
    np.testing.assert_allclose(actual["y"], expected["y"], atol=1e-5)


def run_error(folder, inputs):
    inputs = save(folder / "in.npz", inputs)
    return refusal("run", folder / "out", "--inputs", inputs, "--outputs", folder / "o.npz")


def input_shapes(manifest):
    variants = [manifest, *manifest["other_variants"]]
    return [[tensor["shape"] for tensor in variant["inputs"]] for variant in variants]


@pytest.mark.parametrize(
    "sizes, flags",
    [
        ("1|4|16", []),
        ("6|4", []),
        ("5", []),
        ("1|4", ["--backend=onednn"]),
        ("1|4", ["--device=cuda:0", "--cuda-arch=sm_90"]),
    ],
)
def test_any_batch_runs(tmp_path, net, sizes, flags):
    ingot("compile", *net, f"--shape=data={sizes},2,5,5", *flags, "-o", tmp_path / "out")
    for batch in [1, 3, 4, 7, 23]:
        assert_runs(tmp_path, net, (batch, 2, 5, 5))
    assert ingot("check", tmp_path / "out", *net[1:]).count("y: error") == sizes.count("|") + 1


def test_a_pyramid_shares_weights_and_one_arena(tmp_path, net):
    largest = inspect(*net, "--shape=data=1,2,40,30")
    flags = ["--shape=data=(1,2,9,7)|(1,2,40,30)", "--shape=data=1,2,20,15"]
    ingot("compile", *net, *flags, "-o", tmp_path / "out")
    manifest = inspect(tmp_path / "out")
    assert input_shapes(manifest) == [[[1, 2, 9, 7]], [[1, 2, 40, 30]], [[1, 2, 20, 15]]]
    for key in ["weights_bytes", "arena_bytes"]:
        assert manifest[key] == largest[key]
    for shape in [(1, 2, 9, 7), (1, 2, 40, 30), (3, 2, 20, 15)]:
        assert_runs(tmp_path, net, shape)
    message = run_error(tmp_path, {"data": normal(1, 2, 9, 30)})
    assert all(
        shape in message for shape in ["(1, 2, 9, 30)", "2, 9, 7)", "2, 40, 30)", "2, 20, 15)"]
    )


def test_dimensions_tie_inputs(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("dot", g.variable("a"), g.variable("b")))
    manifest = inspect(graph, "--shape=a=3,n", "--shape=b=n,n", "--dim=n=2|5")
    assert input_shapes(manifest) == [[[3, 2], [2, 2]], [[3, 5], [5, 5]]]
    assert "with a (3, 2), b (5, 4)" in refusal(
        "inspect", graph, "--shape=a=3,2|5", "--shape=b=2|5,4"
    )
    assert "add --dim n=" in refusal("inspect", graph, "--shape=a=3,n", "--shape=b=2,2")
    assert "over 256" in refusal("inspect", graph, "--shape=a=" + "1|2," * 9, status=2)


def merged(g, x):
    return g.op("Reshape", x, shape=(-1, 2))


def time_major(g, x):
    return g.op("SwapAxis", x, dim1=0, dim2=1)


def dense_over_time(g, x):
    x = g.op("Reshape", time_major(g, x), shape=(-1, 4))
    x = g.op(
        "FullyConnected", x, g.op("_ones", shape=(4, 4)), g.op("_arange", start=4), num_hidden=4
    )
    return time_major(g, g.op("Reshape", x, shape=(6, -1, 4)))


def mixed_by_reshape(g, x):
    return g.op("Reshape", time_major(g, x), shape=(-1, 6, 4))


def scaled_by_batch(g, x):
    size = g.op("Cast", g.op("size_array", x), dtype="float32")
    return g.op("broadcast_mul", x, size)


INDEPENDENT = {
    "merged": merged,
    "dense over time": dense_over_time,
    "attention": lambda g, x: g.op("batch_dot", x, g.op("softmax", x), transpose_b=True),
    "sorted": lambda g, x: g.op("argsort", x, axis=1),
    "embedded": lambda g, x: g.op("take", g.op("_arange", start=9), x),
    "joined": lambda g, x: g.op("Concat", x, g.op("ones_like", x), num_args=2),
}
DEPENDENT = {
    "centred": lambda g, x: g.op("broadcast_sub", x, g.op("mean", x, axis=0, keepdims=True)),
    "softmax": lambda g, x: g.op("softmax", x, axis=0),
    "reversed": lambda g, x: g.op("reverse", x, axis=0),
    "first rows": lambda g, x: g.op("slice", x, begin=(0,), end=(100,)),
    "doubled": lambda g, x: g.op("Concat", x, x, num_args=2, dim=0),
    "tiled": lambda g, x: g.op("tile", x, reps=(2, 1, 1)),
    "numbered": lambda g, x: g.op("elemwise_add", x, g.op("_contrib_arange_like", x)),
    "pairs": lambda g, x: g.op("dot", merged(g, x), merged(g, x), transpose_b=True),
    "random": lambda g, x: g.op("Dropout", x, mode="always"),
    "time major": time_major,
    "mixed by reshape": mixed_by_reshape,
    "scaled by batch": scaled_by_batch,
}


@pytest.mark.parametrize("name", INDEPENDENT | DEPENDENT)
def test_the_proof_of_independent_rows(tmp_path, name):
    g = Graph()
    graph = g.save(tmp_path / "g.json", (INDEPENDENT | DEPENDENT)[name](g, g.variable("x")))
    ingot("compile", graph, "--shape=x=1|4,6,4", "-o", tmp_path / "out")
    inputs = {"x": normal(6, 6, 4) * 3}
    if name in DEPENDENT:
        assert "compiled for 'x' (1, 6, 4); and for 'x' (4, 6, 4)" in run_error(tmp_path, inputs)
        return
    (actual,), (expected,) = (
        run(tmp_path, source, inputs).values() for source in [tmp_path / "out", graph]
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_each_variant_has_its_gradients(tmp_path, net):
    ingot("compile", *net, "--shape=data=2|3,2,4,4", "--grad=params", "-o", tmp_path / "out")
    assert ingot("check", tmp_path / "out", *net[1:]).count("grad.w: error") == 2
    assert "no code for" in run_error(tmp_path, {"data": normal(5, 2, 4, 4)})


def test_a_gpu_cannot_pad(tmp_path, net):
    flags = ["--shape=data=4,2,5,5", "--device=cuda:0", "--cuda-arch=sm_90"]
    ingot("compile", *net, *flags, "-o", tmp_path / "out")
    assert_runs(tmp_path, net, (6, 2, 5, 5))
    assert "at least 4" in run_error(tmp_path, {"data": normal(3, 2, 5, 5)})


def test_from_c(tmp_path, net):
    out = tmp_path / "out"
    ingot("compile", *net, "--shape=data=2|4,2,5,5", "-o", out)
    link = ["-std=c11", *link_flags(out, "net")]
    printed = build_and_run(tmp_path, "gcc", HERE / "programs/shapes.c", *link)
    data = (np.arange(7 * 50, dtype=np.float32) % 11 - 5).reshape(7, 2, 5, 5)
    expected = run(tmp_path, net[0], {"data": data}, *net[1:])["y"]
    np.testing.assert_allclose(np.float32(printed.split()).reshape(7, 3), expected, atol=1e-5)


def test_a_mask_rules_out_other_batch_sizes(tmp_path):
    g = Graph()
    head = g.op("_contrib_boolean_mask", g.variable("x"), g.variable("m"), name="kept")
    manifest = inspect(g.save(tmp_path / "g.json", head), "--shape=x=4", "--shape=m=4")
    assert manifest["outputs"][0]["measured"] and not manifest["any_batch"]
