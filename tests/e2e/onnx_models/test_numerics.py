"""Transforms, determinants, and the operators that scikit-learn puts around a network."""

import numpy as np
import pytest

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, write
from tests.e2e.support import inspect, normal, refusal, run

LINEAR = "coefficients = [1.0, -2.0, 0.5, 0.0, 3.0, 1.0], intercepts = [0.1, 0.2, -0.3]"


def write_transform(folder, length, inverse=0):
    text = f"net (float[2, {length}, 2] x) => (y) {{ y = DFT<inverse = {inverse}>(x) }}"
    return write(folder, text)


@pytest.mark.parametrize(
    "length, inverse", [(257, 0), (1031, 1), (3 * 1031, 0), (40_000, 1), (1 << 16, 0)]
)
def test_long_transforms(tmp_path, length, inverse):
    x = normal(2, length, 2)
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.astype("d") @ [1, 1j])
    got = run(tmp_path, write_transform(tmp_path, length, inverse), {"x": x})["y"] @ [1, 1j]
    assert abs(got - expected).max() < 5e-6 * abs(expected).max()


@pytest.mark.parametrize("short, long", [(1 << 11, 1 << 17), (2053, 131_101)])
def test_a_transform_takes_n_log_n(tmp_path, short, long):
    def work(length):
        return sum(step["flops"] for step in inspect(write_transform(tmp_path, length))["steps"])

    assert work(long) / work(short) < 2.5 * long / short


@pytest.mark.parametrize("size", [1, 5, 24])
def test_determinants(tmp_path, size):
    x = normal(3, size, size)
    x[1, 0], x[2, 0, 0] = 0, 0
    path = write(tmp_path, f"net (float[3, {size}, {size}] x) => (y) {{ y = Det(x) }}")
    np.testing.assert_allclose(
        run(tmp_path, path, {"x": x})["y"], np.linalg.det(x.astype("d")), rtol=1e-6
    )


def write_classical(folder, node):
    outputs = "label, y" if "Classifier" in node else "y"
    return write(
        folder, f"net (float[5, 2] x) => ({outputs}) {{ {outputs} = ai.onnx.ml.{node}(x) }}"
    )


@pytest.mark.parametrize(
    "node",
    [
        "Scaler<offset = [1.0, 2.0], scale = [0.5, 3.0]>",
        "Binarizer<threshold = 0.3>",
        *(f'Normalizer<norm = "{norm}">' for norm in ["MAX", "L1", "L2"]),
        f"LinearRegressor<{LINEAR}, targets = 3>",
        *(
            f'LinearClassifier<{LINEAR}, classlabels_ints = [7, 3, 9], post_transform = "{kind}">'
            for kind in ["NONE", "LOGISTIC", "SOFTMAX"]
        ),
    ],
    ids=lambda node: node[:12],
)
def test_classical(tmp_path, node):
    x = normal(5, 2) * np.float32([[1], [0], [1], [1], [1]])
    assert_matches_onnxruntime(write_classical(tmp_path, node), {"x": x})


def test_labels_of_text_are_refused(tmp_path):
    node = f'LinearClassifier<{LINEAR}, classlabels_strings = ["a", "b", "c"]>'
    assert "not text" in refusal("inspect", write_classical(tmp_path, node))
