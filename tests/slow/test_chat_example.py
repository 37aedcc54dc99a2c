"""The chat example on SmolLM2, against `tokenizers` and PyTorch."""

import json
import random
from pathlib import Path

import pytest

from tests.e2e.state import examples
from tests.e2e.support import ROOT, execute
from tests.slow.peers import ask_oracle, obtain

SAMPLES = [
    "",
    "I'm sure they'll've DON'T 'sup ''s o'clock",
    "  leading, trailing  \n\n\ttabs \r\n and   runs   ",
    "In 2024, 3.14159 and 1,000,000 or x2 ½ ² Ⅷ ٣٤ 12  34",
    "naïve cafe\u0301 Straße Ελλάδα Привет 你好，世界 こんにちは 안녕 مرحبا नमस्ते ไทย",  # noqa: RUF001
    "👩‍👩‍👧 🇫🇷 \u00a0\u2003x\u3000\u0085\u200b\ufeff \x00\x01\x0b\x0c\x1c\x1f\x7f",
    "a" * 100_000,
    " " * 50_000 + "=-" * 20_000,
]


def list_texts():
    rng, alphabet = random.Random(0), sorted(set("".join(SAMPLES)))
    mixed = [[*alphabet, *"    ''\n", "the", "re", "ll", "ing"], list(map(chr, range(0x800)))]
    texts = ["".join(rng.choices(parts, k=40)) for parts in mixed for _ in range(2000)]
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("runtime/core/*")]
    # The example gives no markers, by design.
    return [*SAMPLES, *texts, *(file.read_text().replace("<|", "") for file in files)]


@pytest.fixture(scope="module")
def tokenize(tmp_path_factory):
    program, folders = tmp_path_factory.mktemp("tokenize") / "tokenize", ROOT / "examples"
    sources = [folders / "chat/Tokenizer.cpp", folders / "common/Vocabulary.cpp"]
    flags = ["-std=c++20", "-O1", *(f"-I{source.parent}" for source in sources)]
    sources.append(Path(__file__).with_name("tokenize.cpp"))
    execute("clang++", *flags, *sources, "-licui18n", "-licuuc", "-o", program)
    return program


@pytest.mark.parametrize("model", [("smollm2", "builder-fp32"), ("distilgpt2", "torch")])
def test_the_tokenizer(tokenize, model):
    path, texts = obtain("language_models", *model).with_name("tokenizer.json"), list_texts()
    lines = execute(tokenize, path, input=json.dumps(texts)).splitlines()
    for text, line, expected in zip(texts, lines, ask_oracle("tokenize", path, texts), strict=True):
        assert json.loads(line) == expected, text


def test_greedy_answers_are_pytorchs(tmp_path):
    graph = obtain("language_models", "smollm2", "builder-fp32")
    chat = examples.build("chat", tmp_path, f"-DGRAPH={graph}")
    # The last takes several runs to read.
    messages = ["What is the capital of France?", "And of Italy?", "Count on: 1 2 3 4. " * 25]
    printed, _ = examples.talk(chat, messages, "--temperature=0", "--max-tokens=40")
    assert printed.decode() == "".join(f"{each}\n" for each in ask_oracle("chat", messages, 40))


def test_four_bit_weights_answer_beyond_the_capacity(tmp_path):
    graph = obtain("language_models", "smollm2", "builder-int4")
    chat = examples.build("chat", tmp_path, f"-DGRAPH={graph}", "-DCAPACITY=128", "-DPART=32")
    messages = ["What is the capital of France?"] * 12
    printed, notes = examples.talk(chat, messages, "--temperature=0", "--max-tokens=16")
    assert printed.count(b"Paris") >= len(messages) and not notes
