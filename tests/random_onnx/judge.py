"""Runs a model through Ingot, where ONNX Runtime and ONNX's own evaluator agree on its result."""

import os
import pickle
import re
import shlex
import signal
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from tests.random_onnx.contrib_recipes import DOMAIN
from tests.random_onnx.generator import generate
from tests.random_onnx.recipes import RECIPES, elementwise, power

MOST_ATTEMPTS = 60
TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-7}
#: Ingot may be this many times further from ONNX's evaluator than ONNX Runtime may.
LEEWAY = 5
#: Beside the relative error: what docs/numbers.md allows, and the oracles' 1/6 as a float32.
ABSOLUTE_ERRORS = {"Gelu": 2e-6, "HardSwish": 1e-7}
#: How the compiler says that a node cannot take a range.
NO_RANGE = re.compile("cannot vary from run to run|cannot take the range|only in some runs")

onnxruntime.set_default_logger_severity(4)
# Loads the evaluator's operators once, and not in each child process.
ReferenceEvaluator(onnx.helper.make_node("Relu", ["x"], ["y"]))


def is_elementwise(case):
    return RECIPES[case.operator] in (elementwise, power)


def find_difference(case, results, expected, leeway=1):
    """An elementwise result is judged by each element, and any other by its largest."""
    for i, (got, want) in enumerate(zip(results, expected, strict=True)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"y{i} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
        agrees = got == want
        if want.dtype.kind == "f":
            tolerance, size = leeway * TOLERANCES[want.dtype.name], np.abs(want.astype(float))
            if not is_elementwise(case):
                size = size[np.isfinite(size)].max(initial=0)
            allowed = tolerance * np.nan_to_num(size, posinf=0) + leeway * np.finfo(want.dtype).tiny
            allowed += ABSOLUTE_ERRORS.get(case.operator, 0)
            with np.errstate(all="ignore"):
                agrees |= (abs(got.astype(float) - want) <= allowed) | np.isnan(got) & np.isnan(
                    want
                )
        if not agrees.all():
            at = tuple(map(int, np.argwhere(~agrees)[0]))
            return f"y{i}{list(at)} is {got[at]}, not {want[at]}"
    return None


def overflows(case, results):
    """Whether huge terms gave NaN, which depends on the order of a sum and on its formula."""
    weights = map(onnx.numpy_helper.to_array, case.model.graph.initializer)
    sizes = np.concatenate(
        [np.abs(x, dtype=float).ravel() for x in [*case.inputs.values(), *weights]]
    )
    has_huge = (sizes[np.isfinite(sizes)] > 1e18).any()
    return not is_elementwise(case) and has_huge and any(np.isnan(y).any() for y in results)


def ask_oracles(case):
    """Their result, or None unless both give it. ONNX Runtime alone knows its own operators."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        first = session.run(None, case.inputs)
        if case.operator.startswith(DOMAIN):
            return first
        with warnings.catch_warnings(action="ignore"):
            second = list(map(np.asarray, ReferenceEvaluator(case.model).run(None, case.inputs)))
        return None if find_difference(case, first, second) or overflows(case, second) else second
    except Exception:
        return None


def in_a_child(function):
    """An oracle may crash or hang, which gives None."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(function(), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def find_case(seed, **choices):
    """The seed's first model on which the oracles agree, with their result; or None."""

    def search(attempts):
        for attempt in attempts:
            case = generate(seed, attempt, **choices)
            if case and (expected := ask_oracles(case)) is not None:
                return case, expected

    for first in range(0, MOST_ATTEMPTS, 10):
        if found := in_a_child(lambda first=first: search(range(first, first + 10))):
            return found
    return None


def write(case, folder):
    """Writes the case's files, and returns the command that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **case.inputs)
    files = [f"--inputs={folder / 'inputs.npz'}", f"--outputs={folder / 'outputs.npz'}"]
    return [os.environ["INGOT"], "run", str(folder / "model.onnx"), *files, *case.flags]


def check(case, expected):
    """What went wrong, or None."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            command = write(case, Path(folder))
            done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        except subprocess.TimeoutExpired:
            return "no answer in 120 s"
        # The oracles pool an image that is smaller than the window to nothing. That is a mistake.
        is_small = re.search("do not fit an axis|its window needs", done.stderr)
        if done.returncode == 1 and is_small and not expected[0].size:
            return None
        if done.returncode != 0:
            return f"exit status {done.returncode}: {done.stderr.rpartition('.onnx: ')[2][:300]}"
        return find_difference(case, np.load(f"{folder}/outputs.npz").values(), expected, LEEWAY)


def save_failure(case, expected, folder):
    """Returns the command that repeats it."""
    command = write(case, folder)
    np.savez(folder / "expected.npz", **{f"y{i}": array for i, array in enumerate(expected)})
    return shlex.join(command)
