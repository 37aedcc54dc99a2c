"""What the package raises."""


class Error(Exception):
    """`status` is the C API's `ingot_status`, where the runtime gave one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class CacheFullError(Error):
    """A cache has no room for the run. The state is as it was."""


class CompileError(Error):
    """The compiler is missing, or has refused the model."""


class TensorNameError(Error, ValueError):
    """A tensor is missing, or the model has none of that name."""


class ShapeError(Error, ValueError):
    """The model was not compiled for a tensor's shape."""


class TensorTypeError(Error, TypeError):
    """A tensor has the wrong element type, or lies in memory that a run cannot use."""


class LimitError(Error):
    """A size or a loop that the data decides went past its limit."""
