"""Small ONNX models from text, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime

import ingot as package
from tests.e2e.support import ingot, run

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=18, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": 1]>'
    model = onnx.parser.parse_model(header + text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def write(folder, text, opset=18, **weights):
    onnx.save(parse(text, opset, **weights), folder / "model.onnx")
    return folder / "model.onnx"


def assert_close(outputs, expected, tolerance=1e-5):
    for got, want in zip(outputs.values(), expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        scale = np.abs(np.nan_to_num(want.astype(float), posinf=0, neginf=0)).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)


def assert_matches_onnxruntime(path, inputs, *flags, source=None, tolerance=1e-5):
    expected = onnxruntime.InferenceSession(path).run(None, inputs)
    assert_close(run(path.parent, source or path, inputs, *flags), expected, tolerance)


def assert_one_artifact_matches(path, samples, *flags):
    """Compiles into `out` beside the model, and gives the loaded artifact."""
    ingot("compile", path, *flags, "-o", path.parent / "out")
    model, session = package.load(path.parent / "out"), onnxruntime.InferenceSession(path)
    for inputs in samples:
        assert_close(model.run(inputs), session.run(None, inputs))
    return model
