"""Writes ONNX's node tests as the fuzzer's seeds. They need a newer onnx than MXNet allows."""

import sys
from pathlib import Path

from tests.e2e.onnx_models import damage

if __name__ == "__main__":
    for name, model in damage.originals():
        Path(sys.argv[1], f"{name}.onnx").write_bytes(model.SerializeToString())
