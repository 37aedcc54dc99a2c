"""What the end-to-end tests share."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SHARED_MODELS = ROOT.parent / "shared" / "models"
needs_shared_models = pytest.mark.skipif(
    not SHARED_MODELS.is_dir(), reason="../shared/models is not there"
)


def attempt(*arguments, **options):
    command = [os.environ["INGOT"], *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, errors="replace", **{"timeout": 600} | options
    )


def ingot(*arguments, **options):
    done = attempt(*arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments, status=1):
    done = attempt(*arguments)
    assert done.returncode == status, done.stderr
    return done.stderr


def save(path, arrays):
    np.savez(path, **arrays)
    return path


def run(folder, source, inputs, *flags):
    inputs_file, outputs_file = save(folder / "in.npz", inputs), folder / "out.npz"
    ingot("run", source, *flags, "--inputs", inputs_file, "--outputs", outputs_file)
    return dict(np.load(outputs_file))


def inspect(*arguments):
    return json.loads(ingot("inspect", *arguments, "--json"))


def shape_flags(shapes):
    return [f"--shape={name}={','.join(map(str, shape))}" for name, shape in shapes.items()]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def system_compiler(name):
    """The system's own compiler where there is one, since that is what users link with."""
    found = shutil.which(name, path=os.defpath)
    return found or shutil.which({"gcc": "clang", "g++": "clang++"}[name])


def build_and_run(folder, compiler, source, *flags, arguments=()):
    program = folder / "program"
    warnings = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
    command = [system_compiler(compiler), *warnings, source, *flags, "-o", program]
    subprocess.run(command, check=True, env={"PATH": os.defpath})
    done = subprocess.run(
        [program, *arguments], capture_output=True, text=True, timeout=120, cwd="/"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
