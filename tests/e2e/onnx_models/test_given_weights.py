"""No array of a file of weights is dropped without a word."""

import zipfile

import numpy as np
import onnx
import pytest

from tests.e2e.onnx_models.models import parse, write
from tests.e2e.support import attempt, ingot, refusal, run, save

LAYERS = "net (float[8] x) => (float[8] y) {{ {} h = Mul(x, first) y = Mul(h, second) }}"
ONES = np.ones(8, "f4")
UNREADABLE = {"names": np.array(["cat", "dog"]), "ids": np.uint64([1]), "z": np.complex64([1j])}


@pytest.fixture
def model(tmp_path):
    return write(tmp_path, LAYERS.format(""), first=2 * ONES, second=3 * ONES)


@pytest.fixture(params=["compile", "repack"])
def command(request, tmp_path, model):
    """It lacks only the file of weights."""
    ingot("compile", model, "-o", tmp_path / "net")
    if request.param == "repack":
        return ["repack", tmp_path / "net", "--params"]
    return ["compile", model, "-o", tmp_path / "net", "--params"]


def product_of_weights(folder):
    return run(folder, folder / "net", {"x": ONES})["y"][0]


def test_a_file_of_which_nothing_is_used(tmp_path, command):
    params = save(tmp_path / "w.npz", {"module.second": ONES})
    assert "'module.second', nearest to 'second'" in refusal(*command, params)
    assert product_of_weights(tmp_path) == 6


def test_a_file_from_torch_save(tmp_path, command):
    with zipfile.ZipFile(tmp_path / "tuned.pt", "w") as archive:
        archive.writestr("tuned/data.pkl", b"\x80\x02}q\x00.")
        archive.writestr("tuned/data/0", ONES.tobytes())
    assert "torch.save" in refusal(*command, tmp_path / "tuned.pt")


def test_a_file_that_is_partly_used(tmp_path, model):
    params = save(tmp_path / "w.npz", {"first": 5 * ONES, "secnod": ONES})
    done = attempt("compile", model, "--params", params, "-o", tmp_path / "net")
    assert "unused:\n    'secnod', nearest to 'second'" in done.stderr
    assert "keeping their old values:\n    'second'" in done.stderr
    assert product_of_weights(tmp_path) == 15


def test_arrays_that_nothing_reads_may_have_any_type(tmp_path, command):
    ingot(*command, save(tmp_path / "w.npz", {"first": ONES, "second": 7 * ONES} | UNREADABLE))
    assert run(tmp_path, tmp_path / "net", {"x": ONES} | UNREADABLE)["y"][0] == 7
    params = save(tmp_path / "w.npz", {"first": ONES, "second": UNREADABLE["z"]})
    assert "array 'second'" in refusal(*command, params)


def test_weights_that_the_exporter_had_merged(tmp_path, model):
    merged = tmp_path / "merged.onnx"
    onnx.save(parse(LAYERS.format("second = Identity(first)"), first=ONES), merged)
    ingot("compile", merged, "-o", tmp_path / "net")
    for command in [
        ["repack", tmp_path / "net"],
        ["check", tmp_path / "net"],
        ["compile", merged, "-o", tmp_path / "net"],
    ]:
        assert "its graph differs" in refusal(*command, "--params", model)
    assert product_of_weights(tmp_path) == 1
