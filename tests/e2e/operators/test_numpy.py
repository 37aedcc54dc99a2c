"""The operators of NumPy mode."""

import numpy as np
import pytest

from tests.e2e.operators.samples import IMAGE, MATRIX, POSITIVE, compare, sample
from tests.e2e.support import normal

WHOLE = np.round(normal(*MATRIX))
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -3])
REVERSIBLE = ["subtract", "true_divide", "mod", "power", "copysign", "arctan2", "ldexp"]
# With a scalar, MXNet has no gradient for these or a wrong one.
BROKEN = ["copysign", "rcopysign", "rarctan2"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def forward(op, *inputs, **attributes):
    return sample(op, *inputs, gradient=False, **attributes)


def einsum(subscripts, *inputs):
    return sample("_npi_einsum", *inputs, subscripts=subscripts, num_args=len(inputs), optimize=0)


SAMPLES = [
    *[sample(f"_npi_{op}", POSITIVE, (6,)) for op in [*REVERSIBLE, "add", "multiply", "hypot"]],
    *[sample(f"_npi_{op}", MATRIX, (5, 1)) for op in ["maximum", "minimum"]],
    *[
        sample(f"_npi_{op}_scalar", POSITIVE, scalar=0.7, is_int=False, gradient=op not in BROKEN)
        for op in [*REVERSIBLE, *(f"r{op}" for op in REVERSIBLE), "add", "multiply"]
    ],
    *[sample(f"_npi_{op}_scalar", MATRIX, scalar=0.7) for op in ["maximum", "minimum"]],
    forward("_npi_true_divide", np.int32([7, -7]), np.int32([2, 4])),
    forward("_npi_add", np.int32(WHOLE), POSITIVE),
    forward("_npi_multiply_scalar", np.int32(WHOLE), scalar=0.5, is_int=False),
    *[sample(f"_npi_{op}", WHOLE, WHOLE[0]) for op in COMPARISONS],
    *[sample(f"_npi_{op}_scalar", WHOLE, scalar=1) for op in COMPARISONS],
    *[
        sample(f"_npi_{op}", SPECIAL)
        for op in ["logical_not", "isnan", "isinf", "isposinf", "isneginf", "isfinite"]
    ],
    sample("_npi_nan_to_num", SPECIAL, nan=1, posinf=9, neginf=-9),
    sample("_npi_where", WHOLE[0] > 0, MATRIX, (5, 1)),
    # MXNet sends the gradient to the elements that were not chosen.
    *[forward(f"_npi_where_{side}scalar", WHOLE > 0, MATRIX, scalar=2) for side in "lr"],
    sample("_npi_where_scalar2", WHOLE > 0, x=1, y=2),
    *[sample(f"_np_{op}", IMAGE, axis=(1, -1)) for op in ["sum", "prod", "max", "min"]],
    sample("_np_sum", MATRIX),
    sample("_np_sum", WHOLE > 0, axis=0),
    sample("_npi_mean", IMAGE, axis=1, keepdims=True),
    *[forward(f"_npi_{op}", IMAGE, axis=(0, 2), ddof=1) for op in ["var", "std"]],
    *[sample(f"_np_{op}", WHOLE, axis=0) for op in ["any", "all"]],
    *[sample(f"_npi_{op}", WHOLE, axis=1) for op in ["argmax", "argmin"]],
    sample("_npi_argmax", MATRIX),
    sample("_np_reshape", IMAGE, newshape=(-1, 9)),
    sample("_npx_reshape", (1, 4, 6, 5, 2), newshape=(-3, -2, -6, 2, -1, -5)),
    sample("_npx_reshape", IMAGE, newshape=(-1, -2), reverse=True),
    sample("_np_transpose", IMAGE, axes=(3, 0, 1, 2)),
    sample("_np_squeeze", (1, 1)),
    sample("_np_moveaxis", IMAGE, source=(0, 1), destination=(-1, 0)),
    sample("_np_roll", IMAGE, shift=(2, -10), axis=(1, 3)),
    sample("_np_roll", MATRIX, shift=(4,)),
    sample("_npi_flip", IMAGE, axis=(0, 2)),
    sample("_npi_broadcast_to", (5, 1), shape=(2, -2, 3)),
    sample("_npi_concatenate", MATRIX, (2, 6), num_args=2, axis=0),
    sample("_npi_concatenate", (4,), (3,), num_args=2, axis=None),
    sample("_npi_vstack", (3,), (3,), num_args=2),
    sample("_npi_hypot_scalar", MATRIX, scalar=2),
    sample("_npi_dsplit", IMAGE, axis=2, indices=(0, 3), outputs=2),
    sample("_npi_diff", IMAGE, n=2, axis=2),
    *[forward("_npi_rot90", IMAGE, k=k, axes=(3, 1)) for k in [1, -1]],
    forward("_npi_around", np.float32([-2.5, -1.5, 0.5, 1.5, 0.7])),
    forward("_npi_around", MATRIX, decimals=2),
    forward("_npi_norm", IMAGE, flag=-2),
    forward("_npi_norm", IMAGE, ord=3, axis=(1,), keepdims=True),
    forward("_npi_norm", IMAGE, axis=(1, 2), flag=1),
    *[
        forward("_npi_pad", MATRIX, pad_width=((1, 2), (3, 0)), mode=mode)
        for mode in ["constant", "edge", "reflect"]
    ],
    sample("_npi_split", IMAGE, axis=1, indices=(), sections=2, outputs=2),
    sample("_np_diagflat", (2, 2), k=1),
    *[sample(op, IMAGE, offset=-1, axis1=3, axis2=1) for op in ["_np_diagonal", "_np_trace"]],
    sample("_npi_tril", IMAGE, k=1),
    forward("_npi_full_like", MATRIX, fill_value=3, dtype="int32"),
    sample("_np_dot", (2, 3, 4), (5, 4, 6)),
    sample("_np_dot", (4,), (4,)),
    sample("_npi_matmul", (2, 5, 3, 4), (5, 4, 6)),
    # MXNet's gradient is wrong where an inner batch axis stretches.
    forward("_npi_matmul", (2, 1, 3, 4), (5, 4, 6)),
    sample("_npi_matmul", (4,), (2, 4, 6)),
    sample("_npi_tensordot", (3, 4, 5), (4, 2, 3), a_axes_summed=(0, 1), b_axes_summed=(2, 0)),
    sample("_npi_tensordot_int_axes", (3, 4, 5), (4, 5, 2), axes=2),
    einsum("bqhd,bkhd->bhqk", (2, 3, 4, 5), (2, 6, 4, 5)),
    einsum("...ij,jk,k", (2, 3, 4), (4, 5), (5,)),
    einsum("ij->j", MATRIX),
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)
