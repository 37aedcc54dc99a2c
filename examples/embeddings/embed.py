"""Sentence embeddings from all-MiniLM-L6-v2, compiled by Ingot. docs/onnx.md has the commands.

usage: embed.py ARTIFACT TOKENIZER.json SENTENCE...
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ingot


def embed(artifact: Path, tokenizer: Tokenizer, sentences: list[str]) -> NDArray[np.float32]:
    """One vector of length 1 for each sentence: the mean of its tokens' vectors."""
    model = ingot.load(artifact)
    # Each sentence runs at its own length, up to the end of the compiled range.
    tokenizer.enable_truncation(model.inputs["input_ids"].ranges[1][-1])
    tokenizer.no_padding()
    vectors = []
    for tokens in tokenizer.encode_batch(sentences):
        states = model.run(
            input_ids=[tokens.ids],
            attention_mask=[tokens.attention_mask],
            token_type_ids=[tokens.type_ids],
        )["last_hidden_state"]
        mean = states[0].mean(0)
        vectors.append(mean / np.linalg.norm(mean))
    return np.array(vectors)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sentences = sys.argv[3:]
    vectors = embed(Path(sys.argv[1]), Tokenizer.from_file(sys.argv[2]), sentences)
    np.set_printoptions(precision=4, threshold=6, suppress=True)
    for sentence, vector in zip(sentences, vectors, strict=True):
        print(f"{sentence}\n  {vector}\n  similarity to the first: {vector @ vectors[0]:.3f}")
