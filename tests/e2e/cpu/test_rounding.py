"""One value has one rounding, wherever a kernel computes it."""

import re

import numpy as np
import pytest

from tests.e2e.support import ingot, normal, run
from tools.support.graphs import Graph

each_target = pytest.mark.parametrize(
    "target", ["--cpu=native", "--cpu=x86-64-v3", "--cpu=x86-64", "--device=cuda:0"]
)
SCALE = 128**-0.5


@each_target
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_scaled_row_of_masks_gives_equal_shares(tmp_path, target, dtype):
    g = Graph()
    scaled = [g.op("_mul_scalar", g.variable(name), scalar=SCALE) for name in "ab"]
    heads = g.op("softmax", scaled[0], name="shares"), g.op("log_softmax", scaled[1], name="logs")
    x = np.repeat(np.array([[-1e4], [-1e9], [-1e20], [np.finfo(dtype).min]], dtype), 131, 1)
    outputs = run(tmp_path, g.save(tmp_path / "g.json", *heads), {"a": x, "b": x}, target)
    np.testing.assert_allclose(outputs["shares"], 1 / 131, rtol=1e-6)
    np.testing.assert_allclose(outputs["logs"], -np.log(131), rtol=1e-6)


@each_target
def test_arithmetic_has_the_bits_of_its_ops_one_by_one(tmp_path, target):
    g = Graph()
    x, y = g.variable("x"), g.variable("y")
    product = g.op("elemwise_mul", x, y)
    largest = g.op("max", product, axis=1, keepdims=True)
    heads = [
        g.op("elemwise_add", g.op("elemwise_mul", x, x), y, name="sum"),
        g.op("broadcast_sub", product, largest, name="shifted"),
    ]
    a, b = normal(3, 77), normal(3, 77, seed=1)
    outputs = run(tmp_path, g.save(tmp_path / "g.json", *heads), {"x": a, "y": b}, target)
    np.testing.assert_array_equal(outputs["sum"], a * a + b)
    np.testing.assert_array_equal(outputs["shifted"], a * b - (a * b).max(1, keepdims=True))


def save_product_and_softmax(path):
    g = Graph()
    scaled = g.op("_mul_scalar", g.variable("x"), scalar=SCALE)
    shifted = g.op("_plus_scalar", scaled, scalar=3)
    return g.save(path, g.op("dot", g.op("softmax", shifted), g.variable("w")))


def test_products_still_fuse_their_terms(tmp_path):
    flags = [save_product_and_softmax(tmp_path / "g.json"), "--shape=x=64,64", "--shape=w=64,64"]
    product = ingot("compile", *flags, "--cpu=x86-64-v3", "--emit=asm").partition("matmul_")[2]
    assert "vfmadd" in product and "vmulps" not in product


def test_ptx_leaves_the_driver_nothing_to_fuse(tmp_path):
    flags = [save_product_and_softmax(tmp_path / "g.json"), "--shape=x=64,64", "--shape=w=64,64"]
    flags += ["--device=cuda:0", "--backend=generated", "--cuda-arch=sm_90", "--name=net"]
    ingot("compile", *flags, "-o", tmp_path / "net")
    ptx = (tmp_path / "net" / "libnet.so").read_bytes().partition(b".target sm_90")[2]
    used = set(re.findall(rb"\b(?:mul|add|sub|fma)(?:\.rn)?\.f32", ptx))
    # Only an instruction that states no rounding may be merged with another.
    assert used == {b"mul.rn.f32", b"add.rn.f32", b"sub.rn.f32", b"fma.rn.f32"}
