"""Writes train.npz and test.npz into a folder: noisy vertical, horizontal and diagonal stripes."""

import sys
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)
row, column = np.mgrid[:16, :16]
for name, count in [("train", 1500), ("test", 300)]:
    label = random.integers(0, 3, count)
    across = np.stack([column, row, row + column])[label]
    period, phase = (random.uniform(*bounds, (count, 1, 1)) for bounds in [(3, 6), (0, 1)])
    image = np.sin(2 * np.pi * (across / period + phase)) + random.normal(0, 0.3, across.shape)
    np.savez(Path(sys.argv[1]) / f"{name}.npz", image=image[..., np.newaxis], label=label)
