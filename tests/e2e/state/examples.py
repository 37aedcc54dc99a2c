"""The examples that generate text, built as their users would."""

import subprocess

from tests.e2e.deploy.project import BUILD_TREE
from tests.e2e.support import ROOT, execute


def build(name, folder, *flags):
    flags += (f"-DCMAKE_PREFIX_PATH={BUILD_TREE}", "-DCMAKE_CXX_COMPILER=clang++", "-GNinja")
    execute("cmake", "-S", ROOT / "examples" / name, "-B", folder / "build", *flags)
    execute("cmake", "--build", folder / "build", "-j2")
    return folder / "build" / name


def talk(program, messages, *flags, status=0):
    """The bytes that it prints, and its notes."""
    lines = "".join(f"{message}\n" for message in messages).encode()
    done = subprocess.run([program, *flags], input=lines, capture_output=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stdout, done.stderr.decode()
