"""Sentence embeddings from all-MiniLM-L6-v2, compiled by Ingot. docs/onnx.md has the commands.

usage: embed.py ARTIFACT TOKENIZER.json SENTENCE...
"""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer


def embed(artifact: Path, tokenizer: Tokenizer, sentences: list[str]) -> NDArray[np.float32]:
    """One vector of length 1 for each sentence: the mean of its tokens' vectors."""
    manifest = json.loads((artifact / "manifest.json").read_text())
    library = ctypes.CDLL(str(artifact.resolve() / f"lib{manifest['name']}.so"))
    library.ingot_last_error.restype = ctypes.c_char_p
    get_program = getattr(library, f"{manifest['name']}_program")
    get_program.restype = ctypes.c_void_p

    def check(status: int) -> None:
        if status != 0:
            sys.exit(library.ingot_last_error().decode())

    model, context = ctypes.c_void_p(), ctypes.c_void_p()
    check(library.ingot_load(ctypes.c_void_p(get_program()), None, ctypes.byref(model)))
    check(library.ingot_context_create(model, None, ctypes.byref(context)))

    states = np.empty(manifest["outputs"][0]["shape"], np.float32)
    batch, length, _ = states.shape
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    vectors = []
    for tokens in tokenizer.encode_batch(sentences):
        rows = tokens.ids, tokens.attention_mask, tokens.type_ids
        inputs = [np.array([row] * batch, np.int64) for row in rows]
        pointers = (
            (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
            for arrays in (inputs, [states])
        )
        check(library.ingot_run(context, *pointers, None))
        mean = states[0, : sum(tokens.attention_mask)].mean(0)
        vectors.append(mean / np.linalg.norm(mean))
    library.ingot_context_destroy(context)
    library.ingot_unload(model)
    return np.array(vectors)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sentences = sys.argv[3:]
    vectors = embed(Path(sys.argv[1]), Tokenizer.from_file(sys.argv[2]), sentences)
    np.set_printoptions(precision=4, threshold=6, suppress=True)
    for sentence, vector in zip(sentences, vectors, strict=True):
        print(f"{sentence}\n  {vector}\n  similarity to the first: {vector @ vectors[0]:.3f}")
