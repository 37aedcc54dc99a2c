"""The rarer functions, reductions and products."""

import numpy as np
import pytest

from tests.e2e.operators.samples import IMAGE, MATRIX, POSITIVE, Varied, compare, sample, uniform
from tests.e2e.support import normal

HALVES = np.float32([[-2.5, -1.5, -0.5, 0.49999997], [0.5, 1.5, 2.5, -0.7]])
WHOLE = np.round(normal(*MATRIX))
WITH_NAN = np.where(WHOLE == 1, np.nan, POSITIVE)
COMPARISONS = ["equal", "not_equal", "lesser", "lesser_equal", "greater", "greater_equal"]
TESTS = [*COMPARISONS, "logical_and", "logical_or", "logical_xor"]

SAMPLES = [
    *[sample(op, MATRIX) for op in ["arctan", "sinh", "cosh", "arcsinh", "degrees", "radians"]],
    *[
        sample(op, uniform(-0.95, 0.95, *MATRIX))
        for op in ["tan", "arcsin", "arccos", "arctanh", "erfinv", "cbrt", "rcbrt"]
    ],
    sample("arccosh", POSITIVE + 1),
    *[sample(op, POSITIVE * 2) for op in ["gamma", "gammaln"]],
    *[sample(op, np.float32([-2.5, -1.3, -0.2, 0.1])) for op in ["gamma", "gammaln"]],
    *[sample(op, HALVES, gradient=False) for op in ["round", "rint", "fix"]],
    *[sample(op, MATRIX) for op in ["_contrib_round_ste", "_contrib_sign_ste"]],
    sample("_contrib_gradientmultiplier", MATRIX, scalar=-2),
    sample("_contrib_quadratic", MATRIX, a=2, b=-1, c=3),
    sample("smooth_l1", MATRIX, scalar=1.5),
    *[sample(op, MATRIX, MATRIX) for op in ["_hypot", "_maximum", "_minimum", "_mod"]],
    sample("_power", POSITIVE, MATRIX),
    sample("broadcast_hypot", (5, 1), (1, 6)),
    sample("_hypot_scalar", MATRIX, scalar=2),
    *[sample(f"_{op}", WHOLE, WHOLE[::-1], gradient=False) for op in TESTS],
    *[sample(f"_{op}_scalar", WHOLE, scalar=1, gradient=False) for op in TESTS],
    *[sample(f"broadcast_{op}", WHOLE, WHOLE[:1], gradient=False) for op in TESTS[-3:]],
    sample("_identity_with_attr_like_rhs", MATRIX, POSITIVE),
    *[sample(op, WITH_NAN, axis=1) for op in ["nansum", "nanprod"]],
    sample("norm", IMAGE),
    sample("norm", IMAGE, ord=1, axis=(1, 2), keepdims=True),
    sample("moments", IMAGE, axes=(0, 2), outputs=2, keepdims=True),
    sample("moments", IMAGE, axes=(1,), outputs=2, gradient=False),
    sample("cumsum", IMAGE, axis=2),
    sample("cumsum", np.int32(WHOLE)),
    sample("batch_dot", (2, 3, 5, 4), (2, 3, 5, 6), transpose_a=True),
    sample("linalg_gemm2", (2, 4, 3), (2, 5, 4), transpose_a=True, transpose_b=True, alpha=2),
    sample("linalg_gemm2", (3, 2, 4), (4, 2, 5), axis=0),
    sample("linalg_gemm", (3, 4), (4, 5), (3, 5), alpha=0.5, beta=2),
    sample("linalg_trmm", (2, 3, 3), (2, 3, 4), alpha=2),
    sample("linalg_trmm", (3, 3), (4, 3), rightside=True, transpose=True, lower=False),
    sample("linalg_syrk", (2, 3, 4), transpose=True, alpha=2),
    sample("khatri_rao", (2, 3), (4, 3), (5, 3), num_args=3, gradient=False),
    sample("_contrib_interleaved_matmul_selfatt_qk", (5, 2, 36), heads=3),
    sample("_contrib_interleaved_matmul_selfatt_valatt", (5, 2, 36), (6, 5, 5), heads=3),
    sample("_contrib_interleaved_matmul_encdec_qk", (4, 2, 12), (5, 2, 24), heads=3),
    sample("_contrib_interleaved_matmul_encdec_valatt", (5, 2, 24), (6, 4, 5), heads=3),
    sample("GroupNorm", IMAGE, (2,), (2,), num_groups=2),
    sample("softmin", IMAGE, axis=1),
    sample("softmax", (2, 3, 5), np.int32([[1, 5, 0], [2, 3, 4]]), use_length=True),
    sample(
        "_contrib_BatchNormWithReLU",
        *[IMAGE, (4,), (4,), normal(4), uniform(0.5, 1, 4)],
        fix_gamma=False,
        gradient=False,
    ),
    *[
        sample("SVMOutput", MATRIX, np.float32([1, 0, 5, 2, 0]), use_linear=linear, margin=0.5)
        for linear in [False, True]
    ],
    sample("softmax_cross_entropy", Varied(normal(*MATRIX)), np.float32([1, 0, 5, 2, 0])),
    sample("_zeros", shape=(2, 3)),
    sample("_ones", shape=(2, 3), dtype="int32"),
    sample("_linspace", start=1, stop=3, num=5, endpoint=False),
    sample("_eye", N=3, M=5, k=1),
    sample("_contrib_arange_like", MATRIX, start=2, step=3, gradient=False),
    sample("_contrib_arange_like", MATRIX, axis=1, repeat=2, gradient=False),
    sample("_contrib_index_array", (2, 3, 4), axes=(2, 0)),
    *[sample(op, IMAGE) for op in ["shape_array", "size_array"]],
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)
