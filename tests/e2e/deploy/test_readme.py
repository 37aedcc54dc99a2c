"""The README, followed from top to bottom in a fresh home, and the examples in the help."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import onnx
from onnx import helper

from tests.e2e.deploy import project
from tests.e2e.support import ROOT, execute, ingot, normal, save, system_c_command
from tools.support.graphs import Graph

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


def write_users_models(folder):
    """What the commands call net.onnx, net-symbol.json and net-0000.params."""
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 3]) for name in "xy"
    )
    w = onnx.numpy_helper.from_array(normal(3, 3), "w")
    graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [w])
    onnx.save(helper.make_model(graph), folder / "net.onnx")
    g = Graph()
    g.save(folder / "net-symbol.json", g.op("broadcast_mul", g.variable("data"), g.variable("w")))
    # A file's content decides how it is read, and not its name.
    for name in ["net-0000.params", "retrained.safetensors"]:
        save(
            folder / "w.npz", {"w": normal(3, 3) if "retrained" in name else normal(1, 3, 1, 1)}
        ).rename(folder / name)


def write_script(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def prepare_block(folder, language, text):
    """The command that runs it. A fragment gets the rest of its program."""
    if language == "cmake":
        start = "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nadd_executable(app app.c)\n"
        (folder / "CMakeLists.txt").write_text(start + text)
        (folder / "app.c").write_text('#include "net.h"\nint main(void) { return !net_program(); }')
        text = "cmake -GNinja -B app; cmake --build app; app/app"
    elif language == "c":
        start = '#include "stripes.h"\nfloat image[256], direction[3];\n'
        (folder / "part.c").write_text(f"{start}int main(void) {{ {text} return !direction[0]; }}")
        text = "cc part.c -I stripes stripes/libstripes.so -Wl,-rpath,stripes; ./a.out"
    return [*(["python"] if language == "python" else ["bash", "-e"]), "-c", text]


def test_the_readme(tmp_path):
    home, checkout, bin_folder = tmp_path / "home", tmp_path / "checkout", tmp_path / "bin"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    write_users_models(checkout)
    # Running `./dev test` would begin this test again.
    outside = [
        "env",
        "-i",
        *(f"{name}={value}" for name, value in os.environ.items() if name != "PYTHONPATH"),
    ]
    write_script(
        checkout / "dev",
        f'[ "$1" = test ] || exec {shlex.join([*outside, str(ROOT / "dev")])} "$@"',
    )
    (checkout / "dist").symlink_to(ROOT / "dist")
    assert "./dev test\n" in (ROOT / ".ci/run").read_text()

    execute("python", "-m", "venv", "--system-site-packages", tmp_path / "venv")
    bin_folder.mkdir()
    write_script(bin_folder / "cc", f'exec {shlex.join(system_c_command())} "$@"')
    path = [tmp_path / "venv/bin", bin_folder, os.environ["PATH"]]
    environment = {"HOME": str(home), "PATH": ":".join(map(str, path))} | OFFLINE

    printed = ""
    for language, text in BLOCKS:
        printed += execute(*prepare_block(checkout, language, text), cwd=checkout, env=environment)
    assert "all as expected" in printed and (checkout / "plan.html").exists()
    assert "py.typed" in execute("pip", "show", "--files", "ingot", env=environment)

    shutil.rmtree(tmp_path / "venv")


def test_an_installation_may_move(tmp_path):
    execute(ROOT / "dev", "install", tmp_path / "prefix")
    (tmp_path / "client").mkdir()
    project.assert_installed(tmp_path / "client", (tmp_path / "prefix").rename(tmp_path / "moved"))
    shutil.rmtree(tmp_path / "moved")


def test_the_examples_in_the_help(tmp_path):
    write_users_models(tmp_path)
    save(tmp_path / "in.npz", {"x": normal(1, 3)})
    save(tmp_path / "train.npz", {"x": normal(40, 3), "label": np.arange(40) % 3})
    examples = {
        command: re.findall(
            r"^ +ingot (.*)", ingot(command, "--help").partition("Examples:")[2], re.MULTILINE
        )
        for command in re.findall(
            r"^ +ingot (\w+)", ingot("--help").partition("Examples:")[2], re.MULTILINE
        )
    }
    assert len(examples) == 10 and all(examples.values())
    for command, lines in examples.items():
        for line in lines:
            is_timed = command in ("bench", "tune")
            ingot(*shlex.split(line), *["--seconds=0.01"] * is_timed, cwd=tmp_path)


def test_an_installation_without_onednn(tmp_path):
    execute(ROOT / "dev", "install", tmp_path / "prefix", "--without-onednn")
    assert not list((tmp_path / "prefix").rglob("*dnnl*"))
    package = ["--no-deps", "--target", tmp_path / "site", tmp_path / "prefix/share/ingot/python"]
    execute("pip", "install", *package, env=os.environ | OFFLINE)
    assert (tmp_path / "site/ingot/py.typed").exists()
    write_users_models(tmp_path)
    command = [tmp_path / "prefix/bin/ingot", "check", tmp_path / "net.onnx", "--dim=batch=1"]
    assert "ok:" in execute(*command)
    done = subprocess.run([*command, "--backend=onednn"], capture_output=True, text=True)
    assert done.returncode == 1 and "this Ingot was installed without it" in done.stderr
    shutil.rmtree(tmp_path / "prefix")
