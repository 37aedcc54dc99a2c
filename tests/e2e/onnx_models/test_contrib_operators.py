"""What ONNX Runtime's transformer optimiser puts in a graph."""

import numpy as np
import pytest

import ingot as runtime
from tests.e2e.onnx_models.nodes import Nodes
from tests.e2e.support import ingot, normal

HEADS, WIDTH = 3, 24
#: The flags, and the batch, the new tokens and the past ones of each run.
SIZES = {
    "fixed": ("--dim=batch=2 --dim=n=5 --dim=past=3", [(2, 5, 3)]),
    "ranges": ("--dim=batch=1..3 --dim=n=1..9 --dim=past=0..8", [(1, 1, 8), (3, 9, 0), (2, 4, 3)]),
}
each_form = pytest.mark.parametrize(
    ("sizes", "dtype"), [("fixed", np.float32), ("ranges", np.float32), ("ranges", np.float16)]
)
SHAPES = {
    **dict.fromkeys("xkv", ("batch", "n", WIDTH)),
    "wide": ("batch", "n", 2 * WIDTH),
    "shared": ("n", WIDTH),
    **dict.fromkeys(["past_k", "past_v"], ("batch", HEADS, "past", WIDTH // HEADS)),
    "past_both": (2, "batch", HEADS, "past", WIDTH // HEADS),
    **dict.fromkeys(["cross_k", "cross_v"], ("batch", HEADS, 7, WIDTH // HEADS)),
    "bias": (1, HEADS, "n", "past+n"),
}
INTEGER_SHAPES = {
    "ends": ("batch",),
    "spans": ("2*batch",),
    **dict.fromkeys(["mask", "ids", "segments"], ("batch", "n")),
    "long_mask": ("batch", "past+n"),
    "square_mask": ("batch", "n", "n"),
}


def make_net(folder, dtype=np.float32):
    net = Nodes(folder, dtype)
    for name, shape in SHAPES.items():
        net.input(name, *shape)
    for name, shape in INTEGER_SHAPES.items():
        net.input(name, *shape, dtype=np.int32)
    return net


def make_inputs(batch, n, past):
    """Each row has more padding than the one before."""
    sizes = {"batch": batch, "n": n, "past": past, "past+n": past + n}
    floats = {
        name: normal(*(sizes.get(size, size) for size in shape), seed=i)
        for i, (name, shape) in enumerate(SHAPES.items())
    }
    ends = n - np.arange(batch)
    integers = {
        "ends": ends,
        "spans": np.concatenate([ends, ends // 2]),
        "mask": np.arange(n) < ends[:, None],
        "ids": np.arange(batch * n).reshape(batch, n) * 7 % 11,
        "segments": normal(batch, n) > 0,
        "long_mask": np.arange(past + n) < past + ends[:, None],
        "square_mask": np.maximum(normal(batch, n, n) > 0, np.eye(n)),
    }
    return floats | {name: array.astype(np.int32) for name, array in integers.items()}


def compare(net, sizes):
    flags, runs = SIZES[sizes]
    return net.compare(flags, [make_inputs(*run) for run in runs])


@each_form
def test_multi_head_attention(tmp_path, sizes, dtype):
    net = make_net(tmp_path, dtype)

    def attend(*operands, **attributes):
        net.show("MultiHeadAttention", "x", *operands, num_heads=HEADS, **attributes)

    bias, past = normal(3 * WIDTH), ("past_k", "past_v")
    attend("k", "v", bias, "long_mask", "bias", *past, unidirectional=1, outputs=(0, 1, 2))
    attend("k", "wide", normal(4 * WIDTH), "ends", scale=0.2, mask_filter_value=-2.0)
    attend("cross_k", "cross_v", bias, outputs=(0, 3))
    # ONNX Runtime cannot infer the type of the scores.
    net.graph.output[-1].type.tensor_type.elem_type = net.graph.input[0].type.tensor_type.elem_type
    attend("k", "v", None, "square_mask")
    compare(net, sizes)


@each_form
def test_attention_with_its_projection(tmp_path, sizes, dtype):
    net = make_net(tmp_path, dtype)

    def attend(*operands, columns=3 * WIDTH, **attributes):
        weights = normal(WIDTH, columns) / 5, normal(columns)
        net.show("Attention", "x", *weights, *operands, num_heads=HEADS, **attributes)

    attend("long_mask", "past_both", unidirectional=1, outputs=(0, 1))
    attend("spans", scale=0.2, mask_filter_value=-2.0, outputs=(0, 1))
    attend("ends", columns=42, qkv_hidden_sizes=[12, 12, 18])
    compare(net, sizes)


@each_form
def test_normalisations_and_activations(tmp_path, sizes, dtype):
    net = make_net(tmp_path, dtype)
    scale, shift, bias = (normal(WIDTH, seed=i) for i in range(3))
    net.show("SimplifiedLayerNormalization", "x", scale, domain="")
    net.show(
        "SimplifiedLayerNormalization", "cross_k", normal(7, 8), axis=2, epsilon=0.5, domain=""
    )
    net.show("SkipSimplifiedLayerNormalization", "x", "k", scale, bias, outputs=(0, 3))
    net.show("SkipSimplifiedLayerNormalization", "x", "v", scale, epsilon=0.5)
    net.show("SkipLayerNormalization", "x", "k", scale, shift, bias, outputs=(0, 3))
    net.show("SkipLayerNormalization", "x", "shared", scale, epsilon=0.5)
    tables = normal(11, WIDTH), normal(12, WIDTH)
    embed = "EmbedLayerNormalization"
    segments = normal(2, WIDTH)
    net.show(embed, "ids", "segments", *tables, segments, scale, shift, "mask", outputs=(0, 1, 2))
    net.show(embed, "ids", None, *tables, None, scale, shift, None, "ids", outputs=(0, 1))
    net.show("Gelu", "x")
    net.show("BiasGelu", "x", bias)
    net.show("FastGelu", "x")
    net.show("FastGelu", "x", bias)
    net.show("QuickGelu", "x")
    net.show("QuickGelu", "x", alpha=1.0)
    model = compare(net, sizes)
    inputs = {name: net.convert(x) for name, x in make_inputs(*SIZES[sizes][1][0]).items()}
    with pytest.raises(runtime.Error, match="outside the 11 rows of word_embedding"):
        model.run(**inputs | {"ids": inputs["ids"] - 1})


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_fused_products(tmp_path, dtype):
    net = Nodes(tmp_path, dtype)
    x, image = net.input("x", 3, 3, "n", 4), net.input("image", 1, 4, "n", 6)
    net.show("FusedMatMul", x, normal(5, 4), transB=1, alpha=0.5)
    net.show("FusedMatMul", x, x, transA=1)
    net.show("FusedMatMul", x, normal(3, 1, 4, 2), transBatchA=1)
    net.show("FusedMatMul", x, x, transBatchA=1, transBatchB=1, transB=1)
    kernel, pads = normal(4, 2, 3, 3), {"pads": [1] * 4, "group": 2}
    net.show("FusedConv", image, kernel, normal(4), image, activation="Relu", **pads)
    for name, parameters in [
        ("Tanh", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-1.0, 2.0]),
    ]:
        net.show("FusedConv", image, kernel, activation=name, activation_params=parameters, **pads)
    runs = [{"x": normal(3, 3, n, 4), "image": normal(1, 4, n, 6)} for n in (1, 7)]
    net.compare("--dim=n=1..7", runs)


PROJECTION = ["x", normal(WIDTH, 3 * WIDTH), None]
HAS_HEADS = {"num_heads": HEADS}
VECTOR = normal(WIDTH)


@pytest.mark.parametrize(
    ("kind", "operands", "attributes", "message"),
    [
        ("MultiHeadAttention", ["x"], HAS_HEADS, "packed with another input is not supported"),
        ("MultiHeadAttention", [*"xkv"], {}, "it lacks its attribute num_heads"),
        ("MultiHeadAttention", [*"xkv", VECTOR], HAS_HEADS, "has shape (24), but needs (72)"),
        (
            "MultiHeadAttention",
            [*"xkv", *[None] * 5, "ends"],
            HAS_HEADS,
            "its input past_sequence_length is not supported",
        ),
        (
            "MultiHeadAttention",
            [*"xkv", *[None] * 6, "ends"],
            HAS_HEADS,
            "its input cache_indirection is not supported",
        ),
        (
            "MultiHeadAttention",
            ["x", "cross_k", "cross_v"],
            HAS_HEADS | {"unidirectional": 1},
            "unidirectional needs as many new keys as queries",
        ),
        ("Attention", PROJECTION, HAS_HEADS | {"do_rotary": 1}, "do_rotary is 1"),
        (
            "Attention",
            PROJECTION,
            HAS_HEADS | {"past_present_share_buffer": 1},
            "past_present_share_buffer is 1",
        ),
        ("Attention", [*PROJECTION, None, None, None, "ends"], HAS_HEADS, "past_sequence_length"),
        (
            "Attention",
            [*PROJECTION, np.ones((2, 1, 8, 8), np.int32)],
            HAS_HEADS,
            "a mask of shape (2, 1, 8, 8) is not supported",
        ),
        ("Attention", PROJECTION, HAS_HEADS | {"qkv_hidden_sizes": [3, 3, 3]}, "the 72 columns"),
        ("RotaryEmbedding", [*"x", "ids", *["shared"] * 2], {"is_packed_batching": 1}, "is_packed"),
        (
            "RotaryEmbedding",
            [*"x", "ids", *["shared"] * 2],
            {"rotary_embedding_dim": 4},
            "num_heads",
        ),
        ("SkipLayerNormalization", [*"xk"], {}, "it lacks its input gamma"),
        ("SkipLayerNormalization", [*"xk", VECTOR], {"outputs": (0, 1)}, "output mean is not"),
        ("BiasGelu", ["x", np.float16(VECTOR)], {}, "its input B holds f16, but must hold f32"),
        (
            "FusedConv",
            ["past_k", normal(1, 3, 1, 1)],
            {"activation": "Mish"},
            "activation is 'Mish'",
        ),
        (
            "FusedConv",
            ["past_k", normal(1, 3, 1, 1)],
            {"activation": "Clip"},
            "2 activation_params",
        ),
        ("FusedMatMul", ["x", normal(WIDTH, 2)], {"transBatchA": 1}, "transBatchA needs inputs"),
        ("MoE", ["x"], {}, "one of ONNX Runtime's own"),
    ],
)
def test_refusals(tmp_path, kind, operands, attributes, message):
    net = make_net(tmp_path)
    net.show(kind, *operands, **attributes)
    assert message in net.refusal(SIZES["fixed"][0])


def test_they_are_listed():
    assert "com.microsoft.GroupQueryAttention" in ingot("operators", "--onnx").split()
