"""Files as ONNX Runtime's quantiser writes them, and its operators on codes."""

import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import ingot as runtime
from tests.e2e.onnx_models.models import write
from tests.e2e.onnx_models.nodes import Nodes
from tests.e2e.support import ingot, inspect, normal, refusal, run, save, wide

NETWORK = """net (float[n, 3, h, 16] x) => (float[n, 10] y) {
  a = Conv<pads=[1, 1, 1, 1]>(x, stem, bias)
  b = Relu(a)
  c = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)
  d = Conv<pads=[1, 1, 1, 1], group=32>(c, depthwise, bias)
  e = Clip(d, zero, six)
  f = Conv(e, pointwise)
  g = Add(f, c)
  i = Conv<pads=[1, 1, 1, 1], group=2>(g, grouped, bias)
  j = Concat<axis=1>(i, g)
  k = GlobalAveragePool(j)
  l = Flatten(k)
  y = Gemm<transB=1>(l, dense, offsets)
}"""
SHAPES = {
    "stem": (32, 3, 3, 3),
    "depthwise": (32, 1, 3, 3),
    "pointwise": (32, 32, 1, 1),
    "grouped": (32, 16, 3, 3),
    "dense": (10, 64),
    "bias": (32,),
    "offsets": (10,),
}
U8, I8 = QuantType.QUInt8, QuantType.QInt8


def write_network(folder):
    weights = {
        name: normal(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)
        for name, shape in SHAPES.items()
    }
    return write(folder, NETWORK, zero=np.float32(0), six=np.float32(6), **weights)


def run_exactly(path, inputs):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]


def assert_as_close_as_onnxruntime(floats, path, artifact):
    model = runtime.load(artifact)
    for shape in (4, 3, 16, 16), (3, 3, 6, 16):
        inputs = {"x": normal(*shape, seed=9)}
        wanted, theirs = run_exactly(floats, inputs), run_exactly(path, inputs)
        ours = model.run(**inputs)["y"]
        assert np.linalg.norm(ours - wanted) <= 1.3 * np.linalg.norm(theirs - wanted)


class Reader(quantization.CalibrationDataReader):
    def __init__(self):
        self.samples = ({"x": normal(4, 3, 16, 16, seed=seed)} for seed in range(3))

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize(
    "form, activations, weights, per_channel",
    [
        (QuantFormat.QDQ, I8, I8, True),
        (QuantFormat.QDQ, U8, U8, False),
        wide(QuantFormat.QDQ, U8, I8, False),
        wide(QuantFormat.QDQ, U8, U8, True),
        (QuantFormat.QOperator, U8, I8, True),
        wide(QuantFormat.QOperator, U8, U8, False),
    ],
    ids=str,
)
def test_static_files(tmp_path, form, activations, weights, per_channel):
    floats, path = write_network(tmp_path), tmp_path / "int8.onnx"
    types = {"activation_type": activations, "weight_type": weights}
    quantization.quantize_static(floats, path, Reader(), form, per_channel=per_channel, **types)
    ingot("compile", path, "--dim=n=1..4", "--dim=h=2..16", "-o", tmp_path / "net")
    assert_as_close_as_onnxruntime(floats, path, tmp_path / "net")

    fixed = ["--dim=n=4", "--dim=h=16", "--cpu=cascadelake"]
    narrow, broad = inspect(path, *fixed), inspect(floats, *fixed, "--strict-math")
    kernels = [step["name"].rpartition("_")[0] for step in narrow["steps"]]
    assert kernels.count("word_matmul") >= 4 and "matmul" not in kernels
    assert narrow["weights_bytes"] < 0.45 * broad["weights_bytes"]
    assert narrow["arena_bytes"] < 0.4 * broad["arena_bytes"]


def test_a_gpu_multiplies_the_codes(tmp_path):
    floats, path = write_network(tmp_path), tmp_path / "int8.onnx"
    quantization.quantize_static(floats, path, Reader(), QuantFormat.QDQ, per_channel=True)
    flags = ["--dim=n=1..4", "--dim=h=2..16", "--device=cuda:0", "--cuda-arch=sm_90"]
    ingot("compile", path, *flags, "-o", tmp_path / "net")
    assert_as_close_as_onnxruntime(floats, path, tmp_path / "net")
    kernels = [step["name"].rpartition("_")[0] for step in inspect(tmp_path / "net")["steps"]]
    assert kernels.count("word_matmul") >= 4 and "matmul" not in kernels


@pytest.mark.parametrize("weights", [U8, wide(I8)], ids=str)
def test_dynamic_files(tmp_path, weights):
    floats, path = write_network(tmp_path), tmp_path / "int8.onnx"
    quantization.quantize_dynamic(floats, path, weight_type=weights)
    ingot("compile", path, "--dim=n=1..4", "--dim=h=2..16", "-o", tmp_path / "net")
    assert_as_close_as_onnxruntime(floats, path, tmp_path / "net")
    ingot("check", path, "--dim=n=2", "--dim=h=6")


@pytest.mark.parametrize(
    "dtype, zero, size", [(np.int8, 0, 1), (np.uint8, 128, 1), (np.uint8, 9, 2)]
)
def test_weights_that_alone_are_quantised_stay_narrow(tmp_path, dtype, zero, size):
    text = """net (float[n, 64, 3, 2] x) => (float[n, 96] y) {
      filter = DequantizeLinear<axis=0>(first, scales, zeros)
      a = Conv(x, filter)
      b = Flatten(a)
      matrix = DequantizeLinear<axis=1>(second, scales, zeros)
      y = MatMul(b, matrix)
    }"""
    random = np.random.default_rng(0)
    codes = {
        name: random.integers(0, 256, shape).astype(dtype)
        for name, shape in [("first", (96, 64, 1, 1)), ("second", (576, 96))]
    }
    path = write(tmp_path, text, **codes, scales=normal(96), zeros=np.full(96, zero, dtype))
    inputs = {"x": normal(5, 64, 3, 2)}
    ingot("compile", path, "--dim=n=1..8", "-o", tmp_path / "net")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [wanted] = onnxruntime.InferenceSession(path, options).run(None, inputs)
    ours = runtime.load(tmp_path / "net").run(**inputs)["y"]
    np.testing.assert_allclose(ours, wanted, atol=1e-5 * np.abs(wanted).max())
    stored = inspect(tmp_path / "net")["weights_bytes"]
    assert stored < 1.4 * size * sum(each.size for each in codes.values())


def test_a_converted_file_gives_the_same_bits(tmp_path):
    path, inputs = tmp_path / "int8.onnx", {"x": normal(2, 3, 8, 16)}
    quantization.quantize_static(write_network(tmp_path), path, Reader(), per_channel=True)
    ingot("convert", path, "--dim=n=2", "--dim=h=8", "-o", tmp_path / "net.json")
    converted = run(tmp_path, tmp_path / "net.json", inputs, f"--params={tmp_path}/net.safetensors")
    np.testing.assert_array_equal(converted["y"], run(tmp_path, path, inputs)["y"])


SUMS = "net (uint8[3, 600] x) => (int32[3, 20] y) { y = MatMulInteger(x, w) }"


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3", "x86-64-v2", "x86-64"])
@pytest.mark.parametrize("pair", [(127, 127), (-128, -128), (64, 65), (64, 64), (127, -128)])
def test_sums_never_saturate(tmp_path, cpu, pair):
    path = write(tmp_path, SUMS, w=np.tile(np.int8(pair)[:, None], (300, 20)))
    sums = run(tmp_path, path, {"x": np.full((3, 600), 255, np.uint8)}, f"--cpu={cpu}")["y"]
    assert (sums == 255 * 300 * sum(pair)).all()


def test_pairs_of_bytes_are_multiplied_only_while_the_weights_allow_it(tmp_path):
    def uses_pairs(weight):
        path = write(tmp_path, SUMS, w=np.full((600, 20), weight, np.int8))
        return "vpmaddubsw" in ingot("compile", path, "--cpu=x86-64-v3", "--emit=asm")

    assert not uses_pairs(65) and uses_pairs(64)
    ingot("compile", tmp_path / "model.onnx", "--cpu=x86-64-v3", "-o", tmp_path / "net")
    safe, unsafe = (
        save(tmp_path / f"{x}.npz", {"w": np.full((600, 20), x, np.int8)}) for x in (-64, 65)
    )
    ingot("repack", tmp_path / "net", "--params", safe)
    assert "could saturate" in refusal("repack", tmp_path / "net", "--params", unsafe)


def test_an_embedding_stays_bytes(tmp_path):
    text = """net (int64[5] ids) => (float[5, 64] y) {
      table = DequantizeLinear<axis=0>(codes, scales)  y = Gather(table, ids) }"""
    table, scales = codes(np.int8, 500, 64), np.abs(normal(500))
    path, ids = write(tmp_path, text, codes=table, scales=scales), np.int64([3, 499, 0, 7, 3])
    wanted = table[ids] * scales[ids, None]
    np.testing.assert_array_equal(run(tmp_path, path, {"ids": ids})["y"], wanted)
    assert inspect(path)["weights_bytes"] < 1.1 * table.size


def codes(dtype, *shape, seed=0, reach=128):
    """Within `reach` of the middle code."""
    middle = np.iinfo(dtype).min + 128
    return (middle + np.random.default_rng([seed, *shape]).integers(-reach, reach, shape)).astype(
        dtype
    )


def scaled(dtype, scale, zero):
    return np.float32(scale), dtype(np.iinfo(dtype).min + zero)


def compare_codes(net, runs):
    """Two right results round a few ties apart."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model, session = net.compile("--dim=n=1..5"), onnxruntime.InferenceSession(net.path, options)
    for inputs in runs:
        outputs = zip(model.run(**inputs).items(), session.run(None, inputs), strict=True)
        for (name, got), wanted in outputs:
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
            distance = np.abs(got.astype(int) - wanted)
            assert distance.max() <= 1 and distance.mean() < 0.03, name


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_on_codes(tmp_path, dtype):
    net = Nodes(tmp_path)
    a = [net.input("a", "n", 8, 7, 6, dtype=dtype), *scaled(dtype, 0.031, 120)]
    b = [net.input("b", "n", 8, 7, 6, dtype=dtype), *scaled(dtype, 0.017, 99)]
    row, out = [codes(dtype, 6), *b[1:]], scaled(dtype, 0.043, 131)
    net.show("QLinearAdd", *a, *b, *out)
    net.show("QLinearAdd", *a, *row, *out)
    net.show("QLinearMul", *a, *b, *out)
    net.show("QLinearSigmoid", *a, *scaled(dtype, 1 / 255, 0))
    net.show("QLinearLeakyRelu", *a, *out, alpha=0.2)
    net.show("QLinearConcat", *out, *a, *b, axis=-1)
    net.show("QLinearWhere", normal(7, 6) > 0, *a, *b, *out)
    for opset, axis in (13, 1), (11, 3):
        net.show("QLinearSoftmax", *a, *scaled(dtype, 1 / 256, 0), opset=opset, axis=axis)
    for is_last in 0, 1:
        net.show("QLinearGlobalAveragePool", *a, *out, channels_last=is_last)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
        net.show("QLinearAveragePool", *a, *out, channels_last=is_last, **window)
    inputs = [
        {name: codes(dtype, n, 8, 7, 6, seed=i) for i, name in enumerate("ab")} for n in (2, 5)
    ]
    compare_codes(net, inputs)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_products_with_float_results(tmp_path, dtype):
    """The weights are small, so that ONNX Runtime's sums are exact on every CPU."""
    net, width = Nodes(tmp_path), 24
    net.input("x", 2, "n", width)
    net.input("a", 2, "n", width, dtype=np.uint8)
    net.input("m", "n", width, dtype=np.uint8)
    net.input("lengths", 2, dtype=np.int32)
    weight, bias = codes(dtype, width, 3 * width, reach=60), normal(3 * width)
    scale, zero = scaled(np.uint8, 0.02, 117)
    per_column = 0.001 + np.abs(normal(3 * width)) / 300, codes(dtype, 3 * width, reach=4)
    for scales, zeros in scaled(dtype, 0.003, 128), per_column:
        net.show("DynamicQuantizeMatMul", "x", weight, scales, zeros, bias)
        net.show("MatMulIntegerToFloat", "a", weight, scale, scales, zero, zeros, bias)
        whole = np.int32(bias * 1000)
        net.show("QGemm", "m", scale, zero, weight.T, scales, zeros, whole, transB=1, alpha=0.5)
        net.show(
            "QAttention", "a", weight, bias, scale, scales, "lengths", zero, zeros, num_heads=3
        )
    runs = [
        {
            "x": normal(2, n, width),
            "a": codes(np.uint8, 2, n, width),
            "m": codes(np.uint8, n, width),
        }
        | {"lengths": np.int32([n, 1])}
        for n in (1, 9)
    ]
    net.compare("--dim=n=1..9", runs)


@pytest.mark.parametrize("dtype, per_column", [(np.int8, True), (np.uint8, False)])
def test_lstm(tmp_path, dtype, per_column):
    net, shape = Nodes(tmp_path), (2, 32)[: 1 + per_column]
    net.input("x", 4, "n", 10)
    parameters = 0.005 + np.abs(normal(*shape)) / 200, np.full(shape, scaled(dtype, 0, 128)[1])
    weights = [codes(dtype, 2, size, 32, reach=60) for size in (10, 8)]
    inputs = ["x", *weights, normal(2, 64), *[None] * 4, *parameters, *parameters]
    settings = {"hidden_size": 8, "direction": "bidirectional", "outputs": (0, 1, 2)}
    net.show("DynamicQuantizeLSTM", *inputs, **settings)
    net.compare("--dim=n=1..3", [{"x": normal(4, n, 10)} for n in (1, 3)], tolerance=1e-4)


def test_a_zero_point_along_the_sum_is_refused(tmp_path):
    net = Nodes(tmp_path)
    net.input("a", 4, 4, dtype=np.uint8)
    net.show("MatMulInteger", "a", codes(np.int8, 4, 4), codes(np.uint8, 1, 4), domain="")
    assert "varies along the sum" in net.refusal()
