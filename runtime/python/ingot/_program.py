"""Calls the `ingot` program."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ingot._errors import CompileError

#: Where the wheel with the compiler has it.
BUNDLED = Path(__file__).parent / "bin" / "ingot"
PROGRESS = re.compile(rb"\r\033\[K(?:compiling: [^\r\n]*)?")


def find_compiler() -> str:
    wanted = os.environ.get("INGOT", str(BUNDLED) if BUNDLED.exists() else "ingot")
    found = shutil.which(wanted) or shutil.which(wanted, path=Path(sys.prefix) / "bin")
    if not found:
        raise CompileError(f"cannot find the compiler '{wanted}'; put it on PATH, or set INGOT")
    return found


def refuse(messages: bytes, status: int) -> CompileError:
    text = messages.decode(errors="replace").strip().removeprefix("ingot: error: ")
    return CompileError(text or f"the compiler ended with status {status}")


def ask(*arguments: str) -> bytes:
    """What a quick command prints."""
    done = subprocess.run([find_compiler(), *arguments], capture_output=True)
    if done.returncode != 0:
        raise refuse(done.stderr, done.returncode)
    return done.stdout


def run_compile(arguments: Sequence[str]) -> list[str]:
    """Gives its notes. Its progress goes to standard error, if that is a terminal."""
    progress = ["--progress"] * bool(sys.stderr and sys.stderr.isatty())
    command, messages = [find_compiler(), "compile", *arguments, *progress], b""
    # In a session of its own it is interrupted once, from here. Twice would not let it clean up.
    with subprocess.Popen(
        command,
        bufsize=0,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as compiler:
        assert compiler.stderr
        try:
            while part := compiler.stderr.read(1 << 16):
                messages += PROGRESS.sub(b"", part)
                for line in PROGRESS.findall(part)[-1:]:
                    print(line.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        except BaseException:
            compiler.send_signal(signal.SIGINT)
            compiler.communicate()
            print("\r\033[K" * len(progress), end="", file=sys.stderr)
            raise
    if compiler.returncode != 0:
        raise refuse(messages, compiler.returncode)
    return messages.decode(errors="replace").splitlines()
