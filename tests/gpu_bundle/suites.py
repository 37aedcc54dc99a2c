"""What a bundle can hold. Each suite gives jobs that add one artifact each.

A job takes the bundle, the artifact's name, and a folder for its own files.
"""

import json
from functools import partial

from tests.e2e.cpu import test_numbers
from tests.e2e.cuda import samples, test_cuda_kernels
from tests.e2e.operators.all_samples import SAMPLES
from tests.e2e.support import ROOT, SHARED_MODELS, execute, save, shape_flags
from tests.fuzz import generator, ranges, runner
from tests.gpu_bundle import counts
from tests.gpu_bundle.bundle import HERE
from tests.random_decoders.generator import Decoder
from tests.random_quantized.generator import Network
from tools.support import cases

#: Neither library can share an environment with MXNet, which the operators' samples need.
TORCH_PYTHON, ONNX_PYTHON = (ROOT / ".peers" / name / "bin/python" for name in ["torch", "onnx"])
TRAINED = ["mtcnn-det1", "lenet-module", "cifar-resnet20-v1", "cifar-resnet56-v2"]
TIMED = ["gelu-chain", "softmax", "layer-norm", "resnet50", "bert-base", "smollm2"]
#: The flags that compile a trained model, and those that check it.
ROUTES = {
    "generated": ([], []),
    "cudnn": (["--backend=cudnn"], []),
    # Each of up to 56 layers may lose 2^-10, since a tensor core may cut its factors off.
    "tf32": (["--tf32"], ["--tolerance=5e-2"]),
    "bf16": (["--precision=bf16"], []),
}
SEEDS_OF_FEATURES, RANDOM_GRAPHS = 20, 1000


def describe(inputs):
    """The flags that give a graph's own inputs their shapes and types."""
    return [
        flag
        for name, array in inputs.items()
        if not name.startswith(("grad.", "head_grad."))
        for flag in (f"--shape={name}={array.shape}", f"--dtype={name}={array.dtype}")
    ]


def add_case(case, backend, bundle, name, _):
    flags = [*case.flags(has_groups=False), *describe(case.inputs()), f"--backend={backend}"]
    inputs, expected = (case.graph.with_name(file) for file in ["inputs.npz", "expected.npz"])
    bundle.add(name, [case.graph, *flags], [f"--inputs={inputs}"], expected, case.tolerances())


def regression_cases():
    for case in cases.find_cases():
        yield f"generated/{case.name}", partial(add_case, case, "generated")
        if any(op in case.graph.read_text() for op in ["FullyConnected", "dot", "onvolution"]):
            yield f"cudnn/{case.name}", partial(add_case, case, "cudnn")


def add_model(entry, route, bundle, name, _):
    source, (flags, checking) = SHARED_MODELS / entry["name"], ROUTES[route]
    files = [source / entry["symbol"], f"--params={source / entry['params']}"]
    bundle.add(name, [*files, *shape_flags(entry["inputs"]), *flags], checking)


def trained_models():
    manifest = SHARED_MODELS / "manifest.json"
    for entry in json.loads(manifest.read_text()) if manifest.exists() else []:
        for route in ROUTES if entry["name"] in TRAINED else []:
            yield f"{entry['name']}/{route}", partial(add_model, entry, route)


def add_timed(bundle, name, folder):
    workload = name.partition("/")[2]
    flags = execute(TORCH_PYTHON, HERE / "workloads.py", workload, folder / "model.pt2").split()
    artifact, manifest = bundle.compile(name, [folder / "model.pt2", *flags])
    for unneeded in ["model.weights", "graph.mlir"]:
        (artifact / unneeded).unlink()
    print("\n".join(counts.describe(workload, manifest)), flush=True)


def timed_workloads():
    for name in TIMED:
        yield name, add_timed


def add_graph(write, flags, inputs, bundle, name, folder):
    """`write` saves the graph at the path that it is given."""
    given = [f"--inputs={save(folder / 'inputs.npz', inputs)}"] if inputs else []
    bundle.add(name, [write(folder / "graph.json"), *flags, *describe(inputs)], given)


def operator_samples():
    for number, sample in enumerate(SAMPLES):
        flags = ["--training"] * sample.training
        yield f"{number}-{sample.op}", partial(add_graph, sample.save, flags, sample.arrays())


def kernel_schedules():
    for number, (op, shapes, attributes, _) in enumerate(test_cuda_kernels.KERNELS):
        named = test_cuda_kernels.name_inputs(shapes)
        flags = [*shape_flags(named), f"--grad={','.join(named)}"]
        write = partial(test_cuda_kernels.save_op, op, named, attributes)
        for backend in ["generated", "cudnn"][: 1 + ("dot" in op or op == "Convolution")]:
            job = partial(add_graph, write, [*flags, f"--backend={backend}"], {})
            yield f"{number}-{op}-{backend}", job


def element_types():
    for dtype in test_numbers.DTYPES:
        write = partial(test_numbers.save_arithmetic, dtype)
        yield dtype, partial(add_graph, write, [], test_numbers.operands_for(dtype))


def add_sample(sample, bundle, name, folder):
    bundle.add(name, *sample.write(folder))


def add_decoder(seed, bundle, name, folder):
    decoder = Decoder(seed)
    bundle.add(name, [*decoder.write(folder), *decoder.flags], ["--tolerance=1e-4"])


def add_quantized(seed, bundle, name, folder):
    bundle.add(name, Network(seed).write(folder), ["--tolerance=1e-30"])


def add_program(seed, bundle, name, folder):
    flags = execute(ONNX_PYTHON, "-m", "tests.gpu_bundle.write_program", seed, folder).split()
    files = [f"--params={folder / 'model.onnx'}", f"--inputs={folder / 'inputs.npz'}"]
    bundle.add(name, [folder / "model.onnx", *flags], files)


def features():
    for name, sample in samples.SAMPLES.items():
        yield name, partial(add_sample, sample)
    kinds = {"decoder": add_decoder, "quantized": add_quantized, "loops": add_program}
    for kind, add in kinds.items():
        for seed in range(SEEDS_OF_FEATURES):
            yield f"{kind}-{seed}", partial(add, seed)


def add_random(seed, bundle, name, folder):
    """Half are split between the CPU and the GPU, and a third have ranges. oneDNN is too large to
    pack."""
    kind = ranges.RangeGenerator if seed % 3 == 0 else generator.Generator
    case = kind(seed, ["cuda", "split"][seed % 2]).generate()
    flags = [
        flag.replace("cuda:1", "cuda:0").replace("=onednn", "=auto")
        for flag in runner.write_files(case, folder)
        if not flag.startswith(("--cuda-arch", "--threads"))
    ]
    bundle.add(name, flags, [f"--tolerance={runner.TOLERANCES[case.dtype]}", "--least-scale=1"])


def random_graphs():
    for seed in range(RANDOM_GRAPHS):
        yield str(seed), partial(add_random, seed)


SUITES = {
    "timed": timed_workloads,
    "cases": regression_cases,
    "models": trained_models,
    "types": element_types,
    "kernels": kernel_schedules,
    "features": features,
    "operators": operator_samples,
    "random": random_graphs,
}
DEFAULT_SUITES = list(SUITES)[:-2]
