"""docs/pytorch.md, followed from top to bottom with PyTorch itself."""

import os
import re
import shlex
from pathlib import Path

import numpy as np

from tests.e2e.support import ROOT, execute, system_c_command


def test_from_pytorch_to_a_linked_program(tmp_path):
    page = (ROOT / "docs/pytorch.md").read_text()
    path = f"{Path(os.environ['INGOT']).parent}:{os.environ['PATH']}"
    compiler = f'cc() {{ {shlex.join(system_c_command())} "$@"; }}\n'
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "c":
            (tmp_path / "main.c").write_text(text)
        elif language == "python":
            execute(ROOT / ".peers/peers/bin/python", "-c", text, cwd=tmp_path)
        else:
            printed = execute("bash", "-ec", compiler + text, cwd=tmp_path, env={"PATH": path})
    expected = np.load(tmp_path / "expected.npz")["output"][0]
    np.testing.assert_allclose(np.float32(printed.split()), expected, atol=1e-5)
