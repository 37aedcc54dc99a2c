"""Calls the `ingot` program."""

import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ingot._errors import CompileError

PathLike = str | os.PathLike[str]
Sizes = Sequence[int | str]


def find_compiler() -> str:
    wanted = os.environ.get("INGOT", "ingot")
    found = shutil.which(wanted) or shutil.which(wanted, path=Path(sys.prefix) / "bin")
    if not found:
        raise CompileError(f"cannot find the compiler '{wanted}'; put it on PATH, or set INGOT")
    return found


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


def compile(
    graph: PathLike,
    output: PathLike,
    *,
    params: PathLike | None = None,
    shapes: Mapping[str, str | Sizes | Sequence[Sizes]] | None = None,
    dims: Mapping[str, int | str | Sizes] | None = None,
    **options: object,
) -> Path:
    """Runs `ingot compile`, and returns the artifact's folder for `load`.

    A size may be a range, as "1..512", and a shape or a dimension may be a list of choices. Any
    other option is a flag of the command: `cpu=["x86-64-v3", "x86-64-v4"]`, `embed_weights=True`,
    `dtype={"data": "f16"}`, `state="present.*=past.*"`.
    """
    flags = spell_option("params", params)
    for name, value in [("shape", shapes), ("dim", dims), *options.items()]:
        flags += spell_option(name, value)

    folder = Path(output).absolute()
    command = [find_compiler(), "compile", str(Path(graph).absolute()), *flags, "-o", str(folder)]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode != 0:
        raise CompileError(done.stderr.strip().removeprefix("ingot: error: "))
    for note in done.stderr.splitlines():
        warnings.warn(note, stacklevel=2)
    return folder
