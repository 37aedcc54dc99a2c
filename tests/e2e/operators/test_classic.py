"""The layers, arithmetic and views that most models are made of."""

import numpy as np
import pytest

from tests.e2e.operators.samples import IMAGE, LABELS, MATRIX, POSITIVE, compare, sample
from tests.e2e.support import normal


def convolution(op, data, weight, **attributes):
    features = weight[0] if op == "Convolution" else weight[1] * attributes.get("num_group", 1)
    return sample(
        op,
        data,
        weight,
        (features,),
        kernel=weight[2:],
        num_filter=features,
        no_bias=False,
        **attributes,
    )


def batch_norm(data, channels, **attributes):
    statistics = [normal(channels, seed=1), np.abs(normal(channels)) + 0.1]
    return sample("BatchNorm", data, (channels,), (channels,), *statistics, **attributes)


ARITHMETIC = ["add", "sub", "mul", "div"]
COMPARISONS = ["equal", "not_equal", "lesser", "lesser_equal", "greater", "greater_equal"]
SAMPLES = [
    *[
        sample(op, MATRIX)
        for op in ["_copy", "BlockGrad", "negative", "abs", "relu", "square", "sign"]
    ],
    *[
        sample(op, MATRIX)
        for op in ["exp", "expm1", "sin", "cos", "tanh", "erf", "sigmoid", "softsign"]
    ],
    *[sample(op, MATRIX, gradient=False) for op in ["floor", "ceil", "trunc", "logical_not"]],
    *[
        sample(op, MATRIX)
        for op in ["zeros_like", "ones_like", "hard_sigmoid", "_contrib_div_sqrt_dim"]
    ],
    *[
        sample(op, POSITIVE)
        for op in ["sqrt", "rsqrt", "reciprocal", "log", "log2", "log10", "log1p"]
    ],
    *[sample(f"elemwise_{op}", MATRIX, MATRIX) for op in ARITHMETIC],
    *[
        sample(f"broadcast_{op}", (5, 1), (1, 6))
        for op in [*ARITHMETIC, "maximum", "minimum", "mod"]
    ],
    *[
        sample(f"broadcast_{op}", np.round(POSITIVE), np.ones((1, 6), np.float32))
        for op in COMPARISONS
    ],
    sample("broadcast_power", POSITIVE, (1, 6)),
    *[
        sample(f"_{op}_scalar", MATRIX, scalar=0.7)
        for op in ["plus", "minus", "rminus", "mul", "div", "rdiv"]
    ],
    *[
        sample(f"_{op}_scalar", MATRIX, scalar=0.7)
        for op in ["mod", "rmod", "rpower", "maximum", "minimum"]
    ],
    sample("_power_scalar", MATRIX, scalar=3),
    sample("_mul_scalar", np.int8([100, -100, 3]), scalar=2),
    sample("sqrt", np.int32([0, 8, 9])),
    sample("Cast", normal(*MATRIX) * 9, dtype="int32"),
    sample("Cast", MATRIX, dtype="float64"),
    sample("clip", MATRIX, a_min=-0.5, a_max=0.25),
    sample("add_n", MATRIX, MATRIX, MATRIX, num_args=3),
    sample("where", np.float32([1, 0, 0, 2, 0]), MATRIX, MATRIX),
    *[
        sample("Activation", IMAGE, act_type=kind)
        for kind in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]
    ],
    *[sample("LeakyReLU", IMAGE, act_type=kind) for kind in ["leaky", "elu", "gelu"]],
    # For these MXNet's gradient disagrees with finite differences of its own forward pass.
    sample("LeakyReLU", IMAGE, act_type="selu", gradient=False),
    sample("SoftmaxActivation", IMAGE, gradient=False),
    sample("LeakyReLU", IMAGE, (4,), act_type="prelu"),
    sample("Dropout", MATRIX, gradient=False),
    sample("FullyConnected", IMAGE, (19, 252), (19,), num_hidden=19),
    sample("FullyConnected", IMAGE, (3, 9), num_hidden=3, no_bias=True, flatten=False),
    sample("dot", (3, 4, 5), (5, 2, 6)),
    sample("dot", (5, 3, 4), (2, 6, 5), transpose_a=True, transpose_b=True),
    sample("dot", (7,), (7,)),
    sample("batch_dot", (3, 4, 5), (3, 6, 5), transpose_b=True),
    convolution("Convolution", IMAGE, (6, 4, 3, 2), stride=(2, 1), pad=(1, 2), dilate=(1, 2)),
    convolution("Convolution", IMAGE, (6, 2, 3, 3), num_group=2),
    convolution("Convolution", IMAGE, (4, 1, 3, 3), num_group=4, pad=(1, 1), stride=(2, 2)),
    convolution("Convolution", (2, 32, 13, 10), (40, 32, 3, 3), pad=(1, 1)),
    convolution("Convolution", (2, 3, 11), (5, 3, 4), stride=(2,)),
    convolution("Convolution", (1, 2, 5, 4, 6), (3, 2, 2, 3, 2), pad=(1, 1, 0)),
    convolution("Deconvolution", IMAGE, (4, 3, 3, 3), stride=(2, 2), pad=(1, 1), adj=(1, 1)),
    convolution("Deconvolution", IMAGE, (4, 1, 4, 4), stride=(2, 2), pad=(1, 1), num_group=4),
    # In float64, because MXNet's MKLDNN path refuses target_shape.
    sample(
        "Deconvolution",
        np.float64(normal(*IMAGE)),
        np.float64(normal(4, 3, 3, 3)),
        kernel=(3, 3),
        num_filter=3,
        stride=(2, 2),
        target_shape=(14, 17),
    ),
    sample("Pooling", IMAGE, kernel=(3, 3), stride=(2, 2), pad=(1, 1)),
    sample("Pooling", IMAGE, kernel=(2, 2), stride=(2, 2), pooling_convention="full"),
    sample("Pooling", np.zeros(IMAGE, np.float32), kernel=(2, 3)),
    sample("Pooling", IMAGE, kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=False),
    sample("Pooling", IMAGE, kernel=(3, 2), stride=(2, 2), pool_type="sum", layout="NHWC"),
    sample("Pooling", IMAGE, kernel=(2, 2), pool_type="lp", p_value=2),
    sample("Pooling", IMAGE, kernel=(1, 1), pool_type="avg", global_pool=True),
    sample("Pooling", (2, 3, 10), kernel=(3,), stride=(3,), pooling_convention="full"),
    sample("_contrib_AdaptiveAvgPooling2D", IMAGE, output_size=(1, 3)),
    sample("LRN", IMAGE, nsize=3, alpha=0.5),
    batch_norm(IMAGE, 4, gradient=False),
    batch_norm(IMAGE, 4, training=True, fix_gamma=False, momentum=0.8),
    batch_norm(IMAGE, 9, training=True, axis=3),
    batch_norm(MATRIX, 6, training=True, fix_gamma=False, use_global_stats=True),
    sample("LayerNorm", IMAGE, (7,), (7,), axis=2),
    sample("InstanceNorm", IMAGE, (4,), (4,)),
    *[sample("L2Normalization", IMAGE, mode=mode) for mode in ["instance", "channel", "spatial"]],
    sample("softmax", IMAGE, axis=1, temperature=2),
    sample("log_softmax", IMAGE),
    sample("SoftmaxActivation", IMAGE, mode="channel"),
    sample("SoftmaxActivation", MATRIX),
    sample("SoftmaxOutput", MATRIX, LABELS, grad_scale=2, normalization="batch", smooth_alpha=0.1),
    sample("SoftmaxOutput", MATRIX, LABELS, use_ignore=True, ignore_label=0, normalization="valid"),
    sample("SoftmaxOutput", MATRIX, POSITIVE),
    sample(
        "SoftmaxOutput", (2, 6, 5), np.stack([LABELS] * 2), multi_output=True, normalization="batch"
    ),
    sample("SoftmaxOutput", (2, 5, 6), np.stack([LABELS] * 2), preserve_shape=True),
    *[
        sample(f"{kind}RegressionOutput", MATRIX, POSITIVE, grad_scale=3)
        for kind in ["Linear", "MAE", "Logistic"]
    ],
    *[sample("MakeLoss", MATRIX, normalization=kind) for kind in ["null", "batch", "valid"]],
    *[sample(op, IMAGE, axis=(0, 2)) for op in ["sum", "mean", "prod", "max", "min"]],
    sample("sum", IMAGE),
    sample("mean", IMAGE, axis=1, exclude=True, keepdims=True),
    sample("Reshape", IMAGE, shape=(-3, -4, 1, -1, -2)),
    sample("Reshape", IMAGE, shape=(-1, 0), reverse=True),
    sample("Flatten", IMAGE),
    sample("expand_dims", MATRIX, axis=-1),
    sample("squeeze", (1, 5, 1)),
    sample("stack", MATRIX, MATRIX, num_args=2, axis=1),
    sample("transpose", IMAGE),
    sample("SwapAxis", IMAGE, dim1=1, dim2=3),
    sample("broadcast_to", (5, 1), shape=(0, 3)),
    sample("broadcast_axis", (1, 5, 1), axis=(0, 2), size=(2, 3)),
    sample("tile", MATRIX, reps=(2, 1, 3)),
    sample("repeat", MATRIX, repeats=2, axis=0),
    sample("repeat", MATRIX, repeats=3),
    sample("UpSampling", (1, 2, 4, 4), (1, 3, 2, 2), num_args=2, scale=2, sample_type="nearest"),
    sample("slice", IMAGE, begin=(None, -1, 1), end=(1, None, 6), step=(1, -2, 3)),
    sample("slice_axis", IMAGE, axis=-1, begin=-4, end=None),
    sample("slice_like", IMAGE, (1, 1, 3, 4), axes=(2, 3)),
    sample("Crop", IMAGE, num_args=1, h_w=(4, 4), center_crop=True),
    sample("reverse", IMAGE, axis=(1, 3)),
    sample("SliceChannel", IMAGE, num_outputs=4, squeeze_axis=True),
    sample("Concat", IMAGE, (2, 1, 7, 9), num_args=2),
    *[
        sample("Pad", IMAGE, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0))
        for mode in ["constant", "edge", "reflect"]
    ],
    sample("Embedding", LABELS, (6, 3), input_dim=6, output_dim=3),
    sample("take", MATRIX, np.float32([[-1, 2.7], [9, 2]]), axis=1, gradient=False),
    sample("take", MATRIX, np.float32([-1, 7, 2]), mode="wrap"),
    sample("SequenceMask", (4, 2, 3), np.float32([1, 3]), use_sequence_length=True, value=-2),
    sample("_arange", start=1, stop=4, step=0.5, repeat=2),
    sample("_full", shape=(2, 3), value=1.5),
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)
