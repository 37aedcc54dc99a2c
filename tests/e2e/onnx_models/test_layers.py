"""Kinds of layer that have a fast way of their own: that they take it, and what it gives."""

import json

import numpy as np
import pytest

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, write
from tests.e2e.support import ingot, inspect, normal, run

AVX2 = "--cpu=x86-64-v3"


def kinds(path, *flags):
    return [step["kind"] for step in inspect(path, AVX2, *flags)["steps"]]


def declare(shape):
    return f"float[{', '.join(map(str, shape))}]"


def write_layers(folder, shape, text, **weights):
    unknown = ", ".join("?" * len(shape))
    return write(folder, f"g ({declare(shape)} x) => (float[{unknown}] y) {{ {text} }}", **weights)


def weight(*shape):
    return normal(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


@pytest.mark.parametrize(
    "image, filter, window, kind",
    [
        ((1, 96, 15, 14), (96, 24, 3, 3), "group = 4, pads = [1, 1, 1, 1]", "winograd"),
        ((1, 64, 31, 29), (64, 64, 3, 3), "strides = [2, 2], pads = [1, 1, 0, 1]", "winograd"),
        ((1, 3, 61, 64), (64, 3, 7, 7), "strides = [2, 2], pads = [3, 3, 3, 3]", "winograd"),
        ((2, 48, 23, 24), (40, 48, 3, 3), "dilations = [3, 6], pads = [3, 6, 3, 6]", "winograd"),
        ((1, 64, 17, 17), (48, 64, 1, 7), "pads = [0, 3, 0, 3]", "winograd"),
        ((1, 64, 17, 17), (48, 64, 7, 1), "pads = [3, 0, 3, 0]", "winograd"),
        ((1, 32, 301), (32, 32, 11), "dilations = [3], pads = [15, 15]", "winograd"),
        ((1, 44, 9, 21), (44, 4, 3, 3), "group = 11, pads = [1, 1, 1, 1]", "depthwise"),
        ((1, 64, 19, 21), (64, 8, 3, 3), "group = 8, strides = [2, 2]", "depthwise"),
        ((1, 20, 9, 30), (40, 1, 9, 9), "group = 20, pads = [4, 4, 4, 4]", "depthwise"),
        ((1, 40, 77), (40, 1, 5), "group = 40, pads = [4, 0]", "depthwise"),
        ((1, 16, 8, 8), (16, 16, 3, 3), "dilations = [8, 12], pads = [8, 12, 8, 12]", "product"),
        ((1, 8, 9), (8, 8, 11), "dilations = [2], strides = [3], pads = [10, 10]", "convolution"),
    ],
)
def test_convolution(tmp_path, image, filter, window, kind):
    model = write_layers(tmp_path, image, f"y = Conv<{window}>(x, w)", w=weight(*filter))
    assert kind in kinds(model)
    assert "winograd" not in kinds(model, "--strict-math")
    for cpu in "native", "x86-64":
        assert_matches_onnxruntime(model, {"x": normal(*image)}, f"--cpu={cpu}", "--threads=3")


@pytest.mark.parametrize(
    "pool, pixels",
    [
        ("AveragePool<kernel_shape = [2, 2], strides = [2, 2]>", 4 * 5),
        ("AveragePool<kernel_shape = [3, 2], strides = [2, 3]>", 4 * 3),
        ("GlobalAveragePool", 1),
        ("AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>", 9 * 10),
        ("MaxPool<kernel_shape = [2, 2], strides = [2, 2]>", 9 * 10),
    ],
)
def test_an_average_goes_before_a_pointwise_convolution(tmp_path, pool, pixels):
    image, weights = (1, 24, 9, 10), {"w": weight(40, 24, 1, 1), "b": normal(40)}
    model = write_layers(tmp_path, image, f"a = Conv(x, w, b) y = {pool}(a)", **weights)
    assert sum(step["flops"] for step in inspect(model)["steps"]) == 2 * pixels * 24 * 40
    assert_matches_onnxruntime(model, {"x": normal(*image)})


def test_narrow_weights_stay_narrow_in_a_long_filter(tmp_path):
    model = write_layers(tmp_path, (1, 64, 300), "y = Conv(x, w)", w=weight(64, 64, 7))
    assert inspect(model, "--weights=f16")["weights_bytes"] < 2.1 * 64 * 64 * 7


def write_projection(folder, shape):
    return write_layers(folder, shape, "h = MatMul(x, w) y = Relu(h)", w=weight(512, 512))


def test_strassen_keeps_a_nan_within_its_pair_of_tokens(tmp_path):
    model, x = write_projection(tmp_path, (1, 197, 512)), normal(1, 197, 512)
    assert kinds(model) == ["strassen"] and kinds(model, "--strict-math") == ["product"]
    assert_matches_onnxruntime(model, {"x": x}, AVX2, "--threads=3", tolerance=3e-6)
    x[0, [10, 196], 3] = np.nan
    for flags, reached in ([], {10, 11, 196}), (["--strict-math"], {10, 196}):
        y = run(tmp_path, model, {"x": x}, AVX2, *flags)["y"]
        assert {*np.flatnonzero(np.isnan(y[0]).any(1))} == reached


def test_strassen_keeps_a_small_token_accurate_beside_a_large_one(tmp_path):
    sizes = np.resize(np.float32([1, 1e6, 1e-30, 1e30, 0, 1, 1e-36, 1]), (1, 197, 1))
    model, x = write_projection(tmp_path, (1, 197, 512)), normal(1, 197, 512) * sizes
    exact = np.maximum(x.astype(float) @ weight(512, 512), 0)
    assert (
        abs(run(tmp_path, model, {"x": x}, AVX2)["y"] - exact) <= 1e-5 * np.float64(sizes)
    ).all()


def test_strassen_never_pairs_two_samples(tmp_path):
    assert kinds(write_projection(tmp_path, (256, 512))) == ["product"]
    image = 3, 512, 7, 13
    model = write_layers(tmp_path, image, "y = Conv(x, w)", w=weight(512, 512, 1, 1))
    assert "strassen" in kinds(model)
    x = normal(*image)
    clean = run(tmp_path, model, {"x": x}, AVX2)["y"]
    x[1] = np.inf
    np.testing.assert_array_equal(run(tmp_path, model, {"x": x}, AVX2)["y"][::2], clean[::2])


def test_strassen_leaves_steps_of_samples_alone(tmp_path):
    text = "s = Softmax<axis = 0>(x) y = MatMul(s, w)"
    assert "strassen" not in kinds(write_layers(tmp_path, (8, 64, 512), text, w=weight(512, 512)))


GROUP_NORM = """g = Reshape(a, groups) n = InstanceNormalization(g, ones, zeros)
    r = Reshape(n, image) b = Relu(r)"""
SHUFFLE = (
    """g = Reshape(a, halves) t = Transpose<perm = [0, 2, 1, 3, 4]>(g) b = Reshape(t, image)"""
)
TOKENS = """r = Reshape(a, flat) t = Transpose<perm = [0, 2, 1]>(r) s = Softmax(t)
    u = Transpose<perm = [0, 2, 1]>(s) b = Reshape(u, image)"""


@pytest.mark.parametrize("between", [GROUP_NORM, SHUFFLE, TOKENS])
def test_images_stay_channels_last_through_reshapes(tmp_path, between):
    image = 2, 32, 30, 31
    shapes = {
        "image": image,
        "groups": (2, 8, -1),
        "halves": (2, 2, 16, 30, 31),
        "flat": (2, 32, -1),
    }
    model = write_layers(
        tmp_path,
        image,
        f"a = Conv(x, w) {between} y = Conv(b, w)",
        w=weight(32, 32, 1, 1),
        ones=normal(8),
        zeros=normal(8, seed=1),
        **{name: np.int64(shape) for name, shape in shapes.items()},
    )
    # Only the input and the output are turned, and a shuffle's channels.
    turns = ingot("compile", model, "--emit=simplify").count("ingot.transpose") - 1
    assert turns == 2 + (between == SHUFFLE)
    assert_matches_onnxruntime(model, {"x": normal(*image)}, "--threads=3")


def write_everything(folder):
    text = """a = Conv<pads = [1, 1, 1, 1]>(x, u) b = Conv<pads = [1, 1, 1, 1], group = 64>(a, d)
        c = Concat<axis = 1>(a, b) e = Conv(c, v) f = Sigmoid(e) h = Conv(f, w)
        all = ReduceSum(h) mean = GlobalAveragePool(h) y = Mul(mean, all)"""
    weights = {
        "u": (64, 32, 3, 3),
        "d": (64, 1, 3, 3),
        "v": (512, 128, 1, 1),
        "w": (512, 512, 1, 1),
    }
    return write_layers(
        folder, (1, 32, 27, 29), text, **{k: weight(*v) for k, v in weights.items()}
    )


def test_any_number_of_threads_gives_the_same_bits(tmp_path):
    model, inputs = write_everything(tmp_path), {"x": normal(1, 32, 27, 29)}
    assert {"winograd", "depthwise", "strassen", "reduction"} <= {*kinds(model)}
    ingot("compile", model, AVX2, "-o", tmp_path / "out")
    first, *others = (
        run(tmp_path, tmp_path / "out", inputs, f"--threads={threads}")["y"]
        for threads in (1, 2, 3, 5, 8, 16, 33, 64)
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_a_sum_of_everything_is_shared_between_threads(tmp_path):
    model = write_layers(tmp_path, (1000, 1003), "y = ReduceSum(x)")
    assert max(step["units"] // step["grain"] for step in inspect(model)["steps"]) >= 16
    x = normal(1000, 1003) + 1
    x[0, 0], x[-1, -1] = 1e12, -1e12
    np.testing.assert_allclose(run(tmp_path, model, {"x": x})["y"], x.sum(dtype=float), rtol=1e-6)


def test_the_parallel_bound_follows_from_units(tmp_path):
    flags = write_everything(tmp_path), "--threads=1", "--profile", "--seconds=0.01"
    report = json.loads(ingot("bench", *flags, "--json"))
    alone = together = 0
    for step in report["steps"]:
        threads = np.clip(step["units"] // step["grain"], 1, 16)
        alone += step["ms"]
        together += step["ms"] * np.ceil(step["units"] / threads) / step["units"]
    assert report["parallel_bound"]["16"] == pytest.approx(alone / together)
    assert "parallel bound, not a measurement" in ingot("bench", *flags)
