"""Artifacts that are kept by what they were compiled from.

Only a compile tells which further files a graph reads. So a first key, of the graph and the
options, leads to the list of those files, and a second, of their contents too, to the artifact.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from ingot._program import find_compiler

#: Takes a folder and the name of a depfile, compiles, and gives the notes.
Compile = Callable[[Path, Path], list[str]]
NOTES = "notes.json"


def find_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("INGOT_CACHE_DIR") or caches / "ingot").absolute() / "1"


def hash_stream(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := stream.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def hash_values(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:32]


def hash_program(path: Path) -> str:
    """Two exports of one module differ in their sample inputs and in the notes on their nodes."""

    def drop_notes(part: dict[str, Any]) -> dict[str, Any]:
        # `--device` goes by the modules.
        if isinstance(notes := part.get("metadata"), dict):
            part["metadata"] = notes.get("nn_module_stack")
        return part

    parts = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.partition("/")[2]
            with archive.open(member) as stream:
                if name.startswith("models/"):
                    parts.append(json.load(stream, object_hook=drop_notes))
                elif not name.startswith((".data/", "data/sample_inputs/")):
                    parts.append([name, hash_stream(stream)])
    return hash_values(parts)


def hash_file(path: Path) -> str | None:
    """None if it cannot be read, which is for the compiler to report."""
    try:
        with path.open("rb") as stream:
            return hash_stream(stream)
    except OSError:
        return None


def describe_toolchain() -> list[object]:
    """The compiler, and the CPU that it compiles for by default."""
    program = os.stat(find_compiler())
    cpu = re.findall(r"^(?:model name|flags)\s*:.*", Path("/proc/cpuinfo").read_text(), re.M)
    return [program.st_size, program.st_mtime_ns, cpu[:2]]


def read_depfile(path: Path) -> Iterable[str]:
    names = re.findall(r"(?:\\[ #]|[^ \n])+", os.fsdecode(path.read_bytes()))[2:]
    return (re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names)


def obtain(
    graph: Path, identity: object, files: list[Path], compile: Compile
) -> tuple[Path, list[str]]:
    """The artifact, and the notes of its compile. `identity` stands for the graph and the options,
    and `files` are those that the options name."""
    root = find_folder()
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    key = hash_values(identity, [hash_file(path) for path in files], describe_toolchain())
    beside, named = graph.parent.resolve(), {path.resolve() for path in files}
    sources, partial, depfile = (root / f"{key}.{end}" for end in ["sources", "partial", "d"])

    def locate(names: list[str]) -> Path:
        return root / hash_values(key, [hash_file(beside / name) for name in names])

    with sources.open("a+") as listing:
        fcntl.flock(listing, fcntl.LOCK_EX)
        try:
            listing.seek(0)
            folder = locate(listing.read().split("\0")[:-1])
            if not (folder / NOTES).exists():
                notes = compile(partial, depfile)
                (partial / NOTES).write_text(json.dumps(notes))
                # The same bytes in another folder read the files of these names that lie there.
                read = [Path(name).resolve() for name in read_depfile(depfile)]
                others = [path for path in read if path not in named]
                names = [os.path.relpath(path, beside) for path in others]
                folder = locate(names)
                listing.truncate(0)
                listing.write("".join(f"{name}\0" for name in names))
                listing.flush()
                if not folder.exists():
                    partial.rename(folder)
            return folder, json.loads((folder / NOTES).read_text())
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            depfile.unlink(missing_ok=True)
            # A child that was forked meanwhile would otherwise keep the lock.
            fcntl.flock(listing, fcntl.LOCK_UN)
