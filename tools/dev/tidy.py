"""Runs clang-tidy on every compiled source, except those whose content has passed before."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = [".clang-tidy", "tests/.clang-tidy", "environment.yml", "tools/dev/tidy-environment.yml"]
BUILTINS = re.compile(r"/lib/clang/\d+/include$")
PRECOMPILED_HEADER = re.compile(r"-Xclang -include(-pch)? -Xclang \S+|-Winvalid-pch")


@dataclass
class Batch:
    """Sources that are checked as one."""

    compiler: str
    flags: list[str]
    sources: list[Path]
    #: The build's object files.
    outputs: list[str]


def read_batch(entry: dict[str, str], build: Path) -> Batch:
    """Without the precompiled header, which only the compiler's own version can read."""
    compiler, *flags = shlex.split(PRECOMPILED_HEADER.sub("", entry["command"]).split(" -o ")[0])
    sources = [Path(entry["file"])]
    if sources[0].is_relative_to(build):
        sources = list(map(Path, re.findall(r'#include "(.*\.cpp)"', sources[0].read_text())))
    return Batch(compiler, flags, sources, [os.path.relpath(build / entry["output"], build)])


def join_by_target(batches: list[Batch]) -> list[Batch]:
    """Most of the time goes to reading headers, so a library is one batch. The largest is first."""
    joined: dict[tuple[str, ...], Batch] = {}
    for batch in batches:
        is_program = any("int main(" in source.read_text() for source in batch.sources)
        target = batch.outputs[0] if is_program else batch.outputs[0].partition(".dir/")[0]
        whole = joined.setdefault(
            (target, *batch.flags), Batch(batch.compiler, batch.flags, [], [])
        )
        whole.sources += batch.sources
        whole.outputs += batch.outputs
    return sorted(joined.values(), key=lambda batch: -len(batch.sources))


@cache
def header_flags(compiler: str, tidy: Path) -> list[str]:
    """Makes clang-tidy search where the compiler does, but take its own builtins' headers."""
    command = [compiler, "-E", "-v", "-x", "c++", os.devnull]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = report.partition("<...> search starts here:")[2].partition("End of search")[0]
    [builtins] = tidy.parents[1].glob("lib/clang/*/include")
    lines = (line.strip() for line in folders.strip().splitlines())
    return ["-nostdinc", *(f"-isystem{builtins if BUILTINS.search(x) else x}" for x in lines)]


def fingerprint(batch: Batch, build: Path) -> str:
    """Covers the checks, the toolchain, the flags and every included file of this project."""
    listing = subprocess.check_output(["ninja", "-t", "deps", *batch.outputs], text=True, cwd=build)
    included = sorted((build / name).resolve() for name in set(re.findall(r"(?m)^ +(.+)", listing)))
    digest = hashlib.sha256(shlex.join(batch.flags).replace(str(ROOT), "").encode())
    for file in [*(ROOT / name for name in SETTINGS), *batch.sources, *included]:
        if file.is_relative_to(ROOT) and not file.is_relative_to(ROOT / ".toolchain"):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def find_faults(tidy: Path, batch: Batch) -> str:
    """The sources are joined and not included, since some checks look only at the main file."""
    first = batch.sources[0]
    texts = [source.read_text() for source in batch.sources]
    with tempfile.NamedTemporaryFile("w", suffix=first.suffix) as joined:
        joined.write("".join(texts))
        joined.flush()
        # In place of the first source, it finds the settings and the headers beside that.
        mapping = {"type": "file", "name": str(first), "external-contents": joined.name}
        with tempfile.NamedTemporaryFile("w") as overlay:
            json.dump({"version": 0, "use-external-names": False, "roots": [mapping]}, overlay)
            overlay.flush()
            command = [str(tidy), "--quiet", f"--vfsoverlay={overlay.name}", str(first), "--"]
            command += batch.flags + header_flags(batch.compiler, tidy)
            done = subprocess.run(command, capture_output=True, text=True)

    def relocate(match: re.Match[str]) -> str:
        line, number = int(match[1]), 0
        while line > texts[number].count("\n"):
            line -= texts[number].count("\n")
            number += 1
        return f"{batch.sources[number]}:{line}:"

    report = re.sub(rf"{re.escape(str(first))}:(\d+):", relocate, done.stdout or done.stderr)
    return (report or f"clang-tidy failed on {first}") if done.returncode else ""


def main() -> int:
    tidy, build, passed = map(Path, sys.argv[1:])
    passed.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    batches = join_by_target(
        [each for entry in entries if (each := read_batch(entry, build)).sources]
    )

    def check(batch: Batch) -> bool:
        verdict = passed / fingerprint(batch, build)
        if not verdict.exists() and (faults := find_faults(tidy, batch)):
            print(faults, flush=True)
            return False
        verdict.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(check, batches))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} batches of files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
