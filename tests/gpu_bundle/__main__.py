"""Makes a folder that checks and times the CUDA back end on a machine with a GPU.

It needs NVIDIA's driver, cuBLASLt, cuDNN and Python with NumPy there, and for timing PyTorch.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.gpu_bundle.bundle import Bundle
from tests.gpu_bundle.suites import DEFAULT_SUITES, SUITES

MOST_MIB = 60


def main():
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/gpu-bundle"), help="%(default)s")
    parser.add_argument("--cuda-arch", default="sm_80,sm_90", help="%(default)s")
    parser.add_argument("--device", default="cuda:0", help="cpu:0 tries the bundle's own scripts")
    parser.add_argument(
        "--suites", nargs="+", choices=SUITES, default=DEFAULT_SUITES, help="%(default)s"
    )
    parser.add_argument("--only", default="", help="only the artifacts whose names hold this")
    parser.add_argument("--unpacked", action="store_true", help="leave the contents as a folder")
    options = parser.parse_args()

    bundle = Bundle(options.output, options.cuda_arch, options.device)
    jobs = {f"{suite}/{name}": job for suite in options.suites for name, job in SUITES[suite]()}

    def add(name):
        with tempfile.TemporaryDirectory() as folder:
            jobs[name](bundle, name, Path(folder))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(add, [name for name in jobs if options.only in name]))
    if options.unpacked:
        return 0
    bundle.pack()
    size = sum(path.stat().st_size for path in bundle.folder.iterdir()) / 2**20
    print(f"{bundle.folder}: {size:.1f} MiB; on a machine with a GPU, run its run.sh")
    return f"that is more than {MOST_MIB} MiB; choose fewer suites" if size > MOST_MIB else 0


if __name__ == "__main__":
    sys.exit(main())
