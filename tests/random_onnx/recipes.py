"""What a schema does not say: how the shapes and settings of an operator must fit together."""

import math

import numpy as np
import onnx

RECIPES = {}


def recipe(names):
    return lambda function: RECIPES.update(dict.fromkeys(names.split(), function)) or function


def with_size(shape, axis, size):
    changed = list(shape)
    changed[axis] = size
    return changed


@recipe("""Abs Acos Acosh Add And Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
    Ceil Celu Cos Cosh Div DynamicQuantizeLinear Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual
    HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod
    Mul Neg Not Or PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Size Softplus
    Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor""")
def elementwise(d):
    shape = d.shape()
    for formal in d.schema.inputs:
        for _ in range(d.between(1, 3) if formal.option.name == "Variadic" else 1):
            x = d.data(formal.name, d.stretchable(shape) if d.inputs else shape)
    # An infinite range has no zero point.
    if d.schema.name == "DynamicQuantizeLinear":
        np.nan_to_num(x, copy=False, posinf=1e30, neginf=-1e30)
    # Both oracles shrink an integer as a float.
    if d.schema.name == "Shrink" and x.dtype.kind != "f" and x.itemsize > 2:
        np.fmod(x, 2**20, out=x)


@recipe("Pow")
def power(d):
    elementwise(d)
    # The standard leaves open what an integer becomes where its power is no number, or too large.
    if (base := d.inputs["X"][0]).dtype.kind != "f" and d.type_of("Y").kind == "f":
        d.tensor("X", np.abs(base % 9) + 1)
        d.tensor("Y", np.nan_to_num(d.inputs["Y"][0]).clip(-9, 9))
    elif base.dtype.kind != "f":
        d.tensor(
            "Y",
            d.inputs["Y"][0]
            % (
                8
                * base.itemsize
                // (int(np.abs(base.astype("f8")).max(initial=1)).bit_length() + 1)
                + 1
            ),
        )


@recipe("BitShift")
def bit_shift(d):
    x = d.data(0, d.shape())
    d.tensor(1, d.numbers.integers(0, 8 * x.itemsize + 2, d.stretchable(x.shape)))
    d.set(direction=d.pick("LEFT", "RIGHT"))


@recipe("Cast CastLike")
def cast(d):
    x, to = d.data(0, d.shape()), d.any_type()
    d.set(to=to)
    target = onnx.helper.tensor_dtype_to_np_dtype(to) if d.has("to") else d.data(1, []).dtype
    # The standard leaves open what a float becomes that the integer cannot hold.
    if x.dtype.kind == "f" and target.kind in "iu":
        limits = np.iinfo(target)
        x[~((x.astype("f8") >= limits.min) & (x.astype("f8") < limits.max))] = 1


@recipe("Clip")
def clip(d):
    d.data(0, d.shape())
    for name in ["min", "max"]:
        if name in d.formals:
            d.maybe_data(name, [])


@recipe("Dropout")
def dropout(d):
    d.data(0, d.shape())
    d.output_count = d.output_count if d.opset >= 12 else 1


@recipe("ArgMax ArgMin Flatten Hardmax LogSoftmax LpNormalization Softmax")
def along_an_axis(d):
    rank = d.data(0, d.shape(1)).ndim
    (d.set if rank == 1 and d.opset < 13 else d.maybe)(axis=d.axis(rank))


@recipe("CumSum CumProd")
def cumulative(d):
    d.set(axis=d.axis(d.data(0, d.shape(1)).ndim))


@recipe("""MeanVarianceNormalization ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare""")
def reduction(d):
    x = d.data(0, d.shape())
    # Both oracles take the mean of integers in float64.
    if x.dtype == np.int64 and d.schema.name == "ReduceMean":
        np.fmod(x, 2**40, out=x)
    # In both, this one's epsilon is 0 as a float16.
    if x.dtype == np.float16 and d.schema.name == "MeanVarianceNormalization":
        raise ValueError
    if d.chance(0.8):
        d.set(axes=d.axes(x.ndim))


@recipe("TopK")
def top_k(d):
    x = d.data(0, d.shape(1))
    count = d.between(0, x.shape[axis := d.axis(x.ndim)])
    d.set(axis=axis, k=count, K=[count])


# Shapes and views.


@recipe("Shape")
def shape_of(d):
    d.data(0, d.shape())
    d.maybe(start=d.between(-5, 5), end=d.between(-5, 5))


@recipe("Reshape")
def reshape(d):
    shape = list(d.data(0, d.shape()).shape)
    cut = d.between(0, len(shape))
    merged = [*shape[:cut], math.prod(shape[cut:])]
    wanted = d.pick(merged, merged[::-1], [1, *shape], [0, -1], [-1, *merged[1:]])
    d.set(shape=wanted)


@recipe("Squeeze")
def squeeze(d):
    shape = d.data(0, d.shape(1)).shape
    d.maybe(axes=[axis for axis in d.axes(len(shape), 1) if shape[axis] == 1])


@recipe("Unsqueeze")
def unsqueeze(d):
    d.set(axes=d.axes(d.data(0, d.shape()).ndim + 2, 2)[:2])


@recipe("Transpose")
def transpose(d):
    rank = d.data(0, d.shape(1, 5)).ndim
    d.maybe(perm=d.random.sample(range(rank), rank))


@recipe("Expand")
def expand(d):
    shape = d.shape()
    d.data(0, d.stretchable(shape))
    d.set(shape=d.stretchable(shape))


@recipe("Tile")
def tile(d):
    d.set(repeats=[d.pick(0, 1, 1, 1, 2, 2, 3) for _ in d.data(0, d.shape(0, 3)).shape])


@recipe("DepthToSpace SpaceToDepth")
def blocks(d):
    side, (batch, channels, height, width) = d.between(1, 3), d.shape(4, 4)
    deep = [batch, channels * side**2, height, width]
    wide = [batch, channels, height * side, width * side]
    d.data(0, deep if d.schema.name == "DepthToSpace" else wide)
    d.set(blocksize=side)
    d.maybe(mode=d.pick("DCR", "CRD"))


@recipe("Concat")
def concat(d):
    shape = d.shape(1, 3)
    d.set(axis=(axis := d.axis(len(shape))))
    for _ in range(d.pick(1, 2, 2, 3, 20)):
        d.data(0, with_size(shape, axis, d.size()))


@recipe("Split")
def split(d):
    x = d.data(0, d.shape(1))
    size, d.output_count = x.shape[axis := d.axis(x.ndim)], d.between(1, 4)
    cuts = sorted(d.between(0, size) for _ in range(d.output_count - 1))
    d.set(axis=axis)
    if d.chance():
        d.set(split=np.diff([0, *cuts, size]).tolist())
    else:
        d.set(num_outputs=d.output_count)


@recipe("Slice")
def slice_(d):
    axes = d.axes(d.data(0, d.shape(1)).ndim, 1)
    far = np.iinfo(d.type_of("starts") if "starts" in d.formals else np.int64)

    def bounds():
        return [d.pick(d.between(-9, 9), d.between(-3, 3), far.min, far.max) for _ in axes]

    d.set(starts=bounds(), ends=bounds(), axes=axes)
    d.maybe(steps=[d.pick(1, 2, 3, -1, -2, far.max) for _ in axes])


@recipe("Pad")
def pad(d):
    rank = d.data(0, d.shape(1, 3)).ndim
    if d.has("axes") and d.chance():
        d.set(axes=(axes := d.axes(rank, 1)))
        rank = len(axes)
    d.set(pads=[d.pick(0, 0, 1, 2, 4, -1) for _ in range(2 * rank)])
    d.maybe(mode=d.pick("constant", "edge", "reflect", "wrap" if d.opset >= 19 else "edge"))
    d.maybe_data("constant_value", [])


@recipe("CenterCropPad")
def center_crop_pad(d):
    axes = d.axes(d.data(0, d.shape(1, 3)).ndim, 1)
    d.set(axes=axes, shape=[d.size() for _ in axes])


@recipe("Trilu")
def trilu(d):
    d.data(0, d.shape(2))
    d.maybe_data("k", [])


@recipe("ReverseSequence")
def reverse_sequence(d):
    shape, time = d.data(0, d.shape(2)).shape, d.between(0, 1)
    d.tensor(1, d.numbers.integers(0, shape[time] + 1, shape[1 - time]))
    d.set(time_axis=time, batch_axis=1 - time)


# Sources.


@recipe("ConstantOfShape")
def constant_of_shape(d):
    d.set(input=d.shape())
    value = np.array([d.pick(0, 1, -3, 2**62 + 1)]).astype(d.pick("f4", "f8", "i8", "i4", "?"))
    d.maybe(value=onnx.numpy_helper.from_array(value))


@recipe("EyeLike")
def eye_like(d):
    d.data(0, d.shape(2, 2))
    d.maybe(k=d.between(-4, 4), dtype=d.any_type())


@recipe("Range")
def range_(d):
    start = d.data("start", [], d.pick("mild", "wide")).item()
    delta = d.pick(1, 2, 7, -1, -3) * (0.3 if isinstance(start, float) and d.chance() else 1)
    limit = start + delta * d.between(-1, 20) + d.between(-1, 1)
    d.set(start=start, limit=limit, delta=delta)


@recipe("OneHot")
def one_hot(d):
    depth, shape = d.between(1, 6), d.shape(0, 3)
    d.indices("indices", shape, depth)
    d.set(depth=depth)
    d.data("values", [2])
    d.maybe(axis=d.axis(len(shape) + 1))


@recipe("BlackmanWindow HammingWindow HannWindow")
def window(d):
    d.set(size=d.between(2, 40))
    d.maybe(output_datatype=d.pick(onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE))


# Indices.


@recipe("Gather")
def gather(d):
    x = d.data(0, d.shape(1, 3))
    d.set(axis=(axis := d.axis(x.ndim)))
    d.indices(1, d.shape(0, 2), x.shape[axis])


def choose_reduction(d):
    """Whether indices may repeat."""
    words = ["add", "mul"] + ["max", "min"] * (d.opset >= 18)
    d.maybe(reduction=d.pick(*words))
    return "reduction" in d.attributes or not d.has("updates")


@recipe("GatherElements Scatter ScatterElements")
def elements(d):
    x = d.data(0, d.shape(1, 3))
    d.set(axis=(axis := d.axis(x.ndim)))
    shape = [d.pick(size, size, d.between(0, size)) for size in x.shape]
    if choose_reduction(d):
        d.indices(1, shape := with_size(shape, axis, d.size()), x.shape[axis])
    else:
        order = d.numbers.random(with_size(shape, axis, x.shape[axis])).argsort(axis)
        d.tensor(1, order.take(range(shape[axis]), axis))
    d.data("updates", shape)


@recipe("GatherND ScatterND")
def tuples(d):
    x = d.data(0, d.shape(1))
    batch = d.between(0, x.ndim - 1) if d.has("batch_dims") else 0
    picked = x.shape[batch : d.between(batch + 1, x.ndim)]
    shape = [*x.shape[:batch], *d.shape(0, 2)]
    chosen = d.numbers.choice(math.prod(picked), shape, replace=choose_reduction(d))
    d.tensor(1, np.stack(np.unravel_index(chosen, picked), -1) - np.array(picked) * d.chance(0.3))
    d.set(batch_dims=batch)
    d.data("updates", [*shape, *x.shape[batch + len(picked) :]])


@recipe("TensorScatter")
def tensor_scatter(d):
    shape = d.data(0, d.shape(3)).shape
    steps = d.between(0, shape[axis := d.between(1, len(shape) - 1)])
    d.data(1, with_size(shape, axis, steps))
    wraps = d.chance()
    d.tensor(2, d.numbers.integers(0, 40 if wraps else shape[axis] - steps + 1, shape[0]))
    d.set(axis=axis, mode="circular" if wraps else "linear")


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    batch, classes, *rest = d.data(0, d.shape(2)).shape
    labels = d.numbers.integers(0, classes, [batch, *rest])
    if d.chance():
        d.set(ignore_index=(ignored := d.pick(0, -100, classes + 3)))
        labels = np.where(d.numbers.random(labels.shape) < 0.3, ignored, labels)
    d.tensor(1, labels)
    d.maybe_data(2, [classes])
    d.maybe(reduction=d.pick("none", "sum", "mean"))
