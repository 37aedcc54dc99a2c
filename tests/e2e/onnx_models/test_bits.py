"""Floats of 8 bits or fewer, uint64, and BitCast."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_cast import cast_to

from tests.e2e.onnx_models.models import write
from tests.e2e.support import ingot, normal, run, save

NARROW = [
    "FLOAT8E4M3FN",
    "FLOAT8E4M3FNUZ",
    "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ",
    "FLOAT4E2M1",
    "FLOAT8E8M0",
]


def dtype_of(name):
    return onnx.helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))


@pytest.mark.parametrize("name", NARROW)
def test_every_half_is_rounded_as_onnx_does(tmp_path, name):
    x, number = (
        np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype("f"),
        getattr(TensorProto, name),
    )
    x = x[~np.isnan(x)] if name == "FLOAT4E2M1" else x
    text = f"""net (float[{x.size}] x) => (y, z) {{
        a = Cast<to = {number}>(x)
        b = Cast<to = {number}, saturate = 0>(x)
        y = Cast<to = 1>(a)
        z = Cast<to = 1>(b)
    }}"""
    outputs = run(tmp_path, write(tmp_path, text, 24), {"x": x})
    with np.errstate(all="ignore"):
        for got, saturates in zip(outputs.values(), [True, False], strict=True):
            np.testing.assert_array_equal(got, cast_to(x, number, saturates).astype("f"))


@pytest.mark.parametrize("name", NARROW)
def test_weights_are_read(tmp_path, name):
    table = (abs(normal(9, 5)) + 0.1).astype(dtype_of(name))
    text = "net (int64[3] i) => (y) { rows = Gather(table, i) y = Cast<to = 1>(rows) }"
    outputs = run(tmp_path, write(tmp_path, text, 24, table=table), {"i": np.int64([8, 0, 3])})
    np.testing.assert_array_equal(outputs["y"], table[[8, 0, 3]].astype("f"))


@pytest.mark.parametrize(
    "flags", [[], ["--device=cuda:0", "--cuda-arch=sm_90"]], ids=["cpu", "cuda"]
)
def test_uint64_beyond_the_sign_bit(tmp_path, flags):
    x, y = np.uint64([2**64 - 1, 2**63, 5, 2**63 + 2**11]), np.uint64([3, 2**63 + 1, 2**64 - 2, 7])
    text = """net (uint64[4] x, uint64[4] y) => (a, b, c, d, e, f, g, h, i) {
        a = Div(x, y)
        b = Mod(x, y)
        c = Less(x, y)
        d = Max(x, y)
        e = BitShift<direction = "RIGHT">(x, y)
        f = Cast<to = 11>(x)
        g = Cast<to = 13>(f)
        h = ArgMin(x)
        i = BitCast<to = 7>(f)
    }"""
    path, real = write(tmp_path, text, 26), x.astype("d")
    back = np.uint64([2**64 - 1, *x[1:]])
    expected = [x // y, x % y, x < y, np.maximum(x, y), x >> y, real, back, [2], real.view("i8")]
    for got, want in zip(
        run(tmp_path, path, {"x": x, "y": y}, *flags).values(), expected, strict=True
    ):
        np.testing.assert_array_equal(got, want)
    ingot("check", path, "--inputs", save(tmp_path / "in.npz", {"x": x, "y": y}), *flags)


def test_the_bits_of_every_half(tmp_path):
    bits = np.arange(1 << 16, dtype=np.uint16)
    bits = bits[~np.isnan(bits.view(np.float16))]
    text = f"""net (uint16[{bits.size}] x) => (y, z) {{
        y = BitCast<to = 10>(x)
        z = BitCast<to = 5>(y)
    }}"""
    for got in run(tmp_path, write(tmp_path, text, 26), {"x": bits}).values():
        np.testing.assert_array_equal(got.view(np.uint16), bits)
