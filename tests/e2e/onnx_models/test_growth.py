"""The compiler's memory grows no faster than the graph and its weights."""

import os
import shutil
import sys

import numpy as np
import pytest

from tests.e2e.onnx_models.models import write
from tests.e2e.support import execute, normal, refusal, save

#: A child starts with its parent's peak, so the parent must be small.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def peak_mib(model, *flags):
    command = [os.environ["INGOT"], "compile", model, *flags, "-o", model.parent / "net"]
    return int(execute(sys.executable, "-c", MEASURE, *command)) / 1024


def write_layers(folder, count, width):
    nodes = [f"m{i} = MatMul(t{i}, w{i}) t{i + 1} = Tanh(m{i})" for i in range(count)]
    text = f"net (float[4, {width}] t0) => (float[4, ?] t{count}) {{ {' '.join(nodes)} }}"
    return write(folder, text, **{f"w{i}": np.ones((width, width), "f4") for i in range(count)})


def test_a_wide_concat(tmp_path):
    names = [f"x{i}" for i in range(3000)]
    inputs = ", ".join(f"float[4, 8] {name}" for name in names)
    text = f"net ({inputs}) => (float[4, ?] y) {{ y = Concat<axis = 1>({', '.join(names)}) }}"
    assert peak_mib(write(tmp_path, text)) < 300


def test_a_long_training_step(tmp_path):
    assert peak_mib(write_layers(tmp_path, 1000, 8), "--optimizer=adam", "--loss=mse") < 300


@pytest.mark.parametrize(
    "count, width, flag",
    [(1, 8192, None), (16, 2048, None), (16, 2048, "--embed-weights"), (16, 2048, "--params")],
)
def test_twice_the_weights(tmp_path, count, width, flag):
    start, weights_mib = peak_mib(write_layers(tmp_path, 1, 16)), 256
    flags = [flag] if flag else []
    if flag == "--embed-weights":
        start += 32  # The object file grows in the heap until glibc maps it.
    if flag == "--params":
        tuned = {f"w{i}": np.full((width, width), i, "f4") for i in range(count)}
        flags.append(save(tmp_path / "tuned.npz", tuned))
    assert peak_mib(write_layers(tmp_path, count, width), *flags) < start + 2.1 * weights_mib
    shutil.rmtree(tmp_path)


def test_too_many_inputs_of_a_node(tmp_path):
    text = f"net () => (float[?] y) {{ y = Concat<axis = 0>({', '.join(['w'] * 65537)}) }}"
    assert "65536" in refusal("inspect", write(tmp_path, text, w=normal(1))).replace(",", "")
