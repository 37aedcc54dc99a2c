"""Compiles random quantised networks, which must give the same bits as the interpreter."""

import sys

from tests.random_quantized.generator import check
from tools.support.seeds import sweep

if __name__ == "__main__":
    sys.exit(sweep("fuzz-quantized", __doc__, check))
