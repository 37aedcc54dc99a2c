"""Attention, ordering, bytes and the libraries on the stand-in, beside the interpreter."""

import pytest

from tests.e2e.cuda.samples import SAMPLES
from tests.e2e.support import attempt, ingot, inspect

GPU = ["--device=cuda:0", "--cuda-arch=sm_90"]


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(tmp_path, name):
    sample, net = SAMPLES[name], tmp_path / "net"
    arguments, checking = sample.write(tmp_path)
    done = attempt("compile", *arguments, *GPU, "-o", net)
    assert done.returncode == 0 and not done.stderr, done.stderr
    source = "".join(path.read_text() for path in net.glob("*.cu")).partition('extern "C"')[2]
    assert sample.expected in source + ingot("compile", *arguments, *GPU, "--emit=plan")
    manifest = inspect(net)
    assert manifest["copies"] == 0
    assert not any(step.get("spilled_bytes") for step in manifest["steps"])
    if name.startswith(("attention", "dense")) and name != "dense-bf16":
        assert manifest["kernels"] == 1 and manifest["arena_bytes"] == 0
    params = [flag for flag in arguments if flag.startswith("--params")]
    assert "ok:" in ingot("check", net, *params, *checking)
