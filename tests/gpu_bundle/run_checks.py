"""Runs in a bundle: checks each artifact, and then times the workloads.

The arguments are a command to run each check under. Nothing is timed then.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
INGOT = HERE / "ingot/bin/ingot"
#: No timing starts after this many seconds, so that all ends within ten minutes.
LAST_START = 480


def call(folder, *command):
    """What went wrong, or None."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    except subprocess.TimeoutExpired:
        return "no answer in 300 s"
    # compute-sanitizer exits with the program's own status, whatever it has found.
    has_found = "SUMMARY: " in done.stdout and "SUMMARY: 0 " not in done.stdout
    return (done.stdout + done.stderr)[-1000:] if done.returncode or has_found else None


def compare(folder, tolerances):
    outputs = dict(np.load(folder / "outputs.npz"))
    outputs |= {f"output.{i}": array for i, array in enumerate(outputs.values())}
    for name, expected in np.load(folder / "expected.npz").items():
        if not np.allclose(outputs[name], expected, *tolerances, equal_nan=True):
            return f"{name} differs from its stored value"
    return None


def check(folder, wrapper):
    """Against stored values if it has some, and otherwise against the interpreter."""
    recipe = json.loads((folder / "check.json").read_text())
    flags, tolerances = recipe["flags"], recipe["tolerances"]
    if not (folder / "model.weights").exists():
        params = [flag for flag in flags if flag.startswith("--params")]
        if problem := call(folder, INGOT, "repack", ".", *params):
            return problem
    if not tolerances:
        return call(folder, *wrapper, INGOT, "check", ".", *flags)
    problem = call(folder, *wrapper, INGOT, "run", ".", *flags, "--outputs=outputs.npz")
    return problem or compare(folder, tolerances)


def offer_libraries_of_pip():
    """PyTorch's copies of cuBLASLt and cuDNN serve where the machine has no others."""
    folders = [str(folder) for root in sys.path for folder in Path(root).glob("nvidia/*/lib")]
    known = os.environ.get("LD_LIBRARY_PATH")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [known, *folders]))


def main():
    offer_libraries_of_pip()
    start, wrapper, failures = time.monotonic(), sys.argv[1:], 0
    folders = sorted(path.parent for path in HERE.rglob("check.json"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        problems = pool.map(lambda folder: check(folder, wrapper), folders)
        for folder, problem in zip(folders, problems, strict=True):
            failures += problem is not None
            if problem is not None:
                print(f"FAILED: {folder.relative_to(HERE)}: {problem}", flush=True)
    print(f"{len(folders) - failures} passed, {failures} failed", flush=True)

    # Each in a process of its own, since a fault spoils a process's CUDA context.
    for folder in [] if wrapper else sorted(HERE.glob("timed/*")):
        if time.monotonic() - start > LAST_START:
            print(f"no time is left for: python3 contents/time_workload.py {folder.name}")
        else:
            command = [sys.executable, HERE / "time_workload.py", folder.name]
            failures += subprocess.run(command).returncode != 0
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
