"""ONNX's int4 and uint4, which Ingot holds one to a byte."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import ingot as runtime
from tests.e2e.onnx_models.nodes import Nodes
from tests.e2e.support import normal, save

each_type = pytest.mark.parametrize("type_", [ml_dtypes.int4, ml_dtypes.uint4])


def codes(type_, *shape):
    limits = ml_dtypes.iinfo(type_)
    return np.random.default_rng(shape).integers(limits.min, limits.max + 1, shape).astype(type_)


@each_type
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_weights_in_blocks(tmp_path, type_, dtype):
    net = Nodes(tmp_path, dtype)
    x = net.input("x", "n", 75)
    for axis, blocks, block, has_zeros in [(0, (3, 7), 32, True), (1, (75, 2), 4, False)]:
        zeros = codes(type_, *blocks) if has_zeros else None
        weights = net.inner(
            "DequantizeLinear",
            codes(type_, 75, 7),
            normal(*blocks),
            zeros,
            axis=axis,
            block_size=block,
        )
        net.show("MatMul", x, weights, domain="")
    net.compare("--dim=n=1..9", [{"x": normal(n, 75)} for n in (1, 9)])


@each_type
def test_the_type_survives_views_and_casts(tmp_path, type_):
    net = Nodes(tmp_path)
    x, whole = net.input("x", "n", 3), net.input("whole", "n", dtype=np.int32)
    listed = onnx.helper.make_tensor(
        "", onnx.helper.np_dtype_to_tensor_dtype(np.dtype(type_)), [3], codes(type_, 3)
    )
    zeros = net.inner("Transpose", net.inner("Constant", value=listed))
    steps = net.inner("QuantizeLinear", x, [0.1, 0.2, 0.3], zeros)
    net.show("DequantizeLinear", steps, [0.1, 0.2, 0.3], zeros, domain="")
    for operand in [whole, net.inner("Abs", x)]:
        net.show("Cast", net.inner("Cast", operand, to=listed.data_type), to=3, domain="")
    runs = [{"x": normal(n, 3), "whole": np.arange(-20, n - 20, dtype=np.int32)} for n in (1, 40)]
    net.compare("--dim=n=1..40", runs)


def test_external_data(tmp_path):
    net, weights = Nodes(tmp_path), codes(ml_dtypes.int4, 15, 11)
    net.show("Add", net.input("x", 1), net.inner("Cast", weights, to=1), domain="")
    model = net.compile(save_as_external_data=True, size_threshold=0, location="data")
    assert (tmp_path / "data").stat().st_size == 83
    (y,) = model.run(x=np.float32([0])).values()
    np.testing.assert_array_equal(y, weights.astype(np.float32))


def test_numbers_that_do_not_fit(tmp_path):
    net = Nodes(tmp_path)
    net.show("Transpose", net.input("x", 2, dtype=ml_dtypes.int4), domain="")
    net.show("Identity", codes(ml_dtypes.uint4, 3), domain="")
    model = net.compile()
    assert next(iter(model.run(x=np.int8([-8, 7])).values())).tolist() == [-8, 7]
    with pytest.raises(runtime.Error, match="int4 goes from -8 to 7"):
        model.run(x=np.int8([0, 8]))
    for arrays in [{"weight0": np.uint8([1, 16, 2])}, {"x": np.int8([16, 0])}]:
        params = save(tmp_path / "params.npz", arrays)
        assert "int4 goes from" in net.refusal(f"--params={params}")


def test_refusals(tmp_path):
    net = Nodes(tmp_path)
    net.show("Add", net.input("x", 3, dtype=np.int8), codes(ml_dtypes.int4, 3), domain="")
    assert "Add: it cannot take int4, as input 1 is" in net.refusal()
    net.graph.initializer[0].raw_data += b"\0"
    assert "its 3 bytes do not suit the shape (3)" in net.refusal()
