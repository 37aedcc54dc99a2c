"""The recipes for the layers of networks: products, windows, norms, sequences and quantisation."""

import math

import numpy as np

from tests.random_onnx.recipes import recipe, with_size


def product_shapes(d):
    *batch, rows, depth, columns = d.shape(3, 5)
    left, right = [*d.stretchable(batch), rows, depth], [*d.stretchable(batch), depth, columns]
    return (left if d.chance(0.9) else [depth]), (right if d.chance(0.9) else [depth])


@recipe("MatMul MatMulInteger")
def matmul(d):
    for name, shape in zip("AB", product_shapes(d), strict=True):
        d.data(name, shape)
    d.maybe_data("a_zero_point", [])
    d.maybe_data("b_zero_point", d.pick([], shape[-1:]))


@recipe("Gemm")
def gemm(d):
    rows, depth, columns = d.shape(3, 3)
    flips = {"transA": d.between(0, 1), "transB": d.between(0, 1)}
    for name, shape in [("A", [rows, depth]), ("B", [depth, columns])]:
        d.data(name, shape[::-1] if flips[f"trans{name}"] else shape)
    d.set(**flips)
    (d.data if d.opset < 11 else d.maybe_data)("C", d.stretchable([rows, columns]))


@recipe("Einsum")
def einsum(d):
    sizes = dict(zip("ijkl.", d.shape(5, 5), strict=True))
    terms = ["".join(d.random.choices("ijkl", k=d.between(1, 3))) for _ in range(d.between(1, 3))]
    dots = "." * d.chance(0.2)
    for term in terms:
        d.data(0, [sizes[letter] for letter in dots + term])
    kept = [letter for letter in sorted(set("".join(terms))) if d.chance()]
    d.random.shuffle(kept)
    result = f"->{dots * 3}{''.join(kept)}" if d.chance(0.8) else ""
    d.set(equation=",".join(dots * 3 + term for term in terms) + result)


def image(d, channels=None):
    spatial = [d.pick(1, 2, 3, 4, 5, 7, 8, 11) for _ in range(d.pick(1, 2, 2, 2, 3))]
    return [d.pick(1, 1, 1, 2, 2, 3, 0), channels or d.pick(1, 2, 3, 17), *spatial]


def windows(d, rank):
    """The kernel's shape."""
    kernel = [d.between(1, 4) for _ in range(rank)]
    d.maybe(strides=[d.between(1, 3) for _ in kernel])
    d.maybe(dilations=[d.pick(1, 1, 2) for _ in kernel])
    if d.chance(0.3):
        d.set(auto_pad=d.pick("VALID", "SAME_UPPER", "SAME_LOWER", "NOTSET"))
    else:
        d.maybe(pads=[d.between(0, taps - 1) for taps in kernel * 2])
    return kernel


def quantisation(d, **shapes):
    """Scales and zero points by the names of their tensors."""
    for name, shape in shapes.items():
        if d.has(f"{name}_scale"):
            d.tensor(f"{name}_scale", d.numbers.uniform(0.05, 2, shape) * (1 + 9 * (name == "y")))
        if (zero := d.formals.get(f"{name}_zero_point")) and (
            zero.option.name == "Single" or d.chance()
        ):
            d.data(zero.name, shape)


@recipe("Conv ConvInteger ConvTranspose QLinearConv")
def convolution(d):
    groups, each, features = d.pick(1, 1, 2, 5), d.pick(1, 2, 3, 16), d.pick(1, 2, 5, 16)
    shape = d.data(0, image(d, groups * each)).shape
    kernel = windows(d, len(shape) - 2)
    is_transposed = d.has("output_padding")
    sides = [groups * each, features] if is_transposed else [groups * features, each]
    weight = d.data("W" if d.has("W") else "w", [*sides, *kernel])
    # Whether an infinite weight meets a zero beyond the input is left open.
    if is_transposed:
        weight[~np.isfinite(weight)] = 0
    # The standard lets a sum of integers overflow, or not.
    d.maybe_data("B", [groups * features], "mild" if d.has("w") else None)
    d.set(group=groups)
    d.maybe(kernel_shape=kernel)
    strides = d.attributes.get("strides", [1] * len(kernel))
    d.maybe(output_padding=[d.between(0, stride - 1) for stride in strides])
    if d.chance(0.2):
        d.set(output_shape=[size * stride for size, stride in zip(shape[2:], strides, strict=True)])
    quantisation(d, x=[], w=d.pick([], sides[:1]), y=[])


@recipe("QLinearMatMul")
def quantised_matmul(d):
    for name, shape in zip("ab", product_shapes(d), strict=True):
        d.data(name, shape)
    quantisation(d, a=[], b=d.pick([], shape[-1:]), y=[])


@recipe("QuantizeLinear DequantizeLinear")
def quantize(d):
    x = d.data(0, d.shape(1))
    # The standard leaves open what NaN becomes.
    x[x != x] = 0
    axis, block = d.axis(x.ndim), d.between(1, 4)
    shape = [x.shape[axis]] if d.has("axis") and d.chance() else []
    if d.has("block_size") and d.chance(0.3):
        shape = with_size(x.shape, axis, math.ceil(x.shape[axis] / block))
        d.set(block_size=block)
    d.set(axis=axis)
    quantisation(d, x=shape, y=shape)


@recipe("AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LRN LpPool MaxPool")
def pooling(d):
    d.set(kernel_shape=windows(d, d.data(0, image(d)).ndim - 2), size=d.pick(1, 3, 5))


@recipe("MaxUnpool")
def max_unpool(d):
    x = d.data(0, image(d))
    kernel, strides = ([d.between(1, 3) for _ in x.shape[2:]] for _ in range(2))
    sizes = zip(x.shape[2:], strides, kernel, strict=True)
    shape = [*x.shape[:2], *((size - 1) * stride + taps for size, stride, taps in sizes)]
    if d.chance():
        d.set(output_shape=(shape := [*shape[:2], *(n + d.between(0, 1) for n in shape[2:])]))
    d.tensor(1, d.numbers.choice(math.prod(shape), x.shape, replace=False))
    d.set(kernel_shape=kernel, strides=strides)


@recipe("Col2Im")
def col2im(d):
    batch, channels, *size = image(d)
    kernel, ones = windows(d, len(size)), [1] * len(size)
    strides, dilations = (d.attributes.get(name, ones) for name in ["strides", "dilations"])
    padded = size + np.reshape(d.attributes.get("pads", [0, 0] * len(size)), (2, -1)).sum(0)
    counts = (padded - np.multiply(dilations, np.subtract(kernel, 1)) - 1) // strides + 1
    d.data(0, [batch, channels * math.prod(kernel), counts.clip(0).prod()])
    d.set(image_shape=size, block_shape=kernel)


@recipe("Resize Upsample")
def resize(d):
    shape = d.data(0, image(d)[:5]).shape
    axes = list(range(len(shape)))
    if d.has("axes") and d.chance(0.3):
        d.set(axes=(axes := d.random.sample(axes[2:], d.between(1, len(axes) - 2))))
    factors = [1, 1.5, 2, 3, 1.7] + [0.5, 0.6, 0.34] * (d.schema.name == "Resize")
    if d.has("sizes") and d.chance():
        d.set(sizes=[shape[axis] if axis < 2 else d.between(1, 12) for axis in axes])
        if d.opset < 13:
            d.set(scales=[])
    else:
        d.set(scales=[1.0 if axis < 2 else float(d.pick(*factors)) for axis in axes])
    starts = [0 if axis < 2 else d.pick(0, 0.2, -0.3) for axis in axes]
    d.set(roi=starts + [1 if axis < 2 else d.pick(1, 0.7, 1.2) for axis in axes])
    d.set(mode=d.pick("nearest", "linear", "cubic" if d.opset >= 11 else "linear"))


@recipe("GridSample")
def grid_sample(d):
    shape = d.data(0, image(d)).shape
    spatial = [d.between(1, 5) for _ in shape[2:]]
    d.tensor(1, d.numbers.normal(0, d.pick(0.5, 1, 5), [shape[0], *spatial, len(spatial)]))
    d.maybe(mode="bi" * (d.opset < 20) + d.pick("linear", "cubic") if d.chance(0.7) else "nearest")


@recipe("AffineGrid")
def affine_grid(d):
    size = [d.pick(1, 1, 2), 3, *(d.between(1, 6) for _ in range(d.between(2, 3)))]
    d.data(0, [size[0], len(size) - 2, len(size) - 1])
    d.set(size=size)


@recipe("BatchNormalization GroupNormalization InstanceNormalization")
def channel_norm(d):
    groups = d.between(1, 3)
    channels = d.data(0, image(d, groups * d.between(1, 4))).shape[1]
    d.set(num_groups=groups)
    for formal in d.schema.inputs[1:]:
        values = d.data(formal.name, [groups if d.has("num_groups") and d.opset < 21 else channels])
        if formal.name.endswith("var"):
            np.abs(values, out=values)
    d.maybe(training_mode=1)
    d.output_count = 3 if "training_mode" in d.attributes else 1


@recipe("LayerNormalization RMSNormalization")
def layer_norm(d):
    shape = d.data(0, d.shape(1)).shape
    d.set(axis=(axis := d.axis(len(shape))))
    d.data(1, d.stretchable(shape[axis:]))
    d.maybe_data(2, d.stretchable(shape[axis:]))


@recipe("GRU LSTM RNN")
def recurrent(d):
    steps, batch, width, hidden = (d.between(1, 5) for _ in range(4))
    direction, layout = (
        d.pick("forward", "reverse", "bidirectional"),
        d.has("layout") and d.chance(),
    )
    ways, units = (
        1 + (direction == "bidirectional"),
        hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[d.schema.name],
    )
    d.data("X", [batch, steps, width] if layout else [steps, batch, width], "mild")
    d.tensor("W", d.numbers.normal(0, 0.4, [ways, units, width]))
    d.tensor("R", d.numbers.normal(0, 0.4, [ways, units, hidden]))
    d.maybe_data("B", [ways, 2 * units])
    d.maybe_data("P", [ways, 3 * hidden], "mild")
    for name in ["initial_h", "initial_c"]:
        d.maybe_data(name, [batch, ways, hidden] if layout else [ways, batch, hidden], "mild")
    if d.chance(0.3):
        d.tensor("sequence_lens", d.numbers.integers(0, steps + 1, batch))
    d.set(direction=direction, hidden_size=hidden, layout=int(layout))


@recipe("Attention")
def attention(d):
    batch, shared, copies = d.pick(1, 2), d.pick(1, 2), d.pick(1, 1, 3)
    queries, keys, width, out = (d.pick(1, 2, 5, 8, 17) for _ in range(4))
    is_flat, heads = d.chance(0.3), shared * copies
    for name, count, length, size in [
        ("Q", heads, queries, width),
        ("K", shared, keys, width),
        ("V", shared, keys, out),
    ]:
        d.data(
            name, [batch, length, count * size] if is_flat else [batch, count, length, size], "mild"
        )
    if is_flat:
        d.set(q_num_heads=heads, kv_num_heads=shared)
    d.output_count = 1
    if past := d.pick(0, 0, 3):
        d.data("past_key", [batch, shared, past, width], "mild")
        d.data("past_value", [batch, shared, past, out], "mild")
        d.output_count = d.pick(3, 4)
    elif d.chance(0.3):
        d.tensor("nonpad_kv_seqlen", d.numbers.integers(0, keys + 1, batch))
    d.types["U"] = d.pick(d.type_of("Q"), np.dtype(bool))
    mask = d.stretchable([batch, heads, queries, keys + past])
    d.maybe_data("attn_mask", mask, d.pick("mild", "masked"))


@recipe("RotaryEmbedding")
def rotary_embedding(d):
    batch, heads, length, pairs = (d.between(1, 4) for _ in range(4))
    is_flat, turned = d.chance(), d.between(1, pairs)
    d.data(0, [batch, length, heads * 2 * pairs] if is_flat else [batch, heads, length, 2 * pairs])
    d.set(num_heads=heads * is_flat, rotary_embedding_dim=2 * turned)
    if has_positions := d.chance():
        d.tensor("position_ids", d.numbers.integers(0, 9, [batch, length]))
    for table in (1, 2):
        d.data(table, [9, turned] if has_positions else [batch, length, turned], "mild")


@recipe("DFT")
def dft(d):
    shape = d.data(0, [*d.shape(2, 3), d.between(1, 2)], "mild").shape
    d.set(axis=d.between(1, len(shape) - 2))
    d.maybe(dft_length=d.between(1, 20))


@recipe("STFT")
def stft(d):
    length = d.between(1, 16)
    d.data(0, [d.between(1, 2), length + d.between(0, 30), *d.pick([], [1], [1], [2])], "mild")
    d.set(frame_step=d.between(1, 8))
    if d.maybe_data("window", [length], "mild") is None or d.chance():
        d.set(frame_length=length)
