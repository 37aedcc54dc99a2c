"""MiniLM as Ingot quantises it, on sentences unlike those that it was calibrated on."""

import re
from pydoc_data.topics import topics

import numpy as np
import pytest

import ingot
from tests.e2e.support import ROOT
from tests.slow.peers import ask_oracle

LENGTH = 64
EVERYDAY = [
    "The cat sat on the mat.",
    "Hi!",
    "Where can I buy cheap train tickets to Lisbon?",
    "I LOVED this movie, 10/10!!!",
    "Der Hund schläft im Garten.",
    "Stir the flour into melted butter and cook for two minutes.",
    "The central bank raised rates by 0.25% on Tuesday.",
    "my knee hurts when i run",
    "Napoleon was exiled to Elba in 1814.",
    "ok",
]


def encode(texts):
    graph, inputs = ask_oracle("prepare_embedding", texts, LENGTH)
    return graph, {name: np.int64(x) for name, x in inputs.items()}


def list_sentences(text):
    parts = re.split(r"(?<=[.?!;]) ", " ".join(text.split()))
    return [each for each in parts if len(each) > 20 and re.fullmatch(r"[\w ,.;'\"()-]+", each)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"])
def test_embeddings_keep_their_direction(tmp_path, cpu):
    graph, samples = encode(list_sentences((ROOT / "LICENSE").read_text()))
    np.savez(tmp_path / "samples.npz", **samples)
    _, inputs = encode(list_sentences(" ".join(topics.values()))[:150] + EVERYDAY)

    def embed(name, **options):
        dims = {"batch_size": "1..160", "sequence_length": LENGTH}
        model = ingot.load(ingot.compile(graph, tmp_path / name, dims=dims, cpu=cpu, **options))
        [states] = model.run(inputs).values()
        sums = (states * inputs["attention_mask"][..., None]).sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    quantized = embed("int8", precision="int8", calibrate=tmp_path / "samples.npz")
    cosines = (embed("float") * quantized).sum(1)
    print(f"{cpu}: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
    assert 0.99 <= cosines.min() < 0.99999
