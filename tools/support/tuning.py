"""Files for `--tuning` whose decisions nothing has measured."""

import json
from pathlib import Path


def write_tuning(path: Path, decisions: dict[str, str], cpu: str) -> Path:
    header = {"format": "ingot-tuning", "format_version": 1, "cpu": cpu}
    path.write_text(json.dumps(header | {"decisions": decisions}))
    return path
