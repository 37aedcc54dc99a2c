"""ONNX Runtime's GroupQueryAttention, and the rotary embeddings."""

import numpy as np
import pytest

import ingot as runtime
from tests.e2e.onnx_models.nodes import Nodes
from tests.e2e.support import inspect, normal

HEADS, GROUPS, WIDTH = 4, 2, 32
RANGES = "--dim=batch=1..3 --dim=fresh=1..9 --dim=past=0..20"


def tables(pairs, rows=32):
    angles = normal(rows, pairs) * 2
    return np.cos(angles), np.sin(angles)


class Decoder(Nodes):
    """The total length is the width of a mask, as in the files of ONNX Runtime's builder, unless
    it is `data`."""

    def __init__(self, folder, dtype=np.float32, total="mask"):
        super().__init__(folder, dtype)
        self.input("q", "batch", "fresh", HEADS * WIDTH)
        for name in "kv":
            self.input(name, "batch", "fresh", GROUPS * WIDTH)
            self.input(f"past_{name}", "batch", GROUPS, "past", WIDTH)
        self.input("last", "batch", dtype=np.int32)
        if total == "data":
            self.total = self.input("length", dtype=np.int32)
        else:
            shape = self.inner("Shape", self.input("mask", "batch", "total", dtype=np.int64))
            self.total = self.inner("Cast", self.inner("Gather", shape, np.int64(1)), to=6)

    def attend(self, *rest, qkv="qkv", past=("past_k", "past_v"), **attributes):
        attributes = {"num_heads": HEADS, "kv_num_heads": GROUPS, "outputs": (0, 1, 2)} | attributes
        return self.show(
            "GroupQueryAttention", *qkv, *past, "last", self.total, *rest, **attributes
        )


def step(fresh, past, lengths):
    batch, total = len(lengths), max(lengths)
    return {
        "q": normal(batch, fresh, HEADS * WIDTH),
        "k": normal(batch, fresh, GROUPS * WIDTH, seed=1),
        "v": normal(batch, fresh, GROUPS * WIDTH, seed=2),
        "past_k": normal(batch, GROUPS, past, WIDTH, seed=3),
        "past_v": normal(batch, GROUPS, past, WIDTH, seed=4),
        "last": np.int32(lengths) - 1,
        "length": np.int32(total),
        "mask": np.ones((batch, total), np.int64),
        "places": np.arange(3, 3 + batch * fresh).reshape(batch, fresh)[::-1].copy(),
        "bias": normal(batch, 1, fresh, total),
    }


GROWING = [step(5, 0, [5]), step(1, 5, [6]), step(4, 6, [10]), step(1, 7, [8, 3, 6])]
WITH_CAPACITY = [step(9, 16, [9, 9]), step(1, 16, [16, 2]), step(3, 16, [7])]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_builders_form(tmp_path, dtype):
    net = Decoder(tmp_path, dtype)
    packed = net.inner("Concat", *"qkv", axis=2)
    net.attend(*tables(WIDTH // 2), qkv=(packed, None, None), do_rotary=1)
    net.compare(f"{RANGES} --dim=total=1..24", GROWING + WITH_CAPACITY)


def test_attributes_and_optional_inputs(tmp_path):
    net = Decoder(tmp_path)
    places = net.input("places", "batch", "fresh", dtype=np.int64)
    bias = net.input("bias", "batch", 1, "fresh", "total")
    net.attend(*tables(8), do_rotary=1, rotary_interleaved=1, scale=0.3, local_window_size=3)
    net.attend(*tables(8), places, bias, do_rotary=1, softcap=1.5, scale=0.0)
    net.attend(None, None, None, None, normal(HEADS), smooth_softmax=1)
    net.attend(smooth_softmax=1, causal=0)
    net.compare(f"{RANGES} --dim=total=1..24", GROWING + WITH_CAPACITY)


def test_a_total_length_that_is_data(tmp_path):
    net = Decoder(tmp_path, total="data")
    net.attend(*tables(WIDTH // 2), do_rotary=1)
    growing = net.compare(RANGES, GROWING)
    with pytest.raises(runtime.Error, match="total_sequence_length must be"):
        growing.run(**{each.name: step(1, 16, [9])[each.name] for each in net.graph.input})


def test_a_fixed_capacity(tmp_path):
    net = Decoder(tmp_path, total="data")
    net.attend(*tables(WIDTH // 2, rows=12), do_rotary=1)
    model = net.compare(RANGES.replace("0..20", "16"), [step(9, 16, [9, 9]), step(1, 16, [12, 2])])
    for wrong, message in [
        (step(1, 16, [17]), "exceeds the cache's capacity of 16"),
        (step(1, 16, [13]), "outside the 12 rows of cos_cache"),
        (step(1, 16, [5, 0]), "seqlens_k does not suit"),
        (step(1, 16, [5]) | {"length": np.int32(4)}, "seqlens_k does not suit"),
    ]:
        with pytest.raises(runtime.Error, match=message):
            model.run(**{each.name: wrong[each.name] for each in net.graph.input})


def test_a_padded_first_prompt_with_fixed_sizes(tmp_path):
    net = Decoder(tmp_path, total="data")
    # What the padding gives means nothing.
    is_token = np.arange(6)[:, None] < np.reshape([6, 2], (2, 1, 1))
    for past in [("past_k", "past_v"), (None, None)]:
        y = net.attend(*tables(WIDTH // 2), past=past, do_rotary=1, local_window_size=2)[0]
        del net.graph.output[-3]
        net.show("Mul", y, is_token.astype(np.float32), domain="")
    net.compare("--dim=batch=2 --dim=fresh=6 --dim=past=0", [step(6, 0, [6, 2])])


def test_layers_share_their_positions_and_checks(tmp_path):
    def count_kernels(layers):
        net = Decoder(tmp_path)
        y, cosines, sines = "q", *map(net.name, tables(WIDTH // 2))
        for _ in range(layers):
            y = net.attend(cosines, sines, qkv=(y, "k", "v"), do_rotary=1, outputs=(0,))[0]
        return len(inspect(net.save(), *RANGES.split(), "--dim=total=1..24")["steps"])

    # These layers have one cache, so another only attends and merges its heads.
    assert count_kernels(3) - count_kernels(2) <= 2


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_rotary_embeddings(tmp_path, dtype):
    net = Nodes(tmp_path, dtype)
    flat, split = net.input("flat", "batch", "n", 36), net.input("split", "batch", 3, "n", 12)
    places = net.input("places", "batch", "n", dtype=np.int64)
    start = net.input("start", 1, dtype=np.int64)
    part = {"rotary_embedding_dim": 8, "num_heads": 3}
    net.show("RotaryEmbedding", flat, places, *tables(6), scale=2.0)
    net.show("RotaryEmbedding", flat, start, *tables(4), **part, interleaved=1)
    net.show("RotaryEmbedding", split, start, *tables(6))
    net.show("RotaryEmbedding", split, places, *tables(4), **part)
    net.show("RotaryEmbedding", flat, *tables(4), places, **part, domain="")
    runs = [
        {
            "flat": normal(batch, n, 36),
            "split": normal(batch, 3, n, 12),
            "places": np.arange(batch * n).reshape(batch, n) * 7 % 32,
            "start": np.int64([32 - n]),
        }
        for batch, n in [(1, 1), (2, 9), (1, 4)]
    ]
    net.compare("--dim=batch=1..2 --dim=n=1..9", runs)


@pytest.mark.parametrize(
    ("rest", "attributes", "message"),
    [
        *(
            ([None] * (5 + i) + [normal(1)], {}, f"its input {name} is not supported")
            for i, name in enumerate(
                ["k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"]
            )
        ),
        ([None] * 10 + [normal(1)], {}, "it has no input 17"),
        ([], {"outputs": (0, 3)}, "its output output_qk is not supported"),
        ([], {"qk_output": 1}, "qk_output is 1, but only 0 is supported"),
        ([], {"sliding_window_cache": 1}, "sliding_window_cache is 1"),
        ([], {"k_quant_type": "PER_TENSOR"}, "k_quant_type is PER_TENSOR, but only NONE"),
        ([], {"v_quant_type": "PER_CHANNEL"}, "v_quant_type is PER_CHANNEL"),
        ([], {"kv_cache_bit_width": 8}, "kv_cache_bit_width is 8"),
        ([], {"novelty": 1}, "it has no attribute 'novelty'"),
        ([], {"softcap": 2}, "its attribute softcap must be of type float"),
        ([], {"kv_num_heads": None}, "it lacks its attribute kv_num_heads"),
        ([], {"kv_num_heads": 3}, "kv_num_heads must divide num_heads"),
        ([], {"num_heads": 6}, "6 heads do not divide a width of 128"),
        ([], {"local_window_size": 0}, "local_window_size cannot be 0"),
        ([], {"local_window_size": 2, "causal": 0}, "local_window_size needs causal"),
        ([], {"do_rotary": 1}, "do_rotary needs cos_cache and sin_cache"),
        (tables(17), {"do_rotary": 1}, "17 pairs to rotate do not fit in a head of 32"),
        ([], {"qkv": ("q", "k", None)}, "both key and value"),
        ([], {"qkv": (None, "k", "v")}, "it lacks its input query"),
        ([], {"qkv": ("q", "k", "last")}, "its input value holds i32, but must hold floats"),
        ([], {"past": ("past_k", None)}, "both past_key and past_value"),
    ],
)
def test_refusals(tmp_path, rest, attributes, message):
    net = Decoder(tmp_path, total="data")
    net.attend(*rest, **attributes)
    assert message in net.refusal(RANGES)


@pytest.mark.parametrize(("total", "past"), [("mask", "0..20"), ("data", "0..20"), ("data", "16")])
def test_a_cache_that_is_state(tmp_path, total, past):
    def compile_in(folder, flags):
        folder.mkdir()
        net = Decoder(folder, total=total)
        y, *presents = net.attend(*tables(WIDTH // 2), do_rotary=1, local_window_size=4)
        flags += f" --dim=batch=1 --dim=fresh=1..9 --dim=past={past}"
        flags += " --dim=total=1..21" * (total == "mask")
        return net.compile(flags.format(*presents)), [each.name for each in net.graph.input], y

    plain, names, y = compile_in(tmp_path / "plain", "")
    kept, *_ = compile_in(tmp_path / "kept", "--state={}=past_k --state={}=past_v")
    empty = np.zeros((1, GROUPS, 16 if past == "16" else 0, WIDTH), np.float32)
    cache = {"past_k": empty, "past_v": empty}
    for fresh, length in [(5, 5), (1, 6), (4, 10), (1, 11)]:
        inputs = {name: step(fresh, 0, [length])[name] for name in names if name not in cache}
        want, cache["past_k"], cache["past_v"] = plain.run(**inputs, **cache).values()
        np.testing.assert_allclose(kept.run(**inputs)[y], want, rtol=0, atol=1e-5)
