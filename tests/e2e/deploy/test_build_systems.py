"""CMake and pkg-config, as a user's project calls them."""

import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.e2e.deploy import project
from tests.e2e.deploy.models import compile_net, make_weights
from tests.e2e.support import HERE, execute, ingot, inspect, save, system_c_command
from tools.support.tuning import write_tuning

GENERATORS = ["Ninja", *["Unix Makefiles"] * bool(shutil.which("make"))]


@pytest.mark.parametrize("extra", ["", "STATIC"])
@pytest.mark.parametrize("generator", GENERATORS)
def test_a_model_is_compiled_again_when_its_inputs_change(tmp_path, generator, extra):
    folder = tmp_path / "my project"
    folder.mkdir()
    flags = [f"-G{generator}", f"-DEXTRA={extra}"]
    project.configure(folder, project.ADD_MODEL, "net", project.BUILD_TREE, *flags)
    assert project.build(folder)
    project.assert_runs(folder / "build/main")
    assert not project.build(folder)

    save(folder / "0.npz", make_weights(seed=1))
    assert project.build(folder)
    project.assert_runs(folder / "build/main", seed=1)

    execute("cmake", folder / "build", f"-DEXTRA={extra};OPTIONS;--cpu=x86-64")
    assert project.build(folder)
    assert inspect(folder / "build/net.ingot")["cpu"] == "x86-64"
    execute("cmake", "--build", folder / "build", "--clean-first")
    project.assert_runs(folder / "build/main", seed=1)


@pytest.mark.parametrize("generator", GENERATORS)
def test_an_installed_program_finds_its_model(tmp_path, generator):
    project.configure(tmp_path, project.ADD_MODEL, "net", project.BUILD_TREE, f"-G{generator}")
    project.build(tmp_path)
    project.assert_runs(project.install(tmp_path) / "bin/main")


def test_a_model_with_a_range_and_no_file_of_weights(tmp_path):
    graph = HERE / "programs/stand-in.json"
    lines = f'find_package(ingot)\ningot_add_model(net GRAPH "{graph}" PARAMS DIM batch=1..9)'
    project.configure(tmp_path, lines, "net", project.BUILD_TREE)
    execute("cmake", "--build", tmp_path / "build", "--target", "net-compile")
    assert inspect(tmp_path / "build/net.ingot")["dimensions"][0]["most"] == 9


def test_a_model_is_compiled_with_its_tuning(tmp_path):
    graph = HERE / "programs/stand-in.json"
    write_tuning(tmp_path / "net.tuning", {}, "znver1")
    lines = (
        f'find_package(ingot)\ningot_add_model(net GRAPH "{graph}" DIM batch=1 TUNING net.tuning)'
    )
    project.configure(tmp_path, lines, "net", project.BUILD_TREE)
    execute("cmake", "--build", tmp_path / "build", "--target", "net-compile")
    assert str(tmp_path / "net.tuning") in (tmp_path / "build/net.ingot.d").read_text()


def test_the_depfile_lists_external_data(tmp_path):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    w = numpy_helper.from_array(np.float32([1, 2]), "w")
    graph = helper.make_graph([helper.make_node("Mul", ["x", "w"], ["y"])], "g", [x], [y], [w])
    external = {"save_as_external_data": True, "location": "a $1 #data", "size_threshold": 0}
    onnx.save(helper.make_model(graph), tmp_path / "g.onnx", **external)
    ingot("compile", "g.onnx", "-o", "out", "--depfile=g.d", cwd=tmp_path)
    assert (tmp_path / "g.d").read_text() == f"out/libg.so: g.onnx {tmp_path}/a\\ $$1\\ \\#data\n"


@pytest.mark.parametrize("library, flags", [("net::net", []), ("net::static", ["--embed-weights"])])
def test_an_artifact_is_a_cmake_package(tmp_path, library, flags):
    moved = compile_net(tmp_path, *flags).rename(tmp_path / "moved")
    project.configure(tmp_path, "find_package(net REQUIRED)", library, moved)
    assert not project.build(tmp_path)
    project.assert_runs(tmp_path / "build/main")
    project.assert_runs(project.install(tmp_path) / "bin/main")


def test_an_artifact_has_a_file_for_pkg_config(tmp_path):
    moved = compile_net(tmp_path).rename(tmp_path / "moved")
    environment = os.environ | {"PKG_CONFIG_PATH": str(moved)}
    flags = execute("pkg-config", "--cflags", "--libs", "net", env=environment).split()
    execute(*system_c_command(), HERE / "programs/print_y.c", *flags, "-o", tmp_path / "main")
    project.assert_runs(tmp_path / "main")
