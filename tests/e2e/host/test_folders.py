"""Whenever a command is stopped, its folder holds all of the old files or all of the new."""

import itertools
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

from tests.e2e.onnx_models.models import write
from tests.e2e.support import attempt, build_preload, ingot, normal, save

SCALING = "net (float[n, 8] x) => (float[n, 8] y) { y = Mul(x, w) }"


def read_files(folder):
    visible = [path for path in folder.rglob("*") if ".ingot-" not in str(path) and path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in visible}


def list_leftovers(folder):
    return [path for path in folder.rglob("*") if path.name[0] == "." or path.is_symlink()]


def stopping(folder, at, number):
    shim = build_preload(folder, "interrupt")
    return os.environ | {"LD_PRELOAD": shim, "AT": str(at), "SIGNAL": str(int(number))}


@pytest.fixture
def commands(tmp_path):
    """Each lacks only its folder. The folder `old` holds an artifact for them to replace."""
    model = write(tmp_path, SCALING, w=normal(8))
    params = save(tmp_path / "w.npz", {"w": np.ones(8, "f4")})
    ingot("compile", model, "--dim=n=1", "--name=old", "-o", tmp_path / "old")
    return {
        "compile": ["compile", model, "--dim=n=2", "--params", params, "--name=new", "-o"],
        "repack": ["repack", "--params", params],
    }


@pytest.mark.parametrize(
    "name, number",
    [("compile", signal.SIGKILL), ("repack", signal.SIGKILL), ("repack", signal.SIGINT)],
)
def test_a_stop_at_any_rename(tmp_path, commands, name, number):
    old, folder = tmp_path / "old", tmp_path / "folder"
    ingot(*commands[name], shutil.copytree(old, tmp_path / "new"))
    states, seen = [read_files(old), read_files(tmp_path / "new")], set()
    for at in itertools.count(1):
        shutil.copytree(old, folder)
        done = attempt(*commands[name], folder, env=stopping(tmp_path, at, number))
        seen.add(states.index(read_files(folder)))
        ingot(*commands[name], folder)
        assert read_files(folder) == states[1] and not list_leftovers(folder)
        shutil.rmtree(folder)
        if done.returncode == 0:
            break
    assert seen == {0, 1}


def test_a_second_compile_waits_for_the_first(tmp_path, commands):
    def start(*flags, **options):
        *command, output = map(str, [os.environ["INGOT"], *commands["compile"]])
        return subprocess.Popen([*command, *flags, output, tmp_path / "old"], **options)

    first = start("--cpu=x86-64", env=stopping(tmp_path, 5, signal.SIGSTOP))
    os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WNOWAIT)
    second = start()
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(2)
    first.send_signal(signal.SIGCONT)
    assert (first.wait(), second.wait()) == (0, 0)
    ingot(*commands["compile"], tmp_path / "new")
    assert read_files(tmp_path / "old") == read_files(tmp_path / "new")


def test_another_models_files_do_not_go_unsaid(tmp_path, commands):
    (tmp_path / "old/notes.txt").write_text("mine")
    done = attempt(*commands["compile"], tmp_path / "old")
    assert "'new' has replaced 'old'" in done.stderr and "libold.so" in done.stderr
    assert (tmp_path / "old/notes.txt").read_text() == "mine"
