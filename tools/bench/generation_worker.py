"""One way to run SmolLM2, in a process of its own.

It reports the milliseconds from loading to a first token. Then it answers each line of its input,
the length of a prompt, with its resident and peak MiB, the prompt's milliseconds, and each
following token's. It saves the last logits.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from tools.bench.generation_runtimes import RUNTIMES
from tools.bench.worker import read_memory
from tools.support.conversation import Logits, Tokens

FIRST_PROMPT, FOLLOWING_TOKENS = 16, 32


def serve(name: str, model: Path, threads: int, folder: Path) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Keeps the runtime's own chatter out of the answers.
    runtime, text = RUNTIMES[name], np.load(folder / "tokens.npy")
    runtime.import_package()
    idle = read_memory("VmRSS")

    start = time.perf_counter()
    conversation = runtime.load(model, threads)
    conversation.read(text[:FIRST_PROMPT])[-1].argmax()
    print(json.dumps([(time.perf_counter() - start) * 1e3]), file=answers)

    def time_reading(tokens: Tokens) -> tuple[float, Logits]:
        start = time.perf_counter()
        for offset in range(0, len(tokens), runtime.part):
            logits = conversation.read(tokens[offset : offset + runtime.part])
        return (time.perf_counter() - start) * 1e3, logits

    for line in sys.stdin:
        length = int(line)
        conversation.reset()
        # All runtimes go on with the same text, so that their logits can be compared.
        following = text[length : length + FOLLOWING_TOKENS, None]
        steps = [time_reading(tokens) for tokens in (text[:length], *following)]
        np.save(folder / f"{name}-{length}.npy", steps[-1][1])
        memory = [read_memory(field) - idle for field in ("VmRSS", "VmHWM")]
        print(json.dumps(memory + [ms for ms, _ in steps]), file=answers)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
