"""Artifacts, as the programs that link them see them."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.e2e.support import (
    HERE,
    build_and_run,
    execute,
    ingot,
    link_flags,
    normal,
    refusal,
    run,
    save,
)
from tools.support.graphs import Graph

DATA = (np.arange(16 * 32 * 32) % 7 - 3).astype(np.float32).reshape(1, 16, 32, 32)


def compile_net(folder, *flags, seed=0):
    g = Graph()
    x = g.op(
        "Convolution",
        g.variable("data"),
        g.variable("w"),
        kernel=(3, 3),
        num_filter=32,
        no_bias=True,
    )
    x = g.op("Pooling", g.op("tanh", x), kernel=(10, 10), stride=(10, 10), pool_type="avg")
    x = g.op("Cast", g.op("Cast", x, dtype="float16"), dtype="float32")
    y = g.op("FullyConnected", x, g.variable("v"), name="y", num_hidden=5, no_bias=True)
    weights = {"w": normal(32, 16, 3, 3, seed=seed) / 20, "v": normal(5, 288)}
    flags += ("--params", save(folder / "w.npz", weights), "--shape=data=1,16,32,32")
    # With no PATH there is no system compiler or linker to fall back on.
    ingot("compile", g.save(folder / "net-symbol.json", y), *flags, "-o", folder / "first", env={})
    return (folder / "first").rename(folder / f"net{seed}")


def load_error(folder, artifact):
    inputs = save(folder / "in.npz", {"data": DATA})
    return refusal("run", artifact, "--inputs", inputs, "--outputs", folder / "out.npz")


@pytest.mark.parametrize("linkage", ["shared", "static"])
@pytest.mark.parametrize("backend", ["generated", "onednn"])
def test_service(tmp_path, backend, linkage):
    net, other = compile_net(tmp_path, f"--backend={backend}", "--cpu=x86-64"), tmp_path / "other"
    g = Graph()
    ingot(
        "compile",
        g.save(tmp_path / "other.json", g.op("relu", g.variable("x"))),
        "--shape=x=2",
        "-o",
        other,
    )
    flags = ["-std=c11", "-pthread", f"-I{net}", f"-I{other}"]
    if linkage == "shared":
        flags += [f"-L{net}", f"-L{other}", "-lother", "-lnet", f"-Wl,-rpath,{net}:{other}"]
    else:
        flags += [other / "libother.a", net / "libnet.a", "-ldl", "-lm"]
    arguments = [net, other] if linkage == "static" else []
    printed = build_and_run(
        tmp_path, "gcc", HERE / "programs/service.c", *flags, arguments=arguments
    )
    allocations, *y = map(float, printed.split())
    assert (allocations == 0) == (backend == "generated")
    np.testing.assert_array_equal(
        np.float32(y), run(tmp_path, net, {"data": DATA}, "--threads=2")["y"][0]
    )
    assert (net / "libingot_dnnl.so.3").exists() == (backend == "onednn")


def test_onednn_loads_in_the_systems_python(tmp_path):
    net = compile_net(tmp_path, "--backend=onednn")
    python = shutil.which("python3", path=os.defpath) or sys.executable
    command = [python, HERE / "programs/bindings.py", net / "libnet.so", str(DATA.size), "5"]
    y = np.float32(subprocess.check_output(command, env={}, text=True).split())
    np.testing.assert_array_equal(y, run(tmp_path, net, {"data": DATA})["y"][0])


def test_forward_and_backward_as_two_calls(tmp_path):
    g = Graph()
    y = g.op("exp", g.op("elemwise_mul", g.variable("x"), g.variable("w")))
    x, w, step = np.float32([1, 2]), np.float32([0.5, -1]), tmp_path / "step"
    flags = ["--shape=x=2", "--params", save(tmp_path / "w.npz", {"w": w}), "--grad-add=params"]
    ingot("compile", g.save(tmp_path / "step.json", y), *flags, "-o", step)
    link = link_flags(step, "step")
    printed = build_and_run(tmp_path, "g++", HERE / "programs/two_calls.cpp", *link)
    expected = [*np.exp(x * w), *([10, 20] + 3 * x * np.exp(x * w))]
    np.testing.assert_allclose(np.float32(printed.split()), expected, rtol=1e-5)


def test_generated_code_needs_only_the_c_library(tmp_path):
    library = compile_net(tmp_path, "--backend=generated") / "libnet.so"
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    needed = {line.split("[")[1].split(".")[0] for line in dynamic.splitlines() if "NEEDED" in line}
    assert "libc" in needed
    assert needed <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64"}
    assert "PATH" not in dynamic
    assert library.stat().st_size < 100_000


def test_wrong_weights_fail_at_load(tmp_path):
    net, retrained = compile_net(tmp_path), compile_net(tmp_path, seed=1)
    weights = net / "net.weights"
    weights.write_bytes(weights.read_bytes()[:-4])
    assert "truncated" in load_error(tmp_path, net)
    shutil.copy(retrained / "net.weights", weights)
    assert "another compile" in load_error(tmp_path, net)
    weights.unlink()
    assert "cannot open" in load_error(tmp_path, net)


def test_wrong_cpu_fails_at_load(tmp_path):
    # No CPU has both AVX-512 and AMD's old four-operand FMA.
    with open("/proc/cpuinfo") as file:
        cpu, feature = ("bdver2", "fma4") if "avx512f" in file.read() else ("x86-64-v4", "avx512f")
    assert f"CPU with {feature}" in load_error(tmp_path, compile_net(tmp_path, f"--cpu={cpu}"))


def test_any_names_stay_text(tmp_path):
    names = ['*/ #error "x" /*', "int", "a.b", "a/b", "данные", "??/\n\\", "in"]
    g = Graph()
    heads = [g.op("negative", g.variable(name), name="../out") for name in names]
    inputs = {name: np.float32([i]) for i, name in enumerate(names)}
    shapes = [f"--shape={name}=1" for name in names]
    ingot("compile", g.save(tmp_path / "9 lives.json", *heads), *shapes, "-o", tmp_path / "out")
    (tmp_path / "main.c").write_text(
        '#include "model_9_lives.h"\n#include <stdio.h>\n'
        "int main(void) { return puts(MODEL_9_LIVES_IN_ERROR_X_NAME) < 0; }\n"
    )
    assert (
        build_and_run(tmp_path, "gcc", tmp_path / "main.c", "-std=c99", f"-I{tmp_path}/out")
        == names[0] + "\n"
    )
    outputs = run(tmp_path, tmp_path / "out", inputs)
    assert list(outputs)[:2] == ["../out", "../out_2"]
    assert [-array[0] for array in outputs.values()] == list(range(len(names)))


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--cpu=x86-64,x86-64-v4", "--embed-weights"],
        ["--target=aarch64-linux-gnu"],
        ["--device=cuda:0", "--grad=params"],
    ],
)
def test_the_same_inputs_give_the_same_bytes(tmp_path, flags):
    def contents(folder):
        folder.mkdir()
        files = compile_net(folder, *flags).iterdir()
        return {path.name: path.read_bytes() for path in files if path.is_file()}

    assert contents(tmp_path / "a") == contents(tmp_path / "another")


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_embedded_weights_need_no_other_file(tmp_path, linkage):
    expected = run(tmp_path, compile_net(tmp_path), {"data": DATA})["y"][0]
    (tmp_path / "net0").rename(tmp_path / "first")  # The compile replaces this artifact.
    net = compile_net(tmp_path, "--embed-weights")
    assert not (net / "net.weights").exists()
    kept = {"shared": "libnet.so", "static": "libnet.a"}[linkage]
    for file in net.glob("*.*"):
        if file.name != kept and file.suffix != ".h":
            file.unlink()
    flags = [*link_flags(net, "net"), "-pthread", "-ldl", "-lm", "-o", tmp_path / "main"]
    execute("clang", HERE / "programs/print_y.c", *flags)
    np.testing.assert_array_equal(np.float32(execute(tmp_path / "main").split()), expected)


def test_embedded_weights_refuse_a_second_library(tmp_path):
    graph = HERE / "programs/stand-in.json"
    flags = ["--embed-weights", "--backend=onednn", "-o", tmp_path / "out"]
    assert "needs a second" in refusal("compile", graph, *flags)


@pytest.mark.parametrize("flags", [[], ["--cpu=x86-64,native", "--embed-weights"]])
def test_loading_contexts_and_fork_under_stress(tmp_path, flags):
    net = compile_net(tmp_path, *flags)
    source = HERE / "programs/stress.cpp"
    printed = build_and_run(
        tmp_path, "g++", source, "-std=c++20", "-pthread", *link_flags(net, "net")
    )
    np.testing.assert_array_equal(
        np.float32(printed.split()), run(tmp_path, net, {"data": DATA})["y"][0]
    )


def test_the_cpp_wrapper(tmp_path):
    g = Graph()
    graph = g.save(
        tmp_path / "step.json", g.op("broadcast_mul", g.variable("x"), g.variable("w"), name="y")
    )
    flags = [
        "--params",
        save(tmp_path / "w.npz", {"w": np.float32([[2, 3]])}),
        "--shape=x=1|2..5,2",
    ]
    ingot("compile", graph, *flags, "--grad-add=w", "-o", tmp_path / "step")
    link = ["-std=c++20", *link_flags(tmp_path / "step", "step")]
    assert build_and_run(tmp_path, "g++", HERE / "programs/wrapper.cpp", *link).splitlines() == [
        "2 6 6 12 10 18",
        "110 214",
        "'x' needs 6 of f32, not 2 of f32",
        "'x' needs 2 of f32, not 2 of f64",
        "the model has 3 inputs, not 1",
        "there is no output 'nothing'",
        "x[0] 2 5",
    ]
