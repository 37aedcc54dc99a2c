"""Gives MXNet the operators that Sockeye's transformers have in Python."""

import mxnet as mx
import numpy as np

BLOCKED = -99999999


def positional_encodings(length, depth):
    angles = np.outer(range(length), 1e-4 ** np.linspace(0, 1, depth // 2, endpoint=False))
    return np.c_[np.sin(angles), np.cos(angles)][None]


def auto_regressive_bias(length):
    return BLOCKED * (1 - np.tri(length))[None]


def variable_length_bias(lengths, max_length):
    return BLOCKED * (np.arange(max_length) >= lengths[:, None])


def register(function, arguments=()):
    class Operator(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            result = function(*(each.asnumpy() for each in in_data), **self.attributes)
            self.assign(out_data[0], req[0], mx.nd.array(result))

    class Properties(mx.operator.CustomOpProp):
        def __init__(self, **attributes):
            super().__init__()
            self.operator = Operator()
            self.operator.attributes = {key: int(text) for key, text in attributes.items()}

        def list_arguments(self):
            return list(arguments)

        def infer_shape(self, in_shape):
            return (
                in_shape,
                [function(*map(np.zeros, in_shape), **self.operator.attributes).shape],
                [],
            )

        def infer_type(self, in_type):
            return in_type, [np.float32], []

        def create_operator(self, ctx, in_shapes, in_dtypes):
            return self.operator

    mx.operator.register(function.__name__)(Properties)
    return function.__name__


NAMES = [
    register(positional_encodings),
    register(auto_regressive_bias),
    register(variable_length_bias, ["lengths"]),
]
