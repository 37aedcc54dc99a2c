"""Piper says a text, and Whisper reads it back."""

import shutil
import subprocess

import pytest

from tests.e2e.state import examples
from tests.e2e.support import execute
from tests.slow.peers import obtain
from tests.slow.test_transcribe_example import SENTENCE, words

pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


@pytest.fixture(scope="module")
def speak(tmp_path_factory):
    voice = obtain("whole_models", "piper")
    return examples.build("speak", tmp_path_factory.mktemp("speak"), f"-DVOICE={voice}")


def test_whisper_hears_the_text(tmp_path, speak):
    transcribe = examples.build("transcribe", tmp_path, f"-DMODEL={obtain('whisper')}")
    for text in [SENTENCE, "The sun is shining over the old stone bridge"]:
        execute(speak, text, "-o", tmp_path / "speech.wav")
        assert words(execute(transcribe, tmp_path / "speech.wav")) == words(text)


def test_the_seed_decides_the_sound(tmp_path, speak):
    def say(seed):
        execute(speak, SENTENCE, f"--seed={seed}", "-o", tmp_path / "speech.wav")
        return (tmp_path / "speech.wav").read_bytes()

    assert say(1) == say(1) != say(2)


def test_a_sentence_over_the_limit_is_not_cut_off(tmp_path, speak):
    command = [speak, "again and " * 20, "--speed=0.1", "-o", tmp_path / "speech.wav"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "4096" in done.stderr
    assert not (tmp_path / "speech.wav").exists()
