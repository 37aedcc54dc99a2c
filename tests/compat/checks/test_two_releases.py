"""A released artifact and a new one in one program, where the first on the link line gives both
their runtime."""

import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.compat.checks.test_stored_files import RELEASES
from tests.e2e.support import execute, ingot, run, system_c_command, system_compiler

IMAGE = (np.arange(256, dtype=np.float32).reshape(1, 16, 16, 1) % 7 - 3) / 50
#: Each but the first needs a part of the runtime that the released artifact does not use.
KINDS = {
    "plain": [],
    "several-cpus": ["--cpu=x86-64,x86-64-v3", "--embed-weights"],
    "onednn": ["--backend=onednn"],
    "cuda": ["--device=cuda:0", "--cuda-arch=sm_90"],
    "ranges": ["--dim=batch=2..8", "--backend=onednn"],
}


def compile_again(release, folder, *overrides):
    flags = ["--params", release / "run/weights.safetensors", "--dim=batch=1", "--name=fresh"]
    ingot("compile", release / "stripes.json", *flags, *overrides, "-o", folder / "fresh")
    return folder / "fresh"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_either_order_shared_or_static(tmp_path, release, kind):
    old, new = release / "stripes", compile_again(release, tmp_path, *KINDS[kind])
    # The stand-in for a GPU looks for the kernels' source beside a program that holds them.
    for source in new.glob("*.cu"):
        shutil.copy(source, tmp_path)
    expected = run(tmp_path, old, {"image": IMAGE})["direction"]

    for is_new_first in [False, True]:
        source = [
            Path(__file__).with_name("two_releases.c"),
            *["-DNEW_HEADER_FIRST"] * is_new_first,
            *["-DHAS_RANGES"] * (kind == "ranges"),
        ]
        execute(
            *system_c_command(), "-c", *source, f"-I{old}", f"-I{new}", "-o", tmp_path / "main.o"
        )
        for endings in itertools.product(["so", "a"], repeat=2):
            libraries = [old / f"libstripes.{endings[0]}", new / f"libfresh.{endings[1]}"]
            link = [*libraries[:: -1 if is_new_first else 1], "-pthread", "-ldl", "-lm"]
            link += [f"-Wl,-rpath,{old}:{new}", "-o", tmp_path / "main"]
            execute(*system_c_command(), tmp_path / "main.o", *link)
            printed = np.float32(execute(tmp_path / "main", old, new).split()).reshape(2, 3)
            np.testing.assert_allclose(printed, expected.repeat(2, 0), atol=1e-5, err_msg=str(link))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_new_cpp_header_serves_both(tmp_path, release):
    old, new = release / "stripes", compile_again(release, tmp_path)
    expected = run(tmp_path, old, {"image": IMAGE})["direction"]

    def build(*arguments):
        execute(system_compiler("g++"), *arguments, env={"PATH": os.defpath})

    source = Path(__file__).with_name("two_releases.cpp")
    build("-std=c++20", "-c", source, f"-I{new}", f"-I{old}", "-o", tmp_path / "main.o")
    for ending, order in itertools.product(["so", "a"], [1, -1]):
        link = [old / f"libstripes.{ending}", new / f"libfresh.{ending}"][::order]
        link += ["-pthread", "-ldl", f"-Wl,-rpath,{old}:{new}", "-o", tmp_path / "main"]
        build(tmp_path / "main.o", *link)
        printed = np.float32(execute(tmp_path / "main", old, new).split()).reshape(2, 3)
        np.testing.assert_allclose(printed, expected.repeat(2, 0), atol=1e-5, err_msg=str(link))
