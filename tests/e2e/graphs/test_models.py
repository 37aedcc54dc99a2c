"""Real models against MXNet itself. They are other people's, so they live outside the checkout."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.e2e.support import (
    ROOT,
    SHARED_MODELS,
    has_vnni,
    ingot,
    inspect,
    needs_shared_models,
    normal,
    refusal,
    run,
    shape_flags,
    system_compiler,
    wide,
)

pytestmark = needs_shared_models
comparison = pytest.importorskip("tools.compare.comparison")
models = pytest.importorskip("tools.compare.models")

TRAINED = [
    *(f"mtcnn-det{stage}" for stage in range(1, 5)),
    *["lenet-module", "cifar-resnet20-v1", "cifar-resnet56-v2", "mobileface-id-v1"],
    *["mobileface-id-v3", "lffd-head", "residual-legacy"],
]
SEEDED = ["gluoncv-resnet50-v2", "caffenet"]
LARGE = ["resnet152-module", "vgg19-legacy", "inception-bn"]
CHECKED_CLOSELY = [*TRAINED, *SEEDED, *map(wide, LARGE)]

WITH_PYTHON_OPERATORS = "sockeye-transformer"
QUANTIZED = ["int8-mobilenet", "int8-resnet50", "int8-ssd-mobilenet", "int8-fcn-resnet101"]
MANIFEST = SHARED_MODELS / "manifest.json"
OTHERS = [
    entry["name"]
    for entry in (json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [])
    if entry["name"]
    not in [*TRAINED, *SEEDED, *LARGE, *QUANTIZED, WITH_PYTHON_OPERATORS, "vgg16-reduced"]
]


def find(name):
    return next(model for model in models.find_models(SHARED_MODELS, {}) if model.name == name)


def assert_tight(manifest):
    assert (
        manifest["peak_live_bytes"] <= manifest["arena_bytes"] <= 1.05 * manifest["peak_live_bytes"]
    )


@pytest.mark.parametrize("backend", ["auto", wide("onednn")])
@pytest.mark.parametrize("name", CHECKED_CLOSELY)
def test_outputs(name, backend):
    assert comparison.compare(find(name), flags=[f"--backend={backend}"]) <= 1e-4


@pytest.mark.wide
@pytest.mark.parametrize("name", OTHERS)
def test_outputs_of_the_others(name):
    assert comparison.compare(find(name)) <= 1e-4


@pytest.mark.wide
def test_softmax_output_on_images():
    """MXNet's MKLDNN code takes only the last axis there, unlike the rest of MXNet."""
    command = [sys.executable, "-m", "tools.compare", SHARED_MODELS, "vgg16-reduced"]
    subprocess.run(command, env=os.environ | {"MXNET_MKLDNN_ENABLED": "0"}, cwd=ROOT, check=True)


def test_mtcnn_finds_the_astronauts_face(tmp_path):
    tools = {"PATH": os.defpath, "INGOT": os.environ["INGOT"], "CXX": system_compiler("g++")}
    subprocess.run(
        [ROOT / "examples/faces/build.sh", SHARED_MODELS, tmp_path], env=tools, check=True
    )
    pixels = comparison.mx.image.imread(str(SHARED_MODELS / "_inputs/astronaut.png")).asnumpy()
    printed = subprocess.check_output(
        [tmp_path / "faces"], input=b"P6 512 512 255\n" + pixels.tobytes()
    )
    ((*corners, score),) = np.loadtxt(printed.splitlines(), ndmin=2)
    np.testing.assert_allclose(corners, [180, 65, 270, 175], atol=15)
    assert score > 0.99


def test_python_operators_by_their_definitions():
    model = find(WITH_PYTHON_OPERATORS)
    assert "its code is the user's" in refusal("inspect", model.graph, *shape_flags(model.shapes))
    operators = pytest.importorskip("tests.e2e.graphs.python_operators")
    flags = [f"--define={name}={ROOT}/examples/operators/{name}.json" for name in operators.NAMES]
    random = np.random.default_rng(0)
    inputs, weights = model.inputs(random), model.weights(random)
    inputs["source"][:, 70:] = 0
    expected = comparison.run_mxnet(model.symbol(), inputs | weights)
    del inputs["target_label"]
    assert (
        comparison.largest_error(
            comparison.run_ingot(model.graph, inputs, weights, flags), expected
        )
        <= 1e-4
    )


@pytest.mark.parametrize("name", [QUANTIZED[0], *map(wide, QUANTIZED[1:])])
def test_int8_models(name):
    if not has_vnni():
        pytest.skip("MXNet's sums saturate on this CPU")
    assert comparison.compare(find(name)) <= 1e-4


@pytest.mark.parametrize("name", [*TRAINED, "deepfm", "xdl-dnn"])
def test_converting_keeps_every_bit(tmp_path, name):
    model, converted = find(name), tmp_path / "net.json"
    ingot(
        "convert",
        model.graph,
        "--params",
        model.params,
        *shape_flags(model.shapes),
        "-o",
        converted,
    )
    inputs = model.inputs(np.random.default_rng(0))
    before = run(tmp_path, model.graph, inputs, "--params", model.params)
    after = run(tmp_path, converted, inputs, "--params", tmp_path / "net.safetensors")
    np.testing.assert_equal(after, before)


@pytest.mark.parametrize("backend", ["auto", "onednn"])
@pytest.mark.parametrize("name", ["lenet-module", "cifar-resnet20-v1", "mxnet-save-000800"])
def test_gradients(name, backend):
    assert comparison.compare(find(name), gradients=True, flags=[f"--backend={backend}"]) <= 1e-4


@pytest.mark.parametrize("name", ["mtcnn-det1", "cifar-resnet20-v1"])
def test_an_emulated_gpu_matches_the_cpu(tmp_path, name):
    model = find(name)
    inputs = {key: normal(*shape) for key, shape in model.shapes.items()}
    cpu, gpu = (
        run(tmp_path, model.graph, inputs, "--params", model.params, f"--device={device}")
        for device in ["cpu:0", "cuda:0"]
    )
    for key, expected in cpu.items():
        assert abs(gpu[key] - expected).max() <= 1e-4 * abs(expected).max()


@pytest.mark.parametrize("name", CHECKED_CLOSELY)
def test_arena(name):
    model = find(name)
    params = ["--params", model.params] if model.params else []
    assert_tight(inspect(model.graph, *params, *shape_flags(model.shapes)))


def test_training_arena():
    model = find("gluoncv-resnet50-v2")
    weights = [name for name in model.symbol().list_arguments() if name != "data"]
    assert_tight(
        inspect(
            model.graph, "--shape=data=8,3,224,224", "--training", f"--grad={','.join(weights)}"
        )
    )
