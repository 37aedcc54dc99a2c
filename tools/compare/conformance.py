"""The backend node tests of the `onnx` package, run through `ingot run`.

As a program it rewrites the list of those that pass, and prints docs/onnx-operators.md.
"""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

PASSING = Path(__file__).resolve().parents[2] / "tests" / "e2e" / "onnx_models" / "passing.txt"
#: These expect a rounding error of 1.9e-7 where the value is 0, so ONNX's own tests allow more.
LOOSER_ATOL = dict.fromkeys(["test_dft_inverse", "test_dft_inverse_opset19"], 1e-6)
#: This expects the rounding errors of a softmax whose every step is in float16. Ingot rounds only
#: its result, and so differs in two elements by two units in the last place.
LOOSER_RTOL = {"test_attention_4d_causal_fp16_expanded": 2e-3}
HELD_AS = {"bfloat16": "float32", "int4": "int8", "uint4": "uint8"}
HELD_AS |= {"int2": "int8", "uint2": "uint8"}
#: These expect the numbers that NumPy draws from a seed, so only their types and shapes count.
DRAWING = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
PLAIN_TYPES = [
    "bool",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


@dataclass
class Outcome:
    #: "passes", "draws", "refused" or "fails".
    verdict: str
    detail: str = ""


def is_held_as_bits(dtype: np.dtype[Any]) -> bool:
    return dtype.name.startswith(("float8", "float4"))


def name_tensors(declared: Any, values: Any) -> dict[str, NDArray[Any]]:
    """Leaves out what an .npz file cannot hold; the model is then refused for its types."""
    arrays = {}
    for value, given in zip(declared, values, strict=False):
        if value.type.HasField("tensor_type"):
            is_proto = isinstance(given, onnx.TensorProto)
            array = onnx.numpy_helper.to_array(given) if is_proto else np.asarray(given)
            if array.dtype.name in HELD_AS:
                arrays[value.name] = array.astype(HELD_AS[array.dtype.name])
            elif is_held_as_bits(array.dtype):
                arrays[value.name] = array.view(np.uint8)
            elif array.dtype.name in PLAIN_TYPES:
                arrays[value.name] = array
    return arrays


def run_data_set(test: TestCase, given: Any, wanted: Any, flags: list[str]) -> Outcome:
    """`ingot run` itself takes inputs that decide shapes as constants."""
    graph = test.model.graph
    with tempfile.TemporaryDirectory() as temporary:
        model, inputs, outputs = (Path(temporary, name) for name in ["m.onnx", "in.npz", "out.npz"])
        onnx.save(test.model, model)
        np.savez(inputs, **name_tensors(graph.input, given))  # type: ignore[arg-type]
        command = [os.environ["INGOT"], "run", str(model), "--threads=1", *flags]
        command += [f"--inputs={inputs}", f"--outputs={outputs}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if done.returncode != 0:
            cause = done.stderr.partition(f"{model}: ")[2]
            return Outcome(
                "refused" if done.returncode == 1 and cause else "fails", cause or done.stderr
            )
        return check_outputs(test, dict(np.load(outputs)), wanted)


def check_outputs(test: TestCase, results: dict[str, NDArray[Any]], wanted: Any) -> Outcome:
    graph = test.model.graph
    expected = name_tensors(graph.output, wanted)
    if list(results) != list(expected):
        return Outcome("fails", f"the outputs are {list(results)}")
    for value, got, want in zip(graph.output, results.values(), expected.values(), strict=True):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return Outcome(
                "fails", f"{value.name} is {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
            )
        if DRAWING.match(test.name):
            return Outcome("draws")
        declared = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if is_held_as_bits(declared):
            got, want = (each.view(declared).astype(np.float64) for each in (got, want))
        rtol = (
            2**-6
            if value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
            else LOOSER_RTOL.get(test.name, test.rtol)
        )
        atol = LOOSER_ATOL.get(test.name, test.atol)
        agrees = (
            np.isclose(got, want, rtol, atol, equal_nan=True)
            if want.dtype.kind == "f"
            else got == want
        )
        if not agrees.all():
            return Outcome("fails", f"{value.name} has {got[~agrees][:4]} for {want[~agrees][:4]}")
    return Outcome("passes")


def run_test(test: TestCase, flags: list[str]) -> Outcome:
    for given, wanted in test.data_sets:
        outcome = run_data_set(test, given, wanted, flags)
        if outcome.verdict != "passes":
            break
    return outcome


def run_tests(tests: dict[str, TestCase], *flags: str) -> dict[str, Outcome]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = pool.map(lambda test: run_test(test, list(flags)), tests.values())
        return dict(zip(tests, outcomes, strict=True))


@cache
def list_tests() -> dict[str, TestCase]:
    with warnings.catch_warnings(action="ignore"):
        return dict(sorted((test.name, test) for test in load_model_tests(kind="node")))


def operator_of(name: str) -> str:
    """An expanded test counts for the operator whose definition it spells out."""
    test = list_tests().get(name.partition("_expanded")[0], list_tests()[name])
    node = test.model.graph.node[-1]
    return str(f"{node.domain}.{node.op_type}" if node.domain else node.op_type)


def write_page(passing: set[str]) -> str:
    tests = {name: operator_of(name) for name in list_tests()}
    totals, passes = Counter(tests.values()), Counter(tests[name] for name in passing)
    command = [os.environ["INGOT"], "operators", "--onnx", *sorted(totals)]
    by_verdict = defaultdict(list)
    for line in subprocess.check_output(command, text=True).splitlines():
        name, _, verdict = line.partition(": ")
        by_verdict[verdict].append(name)
    cells = [f"`{name}` | {passes[name]}/{totals[name]}" for name in by_verdict.pop("supported")]
    cells += [" | "] * (-len(cells) % 3)
    height = len(cells) // 3
    parts = [
        "# ONNX's operators\n",
        "<!-- Written by `./dev docs`. -->\n",
        f"Ingot passes {len(passing):,} of the {len(tests):,} node tests of"
        f" onnx {onnx.__version__}.\n"
        f"Another {sum(map(bool, map(DRAWING.match, tests)))} expect the very numbers that NumPy"
        " draws, and Ingot draws its own. It refuses the others by name.\n"
        "[ONNX models](onnx.md#limits) says which types and uses are refused.\n",
        "## Supported\n",
        "| Operator | Tests " * 3 + "|",
        "| --- " * 6 + "|",
        *(f"| {' | '.join(cells[row::height])} |" for row in range(height)),
        "\n## Left out\n",
    ]
    for reason, names in sorted(by_verdict.items()):
        line = f"- {', '.join(f'`{name}`' for name in names)}: {reason}."
        parts.append(textwrap.fill(line, 100, subsequent_indent="  ", break_long_words=False))
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    outcomes = run_tests(list_tests())
    for name, outcome in outcomes.items():
        if outcome.verdict == "fails":
            print(f"{name}: {outcome.detail}", file=sys.stderr)
    passed = [name for name, outcome in outcomes.items() if outcome.verdict == "passes"]
    PASSING.write_text("".join(f"{name}\n" for name in passed))
    print(write_page(set(passed)), end="")
