"""Exports the architectures to ONNX. As a program, it does so for those that Keras builds."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np

from tools.compare.architectures import ARCHITECTURES, Architecture

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "architectures"


def export_from_torch(architecture: Architecture, path: Path, dynamo: bool) -> None:
    import torch

    torch.manual_seed(0)
    module, signature = architecture.build().eval(), architecture.signature
    # The usual first weights are so small that a deep model would give almost nothing.
    with torch.no_grad():
        for name, weight in module.named_parameters():
            if weight.ndim > 1:
                weight.normal_(std=(architecture.gain / weight[0].numel()) ** 0.5)
            else:
                if name.endswith("weight"):
                    weight.fill_(1)
                weight.add_(torch.randn_like(weight) * 0.1)
    inputs = signature.make_inputs(signature.runs[0])
    axes = {
        name: {i: axis for i, axis in enumerate(sizes) if isinstance(axis, str)}
        for name, sizes in signature.axes.items()
    }
    examples = tuple(map(torch.from_numpy, inputs.values()))
    shapes = torch.export.ShapesCollection()
    for example, own in zip(examples, axes.values(), strict=True):
        shapes[example] = own
    open_sizes = (
        {"dynamic_shapes": shapes.dynamic_shapes(module, examples)}
        if dynamo
        else {"dynamic_axes": axes}
    )
    torch.onnx.export(
        module, examples, path, input_names=list(inputs), dynamo=dynamo, verbose=False, **open_sizes
    )


def export_from_keras(architecture: Architecture, path: Path) -> None:
    import keras
    import tensorflow
    import tf2onnx

    keras.utils.set_random_seed(0)
    model, signature = architecture.build(), architecture.signature
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        spread = 0.1
        if len(weight.shape) == 4:
            taps = weight.shape[:2] if weight.shape[3] == 1 else weight.shape[:3]
            spread = (1.5 / np.prod(taps)) ** 0.5
        weight.assign_add(random.normal(0, spread, weight.shape).astype(np.float32))
    ((name, example),) = signature.make_inputs(signature.runs[0]).items()
    shape = [None if isinstance(axis, str) else axis for axis in signature.axes[name]]
    types = [tensorflow.TensorSpec(shape, example.dtype, name)]
    tf2onnx.convert.from_function(tensorflow.function(model), types, opset=15, output_path=path)


def obtain(name: str, exporter: str) -> Path:
    """The model's ONNX file, which is exported only once."""
    folder, architecture = CACHE / f"{name}-{exporter}", ARCHITECTURES[name]
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            if architecture.keras:
                export_from_keras(architecture, partial / "model.onnx")
            else:
                export_from_torch(architecture, partial / "model.onnx", exporter == "dynamo")
        partial.rename(folder)
    return folder / "model.onnx"


if __name__ == "__main__":
    for each in ARCHITECTURES:
        if ARCHITECTURES[each].keras:
            obtain(each, "tf2onnx")
