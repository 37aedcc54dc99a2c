"""ONNX Runtime's operators on weights that are codes in blocks."""

import ml_dtypes
import numpy as np
import pytest

from tests.e2e.onnx_models.nodes import Nodes
from tests.e2e.onnx_models.test_four_bits import codes
from tests.e2e.support import normal

#: Bits, block, K, N, the kind of zero points, and whether there is a bias.
PRODUCTS = [
    (4, 32, 96, 32, None, False),
    (4, 16, 75, 37, "packed", True),
    (4, 256, 300, 7, "float", False),
    (8, 64, 130, 19, "packed", False),
    (8, 32, 64, 1, None, True),
    (2, 128, 384, 21, None, False),
    (2, 32, 160, 16, "packed", True),
]


def add_product(net, bits, block, depth, columns, zeros, has_bias, level):
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": codes(np.uint8, columns, -(-blocks * bits // 8)),
        "float": normal(columns, blocks, seed=1) + 2 ** (bits - 1),
    }
    net.show(
        "MatMulNBits",
        net.input(f"x{len(net.graph.input)}", 1, "rows", depth),
        codes(np.uint8, columns, blocks, block * bits // 8),
        normal(columns, blocks) / 2**bits,
        zero_points[zeros],
        None,
        normal(columns) if has_bias else None,
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
        accuracy_level=level,
    )


def compare_products(net, products, rows, level):
    for product in products:
        add_product(net, *product, level)
    runs = [
        {f"x{i}": normal(1, count, product[2]) for i, product in enumerate(products)}
        for count in ([1, 3, 4, 9, 20] if rows == "1..20" else [rows])
    ]
    # For some widths ONNX Runtime stays in floats, or rounds in another way.
    is_rounded_alike = level == 0 or all(product[0] == 4 for product in products)
    net.compare(f"--dim=rows={rows}", runs, None if is_rounded_alike else 2e-2)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("has_four_bits", [True, False])
def test_products_for_a_range_of_rows(tmp_path, level, has_four_bits):
    products = [product for product in PRODUCTS if (product[0] == 4) == has_four_bits]
    compare_products(Nodes(tmp_path), products, "1..20", level)


@pytest.mark.parametrize(("rows", "level"), [(1, 0), (1, 4), (3, 4), (4, 0), (9, 4)])
def test_products_for_fixed_rows(tmp_path, rows, level):
    compare_products(Nodes(tmp_path), PRODUCTS[:2], rows, level)


@pytest.mark.parametrize("level", [0, 4])
def test_products_in_float16(tmp_path, level):
    compare_products(Nodes(tmp_path, np.float16), PRODUCTS[1:4], "1..20", level)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_gathers(tmp_path, dtype):
    net = Nodes(tmp_path, dtype)
    ids = net.input("ids", 2, "n", dtype=np.int64)

    def gather(data, blocks, zeros, **attributes):
        scales = normal(*blocks)
        net.show("GatherBlockQuantized", data, ids, scales, zeros, block_size=16, **attributes)

    for bits, zeros in [(4, None), (4, (19, 2)), (8, (19, 3)), (2, None)]:
        gather(codes(np.uint8, 19, 6 * bits), (19, 3), zeros and codes(np.uint8, *zeros), bits=bits)
    gather(codes(ml_dtypes.int4, 19, 40), (19, 3), None)
    gather(codes(ml_dtypes.uint4, 19, 40), (19, 3), codes(ml_dtypes.uint4, 19, 3))
    gather(codes(ml_dtypes.uint4, 19, 40), (2, 40), None, quantize_axis=0)
    gather(
        codes(ml_dtypes.int4, 3, 19, 5), (3, 2, 5), codes(ml_dtypes.int4, 3, 2, 5), gather_axis=1
    )
    runs = [{"ids": np.arange(2 * n).reshape(2, n) * 7 % 38 - 19} for n in (1, 9)]
    net.compare("--dim=n=1..9", runs)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"bits": 3}, "bits must be 2, 4 or 8"),
        ({"block_size": 24}, "block_size must be a power of two"),
        ({"K": None}, "it lacks its attribute K"),
        ({"N": 9}, "B has shape (8, 2, 16)"),
        ({"weight_prepacked": 1}, "weight_prepacked is 1"),
        ({}, "its input g_idx is not supported"),
    ],
)
def test_refusals(tmp_path, attributes, message):
    net = Nodes(tmp_path)
    operands = [net.input("x", "rows", 64), codes(np.uint8, 8, 2, 16), normal(8, 2), None]
    operands += [] if attributes else [np.zeros(64, np.int32)]
    net.show("MatMulNBits", *operands, **{"K": 64, "N": 8, "block_size": 32} | attributes)
    assert message in net.refusal("--dim=rows=1")
