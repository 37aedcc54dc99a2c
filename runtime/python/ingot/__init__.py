"""Compiles models with Ingot, and runs them.

model = ingot.load("net", threads=2)
probabilities = model.run(data=image)["prob"]
"""

from ingot._compiler import compile
from ingot._cuda_array import CudaArray
from ingot._errors import (
    CacheFullError,
    CompileError,
    Error,
    LimitError,
    ShapeError,
    TensorNameError,
    TensorTypeError,
)
from ingot._library import TensorInfo
from ingot._model import Model, load
from ingot._session import InferenceSession
from ingot._state import State

__version__ = "0.1.0"
__all__ = [
    "CacheFullError",
    "CompileError",
    "CudaArray",
    "Error",
    "InferenceSession",
    "LimitError",
    "Model",
    "ShapeError",
    "State",
    "TensorInfo",
    "TensorNameError",
    "TensorTypeError",
    "compile",
    "load",
]
