"""What a bundle can hold. Each suite gives jobs that add one artifact each."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from tests.e2e.cpu import test_numbers
from tests.e2e.cuda import test_cuda_kernels
from tests.e2e.operators.all_samples import SAMPLES
from tests.e2e.support import shape_flags
from tests.fuzz import generator, runner
from tests.gpu_bundle.bundle import Tolerance, describe, run_on_cpu
from tools.bench import networks
from tools.bench.workloads import SHARED_MODELS, Workload
from tools.support import cases

TRAINED = ["mtcnn-det1", "lenet-module", "cifar-resnet20-v1", "cifar-resnet56-v2"]
#: Far more than a GPU's cache holds, so that a kernel's speed is that of its memory.
ROWS_FOR_BANDWIDTH = 65536
RANDOM_GRAPHS = 1000
USUAL = Tolerance(of_largest=1e-4)


def add_case(case, backend, bundle, name):
    inputs, stored = case.inputs(), case.expected()
    flags = [case.graph, *case.flags(has_groups=False)]
    expected = {
        key: stored.get(key, stored.get(f"output.{i}", array))
        for i, (key, array) in enumerate(run_on_cpu(inputs, *flags).items())
    }
    flags += [*describe(inputs), f"--backend={backend}"]
    bundle.add(name, flags, inputs, expected, Tolerance(*case.tolerances()))


def regression_cases():
    for case in cases.find_cases():
        yield f"generated/{case.name}", partial(add_case, case, "generated")
        if any(op in case.graph.read_text() for op in ["FullyConnected", "dot"]):
            yield f"cublas/{case.name}", partial(add_case, case, "cublas")


def add_model(graph, params, data, shape, bundle, name, seconds=0):
    """`data` repeats along the first axis to fill `shape`."""
    flags = [graph, f"--params={params}"]
    expected = run_on_cpu({"data": data}, *flags)
    bundle.add(name, [*flags, f"--shape=data={shape}"], {"data": data}, expected, USUAL, seconds)


def trained_models():
    manifest = SHARED_MODELS / "manifest.json"
    for entry in json.loads(manifest.read_text()) if manifest.exists() else []:
        if entry["name"] in TRAINED:
            source, shape = SHARED_MODELS / entry["name"], tuple(entry["inputs"]["data"])
            data = np.random.default_rng(1).random(shape, np.float32)
            files = source / entry["symbol"], source / entry["params"]
            yield entry["name"], partial(add_model, *files, data, shape)


def add_timed(make_network, rows, bundle, name):
    net, workload = make_network(), Workload(bundle.folder / name)
    workload.folder.mkdir(parents=True)
    data = np.random.default_rng(1).standard_normal((min(rows, 8), *net.shape[1:]), np.float32)
    np.savez(workload.folder / "inputs.npz", data=data)
    np.savez_compressed(workload.weights, **net.weights)
    net.save(workload.graph, net.top)
    add_model(workload.graph, workload.weights, data, (rows, *net.shape[1:]), bundle, name, 1)


def compressible_resnet50():
    """Two values for each tensor of weights, also after folding: 100 MB would not fit."""
    net = networks.resnet((3, 4, 6, 3), 1)
    for name, array in net.weights.items():
        is_vector = array.ndim == 1
        net.weights[name] = (
            np.full_like(array, array.mean()) if is_vector else np.sign(array) * array.std()
        )
    return net


def row_kernel(op, weights):
    net = networks.Network(1, 1024)
    net.add(op, *(net.weight(1024, mean=1) for _ in range(weights)))
    return net


def timed_workloads():
    yield "gelu-chain", partial(add_timed, networks.gelu_chain, ROWS_FOR_BANDWIDTH)
    yield "softmax", partial(add_timed, partial(row_kernel, "softmax", 0), ROWS_FOR_BANDWIDTH)
    yield "layer-norm", partial(add_timed, partial(row_kernel, "LayerNorm", 2), ROWS_FOR_BANDWIDTH)
    yield "mlp", partial(add_timed, networks.small_mlp, 1)
    yield "resnet50", partial(add_timed, compressible_resnet50, 1)


def add_graph(write, flags, inputs, tolerance, bundle, name):
    """`write` saves the graph at the path that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        graph = write(Path(folder) / "graph.json")
        bundle.add_against_cpu(name, [graph, *flags, *describe(inputs)], inputs, tolerance)


def operator_samples():
    for number, sample in enumerate(SAMPLES):
        flags = [f"--grad={name}" for name in sample.differentiated()]
        flags += ["--training"] * sample.training
        yield (
            f"{number}-{sample.op}",
            partial(add_graph, sample.save, flags, sample.arrays(), USUAL),
        )


def kernel_schedules():
    for number, (op, shapes, attributes, _) in enumerate(test_cuda_kernels.KERNELS):
        named = test_cuda_kernels.name_inputs(shapes)
        flags = [*shape_flags(named), f"--grad={','.join(named)}"]
        write = partial(test_cuda_kernels.save_op, op, named, attributes)
        for backend in ["generated", "cublas"][: 1 + ("dot" in op)]:
            job = partial(add_graph, write, [*flags, f"--backend={backend}"], {}, USUAL)
            yield f"{number}-{op}-{backend}", job


def element_types():
    for dtype in test_numbers.DTYPES:
        write = partial(test_numbers.save_arithmetic, dtype, widens=True)
        tolerance = Tolerance(relative={"f16": 1e-3, "bf16": 8e-3}.get(dtype, 1e-4))
        yield dtype, partial(add_graph, write, [], test_numbers.operands_for(dtype), tolerance)


def add_random(seed, bundle, name):
    """Every other graph is split between the CPU and the GPU. oneDNN is too large to pack."""
    case = generator.generate(seed, ["cuda", "split"][seed % 2])
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            flag.replace("cuda:1", "cuda:0").replace("=onednn", "=auto")
            for flag in runner.write_files(case, Path(folder))
            if not flag.startswith(("--cuda-arch", "--threads"))
        ]
        bound = runner.TOLERANCES[case.dtype]
        weights = dict(np.load(f"{folder}/weights.npz"))
        bundle.add_against_cpu(name, flags, {}, Tolerance(0, bound, bound), weights)


def random_graphs():
    for seed in range(RANDOM_GRAPHS):
        yield str(seed), partial(add_random, seed)


SUITES = {
    "cases": regression_cases,
    "models": trained_models,
    "kernels": kernel_schedules,
    "types": element_types,
    "timed": timed_workloads,
    "operators": operator_samples,
    "random": random_graphs,
}
