"""A user's CMake project."""

import os
import shutil
from pathlib import Path

import numpy as np

from tests.e2e.deploy.models import assert_predicts, write_sources
from tests.e2e.support import HERE, execute, system_c_command

DATA = (np.arange(16 * 12 * 12) % 7 - 3).astype(np.float32).reshape(1, 16, 12, 12)
BUILD_TREE = Path(os.environ["INGOT"]).parents[1]
ADD_MODEL = """find_package(ingot 0.1 REQUIRED)
ingot_add_model(net GRAPH net-symbol.json PARAMS 0.npz SHAPE "data=1|4,16,12,12" ${EXTRA})
"""


def configure(folder, lines, library, prefix, *flags):
    write_sources(folder)
    shutil.copy(HERE / "programs/print_y.c", folder)
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(client C)\n{lines}\n"
        f"add_executable(main print_y.c)\ntarget_link_libraries(main PRIVATE {library})\n"
        "install(TARGETS main)\n"
    )
    flags += (f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_COMPILER={';'.join(system_c_command())}")
    execute("cmake", "-S", folder, "-B", folder / "build", "-GNinja", *flags)


def assert_runs(program, seed=0):
    assert_predicts(np.float32([execute(program, cwd="/", env={}).split()]), DATA, seed)


def build(folder):
    """Whether the model was compiled."""
    return "Compiling the model" in execute("cmake", "--build", folder / "build")


def install(folder):
    """Returns the prefix, which has been moved and has outlived the build."""
    execute("cmake", "--install", folder / "build", "--prefix", folder / "first")
    shutil.rmtree(folder / "build")
    return (folder / "first").rename(folder / "installed")


def assert_installed(folder, prefix):
    """The installation compiles, links and runs a model, and takes nothing from the checkout."""
    program = prefix / "bin" / "ingot"
    assert str(HERE.parents[1]) not in execute("ldd", program, env={"PATH": os.defpath})
    configure(folder, ADD_MODEL, "net", prefix)
    assert build(folder)
    assert_runs(folder / "build" / "main")
    graph = [prefix / "share/ingot/examples/stripes/stripes.json", "--dim=batch=2"]
    for flag in ["--device=cuda:0", "--backend=onednn", "--target=aarch64-linux-gnu"]:
        trace = folder / "loaded"
        environment = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(trace)}
        execute(program, "compile", *graph, flag, "-o", folder / "other", env=environment)
    assert not any(str(HERE.parents[1]) in file.read_text() for file in folder.glob("loaded.*"))
