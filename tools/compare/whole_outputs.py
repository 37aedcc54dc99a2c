"""When the outputs of a whole model agree. Each judge takes those of two runtimes, by sample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Outputs = list[list[Any]]
Verdict = tuple[bool, str]


def have_same_shapes(got: Outputs, expected: Outputs) -> bool:
    return [[x.shape for x in each] for each in got] == [
        [x.shape for x in each] for each in expected
    ]


def compare_numbers(got: Outputs, expected: Outputs, tolerance: float = 1e-4) -> Verdict:
    """By the largest error, as a share of the largest number."""
    if not have_same_shapes(got, expected):
        return False, "other shapes"
    pairs = (
        pair for sample in zip(got, expected, strict=True) for pair in zip(*sample, strict=True)
    )
    error = float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))
    return error <= tolerance, f"error {error:.0e}"


def compare_detections(got: Outputs, expected: Outputs) -> Verdict:
    """In any order, since scores that are nearly equal may swap."""
    if not have_same_shapes(got, expected):
        return False, "other counts"
    found = total = 0
    for ours, theirs in zip(got, expected, strict=True):
        for row in range(len(theirs[0])):
            candidates = np.arange(len(ours[0]))
            for a, b in zip(ours, theirs, strict=True):
                errors = np.abs(a[candidates] - b[row]).max(axis=tuple(range(1, a.ndim)))
                candidates = candidates[errors <= 1e-3 * np.abs(b).max()]
            found, total = found + (len(candidates) > 0), total + 1
    return 0 < found == total, f"{found} of {total} detections"


def measure_spectrum(sound: Any) -> Any:
    """The mean level of each frequency, in decibels."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 1024)[::256]
    return 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(1024))) + 1e-3).mean(0)


def compare_voices(got: Outputs, expected: Outputs, slack: float = 0) -> Verdict:
    """By length and spectrum, where the samples follow rounding errors. Another sentence in the
    same voice is about 5 dB away."""
    pairs = [(a, b) for (a,), (b,) in zip(got, expected, strict=True)]
    length = max(abs(a.size / b.size - 1) for a, b in pairs)
    error = np.max([np.abs(measure_spectrum(a) - measure_spectrum(b)).mean() for a, b in pairs])
    return bool(
        length <= slack and error <= 2.5
    ), f"length off {length:.1%}, spectrum {error:.1f} dB"


JUDGES: dict[str, Callable[[Outputs, Outputs], Verdict]] = {
    "piper": partial(compare_numbers, tolerance=1e-3),
    "kokoro": compare_voices,
    "kokoro-without-phases": partial(compare_numbers, tolerance=1e-2),
    # One code that rounds the other way can change the length of a phoneme.
    "kokoro-quantized": partial(compare_voices, slack=0.05),
    **dict.fromkeys(["ssdlite", "retinanet", "faster-rcnn", "mask-rcnn"], compare_detections),
}
