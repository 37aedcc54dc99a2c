"""Runs models that Ingot has compiled.

model = ingot.load("net", threads=2)
probabilities = model.run(data=image)["prob"]
"""

from ingot._compiler import compile
from ingot._errors import CompileError, Error, ShapeError, TensorNameError, TensorTypeError
from ingot._library import TensorInfo
from ingot._model import Model, load

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "Error",
    "Model",
    "ShapeError",
    "TensorInfo",
    "TensorNameError",
    "TensorTypeError",
    "compile",
    "load",
]
