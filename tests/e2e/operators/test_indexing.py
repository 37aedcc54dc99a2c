"""Looking up, ordering and rearranging."""

import numpy as np
import pytest

from tests.e2e.operators.samples import IMAGE, LABELS, MATRIX, compare, sample
from tests.e2e.support import normal

TIES = np.round(normal(4, 37))
COORDINATES = np.float32([[1, 0, 1], [3, 2, 0]])

SAMPLES = [
    sample("pick", MATRIX, LABELS),
    sample("pick", MATRIX, np.float32([7, -1, 0, 2, 4, 1]), axis=0, mode="wrap", keepdims=True),
    sample("batch_take", MATRIX, np.int32(LABELS), gradient=False),
    sample("one_hot", np.float32([-1, 2, 7]), depth=4, on_value=3, off_value=-1, dtype="float64"),
    sample("gather_nd", IMAGE, COORDINATES),
    sample("gather_nd", MATRIX, COORDINATES),
    sample("scatter_nd", (3, 5), COORDINATES, shape=(2, 4, 5)),
    sample("_contrib_index_copy", MATRIX, np.float32([3, 0]), (2, 6)),
    sample("ravel_multi_index", COORDINATES, shape=(2, 4), gradient=False),
    sample("unravel_index", LABELS, shape=(2, 4)),
    sample("diag", (4,), k=-1),
    sample("diag", IMAGE, k=2, axis1=1, axis2=3),
    sample("sort", IMAGE, axis=1, is_ascend=False),
    sample("sort", MATRIX, axis=None, gradient=False),
    # MXNet's order among ties is arbitrary.
    *[sample("argsort", (4, 37), is_ascend=up, gradient=False) for up in [True, False]],
    sample("argsort", IMAGE, axis=0, dtype="int32"),
    sample("topk", IMAGE, k=3, ret_typ="both", outputs=2),
    sample("topk", IMAGE, k=2, axis=1, ret_typ="value", is_ascend=True),
    sample("topk", MATRIX, k=4, ret_typ="mask", gradient=False),
    sample("topk", (3, 700), k=5, gradient=False),
    *[sample(op, TIES, axis=1, gradient=False) for op in ["argmax", "argmin"]],
    sample("argmax", IMAGE, axis=2, keepdims=True, gradient=False),
    sample("argmax_channel", MATRIX, gradient=False),
    sample("reshape_like", MATRIX, normal(3, 10)),
    sample("reshape_like", IMAGE, normal(5, 2, 14), lhs_begin=1, lhs_end=-1, rhs_begin=1),
    sample("broadcast_like", (5, 1), normal(*MATRIX)),
    sample("broadcast_like", (1, 3, 1), normal(*MATRIX), lhs_axes=(0, 2), rhs_axes=(1, 0)),
    sample("_split_v2", IMAGE, axis=3, indices=(0, 2, 7), outputs=3),
    sample("_split_v2", IMAGE, axis=0, indices=(), sections=2, squeeze_axis=True, outputs=2),
    sample("_rnn_param_concat", (3,), (4,), num_args=2, dim=0),
    sample("_slice_assign", MATRIX, (2, 3), begin=(1, 5), end=(3, 0), step=(1, -2), gradient=False),
    sample("_slice_assign_scalar", MATRIX, begin=(1,), end=(3,), scalar=7, gradient=False),
    sample("space_to_depth", (2, 3, 4, 6), block_size=2),
    sample("depth_to_space", (2, 12, 2, 3), block_size=2),
    sample("im2col", IMAGE, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2)),
    sample("col2im", (2, 12, 20), output_size=(7, 6), kernel=(3, 2), stride=(2, 1), pad=(1, 0)),
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)
