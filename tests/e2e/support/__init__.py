"""What the end-to-end tests share."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parents[1]
ROOT = HERE.parents[1]
SHARED_MODELS = ROOT.parent / "shared" / "models"
CLANG = {"gcc": "clang", "g++": "clang++"}
SANITIZERS = {"Asan": "address,undefined", "Tsan": "thread"}
needs_shared_models = pytest.mark.skipif(
    not SHARED_MODELS.is_dir(), reason="../shared/models is not there"
)


def wide(*values):
    """A test's parameters, for `./dev test-wide` alone."""
    return pytest.param(*values, marks=pytest.mark.wide)


def has_vnni():
    return "avx512_vnni" in Path("/proc/cpuinfo").read_text()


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


def compiles_or_names_a_node(graph, *flags):
    """Whether a damaged graph compiles. If not, the error has its file, one of its nodes and a
    cause in the user's terms, and is not a complaint of the verifier."""
    done = attempt("compile", graph, *flags, "--emit=loops")
    text = graph.read_text()
    if done.returncode == 0:
        assert done.stdout.startswith("module") and not done.stderr, (text, done.stderr)
        return True
    named = re.match(
        rf"ingot: error: {re.escape(str(graph))}: node '(.+?)': \S+ \S+ \S", done.stderr
    )
    assert done.returncode == 1 and named, (text, done.stderr)
    assert f'"name": "{named[1]}"' in text and "' op " not in done.stderr, (text, done.stderr)
    return False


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
    return found or shutil.which(CLANG[name])


def system_c_command():
    """With the linker beside it: the toolchain's, which is first on the path, has another libc."""
    compiler = Path(system_compiler("gcc"))
    return [str(compiler), f"-B{compiler.parent}"]


def execute(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, **{"timeout": 600} | options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def link_statically(folder, flags):
    """Takes models from their archives, and puts their files where the program will look."""
    libraries = {
        f"-l{archive.stem[3:]}": archive
        for flag in map(str, flags)
        if flag.startswith("-L")
        for archive in Path(flag[2:]).glob("lib*.a")
    }
    for archive in libraries.values():
        for pattern in ["*.weights", "*dnnl*", "*.cu"]:
            for file in archive.parent.glob(pattern):
                (folder / file.name).symlink_to(file)
    return [*(libraries.get(flag, flag) for flag in flags), "-pthread", "-ldl", "-lm"]


def run_under_sanitizers(folder, compiler, source, flags, arguments):
    """The runtime and the program are instrumented; generated kernels are not."""
    for name, checks in SANITIZERS.items():
        own = Path(tempfile.mkdtemp(dir=folder))
        runtime = Path(os.environ["INGOT"]).parents[1] / "tests" / f"lib{name}Runtime.a"
        command = [
            CLANG[compiler],
            "-g1",
            "-O1",
            f"-fsanitize={checks}",
            "-fno-sanitize-recover=all",
        ]
        command += ["-DSANITIZED", source, "-Wl,--whole-archive", runtime, "-Wl,--no-whole-archive"]
        execute(*command, *link_statically(own, flags), "-fuse-ld=lld", "-o", own / "program")
        execute(own / "program", *arguments, cwd="/")


def build_and_run(folder, compiler, source, *flags, arguments=()):
    program = folder / "program"
    command = [system_compiler(compiler), "-Wall", "-Wextra", "-Werror", "-pedantic", source]
    execute(*command, *flags, "-o", program, env={"PATH": os.defpath})
    printed = execute(program, *arguments, cwd="/")
    run_under_sanitizers(folder, compiler, source, flags, arguments)
    return printed


def link_flags(artifact, name):
    return [f"-I{artifact}", f"-L{artifact}", f"-l{name}", f"-Wl,-rpath,{artifact}"]


def build_preload(folder, name):
    """The path of a library for LD_PRELOAD, from that C file among the programs."""
    if not (library := folder / f"{name}.so").exists():
        execute(*system_c_command(), "-shared", "-fPIC", HERE / f"programs/{name}.c", "-o", library)
    return str(library)
