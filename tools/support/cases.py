"""The regression cases: small graphs with inputs and expected values."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "e2e" / "cases"


@dataclass
class Case:
    name: str

    @property
    def graph(self) -> Path:
        return FOLDER / self.name / "graph.json"

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.graph.with_name("case.json").read_text()))

    def inputs(self) -> dict[str, NDArray[Any]]:
        return dict(np.load(self.graph.with_name("inputs.npz")))

    def variables(self) -> dict[str, NDArray[Any]]:
        """The inputs without the gradients."""
        names = {node["name"] for node in json.loads(self.graph.read_text())["nodes"]}
        return {name: array for name, array in self.inputs().items() if name in names}

    def expected(self) -> dict[str, NDArray[Any]]:
        """Head `i` is `output.<i>`."""
        return dict(np.load(self.graph.with_name("expected.npz")))

    def tolerances(self) -> tuple[float, float]:
        return self.settings["rtol"], self.settings["atol"]

    def flags(self, has_groups: bool = True) -> list[str]:
        added, groups = self.settings.get("grad_add", []), self.settings.get("devices", {})
        flags = [
            f"--grad{'-add' * (name in added)}={name}" for name in self.settings.get("grad", [])
        ]
        flags += [f"--device={group}={device}" for group, device in groups.items() if has_groups]
        return flags + ["--training"] * self.settings.get("train", False)


def find_cases() -> list[Case]:
    return [Case(path.name) for path in sorted(FOLDER.iterdir())]
