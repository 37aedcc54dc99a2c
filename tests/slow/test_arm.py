"""Code for aarch64, under QEMU's emulation of a plain ARMv8.0 core."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.artifact import test_ranges
from tests.e2e.deploy import models
from tests.e2e.graphs import test_models
from tests.e2e.support import execute, ingot, inspect, needs_shared_models, normal, run, shape_flags
from tests.random_decoders.generator import Decoder
from tests.random_quantized.generator import Network
from tools.bench import workloads
from tools.support.cases import find_cases

TRIPLE = "aarch64-conda-linux-gnu"
SYSROOT = Path(shutil.which("clang")).parents[1] / TRIPLE / "sysroot"
DTYPES = {"f": "float", "i": "int", "u": "uint", "b": "b"}


def to_numpy(dtype):
    return np.dtype(DTYPES[dtype[0]] + dtype[1:])


def run_on_arm(folder, graph, inputs, *flags, library="libmodel.so", core="cortex-a53"):
    out = folder / "arm"
    ingot("compile", graph, *flags, "--name=model", "--target=aarch64-linux-gnu", "-o", out)
    link = [
        out / library,
        "-Wl,-rpath,$ORIGIN",
        "-pthread",
        "-ldl",
        "-lm",
        "-fuse-ld=lld",
        "-rtlib=compiler-rt",
    ]
    execute(
        "clang",
        f"--target={TRIPLE}",
        Path(__file__).with_name("run_files.c"),
        f"-I{out}",
        *link,
        "-o",
        out / "main",
    )
    manifest = inspect(out)
    for stem, tensors in [("in", manifest["inputs"]), ("out", manifest["outputs"])]:
        for i, tensor in enumerate(tensors):
            name = (
                tensor["name"]
                if tensor["name"] in inputs
                else tensor["name"].removeprefix("state.")
            )
            if name in inputs:
                inputs[name].astype(to_numpy(tensor["dtype"])).tofile(out / f"{stem}{i}")
    execute("qemu-execve-aarch64", "-cpu", core, "-L", SYSROOT, out / "main", cwd=out)
    return {
        tensor["name"]: np.fromfile(out / f"out{i}", to_numpy(tensor["dtype"])).reshape(
            tensor["shape"]
        )
        for i, tensor in enumerate(manifest["outputs"])
    }


def assert_as_on_this_machine(folder, graph, inputs, *flags):
    actual = run_on_arm(folder, graph, inputs, *flags)
    for name, expected in run(folder, graph, inputs, *flags).items():
        assert np.abs(actual[name] - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("case", find_cases(), ids=lambda case: case.name)
def test_case(tmp_path, case):
    inputs = case.inputs()
    variables = case.variables()
    flags = shape_flags({name: array.shape for name, array in variables.items()})
    flags += [f"--dtype={name}={array.dtype}" for name, array in variables.items()]
    outputs = run_on_arm(tmp_path, case.graph, inputs, *case.flags(), *flags)
    outputs |= {f"output.{i}": array for i, array in enumerate(outputs.values())}
    for key, expected in case.expected().items():
        assert (outputs[key].shape, outputs[key].dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(outputs[key], expected, *case.tolerances(), err_msg=key)


@pytest.mark.parametrize("weights, tolerance", [("f32", 1e-4), ("f16", 1e-2), ("bf16", 5e-2)])
def test_a_static_library_with_its_weights(tmp_path, weights, tolerance):
    graph, params = models.write_sources(tmp_path)
    data = normal(1, 16, 12, 12)
    flags = [
        "--params",
        params,
        models.SHAPE,
        "--embed-weights",
        f"--weights={weights}",
        "--cpu=neoverse-n1",
    ]
    y = run_on_arm(tmp_path, graph, {"data": data}, *flags, library="libmodel.a")["y"]
    models.assert_predicts(y, data, tolerance=tolerance)


@pytest.mark.parametrize("cpu, core", [("armv8-a", "cortex-a53"), ("neoverse-n1", "max")])
@pytest.mark.parametrize("seed", range(8))
def test_weights_in_blocks(tmp_path, seed, cpu, core):
    graph, params = Decoder(seed).write(tmp_path)
    flags = [params, "--dim=new=8", "--dim=old=3"]
    inputs = {each["name"]: normal(*each["shape"]) for each in inspect(graph, *flags)["inputs"]}
    actual = run_on_arm(tmp_path, graph, inputs, *flags, f"--cpu={cpu}", core=core)
    for name, expected in run(tmp_path, graph, inputs, *flags).items():
        assert np.abs(actual[name] - expected).max() <= 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("cpu, core", [("armv8-a", "cortex-a53"), ("neoverse-n1", "max")])
@pytest.mark.parametrize("seed", range(10))
def test_quantized_networks_give_the_same_bits(tmp_path, seed, cpu, core):
    graph, *flags = Network(seed, is_ranged=False).write(tmp_path)
    inputs = {"x": normal(*inspect(graph, *flags)["inputs"][0]["shape"])}
    actual = run_on_arm(tmp_path, graph, inputs, *flags, f"--cpu={cpu}", core=core)
    for name, expected in run(tmp_path, graph, inputs, *flags).items():
        np.testing.assert_array_equal(actual[name], expected)


def test_a_core_without_dot_products_says_so(tmp_path):
    graph, params = models.write_sources(tmp_path)
    flags = ["--params", params, models.SHAPE, "--weights=int8", "--cpu=neoverse-n1"]
    with pytest.raises(AssertionError, match="a CPU with dotprod, which this one lacks"):
        run_on_arm(tmp_path, graph, {"data": normal(1, 16, 12, 12)}, *flags)


def test_sizes_that_each_run_chooses(tmp_path):
    flags = test_ranges.compile_for_c_program(tmp_path, "--target=aarch64-linux-gnu")
    flags += ["-fuse-ld=lld", "-rtlib=compiler-rt", "-o", tmp_path / "main"]
    execute("clang", f"--target={TRIPLE}", *flags)
    emulator = ["qemu-execve-aarch64", "-cpu", "cortex-a53", "-L", SYSROOT]
    test_ranges.assert_c_program_printed(execute(*emulator, tmp_path / "main"))


@pytest.mark.parametrize("name", ["mobilenet-v2", "lstm"])
def test_a_network_of_the_benchmark(tmp_path, name):
    workload = workloads.write(name, tmp_path)
    graph, *flags = workload.ingot_arguments()
    assert_as_on_this_machine(tmp_path, graph, workload.inputs(), *flags)


@needs_shared_models
@pytest.mark.parametrize("name", ["mtcnn-det3", "cifar-resnet20-v1", "mobileface-id-v1"])
def test_a_trained_model(tmp_path, name):
    model = test_models.find(name)
    inputs = {name: normal(*shape) for name, shape in model.shapes.items()}
    assert_as_on_this_machine(
        tmp_path, model.graph, inputs, "--params", model.params, *shape_flags(model.shapes)
    )
