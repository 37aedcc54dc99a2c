"""One node in the making. Its operator's schema says which types, inputs and attributes exist."""

import math

import numpy as np
import onnx
from onnx.defs import OpSchema

from tests.random_onnx.values import MOODS, MOST_ELEMENTS, SIZES, draw_array

NAMES = ["float16", "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
TYPES = {f"tensor({name})": np.dtype(name) for name in NAMES}
TYPES |= {"tensor(float)": np.dtype("f4"), "tensor(double)": np.dtype("f8")}
FLAGS = """align_corners allowzero antialias ceil_mode count_include_pad detect_negative
    detect_positive exclude_outside exclusive fmod input_forget interleaved inverse is_causal
    keepdims largest linear_before_reset noop_with_empty_axes onesided periodic reverse
    select_last_index storage_order upper"""
#: What an attribute may be, where a recipe leaves it open.
CHOICES = dict.fromkeys(FLAGS.split(), (0, 1)) | {
    "approximate": ["none", "tanh"],
    "coordinate_transformation_mode": [
        *["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"],
        *["asymmetric", "tf_crop_and_resize"],
    ],
    "clip": [0.25, 1.5],
    "cubic_coeff_a": [-0.5, -0.75],
    "epsilon": [1e-5, 1e-2, 0.5],
    "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
    "left_window_size": [-1, 0, 2],
    "nearest_mode": ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
    "p": [1, 2],
    "padding_mode": ["zeros", "border", "reflection"],
    "qk_matmul_output_mode": [0, 1, 2, 3],
    "right_window_size": [-1, 0, 2],
    "scale": [0.01, 0.25, 1.5],
}
REALS = [0.01, 0.25, 0.5, 1.0, 1.5, 3.0, -0.75]


class Draft:
    def __init__(self, random, schema, opset):
        self.random, self.schema, self.opset = random, schema, opset
        self.numbers = np.random.default_rng(random.getrandbits(64))
        self.mood = random.choice(MOODS)
        self.formals = {formal.name: formal for formal in schema.inputs}
        self.types = {}
        #: By formal name; a list, since the last input may be variadic.
        self.inputs = {}
        #: The inputs that decide shapes.
        self.literals = set()
        self.attributes = {}
        optional = OpSchema.FormalParameterOption.Optional
        required = sum(formal.option != optional for formal in schema.outputs)
        self.output_count = random.randint(max(required, 1), len(schema.outputs))

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, least, most):
        return self.random.randint(least, most)

    def size(self):
        return 0 if self.chance(0.025) else self.pick(*SIZES)

    def shape(self, least=0, most=4):
        shape = [self.size() for _ in range(self.between(least, most))]
        while math.prod(shape) > MOST_ELEMENTS:
            shape[shape.index(max(shape))] //= 2
        return shape

    def stretchable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.between(0, len(shape)) if self.chance(0.3) else 0 :]
        return [1 if self.chance(0.2) else size for size in kept]

    def axis(self, rank):
        return self.between(-rank if self.opset >= 11 else 0, max(rank - 1, 0))

    def axes(self, rank, least=0):
        chosen = self.random.sample(range(rank), self.between(min(least, rank), rank))
        return [axis - rank * (self.opset >= 11 and self.chance(0.3)) for axis in chosen]

    def name_of(self, formal):
        return self.schema.inputs[formal].name if isinstance(formal, int) else formal

    def has(self, name):
        return name in self.formals or name in self.schema.attributes

    def type_of(self, formal):
        """`formal` is an input's name or number."""
        formal = self.formals[self.name_of(formal)]
        allowed = [dtype for name, dtype in TYPES.items() if name in formal.types]
        usual = [dtype for dtype in allowed if dtype.name in ("float32", "int64")]
        return self.types.setdefault(formal.type_str, self.pick(*allowed, *usual, *usual))

    def data(self, formal, shape, mood=None):
        """Gives an input random values, unless this version lacks it."""
        if self.has(name := self.name_of(formal)):
            mood = mood or (self.mood if not self.inputs or self.chance(0.4) else "mild")
            array = draw_array(self.numbers, self.type_of(name), tuple(shape), mood)
            self.inputs.setdefault(name, []).append(array)
            return array

    def maybe_data(self, formal, shape, mood=None):
        if (isinstance(formal, str) or formal < len(self.schema.inputs)) and self.chance():
            return self.data(formal, shape, mood)

    def tensor(self, formal, values):
        """Gives an input these values, which need not be known when compiling."""
        if self.has(name := self.name_of(formal)):
            self.inputs[name] = [np.asarray(values).astype(self.type_of(name))]

    def indices(self, formal, shape, size):
        least = -size if self.opset >= 11 else 0
        self.tensor(formal, self.numbers.integers(least, max(size, least + 1), shape))

    def set(self, **settings):
        """Each is an attribute in some versions, an input in others, and absent from the rest."""
        for name, value in settings.items():
            if name in self.schema.attributes:
                self.attributes[name] = value
            elif name in self.formals:
                self.tensor(name, value)
                self.literals.add(name)

    def maybe(self, **settings):
        self.set(**{name: value for name, value in settings.items() if self.chance()})

    def any_type(self):
        return onnx.helper.np_dtype_to_tensor_dtype(self.pick(*TYPES.values()))

    def fill_attributes(self):
        for name, attribute in sorted(self.schema.attributes.items()):
            is_real = attribute.type == OpSchema.AttrType.FLOAT
            choices = CHOICES.get(name, REALS if is_real and name != "ratio" else None)
            if choices and name not in self.attributes and (attribute.required or self.chance()):
                self.attributes[name] = self.pick(*choices)

    def make_node(self, input_names):
        outputs = [f"y{i}" for i in range(self.output_count)]
        node = onnx.helper.make_node(self.schema.name, input_names, outputs, "subject")
        node.domain = self.schema.domain
        for name, value in self.attributes.items():
            kind = int(self.schema.attributes[name].type)
            node.attribute.append(onnx.helper.make_attribute(name, value, attr_type=kind))
        return node
