"""The compile command and the programs of docs/generation.md, on SmolLM2."""

import os
import re
from pathlib import Path

from tests.e2e.support import ROOT, execute
from tests.slow.peers import PYTHON, obtain


def test_from_the_file_to_an_answer(tmp_path):
    page = (ROOT / "docs/generation.md").read_text()
    (tmp_path / "smollm2").symlink_to(obtain("language_models", "smollm2", "builder-int4").parent)
    path = f"{Path(os.environ['INGOT']).parent}:{os.environ['PATH']}"
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if text.startswith("ingot compile"):
            execute("bash", "-ec", text, cwd=tmp_path, env={"PATH": path})
        elif language == "python":
            assert "Paris" in execute(PYTHON, "-c", text, cwd=tmp_path)
        elif language != "sh":
            flags = ["-xc++", "-std=c++20"] if language == "cpp" else ["-xc"]
            execute(
                "clang", *flags, "-Werror", "-fsyntax-only", "-Ismol", "-", input=text, cwd=tmp_path
            )
