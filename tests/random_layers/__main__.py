"""Checks random layers that are large enough for tiles to matter, each with a random tuning."""

import sys

from tests.random_layers.generator import check
from tools.support.seeds import sweep

if __name__ == "__main__":
    sys.exit(sweep("fuzz-layers", __doc__, check))
