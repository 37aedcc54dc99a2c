"""Builds a wheel, and gives it the manylinux tag that auditwheel's policies allow.

usage: build_wheel.py PROJECT OUTPUT

`auditwheel repair` cannot do that. It takes the wheel's own libstdc++ for the system's, and the
copies of glibc that models are linked against for libraries that get loaded.
"""

import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

from auditwheel.architecture import Architecture
from auditwheel.elfutils import elf_find_versioned_symbols
from auditwheel.libc import Libc
from auditwheel.policy import WheelPolicies
from elftools.elf.elffile import ELFFile

LINK_INPUTS = ("x86_64", "aarch64")


def list_needs(wheel: Path) -> dict[str, set[str]]:
    """By library outside the wheel, the versions of its symbols that the wheel asks for."""
    needs, own = defaultdict[str, set[str]](set), {"ld-linux-x86-64.so.2"}
    with zipfile.ZipFile(wheel) as archive:
        for path in map(PurePosixPath, archive.namelist()):
            data = archive.read(str(path))
            if path.parent.name in LINK_INPUTS or not data.startswith(b"\x7fELF"):
                continue
            own.add(path.name)
            file = ELFFile(io.BytesIO(data))
            for tag in file.get_section_by_name(".dynamic").iter_tags("DT_NEEDED"):
                needs.setdefault(tag.needed, set())
            for library, version in elf_find_versioned_symbols(file):
                needs[library].add(version)
    return {library: versions for library, versions in needs.items() if library not in own}


def choose_tag(wheel: Path) -> str:
    needs = list_needs(wheel)
    policies = WheelPolicies(libc=Libc.GLIBC, arch=Architecture.x86_64)
    policy = policies.versioned_symbols_policy(needs)
    if others := needs.keys() - policy.whitelist:
        sys.exit(f"{wheel.name} is no manylinux wheel, since it needs {', '.join(others)}")
    return str(policy.name)


def main() -> None:
    project, output = map(Path, sys.argv[1:])
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        tool = [sys.executable, "-m"]
        subprocess.run([*tool, "build", "--wheel", "--outdir", folder, project], check=True)
        [built] = Path(folder).iterdir()
        retag = ["wheel", "tags", "--remove", f"--platform-tag={choose_tag(built)}", str(built)]
        name = subprocess.check_output([*tool, *retag], text=True).strip()
        for earlier in output.glob(f"{name.partition('-')[0]}-*.whl"):
            earlier.unlink()
        print(shutil.move(Path(folder, name), output / name))


if __name__ == "__main__":
    main()
