"""A step of SGD with momentum on a cross-entropy, in each runtime that trains.

A loader gives a function that does one step and returns the scores from before its update.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tools.bench.runtimes import Run, fastest, load_ingot
from tools.bench.translation import Layer, Translation, apply_jax, apply_torch
from tools.bench.workloads import MOMENTUM, RATE, Workload

#: What BatchNorm keeps of its moving statistics, and its epsilon.
KEPT, EPSILON = 0.9, 1e-5
#: Makes a step that starts from the workload's weights.
Starter = Callable[[], Run]


def fastest_afresh(*starters: Starter) -> Run:
    """Timing a step changes its weights, so the winner starts again."""
    runs = {starter(): starter for starter in starters}
    return runs[fastest(*runs)]()


def start_torch(workload: Workload, channels_last: bool, compiles: bool) -> Run:
    import torch
    import torch.nn.functional as f
    from torch.fx.experimental.proxy_tensor import make_fx

    def to_tensor(array: Any) -> Any:
        layout = torch.channels_last if channels_last and array.ndim == 4 else torch.preserve_format
        return torch.from_numpy(array).to(memory_format=layout)

    def apply(layer: Layer, x: Any, *others: Any) -> Any:
        if layer.op == "BatchNorm":
            return f.batch_norm(x, *others[2:], *others[:2], True, 1 - KEPT, EPSILON)
        return apply_torch(layer, x, *others)

    translation = Translation(workload)
    data, label = to_tensor(workload.data()), to_tensor(workload.inputs()["label"])
    weights = {name: to_tensor(array) for name, array in translation.weights.items()}

    def forward(data: Any, label: Any, *values: Any) -> tuple[Any, Any]:
        scores = translation.run(apply, dict(zip(weights, values, strict=True)), data)[0]
        return f.cross_entropy(scores, label), scores.detach()

    function = make_fx(forward, pre_dispatch=True)(data, label, *map(torch.clone, weights.values()))
    function = torch.compile(function, fullgraph=True) if compiles else function
    trained = [
        w.requires_grad_() for name, w in weights.items() if name not in translation.statistics
    ]
    optimizer = torch.optim.SGD(trained, RATE, MOMENTUM, fused=True)

    def run() -> Sequence[Any]:
        optimizer.zero_grad()
        loss, scores = function(data, label, *weights.values())
        loss.backward()
        optimizer.step()
        return [scores]

    return run


def load_torch(workload: Workload, threads: int, compiles: bool = False) -> Run:
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    return fastest_afresh(
        lambda: start_torch(workload, False, compiles),
        lambda: start_torch(workload, True, compiles),
    )


def load_jax(workload: Workload, threads: int) -> Run:
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    translation = Translation(workload)

    def forward(weights: Any, statistics: Any, data: Any, label: Any) -> Any:
        moved = {}

        def apply(layer: Layer, x: Any, *others: Any) -> Any:
            if layer.op != "BatchNorm":
                return apply_jax(layer, x, *others)
            x = x.transpose(0, 2, 3, 1)
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
            for name, old, new in zip(layer.inputs[3:], others[2:], (mean, variance), strict=True):
                moved[name] = KEPT * old + (1 - KEPT) * new
            y = (x - mean) * (jax.lax.rsqrt(variance + EPSILON) * others[0]) + others[1]
            return y.transpose(0, 3, 1, 2)

        scores = translation.run(apply, weights | statistics, data)[0]
        loss = -jnp.take_along_axis(jax.nn.log_softmax(scores), label[:, None], 1).mean()
        return loss, (scores, moved)

    def step(state: Any, data: Any, label: Any) -> Any:
        weights, velocity, statistics = state
        gradients, (scores, moved) = jax.grad(forward, has_aux=True)(
            weights, statistics, data, label
        )
        velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocity, gradients)
        return (jax.tree.map(lambda w, v: w - RATE * v, weights, velocity), velocity, moved), scores

    weights = {
        name: w.transpose(2, 3, 1, 0) if w.ndim == 4 else w
        for name, w in translation.weights.items()
    }
    statistics = {name: weights.pop(name) for name in translation.statistics}
    state = jax.device_put((weights, jax.tree.map(np.zeros_like, weights), statistics))
    batch = jax.device_put((workload.data(), workload.inputs()["label"]))
    compiled = jax.jit(step, donate_argnums=0)

    def run() -> Sequence[Any]:
        nonlocal state
        state, scores = jax.block_until_ready(compiled(state, *batch))
        return [scores]

    return run


def load_mxnet(workload: Workload, threads: int) -> Run:
    import mxnet as mx

    from tools.compare import oracle

    scores = mx.sym.load(str(workload.graph))
    symbol = mx.sym.Group(
        [mx.sym.BlockGrad(scores), mx.sym.SoftmaxOutput(scores, mx.sym.Variable("label"))]
    )
    weights = dict(np.load(workload.weights))
    names = [name for name in scores.list_arguments() if name in weights]
    arrays = weights | {name: x.astype(np.float32) for name, x in workload.inputs().items()}
    executor = oracle.bind(symbol, arrays, names)
    settings = {"lr": RATE, "momentum": MOMENTUM, "rescale_grad": 1 / len(workload.data())}
    updates = [
        (executor.arg_dict[name], executor.grad_dict[name], mx.nd.zeros(weights[name].shape))
        for name in names
    ]

    def run() -> Sequence[Any]:
        executor.forward(is_train=True)
        executor.backward()
        for weight, gradient, velocity in updates:
            mx.nd.sgd_mom_update(weight, gradient, velocity, out=weight, **settings)
        mx.nd.waitall()
        return [executor.outputs[0].asnumpy()]

    return run


TRAINERS: dict[str, Callable[[Workload, int], Run]] = {
    "ingot": load_ingot,
    "torch": load_torch,
    "torch.compile": lambda workload, threads: load_torch(workload, threads, compiles=True),
    "jax": load_jax,
    "mxnet": load_mxnet,
}
