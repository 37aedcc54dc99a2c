"""Writes the example's weights to the given file, and prints its path.

Two Sobel filters find vertical and horizontal edges, and each votes for its own class.
"""

import sys

import numpy as np

sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)
np.savez(
    sys.argv[1],
    sobel_weight=np.stack([sobel, sobel.T])[:, np.newaxis],
    score_weight=np.eye(2, dtype=np.float32),
)
print(sys.argv[1])
