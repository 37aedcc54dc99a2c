"""Random arrays, from mild ones to the extremes of their types."""

import numpy as np

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 9, 17, 35]
MOST_ELEMENTS = 3000
MOODS = ["mild", "mild", "wide", "sprinkled", "sprinkled", "masked"]


def extremes_of(dtype):
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        large = [limits.max, limits.max**0.5 * 2, limits.max / 3, np.log(limits.max) + 0.5, 1e4]
        small = [0, 0.5, 1, 1.5, 2.5, limits.eps, limits.tiny, 1 - limits.epsneg]
        return [np.nan, *(sign * x for x in [np.inf, *large, *small] for sign in (1, -1))]
    limits = np.iinfo(dtype)
    near = [2**bits + 1 for bits in (8, 11, 24, 31, 53, 62)]
    signed = [sign * x for x in [0, 1, *near] for sign in (1, -1)]
    return [limits.min, limits.max, *(x for x in signed if limits.min <= x <= limits.max)]


def draw_array(random, dtype, shape, mood):
    """`random` is NumPy's generator."""
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < random.choice([0.1, 0.5, 0.9]))
    if dtype.kind == "f":
        array = np.asarray(random.normal(0, 2, shape))
        if mood == "wide":
            array = array * np.exp(random.uniform(-0.6, 0.6) * np.log(float(np.finfo(dtype).max)))
        array = np.asarray(array, dtype)
    else:
        limits = np.iinfo(dtype)
        bound = 2 ** int(random.integers(1, limits.bits + 1)) if mood == "wide" else 9
        array = random.integers(max(limits.min, -bound), min(limits.max, bound), shape, dtype, True)
    array = np.array(array, dtype)
    if mood == "sprinkled":
        chosen = extremes_of(dtype)
        for _ in range(random.integers(1, 4)):
            array[random.random(shape) < 1.5 / max(array.size, 1)] = chosen[
                random.integers(len(chosen))
            ]
    if mood == "masked" and dtype.kind == "f":
        least = float(np.finfo(dtype).min)
        fill = random.choice([-np.inf, least, max(-1e9, least / 2), -1e4])
        rows = random.random((*shape[:-1], 1)[: len(shape)]) < 0.3
        array[rows | (random.random(shape) < 0.3)] = fill
    return array
