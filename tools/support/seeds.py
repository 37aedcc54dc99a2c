"""Checks networks that are made from seeds against the interpreter."""

import argparse
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def check_written(folder: Path, write: Callable[[], list[str]], tolerance: float) -> str | None:
    """What went wrong, or None. `write` gives the arguments, and what fails stays in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [os.environ["INGOT"], "check", *write(), f"--tolerance={tolerance}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if done.returncode != 0 or done.stderr:
        return f"{done.stderr[:600]}\n  {shlex.join(command)}"
    shutil.rmtree(folder)
    return None


def sweep(command: str, description: str, check: Callable[..., str | None]) -> int:
    """`check` takes a seed, a folder and flags, and gives what is wrong, or None."""
    parser = argparse.ArgumentParser(prog=f"./dev {command}", description=description)
    parser.add_argument("--count", type=int, default=200, help="how many networks")
    parser.add_argument("--seed", type=int, default=0, help="of the first one")
    parser.add_argument("--flags", default="", help="for ingot, as in --flags='--cpu x86-64'")
    parser.add_argument("--folder", type=Path, default=Path("build", command), help="for them")
    options = parser.parse_args()

    def judge(seed: int) -> bool:
        if problem := check(seed, options.folder / str(seed), *shlex.split(options.flags)):
            print(f"seed {seed}: {problem}", flush=True)
        return problem is None

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(judge, range(options.seed, options.seed + options.count)))
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1
