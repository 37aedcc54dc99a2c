"""What can be counted of a workload without a GPU."""

from collections import Counter

# One multiprocessor of an H100.
THREADS, BLOCKS, REGISTERS, SHARED_BYTES = 2048, 32, 65536, 228 << 10
REGISTER_UNIT, SHARED_OVERHEAD = 8, 1024


def find_occupancy(kernel):
    """The share of a multiprocessor's threads that the kernel's resources let it keep."""
    threads, registers = kernel["threads"], -(-kernel["registers"] // REGISTER_UNIT) * REGISTER_UNIT
    blocks = min(
        BLOCKS,
        THREADS // threads,
        REGISTERS // (registers * threads),
        SHARED_BYTES // (kernel["shared_bytes"] + SHARED_OVERHEAD),
    )
    return blocks * threads / THREADS


def describe(name, manifest):
    """A line for each variant. The occupancy is weighted by the bytes that each kernel moves."""
    for variant in [manifest, *manifest["other_variants"]]:
        kinds = Counter(step["implementation"] for step in variant["steps"])
        kernels = [step for step in variant["steps"] if "registers" in step]
        line = f"{name} {variant['inputs'][0]['shape']}: "
        line += ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        line += f"; {variant['bytes_moved'] / 1e6:.0f} MB moved"
        if kernels:
            moved = sum(kernel["bytes"] for kernel in kernels)
            mean = sum(find_occupancy(kernel) * kernel["bytes"] for kernel in kernels) / moved
            line += f"; occupancy {mean:.0%}, least {min(map(find_occupancy, kernels)):.0%}"
            line += f"; {sum(kernel['spilled_bytes'] for kernel in kernels)} bytes spilled"
        yield line
