"""The calls of ONNX Runtime's `InferenceSession` that scripts use."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._compiler import as_file, compile, is_path
from ingot._errors import ShapeError, TensorNameError
from ingot._model import Model, load
from ingot._program import ask
from ingot._specializer import Patterns, Specializer
from ingot._tensors import check_names


@dataclass
class NodeArg:
    name: str
    #: As in "tensor(float)".
    type: str
    #: A size is a number, a name, or None.
    shape: list[int | str | None]


class InferenceSession:
    """Compiles an ONNX model for the shapes that it is run on, through the cache.

    Of `sess_options` only `intra_op_num_threads` counts. Further keywords go to `compile`. With
    `dims` or `shapes` among them, it compiles once, for just those."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **options: Any,
    ) -> None:
        with as_file(path_or_bytes) as path:
            signature = json.loads(ask("signature", str(path)))
            self._source = path if is_path(path_or_bytes) else path.read_bytes()
        self._inputs, self._outputs = (
            [NodeArg(**each) for each in signature[kind]] for kind in ["inputs", "outputs"]
        )
        self._options, self._threads = options, getattr(sess_options, "intra_op_num_threads", 0)
        self._places = {output.name: i for i, output in enumerate(self._outputs)}
        self._names = [each.name for each in self._inputs]
        sizes = [size for each in self._inputs for size in each.shape]
        is_fixed = all(each.shape for each in self._inputs) and all(
            isinstance(size, int) for size in sizes
        )
        if is_fixed or options.keys() & {"dims", "dim", "shapes", "shape"}:
            self._run: Any = load(compile(self._source, **options), threads=self._threads).run
        else:
            self._specializer = Specializer(self._names, self._compile)
            self._run = self._specialize

    def _compile(self, shapes: Patterns, dims: dict[str, str], inputs: Mapping[str, Any]) -> Model:
        for each in self._inputs:
            given = inputs[each.name].shape
            fits = (
                size == own or not isinstance(own, int)
                for size, own in zip(given, each.shape, strict=False)
            )
            if each.shape and not (len(given) == len(each.shape) and all(fits)):
                raise ShapeError(f"'{each.name}' must have shape {each.shape}, not {given}")
        return load(
            compile(self._source, shapes=shapes, dims=dims, **self._options), threads=self._threads
        )

    def _specialize(self, inputs: Mapping[str, Any]) -> Any:
        try:
            return self._specializer.run(inputs)
        except (KeyError, AttributeError):
            check_names("input", inputs, self._names)
            if missing := [name for name in self._names if name not in inputs]:
                raise TensorNameError(f"the inputs {missing} are missing") from None
            if all(hasattr(each, "shape") for each in inputs.values()):
                raise
        # Python's lists and numbers take the declared types.
        types = {each.name: each.type[7:-1].replace("double", "float64") for each in self._inputs}
        as_numpy = {name: "float32" if kind == "float" else kind for name, kind in types.items()}
        return self._specializer.run(
            {
                name: x if hasattr(x, "shape") else np.asarray(x, as_numpy[name])
                for name, x in inputs.items()
            }
        )

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs

    def get_providers(self) -> list[str]:
        return ["CPUExecutionProvider"]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[NDArray[Any]]:
        """The outputs of these names, or all."""
        results = [*self._run(input_feed).values()]
        if not output_names:
            return results
        check_names("output", output_names, self._places)
        return [results[self._places[name]] for name in output_names]
