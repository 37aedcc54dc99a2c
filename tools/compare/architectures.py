"""Small instances of well-known architectures, with seeded weights and sizes that vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tools.support.published import Arrays

VOCABULARY = 100


@dataclass
class Signature:
    """The inputs of a model, and the sizes to try it at."""

    #: By input, a number or a dimension for each axis.
    axes: dict[str, tuple[int | str, ...]]
    ranges: dict[str, tuple[int, int]]
    #: Each has a value for every dimension. A model is exported at the first.
    runs: list[tuple[int, ...]]

    def make_inputs(self, run: tuple[int, ...]) -> Arrays:
        values, random = dict(zip(self.ranges, run, strict=True)), np.random.default_rng(run)
        arrays: Arrays = {}
        for name, axes in self.axes.items():
            shape = [values[axis] if isinstance(axis, str) else axis for axis in axes]
            if name == "input_ids":
                arrays[name] = random.integers(3, VOCABULARY, shape)
            elif name == "attention_mask":
                lengths = random.integers((shape[1] + 1) // 2, shape[1] + 1, (shape[0], 1))
                arrays[name] = (np.arange(shape[1]) < lengths).astype(np.int64)
            else:
                arrays[name] = random.standard_normal(shape, np.float32)
        return arrays


def image(least: int, *runs: tuple[int, int, int], channels_last: bool = False) -> Signature:
    axes = ("batch", "height", "width", 3) if channels_last else ("batch", 3, "height", "width")
    ranges = {"batch": (1, 4), "height": (least, 160), "width": (least, 160)}
    return Signature({"pixel_values": axes}, ranges, [*runs, (1, least, least), (4, 160, 160)])


TEXT = Signature(
    dict.fromkeys(["input_ids", "attention_mask"], ("batch", "length")),
    {"batch": (1, 4), "length": (1, 96)},
    [(2, 11), (1, 1), (3, 2), (1, 17), (2, 33), (4, 96)],
)
IMAGE_RUNS = (2, 75, 90), (1, 33, 47), (3, 64, 64), (1, 127, 50)
IMAGE, KERAS_IMAGE = image(32, *IMAGE_RUNS), image(32, *IMAGE_RUNS, channels_last=True)
WAVE = Signature(
    {"input_values": ("batch", "samples")},
    {"batch": (1, 4), "samples": (400, 16000)},
    [(2, 3001), (1, 400), (3, 1237), (1, 8000), (4, 16000)],
)
#: Whisper's encoder takes only as many frames as it has positions.
SPECTROGRAM = Signature(
    {"input_features": ("batch", 16, 60)}, {"batch": (1, 8)}, [(2,), (1,), (5,), (8,)]
)


@dataclass
class Architecture:
    signature: Signature
    #: Makes a PyTorch module, or for `keras` a Keras model.
    build: Callable[[], Any]
    keras: bool = False
    #: How much each of its PyTorch weights scales the variance of its input.
    gain: float = 1.5

    @property
    def exporters(self) -> list[str]:
        return ["tf2onnx"] if self.keras else ["dynamo", "traced"]


def transformer(name: str, signature: Signature, call: Any = None, **settings: Any) -> Architecture:
    """A class of the `transformers` package. `call` holds further arguments of its `forward`."""

    def build() -> Any:
        import torch
        import transformers

        path, _, part = name.partition(".")
        kind = getattr(transformers, path)
        whole = kind(kind.config_class(**settings))

        class Module(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.inner = getattr(whole, part) if part else whole

            def forward(self, *inputs: Any) -> Any:
                return self.inner(**dict(zip(signature.axes, inputs, strict=True)), **call or {})[0]

        return Module()

    return Architecture(signature, build)


def build_unet() -> Any:
    """It pads what it enlarges to the size of the tensor that it joins, so any size will do."""
    import torch
    from torch import nn
    from torch.nn import functional

    def block(inputs: int, outputs: int) -> Any:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")
        return nn.Sequential(convolution, nn.GroupNorm(2, outputs), nn.ReLU())

    class Unet(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.down = nn.ModuleList([block(3, 8), block(8, 16), block(16, 32)])
            self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in (16, 8))
            self.up = nn.ModuleList([block(32, 16), block(16, 8)])

        def forward(self, x: Any) -> Any:
            levels = [self.down[0](x)]
            for down in self.down[1:]:
                levels.append(down(functional.max_pool2d(levels[-1], 2)))
            x = levels.pop()
            for enlarge, up in zip(self.enlarge, self.up, strict=True):
                x, skip = enlarge(x), levels.pop()
                rows, columns = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
                pads = [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2]
                x = up(torch.cat([skip, functional.pad(x, pads)], 1))
            return x

    return Unet()


def build_pyramid() -> Any:
    """A feature pyramid, whose head resizes by a scale and then to the size of the image."""
    from torch import nn
    from torch.nn import functional

    class Pyramid(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.MaxPool2d(3, 2, ceil_mode=True))
            self.stages = nn.ModuleList(nn.Conv2d(n, 2 * n, 3, 2, 1) for n in (8, 16))
            self.sides = nn.ModuleList(nn.Conv2d(n, 16, 1) for n in (8, 16, 32))
            self.head = nn.Conv2d(16, 5, 3, padding=1)

        def forward(self, image: Any) -> Any:
            levels = [self.stem(image)]
            for stage in self.stages:
                levels.append(stage(levels[-1]).relu())
            *finer, x = (side(level) for side, level in zip(self.sides, levels, strict=True))
            for level in reversed(finer):
                x = level + functional.interpolate(x, size=level.shape[2:])
            x = self.head(functional.interpolate(x, scale_factor=1.5, recompute_scale_factor=True))
            return functional.interpolate(x, image.shape[2:], mode="bilinear", align_corners=True)

    return Pyramid()


def build_keras_mobilenet() -> Any:
    import keras

    return keras.applications.MobileNetV2((None, None, 3), 0.35, False, None, pooling="avg")


def build_keras_segmenter() -> Any:
    import keras
    from keras import layers

    pixels = keras.Input((None, None, 3))
    fine = layers.Conv2D(8, 3, 2, "same", activation="relu")(pixels)
    x = layers.SeparableConv2D(16, 3, 2, "same")(layers.MaxPool2D(3, 2, "same")(fine))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.AveragePooling2D(2, padding="same")(x))
    x = layers.Conv2DTranspose(8, 3, 2, "same")(x)

    def resize(pair: Any) -> Any:
        import tensorflow

        return tensorflow.image.resize(pair[0], tensorflow.shape(pair[1])[1:3])

    x = layers.Lambda(resize, output_shape=(None, None, 8))([x, fine])
    return keras.Model(pixels, layers.Conv2D(4, 1)(layers.Concatenate()([x, fine])))


def build_keras_decoder() -> Any:
    import keras
    from keras import layers

    ids = keras.Input((None,), dtype="int64")
    x = layers.Embedding(VOCABULARY, 32)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
    x = layers.Conv1D(32, 3, padding="causal", activation="silu")(x)
    return keras.Model(ids, layers.Dense(VOCABULARY)(x))


LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER: dict[str, Any] = LAYERS | {"intermediate_size": 64}
WORDS: dict[str, Any] = ENCODER | {"vocab_size": VOCABULARY, "max_position_embeddings": 128}
#: The newer exporter fails on the fused attention of some models.
EAGER: dict[str, Any] = {"attn_implementation": "eager"}
STAGES: dict[str, Any] = {"hidden_sizes": [16, 32], "depths": [1, 2]}

ARCHITECTURES = {
    "bert": transformer("BertModel", TEXT, **WORDS),
    "distilbert": transformer(
        "DistilBertModel", TEXT, vocab_size=VOCABULARY, dim=32, n_layers=2, n_heads=4, hidden_dim=64
    ),
    "roberta": transformer("RobertaModel", TEXT, **WORDS),
    "deberta": transformer(
        "DebertaV2Model",
        TEXT,
        **WORDS,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
    ),
    "gpt2": transformer("GPT2LMHeadModel", TEXT, **LAYERS, vocab_size=VOCABULARY, use_cache=False),
    "llama": transformer("LlamaForCausalLM", TEXT, **WORDS, num_key_value_heads=2, use_cache=False),
    "t5-encoder": transformer(
        "T5EncoderModel",
        TEXT,
        **EAGER,
        vocab_size=VOCABULARY,
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=2,
    ),
    "resnet": transformer("ResNetForImageClassification", IMAGE, **STAGES, embedding_size=16),
    "mobilenet": transformer(
        "MobileNetV2ForImageClassification", IMAGE, depth_multiplier=0.25, tf_padding=False
    ),
    "efficientnet": replace(
        transformer(
            "EfficientNetModel",
            IMAGE,
            width_coefficient=0.25,
            depth_coefficient=0.25,
            hidden_dim=320,
        ),
        gain=2.8,
    ),
    "convnext": transformer("ConvNextForImageClassification", IMAGE, **STAGES, num_stages=2),
    "unet": Architecture(IMAGE, build_unet),
    "pyramid": Architecture(IMAGE, build_pyramid),
    "deeplab": transformer(
        "MobileNetV2ForSemanticSegmentation",
        IMAGE,
        depth_multiplier=0.25,
        output_stride=8,
        tf_padding=False,
    ),
    "vit": transformer(
        "ViTModel",
        IMAGE,
        {"interpolate_pos_encoding": True},
        **ENCODER,
        image_size=32,
        patch_size=8,
    ),
    "swin": transformer(
        "SwinModel",
        image(40, (2, 75, 90), (1, 41, 47), (3, 64, 64), (1, 127, 50)),
        **EAGER,
        embed_dim=16,
        depths=[2, 2],
        num_heads=[2, 4],
        window_size=4,
    ),
    "segformer": transformer(
        "SegformerForSemanticSegmentation",
        IMAGE,
        **STAGES,
        num_encoder_blocks=2,
        sr_ratios=[4, 2],
        patch_sizes=[7, 3],
        strides=[4, 2],
        num_attention_heads=[1, 2],
        mlp_ratios=[2, 2],
        decoder_hidden_size=16,
    ),
    "wav2vec2": transformer(
        "Wav2Vec2Model", WAVE, **ENCODER, conv_dim=[16] * 7, num_conv_pos_embeddings=16
    ),
    "whisper-encoder": transformer(
        "WhisperModel.encoder",
        SPECTROGRAM,
        num_mel_bins=16,
        max_source_positions=30,
        d_model=48,
        encoder_layers=2,
        decoder_layers=1,
        encoder_ffn_dim=64,
    ),
    "keras-mobilenet": Architecture(KERAS_IMAGE, build_keras_mobilenet, keras=True),
    "keras-segmenter": Architecture(KERAS_IMAGE, build_keras_segmenter, keras=True),
    "keras-decoder": Architecture(
        Signature({"input_ids": TEXT.axes["input_ids"]}, TEXT.ranges, TEXT.runs),
        build_keras_decoder,
        keras=True,
    ),
}
