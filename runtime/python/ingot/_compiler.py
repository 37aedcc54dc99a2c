"""Compiles a file, or a model that Python holds."""

import contextlib
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ingot import _cache
from ingot._errors import CompileError
from ingot._program import run_compile

PathLike = str | os.PathLike[str]
Sizes = Sequence[int | str]


def spell_shape(shape: str | Sizes | Sequence[Sizes]) -> str:
    if isinstance(shape, str):
        return shape
    if any(isinstance(part, (list, tuple)) for part in shape):
        return "|".join(spell_shape(part) for part in shape if not isinstance(part, int))
    return f"({','.join(map(str, shape))})"


def spell_dimension(sizes: int | str | Sizes) -> str:
    if isinstance(sizes, Sequence) and not isinstance(sizes, str):
        return "|".join(map(str, sizes))
    return str(sizes)


SPELLERS: dict[str, Callable[[Any], str]] = {"shape": spell_shape, "dim": spell_dimension}


def spell_option(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        spell = SPELLERS.get(name, str)
        return [f"{flag}={key}={spell(each)}" for key, each in value.items()]
    return [f"{flag}={each}" for each in (value if isinstance(value, (list, tuple)) else [value])]


def list_named_files(flags: Sequence[str]) -> list[Path]:
    """`flags` are all like `--name=value`."""
    pairs = [flag.partition("=")[::2] for flag in flags]
    naming = "--params", "--calibrate", "--link", "--tuning"
    direct = [value for name, value in pairs if name in naming]
    defined = [value.partition("=")[2] for name, value in pairs if name == "--define"]
    return [Path(each) for each in direct + defined]


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def is_exported(value: object) -> bool:
    return hasattr(value, "graph_signature")


def export(module: Any, examples: Any, dynamic_shapes: Any) -> Any:
    """`examples` is a tensor, the positional arguments, or the keyword arguments."""
    import torch

    if examples is None:
        raise CompileError("a module needs example inputs, as in ingot.compile(module, (x,))")
    if isinstance(examples, Mapping):
        return torch.export.export(module, (), dict(examples), dynamic_shapes=dynamic_shapes)
    arguments = tuple(examples) if isinstance(examples, (tuple, list)) else (examples,)
    return torch.export.export(module, arguments, dynamic_shapes=dynamic_shapes)


@contextlib.contextmanager
def as_file(model: Any) -> Iterator[Path]:
    """A path as it is. Anything else is written to a file that lasts as long as the block."""
    if is_path(model):
        yield Path(model).absolute()
        return
    with tempfile.TemporaryDirectory(prefix="ingot-") as folder:
        if is_exported(model):
            import torch

            torch.export.save(model, path := Path(folder, "model.pt2"))
        elif isinstance(model, bytes) or hasattr(model, "SerializeToString"):
            path = Path(folder, "model.onnx")
            path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        else:
            kinds = "a path, a module, an ExportedProgram or an onnx.ModelProto"
            raise CompileError(f"cannot compile a {type(model).__name__}; give {kinds}")
        yield path


def compile_graph(graph: Any, flags: list[str], output: PathLike | None) -> tuple[Path, list[str]]:
    """The artifact's folder, and the compiler's notes."""
    with as_file(graph) as path:

        def compile_into(folder: Path, depfile: Path | None = None) -> list[str]:
            return run_compile(
                [str(path), *flags, *spell_option("depfile", depfile), "-o", str(folder)]
            )

        if output is not None:
            return (folder := Path(output).absolute()), compile_into(folder)
        content = _cache.hash_program(path) if is_exported(graph) else _cache.hash_file(path)
        return _cache.obtain(
            path, (path.name, content, flags), list_named_files(flags), compile_into
        )


def compile(
    graph: Any,
    output: Any = None,
    *,
    params: PathLike | None = None,
    shapes: Mapping[str, str | Sizes | Sequence[Sizes]] | None = None,
    dims: Mapping[str, int | str | Sizes] | None = None,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    **options: object,
) -> Path:
    """Runs `ingot compile`, and returns the artifact's folder for `load`.

    `graph` is a file, a `torch.export.ExportedProgram`, an `onnx.ModelProto`, or a PyTorch module.
    A module needs `example_inputs`, which may also stand in the place of `output`, and takes
    `dynamic_shapes` as `torch.export.export` does. Without `output` the artifact goes to a cache.

    A size may be a range, as "1..512", and a shape or a dimension may be a list of choices. Any
    other option is a flag of the command: `cpu=["x86-64-v3", "x86-64-v4"]`, `embed_weights=True`,
    `dtype={"data": "f16"}`, `state="present.*=past.*"`.
    """
    if output is not None and not is_path(output):
        output, example_inputs = None, output
    if hasattr(graph, "forward"):
        graph = export(graph, example_inputs, dynamic_shapes)
    elif example_inputs is not None or dynamic_shapes is not None:
        raise CompileError("only a PyTorch module takes example inputs and dynamic_shapes")
    flags = spell_option("params", params)
    for name, value in [("shape", shapes), ("dim", dims), *options.items()]:
        flags += spell_option(name, value)

    try:
        folder, notes = compile_graph(graph, flags, output)
    except CompileError as problem:
        if not (is_exported(graph) and "run_decompositions" in str(problem)):
            raise
        folder, notes = compile_graph(graph.run_decompositions(), flags, output)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return folder
