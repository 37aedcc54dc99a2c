"""The backend behind `torch.compile(model, backend="ingot")`."""

import ctypes
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ingot._compiler import compile
from ingot._errors import CompileError, Error
from ingot._model import Model, load
from ingot._specializer import Patterns, Specializer

#: After so many compiles for new weights or constants, a graph is left to PyTorch.
MOST_COMPILES = 64
#: So many of a weight's first bytes are watched, since a change through `.data` is not counted.
WATCHED_BYTES = 4096


def list_examples(nodes: Sequence[Any]) -> list[Any]:
    return [getattr(node, "meta", {}).get("example_value") for node in nodes]


def identify(weight: Any) -> tuple[int, bytes]:
    version = 0 if weight.is_inference() else weight._version
    size = weight.nbytes
    if not weight.is_contiguous():
        held = weight.untyped_storage().nbytes() - weight.storage_offset() * weight.element_size()
        size = min(size, held)
    return version, ctypes.string_at(weight.data_ptr(), min(size, WATCHED_BYTES))


class Frozen(torch.nn.Module):  # type: ignore[misc]
    """A graph that holds its weights and constants, and reads sizes off its other inputs."""

    def __init__(self, graph: "CompiledGraph", arguments: Sequence[Any]) -> None:
        super().__init__()
        self.inner, self.places, self.sizes = graph.module, graph.inputs, graph.sizes
        self.constants = {i: arguments[i] for i in graph.constants}
        for i in graph.weights:
            self.register_buffer(f"weight_{i}", arguments[i].detach())

    def forward(self, *inputs: Any) -> Any:
        given = dict(zip(self.places, inputs, strict=True)) | self.constants
        given |= {
            int(name[7:]): x
            for name, x in self.named_buffers(recurse=False, remove_duplicate=False)
        }
        given |= {i: given[place].shape[axis] for i, (place, axis) in self.sizes.items()}
        return self.inner(*(given[i] for i in range(len(given))))


class CompiledGraph:
    """One of Dynamo's graphs, whose arguments are weights, inputs and integers."""

    def __init__(self, module: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self.module, self.options = module, dict(options)
        placeholders = module.graph.find_nodes(op="placeholder")
        fakes = list_examples(placeholders)
        self.tensors = [i for i, x in enumerate(examples) if torch.is_tensor(x)]
        self.weights = [
            i
            for i in self.tensors
            if isinstance(examples[i], torch.nn.Parameter) or "_buffers_" in placeholders[i].name
        ]
        self.inputs = [i for i in self.tensors if i not in self.weights]
        self.names = [f"inputs_{number}" for number in range(len(self.inputs))]
        axes = {
            str(size): (i, axis)
            for i in self.inputs
            for axis, size in enumerate(getattr(fakes[i], "shape", ()))
        }
        numbers = [i for i in range(len(examples)) if i not in self.tensors]
        #: By argument, the input and the axis whose size it is.
        self.sizes = {i: axes[str(fakes[i])] for i in numbers if str(fakes[i]) in axes}
        self.constants = [i for i in numbers if i not in self.sizes]
        self.results = list_examples(module.graph.output_node().args[0])
        self.has_views = self.share_memory([fakes[i] for i in self.tensors], self.results)
        self.compiled: dict[tuple[Any, ...], tuple[list[tuple[int, bytes]], Specializer]] = {}
        self.compiles, self.is_refused = 0, False

    @staticmethod
    def share_memory(inputs: list[Any], results: list[Any]) -> bool:
        def find(tensors: list[Any]) -> list[int]:
            return [x.untyped_storage()._cdata for x in tensors if torch.is_tensor(x)]

        return len(set(find(results)) - set(find(inputs))) < len(find(results))

    def __call__(self, *arguments: Any) -> Any:
        if not self.is_refused:
            try:
                return self.run(arguments)
            except CompileError as problem:
                self.is_refused = True
                warnings.warn(f"Ingot leaves a graph to PyTorch: {problem}", stacklevel=2)
        return self.module(*arguments)

    def check(self, tensors: list[Any]) -> None:
        if any(x.device.type != "cpu" for x in tensors):
            raise CompileError("a tensor is not on the CPU")
        if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
            raise CompileError("it needs gradients; for inference, call it under torch.no_grad()")
        if torch.is_autocast_enabled("cpu") or any(x.is_complex() for x in tensors):
            raise CompileError("it runs under autocast, or takes complex numbers")
        if self.has_views:
            raise CompileError("an output shares its memory with an input or another output")

    def find_specializer(self, arguments: Sequence[Any]) -> Specializer:
        """A model holds a copy of its weights, so it serves only while they stay as they are."""
        weights = [arguments[i] for i in self.weights]
        key = *(x.data_ptr() for x in weights), *(arguments[i] for i in self.constants)
        contents = [identify(x) for x in weights]
        if key not in self.compiled or self.compiled[key][0] != contents:
            self.compiles += 1
            if self.compiles > MOST_COMPILES:
                raise CompileError("its weights or its constants keep changing")
            frozen = Frozen(self, arguments)
            self.compiled[key] = (
                contents,
                Specializer(self.names, lambda *asked: self.compile(frozen, *asked)),
            )
        return self.compiled[key][1]

    def compile(
        self, frozen: Frozen, shapes: Patterns, dims: dict[str, str], inputs: Mapping[str, Any]
    ) -> Model:
        varying = tuple(
            {axis: torch.export.Dim.AUTO for axis, size in enumerate(shape) if size in dims}
            for shape in shapes.values()
        )
        try:
            program = torch.export.export(
                frozen, tuple(inputs.values()), dynamic_shapes=(varying,) if dims else None
            )
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*changes its input")
                folder = compile(program, shapes=shapes, dims=dims, **self.options)
        except Error:
            raise
        except Exception as problem:
            raise CompileError(f"torch.export fails: {problem}") from problem
        model = load(folder, threads=torch.get_num_threads())
        if model.state.tensors:
            raise CompileError("it changes a buffer in place")
        return model

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        self.check([arguments[i] for i in self.tensors])
        inputs = {
            name: arguments[i].detach() for name, i in zip(self.names, self.inputs, strict=True)
        }
        arrays = self.find_specializer(arguments).run(inputs)
        for name, tensor in inputs.items():
            if (changed := arrays.pop(f"{name}.changed", None)) is not None:
                tensor.copy_(torch.from_numpy(changed))
        results = []
        for number, example in enumerate(self.results):
            array = arrays.get(f"output_{number}")
            if array is None or not torch.is_tensor(example):
                results.append(None if array is None else array.item())
            elif example.is_complex():
                results.append(torch.view_as_complex(torch.from_numpy(array)))
            else:
                results.append(torch.from_numpy(array).to(example.dtype))
        return results


def backend(
    module: Any,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are keywords of `ingot.compile`. PyTorch's modes mean nothing here."""
    return CompiledGraph(module, examples, options or {})
