"""Artifacts on the stand-in driver of tests/stand-in, and proof that the stand-in is strict."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.support import (
    HERE,
    attempt,
    build_and_run,
    ingot,
    inspect,
    normal,
    refusal,
    run,
    save,
    shape_flags,
)
from tools.support.graphs import Graph

X = (np.arange(40 * 64) % 7 - 3).astype(np.float32).reshape(40, 64)


def compile_net(folder, *flags):
    g = Graph()
    x = g.op(
        "FullyConnected",
        g.op("tanh", g.variable("x")),
        g.variable("w"),
        num_hidden=48,
        no_bias=True,
    )
    graph = g.save(folder / "net.json", g.op("softmax", x, name="y"))
    flags += ("--params", save(folder / "w.npz", {"w": normal(48, 64)}), "--shape=x=40,64")
    ingot("compile", graph, "--device=cuda:0", *flags, "-o", folder / "net")
    return folder / "net"


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return compile_net(tmp_path_factory.mktemp("net"))


def check(net, **settings):
    """`settings` are the stand-in's."""
    environment = os.environ | {f"STANDIN_CUDA_{k.upper()}": str(v) for k, v in settings.items()}
    return attempt("check", net, "--params", net.parent / "w.npz", env=environment)


@pytest.mark.parametrize("backend", ["generated", "cublas", "cudnn"])
def test_device_pointers_streams_and_graphs(tmp_path, backend):
    net, driver = compile_net(tmp_path, f"--backend={backend}"), os.environ["LD_LIBRARY_PATH"]
    flags = [f"-I{net}", "-isystem", os.environ["CUDA_INCLUDE_DIR"], f"-L{net}", f"-L{driver}"]
    flags += ["-lnet", "-lcuda", f"-Wl,-rpath,{net},--allow-shlib-undefined"]
    printed = build_and_run(tmp_path, "gcc", HERE / "programs/gpu_service.c", *flags)
    np.testing.assert_array_equal(
        np.float32(printed.split()), run(tmp_path, net, {"x": X})["y"].ravel()
    )

    traced = os.environ | {"STANDIN_CUDA_TRACE": "1"}
    trace = subprocess.run(
        [tmp_path / "program"], env=traced, capture_output=True, text=True
    ).stderr
    calls = Counter(trace.rpartition("begin")[2].partition("end\n")[0].split())
    # One run launches each kernel, and from then on only their graph runs. cuBLASLt is in no graph.
    launches = ["cuLaunchKernel", "cublasLtMatmul", "cuGraphLaunch"]
    assert inspect(net)["kernels"] == 3
    expected = {"generated": [3, 0, 4], "cublas": [10, 5, 0], "cudnn": [5, 5, 0]}[backend]
    assert [calls[name] for name in launches] == expected
    # Another thread's wait for the whole device would spoil a capture. These are the caller's.
    assert trace.count("cuStreamBeginCapture") == 2
    assert not any(re.search("Alloc|Memcpy|Synchronize", name) for name in calls)
    assert trace.count("cuModuleLoadData") == 1

    assert subprocess.run([tmp_path / "program", "peek"]).returncode == -signal.SIGSEGV


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"version": 11080}, "driver is too old: it has CUDA 11.8, and the model needs 12.0"),
        ({"version": 12020, "chip": 100}, "driver is too old to compile net for cuda:0"),
        ({"devices": 0}, "there is no device cuda:0; the driver sees 0"),
        ({"chip": 75}, "compile it again with --cuda-arch sm_75"),
        ({"memory": 1000}, "bytes for the weights: out of memory"),
        ({"memory": 20000}, "bytes for a context: out of memory"),
    ],
)
def test_each_failure_has_its_own_error(net, settings, message):
    done = check(net, **settings)
    assert done.returncode == 1 and message in done.stderr


def test_no_driver_and_no_such_device(tmp_path):
    net = compile_net(tmp_path, "--device=cuda:2")
    assert "there is no device cuda:2; the driver sees 2" in check(net).stderr
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a driver")
    assert "there is no NVIDIA driver" in attempt("bench", net, env={}).stderr
    assert "libcuda" not in subprocess.check_output(["readelf", "-d", net / "libnet.so"], text=True)


@pytest.mark.parametrize("chip", [80, 86, 90, 120])
def test_each_chip_gets_code_that_it_can_run(net, chip):
    assert inspect(net)["cuda_images"] == ["sm_80", "sm_90", "compute_80"]
    assert "ok:" in check(net, chip=chip).stdout


def test_a_cubin_that_does_not_load_gives_way_to_the_ptx(net):
    done = check(net, chip=87, exact=1, trace=1)
    assert "ok:" in done.stdout and done.stderr.count("cuModuleLoadData") == 2


def test_architectures(tmp_path):
    net = compile_net(tmp_path, "--cuda-arch=sm_89,sm_75")
    assert inspect(net)["cuda_images"] == ["sm_75", "sm_89", "compute_75"]
    assert "ok:" in check(net, chip=80).stdout
    flags = ["--shape=x=40,64", "--device=cuda:0", "--cuda-arch=80"]
    assert "sm_80, sm_86" in refusal("inspect", tmp_path / "net.json", *flags)


def test_tf32_only_when_asked_for(tmp_path):
    assert "ok:" in check(compile_net(tmp_path, "--backend=cublas")).stdout
    assert check(compile_net(tmp_path, "--backend=cublas", "--tf32")).returncode == 1


@pytest.mark.parametrize("function", ["cuMemcpyAsync", "cuStreamSynchronize"])
def test_a_missing_copy_or_wait_fails(tmp_path, function):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("tanh", g.variable("x")))
    ingot("compile", graph, "--shape=x=100", "--device=cuda:0", "-o", tmp_path / "net")
    save(tmp_path / "w.npz", {})
    assert "ok:" in check(tmp_path / "net").stdout
    assert "differ" in check(tmp_path / "net", ignore=function).stderr


@pytest.mark.parametrize(
    "op, shapes, attributes",
    [
        ("dot", {"a": (40, 50), "b": (50, 40)}, {}),
        ("softmax", {"a": (2, 4000)}, {}),
        ("transpose", {"a": (40, 50)}, {}),
    ],
)
def test_a_missing_barrier_fails(tmp_path, op, shapes, attributes):
    g, net = Graph(), tmp_path / "net"
    graph = g.save(tmp_path / "net.json", g.op(op, *map(g.variable, shapes), **attributes))
    ingot("compile", graph, *shape_flags(shapes), "--device=cuda:0", "-o", net)
    assert "ok:" in ingot("check", net)
    (net / "net.cu").write_text((net / "net.cu").read_text().replace("__syncthreads();", ""))
    assert "differ" in refusal("check", net)


@pytest.mark.parametrize(
    "backend, on_cpu, on_gpu",
    [
        ("onednn", "onednn", "generated"),
        ("cudnn", "generated", "cudnn"),
        ("onednn,cudnn", "onednn", "cudnn"),
    ],
)
def test_activations_behind_two_back_ends_in_one_graph(tmp_path, backend, on_cpu, on_gpu):
    g = Graph()
    x, heads = g.variable("x", __ctx_group__="host"), []
    for group in ["host", "gpu"]:
        weight = g.variable(f"w_{group}")
        y = g.op(
            "Convolution", x, weight, kernel=(3, 3), num_filter=8, no_bias=True, __ctx_group__=group
        )
        kinds = ["relu", "sigmoid", "tanh", "softrelu", "softsign"]
        heads += [g.op("Activation", y, act_type=kind) for kind in kinds]
    flags = [g.save(tmp_path / "g.json", *heads), "--shape=x=2,4,9,9", "--grad=x,w_host,w_gpu"]
    flags += ["--device=host=cpu:0", "--device=gpu=cuda:0", f"--backend={backend}"]
    products = {(s["device"], s["implementation"]) for s in inspect(*flags)["steps"] if s["flops"]}
    assert products == {("cpu:0", on_cpu), ("cuda:0", on_gpu)}
    assert "ok:" in ingot("check", *flags)


def test_a_weight_is_stored_for_each_device_that_reads_it(tmp_path):
    g = Graph()
    w = g.variable("w", __ctx_group__="a")
    heads = [g.op("elemwise_mul", g.variable(name), w, __ctx_group__=name) for name in "ab"]
    flags = [g.save(tmp_path / "g.json", *heads), "--device=a=cpu:0", "--device=b=cuda:1"]
    flags += ["--params", save(tmp_path / "w.npz", {"w": normal(9)}), "--shape=a=9", "--shape=b=9"]
    assert inspect(*flags)["copies"] == 0
    assert "ok:" in ingot("check", *flags)


def test_a_node_may_have_more_inputs_than_a_kernel(tmp_path):
    g, names = Graph(), [f"x{i}" for i in range(600)]
    joined = g.op("Concat", *map(g.variable, names), name="wide", num_args=len(names))
    flags = [*shape_flags(dict.fromkeys(names, (2, 1))), "--device=cuda:0"]
    done = attempt("check", g.save(tmp_path / "g.json", joined), *flags)
    assert "ok:" in done.stdout and not done.stderr


def test_names_stay_comments(tmp_path):
    g = Graph()
    graph = g.save(tmp_path / "g.json", g.op("exp", g.variable("x"), name='a\n#error "x" ??/\\'))
    assert "ok:" in ingot("check", graph, "--shape=x=3", "--device=cuda:0")


def test_the_bundle_checks_its_values(tmp_path):
    bundle = tmp_path / "bundle"
    flags = [f"--output={bundle}", "--suites=cases", "--only=nan-through", "--unpacked"]
    subprocess.run([sys.executable, "-m", "tests.gpu_bundle", *flags], check=True)
    # The bundle takes the first Python that it finds, which must have NumPy.
    path = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    done = subprocess.run([bundle / "run.sh"], capture_output=True, env=os.environ | path)
    assert done.returncode == 0 and b"3 passed, 0 failed" in done.stdout
    stored = next(bundle.rglob("expected.npz"))
    save(stored, {name: array + 1 for name, array in np.load(stored).items()})
    done = subprocess.run([bundle / "run.sh"], capture_output=True, env=os.environ | path)
    assert done.returncode == 1 and b"2 passed, 1 failed" in done.stdout
