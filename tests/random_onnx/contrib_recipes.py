"""The recipes for ONNX Runtime's own operators. It is their only oracle, so their data is mild."""

from functools import cache

import numpy as np
from onnx.defs import OpSchema
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from tests.random_onnx.recipes import recipe

DOMAIN = "com.microsoft"


@cache
def find_contrib_schema(name):
    """ONNX Runtime's schema, as one of ONNX's."""
    own = next(s for s in get_all_operator_schema() if (s.domain, s.name) == (DOMAIN, name))

    def convert(formal):
        option = getattr(OpSchema.FormalParameterOption, formal.option.name)
        return OpSchema.FormalParameter(formal.name, formal.typeStr, param_option=option)

    return OpSchema(
        name,
        DOMAIN,
        1,
        inputs=list(map(convert, own.inputs)),
        outputs=list(map(convert, own.outputs)),
        type_constraints=[
            (c.type_param_str, c.allowed_type_strs, "") for c in own.type_constraints
        ],
        attributes=[
            OpSchema.Attribute(key, getattr(OpSchema.AttrType, a.type.name), required=a.required)
            for key, a in own.attributes.items()
        ],
    )


def mild(d, formal, shape, is_optional=False):
    if not is_optional or d.chance():
        return d.data(formal, shape, "mild")


@recipe(f"{DOMAIN}.SkipLayerNormalization {DOMAIN}.SkipSimplifiedLayerNormalization")
def skip_layer_norm(d):
    shape = [d.between(1, 3), d.between(1, 9), d.pick(5, 8, 35)]
    mild(d, "input", shape)
    mild(d, "skip", d.pick(shape, shape[1:]))
    for name in ["gamma", "beta", "bias"]:
        mild(d, name, shape[-1:], is_optional=name != "gamma")
    d.output_count = 1


@recipe(f"{DOMAIN}.MultiHeadAttention")
def multi_head_attention(d):
    batch, heads, past = d.pick(1, 2), d.pick(1, 3), d.pick(0, 0, 3)
    length, width = d.pick(1, 2, 5, 17), d.pick(1, 5, 8)
    for name in ["query", "key", "value"]:
        mild(d, name, [batch, length, heads * width])
    mild(d, "bias", [3 * heads * width], is_optional=True)
    mild(d, "attention_bias", [d.pick(1, batch), d.pick(1, heads), length, past + length], True)
    if d.chance():
        ends = d.numbers.integers(1, past + length + 1, batch)
        d.tensor("key_padding_mask", d.pick(ends, np.arange(past + length) < ends[:, None]))
    for name in ["past_key", "past_value"] if past else []:
        mild(d, name, [batch, heads, past, width])
    d.set(num_heads=heads, unidirectional=d.pick(0, 1))
    d.output_count = 3 if past else 1


@recipe(f"{DOMAIN}.GroupQueryAttention")
def group_query_attention(d):
    groups, width, fresh = d.pick(1, 2), d.pick(16, 32, 48), d.pick(1, 1, 2, 5, 17)
    heads, past = groups * d.pick(1, 3), d.pick(0, 3, 20)
    batch = d.pick(1, 2) if fresh == 1 or past == 0 else 1
    d.types["T_CACHE"] = d.type_of("query")
    counts = {"query": heads, "key": groups, "value": groups}
    for name, count in d.pick(counts, {"query": heads + 2 * groups}).items():
        mild(d, name, [batch, fresh, count * width])
    capacity = d.pick(past, past + fresh + 2)
    for name in ["past_key", "past_value"]:
        mild(d, name, [batch, groups, capacity, width])
    d.tensor("seqlens_k", [past + fresh - 1, past // 2 + fresh - 1][:batch])
    d.set(total_sequence_length=past + fresh, num_heads=heads, kv_num_heads=groups)
    if d.chance():
        angles = d.numbers.normal(0, 2, [40, d.pick(8, width // 2)])
        d.tensor("cos_cache", np.cos(angles))
        d.tensor("sin_cache", np.sin(angles))
        d.set(do_rotary=1, rotary_interleaved=d.pick(0, 1))
    mild(d, "attention_bias", [d.pick(1, batch), d.pick(1, heads), fresh, past + fresh], True)
    mild(d, "head_sink", [heads], is_optional=True)
    d.maybe(local_window_size=d.between(1, 6), smooth_softmax=1)
    d.output_count = 3
