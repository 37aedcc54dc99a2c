"""The transcription example on Whisper-tiny, against PyTorch and ONNX Runtime."""

import json
import re
import shutil
import struct
import subprocess
import wave

import numpy as np
import pytest

from tests.e2e.state import examples
from tests.e2e.support import ROOT, execute
from tests.slow.peers import PYTHON, ask_oracle, obtain

SENTENCE = "Hello, how are you today? Thank you very much."
INTEGER, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


@pytest.fixture(scope="module")
def model():
    return obtain("whisper")


@pytest.fixture(scope="module")
def program(tmp_path_factory, model):
    return examples.build("transcribe", tmp_path_factory.mktemp("transcribe"), f"-DMODEL={model}")


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    execute("espeak-ng", "-v", "en-us", "-s", "150", "-w", path, SENTENCE)
    return path


def read_samples(path, rate):
    """At that rate, with nothing that a filter near 8 kHz would change."""
    with wave.open(str(path)) as file:
        samples, own_rate = np.frombuffer(file.readframes(-1), "<i2") / 2**15, file.getframerate()
    seconds = -(-len(samples) // own_rate)
    spectrum = np.fft.rfft(samples, seconds * own_rate)[: seconds * 6000]
    return 0.5 * np.fft.irfft(spectrum, seconds * rate) * rate / own_rate


def make_wav(samples, rate=16000, encoding=FLOAT, bits=32, channels=1, is_extensible=False):
    """All of the sound is in the last channel."""
    frames = np.outer(samples, [0] * (channels - 1) + [channels])
    if encoding == FLOAT:
        data = frames.astype(f"<f{bits // 8}").tobytes()
    else:
        codes = np.rint(frames * 2 ** (bits - 1)).astype("<i8") + 128 * (bits == 8)
        data = codes.reshape(-1, 1).view(np.uint8)[:, : bits // 8].tobytes()
    width, tag = channels * bits // 8, EXTENSIBLE if is_extensible else encoding
    layout = struct.pack("<HHIIHH", tag, channels, rate, rate * width, width, bits)
    layout += struct.pack("<HHIH14x", 22, bits, 0, encoding) * is_extensible
    body = b"WAVE"
    for name, chunk in [(b"fmt ", layout), (b"note", b"odd"), (b"data", data)]:
        body += name + struct.pack("<I", len(chunk)) + chunk + b"\0" * (len(chunk) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def transcribe(program, folder, wav, *flags):
    """The text, and the spectrogram of each window."""
    (folder / "in.wav").write_bytes(wav)
    text = execute(program, folder / "in.wav", "--trace", folder / "trace", *flags).strip()
    lines = (folder / "trace").read_text().splitlines()
    return text, np.float32([json.loads(line)["features"] for line in lines])


def words(text):
    return re.findall(r"\w+", text.lower())


def test_it_hears_the_sentence_as_onnx_runtime_does(program, model, speech):
    assert words(execute(program, speech)) == words(SENTENCE)
    script = ROOT / "examples/transcribe/compare.py"
    assert "Both give the same" in execute(PYTHON, script, program, model, speech, "--runs=1")


@pytest.mark.parametrize("is_full", [False, True])
def test_the_spectrogram_and_the_text_are_pytorchs(tmp_path, program, speech, is_full):
    samples = read_samples(speech, 16000)
    if is_full:
        noise = np.random.default_rng(0).normal(0, 0.003, 30 * 16000)
        samples = noise + np.pad(samples, (0, len(noise) - len(samples)))
    text, [features] = transcribe(program, tmp_path, make_wav(samples))
    expected_features, expected_text = ask_oracle("transcribe", samples.tolist())
    np.testing.assert_allclose(features, expected_features, atol=1e-3)
    assert text == expected_text


@pytest.mark.parametrize(
    "rate, layout, tolerance",
    [
        (44100, {"encoding": INTEGER, "bits": 16, "channels": 2}, 1e-3),
        (48000, {"encoding": INTEGER, "bits": 24, "is_extensible": True}, 1e-3),
        (16000, {"encoding": INTEGER, "bits": 32}, 1e-5),
        (16000, {"encoding": INTEGER, "bits": 8}, 0.05),
        (14000, {"bits": 64, "channels": 3}, 1e-3),
    ],
)
def test_other_rates_and_formats(tmp_path, program, speech, rate, layout, tolerance):
    _, expected = transcribe(program, tmp_path, make_wav(read_samples(speech, 16000)))
    _, features = transcribe(
        program, tmp_path, make_wav(read_samples(speech, rate), rate, **layout)
    )
    is_audible = expected > expected.max() - 1
    assert np.abs(features - expected)[is_audible].mean() < tolerance


def test_long_and_empty_sounds(tmp_path, program, speech):
    samples = read_samples(speech, 16000)
    twice = np.concatenate([np.pad(samples, (0, 30 * 16000 - len(samples))), samples])
    text, _ = transcribe(program, tmp_path, make_wav(twice), "--language=en")
    assert words(text) == 2 * words(SENTENCE)
    assert transcribe(program, tmp_path, make_wav([]))[0] == ""


@pytest.mark.parametrize(
    "wav, complaint",
    [
        (b"ID3" * 9, "not a WAV file"),
        (make_wav([0])[:12], "no format"),
        (make_wav([0])[:30], "cut short"),
        (make_wav([0])[:50], "no samples"),
        (make_wav([0], encoding=7, bits=8), "encoding 7"),
        (make_wav([0], channels=0), "no channels"),
        (make_wav([0], rate=0), "0 Hz"),
        (make_wav([np.nan]), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file(tmp_path, program, wav, complaint):
    (tmp_path / "bad.wav").write_bytes(wav)
    done = subprocess.run([program, tmp_path / "bad.wav"], capture_output=True, text=True)
    assert done.returncode == 1 and "bad.wav" in done.stderr and complaint in done.stderr
