"""Runs ONNX's node tests again, with the sizes of their inputs made ranges.

Axes of one size share a dimension, and those of size 1 stay. If the compiler refuses that, it gets
as many of the dimensions as it takes. The artifact must then pass the test itself. At other sizes
it must agree with ONNX Runtime, or else with a compile for just those sizes.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.test_case import TestCase

from tools.compare import conformance
from tools.compare.conformance import Outcome
from tools.support.published import Arrays

VERDICTS = {
    "agrees": "compile and agree, at other sizes too",
    "pinned": "compile and agree, but have no other size among those tried",
    "narrow": "compile and agree, but turn down a size that a compile for it takes",
    "refused": "are refused, with the node and the reason",
    "sizeless": "have no axis to vary",
    "fails": "are wrong or crash",
}


class CrashError(Exception):
    pass


class Trial:
    """One test in its folder. A dimension goes by the size that the test has for it."""

    def __init__(self, test: TestCase, folder: Path, least: int, flags: list[str]) -> None:
        self.test, self.folder, self.least, self.flags = test, folder, least, flags
        self.path, self.complaint = folder / "model.onnx", ""
        given, self.wanted = test.data_sets[0]
        self.inputs = conformance.name_tensors(test.model.graph.input, given)

    def call(self, *arguments: str | Path) -> bool:
        command = [os.environ["INGOT"], *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        self.complaint = done.stderr.replace(f"{self.folder}/", "").strip()
        is_fault = re.search(r"' op |internal error", self.complaint)
        if done.returncode not in (0, 1) or is_fault:
            raise CrashError(f"status {done.returncode}: {self.complaint[:500]}")
        return done.returncode == 0

    def most(self, size: int) -> int:
        return size + min(size, 16) + 3

    def write(self, sizes: list[int]) -> list[str]:
        """Saves the model with those dimensions, and gives the flags for them."""
        model = onnx.ModelProto()
        model.CopyFrom(self.test.model)
        del model.graph.value_info[:]
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        for value in model.graph.input:
            if value.name in self.inputs:
                shape = [f"n{n}" if n in sizes else n for n in self.inputs[value.name].shape]
                dtype = value.type.tensor_type.elem_type
                value.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, shape))
        onnx.save(model, self.path)
        return [f"--dim=n{n}={self.least}..{self.most(n)}" for n in sizes]

    def is_taken(self, sizes: list[int]) -> bool:
        return self.call("compile", self.path, *self.write(sizes), "--emit=infer")

    def fix_settings(self) -> None:
        """Inputs that decide shapes become initializers. They are short, and seldom the first."""
        for skipped in (1, 0):
            if self.is_taken([]):
                return
            model = onnx.ModelProto()
            model.CopyFrom(self.test.model)
            for value in list(model.graph.input)[skipped:]:
                if (array := self.inputs[value.name]).ndim <= 1 and array.size <= 64:
                    tensor = onnx.numpy_helper.from_array(array, value.name)
                    if value.type.tensor_type.elem_type == tensor.data_type:
                        model.graph.initializer.append(tensor)
                        model.graph.input.remove(value)
                        del self.inputs[value.name]
            self.test = TestCase(**vars(self.test) | {"model": model})

    def choose_dimensions(self, offered: list[int]) -> list[int]:
        if self.is_taken(offered):
            return offered
        chosen: list[int] = []
        for size in offered if len(offered) > 1 else []:
            chosen += [size] * self.is_taken([*chosen, size])
        return chosen

    def run(self, source: Path, inputs: Arrays) -> Arrays | None:
        given, taken = self.folder / "in.npz", self.folder / "out.npz"
        np.savez(given, **inputs)  # type: ignore[arg-type]
        works = self.call("run", source, "--threads=1", f"--inputs={given}", f"--outputs={taken}")
        return dict(np.load(taken)) if works else None

    def resize_inputs(self, sizes: list[int]) -> Iterator[Arrays]:
        choices = [{n: self.most(n) for n in sizes}, dict.fromkeys(sizes, self.least)]
        choices += [{n: n + 1} for n in sizes[:3]] + [{sizes[-1]: sizes[-1] - 1}]
        for choice in choices:
            yield {name: stretch(x, choice) for name, x in self.inputs.items()}

    def ask_onnxruntime(self, inputs: Arrays) -> Arrays | None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(self.path, options)
            arrays = session.run(None, {name: np.asarray(x) for name, x in inputs.items()})
        except Exception:  # It has a class for each kind of refusal.
            return None
        return dict(zip((each.name for each in session.get_outputs()), arrays, strict=True))

    def judge_other_sizes(self, artifact: Path, sizes: list[int]) -> Outcome:
        outcome = Outcome("pinned")
        for inputs in self.resize_inputs(sizes):
            shapes = [x.shape for x in inputs.values()]
            got, complaint = self.run(artifact, inputs), self.complaint
            if got is None or not are_close(got, self.ask_onnxruntime(inputs)):
                static = self.run(self.path, inputs)
                if got is None and static is not None:
                    outcome = Outcome("narrow", f"{shapes}: {complaint}")
                if got is not None and not are_close(got, static):
                    return Outcome("fails", f"{shapes}: {self.complaint or 'the numbers differ'}")
            if got is not None and outcome.verdict == "pinned":
                outcome = Outcome("agrees")
        return outcome

    def judge(self) -> Outcome:
        self.fix_settings()
        offered = sorted({n for x in self.inputs.values() for n in x.shape if n > 1})
        if not offered:
            return Outcome("sizeless")
        sizes, artifact = self.choose_dimensions(offered), self.folder / "net"
        if not sizes:
            return Outcome("refused" if ": node '" in self.complaint else "fails", self.complaint)
        if not self.call("compile", self.path, *self.write(sizes), *self.flags, "-o", artifact):
            return Outcome("fails", self.complaint)
        results = self.run(artifact, self.inputs)
        if results is None:
            return Outcome("fails", self.complaint)
        outcome = conformance.check_outputs(self.test, results, self.wanted)
        return self.judge_other_sizes(artifact, sizes) if outcome.verdict == "passes" else outcome


def stretch(x: np.ndarray, sizes: dict[int, int]) -> np.ndarray:
    """Repeats or cuts the test's own numbers, so that most indices stay valid."""
    for axis, size in enumerate(x.shape):
        if size in sizes:
            x = x.take(np.arange(sizes[size]), axis, mode="wrap")
    return x


def are_close(got: Arrays, wanted: Arrays | None) -> bool:
    def is_close(x: np.ndarray, y: np.ndarray) -> bool:
        if (x.dtype, x.shape) != (y.dtype, y.shape) or x.dtype.kind != "f":
            return x.dtype == y.dtype and np.array_equal(x, y)
        scale = float(np.abs(y[np.isfinite(y)]).max(initial=0))
        tolerance = 2e-3 if x.dtype == np.float16 else 1e-5
        return np.allclose(x, y, tolerance, tolerance * scale, equal_nan=True)

    return wanted is not None and all(is_close(x, wanted[name]) for name, x in got.items())


def judge(name: str, least: int = 1, flags: tuple[str, ...] = ()) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return Trial(conformance.list_tests()[name], Path(folder), least, list(flags)).judge()
        except CrashError as crash:
            return Outcome("fails", str(crash))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev ranged-nodes", description=__doc__, epilog="Other flags go to `ingot compile`."
    )
    parser.add_argument("pattern", nargs="?", default="", help="only tests whose names match this")
    parser.add_argument("--least", type=int, choices=[0, 1], default=1, help="where ranges begin")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options, flags = parser.parse_known_args()
    names = [n for n in conformance.PASSING.read_text().split() if re.search(options.pattern, n)]
    conformance.list_tests()
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(lambda name: judge(name, options.least, tuple(flags)), names)
        for name, outcome in zip(names, outcomes, strict=True):
            counts[outcome.verdict] += 1
            if outcome.detail:
                print(f"{name}: {outcome.verdict}: {outcome.detail}", flush=True)
    for verdict, meaning in VERDICTS.items():
        print(f"{counts[verdict]:5} {meaning}")
    return int(counts["fails"] > 0)


if __name__ == "__main__":
    sys.exit(main())
