"""Compiling from Python with no folder, `InferenceSession`, and stopping a compile."""

import os
import pty
import signal
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot as package
from tests.e2e.onnx_models import models
from tests.e2e.support import ROOT, normal, save

W = normal(40, 30)
TEXT = """g (float[batch, 40] x, int64 k) => (float[batch, 30] y, int64 next) {
    y = MatMul(x, w)  one = Constant<value_int = 1>()  next = Add(k, one) }"""
ENVIRONMENT = {"PYTHONPATH": str(ROOT / "runtime/python")}


@pytest.fixture(autouse=True)
def count_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(list(tmp_path.glob("cache/*/*/manifest.json")))


def assert_multiplies(folder, w):
    np.testing.assert_allclose(
        package.load(folder).run(x=normal(2, 40), k=1)["y"], normal(2, 40) @ w, atol=1e-4
    )


def test_the_cache_goes_by_content_and_options(tmp_path, count_cached):
    model, dims = models.parse(TEXT, w=W), {"batch": 2}
    assert_multiplies(folder := package.compile(model, dims=dims), W)
    assert package.compile(models.parse(TEXT, w=W), dims=dims) == folder
    assert package.compile(model, dims=dims, cpu="x86-64") != folder
    assert_multiplies(package.compile(models.parse(TEXT, w=-W), dims=dims), -W)
    for w in [2 * W, 3 * W, 2 * W]:
        assert_multiplies(
            package.compile(model, dims=dims, params=save(tmp_path / "w.npz", {"w": w})), w
        )
    assert count_cached() == 5


def test_the_cache_knows_external_data(tmp_path):
    for name, w in [("a", W), ("b", -W), ("a", 2 * W)]:
        (folder := tmp_path / name).mkdir(exist_ok=True)
        (folder / "data").unlink(missing_ok=True)
        onnx.save(
            models.parse(TEXT, w=w), folder / "g.onnx", save_as_external_data=True, location="data"
        )
        assert_multiplies(package.compile(folder / "g.onnx", dims={"batch": 2}), w)


def test_processes_share_one_compile(tmp_path, count_cached):
    (counting := tmp_path / "ingot").write_text(
        f'#!/bin/sh\necho >> "$0.log"\nexec "{os.environ["INGOT"]}" "$@"\n'
    )
    counting.chmod(0o755)
    script = "import ingot, sys; print(ingot.compile(sys.argv[1], dims={'batch': 2}), end='')"
    command, environment = (
        [sys.executable, "-c", script, models.write(tmp_path, TEXT, w=W)],
        os.environ | ENVIRONMENT | {"INGOT": str(counting)},
    )
    processes = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(4)
    ]
    [folder] = {process.communicate()[0] for process in processes}
    assert_multiplies(folder, W)
    assert (count_cached(), (tmp_path / "ingot.log").read_text()) == (1, "\n")


def test_a_failure_is_not_cached(count_cached):
    for _ in range(2):
        with pytest.raises(package.CompileError, match="nothing"):
            package.compile(models.parse(TEXT, w=W), dims={"batch": 2}, grad="nothing")
    assert count_cached() == 0
    with pytest.raises(package.CompileError, match="cannot compile a list"):
        package.compile([])


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_session_answers_as_onnx_runtime_does(tmp_path, count_cached, as_bytes):
    path = models.write(tmp_path, TEXT, w=W)
    source = path.read_bytes() if as_bytes else str(path)
    ours, theirs = (
        each.InferenceSession(source, providers=["CPUExecutionProvider"])
        for each in [package, onnxruntime]
    )
    for call in ["get_inputs", "get_outputs"]:
        own, other = (
            [(each.name, each.type, each.shape) for each in getattr(session, call)()]
            for session in [ours, theirs]
        )
        assert own == other
    for batch, names in [(3, None), (3, ["next", "y"]), (5, ["y"]), (1, []), (8, None), (70, None)]:
        inputs = {"x": normal(batch, 40), "k": np.array(batch)}
        models.assert_close(dict(enumerate(ours.run(names, inputs))), theirs.run(names, inputs))
    assert count_cached() == 3
    assert ours.run(["next"], {"x": [[0.5] * 40], "k": 4}) == [5]
    with pytest.raises(package.TensorNameError, match="'z'"):
        ours.run(["z"], inputs)
    with pytest.raises(package.TensorNameError, match="'k'"):
        ours.run(None, {"x": inputs["x"]})
    with pytest.raises(package.ShapeError, match="'x'"):
        ours.run(None, inputs | {"x": normal(2, 41)})


@pytest.mark.parametrize("through_python", [False, True])
def test_a_terminal_shows_progress_and_stops_a_compile(tmp_path, through_python):
    layers = (
        f"a{i + 1} = Softmax(b{i})  b{i + 1} = Concat<axis = 1>(a{i + 1}, x)" for i in range(1500)
    )
    graph = models.write(
        tmp_path, f"g (float[9, 3] x) => (float[9, n] b1500) {{ b0 = Neg(x) {' '.join(layers)} }}"
    )
    (scratch := tmp_path / "scratch").mkdir()
    command = [os.environ["INGOT"], "compile", graph, "-o", tmp_path / "out"]
    if through_python:
        command = [sys.executable, "-c", "import ingot, sys; ingot.compile(sys.argv[1])", graph]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        command, stderr=terminal, env=os.environ | ENVIRONMENT | {"TMPDIR": str(scratch)}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"compiling: " not in shown:
            shown += os.read(screen, 1024)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    assert [*scratch.iterdir(), *tmp_path.glob("out"), *tmp_path.glob("cache/*/*/")] == []
