"""ONNX's operators on about 100,000 elements, in the shapes that are hard for them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

COUNT = 100_000
#: One long row, many short ones, and a square.
MATRICES = [(1, COUNT), (COUNT // 4, 4), (250, 400)]
IMAGE = (1, 16, 80, 80)
random = np.random.default_rng(0)


class Sample:
    def __init__(
        self, operator: str, *inputs: Any, outputs: int = 1, opset: int = 21, **attributes: Any
    ) -> None:
        self.operator, self.inputs, self.attributes = operator, inputs, attributes
        self.outputs, self.opset = outputs, opset

    @property
    def title(self) -> str:
        def describe(x: Any) -> str:
            is_array = isinstance(x, np.ndarray)
            return f"{x.dtype.str[1:]}:{'x'.join(map(str, x.shape))}" if is_array else str(x)

        settings = [f"{name}={value}" for name, value in self.attributes.items()]
        return " ".join([self.operator, *map(describe, self.inputs), *settings])


def reals(*shape: int, least: float = -3, most: float = 3) -> NDArray[Any]:
    return random.uniform(least, most, shape or COUNT).astype(np.float32)


def integers(limit: int, *shape: int, dtype: str = "i8", least: int = 0) -> NDArray[Any]:
    return random.integers(least, limit, shape or COUNT).astype(dtype)


def elementwise() -> Iterator[Sample]:
    functions = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
        IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
        Softplus Softsign Tan Tanh ThresholdedRelu Identity"""
    yield from (Sample(name, reals()) for name in functions.split())
    yield from (Sample(name, reals(least=-1, most=1)) for name in ["Acos", "Asin", "Atanh"])
    yield from (Sample(name, reals(least=1)) for name in ["Acosh", "Log", "Sqrt"])
    yield from (Sample(name, reals().astype("f8")) for name in ["Exp", "Sigmoid", "Sin", "Tanh"])
    yield Sample("Gelu", reals(), approximate="tanh")
    for name in ["Add", "Div", "Equal", "Less", "Max", "Mul"]:
        yield Sample(name, reals(), reals())
        yield Sample(name, integers(1000), integers(1000, least=1))
    yield from (Sample(name, reals(), reals(), reals()) for name in ["Mean", "Min", "Sum"])
    yield from (Sample("Pow", reals(least=0), y) for y in [reals(), 2.0, 3.0, 0.5, 1.7])
    yield from (Sample("Pow", integers(9), y) for y in [integers(9), 2])
    yield Sample("Mod", reals(), reals(), fmod=1)
    yield from (Sample("Mod", integers(1000), integers(9, least=1), fmod=fmod) for fmod in (0, 1))
    for dtype in ["u1", "u4"]:
        pair = integers(200, dtype=dtype), integers(8, dtype=dtype)
        yield from (Sample("BitShift", *pair, direction=way) for way in ["LEFT", "RIGHT"])
        yield from (Sample(name, *pair) for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"])
    yield from (Sample(name, reals() > 0, reals() > 0) for name in ["And", "Or", "Xor"])
    yield Sample("Not", reals() > 0)
    yield Sample("Where", reals() > 0, reals(), reals())
    yield Sample("PRelu", reals(*IMAGE), reals(16, 1, 1))
    yield Sample("Clip", reals(), -1.0, 1.0)
    yield from (Sample("Cast", reals(), to=to) for to in [3, 6, 7, 9, 10, 11])
    yield Sample("Cast", integers(1000), to=1)
    yield Sample("QuantizeLinear", reals(), 0.25)
    yield Sample("DequantizeLinear", integers(200, dtype="u1"), 0.25)
    yield Sample("DynamicQuantizeLinear", reals(), outputs=3)


def along_axes() -> Iterator[Sample]:
    for shape in MATRICES:
        for axis in [1] if shape[0] == 1 else [0, 1]:
            for name in ["ArgMax", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax"]:
                yield Sample(name, reals(*shape), axis=axis)
            for kind in ["L2", "LogSumExp", "Max", "Mean", "Prod", "Sum"]:
                yield Sample(f"Reduce{kind}", reals(*shape, least=0.99, most=1.01), [axis])
            yield Sample("CumSum", reals(*shape), axis)
            for count in sorted({1, min(5, shape[axis]), shape[axis] // 10 or 1, shape[axis]}):
                keys = random.permutation(COUNT).reshape(shape).astype(np.float32)
                yield Sample("TopK", keys, [count], axis=axis, outputs=2)
        yield Sample("LayerNormalization", reals(*shape), reals(shape[1]))


def indexing() -> Iterator[Sample]:
    for shape in [(COUNT,), (250, 400)]:
        for axis in range(len(shape)):
            data, order = reals(*shape), reals(*shape).argsort(axis)
            yield Sample("Gather", data, integers(shape[axis], shape[axis]), axis=axis)
            yield Sample("GatherElements", data, order, axis=axis)
            for reduction in ["none", "add", "max"]:
                yield Sample("ScatterElements", data, order, data, axis=axis, reduction=reduction)
        rows = random.permutation(shape[0])[:, None]
        yield Sample("GatherND", data, rows)
        yield Sample("ScatterND", data, rows, data)
        yield Sample("ScatterND", data, rows[:5], data[:5])
    yield Sample("ScatterElements", reals(), integers(COUNT, 5), reals(5))
    yield Sample("ScatterElements", integers(9), integers(COUNT), integers(9), reduction="add")
    yield Sample(
        "TensorScatter", reals(1, 4, 400, 64), reals(1, 4, 1, 64), integers(9, 1), opset=24
    )
    yield Sample("OneHot", integers(100, 1000), 100, [0.0, 1.0])
    yield Sample("ReverseSequence", reals(50, 20, 100), integers(50, 20, least=1))
    yield Sample("Trilu", reals(250, 400))
    for name in ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]:
        yield Sample(name, reals(100, 1000), integers(1000, 100))


def views() -> Iterator[Sample]:
    yield from (Sample("Transpose", reals(*shape)) for shape in MATRICES[1:])
    yield from (Sample("Transpose", reals(*IMAGE), perm=p) for p in [[0, 2, 3, 1], [0, 2, 1, 3]])
    yield Sample("Reshape", reals(), [250, 400])
    yield Sample("Expand", reals(250, 1), [250, 400])
    yield Sample("Tile", reals(50, 100), [5, 4])
    for count, shape in [(2, (250, 200)), (4, (25_000, 1)), (100, (250, 4))]:
        yield Sample("Concat", *(reals(*shape) for _ in range(count)), axis=1)
    yield Sample("Split", reals(250, 400), axis=1, num_outputs=4, outputs=4)
    yield from (Sample("Slice", reals(250, 400), [1], [400], [1], [step]) for step in (1, 2))
    yield Sample("Slice", reals(250, 400), [-1], [-999], [1], [-1])
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield Sample("Pad", reals(*IMAGE), [0, 0, 2, 2] * 2, mode=mode)
    yield from (
        Sample(name, reals(*IMAGE), blocksize=2) for name in ["DepthToSpace", "SpaceToDepth"]
    )


def layers() -> Iterator[Sample]:
    x, channels = reals(*IMAGE), reals(16, least=1)
    for name in ["AveragePool", "LpPool", "MaxPool"]:
        yield Sample(name, x, kernel_shape=[3, 3], pads=[1] * 4)
        yield Sample(name, x, kernel_shape=[2, 2], strides=[2, 2])
        yield Sample(f"Global{name}", x)
    yield Sample("MaxPool", x, kernel_shape=[3, 3], outputs=2)
    places = random.permutation(4 * x.size)[: x.size].reshape(IMAGE)
    yield Sample("MaxUnpool", x, places, kernel_shape=[2, 2], strides=[2, 2])
    yield Sample("LRN", x, size=5)
    yield Sample("BatchNormalization", x, *[channels] * 4)
    yield Sample("InstanceNormalization", x, channels, channels)
    yield Sample("GroupNormalization", x, channels, channels, num_groups=4)
    yield Sample("MeanVarianceNormalization", x)
    yield Sample("RMSNormalization", reals(250, 400), reals(400), opset=23)
    for mode in ["nearest", "linear", "cubic"]:
        yield from (Sample("Resize", x, None, [1, 1, by, by], mode=mode) for by in (2.0, 0.5))
        yield Sample("GridSample", x, reals(1, 80, 80, 2, least=-1, most=1), mode=mode)
    yield Sample("AffineGrid", reals(2, 2, 3), [2, 1, 160, 160])
    yield Sample("Col2Im", reals(1, 16 * 9, 26 * 26), [28, 28], [3, 3])
    yield Sample("Conv", x, reals(16, 16, 3, 3))
    yield Sample("Conv", x, reals(16, 1, 3, 3), group=16)
    yield Sample("ConvTranspose", x, reals(16, 16, 2, 2), strides=[2, 2])
    yield Sample("MatMul", reals(250, 400), reals(400, 250))
    yield Sample("MatMul", reals(250, 400), reals(400))
    yield Sample("MatMul", integers(9, 250, 400), integers(9, 400, 25))
    yield Sample("Gemm", reals(1, 400), reals(250, 400), transB=1)
    yield Sample("Einsum", reals(10, 100, 100), reals(10, 100, 100), equation="bij,bkj->bik")
    yield Sample("Attention", *[reals(1, 4, 400, 64)] * 3, opset=23)
    yield Sample("RotaryEmbedding", reals(1, 4, 400, 64), *[reals(1, 400, 32)] * 2, opset=23)
    for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)]:
        weights = [reals(1, gates * 64, width) / 99 for width in (256, 64)]
        yield Sample(name, reals(25, 16, 256), *weights, hidden_size=64)
    yield from (Sample("DFT", reals(COUNT // n, n, 1)) for n in (64, 400, 1024, 4096))
    yield Sample("STFT", reals(1, COUNT, 1), 256, reals(512))


def list_samples() -> list[Sample]:
    return [*elementwise(), *along_axes(), *indexing(), *views(), *layers()]
