"""Compiles `torch.export` files of many architectures, and compares them with PyTorch."""

import argparse
import fnmatch
import json
import os
import statistics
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
from torch.utils import _pytree

from tools.compare import torch_zoo
from tools.support.published import cached

TOLERANCE = 1e-4


def list_tensors(result: Any) -> list[Any]:
    return [each.numpy() for each in _pytree.tree_leaves(result) if torch.is_tensor(each)]


def measure_error(actual: list[Any], expected: list[Any]) -> float:
    """The largest in any output, as a share of that output's largest value."""
    if [each.shape for each in actual] != [each.shape for each in expected]:
        return np.inf
    pairs = zip(actual, expected, strict=True)
    return float(np.max([np.abs(a - e.astype(float)).max() / np.abs(e).max() for a, e in pairs]))


def write_example(name: str, folder: Path) -> None:
    """With PyTorch's answer in float32, and in float64 to tell how much rounding matters."""
    model, inputs = torch_zoo.build(name)
    torch.export.save(torch.export.export(model, (), inputs), folder / "saved.pt2")
    np.savez(folder / "in.npz", **{key: each.numpy() for key, each in inputs.items()})
    np.savez(folder / "single.npz", *list_tensors(model(**inputs)))
    wide = {key: x.double() if x.is_floating_point() else x for key, x in inputs.items()}
    try:
        np.savez(folder / "double.npz", *list_tensors(model.double()(**wide)))
    except RuntimeError:
        (folder / "double.npz").symlink_to("single.npz")


def write_ranged(name: str, folder: Path) -> None:
    """It is exported on more samples and tokens than it will run on. Images keep their size, since
    PyTorch needs minutes to trace some networks otherwise."""
    model, inputs = torch_zoo.build(name)
    larger = {
        key: x.repeat(2, *[1 if x.is_floating_point() else 2] * (x.ndim - 1))
        for key, x in inputs.items()
    }
    varying = {
        key: dict.fromkeys(range(1 if x.ndim == 4 else x.ndim), torch.export.Dim.AUTO)
        for key, x in inputs.items()
    }
    program = torch.export.export(model, (), larger, dynamic_shapes=varying)
    torch.export.save(program, folder / "ranged.pt2")
    traced = {node.name: node.meta["val"] for node in program.graph.find_nodes(op="placeholder")}
    flags = [
        f"--dim={key}[{axis}]={size}..{2 * size}"
        for key, x in inputs.items()
        for axis, size in enumerate(x.shape)
        if not str(traced[key].shape[axis]).isdigit()
    ]
    (folder / "flags.txt").write_text(" ".join(flags))


def obtain(name: str, form: str = "saved") -> Path:
    """The model as `saved` by default, `ranged`, `decomposed`, or as `onnx`."""

    def convert(folder: Path) -> None:
        model, inputs = torch_zoo.build(name)
        program = torch.export.export(model, (), inputs)
        if form == "onnx":
            torch.onnx.export(program, f=folder / "onnx.onnx", verbose=False)
        else:
            torch.export.save(program.run_decompositions(), folder / "decomposed.pt2")

    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        own = {"saved": write_example, "ranged": write_ranged}
        write = partial(own[form], name) if form in own else convert
        return next(cached(f"torch-{form}-{name}", write).glob(f"{form}.[po]*[2x]"))


def can_export(name: str, form: str) -> bool:
    try:
        obtain(name, form)
    except Exception as problem:
        print(f"{name:48} left out: PyTorch fails with {type(problem).__name__}", flush=True)
        return False
    return True


def call_ingot(*arguments: str | Path) -> str:
    command = [os.environ["INGOT"], *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def judge(name: str, form: str, flags: list[str]) -> tuple[str, str]:
    """One of `agrees`, `refused` and `WRONG`, and the details."""
    folder, graph = obtain(name).parent, obtain(name, form)
    flags = flags + (graph.with_name("flags.txt").read_text().split() if form == "ranged" else [])
    with tempfile.TemporaryDirectory() as temporary:
        taken = Path(temporary, "out.npz")
        try:
            call_ingot("compile", graph, *flags, "-o", temporary)
            call_ingot("run", temporary, f"--inputs={folder}/in.npz", f"--outputs={taken}")
        except subprocess.CalledProcessError as failure:
            return "refused" if failure.returncode == 1 else "WRONG", failure.stderr.strip()
        actual = list(np.load(taken).values())
    single, double = (list(np.load(folder / f"{n}.npz").values()) for n in ["single", "double"])
    error, rounding = measure_error(actual, single), measure_error(single, double)
    agrees = error <= TOLERANCE or measure_error(actual, double) <= 4 * rounding
    return "agrees" if agrees else "WRONG", f"{error:.1e} (PyTorch's own rounding {rounding:.1e})"


def compare_speed(name: str, flags: list[str]) -> float:
    """How many times as fast as through ONNX it is. The two take turns, on one thread."""
    least = {"saved": np.inf, "onnx": np.inf}
    inputs = f"--inputs={obtain(name).parent}/in.npz"
    with tempfile.TemporaryDirectory() as temporary:
        for form in least:
            call_ingot("compile", obtain(name, form), *flags, "-o", Path(temporary, form))
        for form in [*least] * 8:
            timing = ["--threads=1", "--seconds=0.05", "--json"]
            report = json.loads(call_ingot("bench", Path(temporary, form), inputs, *timing))
            least[form] = min(least[form], report["min_ms"])
    return least["onnx"] / least["saved"]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev torch-models", description=__doc__, epilog="Other flags go to `ingot`."
    )
    parser.add_argument("patterns", nargs="*", help="such as 'timm.*'; by default all")
    for form, purpose in [
        ("decomposed", "after run_decompositions"),
        ("ranged", "with ranges for the batch and the length"),
    ]:
        parser.add_argument(
            f"--{form}", dest="form", action="store_const", const=form, help=purpose
        )
    parser.add_argument("--speed", action="store_true", help="time them beside their ONNX files")
    options, flags = parser.parse_known_args()
    names = [
        name
        for name in torch_zoo.ARCHITECTURES
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns or ["*"])
    ]
    if not names:
        parser.error(f"choose among {', '.join(torch_zoo.ARCHITECTURES)}")
    torch.set_num_threads(1)
    form = "onnx" if options.speed else options.form or "saved"
    if form != "saved":
        names = [name for name in names if can_export(name, form)]
    if options.speed:
        ratios = []
        for name in names:
            ratios.append(compare_speed(name, flags))
            print(f"{name:48} {ratios[-1]:.2f} times as fast as through ONNX", flush=True)
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")
        return 0
    verdicts = []
    check = partial(judge, form=form, flags=flags)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for name, (verdict, details) in zip(names, pool.map(check, names), strict=True):
            verdicts.append(verdict)
            print(f"{name:48} {verdict} {details}", flush=True)
    print(", ".join(f"{verdicts.count(each)} {each}" for each in ["agrees", "refused", "WRONG"]))
    return int("WRONG" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
