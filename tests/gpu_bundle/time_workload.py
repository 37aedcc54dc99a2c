"""Runs in a bundle: gives a workload its weights, checks it, and times it beside PyTorch.

usage: time_workload.py NAME
"""

import contextlib
import copy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import safetensors.torch
import torch
from workloads import BANDWIDTH_GOAL, WORKLOADS

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "ingot/share/ingot/python"))
import ingot  # noqa: E402


def load(folder, module):
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        stored = module.state_dict().items()
        weights = {name: x.contiguous() for name, x in stored if x.is_floating_point()}
        safetensors.torch.save_file(weights, file.name)
        command = [HERE / "ingot/bin/ingot", "repack", folder, f"--params={file.name}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return ingot.load(folder)


class Bench:
    """On the artifact's device. That is a CPU only where this script itself is being tried."""

    def __init__(self, model):
        self.model = model
        is_gpu = next(iter(model.inputs.values())).cuda_device is not None
        self.device, self.stream = ("cuda", torch.cuda.Stream()) if is_gpu else ("cpu", None)

    def measure(self, run, in_a_row=1):
        """The least milliseconds for one run, until its result is ready."""
        times = []
        while len(times) < 10 or sum(times) < 1:
            start = time.perf_counter()
            for _ in range(in_a_row):
                run()
            if self.stream:
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * min(times) / in_a_row

    def list_runs(self, inputs, output):
        """A plain run, and its recording in a CUDA graph if it needs nothing of the host."""
        named = dict(zip(self.model.inputs, inputs, strict=True))
        out = dict.fromkeys(self.model.outputs, output)
        stream = self.stream.cuda_stream if self.stream else None
        runs = [lambda: self.model.run_with(named, out=out, stream=stream)]
        runs[0]()
        if self.stream:
            graph = torch.cuda.CUDAGraph()
            with contextlib.suppress(ingot.Error):
                with torch.cuda.graph(graph, stream=self.stream):
                    runs[0]()
                runs.append(graph.replay)
        return runs

    def compare(self, label, module, inputs, goal):
        """Whether Ingot is about as close to float32 as PyTorch is."""
        inputs = [x.to(self.device) for x in inputs]
        wide = [x.float() if x.is_floating_point() else x for x in inputs]
        exact, eager = copy.deepcopy(module).float()(*wide), module(*inputs)
        output = torch.empty_like(eager, memory_format=torch.contiguous_format)
        in_a_row = 1 if goal else 10
        own = min(self.measure(run, in_a_row) for run in self.list_runs(inputs, output))
        error, peer_error = ((y - exact).norm() / exact.norm() for y in (output, eager))
        if not error <= 2 * peer_error + 1e-6:
            print(f"{label:20}FAILED: its error is {error:.1e}, and PyTorch's {peer_error:.1e}")
            return False

        compiled = torch.compile(module, mode="reduce-overhead", dynamic=False)
        peers = [self.measure(lambda m=m: m(*inputs), in_a_row) for m in (module, compiled)]
        if goal:
            verdict = f"{peers[1] / own:.2f} times torch.compile; the goal is {goal}"
        else:
            share = self.measure(lambda: output.copy_(inputs[0]), in_a_row) / own
            verdict = f"{share:.0%} of a copy's bandwidth; the goal is {BANDWIDTH_GOAL:.0%}"
        times = "Ingot {:.3f} ms, eager {:.3f}, torch.compile {:.3f}".format(own, *peers)
        print(f"{label:20}{times}: {verdict}", flush=True)
        return True


def main(name):
    torch.backends.cudnn.benchmark = True
    workload = WORKLOADS[name]
    module = workload.module()
    bench = Bench(load(HERE / "timed" / name, module))
    module.to(bench.device)
    with torch.no_grad():
        verdicts = [
            bench.compare(f"{name} {batch or ''}", module, workload.inputs(batch), goal)
            for batch, goal in (workload.goals or {0: None}).items()
        ]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
