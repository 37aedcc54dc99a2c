"""Generates text with decoders whose cache is state, and compares every position's logits.

A prompt is read in two parts, and then each likeliest token in turn. Float32 files must give
PyTorch's tokens and logits. Files with 4-bit weights must come close to ONNX Runtime's logits.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers
import torch
import transformers

import ingot
from tools.support.conversation import (
    Conversation,
    IngotConversation,
    Logits,
    Tokens,
    compile_command,
    step_inputs,
)
from tools.support.language_models import DECODERS, WRITERS, checkpoint, obtain, torch_model

PROMPT = (
    "The lighthouse keeper had not seen a ship for many weeks. One morning, as the fog lifted from "
    "the bay, he climbed the stairs and saw"
)
#: Both parts of a prompt are longer than the seeded models' windows.
FIRST_PART, SEEDED_PROMPT, NEW_TOKENS = 11, 30, 24
#: As a share of the largest logit. Activations that are rounded to 8 bits magnify any difference:
#: with its epsilons 1% larger, ONNX Runtime moves its own logits for SmolLM2 by 3e-2.
FLOAT_TOLERANCE, INT4_TOLERANCE = 1e-4, 8e-2


class TorchConversation:
    """It keeps no cache, and reads all tokens again each time."""

    def __init__(self, name: str) -> None:
        self.model = torch_model(name)
        self.reset()

    def reset(self) -> None:
        self.tokens: list[int] = []

    def read(self, tokens: Tokens) -> Logits:
        self.tokens += tokens.tolist()
        with torch.no_grad():
            logits = self.model(torch.tensor([self.tokens]), use_cache=False).logits
        return np.asarray(logits[0, -len(tokens) :])


class GrowingConversation:
    """ONNX Runtime, with each present passed back as the next past."""

    def __init__(self, path: Path, head_size: int) -> None:
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.shapes = {each.name: each.shape for each in self.session.get_inputs()}
        self.head_size = head_size
        self.reset()

    def reset(self) -> None:
        self.length = 0
        self.past: dict[str, Any] = {
            name: np.zeros((1, shape[1], 0, self.head_size), np.float32)
            for name, shape in self.shapes.items()
            if name.startswith("past_key_values")
        }

    def read(self, tokens: Tokens) -> Logits:
        names = ["logits", *(name.replace("past_key_values", "present") for name in self.past)]
        inputs = step_inputs(self.shapes, tokens, self.length) | self.past
        logits, *present = self.session.run(names, inputs)
        self.past = dict(zip(self.past, present, strict=True))
        self.length += len(tokens)
        return np.asarray(logits[0])


def generate(conversation: Conversation, prompt: Tokens, given: Tokens | None = None) -> Logits:
    """The logits of all positions. It goes on with the `given` tokens, or else with its own."""
    rows = [conversation.read(part).copy() for part in np.split(prompt, [FIRST_PART])]
    for i in range(NEW_TOKENS):
        token = rows[-1][-1:].argmax(1) if given is None else given[i : i + 1]
        rows.append(conversation.read(token).copy())
    return np.concatenate(rows)


def chosen_tokens(logits: Logits) -> Tokens:
    return np.asarray(logits[-NEW_TOKENS - 1 :].argmax(1))


class Subject:
    """A model in any of its forms."""

    def __init__(self, name: str) -> None:
        self.name = name
        config = transformers.AutoConfig.from_pretrained(checkpoint(name))
        spread = config.hidden_size // config.num_attention_heads
        self.head_size: int = getattr(config, "head_dim", None) or spread
        if DECODERS[name].repository:
            tokenizer = tokenizers.Tokenizer.from_file(str(checkpoint(name) / "tokenizer.json"))
            self.prompt = np.array(tokenizer.encode(PROMPT).ids)
        else:
            self.prompt = np.random.default_rng(1).integers(3, config.vocab_size, SEEDED_PROMPT)
        self.by_torch = generate(TorchConversation(name), self.prompt)

    def judge(self, conversation: Conversation, form: str) -> tuple[bool, str]:
        is_float = "int4" not in form
        if is_float:
            expected, given = self.by_torch, None
        else:
            peer = GrowingConversation(obtain(self.name, form), self.head_size)
            expected = generate(peer, self.prompt)
            given = chosen_tokens(expected)
        actual = generate(conversation, self.prompt, given)
        conversation.reset()
        if not np.array_equal(actual, generate(conversation, self.prompt, given), equal_nan=True):
            return False, "other logits after a reset"
        error = np.abs(actual - expected).max() / np.abs(expected).max()
        same = chosen_tokens(actual) == chosen_tokens(expected)
        agrees = error <= FLOAT_TOLERANCE and same.all() if is_float else error <= INT4_TOLERANCE
        return bool(agrees), f"error {error:.1e}, {same.sum()} of {same.size} tokens"

    def check_onnxruntime(self, form: str) -> tuple[bool, str]:
        return self.judge(GrowingConversation(obtain(self.name, form), self.head_size), form)

    def check_ingot(self, form: str, flags: list[str]) -> tuple[bool, str]:
        with tempfile.TemporaryDirectory() as temporary:
            artifact = Path(temporary, "decoder")
            command = compile_command(obtain(self.name, form), self.head_size, artifact)
            compiler = subprocess.run(command + flags, capture_output=True, text=True)
            if compiler.returncode:
                return False, f"status {compiler.returncode}: {compiler.stderr.strip()}"
            try:
                return self.judge(IngotConversation(artifact, threads=0), form)
            except ingot.Error as error:
                return False, str(error)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev generation",
        description=__doc__,
        epilog="Other flags go to `ingot compile`.",
        allow_abbrev=False,
    )
    forms = [form for form in WRITERS if any(form in each.forms for each in DECODERS.values())]
    parser.add_argument("models", nargs="*", help=", ".join(DECODERS))
    parser.add_argument("--forms", default=",".join(forms), help="%(default)s")
    parser.add_argument(
        "--onnxruntime",
        action="store_true",
        help="check ONNX Runtime in Ingot's place, which shows whether a file is at fault",
    )
    options, flags = parser.parse_known_args()
    wanted = options.forms.split(",")
    if unknown := {*options.models} - {*DECODERS} | {*wanted} - {*forms}:
        parser.error(f"there is no model or form {', '.join(sorted(unknown))}")
    onnxruntime.set_default_logger_severity(3)
    transformers.logging.disable_progress_bar()
    agreements = []
    for name in options.models or DECODERS:
        if not (chosen := [form for form in DECODERS[name].forms if form in wanted]):
            continue
        subject = Subject(name)
        for form in chosen:
            if options.onnxruntime:
                agrees, verdict = subject.check_onnxruntime(form)
            else:
                agrees, verdict = subject.check_ingot(form, flags)
            agreements.append(agrees)
            print(f"{name:18} {form:14} {'' if agrees else 'FAILS: '}{verdict}", flush=True)
    print(f"{sum(agreements)} of {len(agreements)} agree")
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
