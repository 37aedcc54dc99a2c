"""Runs a graph in MXNet and in Ingot, on the same arrays and under the same names."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from numpy.typing import NDArray

# MXNet's fusion is on by default, and changes the answers of some networks with residual sums.
os.environ.setdefault("MXNET_SUBGRAPH_BACKEND", "NONE")

Array = NDArray[Any]
Arrays = dict[str, Array]
Shapes = Mapping[str, tuple[int, ...]]


@dataclass
class Results:
    heads: list[Array]
    #: `grad.<name>` and `state.<name>`.
    named: Arrays = field(default_factory=dict)


class IngotError(Exception):
    pass


def ingot(*arguments: object) -> str:
    """Runs the program that $INGOT names, and returns what it prints."""
    command = [os.environ.get("INGOT", "ingot"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise IngotError(done.stderr.strip() or f"exit status {done.returncode}")
    return done.stdout


def run_ingot(graph: Path, inputs: Arrays, weights: Path | Arrays, flags: Sequence[str]) -> Results:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        np.savez(scratch / "in.npz", **inputs)  # type: ignore[arg-type]
        if isinstance(weights, Path):
            flags = [*flags, "--params", str(weights)]
        elif weights:
            np.savez(scratch / "weights.npz", **weights)  # type: ignore[arg-type]
            flags = [*flags, "--params", str(scratch / "weights.npz")]
        ingot(
            "run", graph, *flags, "--inputs", scratch / "in.npz", "--outputs", scratch / "out.npz"
        )
        arrays = dict(np.load(scratch / "out.npz"))
    named = {name: array for name, array in arrays.items() if name.startswith(("grad.", "state."))}
    return Results([array for name, array in arrays.items() if name not in named], named)


def bind(symbol: Any, arrays: Arrays, differentiated: Sequence[str] = ()) -> Any:
    """An executor on `arrays`. Variables that they lack, such as labels, are zeros."""
    known = {name: arrays[name] for name in symbol.list_inputs() if name in arrays}
    executor = symbol.simple_bind(
        mx.cpu(),
        grad_req={
            name: "write" if name in differentiated else "null" for name in symbol.list_arguments()
        }
        or "null",
        type_dict={name: array.dtype for name, array in known.items()},
        **{name: array.shape for name, array in known.items()},
    )
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = known.get(name, 0)
    return executor


def run_mxnet(
    symbol: Any, arrays: Arrays, differentiated: Sequence[str] = (), training: bool = False
) -> Results:
    """Takes head gradients from `arrays` as `head_grad.<i>`."""
    executor = bind(symbol, arrays, differentiated)
    results = Results([head.asnumpy() for head in executor.forward(is_train=training)])
    if differentiated:
        seeds = [arrays[f"head_grad.{i}"] for i in range(len(results.heads))]
        executor.backward(
            [mx.nd.array(seed, dtype=seed.dtype) for seed in seeds], is_train=training
        )
        for name in differentiated:
            results.named[f"grad.{name}"] = executor.grad_dict[name].asnumpy()
    if differentiated and training:
        for name, array in executor.aux_dict.items():
            results.named[f"state.{name}"] = array.asnumpy()
    return results


def relative_error(actual: Array, expected: Array, least_scale: float = 1e-30) -> float:
    """The largest error, as a share of the largest expected magnitude."""
    finite = np.isfinite(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype) or not np.array_equal(
        actual[~finite], expected[~finite], equal_nan=True
    ):
        return np.inf
    wanted = expected[finite].astype(np.float64)
    error = np.abs(actual[finite] - wanted).max(initial=0)
    return float(np.nan_to_num(error, nan=np.inf) / np.abs(wanted).max(initial=least_scale))


def largest_error(actual: Results, expected: Results) -> float:
    errors = [relative_error(*pair) for pair in zip(actual.heads, expected.heads, strict=True)]
    # A gradient that should be zero, as for a bias before BatchNorm, is all rounding error.
    gradients = [array for name, array in expected.named.items() if name.startswith("grad.")]
    noise = max((float(np.abs(array).max(initial=0)) for array in gradients), default=0) / 100
    for name, array in expected.named.items():
        if name.startswith("grad."):
            errors.append(relative_error(actual.named[name], array, max(noise, 1e-30)))
        elif name in actual.named:
            errors.append(relative_error(actual.named[name], array))
    return max(errors)
