"""Each runtime at its best settings. A loader gives a function that runs it once."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ingot
from tools.bench import encoders
from tools.bench.translation import Translation, apply_jax, apply_torch
from tools.bench.workloads import RATE, Workload

#: An output may be overwritten once the next one is asked for.
Run = Callable[[], Iterable[Any]]
#: Ingot with an artifact for the size of each sample, to compare with the one for their ranges.
STATIC = "ingot-static"


def fastest(*candidates: Run) -> Run:
    """For settings whose best value depends on the workload."""

    def least_time(run: Run) -> float:
        times: list[float] = []
        while len(times) < 2 or sum(times) < 0.1:
            start = time.perf_counter()
            list(run())
            times.append(time.perf_counter() - start)
        return min(times)

    return min(candidates, key=least_time)


def in_turn(runs: list[Run]) -> Run:
    return runs[0] if len(runs) == 1 else lambda: (output for run in runs for output in run())


def bind_ingot(model: Any, workload: Workload, sample: dict[str, Any]) -> Run:
    given = sample | {"train.rate": np.array(RATE, np.float32)}
    inputs = {name: given[name] for name in model.inputs}
    if workload.mix:
        out = dict(model.run_with(inputs))
    else:
        out = {name: np.empty(info.shape, info.dtype) for name, info in model.outputs.items()}
    compared = 1 if workload.trains else len(out)
    return lambda: list(model.run_with(inputs, out=out).values())[:compared]


def load_ingot(workload: Workload, threads: int) -> Run:
    model = ingot.load(workload.folder / "artifact", threads=threads)
    return in_turn([bind_ingot(model, workload, sample) for sample in workload.samples()])


def load_static(workload: Workload, threads: int) -> Run:
    return in_turn(
        [
            bind_ingot(
                ingot.load(workload.folder / f"static{i}", threads=threads), workload, sample
            )
            for i, sample in enumerate(workload.samples())
        ]
    )


def torch_module(workload: Workload, channels_last: bool) -> tuple[Any, Any]:
    import torch

    def to_tensor(array: Any) -> Any:
        tensor = torch.from_numpy(array)
        return (
            tensor.to(memory_format=torch.channels_last)
            if channels_last and array.ndim == 4
            else tensor
        )

    torch.set_grad_enabled(False)
    inputs = tuple(map(to_tensor, workload.inputs().values()))
    if workload.encoder:
        encoder = encoders.torch_module(workload.encoder, workload.weights, workload.inputs())
        return encoder, inputs
    translation = Translation(workload)

    class Module(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            for name, array in translation.weights.items():
                self.register_parameter(name, torch.nn.Parameter(to_tensor(array), False))

        def forward(self, data: Any) -> tuple[Any, ...]:
            return tuple(translation.run(apply_torch, dict(self.named_parameters()), data))

    # Tracing takes this file's own walk over the graph out of the timings.
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(Module().eval(), pre_dispatch=True)(*inputs), inputs


def export_onnx(workload: Workload, sample: Any = None) -> None:
    """`sample` is an input of another size than the workload's own."""
    import torch

    if not workload.onnx.exists():
        module, inputs = torch_module(workload, channels_last=False)
        ranges = enumerate(workload.mix.ranges if workload.mix else [])
        axes = {axis: f"axis{axis}" for axis, (least, most) in ranges if least < most}
        torch.onnx.export(
            # With dynamic axes, the exporter mistakes a traced module for a scripted one.
            torch.nn.Sequential(module) if axes else module,
            inputs if sample is None else (sample,),
            workload.onnx,
            input_names=list(workload.inputs()),
            dynamic_axes=dict.fromkeys(workload.inputs(), axes) if axes else None,
            opset_version=17,
            dynamo=False,
        )


def load_onnxruntime(workload: Workload, threads: int) -> Run:
    import onnxruntime

    export_onnx(workload)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    samples = workload.samples()

    def bind(session: Any, feed: dict[str, Any]) -> Run:
        outputs, binding = session.run(None, feed), session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        for output, array in zip(session.get_outputs(), outputs, strict=True):
            binding.bind_output(output.name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        return lambda: session.run_with_iobinding(binding) or outputs

    def load(path: Path) -> Run:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return fastest(
            in_turn([partial(session.run, None, feed) for feed in samples]),
            in_turn([bind(session, feed) for feed in samples]),
        )

    if not workload.encoder:
        return load(workload.onnx)
    from onnxruntime.transformers.optimizer import optimize_model

    fused, kind = workload.folder / "fused.onnx", "vit" if "vit" in workload.encoder else "bert"
    if not fused.exists():
        optimize_model(str(workload.onnx), kind).save_model_to_file(str(fused))
    return fastest(load(workload.onnx), load(fused))


def import_openvino() -> Any:
    # Its Python package reports usage over the network when this one can be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def load_openvino(workload: Workload, threads: int) -> Run:
    export_onnx(workload)
    openvino = import_openvino()
    precision = "bf16" if workload.precision == "bf16" else "f32"
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision,
    }
    core, samples = openvino.Core(), workload.samples()

    def load(shape: Callable[[Any], Any]) -> Run:
        graph = core.read_model(workload.onnx)
        graph.reshape({name: shape(array) for name, array in samples[0].items()})
        model = core.compile_model(graph, "CPU", settings)
        used = model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        assert used == precision, f"it computes in {used} on this CPU"
        request = model.create_infer_request()

        def infer(inputs: dict[str, Any]) -> Any:
            return request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()

        return in_turn([partial(infer, inputs) for inputs in samples])

    if not workload.mix:
        return load(lambda array: array.shape)
    ranges = workload.mix.ranges
    bounded = openvino.PartialShape([openvino.Dimension(*bounds) for bounds in ranges])
    unbounded = openvino.PartialShape([least if least == most else -1 for least, most in ranges])
    return fastest(load(lambda _: bounded), load(lambda _: unbounded))


def load_torch(workload: Workload, threads: int) -> Run:
    import torch

    torch.set_num_threads(threads)

    def eager(channels_last: bool) -> Run:
        module, inputs = torch_module(workload, channels_last)
        return lambda: module(*inputs)

    return fastest(eager(False), eager(True))


def load_torch_compile(workload: Workload, threads: int) -> Run:
    import torch
    from torch._inductor import cpu_vec_isa

    torch.set_num_threads(threads)
    assert cpu_vec_isa.pick_vec_isa(), "torch.compile would generate scalar code"
    module, inputs = torch_module(workload, channels_last=True)
    compiled = torch.compile(module, fullgraph=True, options={"freezing": True})
    return lambda: compiled(*inputs)


def load_jax(workload: Workload, threads: int) -> Run:
    """XLA takes its thread count from the process's affinity."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    translation = Translation(workload)
    weights = jax.device_put(
        {
            name: w.transpose(2, 3, 1, 0) if w.ndim == 4 else w
            for name, w in translation.weights.items()
        }
    )
    data = jax.device_put(workload.data())
    function = jax.jit(lambda weights, data: translation.run(apply_jax, weights, data))
    return lambda: jax.block_until_ready(function(weights, data))


def load_iree(workload: Workload, threads: int) -> Run:
    import iree.runtime

    export_onnx(workload)
    tools = Path(sys.executable).parent
    source, binary = workload.folder / "model.mlir", workload.folder / "model.vmfb"
    if not binary.exists():
        subprocess.run([tools / "iree-import-onnx", workload.onnx, "-o", source], check=True)
        flags = [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            "--iree-llvmcpu-target-cpu=host",
            "--iree-opt-level=O3",
            "--iree-opt-data-tiling",
        ]
        subprocess.run([tools / "iree-compile", source, *flags, "-o", binary], check=True)
    driver = "local-sync" if threads == 1 else "local-task"
    module = iree.runtime.load_vm_flatbuffer_file(str(binary), driver=driver)
    function = module[
        next(name for name in module.vm_module.function_names if name[0] != "_" and "$" not in name)
    ]
    device = module._context.config.device
    inputs = [iree.runtime.asdevicearray(device, array) for array in workload.inputs().values()]

    def run() -> Iterable[Any]:
        results = function(*inputs)
        return results if isinstance(results, tuple | list) else [results]

    return run


def load_mxnet(workload: Workload, threads: int) -> Run:
    """With its MKLDNN fusion, unless that changes the answers."""
    import mxnet as mx

    from tools.compare import oracle
    from tools.compare.models import Model

    arrays = {**workload.inputs(), **np.load(workload.weights)}
    shapes = {name: array.shape for name, array in workload.inputs().items()}
    symbol = Model("", workload.graph, None, shapes).symbol()

    def bind(backend: str) -> Run:
        mx.util.setenv("MXNET_SUBGRAPH_BACKEND", backend)
        executor = oracle.bind(symbol, arrays)
        return lambda: [output.asnumpy() for output in executor.forward(is_train=False)]

    plain, fused = bind("NONE"), bind("MKLDNN")
    is_right = (
        oracle.largest_error(oracle.Results(list(fused())), oracle.Results(list(plain()))) <= 1e-4
    )
    return fastest(plain, fused) if is_right else plain


def can_run(runtime: str, workload: Workload) -> bool:
    """JAX gets only the layers that are translated for it, and MXNet only its own graphs."""
    if workload.precision != "f32":
        return runtime in ("onnxruntime", "openvino")
    if workload.mix or runtime == STATIC:
        return bool(workload.mix) and runtime in (STATIC, "onnxruntime", "openvino")
    return (
        not workload.encoder if runtime == "jax" else runtime != "mxnet" or workload.graph.exists()
    )


RUNTIMES: dict[str, Callable[[Workload, int], Run]] = {
    "ingot": load_ingot,
    STATIC: load_static,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "torch": load_torch,
    "torch.compile": load_torch_compile,
    "jax": load_jax,
    "mxnet": load_mxnet,
    "iree": load_iree,
}
