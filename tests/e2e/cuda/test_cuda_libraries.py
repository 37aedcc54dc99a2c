"""When cuBLASLt and cuDNN are chosen and opened, and what happens where they cannot serve."""

import os

import pytest

from tests.e2e.cuda.samples import SAME, WIDE, Sample, conv, dense
from tests.e2e.support import attempt, ingot, inspect

GPU = ["--device=cuda:0", "--cuda-arch=sm_90"]
FILES = {"cuBLASLt": ["libcublasLt.so.12", "libcublasLt.so.13"], "cuDNN": ["libcudnn.so.9"]}
LAYERS = {
    "dense": dense,
    "one row": lambda g: dense(g, rows=1),
    "conv": lambda g: conv(g, *WIDE, **SAME),
    "depthwise": lambda g: conv(g, (2, 6, 7, 16), (3, 3), 16, groups=16),
}


def write(folder, layer, flags):
    return Sample(LAYERS[layer], "", flags).write(folder)[0]


def run_with(net, **environment):
    return attempt("bench", net, "--seconds=0.01", env=os.environ | environment)


@pytest.mark.parametrize(
    "layer, flags, expected",
    [
        ("dense", "", "generated"),
        ("dense", "--tf32", "cublas"),
        ("dense", "--tf32 --backend=generated", "generated"),
        ("one row", "--precision=bf16", "generated"),
        ("one row", "--backend=cudnn", "cublas"),
        ("conv", "", "generated"),
        ("conv", "--precision=bf16", "cudnn"),
        ("depthwise", "--precision=bf16", "generated"),
        ("depthwise", "--backend=cudnn", "cudnn"),
    ],
)
def test_the_choice_for_a_node(tmp_path, layer, flags, expected):
    steps = inspect(*write(tmp_path, layer, flags), *GPU)["steps"]
    assert max(steps, key=lambda step: step["flops"])["implementation"] == expected


@pytest.mark.parametrize(
    "layer, flags, needed",
    [("dense", "", None), ("dense", "--tf32", "cuBLASLt"), ("conv", "--tf32", "cuDNN")],
)
def test_only_what_is_needed_is_opened(tmp_path, layer, flags, needed):
    ingot("compile", *write(tmp_path, layer, flags), *GPU, "-o", tmp_path / "net")
    # Empty files stand before the libraries, so that none of this machine's can serve.
    for absent, files in FILES.items():
        (folder := tmp_path / absent).mkdir()
        for file in files:
            (folder / file).touch()
        path = os.pathsep.join([str(folder), os.environ["LD_LIBRARY_PATH"]])
        done = run_with(tmp_path / "net", LD_LIBRARY_PATH=path)
        assert done.returncode == (absent == needed), done.stderr
        assert (f"cannot load {absent}" in done.stderr) == (absent == needed)


@pytest.mark.parametrize("engines, works", [(6, False), (7, True)])
def test_no_engine_that_would_change_the_numbers_is_taken(tmp_path, engines, works):
    """The stand-in's first six are unfit for plain float32, and its seventh is the fallback."""
    arguments = write(tmp_path, "conv", "--backend=cudnn")
    done = attempt(
        "check", *arguments, *GPU, env=os.environ | {"STANDIN_CUDA_ENGINES": str(engines)}
    )
    assert "ok:" in done.stdout if works else "cuDNN" in done.stderr
