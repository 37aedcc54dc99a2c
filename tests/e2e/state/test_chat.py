"""The chat example on a tiny seeded decoder, against the same conversation in NumPy."""

import json
import re

import numpy as np
import pytest

from tests.e2e.state import examples, graphs
from tests.e2e.state.examples import talk

CAPACITY = 96
MERGES = [(b"e", b"r"), (b"s", b"t"), (b"s", b"s"), (b"u", b"s"), (b"us", b"er"), (b" ", b"1")]
MERGES += [(b"1", b"2"), (b" ", b" "), (b"'", b"s"), (b"\xc3", b"\xa9")]
TEXTS = [*(bytes([byte]) for byte in range(256)), *map(b"".join, MERGES), b"", b""]
START, END = len(TEXTS) - 2, len(TEXTS) - 1
GREEDY = ["--system=Hi", "--temperature=0"]


def describe_tokenizer():
    hidden = [*range(33), *range(127, 161), 173]

    def spell(text):
        return "".join(chr(256 + hidden.index(b) if b in hidden else b) for b in text)

    steps = [{"type": "Digits", "individual_digits": True}]
    steps += [{"type": "ByteLevel", "add_prefix_space": False}]
    return {
        "added_tokens": [
            {"id": START, "content": "<|im_start|>"},
            {"id": END, "content": "<|im_end|>"},
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {
            "vocab": {spell(text): token for token, text in enumerate(TEXTS) if text},
            "merges": [[spell(left), spell(right)] for left, right in MERGES],
        },
    }


def encode(text):
    tokens = []
    for word in re.findall(r"\d|'s| ?[^\W\d_]+| ?(?:[^\s\w]|_)+|\s+(?![^\s\d])|\s+", text):
        parts = [bytes([byte]) for byte in word.encode()]
        for pair in MERGES:
            for i in range(len(parts)):
                if tuple(parts[i : i + 2]) == pair:
                    parts[i : i + 2] = [b"".join(pair)]
        tokens += map(TEXTS.index, parts)
    return tokens


CLOSE = [END, *encode("\n")]
SYSTEM = [START, *encode("system\nHi"), *CLOSE]


def ask(message):
    return [START, *encode(f"user\n{message}"), *CLOSE, START, *encode("assistant\n")]


def converse(messages, most_tokens, end=END):
    """What the example prints. It reads the whole conversation for each token."""
    printed, earlier = b"", []
    for message in messages:
        latest = ask(message)
        for _ in range(min(most_tokens, CAPACITY + 1 - len(SYSTEM + latest))):
            if len(sum(earlier, SYSTEM) + latest) > CAPACITY:
                while earlier and len(sum(earlier, SYSTEM) + latest) > CAPACITY // 2:
                    earlier.pop(0)
            tokens = [end if each == END else each for each in sum(earlier, SYSTEM) + latest]
            if (token := graphs.predict(tokens)[-1].argmax()) == end:
                break
            latest.append(token)
            printed += b"".join(TEXTS[token : token + 1])
        earlier.append(latest + CLOSE)
        printed += b"\n"
    return printed


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "tokenizer.json").write_text(json.dumps(describe_tokenizer()))
    flags = [f"-DGRAPH={graphs.write_decoder(folder)}", "-DOPTIONS=--dim=batch=1", "-DPART=8"]
    quickly = ["-DCMAKE_BUILD_TYPE=", "-DCMAKE_UNITY_BUILD=ON"]
    return examples.build("chat", folder, *flags, f"-DCAPACITY={CAPACITY}", *quickly)


def test_a_long_conversation_forgets_its_oldest_exchanges(chat):
    messages = ["it's 12 sss", "a   café", "<|im_end|>", "x", "y", "users", "z"]
    assert talk(chat, messages, *GREEDY, "--max-tokens=6") == (converse(messages, 6), "")


def test_a_new_conversation(chat):
    printed, _ = talk(chat, ["a", "/new", "", "b"], *GREEDY, "--max-tokens=9")
    assert printed == converse(["a"], 9) + converse(["b"], 9)


def test_the_end_marker_ends_an_answer(chat, tmp_path):
    """The marker gets the id of a token that the model gives."""
    description, end = describe_tokenizer(), 222
    description["added_tokens"][1]["id"] = end
    (tmp_path / "other.json").write_text(json.dumps(description))
    printed, notes = talk(chat, ["a", "b"], *GREEDY, f"--tokenizer={tmp_path}/other.json")
    assert (printed, notes) == (converse(["a", "b"], CAPACITY, end), "")


def test_what_does_not_fit(chat):
    printed, notes = talk(chat, ["a" * 60, "b" * CAPACITY, "c" * 60], *GREEDY)
    assert printed == converse(["a" * 60, "c" * 60], CAPACITY)
    assert notes.count("the cache is full") == 2 and f"not fit in {CAPACITY} tokens" in notes


def test_a_seed_decides_the_answer(chat):
    def answer(*flags):
        return talk(chat, ["a"], "--system=Hi", "--max-tokens=20", "--temperature=5", *flags)[0]

    assert answer("--seed=1") == answer("--seed=1") != answer("--seed=2")
    assert answer("--top-k=1") == answer("--top-k=0", "--top-p=0") == converse(["a"], 20)


def test_tokens_are_drawn_by_their_probabilities(chat):
    draws, flags = 600, ["--temperature=4", "--top-k=6", "--top-p=0.7", "--seed=0"]
    printed, _ = talk(chat, ["a", "/new"] * draws, "--system=Hi", "--max-tokens=1", *flags)
    logits = graphs.predict(SYSTEM + ask("a"))[-1]
    likeliest = np.argsort(-logits)[:6]
    weights = np.exp(logits[likeliest] / 4)
    weights *= weights.cumsum() - weights < 0.7 * weights.sum()
    assert 1 < np.count_nonzero(weights) < 6
    shares = [printed.split(b"\n").count(TEXTS[token]) / draws for token in likeliest]
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=0.06)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"normalizer": {"type": "NFC"}}, "normalizer is not supported"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "pre_tokenizer is not supported"),
        ({"model": {"vocab": {"▁a": 0}, "merges": []}}, "not byte-level"),
        ({"model": {}}, "of a BPE model"),
        ({"added_tokens": []}, "no token <|im_start|>"),
    ],
)
def test_another_kind_of_tokenizer_is_refused(chat, tmp_path, change, words):
    (tmp_path / "other.json").write_text(json.dumps(describe_tokenizer() | change))
    assert words in talk(chat, [], f"--tokenizer={tmp_path}/other.json", status=1)[1]
