"""Runs clang-tidy on every compiled source, except those whose content has passed before."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRECOMPILED_HEADER = re.compile(r"-Xclang -include(-pch)? -Xclang \S+|-Winvalid-pch")


def fingerprint(command: str, directory: str) -> str:
    """Covers the checks, the toolchain, the flags and every included file of this project."""
    compiler = shlex.split(command.partition(" -o ")[0])
    source = shlex.split(command)[-1]
    rule = subprocess.check_output([*compiler, "-M", source], cwd=directory, text=True)
    files = [Path(name).resolve() for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for file in [ROOT / ".clang-tidy", ROOT / "environment.yml", *files]:
        if file.is_relative_to(ROOT) and not file.is_relative_to(ROOT / ".toolchain"):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def check(entry: dict[str, str], build: Path, passed: Path) -> bool:
    verdict = passed / fingerprint(PRECOMPILED_HEADER.sub("", entry["command"]), entry["directory"])
    if verdict.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, entry["file"]], capture_output=True, text=True
    )
    if result.returncode == 0:
        verdict.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, passed = Path(sys.argv[1]), Path(sys.argv[2])
    passed.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(build)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: check(entry, build, passed), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
