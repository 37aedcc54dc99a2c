"""Workloads in int8 and bfloat16. Every runtime gets the same quantised file."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tools.bench.runtimes import export_onnx
from tools.bench.workloads import Workload

PUBLISHED_MINILM = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
CALIBRATION_SAMPLES = 8
#: How much further from the float model than ONNX Runtime with exact sums Ingot may be in int8.
MOST_EXCESS = 1.3
#: The relative RMS error that Ingot may have in bfloat16.
BF16_TOLERANCE = 0.03


def run_exactly(model: Path, inputs: dict[str, Any]) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return list(onnxruntime.InferenceSession(model, options).run(None, inputs))


def quantize_images(source: Path, target: Path, shape: tuple[int, ...]) -> None:
    """In QDQ form, with the signs that the peers are fastest with."""
    from onnxruntime import quantization

    random = np.random.default_rng(2)
    samples = (
        {"data": random.standard_normal(shape, np.float32)} for _ in range(CALIBRATION_SAMPLES)
    )

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return next(samples, None)

    quantization.quant_pre_process(source, target, skip_symbolic_shape=True)
    quantization.quantize_static(
        target, target, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )


def quantize(workload: Workload, source: Path) -> None:
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import quantize_dynamic

    if workload.encoder.startswith("minilm"):
        shutil.copyfile(hf_hub_download(*PUBLISHED_MINILM), workload.onnx)
    elif workload.encoder:
        quantize_dynamic(source, workload.onnx, per_channel=True)
    else:
        quantize_images(source, workload.onnx, workload.data().shape)


def lower(workload: Workload, precision: str) -> None:
    """Turns a float workload into one of `precision`, and saves the outputs to compare with."""
    export_onnx(workload)
    np.savez(workload.folder / "float.npz", *run_exactly(workload.onnx, workload.inputs()))
    (workload.folder / "precision").write_text(precision)
    if precision == "int8":
        workload.graph.unlink(missing_ok=True)
        quantize(workload, workload.onnx.rename(workload.folder / "float.onnx"))
        np.savez(workload.folder / "exact.npz", *run_exactly(workload.onnx, workload.inputs()))


def distance_from_float(workload: Workload, runtime: str) -> float:
    """The largest relative RMS error of any output."""
    wanted, got = (np.load(workload.folder / f"{name}.npz").values() for name in ("float", runtime))
    return float(
        max(np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in zip(wanted, got, strict=True))
    )


def allowed_distance(workload: Workload) -> float:
    if workload.precision == "bf16":
        return BF16_TOLERANCE
    return MOST_EXCESS * distance_from_float(workload, "exact")
