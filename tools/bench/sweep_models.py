"""The architectures of the sweep, at the sizes that their makers give them, with seeded weights."""

import contextlib
import io
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "sweep"
#: A module, and its inputs by name.
Example = tuple[Any, dict[str, Any]]

#: By the side of their images.
TIMM = {
    224: """resnet18 resnet26d resnext50_32x4d seresnet50 resnetv2_50d_gn res2net50_26w_4s
        resnest26d regnetx_016 regnety_008 dla34 ese_vovnet19b_dw hrnet_w18_small efficientnet_b0
        mixnet_s mobilenetv3_large_100 mobilenetv4_conv_small ghostnet_100 rexnet_100 convnext_tiny
        convnextv2_atto inception_next_atto fasternet_t0 poolformer_s12 deit_tiny_patch16_224
        swin_tiny_patch4_window7_224 levit_128s pvt_v2_b0 resmlp_12_224""",
    256: "cs3darknet_m mobilevit_xs edgenext_xx_small",
    288: "tf_efficientnetv2_b2",
}
TORCHVISION = {
    224: "densenet121 googlenet shufflenet_v2_x1_0 squeezenet1_1",
    299: "inception_v3",
    384: "lraspp_mobilenet_v3_large deeplabv3_mobilenet_v3_large",
}
DECODER = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 6}
DECODER |= {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 1000}
#: A class with its settings, and the name and shape of its input.
TRANSFORMERS: dict[str, tuple[str, dict[str, Any], str, tuple[int, ...]]] = {
    "distilbert": ("DistilBertModel", {"vocab_size": 1000}, "input_ids", (1, 64)),
    "electra-small": ("ElectraModel", {"vocab_size": 1000}, "input_ids", (1, 256)),
    "t5-small-encoder": ("T5EncoderModel", {"vocab_size": 1000}, "input_ids", (1, 128)),
    "llama-6-layers": ("LlamaModel", DECODER, "input_ids", (1, 96)),
    "segformer-b0": ("SegformerForSemanticSegmentation", {}, "pixel_values", (1, 3, 256, 256)),
    "wav2vec2-4-layers": ("Wav2Vec2Model", {"num_hidden_layers": 4}, "input_values", (1, 16000)),
    "whisper-tiny-encoder": (
        "WhisperModel.encoder",
        {"max_source_positions": 500, "decoder_layers": 1},
        "input_features",
        (1, 80, 1000),
    ),
    "hifigan": ("SpeechT5HifiGan", {"upsample_initial_channel": 256}, "spectrogram", (1, 32, 80)),
}
#: These need the newer exporter, which takes several times as long.
UNTRACEABLE = {"llama-6-layers"}


def from_zoo(library: str, name: str, side: int) -> Example:
    from tools.compare import torch_zoo

    build = torch_zoo.from_timm if library == "timm" else torch_zoo.from_torchvision
    return build(name, side, classes=21 if side == 384 else 1000)


def from_transformers(name: str) -> Example:
    import torch
    import transformers

    from tools.compare.torch_zoo import settle

    path, settings, key, shape = TRANSFORMERS[name]
    kind, _, part = path.partition(".")
    architecture = getattr(transformers, kind)
    model = architecture(architecture.config_class(**settings, use_cache=False))
    x = torch.randint(3, 1000, shape) if key == "input_ids" else torch.randn(shape)
    return settle(getattr(model, part) if part else model), {key: x}


def build_unet() -> Example:
    """With group normalisation and SiLU, as diffusion models and medical segmenters have."""
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> Any:
        return nn.Sequential(
            *(
                layer
                for width in (inputs, outputs)
                for layer in (
                    nn.Conv2d(width, outputs, 3, padding=1),
                    nn.GroupNorm(8, outputs),
                    nn.SiLU(),
                )
            )
        )

    class Unet(nn.Module):  # type: ignore[misc]
        def __init__(self, widths: tuple[int, ...]) -> None:
            super().__init__()
            self.down = nn.ModuleList(map(block, (3, *widths[:-1]), widths))
            self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
            self.up = nn.ModuleList(block(2 * n, n) for n in widths[-2::-1])
            self.head = nn.Conv2d(widths[0], 2, 1)

        def forward(self, x: Any) -> Any:
            levels = [self.down[0](x)]
            for down in self.down[1:]:
                levels.append(down(nn.functional.max_pool2d(levels[-1], 2)))
            x = levels.pop()
            for enlarge, up in zip(self.enlarge, self.up, strict=True):
                x = up(torch.cat([levels.pop(), enlarge(x)], 1))
            return self.head(x)

    return Unet((32, 64, 128, 256)).eval(), {"x": torch.randn(1, 3, 128, 128)}


def build_enlarger(width: int, blocks: int, side: int) -> Example:
    """Super-resolution by residual blocks and a pixel shuffle. With no blocks it is ESPCN."""
    import torch
    from torch import nn

    def conv(inputs: int, outputs: int, taps: int = 3) -> Any:
        return nn.Conv2d(inputs, outputs, taps, padding=taps // 2)

    class Residual(nn.Sequential):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return x + super().forward(x)

    if blocks:
        body = [Residual(conv(width, width), nn.ReLU(), conv(width, width)) for _ in range(blocks)]
        tail = [conv(width, 4 * width), nn.PixelShuffle(2), conv(width, 3)]
        model = nn.Sequential(conv(3, width), *body, *tail)
    else:
        body = [conv(3, width, 5), nn.Tanh(), conv(width, width // 2), nn.Tanh()]
        model = nn.Sequential(*body, conv(width // 2, 27), nn.PixelShuffle(3))
    return model.eval(), {"input": torch.randn(1, 3, side, side)}


ARCHITECTURES: dict[str, Callable[[], Example]] = {
    **{
        name: partial(from_zoo, library, name, side)
        for library, table in [("timm", TIMM), ("torchvision", TORCHVISION)]
        for side, names in table.items()
        for name in names.split()
    },
    **{name: partial(from_transformers, name) for name in TRANSFORMERS},
    "unet": build_unet,
    "edsr": partial(build_enlarger, 64, 8, 64),
    "espcn": partial(build_enlarger, 64, 0, 224),
}


def export(name: str, folder: Path) -> None:
    import torch

    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        model, inputs = ARCHITECTURES[name]()

    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            y = self.model(x)
            return next(iter(y.values())) if isinstance(y, dict) else y

    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            FirstOutput().eval(),
            tuple(inputs.values()),
            folder / "model.onnx",
            input_names=list(inputs),
            dynamo=name in UNTRACEABLE,
            opset_version=18 if name in UNTRACEABLE else 17,
            external_data=False,
        )
    np.savez(folder / "inputs.npz", **{key: x.numpy() for key, x in inputs.items()})


def write(name: str, folder: Path) -> None:
    """Puts `model.onnx` and `inputs.npz` into `folder`. A model is exported only once."""
    if not (CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=CACHE))
        export(name, unfinished)
        unfinished.rename(CACHE / name)
    shutil.copytree(CACHE / name, folder, dirs_exist_ok=True)
