"""What a release wrote, and programs written against it, with today's build.

Each other folder of tests/compat is named for the commit of a release, and never changes.
"""

import filecmp
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.support import ROOT, execute, ingot, inspect, refusal, run, save, system_c_command
from tools.support.graphs import Graph

RELEASES = [path.parent for path in sorted((ROOT / "tests/compat").glob("*/stripes.json"))]
#: By the artifact's name: its weights, its inputs and the outputs that the release gave.
ARTIFACTS = {
    "stripes": ("run/weights.safetensors", "in.npz", "out.npz"),
    "boxes": ("boxes.safetensors", "boxes-in.npz", "boxes-out.npz"),
}
each_artifact = pytest.mark.parametrize("name", ARTIFACTS)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    return request.param


def assert_gives_the_released_outputs(folder, name, source, *flags):
    _, inputs, outputs = ARTIFACTS[name]
    actual, expected = run(folder, source, np.load(inputs), *flags), np.load(outputs)
    assert list(actual) == list(expected)
    for key, array in expected.items():
        np.testing.assert_allclose(actual[key], array, atol=1e-5, err_msg=key)


@each_artifact
def test_an_artifact_runs_and_is_inspected(tmp_path, name):
    assert_gives_the_released_outputs(tmp_path, name, name)
    with open(f"{name}/manifest.json") as manifest:
        assert inspect(name) == json.load(manifest)
    assert "<svg" in ingot("inspect", name, "--html")


@each_artifact
def test_its_stored_graph_is_checked(name):
    weights, inputs, _ = ARTIFACTS[name]
    assert "ok: within" in ingot("check", name, "--params", weights, "--inputs", inputs)


@each_artifact
def test_repacking_restores_its_weights(release, name):
    os.remove(f"{name}/{name}.weights")
    ingot("repack", name, "--params", ARTIFACTS[name][0])
    assert filecmp.cmp(f"{name}/{name}.weights", release / name / f"{name}.weights", shallow=False)


def test_it_takes_new_weights(tmp_path):
    ingot("repack", "stripes", "--params", "resumed.safetensors")
    assert "ok: within" in ingot("check", "stripes", "--params", "resumed.safetensors")
    zeros = {"filters": np.zeros((3, 3, 1, 8), np.float32), "votes": np.zeros((8, 3), np.float32)}
    ingot("repack", "stripes", "--params", save(tmp_path / "zeros.npz", zeros))
    np.testing.assert_allclose(
        run(tmp_path, "stripes", np.load("in.npz"))["direction"], 1 / 3, 1e-6
    )


@pytest.mark.parametrize(
    "name, flags",
    [
        ("stripes", ["--params=run/weights.safetensors"]),
        ("stripes", ["--params=run/weights.params"]),
        ("boxes", ["--params=boxes.safetensors", "--grad=params"]),
    ],
)
def test_a_graph_compiles_with_its_weights(tmp_path, name, flags):
    assert_gives_the_released_outputs(tmp_path, name, f"{name}.json", *flags)


def test_a_checkpoint_resumes_where_the_release_would(tmp_path):
    flags = ["--data=train.npz", "--loss=cross-entropy", "--optimizer=adam", "--lr=0.05"]
    printed = ingot("train", "stripes.json", *flags, "--epochs=31", "--resume", "-o", "run")
    assert "resuming after step 90" in printed
    with open("run/log.csv") as log:
        assert [line.split(",")[0] for line in log][1:] == [str(step) for step in range(1, 94)]

    def read_values(path):
        with open(path, "rb") as file:
            file.seek(int.from_bytes(file.read(8), "little"), os.SEEK_CUR)
            return np.frombuffer(file.read(), np.float32)

    np.testing.assert_allclose(
        read_values("run/weights.safetensors"), read_values("resumed.safetensors"), atol=1e-5
    )


@pytest.mark.parametrize("headers", ["stripes", "new"])
def test_its_c_program_works_with_a_new_library(headers):
    flags = ["--params=run/weights.safetensors", "--dim=batch=1|4"]
    ingot("compile", "stripes.json", *flags, "-o", "new")
    link = ["-Lnew", "-lstripes", f"-Wl,-rpath,{os.path.abspath('new')}"]
    execute(*system_c_command(), "main.c", f"-I{headers}", *link, "-o", "main")
    assert "all as expected" in execute("./main")


def test_its_python_program_runs():
    execute(
        sys.executable, "main.py", env=os.environ | {"PYTHONPATH": str(ROOT / "runtime/python")}
    )


@pytest.mark.parametrize(
    "file, command",
    [("graph.mlir", "check"), ("prepare.mlir", "repack")],
)
@pytest.mark.parametrize("first_line", ["", "// ingot-ir 1\n"])
def test_the_version_of_stored_ir(file, command, first_line):
    arguments = [command, "boxes", "--params=boxes.safetensors"]
    with open(f"boxes/{file}") as stored:
        text = stored.read()

    def store(text, **options):
        with open(f"boxes/{file}", "w", **options) as stored:
            stored.write(text)

    store(first_line + text, newline="\r\n", encoding="utf-8-sig")
    ingot(*arguments)
    store(f"// ingot-ir 99\n{text}")
    assert f"{file} is from a newer Ingot: it has version 99" in refusal(*arguments)
    store(f"// ingot-ir two\n{text}")
    assert f"{file} is damaged: its first line has no version" in refusal(*arguments)
    store(first_line + text[: len(text) // 2])
    assert f"{file} is damaged" in refusal(*arguments)


def test_new_stored_ir_has_a_version():
    ingot("compile", "boxes.json", "--params=boxes.safetensors", "-o", "boxes")
    for file in ["graph.mlir", "prepare.mlir"]:
        with open(f"boxes/{file}") as stored:
            assert stored.readline() == "// ingot-ir 3\n"


@pytest.mark.parametrize("first_line", ["", "// ingot-ir 2\n"])
def test_a_stored_graph_with_the_earlier_name_of_scatter(tmp_path, first_line):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("take", g.variable("x"), g.variable("i")))
    ingot("compile", graph, "--shape=x=5,2", "--shape=i=3", "--grad=x", "-o", "taking")
    stored = Path("taking/graph.mlir")
    text = stored.read_text().partition("\n")[2]
    assert "ingot.scatter " in text
    stored.write_text(first_line + text.replace("ingot.scatter ", "ingot.scatter_add "))
    assert "ok:" in ingot("check", "taking")
