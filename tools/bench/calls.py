"""Times a call from Python on a model that does next to nothing, beside ONNX Runtime's."""

import os
import tempfile
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import onnxruntime

import ingot

CALLS, ROUNDS = 2000, 50


def measure(batch: str) -> dict[str, float]:
    """The least microseconds of a call. The runtimes take turns."""
    text = f"g (float[{batch}, 4] x) => (float[{batch}, 4] y) {{ y = Relu(x) }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}')
    inputs = {"x": np.ones((1, 4), np.float32)}
    calls: dict[str, Callable[[], object]] = {
        each.__name__: partial(each.InferenceSession(model.SerializeToString()).run, None, inputs)
        for each in [onnxruntime, ingot]
    }
    rounds = [
        {name: timeit.timeit(call, number=CALLS) for name, call in calls.items()}
        for _ in range(ROUNDS)
    ]
    return {name: min(each[name] for each in rounds) / CALLS * 1e6 for name in calls}


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["INGOT_CACHE_DIR"] = cache
        for kind, batch in [("a fixed shape", "1"), ("an open batch", "batch")]:
            print(
                f"{kind}:",
                ", ".join(f"{name} {time:.1f} us" for name, time in measure(batch).items()),
            )


if __name__ == "__main__":
    main()
