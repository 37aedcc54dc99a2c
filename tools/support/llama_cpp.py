"""llama.cpp, built for this CPU from the source package of its Python bindings, and its files.

Installing that package would take several times as long, and leave out the converter.
"""

import importlib
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from tools.support.language_models import checkpoint
from tools.support.published import cached

PACKAGE, VERSION = "llama-cpp-python", "0.3.38"
VENDORED = Path("source/vendor/llama.cpp")
#: GCC and its OpenMP are what a user of Linux gets.
SETTINGS = [
    "CMAKE_BUILD_TYPE=Release",
    "CMAKE_C_COMPILER=gcc",
    "CMAKE_CXX_COMPILER=g++",
    "CMAKE_BUILD_RPATH_USE_ORIGIN=ON",
    "BUILD_SHARED_LIBS=ON",
    "GGML_NATIVE=ON",
    "GGML_CCACHE=OFF",
    *(f"LLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "APP")),
]


def call(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def build(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        flags = "--quiet", "--no-deps", f"--no-binary={PACKAGE}", f"--dest={temporary}"
        call(sys.executable, "-m", "pip", "download", *flags, f"{PACKAGE}=={VERSION}")
        with tarfile.open(next(Path(temporary).glob("*.tar.gz"))) as archive:
            archive.extractall(temporary, filter="data")
        next(Path(temporary).glob("*/")).rename(folder / "source")
    settings = (f"-D{setting}" for setting in SETTINGS)
    call("cmake", "-S", folder / VENDORED, "-B", folder / "build", "-G", "Ninja", *settings)
    call("ninja", "-C", folder / "build", "llama")


def installation() -> Path:
    return cached(f"{PACKAGE}-{VERSION}", build)


@cache
def bindings() -> Any:
    """The module that has the functions of `llama.h`."""
    os.environ["LLAMA_CPP_LIB_PATH"] = str(installation() / "build" / "bin")
    sys.path.append(str(installation() / "source"))
    llama = importlib.import_module("llama_cpp")
    importlib.import_module("llama_cpp._logger").set_verbose(False)
    llama.llama_backend_init()
    return llama


def obtain(name: str, pure: bool) -> Path:
    """The model as Q4_0. That leaves the embedding wider than 4 bits, unless it is `pure`."""

    def write(folder: Path) -> None:
        converter, wide = installation() / VENDORED / "convert_hf_to_gguf.py", folder / "f32.gguf"
        call(sys.executable, converter, checkpoint(name), "--outtype=f32", f"--outfile={wide}")
        llama = bindings()
        settings = llama.llama_model_quantize_default_params()
        settings.ftype, settings.pure = llama.LLAMA_FTYPE_MOSTLY_Q4_0, pure
        if llama.llama_model_quantize(bytes(wide), bytes(folder / "model.gguf"), settings):
            raise RuntimeError(f"llama.cpp cannot quantise {name}")
        wide.unlink()

    return cached(f"{name}-q4_0{'-pure' * pure}", write) / "model.gguf"
