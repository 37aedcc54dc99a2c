"""Real models against MXNet itself. They are other people's, so they live outside the checkout."""

import pytest

from tests.e2e.support import SHARED_MODELS, inspect, needs_shared_models, normal, run, shape_flags

pytestmark = needs_shared_models
comparison = pytest.importorskip("tools.compare.comparison")
models = pytest.importorskip("tools.compare.models")

TRAINED = [
    *(f"mtcnn-det{stage}" for stage in range(1, 5)),
    *["lenet-module", "cifar-resnet20-v1", "cifar-resnet56-v2", "mobileface-id-v1"],
    *["mobileface-id-v3", "lffd-head", "residual-legacy"],
]
SEEDED = ["gluoncv-resnet50-v2", "resnet152-module", "vgg19-legacy", "caffenet", "inception-bn"]


def find(name):
    return next(model for model in models.find_models(SHARED_MODELS, {}) if model.name == name)


def assert_tight(manifest):
    assert (
        manifest["peak_live_bytes"] <= manifest["arena_bytes"] <= 1.05 * manifest["peak_live_bytes"]
    )


@pytest.mark.parametrize("backend", ["auto", "onednn"])
@pytest.mark.parametrize("name", TRAINED + SEEDED)
def test_outputs(name, backend):
    assert comparison.compare(find(name), flags=[f"--backend={backend}"]) <= 1e-4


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


@pytest.mark.parametrize("name", TRAINED + SEEDED)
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
