"""Runs clang-tidy on every compiled source, except those whose content has passed before."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = [".clang-tidy", "tests/.clang-tidy", "environment.yml", "tools/requirements/tidy.yml"]
BUILTINS = re.compile(r"/lib/clang/\d+/include$")
PRECOMPILED_HEADER = re.compile(r"-Xclang -include(-pch)? -Xclang \S+|-Winvalid-pch")


def compiler_call(entry: dict[str, str]) -> list[str]:
    """Without the output, and the precompiled header that only the compiler's version can read."""
    return shlex.split(PRECOMPILED_HEADER.sub("", entry["command"]).partition(" -o ")[0])


@cache
def header_flags(compiler: str, tidy: Path) -> list[str]:
    """Makes clang-tidy search where the compiler does, but take its own builtins' headers."""
    command = [compiler, "-E", "-v", "-x", "c++", os.devnull]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = report.partition("<...> search starts here:")[2].partition("End of search")[0]
    [builtins] = tidy.parents[1].glob("lib/clang/*/include")
    lines = (line.strip() for line in folders.strip().splitlines())
    return ["-nostdinc", *(f"-isystem{builtins if BUILTINS.search(x) else x}" for x in lines)]


def fingerprint(entry: dict[str, str]) -> str:
    """Covers the checks, the toolchain, the flags and every included file of this project."""
    call = compiler_call(entry)
    rule = subprocess.check_output([*call, "-M", entry["file"]], cwd=entry["directory"], text=True)
    files = [Path(name).resolve() for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    digest = hashlib.sha256(shlex.join(call).replace(str(ROOT), "").encode())
    for file in [*(ROOT / name for name in SETTINGS), *files]:
        if file.is_relative_to(ROOT) and not file.is_relative_to(ROOT / ".toolchain"):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def check(tidy: Path, entry: dict[str, str], passed: Path) -> bool:
    verdict = passed / fingerprint(entry)
    if verdict.exists():
        return True
    compiler, *flags = compiler_call(entry)
    flags += header_flags(compiler, tidy)
    result = subprocess.run(
        [tidy, "--quiet", entry["file"], "--", *flags], capture_output=True, text=True
    )
    if result.returncode == 0:
        verdict.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    tidy, build, passed = map(Path, sys.argv[1:])
    passed.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(build)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: check(tidy, entry, passed), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
