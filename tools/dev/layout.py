"""Checks that the tree reads as the pipeline does.

A floor may include only those below it, and a folder holds either sources or folders.
"""

import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

#: In order. A step's passes know nothing of another's.
STEPS = ["infer", "adapt", "differentiate", "simplify", "select", "hoist", "place", "fuse", "plan"]
#: What each frontend may include beside the common part. Operators are defined in Ingot JSON.
FRONTENDS = {
    "eager": [],
    "json": [],
    "mxnet": ["json"],
    "onnx": ["eager", "json"],
    "torch": ["eager", "json"],
}
BASE = ["ops", "compiler/io"]
BACK_END = [*BASE, "passes", "compiler/codegen", "runtime/include"]
DRIVER = [*BACK_END, "compiler/frontend", "compiler/artifact"]

#: What each floor may include beside itself. A file's floor is the longest that holds it.
FLOORS: dict[str, list[str]] = {
    "ops": [],
    "passes/analysis": ["ops"],
    **{f"passes/{step}": ["ops", "passes/analysis"] for step in STEPS},
    "compiler/io": ["ops"],
    "compiler/frontend/common": BASE,
    **{
        f"compiler/frontend/{name}": [
            *BASE,
            *(f"compiler/frontend/{each}" for each in ["common", *others]),
        ]
        for name, others in FRONTENDS.items()
    },
    "compiler/codegen/body": ["ops", "passes", "runtime/include"],
    "compiler/codegen/cpu": ["ops", "passes", "compiler/codegen/body", "runtime/include"],
    "compiler/codegen/cuda": ["ops", "passes", "compiler/codegen/body", "runtime/include"],
    "compiler/artifact": BACK_END,
    "compiler/driver": DRIVER,
    "compiler/host": [*DRIVER, "compiler/driver"],
    "compiler/calibrate": [*DRIVER, "compiler/driver", "compiler/host"],
    "compiler/train": [*DRIVER, "compiler/driver", "compiler/host"],
    "compiler/tune": [*DRIVER, "compiler/driver", "compiler/host"],
    "runtime/include": [],
    "runtime/base": ["runtime/include"],
    "runtime/core": ["runtime/include", "runtime/base"],
    "runtime/cuda": ["runtime/include", "runtime/base", "runtime/core"],
    "runtime/onednn": ["runtime/include", "runtime/base", "runtime/core"],
    "tools": ["ops", "passes", "compiler", "runtime/include"],
}
PRODUCT = ("ops/", "passes/", "compiler/", "runtime/", "tools/")
#: Laid out by their own conventions: a Python project, and what releases wrote.
EXEMPT = re.compile(r"runtime/python/|tests/compat/[0-9a-f]{7}/")
INCLUDE = re.compile(r'^#?include ["<]([^">]+)', re.MULTILINE)
FUNCTION = re.compile(r"^\w[^=(\n]* [*&]?(\w+)\(", re.MULTILINE)
CODE = (".cpp", ".h", ".hpp", ".td")


def find_upward_includes(name: str, text: str) -> Iterator[str]:
    floor = max((each for each in FLOORS if name.startswith(f"{each}/")), key=len, default=None)
    if floor is None:
        yield f"{name} is on no floor; add its folder to tools/dev/layout.py"
        return
    allowed = tuple(f"{each}/" for each in [floor, *FLOORS[floor]])
    guarded = (*PRODUCT, "tests/", "../", *["llvm/", "mlir/"] * name.startswith("runtime/"))
    for included in INCLUDE.findall(text):
        if included.startswith(guarded) and not included.startswith(allowed):
            yield f"{name} includes {included}, which is not below {floor}"


def find_shared_names(files: Mapping[str, str]) -> Iterator[str]:
    """A folder is compiled as one file, where such functions would silently overload each other."""
    declared = {f for name in files if name.endswith(".h") for f in FUNCTION.findall(files[name])}
    owners: dict[tuple[PurePosixPath, str], str] = {}
    for name in (name for name in files if name.endswith(".cpp") and "runtime/" not in name):
        for function in sorted(set(FUNCTION.findall(files[name])) - declared):
            owner = owners.setdefault((PurePosixPath(name).parent, function), name)
            if owner != name:
                yield f"{owner} and {name} each have a function {function}; rename one"


def find_problems(files: Mapping[str, str]) -> Iterator[str]:
    """`files` has the text of each C++ or TableGen file, and any for the others."""
    names = [n for n in files if n.startswith((*PRODUCT, "tests/")) and not EXEMPT.match(n)]
    paths = [PurePosixPath(name) for name in names]
    with_folders = {above for path in paths for above in path.parent.parents}
    for path in paths:
        if path.parent in with_folders and path.name not in ("CMakeLists.txt", ".clang-tidy"):
            yield f"{path} lies beside folders; move it into one"
    code = {name: files[name] for name in names if name.startswith(PRODUCT) and name.endswith(CODE)}
    for name, text in code.items():
        yield from find_upward_includes(name, text)
    yield from find_shared_names(code)


def main() -> int:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = map(Path, subprocess.check_output(listing, text=True).split("\0"))
    files = {str(p): p.read_text() if p.suffix in CODE else "" for p in paths if p.is_file()}
    problems = list(find_problems(files))
    print("\n".join(problems) or "layout: every floor includes only those below it")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
