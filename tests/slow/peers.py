"""The environment that has PyTorch, `transformers` and `tokenizers`."""

import json

from tests.e2e.support import ROOT, execute

PYTHON = ROOT / ".peers/peers/bin/python"


def obtain(module, *arguments):
    """The path of a published model, which that module of tools/support downloads and converts."""
    printed = execute(PYTHON, "-m", f"tools.support.{module}", *arguments, cwd=ROOT, timeout=1800)
    return ROOT / printed.splitlines()[-1]


def ask_oracle(function, *arguments):
    """Calls a function of oracles.py."""
    call = json.dumps([function, *arguments], default=str)
    return json.loads(execute(PYTHON, "-m", "tests.slow.oracles", input=call, cwd=ROOT))
