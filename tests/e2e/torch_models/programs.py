"""Exports small PyTorch programs, and compares what Ingot makes of them with PyTorch."""

import copy
import warnings

import numpy as np
import torch
from torch.utils import _pytree

import ingot

AUTO = torch.export.Dim.AUTO


class Function(torch.nn.Module):
    """`function` as a module, with `parts` as its members. If there are any, it gets them first."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.has_parts = function, bool(parts)
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, *x):
        return self.function(self, *x) if self.has_parts else self.function(*x)


def randn(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).normal(size=shape)).float()


def export(folder, module, *inputs, varying=None, decomposes=False, name="g"):
    """`varying` has the `dynamic_shapes` of each input of a `Function`."""
    module = module if isinstance(module, torch.nn.Module) else Function(module)
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(
            copy.deepcopy(module), inputs, dynamic_shapes=varying and (tuple(varying),)
        )
        torch.export.save(
            program.run_decompositions() if decomposes else program, path := folder / f"{name}.pt2"
        )
    return path


def build(graph, **options):
    return ingot.load(ingot.compile(graph, graph.with_suffix(""), **options), threads=2)


def to_array(value):
    tensor = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def assert_agrees(model, function, *inputs, tolerance=2e-5):
    """Runs both once. Errors count against the largest value of each output."""
    given = dict(zip(model.inputs, (x.contiguous() for x in inputs), strict=True))
    actual = model.run(given)
    with torch.no_grad():
        leaves = _pytree.tree_leaves(function(*(x.clone() for x in inputs)))
    expected = [to_array(each) for each in leaves if each is not None]
    for (name, got), wanted in zip(actual.items(), expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1e-3)
        allowed = tolerance * scale if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=allowed, err_msg=name)


def check(folder, function, *inputs, decomposes=False, tolerance=2e-5, **options):
    graph = export(folder, function, *inputs, decomposes=decomposes)
    assert_agrees(build(graph, **options), function, *inputs, tolerance=tolerance)
    return graph
