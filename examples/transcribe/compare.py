"""Times the example beside ONNX Runtime on the same ONNX files, and checks that both give the same
tokens. Both start from the example's spectrogram, which is not timed."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


@dataclass
class Window:
    """Thirty seconds of sound, as `transcribe --trace` reports them."""

    features: list[float]
    tokens: list[int]
    encoder_seconds: float
    decoder_seconds: float


class Peer:
    """The steps of Whisper.cpp, on ONNX Runtime."""

    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        # One pool for both sessions, as in the example.
        onnxruntime.set_global_thread_pool_sizes(threads, 1)
        options.use_per_session_threads = False
        self.encoder = onnxruntime.InferenceSession(folder / "encoder.onnx", options)
        self.decoder = onnxruntime.InferenceSession(folder / "decoder.onnx", options)
        self.config = json.loads((folder / "generation_config.json").read_text())
        self.past_names = [i.name for i in self.decoder.get_inputs() if i.name.startswith("past")]

    def transcribe(self, features: list[float]) -> Window:
        [source] = self.encoder.get_inputs()
        spectrogram = np.array(features, np.float32).reshape(source.shape)
        start = time.perf_counter()
        heard = self.encoder.run(None, {source.name: spectrogram})
        middle = time.perf_counter()
        tokens = self.decode(heard)
        return Window(features, tokens, middle - start, time.perf_counter() - middle)

    def decode(self, heard: list[Any]) -> list[int]:
        config = self.config
        feed = {o.name: value for o, value in zip(self.encoder.get_outputs(), heard, strict=True)}
        feed |= dict.fromkeys(self.past_names, heard[0][:, :, :0])

        def read(*tokens: int) -> Any:
            logits, *present = self.decoder.run(None, feed | {"input_ids": np.array([tokens])})
            feed.update(zip(self.past_names, present, strict=True))
            return logits[0, -1]

        logits = read(config["decoder_start_token_id"])
        language = max(config["lang_to_id"].values(), key=logits.__getitem__)
        prompt = language, config["task_to_id"]["transcribe"], config["no_timestamps_token_id"]
        logits = read(*prompt)
        logits[config["begin_suppress_tokens"]] = -np.inf

        tokens: list[int] = []
        while True:
            logits[config["suppress_tokens"]] = -np.inf
            if (token := int(logits.argmax())) == config["eos_token_id"]:
                return tokens
            tokens.append(token)
            if 1 + len(prompt) + len(tokens) >= config["max_length"]:
                return tokens
            logits = read(token)


def run_example(options: argparse.Namespace) -> list[Window]:
    with tempfile.NamedTemporaryFile("r") as trace:
        flags = [f"--model={options.model}", f"--threads={options.threads}", "--trace", trace.name]
        command = [options.program, *flags, *[options.wav] * options.runs]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return [Window(**json.loads(line)) for line in trace]


def print_row(name: str, windows: list[Window], runs: int) -> float:
    """Prints the median times of the whole file, and returns their sum."""
    seconds = np.reshape([(w.encoder_seconds, w.decoder_seconds) for w in windows], (runs, -1, 2))
    encoder, decoder = (1e3 * float(statistics.median(part)) for part in seconds.sum(1).T)
    print(f"| {name} | {encoder:.1f} ms | {decoder:.1f} ms | {encoder + decoder:.1f} ms |")
    return encoder + decoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the example, built")
    parser.add_argument("model", type=Path, help="the folder that it was built from")
    parser.add_argument("wav", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    options.program = options.program.absolute()

    if not (ours := run_example(options)):
        sys.exit(f"{options.wav} has no sound")
    peer = Peer(options.model, options.threads)
    theirs = [peer.transcribe(window.features) for window in ours]
    for own, other in zip(ours, theirs, strict=True):
        if own.tokens != other.tokens:
            sys.exit(
                f"the tokens differ:\nIngot:        {own.tokens}\nONNX Runtime: {other.tokens}"
            )

    print("| Runtime | Encoder | Decoder | Both |\n| --- | --- | --- | --- |")
    own_time = print_row("Ingot", ours, options.runs)
    ratio = print_row("ONNX Runtime", theirs, options.runs) / own_time
    count = sum(len(window.tokens) for window in ours) // options.runs
    print(f"\nBoth give the same {count} tokens. Ingot is {ratio:.2f} times as fast.")


if __name__ == "__main__":
    main()
