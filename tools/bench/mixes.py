"""Workloads whose inputs differ in size. One timed run takes each of their samples in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tools.support.published import BERT_INPUTS, Arrays


@dataclass
class Mix:
    #: A workload of one size that has the same model, or else a published model.
    model: str
    #: Of each sample's first input.
    shapes: list[tuple[int, ...]]
    #: The least and the greatest size of each axis.
    ranges: list[tuple[int, int]]

    def samples(self) -> list[Arrays]:
        random = np.random.default_rng(1)
        if len(self.ranges) == 4:
            return [{"data": random.standard_normal(shape, np.float32)} for shape in self.shapes]
        return [sentences(random, *shape) for shape in self.shapes]


def sentences(random: Any, batch: int, length: int) -> Arrays:
    """Of random words, and padded to the first, which is the longest."""
    ids = random.integers(1000, 30000, (batch, length))
    lengths = np.array([length, *random.integers(length // 3, length, batch - 1)])
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return dict(zip(BERT_INPUTS, (ids, mask, np.zeros_like(ids)), strict=True))


def images(*sizes: tuple[int, int]) -> list[tuple[int, ...]]:
    return [(1, 3, *size) for size in sizes]


TEXT = [(1, 32), (1, 512)]
IMAGE = [(1, 1), (3, 3), (32, 1024), (32, 1024)]
LENGTHS = [23, 5, 61, 12, 140, 9, 34, 17, 96, 7, 47, 28]

MIXES = {
    "minilm-mixed": Mix("minilm-128", [(1, length) for length in LENGTHS], TEXT),
    "minilm-ranged-128": Mix("minilm-128", [(1, 128)], TEXT),
    "bert-base-mixed": Mix("bert-base", [(3, 41), (1, 19), (8, 53), (2, 118), (5, 26)], TEXT),
    "resnet50-mixed": Mix(
        "resnet50", images((224, 224), (161, 213), (257, 385), (300, 199), (97, 131)), IMAGE
    ),
    "lffd-mixed": Mix("lffd-head", images((480, 640), (241, 321), (333, 500), (199, 177)), IMAGE),
}
