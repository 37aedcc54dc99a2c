"""One runtime on a whole model, in a process of its own, as in `worker`.

It saves its outputs for every sample, and then times the first sample.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ingot
from tools.bench.runtimes import import_openvino
from tools.bench.worker import answer_with_times, open_answers
from tools.support.published import Arrays
from tools.support.whole_models import WHOLE_MODELS, obtain

Infer = Callable[[Arrays], list[Any]]


def load_ingot(_: Path, folder: Path, threads: int) -> Infer:
    model = ingot.load(folder / "artifact", threads=threads)
    return lambda inputs: list(model.run(inputs).values())


def load_onnxruntime(path: Path, _: Path, threads: int) -> Infer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: list(session.run(None, inputs))


def load_openvino(path: Path, _: Path, threads: int) -> Infer:
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    settings |= {"PERFORMANCE_HINT": "LATENCY"}
    request = import_openvino().Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda inputs: list(
        request.infer(inputs, share_inputs=True, share_outputs=True).values()
    )


def keep_state(infer: Infer, name: str, shape: tuple[int, ...]) -> Infer:
    """The last output of one run is that input of the next."""
    state = {name: np.zeros(shape, np.float32)}

    def step(inputs: Arrays) -> list[Any]:
        *outputs, state[name] = infer(inputs | state)
        state[name] = state[name].copy()
        return outputs

    return step


LOADERS = {"ingot": load_ingot, "onnxruntime": load_onnxruntime, "openvino": load_openvino}


def serve(runtime: str, name: str, folder: Path, threads: int) -> None:
    answers, model = open_answers(), WHOLE_MODELS[name]
    infer, samples = LOADERS[runtime](obtain(name), folder, threads), model.samples()
    if model.state and runtime != "ingot":
        infer = keep_state(infer, *model.state)
    for number, inputs in enumerate(samples):
        np.savez(folder / f"{runtime}{number}.npz", *infer(inputs))
    print([], file=answers)
    answer_with_times(lambda: infer(samples[0]), answers)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
