"""Compares Ingot with PyTorch on the samples that PyTorch tests its own operators with."""

import argparse
import collections
import fnmatch
import itertools
import logging
import os
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

#: Their results are random, or are whatever memory held.
UNDEFINED = [
    "*empty*",
    "*rand*",
    "*dropout*",
    "normal*",
    "uniform",
    "bernoulli",
    "multinomial",
    "cauchy",
    "exponential",
    "geometric",
    "log_normal",
    "*rrelu",
    "*fractional*",
    "resize_*",
    "*scaled_dot_product*",
    "*multi_head*",
]
#: In other types than float32 these meet ties, which they may break in any way.
TIED = ["topk", "*sort", "median"]


def name_of(operator: Any) -> str:
    return str(operator.full_name)


class Samples(torch.nn.Module):  # type: ignore[misc]
    """Applies an operator to each of its samples, whose tensors are the module's inputs."""

    def __init__(self, operator: Any, samples: list[Any]) -> None:
        super().__init__()
        self.operator = operator
        calls = [(each.input, each.args, each.kwargs) for each in samples]
        self.leaves, self.tree = _pytree.tree_flatten(calls)
        self.tensors = [
            x.to_dense().contiguous().clone() for x in self.leaves if torch.is_tensor(x)
        ]

    def forward(self, *tensors: Any) -> list[Any]:
        given = iter(tensors)
        leaves = [next(given).clone() if torch.is_tensor(x) else x for x in self.leaves]
        calls = _pytree.tree_unflatten(leaves, self.tree)
        results = [self.operator(first, *args, **kwargs) for first, args, kwargs in calls]
        return [x for x in _pytree.tree_leaves(results) if torch.is_tensor(x)]


def to_array(tensor: Any) -> Any:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def export(module: Samples, decomposes: bool, path: Path) -> list[Any] | None:
    """PyTorch's results; None if it cannot export or run these samples."""
    try:
        program = torch.export.export(module, tuple(module.tensors))
        torch.export.save(program.run_decompositions() if decomposes else program, path)
        return [to_array(each) for each in module(*module.tensors)] or None
    except Exception:
        return None


def find_difference(actual: list[Any], expected: list[Any]) -> str | None:
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {number} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        share = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-4}.get(wanted.dtype.name, 0)
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        if not np.allclose(got, wanted, rtol=0, atol=share * scale, equal_nan=True):
            return f"result {number} is {got.ravel()[:6]}..., not {wanted.ravel()[:6]}..."
    return None


def judge(number: int, options: argparse.Namespace) -> tuple[str, str]:
    operator, dtype = op_db[number], getattr(torch, options.dtype)
    torch.manual_seed(0)
    samples = list(itertools.islice(operator.sample_inputs("cpu", dtype), 200))
    module = Samples(operator, samples[:: len(samples) // options.samples + 1])
    with tempfile.TemporaryDirectory() as temporary:
        graph, given, taken = (Path(temporary, each) for each in ["g.pt2", "in.npz", "out.npz"])
        if (expected := export(module, options.decomposed, graph)) is None:
            return "not exported", ""
        np.savez(given, **{f"tensors_{i}": to_array(x) for i, x in enumerate(module.tensors)})
        command = [os.environ["INGOT"], "run", graph, "--inputs", given, "--outputs", taken]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
        if done.returncode != 0:
            lines = done.stderr.replace(f"ingot: error: {graph}: ", "").splitlines()
            verdict = "unsupported" if "unsupported operators" in done.stderr else "refused"
            return verdict if done.returncode == 1 else "WRONG", " ".join(lines[:2])[:200]
        difference = find_difference(list(np.load(taken).values()), expected)
    return ("WRONG", difference) if difference else ("agrees", "")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev torch-operators", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="such as 'nn.functional.*'; by default all")
    parser.add_argument(
        "--dtype", default="float32", choices=["float32", "float16", "int64", "bool"]
    )
    parser.add_argument("--decomposed", action="store_true", help="after run_decompositions")
    parser.add_argument("--samples", type=int, default=16, help="at most, for each operator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)

    def matches(operator: Any, patterns: list[str]) -> bool:
        return any(fnmatch.fnmatch(name_of(operator), pattern) for pattern in patterns)

    chosen = [
        number
        for number, operator in enumerate(op_db)
        if matches(operator, options.patterns or ["*"])
        and not matches(operator, UNDEFINED + TIED * (options.dtype != "float32"))
        and getattr(torch, options.dtype) in operator.supported_dtypes("cpu")
    ]
    counts = collections.Counter[str]()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = pool.map(partial(judge, options=options), chosen)
        for number, (verdict, details) in zip(chosen, verdicts, strict=True):
            counts[verdict] += 1
            print(f"{name_of(op_db[number]):44} {verdict} {details}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    return int(counts["WRONG"] > 0)


if __name__ == "__main__":
    sys.exit(main())
