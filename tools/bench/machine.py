"""This machine's arithmetic peak and bandwidths, as small C programs measure them."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from tools.bench.measure import pinned

#: As many bytes as a core's own cache holds on any CPU, as the shared one does, and as none does.
OWN_CACHE, SHARED_CACHE, MEMORY = 128 << 10, 4 << 20, 512 << 20


def run_program(name: str, cpu: str, threads: int, *arguments: int) -> list[float]:
    """What it prints in each of three runs."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name(f"{name}.c"), Path(folder) / name
        flags = ["-O3", f"-march={cpu}", "-mprefer-vector-width=512", "-pthread"]
        subprocess.run(["clang", *flags, source, "-o", program], check=True)
        command = [*pinned(threads), str(program), *map(str, arguments)]
        return [float(subprocess.check_output(command)) for _ in range(3)]


def measure_peak(cpu: str | None = None) -> float:
    """In GFLOP/s, on one core."""
    return max(run_program("peak", cpu or "native", 1))


def measure_bandwidth(threads: int, size: int = MEMORY) -> float:
    """In GB/s."""
    return statistics.median(run_program("bandwidth", "native", threads, threads, size))
