"""Weights in blocks stay narrow and are stored once, and `--weights` makes them from floats."""

import re

import ml_dtypes
import numpy as np
import onnx.reference
import pytest

from tests.e2e.onnx_models.models import assert_matches_onnxruntime, write
from tests.e2e.onnx_models.test_four_bits import codes
from tests.e2e.support import attempt, ingot, inspect, normal, refusal, run, save

WORDS, WIDTH = 1000, 64
TIED = f"""g (int64[n] ids) => (float[n, {WORDS}] y) {{
  x = Gather(w, ids)
  turned = Transpose(w)
  y = MatMul(x, turned)
}}"""
IDS = {"ids": np.array([0, 999, 17, 17, 512])}


def in_blocks(x, bits):
    """What codes of `bits` hold of each row, or without `bits` what 127ths do."""
    blocks = x.reshape(len(x), -1, 32)
    extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2)
    middle = 2 ** (bits - 1) if bits else 128
    scale = -extreme / middle if bits else np.abs(extreme) / 127
    return (np.clip(np.round(blocks / scale), -middle, middle - 1) * scale).reshape(x.shape)


@pytest.mark.parametrize("type_, bits", [("f32", 32), ("f16", 16), ("int8", 9), ("int4", 5)])
def test_a_tied_embedding_is_stored_once_and_never_copied(tmp_path, type_, bits):
    model = write(tmp_path, TIED, w=normal(WORDS, WIDTH))
    manifest = inspect(model, "--dim=n=1|2..9", f"--weights={type_}")
    assert 1 <= manifest["weights_bytes"] / (WORDS * WIDTH * bits / 8) < 1.04
    assert manifest["arena_bytes"] < WORDS * WIDTH / 8


def test_a_tied_embedding_is_read_through_its_panels(tmp_path):
    model = write(tmp_path, TIED, w=normal(WORDS, WIDTH))
    assert_matches_onnxruntime(model, IDS, "--dim=n=1..9")


@pytest.mark.parametrize("cpu", ["native", "x86-64-v2", "x86-64"])
@pytest.mark.parametrize("bits", [4, 8])
def test_floats_become_codes(tmp_path, bits, cpu):
    w = normal(WORDS, WIDTH)
    model, held = write(tmp_path, TIED, w=w), in_blocks(w, bits)
    y = run(tmp_path, model, IDS, f"--weights=int{bits}", f"--cpu={cpu}")["y"]
    # Multiples of one scale fall on ties, which a last bit decides.
    np.testing.assert_allclose(y, held[IDS["ids"]] @ held.T, atol=0.4)
    plain = write(
        tmp_path,
        f"g (float[5, {WIDTH}] x) => (float[5, {WORDS}] y) {{ y = Gemm<transB=1>(x, w) }}",
        w=w,
    )
    x = normal(5, WIDTH)
    y = run(tmp_path, plain, {"x": x}, f"--weights=int{bits}", f"--cpu={cpu}")["y"]
    np.testing.assert_allclose(y, in_blocks(x, None) @ held.T, atol=1e-4)


def test_the_error_is_reported(tmp_path):
    w = normal(WORDS, WIDTH)
    model, held = write(tmp_path, TIED, w=w), in_blocks(w, 4)
    done = attempt("check", model, "--weights=int4", "--inputs", save(tmp_path / "in.npz", IDS))
    assert done.returncode == 0, done.stderr
    y = run(tmp_path, model, IDS, "--weights=int4")["y"]
    for text, got, wanted in [(done.stderr, held, w), (done.stdout, y, w[IDS["ids"]] @ w.T)]:
        reported = float(re.search(r"relative RMS error of ([\d.]+)%", text)[1])
        assert reported == pytest.approx(
            100 * np.linalg.norm(got - wanted) / np.linalg.norm(wanted), abs=0.01
        )


def test_convolutions_and_new_weights(tmp_path):
    text = """g (float[2, 8, 9, 9] x) => (float[2, 64, 5, 5] y) {
      y = Conv<pads=[1, 1, 1, 1], strides=[2, 2]>(x, w)
    }"""
    model, inputs = write(tmp_path, text, w=normal(64, 8, 3, 3)), {"x": normal(2, 8, 9, 9)}
    ingot("compile", model, "--weights=int8", "-o", tmp_path / "out")
    assert inspect(tmp_path / "out")["weights_bytes"] < 64 * 72 * 2
    model = write(tmp_path, text, w=normal(64, 8, 3, 3, seed=1))
    ingot("repack", tmp_path / "out", "--params", model)
    assert_matches_onnxruntime(model, inputs, source=tmp_path / "out", tolerance=2e-2)


def test_rows_that_are_zero_or_not_finite(tmp_path):
    x = normal(5, 64)
    x[0], x[1], x[2, 40], x[3, 7] = 0, 1e-40, np.nan, np.inf
    model = write(
        tmp_path, "g (float[5, 64] x) => (float[5, 20] y) { y = MatMul(x, w) }", w=normal(64, 20)
    )
    y = run(tmp_path, model, {"x": x}, "--weights=int8")["y"]
    assert not y[:2].any() and np.isnan(y[2:4]).all() and np.isfinite(y[4]).all()


@pytest.mark.parametrize("bits", [4, 8])
def test_the_largest_sums_do_not_saturate(tmp_path, bits):
    w = np.ones((64, 20), "f")
    w[::32] = -1
    x = np.array([[1], [-1], [1], [1], [-1]], "f").repeat(64, 1)
    model = write(tmp_path, "g (float[5, 64] x) => (float[5, 20] y) { y = MatMul(x, w) }", w=w)
    y = run(tmp_path, model, {"x": x}, f"--weights=int{bits}")["y"]
    np.testing.assert_allclose(y, x @ in_blocks(w.T, bits).T, rtol=1e-6)


@pytest.mark.parametrize("type_", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("zeros", ["", ", z"])
def test_dequantized_weights_stay_narrow_and_convert(tmp_path, type_, zeros):
    text = f"""g (float[3, 250] x) => (float[3, 64] y) {{
      w = DequantizeLinear<axis=0, block_size=32>(q, s{zeros})
      y = MatMul(x, w)
    }}"""
    model = write(
        tmp_path, text, 21, q=codes(type_, 250, 64), s=normal(8, 64), z=codes(type_, 8, 64)
    )
    x = {"x": normal(3, 250)}
    (expected,) = onnx.reference.ReferenceEvaluator(str(model)).run(None, x)
    ingot("convert", model, "-o", tmp_path / "g.json")
    for source in [[model], [tmp_path / "g.json", f"--params={tmp_path / 'g.safetensors'}"]]:
        y = run(tmp_path, source[0], x, *source[1:])["y"]
        np.testing.assert_allclose(y, expected, atol=1e-5 * np.abs(expected).max())
        assert (
            inspect(*source)["weights_bytes"] < 256 * 64 * (ml_dtypes.iinfo(type_).bits + 1.5) / 8
        )


@pytest.mark.parametrize(
    "flags, instruction, feature",
    [
        (["--cpu=x86-64-v3"], r"vpmaddubsw.*ymm", None),
        (["--cpu=x86-64-v4"], r"vpmaddubsw.*zmm", None),
        (["--cpu=alderlake"], r"vpdpbusd.*ymm", "avxvnni"),
        (["--cpu=cascadelake"], r"vpdpbusd.*zmm", "avx512vnni"),
        (["--cpu=neoverse-n1", "--target=aarch64-linux-gnu"], r"sdot", "dotprod"),
    ],
)
def test_each_cpu_gets_its_dot_instruction(tmp_path, flags, instruction, feature):
    model = [write(tmp_path, TIED, w=normal(WORDS, WIDTH)), "--dim=n=7", *flags]
    assert re.search(instruction, ingot("compile", *model, "--weights=int4", "--emit=asm"))
    if feature:
        assert feature in inspect(*model, "--weights=int4")["cpu_features"]
        assert feature not in inspect(*model)["cpu_features"]


@pytest.mark.parametrize(
    "flag, value, words",
    [
        ("--grad=w", 1, "gradients"),
        ("--cpu=native", np.inf, "not finite"),
    ],
)
def test_refusals(tmp_path, flag, value, words):
    model = write(tmp_path, TIED, w=normal(WORDS, WIDTH) * np.float32(value))
    assert words in refusal(
        "compile", model, "--dim=n=1", "--weights=int4", flag, "-o", tmp_path / "out"
    )


def test_check_allows_for_rounding_and_no_more(tmp_path):
    text = "g (float[9, 64] x) => (float[9, 64] y) { y = MatMul(x, w) }"
    model = write(tmp_path, text, w=normal(64, 64))
    ingot("compile", model, "--weights=int8", "-o", tmp_path / "out")
    report = ingot("check", tmp_path / "out", "--params", model)
    assert 3e-3 < float(re.search(r"within (\S+)", report)[1]) < 3e-2
    model = write(tmp_path, text, w=normal(64, 64) * np.float32(1.05))
    assert "differ" in refusal("check", tmp_path / "out", "--params", model)


@pytest.mark.parametrize("type_, bits", [("int8", 9), ("int4", 5)])
def test_a_gpu_keeps_the_codes(tmp_path, type_, bits):
    model = write(tmp_path, TIED, w=normal(WORDS, WIDTH))
    flags = [f"--weights={type_}", "--dim=n=1..9", "--device=cuda:0", "--cuda-arch=sm_90"]
    ingot("compile", model, *flags, "-o", tmp_path / "out")
    manifest = inspect(tmp_path / "out")
    assert 1 <= manifest["weights_bytes"] / (WORDS * WIDTH * bits / 8) < 1.04
    assert manifest["arena_bytes"] < WORDS * WIDTH / 8
    on_cpu = run(tmp_path, model, IDS, flags[0])["y"]
    np.testing.assert_allclose(run(tmp_path, tmp_path / "out", IDS)["y"], on_cpu, atol=0.4)
