"""The wheels, installed into a virtual environment of their own."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.e2e.deploy import project
from tests.e2e.support import ROOT, execute

GRAPH = ROOT / "examples/stripes/stripes.json"
SCRIPT = """
import importlib.metadata, json, numpy, ingot
nodes = [{"name": "y", "op": "relu", "inputs": ["x"]}]
graph = {"ingot": 1, "inputs": [{"name": "x", "shape": [2]}], "nodes": nodes, "outputs": ["y"]}
json.dump(graph, open("g.json", "w"))
print(*ingot.load(ingot.compile("g.json")).run(x=numpy.float32([-1, 2]))["y"])
print(importlib.metadata.entry_points(group="torch_dynamo_backends")["ingot"].value)
"""


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def install(prefix, *requirements):
    if not prefix.exists():
        venv.create(prefix)
    execute(
        sys.executable,
        "-m",
        "pip",
        "--python",
        prefix / "bin/python",
        "install",
        *requirements,
        timeout=3600,
    )


def assert_works(folder, prefix):
    """With nothing but the environment on the path, it loads no file of the checkout."""
    settings = {"PATH": str(prefix / "bin"), "HOME": str(folder)}
    assert execute("python", "-c", SCRIPT, cwd=folder, env=settings).split() == [
        "0.0",
        "2.0",
        "ingot._backend:backend",
    ]
    execute("ingot", "check", "g.json", cwd=folder, env=settings)
    [program] = prefix.glob("lib/*/site-packages/ingot/bin/ingot")
    assert str(ROOT) not in execute("ldd", program, env={"PATH": os.defpath})
    project.configure(folder, project.ADD_MODEL, "net", prefix)
    assert project.build(folder)
    project.assert_runs(folder / "build/main")


def test_the_wheel_and_its_extras(tmp_path):
    execute(ROOT / "dev", "wheel")
    execute(ROOT / "dev", "wheel", "--onednn")
    [wheel] = (ROOT / "dist").glob("ingot-*-manylinux*.whl")
    assert wheel.stat().st_size < 100e6
    install(prefix := tmp_path / "environment", wheel)
    assert_works(tmp_path, prefix)

    command = [prefix / "bin/ingot", "compile", GRAPH, "--dim=batch=2", "-o", tmp_path / "out"]
    for extra, flag in [("cuda", "--device=cuda:0"), ("onednn", "--backend=onednn")]:
        refused = subprocess.run([*command, flag], env={}, capture_output=True, text=True)
        assert refused.returncode == 1 and f"extra `{extra}`" in refused.stderr
        install(prefix, f"--find-links={wheel.parent}", f"{wheel}[{extra}]")
        execute(*command, flag, env={})
    execute(prefix / "bin/ingot", "bench", tmp_path / "out", "--seconds=0.01", env={})


def test_a_git_url(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "environment"
    execute("git", "clone", ROOT, clone)
    install(prefix, f"git+{clone.as_uri()}")
    shutil.rmtree(clone)
    assert_works(tmp_path, prefix)
