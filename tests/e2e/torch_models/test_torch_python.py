"""One call from a module to an artifact, and the backend of torch.compile."""

import tomllib
import warnings
from importlib.metadata import EntryPoint

import pytest
import torch
from torch import nn

import ingot
from tests.e2e.support import ROOT
from tests.e2e.torch_models.programs import Function, assert_agrees, randn


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    torch._dynamo.reset()
    torch.manual_seed(0)
    return lambda: len(list(tmp_path.glob("cache/*/*/manifest.json")))


def compile_with_ingot(model, **settings):
    """By the entry point that both packages declare."""
    [declared] = {
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["entry-points"][
            "torch_dynamo_backends"
        ]["ingot"]
        for folder in [".", "runtime/python"]
    }
    return torch.compile(model, backend=EntryPoint("ingot", declared, "").load(), **settings)


def make_net():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(8, 2)).eval()


def test_a_module_or_a_program(tmp_path, cache):
    net, x = make_net(), randn(3, 4)
    folder = ingot.compile(net, (x,))
    assert_agrees(ingot.load(folder), net, x)
    assert ingot.compile(torch.export.export(net, (x * 2,))) == ingot.compile(net, x) == folder
    assert cache() == 1
    net[0].bias.data += 1
    assert_agrees(ingot.load(ingot.compile(net, {"input": x})), net, x)

    varying = ({0: torch.export.Dim("batch", max=9)},)
    folder = ingot.compile(net, tmp_path / "own", example_inputs=x, dynamic_shapes=varying)
    assert folder == tmp_path / "own"
    assert_agrees(ingot.load(folder), net, randn(9, 4))
    with pytest.raises(ingot.CompileError, match="needs example inputs"):
        ingot.compile(net)


def test_what_is_missing_is_decomposed():
    module = Function(lambda x: torch.kron(x, x).rot90())
    assert_agrees(ingot.load(ingot.compile(module, randn(2, 3))), module, randn(2, 3))


@torch.no_grad()
def test_the_backend_follows_shapes_and_weights(cache):
    net = make_net()
    compiled = compile_with_ingot(net)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Ingot leaves")
        for batch in [3, 5, 6, 9, 12, 2]:
            torch.testing.assert_close(compiled(randn(batch, 4)), net(randn(batch, 4)))
        assert cache() == 3
        for change in [lambda: net[1].running_mean.add_(1), lambda: net[3].weight.data[-1].mul_(2)]:
            change()
            torch.testing.assert_close(compiled(randn(3, 4)), net(randn(3, 4)))
        assert cache() == 5


def test_the_backend_takes_numbers_and_changes_inputs(cache):
    def function(x, y, times):
        y[0] += x.sum()
        return x.bfloat16() * times, x.shape[0] * 2, (y > 0).sum()

    compiled = compile_with_ingot(function, dynamic=True)
    for size, times in [(3, 2), (5, 4)]:
        given, own = randn(4), randn(4)
        torch.testing.assert_close(
            compiled(randn(size), given, times), function(randn(size), own, times)
        )
        torch.testing.assert_close(given, own)
    assert cache() == 2


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: torch.linalg.inv(x) + 1, "linalg_inv"),
        (lambda x: (x[0], x * 2), "shares its memory"),
        (make_net(), "needs gradients"),
        (nn.BatchNorm1d(4, affine=False), "changes a buffer"),
    ],
)
def test_the_backend_leaves_the_rest_to_pytorch(function, words):
    with pytest.warns(UserWarning, match=f"(?s)Ingot leaves a graph to PyTorch.*{words}"):
        result = compile_with_ingot(function)(randn(4, 4))
    torch.testing.assert_close(result, function(randn(4, 4)))
