"""Makes a folder that checks and times the CUDA back end on a machine with a GPU.

It needs only NVIDIA's driver and cuBLAS there. The cases' values are their own, and the others
come from the CPU back end.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.gpu_bundle.bundle import Bundle
from tests.gpu_bundle.suites import SUITES


def main():
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/gpu-bundle"), help="%(default)s")
    parser.add_argument("--cuda-arch", default="sm_80,sm_90", help="%(default)s")
    parser.add_argument(
        "--suites",
        nargs="+",
        choices=SUITES,
        default=["cases", "types", "models", "timed"],
        help="%(default)s",
    )
    parser.add_argument("--only", default="", help="only the artifacts whose names hold this")
    options = parser.parse_args()

    bundle = Bundle(options.output, options.cuda_arch)
    if "timed" in options.suites:
        bundle.add_peers()
    jobs = {f"{suite}/{name}": job for suite in options.suites for name, job in SUITES[suite]()}
    chosen = [name for name in jobs if options.only in name]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda name: jobs[name](bundle, name), chosen))
    size = sum(path.stat().st_size for path in bundle.folder.rglob("*") if path.is_file())
    print(f"{bundle.folder}: {size / 2**20:.1f} MiB; on a machine with a GPU, run its run.sh")


if __name__ == "__main__":
    main()
