"""Times PyTorch and ONNX Runtime on the bundle's workloads, in float32 and on device memory."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tools.bench.runtimes import export_onnx, fastest, torch_module
from tools.bench.workloads import Workload

Run = Callable[[], Any]


def full_input(workload: Workload, device: str) -> Any:
    """The stored rows, repeated to the size that Ingot was compiled for."""
    shape = json.loads((workload.folder / "manifest.json").read_text())["inputs"][0]["shape"]
    return torch.from_numpy(np.resize(workload.data(), shape)).to(device)


def load_torch(workload: Workload, device: str) -> Run:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    def eager(channels_last: bool) -> Run:
        module, data = (
            torch_module(workload, channels_last)[0].to(device),
            full_input(workload, device),
        )
        if channels_last and data.ndim == 4:
            data = data.to(memory_format=torch.channels_last)

        def run() -> Any:
            output = module(data)[0]
            if device == "cuda":
                torch.cuda.synchronize()
            return output

        run()  # Lets cuDNN choose its algorithms.
        return run

    return fastest(eager(False), eager(True))


def load_onnxruntime(workload: Workload, device: str) -> Run:
    import onnxruntime

    data = full_input(workload, device)
    export_onnx(workload, data.cpu())
    name, settings = (
        ("CUDAExecutionProvider", {"use_tf32": 0})
        if device == "cuda"
        else ("CPUExecutionProvider", {})
    )
    session = onnxruntime.InferenceSession(workload.onnx, providers=[(name, settings)])
    if name not in session.get_providers():
        raise RuntimeError(f"there is no {name}")
    head, binding = session.get_outputs()[0], session.io_binding()
    output = torch.empty(head.shape, device=device)
    binding.bind_input("data", device, 0, np.float32, data.shape, data.data_ptr())
    binding.bind_output(head.name, device, 0, np.float32, head.shape, output.data_ptr())

    def run(kept: Any = data) -> Any:
        session.run_with_iobinding(binding)
        return output

    return run


def measure(run: Run, workload: Workload) -> str:
    expected = np.fromfile(workload.folder / "1.out")
    error = np.abs(run().cpu().numpy().ravel()[: expected.size] - expected).max()
    if not error <= 1e-4 * np.abs(expected).max():
        return f"differs by {error:.1e}"
    times: list[float] = []
    while sum(times) < 1:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return f"{min(times) * 1e3:.4f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    for workload in map(Workload, options.folders):
        for name, load in [("torch", load_torch), ("onnxruntime", load_onnxruntime)]:
            try:
                result = measure(load(workload, options.device), workload)
            except Exception as problem:  # Whatever stops one peer must not stop the other.
                result = f"not timed: {problem}"
            print(f"{workload.folder!s:40}{name:16}{result}")


if __name__ == "__main__":
    main()
