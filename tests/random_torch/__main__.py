import sys
import threading

from tests import random_torch
from tests.random_torch import damage
from tools.support.seeds import sweep

# torch.export keeps its state in globals.
exporting = threading.Lock()


def judge(seed, folder, *flags):
    with exporting:
        return random_torch.judge(seed, folder, *flags)


if "--damage" in sys.argv:
    sys.argv.remove("--damage")
    damage.list_programs()
    sys.exit(sweep("fuzz-torch", damage.__doc__, damage.judge))
sys.exit(sweep("fuzz-torch", f"{random_torch.__doc__} With --damage: {damage.__doc__}", judge))
