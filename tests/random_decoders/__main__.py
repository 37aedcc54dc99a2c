"""Compiles random decoders with their caches as state, and compares them with the interpreter."""

import sys

from tests.random_decoders.generator import check
from tools.support.seeds import sweep

if __name__ == "__main__":
    sys.exit(sweep("fuzz-decoders", __doc__, check))
